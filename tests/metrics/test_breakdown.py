import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import precision_recall_fscore_support

from hf_mlvae_artree.metrics.breakdown import (
    accuracy_interval,
    calibration_error,
    commonest_confusions,
    coverage,
    mean_interval,
    per_class,
    thresholds_for_accuracy,
)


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


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_for_an_accuracy_answers_as_many_rows_as_any_that_reaches_it(seed):
    chance = np.random.default_rng(seed)
    confidence = chance.uniform(0.4, 1, 300).round(2 + seed % 2) - 1e-6
    is_right = chance.random(300) < confidence * (1 - 0.04 * seed)
    for row in thresholds_for_accuracy(confidence, is_right):
        enough = [kept for kept in confidence >= confidence[:, None] if is_right[kept].mean() >= row["wanted"]]
        assert row["answered"] == max((kept.mean() for kept in enough), default=None)
        if enough:
            kept = confidence >= float(f"{row['unsure_below']:.4f}")
            assert (kept.mean(), is_right[kept].mean()) == (row["answered"], row["accuracy"])


@pytest.mark.parametrize("rows, gain, loss", [(1000, 0.04, 0.028), (60, 0.1, 0.02), (300, 0.01, 0.01)])
def test_the_paired_interval_holds_the_true_difference_95_times_in_100(rows, gain, loss):
    counts = np.random.default_rng(0).multinomial(rows, [gain, loss, 1 - gain - loss], 4000)
    low, high = np.transpose([accuracy_interval(mended, broken, rows) for mended, broken, _ in counts])
    assert 0.935 < ((low <= gain - loss) & (gain - loss <= high)).mean() < 0.99


def test_the_interval_of_a_mean_equals_scipys():
    differences = np.random.default_rng(0).normal(size=7)
    assert mean_interval(differences) == pytest.approx(ttest_1samp(differences, 0).confidence_interval())
