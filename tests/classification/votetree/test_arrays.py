"""The fast steps of the NumPy runtime against plain loops."""

from itertools import pairwise

import numpy as np
import pytest

from hf_mlvae_artree.classification.votetree import arrays, trees


@pytest.mark.parametrize("most", [7, 2**22])
@pytest.mark.parametrize("lengths", [[], [0], [9], [3, 0, 9, 3, 1, 0]])
def test_weighted_sums_are_those_of_each_text_alone(monkeypatch, lengths, most):
    monkeypatch.setattr(arrays, "_MOST_NUMBERS", most)
    chance, edges = np.random.default_rng(0), np.cumsum([0, *lengths])
    table, rows, weights = chance.normal(size=(5, 3)), chance.integers(5, size=edges[-1]), chance.normal(size=edges[-1])
    plain = [sum((weights[at] * table[rows[at]] for at in range(*own)), np.zeros(3)) for own in pairwise(edges)]
    np.testing.assert_allclose(arrays.weighted_sums(table, rows, weights, edges), np.reshape(plain, (-1, 3)))


@pytest.mark.parametrize("count", [0, 1, 40])
def test_repeats_count_each_key(count):
    keys = np.random.default_rng(0).integers(9, size=count)
    assert arrays.repeats(keys).tolist() == [keys.tolist().count(key) for key in keys]


@pytest.mark.parametrize("seed", range(20))
def test_path_products_follow_the_parents_also_through_ties(monkeypatch, seed):
    monkeypatch.setattr(trees, "_FACTORS_TOGETHER", 5)
    chance = np.random.default_rng(seed)
    scores, sentence = chance.integers(3, size=30).astype(np.float32), np.sort(chance.integers(1 + 2 * seed, size=30))
    factors = chance.choice(np.float32([1, 1, -1, 0.5, 2]), (30, 2))
    parents = trees.FlatTrees.of(scores, sentence).parent

    def product(word):
        return 1 if (parent := parents[word]) < 0 else product(parent) * factors[parent, int(word > parent)]

    expected = np.clip([product(word) for word in range(30)], -4, 4)
    np.testing.assert_array_equal(trees.path_products(scores, factors, sentence, 4), expected)
