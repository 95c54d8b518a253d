import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.classification.verdicts import DecisionRule
from hf_mlvae_artree.configuration.names import MULTI
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.metrics.breakdown import calibration_error
from tests.classification.strategies import TASKS


def test_a_text_that_passes_no_threshold_gets_the_nearest_label_only_if_the_model_says_so():
    chances = np.array([[0.3, 0.7, 0.6], [0.15, 0.4, 0.1]])
    logits, rule = np.log(chances / (1 - chances)), DecisionRule(Labels(MULTI, ("a", "b", "c")), [0.2, 0.8, 0.5])
    assert rule.predictions(logits) == [["a", "c"], []]
    assert rule.leading(logits).tolist() == [2, 0]
    np.testing.assert_allclose(rule.confidence(logits), [0.3, 0.6])
    always = DecisionRule(rule.labels, rule.thresholds, always_label=True)
    assert always.predictions(logits) == [["a", "c"], ["a"]]
    assert [always.at(value).predictions(logits)[1] for value in (0, 0.3, 0.5, 1)] == [["a", "b", "c"], ["b"], [], []]
    with pytest.raises(ValueError, match="from 0 to 1"):
        rule.at(float("nan"))


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_every_result_follows_the_saved_thresholds_or_the_given_one(
    run, jsonl, make_artree, word_pieces, rows, tmp_path, threshold
):
    model = TorchModel(make_artree(tokenizer=word_pieces, encoder_type="vote-tree", **TASKS["several"]), word_pieces)
    texts, names = [row["text"] for row in rows[:30]], np.array(model.labels.names)
    chances = Classifier(model).predict_proba(texts)
    model.config.thresholds = (np.median(chances, 0) + 1e-4).tolist()
    model.save_pretrained(tmp_path / "model")
    marks, true = chances > (threshold or model.config.thresholds), np.random.default_rng(0).random((30, 3)) < 0.5
    expected, classifier = [names[row].tolist() for row in marks], Classifier.from_pretrained(tmp_path / "model")
    assert classifier.predict([*texts, ""], threshold) == [*expected, None]
    assert [result["labels"] for result in classifier.explain(texts, threshold=threshold)] == expected

    data = jsonl({"text": text, "label": names[row].tolist()} for text, row in zip(texts, true, strict=True))
    options = ["-m", tmp_path / "model", *(["--threshold", threshold] if threshold else [])]
    printed = run("artree", "predict", data, *options).stdout
    assert [json.loads(line)["labels"] for line in printed.splitlines()] == expected
    metrics = json.loads(run("artree", "evaluate", data, *options, "--json", "--mistakes", tmp_path / "a.jsonl").stdout)
    assert metrics == classifier.evaluate(data, threshold=threshold)
    assert [metrics["f1"], metrics["micro_f1"]] == pytest.approx(
        [f1_score(true, marks, average=kind) for kind in ("macro", "micro")]
    )
    scores = np.array([json.loads(line)["score"] for line in printed.splitlines()])
    assert metrics["calibration_error"] == pytest.approx(calibration_error(scores, (marks == true).all(1)))
    assert len((tmp_path / "a.jsonl").read_text().splitlines()) == (marks != true).any(1).sum()
    most = marks.sum(1).argmax()
    headings = [
        part.split()[0] for part in run("artree", "explain", texts[most], *options).stdout.strip().split("\n\n")
    ]
    assert sorted(headings) == expected[most]
