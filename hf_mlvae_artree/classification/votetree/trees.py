"""A vote-tree's trees in NumPy, for all sentences at once. The torch formula has the same steps."""

from typing import NamedTuple

import numpy as np

_DIRECTIONS = np.array([[-1], [1]])  # of the left side and the right
_FACTORS_TOGETHER = 2048  # that are followed at once, which bounds the memory


class FlatTrees(NamedTuple):
    """For each word: the first word of its subtree, one past its last, and its parent, which is -1 at a root."""

    start: np.ndarray
    stop: np.ndarray
    parent: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, sentence: np.ndarray) -> "FlatTrees":
        """The Cartesian trees, by binary search in a table of range maxima. Ties go to the left."""
        levels = int(np.bincount(sentence).max(initial=1) - 1).bit_length()
        walled, place = _walled(scores, sentence, 2**levels)
        maxima = [walled]  # at level k, of the 2**k scores from each place on
        for level in range(levels - 1):
            maxima.append(np.maximum(maxima[-1][: -(2**level)], maxima[-1][2**level :]))
        start, stop = place.copy(), place + 1
        for level in reversed(range(levels)):
            start -= 2**level * (maxima[level].take(start - 2**level, mode="clip") < scores)
            stop += 2**level * (maxima[level].take(stop) <= scores)
        parent = np.where(walled[start - 1] < walled[stop], start - 1, stop)
        parent = np.where(walled[parent] == np.inf, -1, parent - sentence - 1)
        return cls(start - sentence - 1, stop - sentence - 1, parent)

    def acting_factors(self, totals: np.ndarray, factors: np.ndarray, most: float) -> np.ndarray:
        """Those whose plain products are `totals`: smaller where the bound holds, and 1 on a side with no child."""
        children = (self.parent >= 0).nonzero()[0]
        parents = self.parent[children]
        sides = (parents < children).astype(np.intp)
        is_bounded = (np.abs(totals[children]) == most) | (np.abs(totals[parents]) == most)
        given = factors[parents, sides]
        acting = np.ones_like(factors)
        acting[parents, sides] = np.divide(totals[children], totals[parents], out=given, where=is_bounded)
        return acting

    def holds_scaler(self, factors: np.ndarray) -> np.ndarray:
        """Whether any factor in each word's subtree is not 1."""
        scalers = np.append(0, (factors != 1).any(1).cumsum())
        return scalers[self.stop] > scalers[self.start]


def path_products(scores: np.ndarray, factors: np.ndarray, sentence: np.ndarray, most: float) -> np.ndarray:
    """For each word, the bounded product of the factor that each ancestor gives its side.

    Few factors are not 1, so no tree is built: each of those reaches as far as the next word that scores higher.
    """
    totals = np.ones(len(scores), np.float32)
    scaling_words, scaled_sides = (factors != 1).nonzero()
    if not len(scaling_words):
        return totals
    walled, place = _walled(scores, sentence, 0)
    distances = np.arange(1, np.bincount(sentence).max())
    for start in range(0, len(scaling_words), _FACTORS_TOGETHER):
        some = slice(start, start + _FACTORS_TOGETHER)
        words, sides = scaling_words[some], scaled_sides[some]
        steps = distances * _DIRECTIONS[sides]  # (factors, distances)
        own, others = scores[words, None], walled.take(place[words, None] + steps, mode="clip")
        is_lower = np.where(sides[:, None], others <= own, others < own)
        factor, distance = np.logical_and.accumulate(is_lower, 1).nonzero()
        np.multiply.at(totals, words[factor] + steps[factor, distance], factors[words, sides][factor])
    return np.minimum(np.maximum(totals, -most), most)


def _walled(scores: np.ndarray, sentence: np.ndarray, spare: int) -> tuple[np.ndarray, np.ndarray]:
    """The scores with infinity around each sentence, so that no search leaves it, and each one's place there."""
    place = np.arange(1, len(scores) + 1) + sentence
    walled = np.full(place.max(initial=0) + spare + 2, np.inf, scores.dtype)
    walled[place] = scores
    return walled, place
