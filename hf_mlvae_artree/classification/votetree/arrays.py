"""Sums and counts over flat NumPy arrays that hold many texts end to end."""

import numpy as np

_MOST_NUMBERS = 2**22  # that are taken from a table at once


def weighted_sums(table: np.ndarray, rows: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between each edge and the next, the sum of those rows of the table, each times its weight.

    Texts of one length make one matrix product, which is several times as fast as `np.add.reduceat` on a wide table.
    """
    if len(edges) == 2 and len(rows) * table.shape[1] <= _MOST_NUMBERS:
        return weights[None] @ table.take(rows, 0)
    lengths, sums = edges[1:] - edges[:-1], np.zeros((len(edges) - 1, table.shape[1]), table.dtype)
    for length in set(lengths.tolist()):
        texts = (lengths == length).nonzero()[0]
        step = max(_MOST_NUMBERS // (len(texts) * table.shape[1]), 1)
        for start in range(0, length, step):
            places = edges[texts, None] + np.arange(start, min(start + step, length))
            sums[texts] += (weights[places][:, None] @ table.take(rows[places], 0))[:, 0]
    return sums


def repeats(keys: np.ndarray) -> np.ndarray:
    """How often each key stands among them, as floats."""
    order, found, is_first = keys.argsort(), np.empty(len(keys)), np.empty(len(keys) + 1, bool)
    ordered, is_first[0], is_first[-1] = keys[order], True, True
    is_first[1:-1] = ordered[1:] != ordered[:-1]
    counts = (firsts := is_first.nonzero()[0])[1:] - firsts[:-1]
    found[order] = counts.repeat(counts)
    return found
