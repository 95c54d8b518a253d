"""BLEU as in Texygen: the mean over samples of NLTK's sentence BLEU, with smoothing method 1, against all references.

NLTK counts every reference again for each sample. Here each text is counted once.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .base import TEXT, LocalMetric
from .ngrams import ORDERS, Ngram, ngrams, words

_SMOOTHING = 0.1  # counts in place of no match


class Bleu(LocalMetric):
    """BLEU-2, 3 and 4 of the `predictions`, each against all the texts in `against`."""

    inputs = {"predictions": TEXT}  # noqa: RUF012

    def _compute(self, predictions: Any, against: Sequence[str]) -> dict[str, float]:
        samples = [_counts(words(text)) for text in predictions]
        most = {ngram: 0 for sample in samples for ngram in sample}
        lengths = set()
        for tokens in map(words, against):
            lengths.add(len(tokens))
            for order in range(1, max(ORDERS) + 1):
                for ngram, count in Counter(filter(most.__contains__, ngrams(tokens, order))).items():
                    if count > most[ngram]:
                        most[ngram] = count
        scores = (_scores(sample, {ngram: most[ngram] for ngram in sample}, lengths) for sample in samples)
        return _means("bleu", scores)


class SelfBleu(LocalMetric):
    """BLEU-2, 3 and 4 of each of the `predictions` against the others. Lower means more varied."""

    inputs = {"predictions": TEXT}  # noqa: RUF012

    def _compute(self, predictions: Any) -> dict[str, float]:
        samples = [_counts(words(text)) for text in predictions]
        if len(samples) < 2:
            raise ValueError("Self-BLEU needs at least two texts.")
        top_two: dict[Ngram, list[int]] = {}
        for sample in samples:
            for ngram, count in sample.items():
                top_two[ngram] = sorted([*top_two.get(ngram, (0, 0)), count])[1:]
        lengths = Counter(map(_length, samples))

        def against_others(sample: Counter[Ngram]) -> list[float]:
            most = {ngram: top_two[ngram][count != top_two[ngram][1]] for ngram, count in sample.items()}
            return _scores(sample, most, lengths - Counter([_length(sample)]))

        return _means("self_bleu", map(against_others, samples))


def _counts(tokens: list[str]) -> Counter[Ngram]:
    return Counter(ngram for order in range(1, max(ORDERS) + 1) for ngram in ngrams(tokens, order))


def _length(sample: Counter[Ngram]) -> int:
    return sum(count for ngram, count in sample.items() if len(ngram) == 1)


def _scores(sample: Counter[Ngram], most: dict[Ngram, int], lengths: Iterable[int]) -> list[float]:
    """`most` is the highest count of each n-gram in one reference, and `lengths` are the references'."""
    matches, length = [0] * max(ORDERS), _length(sample)
    for ngram, count in sample.items():
        matches[len(ngram) - 1] += min(count, most[ngram])
    if not matches[0]:
        return [0.0] * len(ORDERS)
    logs = [math.log((count or _SMOOTHING) / max(length - index, 1)) for index, count in enumerate(matches)]
    closest = min(lengths, key=lambda other: (abs(other - length), other))
    brevity = min(1 - closest / length, 0)
    return [math.exp(brevity + sum(logs[:order]) / order) for order in ORDERS]


def _means(name: str, scores: Iterable[list[float]]) -> dict[str, float]:
    columns = zip(ORDERS, zip(*scores, strict=True), strict=True)
    return {f"{name}_{order}": sum(values) / len(values) for order, values in columns}
