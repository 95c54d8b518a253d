"""The latents of `ml-vae-p`, one for each sentence, and the planner that gives their prior.

A paragraph's rows travel behind its code, in one vector: the code, and then for each sentence a 1 and its row. Zeros
stand for the end of the paragraph. So whatever repeats or reorders codes, as beam search does, takes the rows along.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.mlvae import MLVAEConfig
from ..layers import Gates, Linear, mlp, weight_of
from ..ops.lstm import packed_lstm
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .encoder import pooled_convolution
from .latent import Gaussian, gaussian
from .paragraphs import Paragraphs, TokenVectors, normalised
from .planner import lstm_step

MAX_SENTENCES = 64  # that are planned or written
_POOLS = 4  # sums over a sentence: even, falling, dipping in the middle, and at its opening
_CNN_SHARE = 0.3  # beside the sums, which tell sentences apart sooner
_FIRST_LOG_VARIANCE = -4.0  # so that the rows are not drowned in noise before the decoder has learned to read them


class OutlineRows(NamedTuple):
    """The outlines of a batch: one row for each sentence."""

    values: Tensor  # (sentences, 1 + outline_size): a 1 and the row, or zeros for a paragraph's end
    sentences: Segments

    def behind(self, codes: Tensor) -> Tensor:
        """Append each paragraph's rows to its code."""
        return torch.cat([codes, self.sentences.pad(self.values, 0).flatten(1).to(codes.dtype)], dim=1)


def rows_of(codes: Tensor, config: MLVAEConfig) -> Tensor:
    """Return the rows that were appended to the codes: (paragraphs, sentences, 1 + outline_size)."""
    size = config.outline_size + 1
    rows = codes[:, config.latent_size :]
    return rows.unflatten(1, (rows.shape[1] // size, size))


def sign_pattern(vectors: Tensor) -> Tensor:
    """A whole number for each vector, to seed its noise. Rounding errors leave it as it is."""
    bits = (vectors[:, :30] > 0).long()
    return (bits << torch.arange(bits.shape[1], device=bits.device)).sum(1)


class OutlinePlanner(nn.Module):
    """In the place of a planner: a sentence's plan depends on its row alone. `c` counts the rows that were used."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config = config
        self.direct = Linear(config.outline_size + 1, config.plan_size)
        self.deep = mlp(config.outline_size + 1, config.plan_size, config.plan_size)

    def start(self, latent: Tensor) -> Tensor:
        """The planner's h before the first sentence, which is zeros."""
        return at_least_float32(latent.new_zeros(len(latent), self.config.plan_size))

    def forward(self, latent: Tensor, sentences: Segments) -> Tensor:
        """Codes with their outlines -> (sentences, plan)."""
        return self._plans(latent, sentences.owner, sentences.position)

    def step(self, latent: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """The state for the next sentence: the plan of its row, and the count of rows used."""
        return self._plans(latent, torch.arange(len(latent), device=latent.device), c[:, 0].long()), c + 1

    def _plans(self, latent: Tensor, paragraphs: Tensor, places: Tensor) -> Tensor:
        rows = functional.pad(rows_of(latent, self.config), (0, 0, 0, 1))
        chosen = rows[paragraphs, places.clamp(max=rows.shape[1] - 1)]
        return at_least_float32(self.direct(chosen) + self.deep(chosen)).tanh()


class SentenceReader(nn.Module):
    """q(row | sentence). Weighted sums of the embeddings say which words stand where, and a CNN adds the phrases."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.has_relu = config.encoder_relu
        self.weigh = Linear(config.embedding_size, 1)
        self.filters = Linear(3 * config.embedding_size, config.encoder_size)
        self.project = Linear(_POOLS * config.embedding_size + config.encoder_size + 1, 2 * config.outline_size)

    def forward(self, embeddings: TokenVectors, text: Paragraphs) -> Gaussian:
        """Each sentence's first token is the one that opens it, and is not read."""
        tokens = text.sentence_tokens
        distinct, rows = embeddings.distinct(text.token_ids, text.places)
        rows = rows.masked_fill(tokens.position == 0, len(distinct))
        distinct = functional.pad(normalised(distinct), (0, 0, 0, 1))
        vectors = distinct.index_select(0, rows)
        lengths = tokens.lengths[:, None].to(vectors.dtype)
        angle = torch.pi * tokens.position / tokens.lengths[tokens.owner]
        opening = 4 * 0.5**tokens.position
        shapes = torch.stack([torch.ones_like(angle), angle.cos() / 2, (2 * angle).cos() / 2, opening], dim=1)
        weights = (shapes * 2 * self.weigh(vectors).sigmoid()).to(vectors.dtype)
        sums = tokens.pad(weights, 0).transpose(1, 2) @ tokens.pad(vectors, 0)  # (sentences, pools, embedding)
        phrases = pooled_convolution(self.filters, distinct, rows, tokens)
        if self.has_relu:
            phrases = phrases.relu()
        phrases = _CNN_SHARE * functional.layer_norm(phrases, phrases.shape[1:])
        features = torch.cat([sums.flatten(1) / lengths.sqrt(), phrases, lengths.log() - 3], dim=1)
        mean, log_variance = gaussian(self.project(features.to(vectors.dtype)))
        return Gaussian(mean, log_variance + _FIRST_LOG_VARIANCE)


class Outliner(nn.Module):
    """Reads rows from sentences, and draws new ones with an LSTM that has read the code and the earlier rows."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config, hidden = config, 2 * config.outline_size
        self.reader = SentenceReader(config)
        self.from_inputs = Gates(config.latent_size + 1 + config.outline_size, hidden)
        self.recurrent = Linear(hidden, 4 * hidden, bias=False)
        self.predict = Linear(hidden + config.latent_size, 2 * config.outline_size + 1)

    def read(self, tokens: TokenVectors, text: Paragraphs, noise: Tensor | None = None) -> tuple[OutlineRows, Gaussian]:
        """The posterior means, or a sample by (sentences, outline_size) `noise`. `text` is split as the decoder's."""
        posterior, sentences = self.reader(tokens, text), text.sentences
        rows = posterior.mean if noise is None else posterior.draw(noise)
        is_end = (text.sentence_tokens.lengths == 1) & (sentences.position == sentences.lengths[sentences.owner] - 1)
        return OutlineRows(functional.pad(rows, (1, 0), value=1.0) * ~is_end[:, None], sentences), posterior

    def kl(self, codes: Tensor, rows: OutlineRows, posterior: Gaussian) -> Tensor:
        """(sentences,): what each row, or the end in its place, costs under the prior.

        Outside training it is the sample's log ratio, which has the same mean and makes a true importance weight.
        """
        sentences, order = rows.sentences, rows.sentences.by_time
        own_codes = codes.index_select(0, sentences.owner)
        earlier = rows.values.roll(1, 0) * (sentences.position > 0)[:, None]
        gates = self.from_inputs(torch.cat([own_codes, earlier], dim=1)).index_select(0, order.rows)
        h, _ = packed_lstm(gates[None], weight_of(self.recurrent)[None], order.sizes)
        prior, end = self._prior(h[0].index_select(0, order.slots), own_codes)
        is_row, sample = rows.values[:, 0], rows.values[:, 1:]
        kl = posterior.kl(prior) if self.training else posterior.log_density(sample) - prior.log_density(sample)
        return is_row * kl + functional.softplus(end * (2 * is_row - 1))

    @torch.no_grad()
    def draw(
        self, codes: Tensor, noise: Tensor | None = None, fewest: Tensor | int = 1, given: OutlineRows | None = None
    ) -> Tensor:
        """The codes, with outlines from the prior behind them.

        Args:
            codes: (paragraphs, latent).
            noise: As `draw_noise` gives it. Without it, each row is its prior's mean, and the length is the median.
            fewest: Rows before which a paragraph may not end.
            given: Each paragraph's first rows.
        """
        count, size = len(codes), self.config.outline_size
        noise = codes.new_zeros(count, MAX_SENTENCES, size + 1) if noise is None else noise.to(codes)
        known = codes.new_zeros(count, 0, size + 1) if given is None else given.sentences.pad(given.values, 0)
        h = c = at_least_float32(codes.new_zeros(count, 2 * size))
        rows, going_on = [codes.new_zeros(count, size + 1)], codes.new_ones(count)
        for place in range(known.shape[1] + MAX_SENTENCES if given else MAX_SENTENCES):
            h, c = lstm_step(self.from_inputs(torch.cat([codes, rows[-1]], dim=1)), self.recurrent, h, c)
            prior, end = self._prior(h, codes)
            going_on = going_on * torch.where(torch.as_tensor(place < fewest, device=h.device), 1, (-end).sigmoid())
            is_row = going_on >= torch.special.ndtr(noise[:, 0, 0])
            row = functional.pad(prior.draw(noise[:, place % MAX_SENTENCES, 1:]), (1, 0), value=1.0) * is_row[:, None]
            rows.append(torch.where(known[:, place, :1] > 0, known[:, place], row) if place < known.shape[1] else row)
            if not is_row.any():
                break
        return torch.cat([codes, *rows[1:]], dim=1)

    def draw_noise(self, count: int, temperature: float, generator: torch.Generator | None = None) -> Tensor:
        """Noise for `draw`. The temperature narrows the rows' prior, and leaves the number of sentences alone."""
        noise = torch.randn(count, MAX_SENTENCES, self.config.outline_size + 1, generator=generator)
        noise[:, :, 1:] *= temperature
        return noise

    def _prior(self, h: Tensor, codes: Tensor) -> tuple[Gaussian, Tensor]:
        """Of the next row, and the logit that the paragraph ends instead."""
        outputs = self.predict(torch.cat([h, codes], dim=1))
        return gaussian(outputs[:, 1:]), at_least_float32(outputs[:, 0])
