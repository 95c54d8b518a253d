"""`--reject` in `artree predict` and `artree evaluate`, against `Classifier`."""

import json

import numpy as np
import pytest

from hf_mlvae_artree import Classifier, train_artree

STRANGERS = [f"{verb} {thing}" for verb in ("Play jazz by", "Quantum flux of", "12345") for thing in ("Miles", "Mars")]
SHARE = 0.1


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("router") / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows[40:])))
    train_artree(path, path.with_name("model"))
    return path.with_name("model")


def test_predict_turns_away_what_the_classifier_does_and_says_what_share(run, jsonl, rows, model, tmp_path):
    texts = [*(row["text"] for row in rows[:40]), *STRANGERS]
    classifier = Classifier.from_pretrained(model)
    expected = classifier.predict(texts, reject=SHARE)
    away = expected.count(None)
    assert 0 < away < len(texts) / 2
    command = ["artree", "predict", jsonl({"text": text} for text in [*texts, " "]), "-m", model, "--reject", SHARE]
    printed, saved = run(*command), run(*command, "-o", tmp_path / "out.jsonl")
    for result, lines, name in [
        (printed, printed.stdout, "label"),
        (saved, (tmp_path / "out.jsonl").read_text(), "predicted_label"),
    ]:
        found = list(map(json.loads, lines.splitlines()))
        assert [row[name] for row in found] == [*expected, None]
        assert [row["novelty"] for row in found] == pytest.approx([*classifier.novelty(texts), None], abs=1e-3)
        assert f"{away} of {len(texts)} texts: {away / len(texts):.1%}, where 10.0%" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("known", [40, 0])
def test_evaluate_counts_labels_that_the_model_lacks_as_none_of_these(run, jsonl, rows, model, tmp_path, known):
    others = [{"text": text, "label": "<other>"} for text in [*STRANGERS, rows[50]["text"]]]
    data = jsonl([*others, *rows[:known], {"text": " ", "label": "<other>"}])
    command = ["artree", "evaluate", data, "-m", model]
    assert "<other>" in run(*command, fails=True).stderr
    printed = run(*command, "--reject", SHARE, "-o", tmp_path / "a.html", "--mistakes", tmp_path / "a.csv").stdout
    metrics = json.loads(run(*command, "--reject", SHARE, "--json").stdout)
    assert (metrics["texts"], metrics["reject"]["unknown_texts"]) == (known, len(others))

    texts, true = [row["text"] for row in [*others, *rows[:known]]], [None] * len(others)
    true += [row["label"] for row in rows[:known]]
    for row in metrics["reject"]["by_share"]:
        answers = np.array(Classifier.from_pretrained(model).predict(texts, reject=row["share"] or None), object)
        is_away = np.equal(answers, None)
        assert row["caught"] == is_away[: len(others)].mean()
        assert row["turned_away"] == (is_away[len(others) :].mean() if known else None)
        assert row["accuracy"] == (answers == true).mean()
    caught = metrics["reject"]["caught"]
    assert caught > 0 and metrics["reject"]["unknown_labels"]["<other>"]["caught"] == caught
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert f"catches {caught:.1%}" in printed and f"catches <b>{caught:.1%}" in page and "&lt;other&gt;" in page


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_model_without_novelty_is_refused_before_any_output(run, jsonl, rows, command):
    result = run("artree", command, jsonl(rows), "-m", "sentiment", "--reject", SHARE, fails=True)
    assert "Train it again" in result.stderr and not result.stdout
