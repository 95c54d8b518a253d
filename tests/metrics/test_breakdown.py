import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from hf_mlvae_artree.metrics.breakdown import calibration_error, commonest_confusions, coverage, per_class


def test_each_classs_figures_equal_scikit_learns():
    predicted, true = np.random.default_rng(0).integers(3, size=(2, 50))
    found = per_class("abcd", predicted[:, None] == np.arange(4), true[:, None] == np.arange(4))
    expected = precision_recall_fscore_support(true, predicted, labels=range(4), zero_division=0)
    np.testing.assert_allclose([list(row.values()) for row in found.values()], np.transpose(expected))


def test_confusions_come_commonest_first():
    found = commonest_confusions("ab", np.array([[9, 1], [3, 9]]))
    assert found == [{"true": "b", "predicted": "a", "count": 3}, {"true": "a", "predicted": "b", "count": 1}]


def test_calibration_error_weighs_each_bin_by_its_rows():
    confidence, is_right = np.array([0.95, 1.0, 0.55, 0.55, 0.55, 0.55]), np.array([1, 0, 1, 1, 1, 0], bool)
    assert calibration_error(confidence, is_right) == pytest.approx(2 / 6 * 0.475 + 4 / 6 * 0.2)


def test_a_threshold_answers_the_rows_that_it_is_listed_with():
    confidence = np.linspace(0.5, 1, 100)
    for row in coverage(confidence, confidence > 0.6):
        answered = confidence >= row["unsure_below"]
        assert (row["answered"], row["accuracy"]) == (answered.mean(), (confidence[answered] > 0.6).mean())
    assert (row["answered"], row["accuracy"]) == (pytest.approx(0.5, abs=0.02), 1)
