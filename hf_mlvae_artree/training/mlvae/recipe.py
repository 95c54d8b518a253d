"""The recipe of `mlvae train`."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DataCollatorForLanguageModeling, EvalPrediction

from ...configuration.mlvae import MLVAEConfig
from ...data.source import Source
from ...metrics.latent import active_units
from ...running.batching import pad
from ...text.limits import tokenize
from ...writing.latent_space import LatentSpace
from ..pretrained_parts import add_adapters
from ..request import Request
from ..run import begin, train_and_save, training_arguments
from ..splits import load_splits
from ..trainer import BudgetTrainer
from .start import Parts, empty_space, new_space, saved_space
from .topic_start import start_from_topics

logger = logging.getLogger(__name__)

RECIPE: dict[str, Any] = {
    "kl_warmup": 0.0,  # the share of the run over which the KL's weight rises from 0
    "topic_steps": None,  # of `start_from_topics`. By default by the size of the data and of the run.
    "pretrained_rate": None,  # the pretrained parts' share of the learning rate
    "freeze_encoder": False,  # do not train a pretrained encoder
    "lora_rank": 0,  # above 0, train LoRA adapters in place of the pretrained parts
}
_MOST_VALIDATION = 500  # texts. More would take longer than the training between two validations.
_COLLAPSED_KL = 1.0  # nats
_SETTLING_STEPS = 50  # before which no model uses its code


def train_mlvae(source: Source, request: Request, parts: Parts) -> dict[str, float]:
    """Train an ml-VAE on `source`, and return its validation figures."""
    settings = request.sorted_settings(MLVAEConfig, RECIPE)
    recipe = RECIPE | settings.recipe
    if request.model and any(parts):
        raise ValueError("--encoder-model and --decoder-model are for a new model, and -m keeps the model's own.")
    checkpoint = begin(request)
    splits = load_splits(source, None, request.seed)
    values = settings.config | {"conditional": source.condition_column is not None}
    is_small = splits.rows < 5000
    if checkpoint:
        space = empty_space(checkpoint, parts, request.model)
    elif request.model:
        space = saved_space(request.model, values)
    else:
        space = new_space(splits, ({"hidden_size": 256, "dropout": 0.3} if is_small else {}) | values, parts)
    model, config = space.model, space.model.config
    pretrained = [model.model.encoder.backbone] if config.encoder_config is not None else []
    if recipe["freeze_encoder"] and pretrained:
        pretrained.pop().requires_grad_(False)
    pretrained += [model.decoder.language_model] if config.decoder_config is not None else []

    def encode(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        encoded = {"input_ids": tokenize(space.tokenizer, batch["text"])}
        if config.conditional or config.encoder_config is not None:
            encoded["encoder_input_ids"] = tokenize(space.encoder_tokenizer, batch.get("condition", batch["text"]))
        return encoded

    has_large_decoder = config.decoder_config is not None
    most = _MOST_VALIDATION // 10 if has_large_decoder else _MOST_VALIDATION
    kept = range(0, len(splits.validation), math.ceil(len(splits.validation) / most))
    splits = splits._replace(validation=splits.validation.select(kept)).encoded(encode)
    defaults = {
        "per_device_train_batch_size": 4 if has_large_decoder else 8 if is_small else 16,
        "per_device_eval_batch_size": 32,
        "num_train_epochs": min(max(round(60_000 / splits.rows), 1), 3 if has_large_decoder else 12),
        "learning_rate": 1e-3 if request.model or has_large_decoder else 6e-3,
        "adam_beta2": 0.98,
        "weight_decay": 0.05,
        "metric_for_best_model": "bound",
        "greater_is_better": False,
    }
    arguments = training_arguments(request, splits.rows, defaults | settings.arguments)
    if not (checkpoint or request.model):
        start_from_topics(space, splits, arguments, recipe["topic_steps"])
    if recipe["lora_rank"] and not pretrained:
        raise ValueError("LoRA is for pretrained parts: give --encoder-model or --decoder-model.")
    merge = add_adapters(pretrained, recipe["lora_rank"]) if recipe["lora_rank"] else None
    trainer = MLVAETrainer(
        model.train(),
        arguments,
        data_collator=_collator(space),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=space.tokenizer,
        compute_metrics=_figures,
        max_minutes=request.max_minutes,
        kl_warmup=recipe["kl_warmup"],
        slow_parts=[] if merge else pretrained,
        slow_rate=recipe["pretrained_rate"] or (0.2 if has_large_decoder else 0.01),
    )

    def save(folder: Path) -> None:
        if merge:
            merge()
        space.save_pretrained(folder)

    return train_and_save(trainer, request, checkpoint, splits.rows, save)


class MLVAETrainer(BudgetTrainer):
    """Anneals the KL's weight, logs the KL, and warns when the decoder stops using the code."""

    def __init__(self, *args: Any, kl_warmup: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.kl_warmup = kl_warmup
        self._recent_kl: list[Tensor] = []

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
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
            other = f"a higher free_bits (now {config.free_bits})"
            if not config.variant.is_gaussian:
                other = f"a lower adversarial_weight (now {config.adversarial_weight})"
            logger.warning(
                "The latent is collapsing: the decoder gets almost nothing from the code. Start again with "
                f"{other} or a higher bow_weight (now {config.bow_weight}), such as "
                f"--set bow_weight={max(2 * config.bow_weight, 1)}."
            )


def _collator(space: LatentSpace) -> Callable[[list[dict[str, Any]]], dict[str, Tensor]]:
    stock = DataCollatorForLanguageModeling(space.tokenizer, mlm=False)

    def collate(examples: list[dict[str, Any]]) -> dict[str, Tensor]:
        batch = dict(stock([example["input_ids"] for example in examples]))
        if "encoder_input_ids" in examples[0]:
            batch["encoder_input_ids"] = pad(
                [example["encoder_input_ids"] for example in examples], space.encoder_tokenizer
            )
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
