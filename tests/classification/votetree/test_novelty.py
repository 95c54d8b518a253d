import random
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from hf_mlvae_artree import ARTreeForSequenceClassification, Classifier, train_artree

WORDS = {
    "card": "card pin chip bank payment credit debit cash limit charge fee account",
    "parcel": "parcel courier delivery box package driver van address depot post door tracking",
    "garden": "rose tulip soil seed lawn hedge weed flower garden tree bush compost",
}
COMMON = "my the a is was please help why not new old today again still when how"
STRANGE = ["12345", "Quantum gravity near black holes", "Der Zug kommt morgen später", "𓀀𓀁", ""]


def messages(labels, count, seed):
    chance = random.Random(seed)

    def message(label):
        words = chance.sample(WORDS[label].split(), chance.randint(1, 3)) + chance.sample(COMMON.split(), 4)
        return " ".join(chance.sample(words, len(words)))

    return [(message(label), label) for label in chance.choices(labels, k=count)]


def share_turned_away(classifier, rows, reject):
    return np.mean([label is None for label in classifier.predict([text for text, _ in rows], reject=reject)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("novelty")
    train_artree(pd.DataFrame(messages(["card", "parcel"], 400, 0), columns=["text", "label"]), path, compact=True)
    return path


def test_it_is_spread_evenly_on_texts_like_the_models_own_and_high_on_others(folder):
    classifier, own = Classifier.from_pretrained(folder), messages(["card", "parcel"], 1000, 1)
    assert share_turned_away(classifier, own, 0.05) == pytest.approx(0.05, abs=0.03)
    assert share_turned_away(classifier, own, 0.5) == pytest.approx(0.5, abs=0.1)
    assert classifier.novelty(STRANGE).min() > 0.99
    assert share_turned_away(classifier, messages(["garden"], 100, 2), 0.05) > 0.9


def test_torch_and_a_copy_give_the_same(folder, tmp_path):
    from hf_mlvae_artree.classification.neural.torch_model import TorchModel

    texts, classifier = [text for text, _ in messages(list(WORDS), 30, 3)], Classifier.from_pretrained(folder)
    Classifier(TorchModel.from_pretrained(folder)).save_pretrained(tmp_path / "torch")
    classifier.save_pretrained(tmp_path / "numpy")
    for other in (
        Classifier(TorchModel.from_pretrained(tmp_path / "torch")),
        Classifier.from_pretrained(tmp_path / "numpy"),
    ):
        np.testing.assert_allclose(other.novelty(texts), classifier.novelty(texts), atol=0.01)


def test_a_new_class_becomes_familiar(train, folder):
    corrected = train(messages(["garden"], 60, 4) + messages(["card", "parcel"], 20, 5), model=folder)
    assert share_turned_away(corrected, messages(["garden"], 200, 6), 0.05) < 0.4  # of over 0.9 before
    assert share_turned_away(corrected, messages(["card", "parcel"], 500, 7), 0.05) < 0.12
    assert corrected.novelty(STRANGE).min() > 0.99


def test_a_number_has_it_too(train):
    rows = [(text, 1.5 if label == "card" else 4.5) for text, label in messages(["card", "parcel"], 100, 0)]
    assert train(rows).predict([STRANGE[1], rows[0][0]], reject=0.05) == [None, pytest.approx(rows[0][1], abs=1)]


def test_a_model_without_it_says_how_to_get_it(train, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "tuned")
    model = ARTreeForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        model.model.encoder.votes.base.weight += 0.01
    model.save_pretrained(tmp_path / "tuned")
    few = train(messages(["card", "parcel"], 20, 0))
    for classifier in (few, Classifier.from_pretrained(tmp_path / "tuned"), Classifier.from_pretrained("sentiment")):
        with pytest.raises(ValueError, match="Train it again"):
            classifier.predict(["my card"], reject=0.05)


@pytest.mark.parametrize("reject", [0, 1, 5, float("nan")])
def test_the_share_must_be_one(folder, reject):
    with pytest.raises(ValueError, match="between 0 and 1"):
        Classifier.from_pretrained(folder).predict(["my card"], reject=reject)
