"""Put the checks on one scale, which is learned from ordinary texts, and flag the texts that lie far out on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from transformers import PreTrainedTokenizerFast

from ...modeling.batching import by_length, pad
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...text.limits import tokenize
from ...text.truncation import count_truncated, encode_truncated
from ..sentences import sentence_spans
from .checks import CHECKS, SURPRISE, Measured
from .costs import sentence_costs

Limits = dict[str, list[float]]  # each check's median and spread, and under "threshold" a number of spreads

_BATCH_TOKENS = 1024  # whose logits are held at once
_STEADYING_TOKENS = 5  # of the text's mean cost, added to each sentence, so that a short one cannot win by one word
_FALSE_ALARMS = 0.015  # aimed at, so that new texts seldom give more than 2%
# In spreads. The lower bound is for too few ordinary texts, and the upper one for junk among them.
_LEAST_THRESHOLD, _MOST_THRESHOLD = 2.5, 4.0
_MOST_SKEW = 1.5  # how far a long tail may widen a spread. Junk among the ordinary texts would widen it further.
_OWN_TEXTS, _OWN_TOKENS = 48, 80


class Screening(NamedTuple):
    """What `LatentSpace.screen` finds of one text."""

    score: float
    unusual: bool
    reason: str | None  # None unless it is unusual
    sentence: str  # the most surprising one, as it was typed
    truncated: bool  # the model read only the text's start


class Scorer(NamedTuple):
    """A model with its tokenizers."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    encoder_tokenizer: PreTrainedTokenizerFast

    def screen(self, texts: list[str], limits: Limits) -> list[Screening]:
        """The score is the worst check's distance from ordinary texts, on the scale of the nats that a token costs."""
        found, (threshold,), (centre, spread) = {}, limits["threshold"], limits[SURPRISE]
        for index, own in self._measured(texts):
            distances = _distances(_values(own), limits)
            failed = [name for name, distance in zip(CHECKS, distances, strict=True) if distance > threshold]
            reason = next(iter(failed), None) if own.text.strip() else "empty"
            worst = distances.max() if own.text.strip() else max(distances.max(), 2 * threshold)
            found[index] = Screening(
                float(centre + spread * worst), bool(reason), reason, self._oddest(own), own.truncated
            )
        return [found[index] for index in range(len(texts))]

    def fit(self, texts: list[str]) -> Limits:
        """From texts that the model was not trained on. Some junk among them does little harm."""
        values = np.array([_values(own) for _, own in self._measured(texts)])
        centres, near, far = np.quantile(values, [0.5, 0.84, 0.98], axis=0)  # in a normal sample, a spread apart
        least = np.array([check.least_spread for check in CHECKS.values()])
        spreads = ((far - centres) / 2).clip(least, _MOST_SKEW * np.maximum(near - centres, least))
        limits = dict(zip(CHECKS, np.stack([centres, spreads], 1).round(4).tolist(), strict=True))
        threshold = np.quantile(_distances(values, limits).max(1), 1 - _FALSE_ALARMS)
        return limits | {"threshold": [round(float(threshold.clip(_LEAST_THRESHOLD, _MOST_THRESHOLD)), 4)]}

    @torch.no_grad()
    def guess_limits(self) -> Limits:
        """For a model that saved none: texts that it writes by its plain probabilities stand in for ordinary ones."""
        model, config, generator = self.model, self.model.config, torch.Generator().manual_seed(0)
        self._check_unconditional()
        ids = torch.full((_OWN_TEXTS, 1), config.bos_token_id)
        start = {"latent": model.model.sample_prior(_OWN_TEXTS, generator)}
        for _ in range(_OWN_TOKENS):
            output = model(ids[:, -1:].to(model.device), use_cache=True, **start)
            chances, start = output.logits[:, -1].float().softmax(1).cpu(), {"state": output.state}
            ids = torch.cat([ids, torch.multinomial(chances, 1, generator=generator)], 1)
        ids[(ids == config.eos_token_id).cumsum(1) > 0] = config.pad_token_id
        texts = self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return self.fit(texts) | {"threshold": [_MOST_THRESHOLD]}

    def _check_unconditional(self) -> None:
        if self.model.config.conditional:
            raise ValueError("This model is conditional, so it knows a text's likelihood only given its condition.")

    def _measured(self, texts: list[str]) -> Iterator[tuple[int, Measured]]:
        """Each text with its index, in the order of the batches."""
        self._check_unconditional()
        encodings, truncated = encode_truncated(self.tokenizer, texts)
        count_truncated(truncated, self.tokenizer.model_max_length)
        model, rows = self.model, [encoding.ids for encoding in encodings]
        encoder_rows = tokenize(self.encoder_tokenizer, texts) if model.model.has_own_tokenizer else None
        for batch in by_length(rows, _BATCH_TOKENS):
            ids, encoder_ids = pad([rows[index] for index in batch], self.tokenizer).to(model.device), None
            if encoder_rows:
                encoder_ids = pad([encoder_rows[index] for index in batch], self.encoder_tokenizer).to(model.device)
            for index, costs in zip(batch, sentence_costs(model, ids, encoder_ids), strict=True):
                yield index, Measured(texts[index], rows[index], costs, truncated[index])

    def _oddest(self, own: Measured) -> str:
        tokens, nats, _ = own.costs
        steadied = (nats + _STEADYING_TOKENS * nats.sum() / tokens.sum()) / (tokens + _STEADYING_TOKENS)
        spans = sentence_spans(self.tokenizer, self.model.config.sentence_end_token_ids, own.text) or [(0, 0)]
        return own.text[slice(*spans[min(int(steadied.argmax()), len(spans) - 1)])]


def _values(own: Measured) -> np.ndarray:
    return np.array([check.measure(own) for check in CHECKS.values()])


def _distances(values: np.ndarray, limits: Limits) -> np.ndarray:
    """(..., checks): how many spreads each value lies above the median."""
    centres, spreads = np.array([limits[name] for name in CHECKS]).T
    return (values - centres) / spreads
