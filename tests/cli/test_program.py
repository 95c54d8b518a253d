import subprocess
import sys
from pathlib import Path

import pytest

from hf_mlvae_artree.cli import artree, mlvae
from hf_mlvae_artree.configuration.artree import ENCODER_TYPES, TREE_POLICIES
from hf_mlvae_artree.configuration.mlvae import VARIANTS
from hf_mlvae_artree.data.labels import TASKS
from hf_mlvae_artree.training.presets import PRESETS


@pytest.mark.parametrize("start", [["-m", "hf_mlvae_artree", "mlvae"], [Path(sys.executable).with_name("artree")]])
def test_help_does_not_import_torch(start):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *start, "train", "--help"], capture_output=True, text=True
    )
    assert "--max-minutes" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"click", "torch", "transformers", "datasets"} == {"click"}


def test_the_choices_in_help_are_those_of_the_models():
    """The commands keep their own lists, since importing the models' would slow `--help`."""
    offered = [artree.ENCODERS, artree.POLICIES, artree.PRESETS, artree.TASKS, mlvae.VARIANTS]
    assert offered == list(map(list, (ENCODER_TYPES, TREE_POLICIES, PRESETS["artree"], TASKS, VARIANTS)))
