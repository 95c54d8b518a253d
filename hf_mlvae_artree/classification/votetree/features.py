"""A vote-tree as a linear model. Given the factors, its logits are linear in each token's vote and each pair's.

A token's vote is a sum over its character n-grams, so that words which are spelled alike learn together, plus a linear
map of its hidden vector, so that words which mean alike do.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...text.spelling import character_grams
from .runtime import FlatWords, VoteTable

_LEAST_RELEVANCE = 0.2
_MEASURED_TEXTS = 2000


class Solution(NamedTuple):
    """What a solution adds to a model's weights, for one fold."""

    token_rows: np.ndarray  # (vocabulary, labels)
    pair_rows: np.ndarray  # (pairs, labels)
    output: np.ndarray  # (hidden, labels)
    bias: np.ndarray  # (labels,), of each token
    base: np.ndarray  # (labels,)


class TextFeatures:
    """The tokens, pairs and n-grams of some texts. `spellings` are those of the model's tokens."""

    def __init__(self, table: VoteTable, words: FlatWords, spellings: list[str]) -> None:
        self.words, self.count = words, len(words.edges) - 1
        self.used, self._columns = np.unique(words.ids, return_inverse=True)
        self._texts = np.repeat(words.text, words.lengths)
        firsts, seconds, keys = table.pairs(words)
        rows = np.searchsorted(table.pair_keys, keys)
        is_known = table.pair_keys[rows] == keys
        self._pairs, self._pair_count = (firsts[is_known], seconds[is_known], rows[is_known]), len(table.pair_keys) - 1

        owners, hashes = character_grams(spellings)
        seen = np.unique(hashes[np.isin(owners, self.used, kind="table")])
        columns = np.searchsorted(seen, hashes)
        is_seen = np.append(seen, np.uint64(0))[columns] == hashes
        self.all_grams = _marks(_matrix(owners[is_seen], columns[is_seen], None, (len(spellings), len(seen))))
        self.grams, hidden = self.all_grams[self.used], table.weights.hidden(self.used)
        self.token_marks, self.pair_marks = map(_marks, self.counts(np.ones(len(words.ids), np.float32)))
        documents = self.token_marks.sum(0)
        self.centre = documents @ hidden / max(documents.sum(), 1)
        # A common word's meaning counts less. It is 1 for a token that no text holds.
        self.rarity = np.sqrt(1 - np.log1p(documents) / (1 + np.log1p(self.count, dtype=np.float32)))[:, None]
        self.hidden = (hidden - self.centre) * self.rarity

    def counts(self, weights: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        """(texts, tokens) and (texts, pairs): how much each counts in each text, from a weight for each place."""
        firsts, seconds, rows = self._pairs
        halves = (weights[firsts] + weights[seconds]) / 2
        return (
            _matrix(self._texts, self._columns, weights, (self.count, len(self.used))),
            _matrix(self._texts[firsts], rows, halves, (self.count, self._pair_count)),
        )

    def variances(self, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n-grams, folds) and (pairs, folds): how freely each may vote, before the fit.

        As in tf-idf a rare one is freer, and as in naive Bayes so is one whose frequency differs between the labels.
        `marks` are (texts, folds, labels), with zeros for a text that the fold does not train on.
        """
        flat, texts = marks.reshape(self.count, -1), marks.sum((0, 2))
        found = []
        for counts in (self.grams.T @ (self.token_marks.T @ flat), self.pair_marks.T @ flat):
            counts = counts.reshape(len(counts), *marks.shape[1:])
            documents = np.minimum(counts.sum(2), texts)
            rates = np.log((counts + 0.5) / (counts + 0.5).sum(0))
            found.append(np.square((1 + np.log((1 + texts) / (1 + documents))) * (_LEAST_RELEVANCE + rates.std(2))))
        return found[0], found[1]


class TextKernel:
    """The inner products of the texts' features, each kind of which is scaled to a set mean length."""

    def __init__(
        self,
        features: TextFeatures,
        weights: np.ndarray,
        variances: tuple[np.ndarray, ...],
        pair_weight: float,
        hidden_weight: float,
    ) -> None:
        self.features, (self.tokens, self.pairs) = features, features.counts(weights)
        # The mean square of each feature. For an n-gram that leaves out what two tokens of one text share.
        squares = features.grams.T @ self.tokens.power(2).mean(0), self.pairs.power(2).mean(0)
        self.gram_variances, self.pair_variances = (
            (weight**2 * values / (means @ values + 1e-9)).astype(np.float32)[:, :, None]
            for values, means, weight in zip(variances, squares, (1, pair_weight), strict=True)
        )
        sample = self.tokens[:: 1 + features.count // _MEASURED_TEXTS] @ features.hidden
        self.hidden_variance = np.float32(hidden_weight**2 / (np.square(sample).sum(1).mean() + 1e-9))

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        grams, pairs, output, base = self._weights(coefficients)
        votes = self.features.grams @ grams + self.features.hidden @ output
        return (self.tokens @ votes + self.pairs @ pairs + base).reshape(coefficients.shape)

    def solution(self, coefficients: np.ndarray, fold: int = 0) -> Solution:
        """The weights of one fold's solution."""
        labels = coefficients.shape[2]
        grams, pairs, output, base = (part[..., fold * labels :][..., :labels] for part in self._weights(coefficients))
        features, token_rows = self.features, self.features.all_grams @ grams
        token_rows[features.used] += (1 - 1 / features.rarity) * (features.hidden @ output)
        return Solution(token_rows, pairs, output, -features.centre @ output, base)

    def _weights(self, coefficients: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each is (features, folds * labels)."""
        flat, shape = coefficients.reshape(len(coefficients), -1), coefficients.shape[1:]
        by_token = self.tokens.T @ flat
        grams, pairs = self.features.grams.T @ by_token, self.pairs.T @ flat
        for values, variances in ((grams, self.gram_variances), (pairs, self.pair_variances)):
            values.reshape(len(values), *shape)[:] *= variances
        base = flat.sum(0, dtype=float).astype(np.float32)  # in float32, the sum of many rows would be off
        return grams, pairs, self.hidden_variance * (self.features.hidden.T @ by_token), base


def _matrix(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray | None, shape: tuple[int, int]
) -> sparse.csr_array:
    values = np.ones(len(rows), np.float32) if values is None else values
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def _marks(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.data[:] = 1
    return matrix
