"""`artree evaluate --baseline`, against counting by hand."""

import json

import numpy as np
import pytest

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from tests.classification.strategies import TASKS


@pytest.fixture
def saved(make_artree, word_pieces, tmp_path):
    """Save a random vote-tree, and return its folder."""

    def save(name, labels, **settings):
        settings |= {"id2label": dict(enumerate(labels)), "encoder_type": "vote-tree"}
        TorchModel(make_artree(tokenizer=word_pieces, **settings), word_pieces).save_pretrained(tmp_path / name)
        return tmp_path / name

    return save


def compare(run, jsonl, texts, labels, new, old):
    data = jsonl({"text": text, "label": label} for text, label in zip(texts, labels, strict=True))
    command = ["artree", "evaluate", data, "-m", new, "--baseline", old]
    printed = run(*command, "-o", data.with_suffix(".html")).stdout
    metrics = json.loads(run(*command, "--json").stdout)
    assert f"{metrics['baseline']['difference']:+.4f} (95% interval" in printed
    return metrics, *(Classifier.from_pretrained(model).predict(texts) for model in (new, old))


@pytest.mark.parametrize("task", ["classes", "several"])
def test_rows_are_counted_by_their_labels_names_in_any_order_and_case(run, jsonl, rows, saved, task):
    kind = {"problem_type": TASKS[task].get("problem_type")}
    new, old = saved("new", ["a", "b", "c"], **kind), saved("old", ["gone", "B", "a"], **kind)
    texts, chance = [row["text"] for row in rows[:120]], np.random.default_rng(0)
    truth = [set(chance.choice(list("abc"), chance.integers(1, 3) if task == "several" else 1)) for _ in texts]
    metrics, *predictions = compare(run, jsonl, texts, list(map(sorted, truth)), new, old)

    is_right, was_right = (
        np.array(
            [set(np.char.lower(np.array(found, str, ndmin=1))) == true for found, true in zip(each, truth, strict=True)]
        )
        for each in predictions
    )
    mended, broken, found = is_right & ~was_right, was_right & ~is_right, metrics["baseline"]
    assert (found["mended"], found["broken"]) == (mended.sum(), broken.sum())
    assert min(mended.sum(), broken.sum()) > 0
    assert found["accuracy"] + found["difference"] == pytest.approx(metrics["accuracy"])
    assert found["interval"][0] < found["difference"] < found["interval"][1]
    for label, counts in found["per_class"].items():
        has = [label in true for true in truth]
        assert counts == {"mended": mended[has].sum(), "broken": broken[has].sum()}
    commonest = max(map(truth.count, truth))
    assert metrics["majority_accuracy"] == commonest / len(truth)


def test_numbers_are_compared_by_their_errors(run, jsonl, rows, saved):
    new, old = (saved(name, ["value"], label_mean=mean) for name, mean in [("new", 0.0), ("old", 9.0)])
    texts = [row["text"] for row in rows[:20]]
    metrics, _, before = compare(run, jsonl, texts, [0.5] * 20, new, old)
    assert metrics["baseline"]["mae"] == pytest.approx(np.abs(np.array(before) - 0.5).mean())
    assert metrics["baseline"]["mended"] == 20
    assert "is better than the baseline" in (new.parent / "data.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("labels, message", [(["value"], "task is"), (["x", "y"], "has the labels")])
def test_a_baseline_that_cannot_be_compared_is_refused(run, jsonl, saved, labels, message):
    data = jsonl([{"text": "Fine.", "label": "positive"}])
    result = run("artree", "evaluate", data, "-m", "sentiment-votes", "--baseline", saved("old", labels), fails=True)
    assert message in result.stderr
