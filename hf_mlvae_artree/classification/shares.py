"""Weigh the words of an explanation: for one label, and with the copies of a word added up."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..text.parent_lists import ranked_words, top_down

_RANKED_PART = 0.25  # of the words, which get a weight where there are no shares
_PART_OF_HEAVIEST = 0.2  # a lighter word adds little to the heaviest
# Where the base alone gives the label, every text has some words with a small share of it, such as its numbers and full
# stops. A word counts there if its vote, which is its share before the text's length thins it, passes the base's lead
# by this many logits. That was chosen by reading the lists for short and long texts with a neutral or a common class.
_BEYOND_BASE = 1.0
_EXTRA_WORDS = 4  # about what a vote-tree adds to each text's length, so that short texts are thinned too


class WordTotal(NamedTuple):
    """All copies of a word in a text."""

    phrase: str  # the word, with any that turn it over
    copies: int
    weight: float  # of all copies
    heaviest: int  # the place of the copy that weighs most


def share_table(explanation: Mapping[str, Any]) -> np.ndarray:
    """(words, labels), also for a text with no words."""
    return np.asarray(explanation["shares"]).reshape(-1, len(explanation["base"]))


def word_weights(explanation: Mapping[str, Any], column: int) -> np.ndarray:
    """Each word's share of a label. Without shares, 1 for the top-ranked word, and 0 after the first quarter."""
    if "shares" in explanation:
        return share_table(explanation)[:, column]
    ranks = np.argsort(ranked_words(explanation["parents"], explanation["importance"]))
    return np.maximum(1 - ranks / (_RANKED_PART * len(ranks) + 1), 0)


def word_totals(explanation: Mapping[str, Any], weights: Sequence[float]) -> list[WordTotal]:
    """The different words, the weightiest first. Shares add up over a word's copies, and of ranks the best counts."""
    phrases = _phrases(explanation)
    places: dict[str, list[int]] = {}
    for word, phrase in enumerate(phrases):
        places.setdefault(phrase.casefold(), []).append(word)
    combine = sum if "shares" in explanation else max
    totals = []
    for copies in places.values():
        if len(copies) == 1:
            totals.append(WordTotal(phrases[copies[0]], 1, weights[copies[0]], copies[0]))
        else:
            heaviest = max(copies, key=lambda word: abs(weights[word]))
            weight = combine(weights[word] for word in copies)
            totals.append(WordTotal(phrases[heaviest], len(copies), weight, heaviest))
    return sorted(totals, key=lambda total: -abs(total.weight))


def weighty_words(explanation: Mapping[str, Any], column: int, is_number: bool = False) -> list[WordTotal]:
    """The words of real weight for a label, the weightiest first. A regression's number may be moved either way."""
    totals = word_totals(explanation, word_weights(explanation, column).tolist())
    if "shares" not in explanation:
        return totals
    totals = [total for total in totals if total.weight > 0 or (is_number and total.weight < 0)]
    if not totals:
        return []
    least = _PART_OF_HEAVIEST * abs(totals[0].weight)
    lead = _base_lead(explanation, column)
    if lead > 0:
        least = max(least, (lead + _BEYOND_BASE) / (len(explanation["words"]) + _EXTRA_WORDS) ** 0.5)
    return [total for total in totals if abs(total.weight) >= least]


def base_decides(explanation: Mapping[str, Any], column: int) -> bool:
    """Return True if the base alone gives this label, and no word of real weight speaks for it."""
    return "shares" in explanation and _base_lead(explanation, column) > 0 and not weighty_words(explanation, column)


def _base_lead(explanation: Mapping[str, Any], column: int) -> float:
    """How far the base puts a label ahead of all others. It is 0 for a number."""
    base = explanation["base"]
    return base[column] - max([*base[:column], *base[column + 1 :]], default=base[column])


def _phrases(explanation: Mapping[str, Any]) -> list[str]:
    """Each word with those above it that turn it over, since "good" alone would mislead where it is "not good"."""
    words, parents = explanation["words"], explanation["parents"]
    factors = explanation.get("factors", ())
    if not any(left < 0 or right < 0 for left, right in factors):
        return words
    phrases = list(words)
    turning: dict[int, list[int]] = {-1: []}  # the ancestors that turn each word over
    for word in top_down(parents):
        parent = parents[word]
        turning[word] = turning[parent]
        if parent >= 0 and factor_from_parent(explanation, word) < 0:
            turning[word] = [*turning[parent], parent]
        if turning[word]:
            phrases[word] = " ".join(words[place] for place in sorted([*turning[word], word]))
    return phrases


def factor_from_parent(explanation: Mapping[str, Any], word: int) -> float:
    """The factor that a word's parent gives its side, which is 1 at a root and in a tree without factors."""
    parent = explanation["parents"][word]
    if parent < 0 or "factors" not in explanation:
        return 1.0
    left, right = explanation["factors"][parent]
    return left if word < parent else right
