"""The ways in which a text can be unusual. Each check gives a number that is higher for a worse text."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .counts import Counts, Features

_STUB_BYTES = 40  # a shorter text begins to count as a stub
_PASSAGE_MARGIN = 1.0  # nats a token above the text's mean, from which a sentence stands out
_BOILERPLATE_TEXTS = 4  # other texts that must hold a phrase. Two or three may only report the same thing.
# Two words would be neighbours in about a tenth of the texts that hold both, if words came in any order. A pair that
# this predicts for at least two texts, and that hardly any has, is in an order that the language avoids.
_NEIGHBOUR_SHARE = 0.1
_EXPECTED_TEXTS = 2
_STEADYING_PAIRS = 5  # added to a text's own, so that one odd pair cannot condemn a short text
_NO_ORDER = 0.75  # a text has no order if it holds this share of the avoided pairs that it would hold backward


class Reading(NamedTuple):
    """A text, and what the ml-VAE spent on it."""

    text: str
    ids: list[int]
    sentence_tokens: np.ndarray  # how many each sentence has
    sentence_nats: np.ndarray

    @property
    def nats_per_token(self) -> float:
        """The model's surprise at the whole text."""
        return float(self.sentence_nats.sum() / self.sentence_tokens.sum())


class Check(NamedTuple):
    """How to measure a text, and what to say of one that fails."""

    measure: Callable[..., float]  # of a `Reading`, or if it `needs_counts` of `Counts` and `Features`
    reason: str
    least_spread: float  # stands in for the spread of ordinary texts where they hardly differ
    needs_counts: bool = False


def _shortness(reading: Reading) -> float:
    return max(math.log(_STUB_BYTES / (1 + len(reading.text.encode()))), 0)


def _digit_share(reading: Reading) -> float:
    return sum(map(str.isdigit, reading.text)) / max(sum(map(str.isalnum, reading.text)), 1)


def _repeated_share(reading: Reading) -> float:
    triples = list(zip(reading.ids, reading.ids[1:], reading.ids[2:], strict=False))
    return (len(triples) - len(set(triples))) / max(len(triples), 1)


def _tokens_per_byte(reading: Reading) -> float:
    """Words that the tokenizer has not met fall into many pieces. Four more bytes steady a short text's figure."""
    return (len(reading.ids) - 2) / (4 + len(reading.text.encode()))


def _passage_excess(reading: Reading) -> float:
    """The most nats by which a run of sentences costs more than the text's mean and a margin."""
    worst = run = 0.0
    for excess in reading.sentence_nats - reading.sentence_tokens * (reading.nats_per_token + _PASSAGE_MARGIN):
        run = max(run + excess, 0)
        worst = max(worst, run)
    return worst


def _common_phrases(counts: Counts, features: Features) -> float:
    return int((counts.others("phrases", features) >= _BOILERPLATE_TEXTS).sum())


def _shape_surprise(counts: Counts, features: Features) -> float:
    """The root shortens the long tail of ordinary texts that are rich in marks."""
    return math.sqrt(counts.surprise("shapes", features))


def _word_surprise(counts: Counts, features: Features) -> float:
    return counts.surprise("words", features)


def _spelling_surprise(counts: Counts, features: Features) -> float:
    return counts.surprise("characters", features)


def _avoided_pairs(counts: Counts, features: Features) -> float:
    """Of the neighbouring words that are both common, the share that other texts do not have in that order."""
    words = counts.others("words", features)
    is_expected = _NEIGHBOUR_SHARE * words[:-1] * words[1:] / counts.texts >= _EXPECTED_TEXTS
    is_missing = counts.others("pairs", features) == 0
    return (is_expected & is_missing).sum() / (is_expected.sum() + _STEADYING_PAIRS)


SURPRISE = "unlikely text"
_PAIRS = "avoided pairs"
# By the names under which their limits are saved. A text that fails several gets the reason of the first, so the more
# specific ones come first.
CHECKS = {
    "numbers": Check(_digit_share, "numbers", 0.08),
    "too short": Check(_shortness, "too short", 0.18),
    "repeats": Check(_repeated_share, "repeats", 0.07),
    "common phrases": Check(_common_phrases, "boilerplate", 3.0, needs_counts=True),
    "rare shapes": Check(_shape_surprise, "odd characters", 0.03, needs_counts=True),
    "unknown words": Check(_tokens_per_byte, "unknown words", 0.04),
    "rare words": Check(_word_surprise, "unknown words", 0.1, needs_counts=True),
    "rare spellings": Check(_spelling_surprise, "unknown words", 0.1, needs_counts=True),
    _PAIRS: Check(_avoided_pairs, "unlikely text", 0.05, needs_counts=True),
    "odd passage": Check(_passage_excess, "odd passage", 10.0),
    SURPRISE: Check(lambda reading: reading.nats_per_token, "unlikely text", 0.3),
}


def measure(reading: Reading, counts: Counts | None) -> dict[str, float]:
    """The value of each check that can be made with what the model has, in the order of `CHECKS`."""
    if counts is None:
        return {name: check.measure(reading) for name, check in CHECKS.items() if not check.needs_counts}
    features = Features.of(reading.text)
    return {
        name: check.measure(counts, features) if check.needs_counts else check.measure(reading)
        for name, check in CHECKS.items()
    }


def reason_for(name: str, reading: Reading, counts: Counts | None) -> str:
    """What to say of a text that fails a check.

    A text on another topic also holds pairs that the training texts avoid, but far more if it is read backward.
    """
    if name == _PAIRS and counts is not None:
        backward = " ".join(reversed(reading.text.split()))
        forward_share, backward_share = (_avoided_pairs(counts, Features.of(text)) for text in (reading.text, backward))
        if forward_share >= _NO_ORDER * backward_share:
            return "word order"
    return CHECKS[name].reason
