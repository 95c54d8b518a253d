"""Give a new ml-VAE a useful code before its decoder is trained.

A mean of token vectors, the latent layers and the bag-of-words head make a small topic model. It reads a text in a
hundredth of the decoder's time, so in a minute it sees more texts than the decoder may in the whole run. The paper's
CNN then starts from those token vectors and takes the mean's place. A pretrained encoder needs no mean: it reads a
sample of the texts once. A pretrained decoder is pointed at the topics.
"""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import TrainingArguments

from ...data.corpus import GROUPS
from ...modeling.batching import map_by_length, pad
from ...modeling.mlvae.encoder import ConvolutionalEncoder, MeanPath, PretrainedEncoder
from ...modeling.mlvae.latent import Gaussian
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.paragraphs import Paragraphs, readable, some_prefixes, split_paragraphs
from ...training.callbacks import progress_bar
from ...training.splits import Splits
from ..latent_space import LatentSpace
from . import search_loss
from .label_codes import LabelLoss, sole_labels

logger = logging.getLogger(__name__)

_BATCH = 64  # texts
_EPOCHS = 8  # of the topic model, after which it begins to learn its texts by heart
_MOST_STEPS = 2000  # which take half a minute on abstracts
_MOST_SAMPLED = 4096  # texts whose tokens are counted, or that a pretrained encoder reads
_TOPIC_RATE = 5e-3
_CNN_RATE = 3e-3  # lower, since it starts near its goal
_CNN_STEPS = 0.4  # for each step of the topic model. One of them takes six times as long.
_WARMUP_STEPS = 20
_TOPIC_LENGTH = 0.7  # of the topic's part of an average embedding, whose length was 1
_RANDOM_LENGTH = 0.3  # of the part that still tells apart the tokens of one topic
_READOUT_SCALE = 0.3  # gives the CNN's first codes about the size of the topic model's
_FIRST_LOG_VARIANCE = -2.0  # of those codes, near where the topic model's ends


@torch.no_grad()
def start_from_frequencies(model: MLVAEForCausalLM, splits: Splits) -> None:
    """Start our own output layers at each token's frequency, which would take a bias thousands of steps to reach."""
    if model.decoder.pretrained is None:
        rows = next(iter(splits.train.iter(_MOST_SAMPLED)))["input_ids"]
        bias = model.get_output_embeddings().bias
        counts = torch.tensor([token for row in rows for token in row[1:]]).bincount(minlength=len(bias)) + 1
        bias.copy_(counts.log() - counts.log().mean())
        if model.model.has_latent:
            model.bag_of_words.start_at(bias)


def start_from_topics(
    space: LatentSpace,
    splits: Splits,
    arguments: TrainingArguments,
    steps: int | None,
    seconds: float,
    label_loss: LabelLoss | None,
    match_weight: float,
) -> None:
    """Train the encoder, the latent and the bag-of-words head on the tokenized texts, if the model has them.

    Args:
        space: Its model is trained in place.
        splits: The tokenized texts.
        arguments: Of the run that follows.
        steps: Of the topic model. By default a short run gets few.
        seconds: The most time to take, which may be infinite.
        label_loss: A helper loss on the codes.
        match_weight: The weight of `search_loss`.
    """
    model = space.model.to(arguments.device)
    if not (model.config.variant.is_gaussian and model.config.bow_weight):
        return
    encoder, rows = model.model.encoder, splits.rows
    if isinstance(encoder, PretrainedEncoder):
        rows = min(rows, _MOST_SAMPLED, _BATCH * arguments.max_steps)
    if steps is None:
        steps = min(_EPOCHS * rows // _BATCH, 2 * arguments.max_steps, _MOST_STEPS)
    if not steps:
        return
    logger.info(f"Starting the code from {steps:,} steps of a topic model.")
    batch_size = search_loss.BATCH if match_weight else _BATCH
    topics = _TopicTraining(space, _columns(splits, min(rows, steps * batch_size, _MOST_STEPS * _BATCH)), label_loss)
    if isinstance(encoder, PretrainedEncoder):
        codes = topics.train_projection(encoder, steps, seconds, arguments.bf16)
    elif encoder.mean_path is not None:
        codes = topics.train_mean(encoder.mean_path, steps, seconds, match_weight)
    else:
        assert isinstance(encoder, ConvolutionalEncoder)
        mean = MeanPath(model.config).to(model.device)
        nn.init.normal_(mean.vectors.weight, std=mean.vectors.embedding_dim**-0.5)
        topics.train_mean(mean, steps, seconds / 3, match_weight)
        _copy_topics(mean, encoder, model)
        codes = topics.train_encoder(max(round(_CNN_STEPS * steps), 1), seconds * 2 / 3)
    with torch.no_grad():
        frequencies = model.bag_of_words.log_probabilities(codes).exp().mean(0)
    model.decoder.follow_topics(model.bag_of_words.output.weight, frequencies, codes)


class _TopicTraining:
    """Trains one kind of reader or another to predict each text's bag of words. Each method returns some codes."""

    def __init__(self, space: LatentSpace, columns: dict[str, list[Any]], label_loss: LabelLoss | None) -> None:
        self.space, self.model, self.columns, self.label_loss = space, space.model, columns, label_loss
        self.latent = space.model.model.latent
        self.encoder_rows = columns.get("encoder_input_ids", columns["input_ids"])

    def train_mean(self, mean: MeanPath, steps: int, seconds: float, match_weight: float) -> Tensor:
        def posterior_of(texts: list[np.ndarray]) -> Gaussian:
            return self.latent.posterior(mean(self._paragraphs(texts)))

        def codes_of(texts: list[np.ndarray]) -> Tensor:
            return posterior_of(texts).mean[:, 0]

        def loss_of(rows: list[int], progress: float) -> tuple[Tensor, Tensor]:
            texts = [self.encoder_rows[row] for row in rows]
            if not match_weight:
                return self._loss(posterior_of(texts), rows, _kl_scale(progress))
            loss, codes = self._loss(posterior_of(texts[:_BATCH]), rows[:_BATCH], _kl_scale(progress))
            tokens = np.mean([len(ids) for ids in texts[:_BATCH]])  # the other losses grow with them
            return loss + match_weight * tokens * search_loss.search_loss(texts, codes_of, self.space.tokenizer), codes

        groups = search_loss.prepare(mean, self.model.model) if match_weight else []
        batch_size = search_loss.BATCH if match_weight else _BATCH
        return self._train(loss_of, self._optimizer(mean, groups, _TOPIC_RATE), batch_size, steps, seconds)

    def train_projection(self, encoder: PretrainedEncoder, steps: int, seconds: float, bf16: bool) -> Tensor:
        device = self.model.device

        @torch.no_grad()
        def pooled_states(rows: list[int]) -> Tensor:
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                return encoder.pooled(self._encoder_ids(rows)).float()

        pooled = map_by_length(pooled_states, self.encoder_rows)

        def loss_of(rows: list[int], progress: float) -> tuple[Tensor, Tensor]:
            posterior = self.latent.posterior(encoder.project(pooled[rows].to(device)))
            return self._loss(posterior, rows, _kl_scale(progress))

        return self._train(loss_of, self._optimizer(encoder.project, [], _TOPIC_RATE), _BATCH, steps, seconds)

    def train_encoder(self, steps: int, seconds: float) -> Tensor:
        model, config = self.model.model, self.model.config

        def loss_of(rows: list[int], progress: float) -> tuple[Tensor, Tensor]:
            ids = self._encoder_ids(rows)
            mask = some_prefixes(readable(ids, None, config), 0 if config.conditional else config.prefix_rate)
            return self._loss(model.posterior(ids, mask), rows, kl_scale=1.0)

        reader = nn.ModuleList([model.embed_tokens, model.encoder])
        return self._train(loss_of, self._optimizer(reader, [], _CNN_RATE), _BATCH, steps, seconds)

    def _optimizer(self, reader: nn.Module, groups: list[dict[str, Any]], rate: float) -> torch.optim.Optimizer:
        """The parameters that are in none of the `groups` learn at `rate`."""
        grouped = {parameter for group in groups for parameter in group["params"]}
        parts = nn.ModuleList([reader, self.latent, self.model.bag_of_words])
        others = [parameter for parameter in parts.parameters() if parameter not in grouped]
        return torch.optim.AdamW([*groups, {"params": others}], rate, betas=(0.9, 0.98), fused=True)

    def _train(
        self,
        loss_of: Callable[[list[int], float], tuple[Tensor, Tensor]],
        optimizer: torch.optim.Optimizer,
        batch_size: int,
        steps: int,
        seconds: float,
    ) -> Tensor:
        """Warm the rate up, and lower it to nothing over the second half of the steps or of the time."""
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        rates = [group["lr"] for group in optimizer.param_groups]
        batches, start, progress = _batches(len(self.encoder_rows), batch_size), time.monotonic(), 0.0
        for step in progress_bar(range(1, steps + 1)):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * min(step / _WARMUP_STEPS, 1, 2 * (1 - progress))
            loss, codes = loss_of(next(batches), progress)
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            progress = max(step / steps, (time.monotonic() - start) / seconds)
            if progress >= 1:
                break
        return codes

    def _loss(self, posterior: Gaussian, rows: list[int], kl_scale: float) -> tuple[Tensor, Tensor]:
        """Return the loss of these rows, and their codes."""
        text = self._paragraphs([self.columns["input_ids"][row] for row in rows])
        sample = posterior.draw(torch.randn_like(posterior.mean))
        loss = self.latent.penalty(sample, self.latent.kl(posterior, sample), kl_scale)
        loss = loss + self.model.bag_of_words(sample[:, 0], text.tokens.owner, text.token_ids)
        if self.label_loss is not None:
            loss = loss + self.label_loss(sample[:, 0], sole_labels([self.columns[GROUPS][row] for row in rows]))
        return loss, posterior.mean[:, 0].detach()

    def _encoder_ids(self, rows: list[int]) -> Tensor:
        return pad([self.encoder_rows[row] for row in rows], self.space.encoder_tokenizer).to(self.model.device)

    def _paragraphs(self, texts: list[Any]) -> Paragraphs:
        ids = pad(texts, self.space.tokenizer).to(self.model.device)
        return split_paragraphs(ids, readable(ids, None, self.model.config), [], markers_open=False)


def _kl_scale(progress: float) -> float:
    """A low weight on the KL at first lets more units find a use before the prior can switch them off."""
    return min(2 * progress, 1)


@torch.no_grad()
def _copy_topics(mean: MeanPath, encoder: ConvolutionalEncoder, model: MLVAEForCausalLM) -> None:
    """Start the CNN where it gives nearly the codes of the trained mean, which saves three quarters of its steps.

    Each embedding gets its token's pull on the code, and each filter finds the strongest pull in one direction. Those
    directions, weighted by what their filters found, add up to a point amid the text's most telling tokens.
    """
    config, table = model.config, model.model.embed_tokens.weight
    readout: Any = model.model.latent.get_submodule("posteriors.0")
    size = min(config.latent_size, config.embedding_size - 1)
    to_code = readout.weight[:size] @ mean.project.weight[:, :-1] * mean.norm.weight
    pulls = (mean.vectors.weight - mean.vectors.weight.mean(1, keepdim=True)) @ to_code.T  # (vocabulary, size)
    table *= _RANDOM_LENGTH
    table[:, :size] = _TOPIC_LENGTH * pulls / pulls.norm(dim=1).mean()
    table[:, size] = _TOPIC_LENGTH  # so that a weak pull is still weak when its embedding has been normalised

    # They come in opposite pairs, so that what all filters find alike cancels out.
    directions = functional.normalize(torch.randn(config.encoder_size // 2 + 1, size)).to(table)
    directions = torch.stack([directions, -directions], dim=1).flatten(0, 1)[: config.encoder_size]
    encoder.look_along(functional.pad(directions, (0, config.embedding_size - size)))
    readout.weight.zero_()
    readout.weight[:size] = _READOUT_SCALE * directions.T
    readout.bias[config.latent_size :] = _FIRST_LOG_VARIANCE


def _columns(splits: Splits, rows: int) -> dict[str, list[Any]]:
    """Read some training texts into memory."""
    columns: dict[str, list[Any]] = {}
    for batch in splits.train.shuffle(0).take(rows).iter(1000):
        for name, values in batch.items():
            columns.setdefault(name, []).extend(np.array(ids, np.int32) for ids in values)
    return columns


def _batches(rows: int, size: int) -> Iterator[list[int]]:
    while True:
        yield from (batch.tolist() for batch in torch.randperm(rows).tensor_split(max(rows // size, 1)))
