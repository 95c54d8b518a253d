"""The steps of `mlvae train`: settings, read once, build, fit, save."""

import logging
import math
import statistics
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from torch import nn
from transformers import PreTrainedTokenizerFast, TrainingArguments, set_seed

from ...configuration.mlvae import MLVAEConfig
from ...data.rows import Row
from ...text.limits import encode_truncated
from ...training.arguments import training_arguments
from ...training.callbacks import EVALUATIONS
from ...training.examples import Examples, Table
from ...training.pretrained_parts import add_adapters
from ...training.run import Fit, Run, is_main_process
from ...training.splits import Splits
from ...training.trainer import Rate
from ..latent_space import LatentSpace
from ..options import MLVAEOptions
from .groups import Groups, find_groups
from .label_codes import LabelLoss, save_label_codes
from .settings import MLVAESettings, refuse_unused
from .start import Parts, adds_outlines, empty_space, new_config, new_space, outlined_space, saved_space
from .style_classifier import save_style_classifier
from .topic_start import start_from_frequencies, start_from_topics
from .trainer import MLVAETrainer, bound_metrics, collator
from .word_list import save_word_list

logger = logging.getLogger(__name__)

_LEAST_VALIDATION = 50  # texts, below which the best checkpoint would be chosen by chance
_MOST_VALIDATION = 500  # texts, which give the bound to within a percent
_FEW_ROWS = 5000  # below which a model is narrower, has dropout and takes smaller batches
_BATCH_CHARACTERS = 4000  # a step on less text would spend its time in the optimiser
_LEAST_STEPS = 2000  # of an epoch, which a larger batch must leave
_MATCHED_RATE = 0.02  # the share of the learning rate for an encoder that was fitted for search, so that it stays so
_LABEL_WEIGHT = 4.0  # enough for a direction between labels
_BY_LABEL_WEIGHT = 40.0  # enough to write texts of a label
_STAND_INS = 640  # tokens that a training step scores for all those that its batch lacks
_TOPIC_SHARE = 0.15  # of a time limit


def train_space(run: Run, options: MLVAEOptions, started: float) -> dict[str, float]:
    """Train and save an ml-VAE, and return its validation metrics. The run `started` at that `time.monotonic`."""
    settings = MLVAESettings.of(options, MLVAEConfig)
    values = settings.config | {"conditional": run.source.condition_column is not None}
    set_seed(options.seed)
    saved, is_new = None, True  # as its codes are
    if options.model and adds_outlines(options.model, values):
        saved = outlined_space(options.model, values)
    elif options.model:
        saved, is_new = saved_space(options.model, values), False
    config = saved.model.config if saved else new_config(values)
    has_encoder_model = bool(options.encoder_model or config.encoder_config)
    refuse_unused(options.set, config, has_encoder_model, bool(options.decoder_model or config.decoder_config))

    groups = find_groups(run.source.name, run.rows, required=options.by_label)
    examples = Examples.of(run.source, run.rows, groups.column if groups else _no_columns, options.seed)
    run.start(examples, settings.chosen() | {"vae_type": config.vae_type}, {"Variant": config.vae_type})

    splits = Splits.of(examples)
    space = _build(splits, values, options, saved, run.checkpoint)
    groups = groups and _if_model_has_codes(groups, space, options.by_label)

    fit, splits = _fit(run, options, settings, space, splits, groups, is_new, started)

    if is_main_process():
        logger.info("Measuring what is saved with the model.")
        save_word_list(space, splits, is_new=not saved)
        if not space.model.config.conditional:
            _calibrate(space, examples.validation["text"], examples.without_held_out()["text"])
        if groups:
            save_label_codes(space, splits, groups, options.by_label)
            save_style_classifier(space, examples, groups)
    return run.save(space.model.config.to_dict(), space.save_pretrained, fit)


def _calibrate(space: LatentSpace, texts: list[str], training_texts: list[str]) -> None:
    """Set the threshold of `score` from an even sample of the validation texts."""
    most = _MOST_VALIDATION if space.model.decoder.pretrained is None else 2 * _LEAST_VALIDATION
    space.model.eval()
    space.calibrate(texts[:: math.ceil(len(texts) / most)], training_texts)


def _no_columns(row: Row) -> dict[str, Any]:
    return {}


def _build(
    splits: Splits, values: dict[str, Any], options: MLVAEOptions, saved: LatentSpace | None, checkpoint: Path | None
) -> LatentSpace:
    parts = Parts(options.encoder_model, options.decoder_model)
    if checkpoint:
        return empty_space(checkpoint, parts, options.model)
    if saved:
        return saved
    if splits.rows < _FEW_ROWS:
        values = {"hidden_size": 256, "dropout": 0.3} | values
    return new_space(splits, values, parts)


def _fit(
    run: Run,
    options: MLVAEOptions,
    settings: MLVAESettings,
    space: LatentSpace,
    splits: Splits,
    groups: Groups | None,
    is_new: bool,
    started: float,
) -> tuple[Fit, Splits]:
    """Train the model in place. Also returns the tokenized splits."""
    config, is_large = space.model.config, space.model.decoder.pretrained is not None
    metrics = ["bound"]
    if config.variant.is_gaussian:
        metrics.append("kl")
    if space.model.model.has_latent:
        metrics.append("active_units")
    defaults = _defaults(splits, is_large, is_new)
    arguments = training_arguments(run, settings.arguments, settings.device, defaults, splits.rows, metrics)
    logger.info("Tokenizing the texts.")
    splits = _tokenized(splits, space, _validation_size(arguments, is_large))
    pretrained = _trained_parts(space, settings)
    if options.lora and not pretrained:
        raise ValueError("LoRA is for pretrained parts: give --encoder-model or --decoder-model.")

    weight = settings.label_weight
    if weight is None:
        weight = _BY_LABEL_WEIGHT if options.by_label else _LABEL_WEIGHT
    label_loss = LabelLoss(len(groups.names), config.latent_size, weight) if groups and weight else None
    match_weight = _match_weight(space, settings)
    if is_new and not run.checkpoint:
        # It serves the sampled softmax, and can weaken a tiny model's code.
        if not options.model and config.vocab_size >= 2 * _STAND_INS:
            start_from_frequencies(space.model, splits)
        seconds = _TOPIC_SHARE * 60 * (options.max_minutes or math.inf)
        start_from_topics(space, splits, arguments, settings.topic_steps, seconds, label_loss, match_weight)

    merge = add_adapters(pretrained, options.lora) if options.lora else None
    share = (0.2 if is_large else 0.01) if settings.pretrained_rate is None else settings.pretrained_rate
    stride = 1 if is_large else max(config.vocab_size // _STAND_INS, 1)
    stride = stride if settings.softmax_stride is None else settings.softmax_stride
    run.resolved.update(label_weight=weight, match_weight=match_weight, pretrained_rate=share, softmax_stride=stride)
    rates = [] if merge else [Rate(part.parameters(), share) for part in pretrained]
    if match_weight:
        reading = nn.ModuleList(map(space.model.model.get_submodule, ("encoder", "latent.posteriors")))
        rates.append(Rate(reading.parameters(), _MATCHED_RATE))
    trainer = MLVAETrainer(
        space.model.train(),
        arguments,
        data_collator=collator(space),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=space.tokenizer,
        compute_metrics=bound_metrics,
        run=run,
        label_loss=label_loss,
        settings=settings,
        softmax_stride=stride,
        rates=rates,
        started=started,
    )
    fit = trainer.fit(splits.rows)
    if merge:
        merge()
    return fit, splits


def _if_model_has_codes(groups: Groups, space: LatentSpace, by_label: bool) -> Groups | None:
    config = space.model.config
    if by_label and (config.conditional or not space.model.model.has_latent):
        kind = "a conditional model draws its codes from the condition" if config.conditional else "it has no codes"
        raise ValueError(f"--by-label cannot be used with this {config.vae_type}: {kind}.")
    return groups if space.model.model.has_latent else None


def _match_weight(space: LatentSpace, settings: MLVAESettings) -> float:
    """ml-vae-p's decoder does not read the code, so that is free to serve search."""
    config = space.model.config
    has_topic_model = config.variant.is_gaussian and config.bow_weight and settings.topic_steps != 0
    if not has_topic_model or space.model.model.pretrained is not None:
        return 0.0
    if settings.match_weight is not None:
        return settings.match_weight
    return 1.0 if config.variant.has_outlines else 0.0


def _validation_size(arguments: TrainingArguments, is_large: bool) -> int:
    """Scoring a text takes about half as long as training on it, so all validations take about a tenth of a run."""
    trained = arguments.max_steps * arguments.train_batch_size * arguments.gradient_accumulation_steps
    affordable = max(trained * arguments.world_size // (5 * EVALUATIONS), _LEAST_VALIDATION)
    return _LEAST_VALIDATION if is_large else min(affordable, _MOST_VALIDATION)


def _tokenized(splits: Splits, space: LatentSpace, most_validation: int) -> Splits:
    has_own_ids = space.model.config.conditional or space.model.model.has_own_tokenizer
    encode = partial(_encode, space.tokenizer, space.encoder_tokenizer if has_own_ids else None)
    kept = range(0, len(splits.validation), math.ceil(len(splits.validation) / most_validation))
    return splits._replace(validation=splits.validation.select(kept)).encoded(encode)


def _encode(tokenizer: PreTrainedTokenizerFast, of_encoder: PreTrainedTokenizerFast | None, batch: Table) -> Table:
    sources = {"input_ids": (tokenizer, batch["text"])}
    if of_encoder is not None:
        sources["encoder_input_ids"] = (of_encoder, batch.get("condition", batch["text"]))
    columns: Table = {"truncated_to": [0] * len(batch["text"])}
    for name, (own_tokenizer, texts) in sources.items():
        encodings, is_truncated = encode_truncated(own_tokenizer, texts)
        columns[name] = [encoding.ids for encoding in encodings]
        for row in compress(range(len(texts)), is_truncated):
            columns["truncated_to"][row] = own_tokenizer.model_max_length
    return columns


def _defaults(splits: Splits, is_large: bool, is_new: bool) -> dict[str, Any]:
    rows = splits.rows
    characters = statistics.fmean(map(len, next(iter(splits.train.iter(1000)))["text"]))
    roomy = min(int(_BATCH_CHARACTERS / max(characters, 1)), rows // _LEAST_STEPS, 64)
    batch_size = 8 if rows < _FEW_ROWS else max(roomy, 16)
    passes = int((350 if is_large else 700) / math.sqrt(rows))  # on 27,000 abstracts, the fourth still gains
    return {
        "per_device_train_batch_size": 4 if is_large else batch_size,
        "per_device_eval_batch_size": 32,
        "num_train_epochs": min(max(passes, 1), 3 if is_large else 12),
        "learning_rate": 6e-3 if is_new and not is_large else 1e-3,
        "adam_beta2": 0.98,
        "weight_decay": 0.05,
        "metric_for_best_model": "bound",
        "remove_unused_columns": False,  # the groups are for the trainer
    }


def _trained_parts(space: LatentSpace, settings: MLVAESettings) -> list[nn.Module]:
    """The pretrained parts that are not to be frozen. It freezes the others."""
    model = space.model
    encoder, decoder = model.model.pretrained, model.decoder.pretrained
    if settings.freeze_encoder and encoder is not None:
        encoder.requires_grad_(False)
    return [part for part in (None if settings.freeze_encoder else encoder, decoder) if part is not None]
