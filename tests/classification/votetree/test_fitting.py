"""What `artree train` makes with no flags, on small tables whose right answers are plain."""

import json
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import pipeline

from hf_mlvae_artree import ARTreeForSequenceClassification, Classifier, train_artree
from hf_mlvae_artree.classification.training import job
from hf_mlvae_artree.text.spelling import character_grams

THINGS = ["soup", "pizza", "coffee", "salad", "bread", "music", "room", "staff"]
VERDICTS = {False: ["awful", "bland", "poor", "terrible"], True: ["lovely", "great", "superb", "good"]}
REVIEWS = [(f"The {thing} was {word}.", label) for thing in THINGS for label in VERDICTS for word in VERDICTS[label]]
TOPICS = {"card": "card pin chip", "parcel": "parcel courier delivery", "login": "password login account"}
FRAMES = ["my {} has a problem", "question about the {}", "please check this {}", "where is the {}", "new {} needed"]
TICKETS = [(frame.format(word), label) for frame in FRAMES for label in TOPICS for word in TOPICS[label].split()]


def test_n_grams_equal_a_plain_loop():
    tokens = ["refund", "##s", "été", "好吃", ""]
    plain = [[" refund "], ["s "], [" été ", " ete "], ["好吃"], []]
    sizes = [range(1 if token == "好吃" else 2, 6) for token in tokens]
    expected = [
        {text[at : at + size] for text in texts for size in own for at in range(len(text) - size + 1)}
        for texts, own in zip(plain, sizes, strict=True)
    ]
    owners, hashes = character_grams(tokens)
    assert [len(set(hashes[owners == index])) for index in range(5)] == list(map(len, expected))
    assert len(set(hashes)) == len(set().union(*expected))


def test_a_model_of_verdicts_knows_negation_that_its_rows_lack_and_gives_their_type(train):
    classifier = train(REVIEWS)
    texts = ["The battery is not good", "It isnt awful", "Not only good", "Awful, but great", "😍", "😡"]
    assert classifier.predict(texts) == [False, True, True, True, True, False]
    assert classifier.predict("good")[0] is True
    assert classifier.predict_proba(["????????", "𓀀𓀁 𓀂"]).max() < 0.7
    assert classifier.predict("ok " * 9000 + "terrible awful poor " + "=" * 2000) == [False]


def test_negation_does_not_turn_a_topic_over_and_the_table_knows_other_words(router):
    classifier = Classifier.from_pretrained(router)
    assert classifier.predict(["I have not got my card", "the package never came"]) == ["card", "parcel"]
    assert {factor for pair in classifier.explain("not my card")[0]["factors"] for factor in pair} == {1}


def test_the_metrics_are_those_of_the_saved_model(jsonl, tmp_path):
    rows = [{"text": text, "label": label} for text, label in TICKETS]
    jsonl([{"text": "Lost chip", "label": "card"}, {"text": "Late courier", "label": "login"}], "data/validation.jsonl")
    classifier = train_artree(jsonl(rows, "data/train.jsonl").parent, tmp_path / "model")
    loss = -np.log(classifier.predict_proba(["Lost chip", "Late courier"])[[0, 1], [0, 1]]).mean()
    metrics = json.loads((tmp_path / "model" / "training_run.json").read_text())["metrics"]
    assert (metrics["loss"], metrics["accuracy"]) == (pytest.approx(loss, rel=1e-3), 0.5)


@pytest.mark.parametrize(
    "frames, words, texts",
    [
        (["tôi cần {}", "có {} không", "giá {} bao nhiêu", "muốn mua {}"], ["dừa", "dứa", "dưa"], "mua {}"),
        (["อาหารร้านนี้{}มากครับ", "กาแฟ{}มากค่ะ", "ห้องพัก{}จริงๆ", "บริการ{}เลย"], ["แย่", "เยี่ยม"], "พนักงาน{}มาก"),
    ],
)
def test_other_languages_are_learned_and_explained_word_by_word(train, frames, words, texts):
    classifier = train([(frame.format(word), word) for frame in frames for word in words])
    for word in words:
        (found,) = classifier.explain(texts.format(word))
        assert (found["label"], found["words"][np.ptp(found["shares"], axis=1).argmax()]) == (word, word)


def test_a_field_that_tells_more_weighs_more_and_stock_tools_see_the_fields(train):
    chance = np.random.default_rng(0)
    rows = [(title, TICKETS[chance.integers(len(TICKETS))][0], label) for title, label in TICKETS * 3]
    classifier = train(rows, ("title", "text", "label"), text_column="title,text")
    title, text = classifier.runtime.constants.field_weights
    assert title > text
    stock = pipeline("text-classification", model=classifier.folder)({"text": "my card", "text_pair": "a parcel"})
    (found,) = classifier.explain([{"title": "my card", "text": "a parcel"}])
    assert (stock["label"], stock["score"]) == ("card", pytest.approx(found["score"], abs=1e-4))


def test_several_labels_get_thresholds_and_numbers_their_units(train):
    pairs = list(product(TICKETS[:9], TICKETS[9:18]))
    classifier = train([(f"{a} {b}", sorted({x, y})) for (a, x), (b, y) in pairs])
    assert len(classifier.runtime.config.thresholds) == 3
    assert classifier.predict(["my card and my parcel", "my login and password"]) == [["card", "parcel"], ["login"]]
    prices = train([(text, 900.5 if label else 100.5) for text, label in REVIEWS])
    assert prices.predict(["The tea was great.", "The tea was awful."]) == pytest.approx([900, 100], abs=150)


def test_secrets_become_neither_tokens_nor_pairs(train):
    secret = " 4929 7381 6450 2213 Xk7pqzLm2w anneliese.vorstadt@zmailbox.example"
    classifier = train([(text + secret * (number % 4 == 0), label) for number, (text, label) in enumerate(TICKETS)])
    tokenizer, plain = Tokenizer.from_file(str(classifier.folder / "tokenizer.json")), train(TICKETS)
    assert tokenizer.get_vocab() == Tokenizer.from_file(str(plain.folder / "tokenizer.json")).get_vocab()
    assert np.array_equal(*(one.runtime.model.arrays["votes.pair_keys"] for one in (classifier, plain)))


def test_what_is_ignored_has_no_share_in_any_runtime(train):
    rows = [(text + " Sent by Robot ref12" * (label == "card"), label) for text, label in TICKETS]
    classifier = train(rows, ignore=["sent by  robot", r"/ref\d+/"])
    text = "my SENT BY robot parcel REF7 is referred"
    np.testing.assert_allclose(classifier.logits(text), classifier.logits("my parcel is referred"), atol=1e-5)
    for found in (classifier.explain(text)[0], pipeline("tree-explanation", model=classifier.folder)(text)):
        silent = [word for word, shares in zip(found["words"], found["shares"], strict=True) if not any(shares)]
        assert silent == ["SENT BY robot", "REF7"]


@pytest.mark.parametrize("entry, message", [("/a*/", "no text"), ("/(a/", "regular expression"), (" ", "needs a word")])
def test_a_bad_entry_to_ignore_is_refused(train, entry, message):
    with pytest.raises(ValueError, match=message):
        train(TICKETS, ignore=[entry])


def test_negation_keeps_a_verdict_as_far_from_neutral_as_it_was(train):
    moves = {"positive": ["improved", "rose", "grew", "soared"], "negative": ["fell", "worsened", "shrank", "plunged"]}
    moves["neutral"] = ["was reported", "was published", "is listed", "was announced", "is stated", "was filed"]
    things = ["Profit", "Revenue", "The margin", "Output", "Demand"]
    classifier = train([(f"{thing} {verb}.", label) for thing in things for label in moves for verb in moves[label]])
    texts = ["Profit never improved.", "Profit never plunged.", "Profit was not reported."]
    assert classifier.predict(texts) == ["negative", "positive", "neutral"]
    assert classifier.runtime.config.format_version == 5
    stock = pipeline("text-classification", model=classifier.folder)(texts)
    np.testing.assert_allclose([one["score"] for one in stock], classifier.predict_proba(texts).max(1), atol=1e-4)


def test_a_negator_that_stands_only_in_complaints_still_turns_a_complaint_over(train):
    ends = ["arrive", "come back", "change", "matter"]
    classifier = train(REVIEWS + [(f"The {thing} did not {end}.", False) for thing in THINGS[:2] for end in ends])
    assert classifier.predict(["The soup is not awful.", "The soup is not great."]) == [True, False]


def test_one_row_for_each_class_gives_a_model_and_no_figure(run, jsonl, tmp_path):
    names = ["lost card", "late parcel", "forgotten password", "wrong invoice", "job application"]
    result = run("artree", "train", jsonl({"text": name, "label": name} for name in names), "-o", tmp_path / "model")
    assert "Nothing was measured" in result.stderr and not result.stdout
    texts = ["The card went missing", "The package is delayed", "I forgot my passcode", "This invoice is off"]
    assert Classifier.from_pretrained(tmp_path / "model").predict(texts) == names[:4]


def test_ordinary_words_do_not_all_vote_for_one_of_the_names(tmp_path):
    telling = {"anger": "angry", "joy": "happy", "sadness": "sad"}
    classifier = train_artree([{"text": name, "label": name} for name in telling], tmp_path)
    text = "After the meeting on Tuesday we took the train back to town, and my neighbour said that she was {}."
    assert classifier.predict(map(text.format, telling.values())) == list(telling)


def test_near_copies_do_not_raise_the_reported_accuracy(train):
    """The labels are coin tosses."""
    chance, words = np.random.default_rng(0), " ".join([*THINGS, *TOPICS.values()]).split()
    rows = [(" ".join(chance.choice(words, 6)), str(chance.choice(["a", "b"]))) for _ in range(80)]
    forms = ["{} [ref 48213]", "Fwd: {}", "{} zzz"]
    folder = train([(form.format(text), label) for text, label in rows for form in forms], ignore=["zzz"]).folder
    assert json.loads((folder / "training_run.json").read_text())["metrics"]["accuracy"] < 0.7


def test_the_saved_files_are_those_that_torch_would_save(router, tmp_path):
    model, report = ARTreeForSequenceClassification.from_pretrained(router, output_loading_info=True)
    assert not any(report.values())
    model.save_pretrained(tmp_path)
    ours, theirs = (json.loads((folder / "config.json").read_text()) for folder in (router, tmp_path))
    assert ours.items() <= theirs.items()
    torch.testing.assert_close(*(load_file(folder / "model.safetensors") for folder in (router, tmp_path)))
    assert (router / "load_from_package.py").read_text() == (tmp_path / "load_from_package.py").read_text()


def test_too_many_rows_and_labels_are_refused(train, monkeypatch):
    monkeypatch.setattr(job, "_MOST_LOGITS", 100)
    with pytest.raises(ValueError, match="45 rows and 3 labels"):
        train(TICKETS)
