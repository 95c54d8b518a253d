import subprocess
import sys
from pathlib import Path

import pytest

from hf_mlvae_artree.cli.artree import artree
from hf_mlvae_artree.cli.mlvae import mlvae
from hf_mlvae_artree.cli.program import Subcommand


@pytest.mark.parametrize("start", [["-m", "hf_mlvae_artree", "mlvae"], [Path(sys.executable).with_name("artree")]])
def test_help_does_not_import_torch(start):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *start, "train", "--help"], capture_output=True, text=True
    )
    assert "--max-minutes" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"click", "torch", "transformers", "datasets"} == {"click"}


def test_every_command_turns_a_mistake_into_one_message():
    assert {type(command) for program in (artree, mlvae) for command in program.commands.values()} == {Subcommand}
