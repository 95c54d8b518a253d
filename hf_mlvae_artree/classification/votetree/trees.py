"""A vote-tree's trees in NumPy, for all sentences at once. The torch formula has the same steps."""

from typing import NamedTuple

import numpy as np


class FlatTrees(NamedTuple):
    """For each word: the first word of its subtree, one past its last, and its parent, which is -1 at a root."""

    start: np.ndarray
    stop: np.ndarray
    parent: np.ndarray
    levels: int  # 2**levels is at least the longest sentence's length

    @classmethod
    def of(cls, scores: np.ndarray, sentence: np.ndarray) -> "FlatTrees":
        """The Cartesian trees, by binary search in a table of range maxima. Ties go to the left."""
        levels = int(np.bincount(sentence).max(initial=1) - 1).bit_length()
        # A wall of infinity stands before each sentence and after the last, so that no search leaves its sentence.
        place = np.arange(len(scores)) + sentence + 1
        walled = np.full(place.max(initial=0) + 2**levels + 2, np.inf, scores.dtype)
        walled[place] = scores
        maxima = [walled]
        for level in range(levels - 1):
            maxima.append(np.maximum(maxima[-1][: -(2**level)], maxima[-1][2**level :]))
        start, stop = place.copy(), place + 1
        for level in reversed(range(levels)):
            start -= 2**level * (maxima[level].take(start - 2**level, mode="clip") < scores)
            stop += 2**level * (maxima[level].take(stop) <= scores)
        parent = np.where(walled[start - 1] < walled[stop], start - 1, stop)
        parent = np.where(walled[parent] == np.inf, -1, parent - sentence - 1)
        return cls(start - sentence - 1, stop - sentence - 1, parent, levels)

    def path_products(self, factors: np.ndarray, most: float) -> np.ndarray:
        """For each word, the bounded product of the factor that each ancestor gives its side."""
        # The parent -1 is one more row, which stands above the roots.
        own = np.where(self.parent < 0, 1, factors[self.parent, self._sides])
        products, above = np.append(own, np.ones(1, own.dtype)), np.append(self.parent, -1)
        for _ in range(self.levels):
            products, above = products * products[above], above[above]
        return products[:-1].clip(-most, most)

    def acting_factors(self, totals: np.ndarray, factors: np.ndarray, most: float) -> np.ndarray:
        """Those whose plain products are `totals`: smaller where the bound holds, and 1 on a side with no child."""
        children = (self.parent >= 0).nonzero()[0]
        parents, sides = self.parent[children], self._sides[children]
        acting, effective = factors[parents, sides], np.ones_like(factors)
        is_bounded = (np.abs(totals[children]) == most) | (np.abs(totals[parents]) == most)
        effective[parents, sides] = np.divide(totals[children], totals[parents], out=acting, where=is_bounded)
        return effective

    def holds_scaler(self, factors: np.ndarray) -> np.ndarray:
        """Whether any factor in each word's subtree is not 1."""
        scalers = np.append(0, (factors != 1).any(1).cumsum())
        return scalers[self.stop] > scalers[self.start]

    @property
    def _sides(self) -> np.ndarray:
        return (self.parent < np.arange(len(self.parent))).astype(np.intp)
