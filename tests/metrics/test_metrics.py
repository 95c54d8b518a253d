import math

import numpy as np
import pytest

from hf_mlvae_artree.metrics.classification import Classification
from hf_mlvae_artree.metrics.latent import MutualInformation, active_units
from hf_mlvae_artree.metrics.scores import score


def test_single_label_scores():
    figures = score("single_label_classification", np.eye(3)[[0, 0, 1, 1]], np.array([0, 1, 1, 1]))
    assert figures == {
        "accuracy": 0.75,
        "f1": pytest.approx((2 / 3 + 4 / 5) / 2),
        "confusion_matrix": [[1, 0, 0], [1, 2, 0], [0, 0, 0]],
    }


def test_the_classes_are_counted_if_their_number_is_not_given():
    figures = Classification().compute(predictions=[0, 2], references=[0, 1])
    assert figures["confusion_matrix"] == [[1, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_multi_label_and_regression_scores():
    figures = score("multi_label_classification", np.array([[1.0, -1], [1, 1]]), np.array([[1, 0], [0, 1]]))
    assert figures == {"accuracy": 0.5, "f1": pytest.approx((2 / 3 + 1) / 2), "micro_f1": 0.8}
    assert score("regression", np.array([[1.0], [4.0]]), np.array([2.0, 1.0])) == {"mse": 5, "mae": 2}


@pytest.mark.parametrize("clusters", [1, 4, 200])
def test_mutual_information_counts_the_codes_that_can_be_told_apart(clusters):
    mean = 100.0 * (np.arange(200) % clusters)[:, None]
    figures = MutualInformation().compute(mean=mean, log_variance=np.zeros_like(mean))
    assert figures["mutual_information"] == pytest.approx(math.log(clusters), abs=1e-9)


def test_active_units_are_counted_for_each_layer():
    means = np.array([[[0.11, 0.09], [5.0, 5.0]], [[-0.11, -0.09], [5.0, 5.0]]])
    assert active_units(means).tolist() == [1, 0]
