"""What `artree train` makes with no flags, on small tables whose right answers are plain."""

import json
import logging
from itertools import product

import numpy as np
import pandas as pd
import pytest
from tokenizers import Tokenizer
from transformers import pipeline

from hf_mlvae_artree import Classifier, train_artree
from hf_mlvae_artree.text.spelling import character_grams
from tests.pretrained_models import ENCODERS, save_encoder

THINGS = ["soup", "pizza", "coffee", "salad", "bread", "music", "room", "staff"]
VERDICTS = {False: ["awful", "bland", "poor", "terrible"], True: ["lovely", "great", "superb", "good"]}
REVIEWS = [(f"The {thing} was {word}.", label) for thing in THINGS for label in VERDICTS for word in VERDICTS[label]]
TOPICS = {"card": "card pin chip", "parcel": "parcel courier delivery", "login": "password login account"}
FRAMES = ["my {} has a problem", "question about the {}", "please check this {}", "where is the {}", "new {} needed"]
TICKETS = [(frame.format(word), label) for frame in FRAMES for label in TOPICS for word in TOPICS[label].split()]


@pytest.fixture
def train(tmp_path_factory):
    def trained(rows, columns=("text", "label"), **options):
        folder = tmp_path_factory.mktemp("model")
        classifier = train_artree(pd.DataFrame(rows, columns=list(columns)), folder, **options)
        classifier.folder = folder
        return classifier

    return trained


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    train_artree(pd.DataFrame(TICKETS, columns=["text", "label"]), folder := tmp_path_factory.mktemp("router"))
    return folder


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
    assert classifier.runtime.pair_keys.tolist() == plain.runtime.pair_keys.tolist()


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


def test_corrections_and_a_new_label_leave_the_rest_as_it_was(train, router):
    rows = [(frame.format("chip"), "parcel") for frame in FRAMES] + [
        (frame.format("invoice"), "bill") for frame in FRAMES
    ]
    classifier = train(rows, model=router)
    assert classifier.labels == ["card", "login", "parcel", "bill"]
    kept = [(text, label) for text, label in TICKETS if "chip" not in text]
    assert classifier.predict([text for text, _ in kept + rows]) == [label for _, label in kept + rows]


def test_a_correction_says_how_each_label_fares(router, jsonl, tmp_path, caplog):
    jsonl([{"text": "the card broke", "label": "card"}], "data/validation.jsonl")
    data = jsonl([{"text": text, "label": "parcel"} for text in ("late van", "lost box")], "data/train.jsonl").parent
    with caplog.at_level(logging.INFO, "hf_mlvae_artree"):
        train_artree(data, tmp_path / "new", model=router)
    assert "'card': 1.000 before, 1.000 after" in caplog.text


def test_a_model_that_shares_no_label_gets_a_new_head_and_keeps_its_factors(train):
    classifier = train([(text, "ab"[label]) for text, label in REVIEWS], model="sentiment-votes")
    assert (classifier.labels, classifier.predict(["The tea was not good."])) == (["a", "b"], ["a"])


@pytest.mark.parametrize("options", [{}, {"encoder": "bilstm", "max_steps": 2}])
def test_an_encoder_labels_the_other_rows_and_is_not_needed_afterwards(train, rows, tmp_path, caplog, options):
    save_encoder(next(iter(ENCODERS)), [row["text"] for row in rows], tmp_path / "encoder")
    partly = [(row["text"], row["label"] if number < 30 else None) for number, row in enumerate(rows[:80])]
    with caplog.at_level(logging.INFO, "hf_mlvae_artree"):
        classifier = train(partly, teacher=tmp_path / "encoder", **options)
    assert "and labels 50." in caplog.text
    assert json.loads((classifier.folder / "training_run.json").read_text())["rows"] > 70
