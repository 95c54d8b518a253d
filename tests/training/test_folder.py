"""`train` replaces and removes only what is its own, and resumes only the run that it left."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from transformers import Trainer

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.training.folder import OutputFolder
from tests.training.test_saving import contents, put

TINY = ["--encoder=cnn", "--set=embedding_size=8", "--set=hidden_size=8", "--set=calibrate=false", "--max-steps=4"]


@pytest.fixture
def command(jsonl, rows, tmp_path):
    return ["artree", "train", jsonl(rows[:40]), "-o", tmp_path / "model", *TINY]


@pytest.fixture
def interrupt(run, monkeypatch):
    def interrupt(*command, at=1):
        def interrupted(trainer, *args, step=Trainer.training_step, **kwargs):
            if trainer.state.global_step == at:
                os.kill(os.getpid(), signal.SIGINT)
            return step(trainer, *args, **kwargs)

        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "training_step", interrupted)
            return run(*command, fails=True).stderr

    return interrupt


@pytest.fixture
def unfinished(interrupt, command):
    interrupt(*command)
    return command


def test_the_old_model_stays_until_the_new_one_is_finished(run, interrupt, command, tmp_path):
    run(*command)
    old = contents(tmp_path / "model")
    assert "stays there" in interrupt(*command, "--overwrite", "--seed=1")
    assert "stays there" in interrupt(*command, "--resume", "--seed=1", at=2)
    assert contents(tmp_path / "model").items() > old.items()
    run(*command, "--resume", "--seed=1")
    new = contents(tmp_path / "model")
    assert new.keys() == old.keys() and new["model.safetensors"] != old["model.safetensors"]


def test_a_stopped_run_replaces_only_its_own_early_model(interrupt, unfinished):
    assert "Saved the model of step" in interrupt(*unfinished, "--resume", at=2)
    assert "stays there" in interrupt(*unfinished, "--overwrite")


@pytest.mark.parametrize(
    "share, options",  # of the weights' size, that a file may have
    [(0.01, []), (0.9, []), (1.1, []), (0.9, ["--set=save_strategy=no"])],
    ids=["config", "weights", "optimizer", "last save"],
)
def test_a_full_disk_gives_one_message_and_leaves_the_old_model_alone(run, command, tmp_path, share, options):
    resource = pytest.importorskip("resource")
    command += ["--set=head_size=1000", "--max-steps=1"]
    run(*command)
    old, before = contents(tmp_path / "model"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(old["model.safetensors"])), before[1]))
    try:
        message = run(*command, "--overwrite", *options, fails=True).stderr.partition("Error: ")[2]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert f"could not be saved in {tmp_path / 'model'}" in message and len(message.splitlines()) == 1
    assert contents(tmp_path / "model") == old
    assert not list((tmp_path / "model").glob(".*"))


def test_the_users_files_outlive_overwriting(run, command, tmp_path):
    theirs = [f"checkpoints/checkpoint-{name}/trainer_state.json" for name in (1, 4, 500, "best")]
    own = put(tmp_path / "model", "README.md", "notes.txt", *theirs)
    assert "holds no unfinished run" in run(*command, "--resume", fails=True).stderr
    for _ in range(2):
        run(*command, "--overwrite")
    found = contents(tmp_path / "model")
    assert found.items() > own.items()
    assert b"artree train" in found["MODEL_CARD.md"]
    assert not [name for name in found.keys() - own.keys() if name.startswith((".", "checkpoints"))]


def test_a_card_is_replaced_until_the_user_edits_it(run, command, tmp_path):
    card = tmp_path / "model" / "README.md"
    run(*command)
    run(*command, "--overwrite", "--seed=7")
    assert "--seed 7" in card.read_text()
    card.write_text(edited := card.read_text().replace("# AR-Tree", "# Parcels"))
    run(*command, "--overwrite")
    assert card.read_text() == edited
    put(tmp_path / "model", "MODEL_CARD.md")
    assert "move one away" in run(*command, "--overwrite", fails=True).stderr


def test_a_config_that_is_no_models_is_not_replaced(run, command, tmp_path):
    own = put(tmp_path / "model", "config.json")
    assert "is not a model's" in run(*command, "--overwrite", fails=True).stderr
    assert contents(tmp_path / "model") == own


def test_resuming_names_what_differs(run, unfinished, jsonl, rows, tmp_path):
    changes = {"--seed=1": "--seed was 0 and is 1", "--set=dropout=0.1": "dropout was not given and is 0.1"}
    for change, message in changes.items():
        assert message in run(*unfinished, "--resume", change, fails=True).stderr
    jsonl([*rows[:39], rows[39] | {"text": "Changed."}])
    assert "the data was 40 rows with the checksum" in run(*unfinished, "--resume", fails=True).stderr
    own = put(tmp_path / "model", "checkpoints/checkpoint-99/trainer_state.json", "checkpoints/checkpoint-2-copy/a")
    moved = jsonl(rows[:40], "moved.jsonl")
    resumed = run("artree", "train", moved, *unfinished[3:], "--resume", "--compact").stderr
    assert "step 3 of 4" in resumed and "step 1 of 4" not in resumed
    assert contents(tmp_path / "model").items() > own.items()


def test_a_folder_in_use_is_refused_and_a_killed_runs_is_not(run, unfinished, tmp_path):
    script = (
        "import sys, pathlib; from hf_mlvae_artree.training.folder import OutputFolder\n"
        "with OutputFolder(pathlib.Path(sys.argv[1])).claimed(True, False): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "model"], **pipes) as other:
        other.stdout.readline()
        for flag in ("--resume", "--overwrite"):
            assert "in use by another run" in run(*unfinished, flag, fails=True).stderr
        other.kill()
    run(*unfinished, "--resume")


def test_a_checkpoint_opens_as_the_model_that_it_holds(run, unfinished, tmp_path):
    step = json.loads((tmp_path / "model" / "training_run.json").read_text())["step"]
    names = (tmp_path / "model", tmp_path / "model" / ".unfinished-run" / f"checkpoint-{step}")
    saved, checkpoint = (Classifier.from_pretrained(name).logits("The driver lost my parcel.") for name in names)
    np.testing.assert_allclose(checkpoint, saved, atol=1e-6)


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyError), OutputFolder(tmp_path / "new").claimed(False, False):
        raise KeyError
    assert not (tmp_path / "new").exists()
