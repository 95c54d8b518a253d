"""The steps of `mlvae train`: read, build, tokenize, fit, save."""

import math
from pathlib import Path
from typing import Any

from torch import nn
from transformers import TrainingArguments

from ...configuration.mlvae import MLVAEConfig
from ...data.source import Source
from ...text.limits import tokenize
from ...writing.latent_space import LatentSpace
from ..callbacks import EVALUATIONS
from ..folder import Folder
from ..pretrained_parts import add_adapters
from ..request import Request
from ..run import Run
from ..settings import Settings
from ..splits import Splits, load_splits
from ..trainer import Rate
from .settings import Recipe, idle_settings
from .start import Parts, empty_space, new_space, saved_space
from .topic_start import start_from_frequencies, start_from_topics
from .trainer import MLVAETrainer, bound_figures, collator

_LEAST_VALIDATION, _MOST_VALIDATION = 50, 500  # texts
_FEW_ROWS = 5000
_STAND_INS = 640  # tokens that a training step scores for all those that its batch lacks


def train(source: Source, request: Request, folder: Folder) -> dict[str, float]:
    """Train an ml-VAE on `source`, and return its validation figures."""
    settings = Settings.of(request, MLVAEConfig, Recipe)
    recipe, saved = settings.recipe, request.options.get("model")
    parts = Parts(request.options.get("encoder_model"), request.options.get("decoder_model"))
    if saved and any(parts):
        raise ValueError("--encoder-model and --decoder-model are for a new model, and -m keeps the model's own.")
    run = Run.begin(request, source, settings, folder)

    splits = load_splits(source, None, run.seed)
    values = settings.config | {"conditional": source.condition_column is not None}
    space = _build(splits, values, parts, saved, run.checkpoint)
    config, is_large = space.model.config, space.model.decoder.pretrained is not None
    settings.refuse(idle_settings(space.model, recipe, is_new=not saved))

    defaults = _defaults(splits.rows, is_large, is_new=not saved)
    figures = ["bound", *["kl"] * config.variant.is_gaussian, *["active_units"] * space.model.model.has_latent]
    arguments = run.arguments(settings, defaults, splits.rows, figures)
    splits = _tokenized(splits, space, _validation_size(arguments, is_large))
    pretrained = _trained_parts(space, recipe)
    if not (run.checkpoint or saved):
        if config.vocab_size >= 2 * _STAND_INS:  # it serves the sampled softmax, and can weaken a tiny model's code
            start_from_frequencies(space.model, splits)
        start_from_topics(space, splits, arguments, recipe.topic_steps)
    merge = add_adapters(pretrained, recipe.lora_rank) if recipe.lora_rank else None
    share = (0.2 if is_large else 0.01) if recipe.pretrained_rate is None else recipe.pretrained_rate
    stride = 1 if is_large else max(config.vocab_size // _STAND_INS, 1)
    trainer = MLVAETrainer(
        space.model.train(),
        arguments,
        data_collator=collator(space),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=space.tokenizer,
        compute_metrics=bound_figures,
        folder=folder,
        max_minutes=run.max_minutes,
        kl_warmup=recipe.kl_warmup,
        softmax_stride=stride if recipe.softmax_stride is None else recipe.softmax_stride,
        rates=[] if merge else [Rate(part.parameters(), share) for part in pretrained],
    )
    fit = run.fit(trainer, splits.rows)

    if merge:
        merge()
    return run.save(fit, space.save_pretrained)


def _build(
    splits: Splits, values: dict[str, Any], parts: Parts, saved: str | None, checkpoint: Path | None
) -> LatentSpace:
    if checkpoint:
        return empty_space(checkpoint, parts, saved)
    if saved:
        return saved_space(saved, values)
    return new_space(splits, ({"hidden_size": 256, "dropout": 0.3} if splits.rows < _FEW_ROWS else {}) | values, parts)


def _validation_size(arguments: TrainingArguments, is_large: bool) -> int:
    """Scoring a text takes about half as long as training on it, so all validations take about a tenth of a run."""
    trained = arguments.max_steps * arguments.train_batch_size * arguments.gradient_accumulation_steps
    affordable = max(trained * arguments.world_size // (5 * EVALUATIONS), _LEAST_VALIDATION)
    return _LEAST_VALIDATION if is_large else min(affordable, _MOST_VALIDATION)


def _tokenized(splits: Splits, space: LatentSpace, most_validation: int) -> Splits:
    config = space.model.config

    def encode(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        encoded = {"input_ids": tokenize(space.tokenizer, batch["text"])}
        if config.conditional or space.model.model.has_own_tokenizer:
            encoded["encoder_input_ids"] = tokenize(space.encoder_tokenizer, batch.get("condition", batch["text"]))
        return encoded

    kept = range(0, len(splits.validation), math.ceil(len(splits.validation) / most_validation))
    return splits._replace(validation=splits.validation.select(kept)).encoded(encode)


def _defaults(rows: int, is_large: bool, is_new: bool) -> dict[str, Any]:
    return {
        "per_device_train_batch_size": 4 if is_large else 8 if rows < _FEW_ROWS else 16,
        "per_device_eval_batch_size": 32,
        "num_train_epochs": min(max(round(60_000 / rows), 1), 3 if is_large else 12),
        "learning_rate": 6e-3 if is_new and not is_large else 1e-3,
        "adam_beta2": 0.98,
        "weight_decay": 0.05,
        "metric_for_best_model": "bound",
    }


def _trained_parts(space: LatentSpace, recipe: Recipe) -> list[nn.Module]:
    """The pretrained parts that are not to be frozen. It freezes the others."""
    model = space.model
    encoder, decoder = model.model.pretrained, model.decoder.pretrained
    if recipe.freeze_encoder and encoder is not None:
        encoder.requires_grad_(False)
    parts = [part for part in (None if recipe.freeze_encoder else encoder, decoder) if part is not None]
    if recipe.lora_rank and not parts:
        raise ValueError("LoRA is for pretrained parts: give --encoder-model or --decoder-model.")
    return parts
