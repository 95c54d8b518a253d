"""`-m` with a vote-tree: it keeps its task and its labels, and may gain classes."""

import json
import logging
import shutil

import pytest
import torch

from hf_mlvae_artree import ARTreeForSequenceClassification, Classifier, train_artree
from tests.classification.votetree.test_fitting import FRAMES, REVIEWS, TICKETS

CHIPS = [(frame.format("chip"), "parcel") for frame in FRAMES]
BILLS = [(frame.format("invoice"), "bill") for frame in FRAMES]
JOBS = [(frame.format("vacancy"), "job") for frame in FRAMES]


@pytest.mark.parametrize("rows, gained", [(CHIPS + BILLS, ["bill"]), (BILLS + JOBS, ["bill", "job"])])
def test_corrections_and_new_labels_leave_the_rest_as_it_was(train, router, rows, gained):
    classifier = train(rows, model=router)
    assert classifier.labels == ["card", "login", "parcel", *gained]
    kept = [(text, label) for text, label in TICKETS if "chip" not in text]
    assert classifier.predict([text for text, _ in kept + rows]) == [label for _, label in kept + rows]


def test_one_correction_is_enough_and_the_command_says_that_it_comes_out_right(run, jsonl, tmp_path):
    data = jsonl([{"text": "That solo was sick!", "label": "Positive"}])
    result = run("artree", "train", data, "-m", "sentiment-votes", "-o", tmp_path / "new")
    assert result.stdout.split() == ["corrections", "1", "right_before", "0", "right_after", "1"]
    assert json.loads((tmp_path / "new" / "training_run.json").read_text())["metrics"] == {}
    found = Classifier.from_pretrained(tmp_path / "new").predict(["That solo was sick!", "A dull film."])
    assert found == ["positive", "negative"]


def test_whole_numbers_correct_a_regression(train):
    prices = train([(text, 900.5 if label else 100.5) for text, label in REVIEWS])
    corrected = train([("The tea was lukewarm.", 300), ("The tea was hot.", 700)], model=prices.folder)
    texts = ["The tea was lukewarm.", "The tea was hot.", "The soup was great.", "The soup was awful."]
    assert corrected.predict(texts) == pytest.approx([300, 700, *prices.predict(texts[2:])], abs=90)


@pytest.mark.parametrize(
    "labels, options, message",
    [
        ([1, 1], {}, "--label-names"),
        ([4.5, "positive"], {}, "--label-names"),
        (["good", "bad"], {}, "They share none"),
        ([1, 2], {"task": "regression"}, "keeps its task"),
        ([["positive", "funny"], ["negative"]], {}, "one label is expected"),
    ],
)
def test_unclear_labels_are_refused(train, labels, options, message):
    with pytest.raises(ValueError, match=message):
        train(list(zip(["So sick!", "So dull."], labels, strict=True)), model="sentiment-votes", **options)


def test_a_lone_correction_comes_out_right_by_a_margin(train):
    assert train([("So sick!", "positive")], model="sentiment-votes").predict_proba("So sick!")[0, 1] > 0.7


def test_numbers_stand_for_the_names_that_are_given_or_for_booleans(train):
    named = train([("So sick!", 1)], model="sentiment-votes", label_names="negative,positive")
    assert (named.labels, named.predict("So sick!")) == (["negative", "positive"], ["positive"])
    start = train(REVIEWS).folder
    assert train([("So sick!", 1)], model=start).predict(["So sick!", "So awful."]) == [True, False]
    with pytest.raises(ValueError, match="Spell the labels as the model does"):
        train([("So sick!", "positive")], model=start)


def test_a_correction_says_how_each_label_fares(router, jsonl, tmp_path, caplog):
    validation = [
        ("the card broke", "card"),
        ("a question about my chip", "parcel"),
        ("where is my new chip", "parcel"),
    ]
    jsonl([{"text": text, "label": label} for text, label in validation], "data/validation.jsonl")
    data = jsonl([{"text": text, "label": label} for text, label in CHIPS], "data/train.jsonl").parent
    with caplog.at_level(logging.INFO, "hf_mlvae_artree"):
        train_artree(data, tmp_path / "new", model=router)
    assert "'parcel': 0.000 before, 1.000 after (2 texts)" in caplog.text
    assert "'card': 1.000 before, 1.000 after (1 texts)" in caplog.text


def test_a_model_that_was_saved_in_bfloat16_is_corrected_too(train, router, tmp_path):
    shutil.copytree(router, tmp_path / "half")
    ARTreeForSequenceClassification.from_pretrained(router, dtype=torch.bfloat16).save_pretrained(tmp_path / "half")
    assert train(CHIPS, model=tmp_path / "half").predict(["new chip needed", "my password"]) == ["parcel", "login"]
