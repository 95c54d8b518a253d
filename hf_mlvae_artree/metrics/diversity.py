"""How varied written texts are, among themselves and from the training texts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from .base import TEXT, LocalMetric
from .ngrams import ORDERS, Ngram, ngrams, words

_COPIED = 0.8  # of a sample's 4-grams, in one training text


class Diversity(LocalMetric):
    """Over the pooled 2-, 3- and 4-grams: the share that are distinct, and their entropy in nats."""

    inputs = {"predictions": TEXT}  # noqa: RUF012

    def _compute(self, predictions: Any) -> dict[str, float]:
        texts, unique, entropy = list(map(words, predictions)), {}, {}
        for order in ORDERS:
            counts = Counter(ngram for tokens in texts for ngram in ngrams(tokens, order))
            total = max(counts.total(), 1)
            unique[f"unique_{order}grams"] = len(counts) / total
            entropy[f"entropy_{order}grams"] = sum(count * math.log(total / count) for count in counts.values()) / total
        return unique | entropy


def nearest_texts(samples: Sequence[str], training: Iterable[str]) -> list[dict[str, Any]]:
    """For each sample, the training text that holds most of its 4-grams. `training` is read once, as a stream."""
    own = list(map(_fourgrams, samples))
    holders = defaultdict(list)
    for index, found in enumerate(own):
        for ngram in found:
            holders[ngram].append(index)
    best: list[tuple[int, str | None]] = [(0, None)] * len(samples)
    for text in training:
        shared = Counter(chain.from_iterable(holders[ngram] for ngram in _fourgrams(text) if ngram in holders))
        for index, count in shared.items():
            if count > best[index][0]:
                best[index] = (count, text)
    return [
        {"sample": sample, "nearest": text, "overlap": count / len(found), "is_copy": count / len(found) >= _COPIED}
        for sample, found, (count, text) in zip(samples, own, best, strict=True)
    ]


def _fourgrams(text: str) -> set[Ngram]:
    """A shorter text is one n-gram."""
    tokens = words(text)
    return set(ngrams(tokens, 4)) or {tuple(tokens)}
