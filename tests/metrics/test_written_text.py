import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from hf_mlvae_artree.metrics.bleu import Bleu, SelfBleu
from hf_mlvae_artree.metrics.diversity import Diversity, nearest_texts

TEXTS = st.lists(st.lists(st.sampled_from("abc"), max_size=9).map(" ".join), min_size=2, max_size=5)


def by_nltk(name, pairs):
    def score(sample, references, order):
        split = [reference.split() for reference in references]
        return sentence_bleu(split, sample.split(), [1 / order] * order, SmoothingFunction().method1)

    return {f"{name}_{order}": sum(score(*pair, order) for pair in pairs) / len(pairs) for order in (2, 3, 4)}


@given(TEXTS, TEXTS)
def test_bleu_equals_nltks(samples, references):
    expected = by_nltk("bleu", [(sample, references) for sample in samples])
    assert Bleu().compute(predictions=samples, against=references) == pytest.approx(expected)


@given(TEXTS)
def test_self_bleu_equals_nltks(samples):
    expected = by_nltk("self_bleu", [(sample, samples[:at] + samples[at + 1 :]) for at, sample in enumerate(samples)])
    assert SelfBleu().compute(predictions=samples) == pytest.approx(expected)


def test_diversity_pools_the_ngrams():
    figures = Diversity().compute(predictions=["A b a b", "c."])  # ab, ba, ab, c.
    assert figures["unique_2grams"] == 3 / 4
    assert figures["entropy_2grams"] == pytest.approx(1.5 * math.log(2))


def test_a_copy_is_told_from_a_new_text():
    training = ["a b c d x y z", "So: a b c d e f."]
    found = nearest_texts(["A b c d e f", "c d x y q r", "p q"], iter(training))
    assert [(match["nearest"], match["overlap"], match["is_copy"]) for match in found] == [
        (training[1], 1, True),
        (training[0], 1 / 3, False),
        (None, 0, False),
    ]
