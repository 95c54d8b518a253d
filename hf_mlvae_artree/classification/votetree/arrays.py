"""Sums and counts over flat NumPy arrays that hold many texts end to end."""

from collections.abc import Sequence

import numpy as np

_MOST_NUMBERS = 2**22  # that are taken from a table at once, which bounds the memory


def weighted_sums(table: np.ndarray, rows: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between each edge and the next, the sum of those rows of the table, each times its weight.

    Texts of one length make one matrix product, which is several times as fast as `np.add.reduceat` on a wide table.
    """
    if len(edges) == 2 and len(rows) * table.shape[1] <= _MOST_NUMBERS:
        return weights[None] @ table.take(rows, 0)
    lengths = edges[1:] - edges[:-1]
    sums = np.zeros((len(lengths), table.shape[1]), table.dtype)
    for length in set(lengths.tolist()):
        texts = (lengths == length).nonzero()[0]
        step = max(_MOST_NUMBERS // (len(texts) * table.shape[1]), 1)
        for start in range(0, length, step):
            places = edges[texts, None] + np.arange(start, min(start + step, length))
            sums[texts] += (weights[places][:, None] @ table.take(rows[places], 0))[:, 0]
    return sums


def repeats(keys: np.ndarray) -> np.ndarray:
    """How often each key stands among them, as floats. For one text, `np.unique` takes twice as long."""
    order = keys.argsort()
    ordered = keys[order]
    is_edge = np.ones(len(keys) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = is_edge.nonzero()[0]
    counts = edges[1:] - edges[:-1]
    found = np.empty(len(keys))
    found[order] = counts.repeat(counts)
    return found


def scaled_votes(votes: np.ndarray, factors: np.ndarray, polarity: Sequence[float]) -> np.ndarray:
    """(words, labels) times a factor for each word. With an axis of polarity, a negative one mirrors them along it."""
    if not polarity:
        return votes * factors[:, None]
    axis, sizes = np.array(polarity, votes.dtype), np.abs(factors)
    return votes * sizes[:, None] + np.outer((factors - sizes) * (votes @ axis), axis)


def sigmoid(values: np.ndarray) -> np.ndarray:
    """By way of tanh, which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(values / 2)
