"""How a classifier is trained, as far as that depends on its encoder."""

import heapq
from typing import Any

import torch
from torch import nn
from transformers import TrainingArguments

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...modeling.artree.words import find_words
from ...modeling.batching import pad
from ...training.trainer import Rate
from ..torch_model import TorchModel
from .settings import ARTreeSettings

Optimizer = tuple[type[torch.optim.Optimizer], dict[str, Any]]

_LONGEST_CHECKED = 32
_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}
_BEST_BY = {SINGLE: "accuracy", MULTI: "f1", REGRESSION: "mse"}


class Plan:
    """For a network on embeddings of its own. The subclasses say what differs for the others."""

    embedding_rate = 0.2
    leans_to_rare_classes = False

    def __init__(self, classifier: TorchModel, settings: ARTreeSettings) -> None:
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

    def prepare(self, texts: list[str], is_new: bool) -> None:
        """Fit what is counted, not learned, to a sample of the training texts, and refuse now what would fail later."""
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

    def advance(self, progress: float) -> None:
        """Called before each step, with the share of the run that is done."""

    def finish(self) -> None:
        """Undo what `prepare` set up for training alone."""

    def _embeddings(self) -> nn.Module:
        return self.model.get_input_embeddings()


class BackbonePlan(Plan):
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
