"""Give a new ml-VAE a useful code before its decoder is trained.

The mean path, the latent layers and the bag-of-words head make a small topic model by themselves. It reads a text in
a fiftieth of the decoder's time, so in a minute it sees more texts than the decoder may in the whole run. A pretrained
encoder takes the mean path's place, and reads a sample of the texts once. A pretrained decoder is then pointed at the
topics.
"""

import logging
from itertools import chain, count
from typing import Any

import datasets
import torch
from torch import Tensor
from transformers import TrainingArguments

from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.paragraphs import Paragraphs, readable, split_paragraphs
from ...running.batching import map_by_length, pad
from ...writing.latent_space import LatentSpace
from ..splits import Splits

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


def start_from_topics(space: LatentSpace, splits: Splits, arguments: TrainingArguments, steps: int | None) -> None:
    """Train those parts, if the model has them, on the tokenized texts. By default a short run gets few `steps`."""
    model, train = space.model.to(arguments.device), splits.train
    config, is_pretrained = model.config, model.model.pretrained is not None
    rows = min(splits.rows, _MOST_POOLED, _BATCH * arguments.max_steps) if is_pretrained else splits.rows
    if steps is None:
        steps = min(_EPOCHS * rows // _BATCH, 2 * arguments.max_steps, _MOST_STEPS)
    if not (steps and config.variant.is_gaussian and config.bow_weight):
        return
    reader, latent = model.model.encoder.topic_layer, model.model.latent
    if reader is None:
        return
    logger.info(f"Starting the code from {steps:,} steps of a topic model.")
    if is_pretrained:
        train = _with_pooled(space, next(iter(train.shuffle(0).iter(rows))), arguments.bf16)

    def paragraphs(rows: list[list[int]]) -> Paragraphs:
        ids = pad(rows, space.tokenizer).to(model.device)
        return split_paragraphs(ids, readable(ids, None, config), [], markers_open=False)

    def features(batch: dict[str, Any]) -> Tensor:
        if is_pretrained:
            return reader(torch.tensor(batch["pooled"], device=model.device))
        return reader(paragraphs(batch.get("encoder_input_ids", batch["input_ids"])))

    batches = chain.from_iterable(train.shuffle(epoch).iter(_BATCH) for epoch in count())
    parameters = [parameter for part in (reader, latent, model.bag_of_words) for parameter in part.parameters()]
    optimizer = torch.optim.AdamW(parameters, _LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1, 2 - 2 * step / steps))
    for step, batch in zip(range(steps), batches, strict=False):
        text, posterior = paragraphs(batch["input_ids"]), latent.posterior(features(batch))
        sample = posterior.draw(torch.randn_like(posterior.mean))
        # A low weight on the KL at first lets more units find a use before the prior can switch them off.
        penalty = latent.penalty(sample, latent.kl(posterior, sample), min(2 * step / steps, 1))
        (model.bag_of_words(sample[:, 0], text.tokens.owner, text.token_ids) + penalty).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with torch.no_grad():
        codes = latent.posterior(features(next(batches))).mean[:, 0]
        frequencies = model.bag_of_words.log_probabilities(codes).exp().mean(0)
    model.decoder.follow_topics(model.bag_of_words.output.weight, frequencies, codes)


@torch.no_grad()
def _with_pooled(space: LatentSpace, columns: dict[str, Any], bf16: bool) -> datasets.Dataset:
    model, rows = space.model, columns["encoder_input_ids"]

    def pooled(batch: list[int]) -> Tensor:
        with torch.autocast(model.device.type, torch.bfloat16, enabled=bf16):
            input_ids = pad([rows[index] for index in batch], space.encoder_tokenizer).to(model.device)
            return model.model.encoder.pooled(input_ids).float()

    return datasets.Dataset.from_dict(
        {"input_ids": columns["input_ids"], "pooled": map_by_length(pooled, rows).tolist()}
    )
