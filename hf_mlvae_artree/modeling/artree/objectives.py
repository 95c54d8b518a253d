"""What a classifier's logits mean, for each of transformers' `problem_type`s."""

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..base import IGNORED_LABEL


class Objective:
    """The labels of a batch. Every method gives one value for each row of its argument."""

    def __init__(self, labels: Tensor, weights: Tensor | None, smoothing: float = 0.0) -> None:
        self.labels, self.weights, self.smoothing = labels, weights, smoothing

    def is_labelled(self) -> Tensor:
        """Whether the row has a label other than -100."""
        return (self.labels != IGNORED_LABEL).view(len(self.labels), -1).any(1)

    def loss(self, logits: Tensor) -> Tensor:
        """The task's loss."""
        raise NotImplementedError

    def reward(self, logits: Tensor) -> Tensor:
        """From 1 for a right prediction to -1 for a wrong one."""
        raise NotImplementedError


class SingleLabelObjective(Objective):
    """One class for each example, or a distribution over the classes."""

    def loss(self, logits: Tensor) -> Tensor:
        return functional.cross_entropy(
            logits, self.labels, self.weights, reduction="none", label_smoothing=self.smoothing
        )

    def reward(self, logits: Tensor) -> Tensor:
        return 2.0 * (logits.argmax(1) == (self.labels if self.labels.dim() == 1 else self.labels.argmax(1))) - 1


class MultiLabelObjective(Objective):
    """A 0 or 1 for each class, or -100 where it is not known."""

    def loss(self, logits: Tensor) -> Tensor:
        targets = self.labels.clamp(min=0) * (1 - self.smoothing) + self.smoothing / 2
        return self._mean(
            functional.binary_cross_entropy_with_logits(logits, targets, pos_weight=self.weights, reduction="none")
        )

    def reward(self, logits: Tensor) -> Tensor:
        return self._mean(2.0 * ((logits > 0) == (self.labels > 0.5)) - 1)

    def _mean(self, values: Tensor) -> Tensor:
        is_known = self.labels != IGNORED_LABEL
        return (values * is_known).sum(1) / is_known.sum(1).clamp(min=1)


class RegressionObjective(Objective):
    """Standardised numbers. No prediction is right or wrong, so the reward falls smoothly with the squared error."""

    def is_labelled(self) -> Tensor:
        """Every row, since -100 is a number like any other."""
        return torch.ones_like(self.labels[:, 0], dtype=torch.bool)

    def loss(self, logits: Tensor) -> Tensor:
        return (logits - self.labels).square().mean(1)

    def reward(self, logits: Tensor) -> Tensor:
        return 2 * (-self.loss(logits)).exp() - 1


def make_objective(config: ARTreeConfig, labels: Tensor, logits: Tensor) -> Objective:
    """Settle `config.problem_type` from the labels if it is not set, as transformers' own models do."""
    if config.problem_type is None:
        if config.num_labels == 1:
            config.problem_type = "regression"
        elif labels.is_floating_point() or labels.numel() > len(logits):
            config.problem_type = "multi_label_classification"
        else:
            config.problem_type = "single_label_classification"
    weights = None if config.class_weights is None else torch.tensor(config.class_weights).to(logits)
    if config.problem_type == "single_label_classification":
        labels = labels.to(logits.dtype) if labels.shape == logits.shape else labels.view(len(logits)).long()
        return SingleLabelObjective(labels, weights, config.label_smoothing)
    labels = labels.view(logits.shape).to(logits.dtype)
    if config.problem_type == "regression":
        return RegressionObjective((labels - config.label_mean) / config.label_std, weights)
    return MultiLabelObjective(labels, weights, config.label_smoothing)


def in_label_units(config: ARTreeConfig, outputs: Tensor) -> Tensor:
    """The head's outputs as predictions, which undoes `make_objective`'s standardising."""
    mean, std = config.label_mean, config.label_std
    return outputs if (mean, std) == (0, 1) else mean + std * outputs
