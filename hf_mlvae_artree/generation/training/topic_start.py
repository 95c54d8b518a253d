"""Give a new ml-VAE a useful code before its decoder is trained.

The mean path, the latent layers and the bag-of-words head make a small topic model by themselves. It reads a text in
a fiftieth of the decoder's time, so in a minute it sees more texts than the decoder may in the whole run. A pretrained
encoder takes the mean path's place, and reads a sample of the texts once. A pretrained decoder is then pointed at the
topics.
"""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TrainingArguments

from ...data.corpus import GROUPS
from ...modeling.batching import map_by_length, pad
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.paragraphs import Paragraphs, readable, split_paragraphs
from ...training.splits import Splits
from ..latent_space import LatentSpace
from . import search_loss
from .label_codes import LabelLoss, sole_labels

logger = logging.getLogger(__name__)

_LEARNING_RATE, _BATCH, _EPOCHS, _MOST_STEPS = 5e-3, 64, 8, 2000
_MOST_POOLED = _MOST_COUNTED = 4096  # texts


@torch.no_grad()
def start_from_frequencies(model: MLVAEForCausalLM, splits: Splits) -> None:
    """Start our own output layer at each token's frequency, which would take its bias thousands of steps to reach."""
    if model.decoder.pretrained is None:
        rows = next(iter(splits.train.iter(_MOST_COUNTED)))["input_ids"]
        bias = model.get_output_embeddings().bias
        counts = torch.tensor([token for row in rows for token in row[1:]]).bincount(minlength=len(bias)) + 1
        bias.copy_(counts.log() - counts.log().mean())


def start_from_topics(
    space: LatentSpace,
    splits: Splits,
    arguments: TrainingArguments,
    steps: int | None,
    label_loss: LabelLoss | None,
    match_weight: float,
) -> None:
    """Train those parts, if the model has them, on the tokenized texts. By default a short run gets few `steps`.

    `match_weight` is that of `search_loss`.
    """
    model = space.model.to(arguments.device)
    config, is_pretrained = model.config, model.model.pretrained is not None
    size = search_loss.BATCH if match_weight else _BATCH
    rows = min(splits.rows, _MOST_POOLED, _BATCH * arguments.max_steps) if is_pretrained else splits.rows
    if steps is None:
        steps = min(_EPOCHS * rows // _BATCH, 2 * arguments.max_steps, _MOST_STEPS)
    if not (steps and config.variant.is_gaussian and config.bow_weight):
        return
    reader, latent = model.model.encoder.topic_layer, model.model.latent
    if reader is None:
        return
    logger.info(f"Starting the code from {steps:,} steps of a topic model.")
    columns = _columns(splits, min(rows, steps * size, _MOST_STEPS * _BATCH))
    read = columns.get("encoder_input_ids", columns["input_ids"])
    pooled = _pooled(space, read, arguments.bf16) if is_pretrained else None

    def paragraphs(texts: list[Any]) -> Paragraphs:
        ids = pad(texts, space.tokenizer).to(model.device)
        return split_paragraphs(ids, readable(ids, None, config), [], markers_open=False)

    def codes_of(texts: list[np.ndarray]) -> Tensor:
        return latent.posterior(reader(paragraphs(texts))).mean[:, 0]

    parameters = [parameter for part in (reader, latent, model.bag_of_words) for parameter in part.parameters()]
    groups = search_loss.prepare(model.model) if match_weight else []
    grouped = {parameter for group in groups for parameter in group["params"]}
    groups.append({"params": [parameter for parameter in parameters if parameter not in grouped]})
    optimizer = torch.optim.AdamW(groups, _LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1, 2 - 2 * step / steps))
    for step, drawn in enumerate(islice(_batches(len(read), size), steps)):
        batch = drawn[:_BATCH] if match_weight else drawn
        text = paragraphs([columns["input_ids"][row] for row in batch])
        if pooled is not None:
            features = reader(pooled[batch].to(model.device))
        else:
            features = reader(paragraphs([read[row] for row in batch]) if "encoder_input_ids" in columns else text)
        posterior = latent.posterior(features)
        sample = posterior.draw(torch.randn_like(posterior.mean))
        # A low weight on the KL at first lets more units find a use before the prior can switch them off.
        loss = latent.penalty(sample, latent.kl(posterior, sample), min(2 * step / steps, 1))
        loss = loss + model.bag_of_words(sample[:, 0], text.tokens.owner, text.token_ids)
        if label_loss is not None:
            loss = loss + label_loss(sample[:, 0], sole_labels([columns[GROUPS][row] for row in batch]))
        if match_weight:
            tokens = len(text.token_ids) / len(batch)  # the other losses grow with them
            texts = [read[row] for row in drawn]
            loss = loss + match_weight * tokens * search_loss.search_loss(texts, codes_of, space.tokenizer)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with torch.no_grad():
        codes = posterior.mean[:, 0].detach()
        frequencies = model.bag_of_words.log_probabilities(codes).exp().mean(0)
    model.decoder.follow_topics(model.bag_of_words.output.weight, frequencies, codes)


def _columns(splits: Splits, rows: int) -> dict[str, list[Any]]:
    """Of some training texts, in memory."""
    columns: dict[str, list[Any]] = {}
    for batch in splits.train.shuffle(0).take(rows).iter(1000):
        for name, values in batch.items():
            columns.setdefault(name, []).extend(np.array(ids, np.int32) for ids in values)
    return columns


def _batches(rows: int, size: int) -> Iterator[list[int]]:
    while True:
        yield from (batch.tolist() for batch in torch.randperm(rows).tensor_split(max(rows // size, 1)))


@torch.no_grad()
def _pooled(space: LatentSpace, rows: list[Any], bf16: bool) -> Tensor:
    model = space.model

    def pooled(batch: list[int]) -> Tensor:
        with torch.autocast(model.device.type, torch.bfloat16, enabled=bf16):
            input_ids = pad([rows[index] for index in batch], space.encoder_tokenizer).to(model.device)
            return model.model.encoder.pooled(input_ids).float()  # type: ignore[operator]

    return map_by_length(pooled, rows)
