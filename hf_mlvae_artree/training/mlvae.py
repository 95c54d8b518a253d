"""The recipe of `mlvae train`."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DataCollatorForLanguageModeling, EvalPrediction, PreTrainedTokenizerFast

from ..configuration.mlvae import MLVAEConfig
from ..data.source import Source
from ..inference.batching import pad
from ..inference.loading import load
from ..metrics.latent import active_units
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..tokenization import tokenize, train_tokenizer
from .request import Request
from .run import begin, train_and_save, training_arguments
from .splits import load_splits
from .topic_start import start_from_topics
from .trainer import BudgetTrainer

logger = logging.getLogger(__name__)

RECIPE: dict[str, Any] = {
    "kl_warmup": 0.0,  # the share of the run over which the KL's weight rises from 0
    "topic_steps": None,  # of `start_from_topics`. By default by the size of the data and of the run.
}
_MOST_VALIDATION = 500  # texts. More would take longer than the training between two validations.
_COLLAPSED_KL = 1.0  # nats
_SETTLING_STEPS = 50  # before which no model uses its code


def train_mlvae(source: Source, request: Request) -> dict[str, float]:
    """Train an ml-VAE on `source`, and return its validation figures."""
    settings = request.sorted_settings(MLVAEConfig, RECIPE)
    checkpoint = begin(request)
    splits = load_splits(source, None, request.seed)
    conditional = source.condition_column is not None
    is_small = splits.rows < 5000
    if checkpoint or request.model:
        changes = {} if checkpoint else settings.config | {"conditional": conditional}
        model, tokenizer = load(MLVAEForCausalLM, str(checkpoint or request.model), "cpu", **changes)
    else:
        values = ({"hidden_size": 256, "dropout": 0.3} if is_small else {}) | settings.config
        config = MLVAEConfig(**values | {"conditional": conditional})
        tokenizer = train_tokenizer(splits.sample()["text"], config.vocab_size)
        config.vocab_size = len(tokenizer)
        model = MLVAEForCausalLM(config)

    def encode(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        columns = {"input_ids": "text", "encoder_input_ids": "condition"} if conditional else {"input_ids": "text"}
        return {name: tokenize(tokenizer, batch[column]) for name, column in columns.items()}

    kept = range(0, len(splits.validation), math.ceil(len(splits.validation) / _MOST_VALIDATION))
    splits = splits._replace(validation=splits.validation.select(kept)).encoded(encode)
    defaults = {
        "per_device_train_batch_size": 8 if is_small else 16,
        "per_device_eval_batch_size": 32,
        "num_train_epochs": min(max(round(80_000 / splits.rows), 1), 12),
        "learning_rate": 1e-3 if request.model else 6e-3,
        "adam_beta2": 0.98,
        "weight_decay": 0.05,
        "metric_for_best_model": "bound",
        "greater_is_better": False,
    }
    arguments = training_arguments(request, splits.rows, defaults | settings.arguments)
    recipe = RECIPE | settings.recipe
    if not (checkpoint or request.model):
        start_from_topics(model.to(arguments.device), tokenizer, splits, arguments.max_steps, recipe["topic_steps"])
    trainer = MLVAETrainer(
        model,
        arguments,
        data_collator=_collator(tokenizer),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=tokenizer,
        compute_metrics=_figures,
        max_minutes=request.max_minutes,
        kl_warmup=recipe["kl_warmup"],
    )
    return train_and_save(trainer, request, checkpoint, splits.rows)


class MLVAETrainer(BudgetTrainer):
    """Anneals the KL's weight, logs the KL, and warns when the decoder stops using the code."""

    def __init__(self, *args: Any, kl_warmup: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.kl_warmup = kl_warmup
        self._recent_kl: list[Tensor] = []

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any) -> Any:
        kl_scale = min(self.progress / self.kl_warmup, 1.0) if self.kl_warmup else 1.0
        inputs = {**inputs, "kl_scale": kl_scale, "output_logits": False}
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **kwargs)
        if model.training and outputs.get("kl") is not None:
            self._recent_kl.append(outputs["kl"].detach().mean())
        return (loss, outputs) if return_outputs else loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs and self._recent_kl:
            logs["kl"] = torch.stack(self._recent_kl).mean().item()
            self._recent_kl.clear()
        super().log(logs, *args, **kwargs)
        is_collapsed = logs.get("eval_kl", _COLLAPSED_KL) < _COLLAPSED_KL or logs.get("eval_active_units") == 0
        if is_collapsed and self.state.global_step >= _SETTLING_STEPS:
            config = self.model.config
            logger.warning(
                "The latent is collapsing: the decoder gets almost nothing from the code. Start again with a higher "
                f"free_bits (now {config.free_bits}) or bow_weight (now {config.bow_weight}), such as "
                f"--set bow_weight={max(2 * config.bow_weight, 1)}."
            )


def _collator(tokenizer: PreTrainedTokenizerFast) -> Callable[[list[dict[str, Any]]], dict[str, Tensor]]:
    stock = DataCollatorForLanguageModeling(tokenizer, mlm=False)

    def collate(examples: list[dict[str, Any]]) -> dict[str, Tensor]:
        batch = dict(stock([example["input_ids"] for example in examples]))
        if "encoder_input_ids" in examples[0]:
            batch["encoder_input_ids"] = pad([example["encoder_input_ids"] for example in examples], tokenizer)
        return batch

    return collate


def _figures(prediction: EvalPrediction) -> dict[str, float]:
    """From terms gathered for each example, since Trainer's own mean loss is off on several processes."""
    outputs = prediction.predictions
    reconstruction, *latent = outputs if isinstance(outputs, tuple) else (outputs,)
    figures = {"bound": reconstruction.mean()}
    if len(latent) > 1:
        figures = {"bound": (reconstruction + latent[0]).mean(), "kl": latent[0].mean()}
    if latent and len(reconstruction) > 1:
        figures["active_units"] = np.sum(active_units(latent[-1]))
    return {name: value.item() for name, value in figures.items()}
