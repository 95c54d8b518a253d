"""The ways in which a text can be unusual. Each check gives a number that is higher for a worse text."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from .costs import SentenceCosts

_STUB_BYTES = 40  # a shorter text begins to count as a stub
_PASSAGE_MARGIN = 1.0  # nats a token above the text's mean, from which a sentence stands out
_NOTICE_WORDS = re.compile(
    r"\b(?:accept|ads\b|advertis|agree|analytic|brows|consent|device|disabl|enabl|essential|opt.out|personali[sz]|polic"
    r"|preferences|privacy|reject|settings|third.party|traffic|(?:web)?site)"
)
_NOTICE_REACH = 150  # characters on each side of "cookie"


class Measured(NamedTuple):
    """A text, its tokens, and what the model spent on them."""

    text: str
    ids: list[int]
    costs: SentenceCosts
    truncated: bool = False


class Check(NamedTuple):
    """`least_spread` stands in for the spread of ordinary texts where they hardly differ."""

    measure: Callable[[Measured], float]
    least_spread: float


def _shortness(own: Measured) -> float:
    return max(math.log(_STUB_BYTES / (1 + len(own.text.strip().encode()))), 0)


def _digit_share(own: Measured) -> float:
    return sum(map(str.isdigit, own.text)) / max(sum(map(str.isalnum, own.text)), 1)


def _tokens_per_byte(own: Measured) -> float:
    """Words that the tokenizer has not met fall into many pieces."""
    return (len(own.ids) - 2) / (4 + len(own.text.encode()))


def _repeated_share(own: Measured) -> float:
    triples = list(zip(own.ids, own.ids[1:], own.ids[2:], strict=False))
    return (len(triples) - len(set(triples))) / max(len(triples), 1)


def _has_notice(own: Measured) -> float:
    """Known by its words, since a model that was trained on scraped pages finds a notice very likely."""
    for found in re.finditer(r"\b(use(?:s| of)? cookies)|\bcookie", own.text, re.I):
        near = own.text[max(found.start() - _NOTICE_REACH, 0) : found.end() + _NOTICE_REACH].lower()
        if found[1] or len(set(_NOTICE_WORDS.findall(near))) >= 2:
            return 1.0
    return 0.0


def _disorder(own: Measured) -> float:
    return -own.costs.context_gain.sum() / own.costs.tokens.sum()


def _passage_excess(own: Measured) -> float:
    """The most nats by which a run of sentences costs more than the text's mean and a margin."""
    best = run = 0.0
    for excess in own.costs.nats - own.costs.tokens * (_surprise(own) + _PASSAGE_MARGIN):
        run = max(run + excess, 0)
        best = max(best, run)
    return best


def _surprise(own: Measured) -> float:
    return own.costs.nats.sum() / own.costs.tokens.sum()


SURPRISE = "unlikely text"
# By the reason that each gives. A text that fails several gets the first, so the more specific ones come first.
CHECKS = {
    "numbers": Check(_digit_share, 0.08),
    "too short": Check(_shortness, 0.1),
    "cookie notice": Check(_has_notice, 0.1),
    "unknown words": Check(_tokens_per_byte, 0.04),
    "repeats": Check(_repeated_share, 0.05),
    "word order": Check(_disorder, 0.2),
    "odd passage": Check(_passage_excess, 6.0),
    SURPRISE: Check(_surprise, 0.3),
}
