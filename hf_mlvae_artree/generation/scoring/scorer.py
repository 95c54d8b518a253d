"""Put the checks on one scale, which is learned from ordinary texts, and flag the texts that lie far out on it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ...configuration.token_kinds import UNSPACED
from ...modeling.base import is_any
from ...modeling.batching import by_length, pad
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...text.limits import check_text, encode_truncated
from ..sentences import sentence_spans
from .checks import CHECKS, SURPRISE, Reading, measure, reason_for
from .counts import Counts

Limits = dict[str, list[float]]  # each check's median and spread, and under "threshold" a number of spreads

_BATCH_TOKENS = 1024  # whose logits are held at once
_STEADYING_TOKENS = 5  # of the text's mean cost, added to each sentence, so that a short one cannot win by one word
# A spread is read from the median and this quantile, which junk among the ordinary texts hardly moves.
_SPREAD_QUANTILE = 0.9
_SPREADS_TO_QUANTILE = 1.28  # as in a normal distribution
_THRESHOLD = 3.5  # in spreads. On validation texts of nine corpora, it flagged up to 4% of the ordinary ones.
_MOST_FLAGGED = 0.06  # of the ordinary texts: the threshold rises for a corpus that is more varied than those
_NEEDLESS_SPACE = re.compile(rf"(?<=\w-) |(?<=[{UNSPACED}\u3001\u3002\uff0c]) (?=[{UNSPACED}])")  # left by a line break


class Screening(NamedTuple):
    """What `LatentSpace.screen` finds of one text."""

    score: float
    unusual: bool
    reason: str | None  # None unless it is unusual
    sentence: str  # the most surprising one, as it was typed
    truncated: bool  # the model read only the text's start


class Scorer:
    """Scores texts by a model and, if it has them, by the counts of its training texts."""

    def __init__(
        self,
        model: MLVAEForCausalLM,
        tokenizer: PreTrainedTokenizerFast,
        encoder_tokenizer: PreTrainedTokenizerFast,
        counts: Counts | None,
    ) -> None:
        if model.config.conditional:
            raise ValueError("This model is conditional, so it knows a text's likelihood only given its condition.")
        self.model, self.tokenizer, self.encoder_tokenizer, self.counts = model, tokenizer, encoder_tokenizer, counts

    def screen(self, texts: list[str], limits: Limits) -> list[Screening]:
        """The score is the worst check's distance from ordinary texts, on the scale of the nats that a token costs."""
        (threshold,), (median, spread) = limits["threshold"], limits[SURPRISE]
        results = {}
        for index, reading, is_truncated in self._read(texts):
            distances = _distances(measure(reading, self.counts), limits)
            failed = [name for name, distance in distances.items() if distance > threshold]
            reason = reason_for(failed[0], reading, self.counts) if failed else None
            worst = max(distances.values())
            if not reading.text:
                reason, worst = "empty", max(worst, 2 * threshold)
            sentence = self._most_surprising(texts[index], reading)
            results[index] = Screening(float(median + spread * worst), bool(reason), reason, sentence, is_truncated)
        return [results[index] for index in range(len(texts))]

    def fit(self, texts: list[str]) -> Limits:
        """From texts that the model was not trained on. Up to about 5% of them may be junk."""
        measured = [measure(reading, self.counts) for _, reading, _ in self._read(texts)]
        limits = {}
        for name in measured[0]:
            median, high = np.quantile([values[name] for values in measured], [0.5, _SPREAD_QUANTILE]).tolist()
            spread = max((high - median) / _SPREADS_TO_QUANTILE, CHECKS[name].least_spread)
            limits[name] = [round(median, 4), round(spread, 4)]
        worst = [max(_distances(values, limits).values()) for values in measured]
        threshold = max(_THRESHOLD, float(np.quantile(worst, 1 - _MOST_FLAGGED, method="lower")))
        return limits | {"threshold": [round(threshold, 4)]}

    def _read(self, texts: list[str]) -> Iterator[tuple[int, Reading, bool]]:
        """Each text's index, its reading and whether it was truncated, in the order of the batches."""
        model, texts = self.model, [evenly_spaced(text) for text in texts]
        encodings, is_truncated = encode_truncated(self.tokenizer, texts)
        rows = [encoding.ids for encoding in encodings]
        for batch in by_length(rows, _BATCH_TOKENS):
            ids, encoder_ids = pad([rows[index] for index in batch], self.tokenizer).to(model.device), None
            if model.model.has_own_tokenizer:
                encodings, _ = encode_truncated(self.encoder_tokenizer, [texts[index] for index in batch])
                encoder_ids = pad([encoding.ids for encoding in encodings], self.encoder_tokenizer).to(model.device)
            for index, (tokens, nats) in zip(batch, sentence_costs(model, ids, encoder_ids), strict=True):
                yield index, Reading(texts[index], rows[index], tokens, nats), is_truncated[index]

    def _most_surprising(self, typed: str, reading: Reading) -> str:
        """The sentence whose tokens cost most, with the spacing that it was typed with."""
        spans = sentence_spans(self.tokenizer, self.model.config.sentence_end_token_ids, reading.text)
        if not spans:
            return ""
        nats = reading.sentence_nats + _STEADYING_TOKENS * reading.nats_per_token
        costliest = int((nats / (reading.sentence_tokens + _STEADYING_TOKENS)).argmax())
        start, end = spans[min(costliest, len(spans) - 1)]
        # The two texts differ in white space alone, so their other characters can be counted off.
        first, last = (len(reading.text[:place].replace(" ", "")) for place in (start, end))
        places = [place for place, character in enumerate(typed) if not character.isspace()]
        return typed[places[first] : places[last - 1] + 1]


def evenly_spaced(text: str) -> str:
    """The text on one line, so that how it was wrapped or indented makes no difference."""
    return _NEEDLESS_SPACE.sub("", " ".join(check_text(text).split()))


@torch.no_grad()
def sentence_costs(
    model: MLVAEForCausalLM, ids: Tensor, encoder_ids: Tensor | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each text of a padded batch, the tokens and the nats of each of its sentences.

    Ending after a whole sentence is free, so that a short text costs no more than a long one.
    """
    config, targets = model.config, ids[:, 1:]
    output = model(ids, encoder_input_ids=encoder_ids)
    token_nats = functional.cross_entropy(
        output.logits.flatten(0, 1).float(), ids.roll(-1, 1).flatten(), reduction="none"
    ).view_as(ids)[:, :-1]
    opens_sentence = is_any(ids[:, :-1], *config.sentence_end_token_ids)
    is_scored = (targets != config.pad_token_id) & ~(opens_sentence & (targets == config.eos_token_id))
    sentence = opens_sentence.cumsum(1)
    zeros = token_nats.new_zeros(len(ids), int(sentence.max()) + 1)  # (texts, sentences)
    tokens = zeros.scatter_add(1, sentence, is_scored.float())
    nats = zeros.scatter_add(1, sentence, token_nats.masked_fill(~is_scored, 0))
    if model.outliner is not None:  # the rows give the words away, so they must be paid for
        rows, posterior = model.read_rows(ids)
        nats += rows.sentences.pad(model.outliner.kl(output.latent, rows, posterior), 0)[:, : nats.shape[1]]
    pairs = zip(tokens.cpu().numpy(), nats.cpu().numpy(), strict=True)
    return [(own_tokens[own_tokens > 0], own_nats[own_tokens > 0]) for own_tokens, own_nats in pairs]


def _distances(values: dict[str, float], limits: Limits) -> dict[str, float]:
    """For each check that has limits, by how many spreads its value lies above the median."""
    return {name: (value - limits[name][0]) / limits[name][1] for name, value in values.items() if name in limits}
