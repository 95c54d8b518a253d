"""The words of an explanation are what was typed, in any script."""

import unicodedata
from itertools import pairwise, product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hf_mlvae_artree import Classifier, train_artree
from hf_mlvae_artree.classification.neural.torch_model import TorchModel

LETTERS = "กดนวาเ่้ีัำ好بجـً…½e\u0301\ufe0f\u200d🙂 \n"


@pytest.fixture(scope="module")
def thai(tmp_path_factory):
    """Its rows repeat whole phrases, which could become tokens."""
    things, ends = ["อาหารร้านนี้", "กาแฟร้านนี้", "บริการของพนักงาน", "ห้องพักที่นี่"], ["มากครับ", "มากค่ะ", "จริงๆเลย"]
    verdicts = {"แย่": "bad", "ห่วย": "bad", "เยี่ยม": "good", "สุดยอด": "good"}
    path = tmp_path_factory.mktemp("thai") / "rows.csv"
    rows = (f"{thing}{word}{end},{verdicts[word]}" for thing, word, end in product(things, verdicts, ends))
    path.write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    return train_artree(path, path.parent / "model")


@pytest.fixture(scope="module")
def classifiers(thai, make_artree, tokenizer):
    """On NumPy with and without these letters, and on torch with tokens that cut characters in two."""
    return [thai, Classifier.from_pretrained("sentiment-votes"), Classifier(TorchModel(make_artree(), tokenizer))]


@given(st.text(LETTERS, max_size=20))
@example("ก" * 48 + "้วน")  # the tokenizer ends a run after 48 characters
def test_no_two_words_share_a_character(classifiers, text):
    for classifier in classifiers:
        (found,) = classifier.explain(text)
        assert found["words"] == [text[start:stop] for start, stop in found["offsets"]]
        assert all(first[1] <= second[0] for first, second in pairwise(found["offsets"]))


def test_a_repeated_phrase_is_not_one_word_and_a_tone_mark_stays_with_its_letter(thai):
    (found,) = thai.explain("บริการของพนักงานแย่มากครับ")
    assert max(map(len, found["words"])) < len("บริการของพนักงาน")
    (found,) = thai.explain("ก" * 47 + "ห้อง")
    assert not any(unicodedata.combining(word[0]) for word in found["words"])


def test_an_arabic_word_keeps_its_tatweel(classifiers):
    assert classifiers[1].explain("بـ جميــل")[0]["words"] == ["بـ", "جميــل"]
