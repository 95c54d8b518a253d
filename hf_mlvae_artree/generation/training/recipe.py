"""The steps of `mlvae train`: read, build, tokenize, fit, save."""

import math
import statistics
from pathlib import Path
from typing import Any

from torch import nn
from transformers import TrainingArguments

from ...configuration.mlvae import MLVAEConfig
from ...data.source import Source
from ...text.limits import tokenize
from ...training.callbacks import EVALUATIONS
from ...training.folder import Folder
from ...training.pretrained_parts import add_adapters
from ...training.request import Request
from ...training.run import Run
from ...training.settings import Settings
from ...training.splits import Splits, load_splits, train_split
from ...training.trainer import Rate
from ..latent_space import LatentSpace
from .groups import Groups, find_groups
from .label_codes import LabelLoss, save_label_codes
from .settings import Recipe, idle_settings
from .start import Parts, adds_outlines, empty_space, new_space, outlined_space, saved_space
from .topic_start import start_from_frequencies, start_from_topics
from .trainer import MLVAETrainer, bound_figures, collator
from .word_list import save_word_list

_LEAST_VALIDATION, _MOST_VALIDATION = 50, 500  # texts
_FEW_ROWS = 5000
_BATCH_CHARACTERS, _LEAST_STEPS = 4000, 2000
_MATCHED_RATE = 0.02  # the share of the learning rate for an encoder that was fitted for search, so that it stays so
_LABEL_WEIGHTS = {False: 4.0, True: 40.0}  # without --by-label, and with it
_STAND_INS = 640  # tokens that a training step scores for all those that its batch lacks


def train(source: Source, request: Request, folder: Folder) -> dict[str, float]:
    """Train an ml-VAE on `source`, and return its validation figures."""
    settings = Settings.of(request, MLVAEConfig, Recipe)
    recipe, saved = settings.recipe, request.options.get("model")
    parts = Parts(request.options.get("encoder_model"), request.options.get("decoder_model"))
    if saved and any(parts):
        raise ValueError("--encoder-model and --decoder-model are for a new model, and -m keeps the model's own.")
    run = Run.begin(request, source, settings, folder)

    by_label = "by_label" in request.options
    groups = find_groups(source, train_split(source), required=by_label)
    splits = load_splits(source, None, run.seed, groups.ids if groups else None)
    values = settings.config | {"conditional": source.condition_column is not None}
    is_new = not saved or adds_outlines(saved, values)  # as its codes are
    space = _build(splits, values, parts, saved, is_new, run.checkpoint)
    config, is_large = space.model.config, space.model.decoder.pretrained is not None
    groups = groups and _if_model_has_codes(groups, space, by_label)
    settings.refuse(idle_settings(space.model, recipe, is_new, has_labels=bool(groups)))
    weight = _LABEL_WEIGHTS[by_label] if recipe.label_weight is None else recipe.label_weight
    label_loss = LabelLoss(len(groups.names), config.latent_size, weight) if groups and weight else None

    defaults = _defaults(splits, is_large, is_new)
    figures = ["bound", *["kl"] * config.variant.is_gaussian, *["active_units"] * space.model.model.has_latent]
    arguments = run.arguments(settings, defaults, splits.rows, figures)
    splits = _tokenized(splits, space, _validation_size(arguments, is_large))
    pretrained = _trained_parts(space, recipe)
    match_weight = _match_weight(space, recipe)
    if is_new and not run.checkpoint:
        # It serves the sampled softmax, and can weaken a tiny model's code.
        if not saved and config.vocab_size >= 2 * _STAND_INS:
            start_from_frequencies(space.model, splits)
        start_from_topics(space, splits, arguments, recipe.topic_steps, label_loss, match_weight)
    merge = add_adapters(pretrained, recipe.lora_rank) if recipe.lora_rank else None
    share = (0.2 if is_large else 0.01) if recipe.pretrained_rate is None else recipe.pretrained_rate
    stride = 1 if is_large else max(config.vocab_size // _STAND_INS, 1)
    rates = [] if merge else [Rate(part.parameters(), share) for part in pretrained]
    if match_weight:
        reading = nn.ModuleList([space.model.model.encoder, space.model.model.latent.posteriors])
        rates.append(Rate(reading.parameters(), _MATCHED_RATE))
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
        label_loss=label_loss,
        kl_warmup=recipe.kl_warmup,
        softmax_stride=stride if recipe.softmax_stride is None else recipe.softmax_stride,
        rates=rates,
    )
    fit = run.fit(trainer, splits.rows)

    if merge:
        merge()
    if fit.is_main and (not saved or config.lexicon_size):  # without one, a saved model's own words are unknown
        save_word_list(space, splits)
    if groups and fit.is_main:
        save_label_codes(space, splits, groups, by_label)
    return run.save(fit, space.save_pretrained)


def _build(
    splits: Splits, values: dict[str, Any], parts: Parts, saved: str | None, is_new: bool, checkpoint: Path | None
) -> LatentSpace:
    if checkpoint:
        return empty_space(checkpoint, parts, saved)
    if saved:
        return outlined_space(saved, values) if is_new else saved_space(saved, values)
    return new_space(splits, ({"hidden_size": 256, "dropout": 0.3} if splits.rows < _FEW_ROWS else {}) | values, parts)


def _if_model_has_codes(groups: Groups, space: LatentSpace, by_label: bool) -> Groups | None:
    config = space.model.config
    if by_label and (config.conditional or not space.model.model.has_latent):
        kind = "a conditional model draws its codes from the condition" if config.conditional else "it has no codes"
        raise ValueError(f"--by-label cannot be used with this {config.vae_type}: {kind}.")
    return groups if space.model.model.has_latent else None


def _match_weight(space: LatentSpace, recipe: Recipe) -> float:
    """ml-vae-p's decoder does not read the code, so that is free to serve search."""
    config = space.model.config
    has_topic_model = config.variant.is_gaussian and config.mean_path and config.bow_weight and recipe.topic_steps != 0
    if not has_topic_model or space.model.model.pretrained is not None:
        return 0.0
    return float(config.variant.has_outlines) if recipe.match_weight is None else recipe.match_weight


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


def _defaults(splits: Splits, is_large: bool, is_new: bool) -> dict[str, Any]:
    rows = splits.rows
    # A step on few short texts would spend its time in the optimiser.
    characters = statistics.fmean(map(len, next(iter(splits.train.iter(1000)))["text"]))
    roomy = min(int(_BATCH_CHARACTERS / max(characters, 1)), rows // _LEAST_STEPS, 64)
    return {
        "per_device_train_batch_size": 4 if is_large else 8 if rows < _FEW_ROWS else max(roomy, 16),
        "per_device_eval_batch_size": 32,
        "num_train_epochs": min(max(round(60_000 / rows), 1), 3 if is_large else 12),
        "learning_rate": 6e-3 if is_new and not is_large else 1e-3,
        "adam_beta2": 0.98,
        "weight_decay": 0.05,
        "metric_for_best_model": "bound",
        "remove_unused_columns": False,  # the groups are for the trainer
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
