"""The NumPy runtime against the torch model."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.classification.votetree.runtime import VoteTable
from tests.classification.strategies import FULL, LONG, TASKS, TEXTS, assert_same_tree

SETUPS = TASKS | {"no factors": {"use_factors": False}, "old": {"vote_constants": {}}, "full": {"vote_constants": FULL}}
SETUPS["mirrored"] = {"num_labels": 3, "vote_constants": FULL | {"polarity": [-(0.5**0.5), 0.0, 0.5**0.5]}}


@pytest.mark.parametrize("name, kind", [*((name, "word_pieces") for name in SETUPS), ("old", "tokenizer")])
def test_numpy_gives_what_torch_gives(request, make_artree, tmp_path, name, kind):
    tokenizer = request.getfixturevalue(kind)
    model = TorchModel(make_artree(tokenizer=tokenizer, encoder_type="vote-tree", **SETUPS[name]), tokenizer)
    model.save_pretrained(tmp_path)
    plain, fast = Classifier(model), Classifier.from_pretrained(tmp_path)
    assert isinstance(fast.runtime, VoteTable)

    @given(TEXTS)
    @example([""])
    @example([LONG, " ", "the . " * 2100])
    def check(texts):
        np.testing.assert_allclose(fast.logits(texts), plain.logits(texts), atol=1e-4, rtol=1e-4)
        for found, expected in zip(fast.explain(texts, True), plain.explain(texts, True), strict=True):
            assert found.keys() == expected.keys()
            assert (found["words"], found["offsets"]) == (expected["words"], expected["offsets"])
            assert found["score"] == (expected["score"] and pytest.approx(expected["score"], abs=1e-4, rel=1e-4))
            for key in ("importance", "shares", "factors", "base"):
                np.testing.assert_allclose(found[key], expected[key], atol=1e-4, rtol=1e-4)
            assert_same_tree(found["parents"], expected["parents"], expected["importance"])
            if found["parents"] == expected["parents"]:
                np.testing.assert_allclose(found["subtree_scores"], expected["subtree_scores"], atol=1e-4)

    check()


def test_the_first_call_gives_what_later_ones_give():
    texts, served = ["Slow, but wonderful.", "Not a dull film."], Classifier.from_pretrained("sentiment-votes")
    first = Classifier.from_pretrained("sentiment-votes").logits(texts)
    for earlier in ("", "Dull.", "Quite good."):
        served.predict([earlier])
    np.testing.assert_allclose(served.logits(texts), first, atol=1e-5)


@pytest.mark.parametrize(
    "command", [["explain", "Not bad."], ["predict", "a.csv"], ["predict", "a.jsonl", "-o", "b.csv"]]
)
def test_the_commands_import_nothing_heavy(tmp_path, command):
    (tmp_path / "a.csv").write_text("text\nNot bad.\n")
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "Not bad."}))
    start = [sys.executable, "-X", "importtime", "-m", "hf_mlvae_artree", "artree", *command, "-m", "sentiment-votes"]
    result = subprocess.run(start, capture_output=True, cwd=tmp_path, encoding="utf-8", check=True)
    assert "positive" in (result.stdout or (tmp_path / "b.csv").read_text())
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"numpy", "torch", "transformers", "datasets", "pandas", "pyarrow"} == {"numpy"}


def test_from_a_table_to_a_served_model_nothing_needs_torch(jsonl, rows, tmp_path):
    script = """
import sys
from hf_mlvae_artree import ARTreeClassifier
from hf_mlvae_artree.cli.artree import artree
for command in [
    "train data.jsonl -o model --compact --set use_factors=true",
    "train data.jsonl -m model -o better --ignore depot",
    "audit data.jsonl -o doubts.xlsx",
    "evaluate data.jsonl -m better --baseline model --reject 0.05 -o report.html",
    "predict data.jsonl -m better --reject 0.05 -o labelled.csv",
]:
    artree(command.split(), standalone_mode=False)
ARTreeClassifier().fit(["late", "lost", "fine", "great"], [0, 0, 1, 1]).predict(["good"])
print(sorted({"torch", "transformers", "datasets", "evaluate", "accelerate"} & sys.modules.keys()))
"""
    jsonl(rows[:80])
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path, text=True)
    assert result.stdout.splitlines()[-1:] == ["[]"], result.stderr


def test_a_cut_off_file_is_named(make_artree, tokenizer, tmp_path):
    TorchModel(make_artree(encoder_type="vote-tree"), tokenizer).save_pretrained(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged: it is cut off"):
        Classifier.from_pretrained(tmp_path)
