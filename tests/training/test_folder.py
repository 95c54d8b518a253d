"""`train` replaces and removes only what is its own, and resumes only the run that it left."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from transformers import Trainer

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.training.folder import Folder

TINY = ["--set=embedding_size=8", "--set=hidden_size=8", "--set=refit=false", "--set=calibrate=false", "--max-steps=4"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my {name}")
    return {name: f"my {name}".encode() for name in names}


@pytest.fixture
def command(jsonl, rows, tmp_path):
    return ["artree", "train", jsonl(rows[:40]), "-o", tmp_path / "model", *TINY]


@pytest.fixture
def unfinished(run, command, monkeypatch):
    def interrupted(trainer, *args, step=Trainer.training_step, **kwargs):
        if trainer.state.global_step == 1:
            os.kill(os.getpid(), signal.SIGINT)
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "training_step", interrupted)
        run(*command, fails=True)
    return command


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
    assert "the train data was 40 rows with the checksum" in run(*unfinished, "--resume", fails=True).stderr
    own = put(tmp_path / "model", "checkpoints/checkpoint-99/trainer_state.json", "checkpoints/checkpoint-2-copy/a")
    moved = jsonl(rows[:40], "moved.jsonl")
    resumed = run("artree", "train", moved, *unfinished[3:], "--resume", "--compact").stderr
    assert "step 3 of 4" in resumed and "step 1 of 4" not in resumed
    assert contents(tmp_path / "model").items() > own.items()


def test_a_folder_in_use_is_refused_and_a_killed_runs_is_not(run, unfinished, tmp_path):
    script = (
        "import sys, pathlib; from hf_mlvae_artree.training.folder import Folder\n"
        "with Folder(pathlib.Path(sys.argv[1])).claimed(True, False): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "model"], **pipes) as other:
        other.stdout.readline()
        for flag in ("--resume", "--overwrite"):
            assert "in use by another run" in run(*unfinished, flag, fails=True).stderr
        other.kill()
    run(*unfinished, "--resume")


def test_a_checkpoint_opens_as_the_model_that_it_holds(run, unfinished, tmp_path):
    names = (tmp_path / "model", tmp_path / "model" / "checkpoints" / "checkpoint-2")
    saved, checkpoint = (Classifier.from_pretrained(name).logits("The driver lost my parcel.") for name in names)
    np.testing.assert_allclose(checkpoint, saved, atol=1e-6)


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyError), Folder(tmp_path / "new").claimed(False, False):
        raise KeyError
    assert not (tmp_path / "new").exists()
