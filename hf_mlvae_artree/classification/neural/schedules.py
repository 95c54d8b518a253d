"""How `Trainer` steps through a classifier's training, as far as that depends on its encoder."""

import heapq
from typing import Any

import torch
from torch import nn
from transformers import TrainingArguments

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...modeling.artree.words import find_words
from ...modeling.batching import pad
from ...training.trainer import Rate
from .settings import StepSettings
from .torch_model import TorchModel

Optimizer = tuple[type[torch.optim.Optimizer], dict[str, Any]]

_LONGEST_CHECKED = 32  # texts, by characters, among which is the longest by words
_ROWS_FOR_FACTORS = 3000  # for each label, from which learned factors do no harm on validation data
_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}
_BEST_BY = {SINGLE: "accuracy", MULTI: "f1", REGRESSION: "mse"}


class StepSchedule:
    """For a network on embeddings of its own. The subclasses say what differs for the others."""

    embedding_rate = 0.2

    def __init__(self, classifier: TorchModel, settings: StepSettings) -> None:
        self.classifier, self.model, self.settings = classifier, classifier.model, settings

    def defaults(self, rows: int, is_new: bool) -> dict[str, Any]:
        """For `TrainingArguments`."""
        return {
            "per_device_train_batch_size": 16 if rows < 2000 else 32 if rows < 20_000 else 128,
            "per_device_eval_batch_size": 256,
            "num_train_epochs": min(max(round(160_000 / rows), 2), 5 if rows > 2000 else 12),
            "learning_rate": 3e-3 if is_new else 1e-3,
            "weight_decay": 0.01,
            "max_grad_norm": 5.0,
            "metric_for_best_model": _BEST_BY[self.classifier.labels.problem_type],
        }

    def prepare(self, texts: list[str]) -> None:
        """Refuse now a training text that would fail later."""
        tokenizer = self.classifier.tokenizer
        rows = tokenizer(heapq.nlargest(_LONGEST_CHECKED, texts, key=len), truncation=True)["input_ids"]
        self.model.model.encoder.check_trainable(find_words(self.model.config, pad(rows, tokenizer), None, None, None))

    def rates(self) -> list[Rate]:
        """The parameters that do not learn at the plain learning rate."""
        chosen = self.settings.embedding_rate
        return [Rate(self._embeddings().parameters(), self.embedding_rate if chosen is None else chosen)]

    def optimizer(self, arguments: TrainingArguments) -> Optimizer:
        """Its class and its arguments."""
        adam = {"betas": (arguments.adam_beta1, arguments.adam_beta2), "eps": arguments.adam_epsilon, "fused": True}
        name = self.settings.optimizer
        return _OPTIMIZERS[name], {"lr": arguments.learning_rate} | ({} if name == "adadelta" else adam)

    def _embeddings(self) -> nn.Module:
        return self.model.get_input_embeddings()


class VoteSchedule(StepSchedule):
    """A vote-tree has been solved already, so it takes a few small steps."""

    def defaults(self, rows: int, is_new: bool) -> dict[str, Any]:
        return super().defaults(rows, is_new) | {
            "num_train_epochs": 1 if rows > 20_000 else 3,
            "learning_rate": 1e-3,
            "bf16": False,  # its products are too small to gain from it
        }

    def prepare(self, texts: list[str]) -> None:
        """From few texts, factors learn the texts by heart rather than how words act on each other."""
        scaler = self.model.model.encoder.scaler
        is_enough = len(texts) >= _ROWS_FOR_FACTORS * self.model.config.num_labels
        if scaler is not None:
            scaler.requires_grad_(is_enough or self.settings.config.get("use_factors", False))


class BackboneSchedule(StepSchedule):
    """A pretrained encoder takes fewer and smaller steps."""

    embedding_rate = 0.06

    def defaults(self, rows: int, is_new: bool) -> dict[str, Any]:
        return super().defaults(rows, is_new) | {
            "per_device_train_batch_size": 16 if rows < 20_000 else 64,
            "num_train_epochs": min(max(round(30_000 / rows), 1), 5),
            "learning_rate": 1e-3,
            "max_grad_norm": 1.0,
        }

    def _embeddings(self) -> nn.Module:
        return self.model.model.backbone
