"""One text's explanation, as plain lists that a notebook shows as a picture."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.labels import Labels
from ..text.fields import FIELD_SEPARATOR
from ..text.parent_lists import ranked_words, top_down
from .inputs import is_invisible
from .verdicts import DecisionRule, probabilities, verdicts


class Explanation(dict[str, Any]):
    """A plain dict that a notebook shows as a tree. Its attributes are not part of its JSON."""

    labels: Labels  # all of the model's
    logits: np.ndarray  # (labels,)
    truncated: bool = False
    texts: Sequence[str] = ()  # what the offsets point into: the text, or each of its fields

    def with_lists(self) -> "Explanation":
        """The shares stay an array until a user gets them, since those of a long text are many."""
        if isinstance(self.get("shares"), np.ndarray):
            self["shares"] = self["shares"].tolist()
        return self

    def _repr_html_(self) -> str:
        from .pictures.tree_svg import tree_svg
        from .pictures.tree_view import TreeView

        return tree_svg(TreeView(self, self.labels))


class Explanations(list[Explanation]):
    """A plain list that a notebook shows as trees."""

    def _repr_html_(self) -> str:
        return "".join(f"<div>{explanation._repr_html_()}</div>" for explanation in self)


class WordTotal(NamedTuple):
    """All copies of a word in a text."""

    phrase: str  # the word, with any that turn it over
    copies: int
    weight: float  # of all copies
    heaviest: int  # the place of the copy that weighs most


def completed(
    found: list[Explanation], inputs: Sequence[tuple[str, ...]], rule: DecisionRule, fields: Sequence[str]
) -> list[Explanation]:
    """A runtime's explanations, with each text's prediction, its fields and any mark of truncation."""
    logits = np.stack([explanation.logits for explanation in found])
    leading, predicted = rule.leading(logits), rule.predictions(logits)
    scores = probabilities(rule.labels, logits)[np.arange(len(found)), leading].tolist()
    results = []
    for own, strings, column, score, prediction in zip(found, inputs, leading.tolist(), scores, predicted, strict=True):
        verdict = {"label": rule.labels.values[column], "score": score}
        verdict |= {"labels": prediction} if rule.labels.problem_type == MULTI else {}
        is_empty = not own["words"] or all(map(is_invisible, strings))
        verdict = dict.fromkeys(verdict) if is_empty else verdict
        result = Explanation({**verdict, **own, **verdict})  # its keys come first
        result.labels, result.logits, result.truncated = rule.labels, own.logits, own.truncated
        if len(strings) == 1:
            result.texts = strings[0].split(FIELD_SEPARATOR) if fields else strings
            if fields:
                _add_fields(result, fields)
        if own.truncated:
            result["truncated"] = True
        results.append(result)
    return results


def add_subtree_votes(explanation: Explanation, votes: np.ndarray) -> None:
    """Add what each subtree of a vote-tree says by itself: its value, and the part of the base that its words are.

    So a neutral word leans to no label, however common, and the root of a single sentence gives the prediction.
    `votes` are (words, labels): the shares before any factor.
    """
    parents, factors = explanation["parents"], explanation["factors"]
    values, sizes = votes.astype(np.float32), np.ones(len(parents), np.float32)
    for word in reversed(top_down(parents)):
        if (parent := parents[word]) >= 0:
            values[parent] += factors[parent][word > parent] * values[word]
            sizes[parent] += sizes[word]
    part = 1 if explanation.labels.problem_type == REGRESSION else sizes[:, None] / max(len(parents), 1)
    values += part * np.array(explanation["base"], np.float32)
    explanation["subtree_labels"], explanation["subtree_scores"] = verdicts(explanation.labels, values)


def share_table(explanation: Mapping[str, Any]) -> np.ndarray:
    """(words, labels), also for a text with no words."""
    return np.asarray(explanation["shares"]).reshape(-1, len(explanation["base"]))


def word_weights(explanation: Mapping[str, Any], column: int) -> np.ndarray:
    """Each word's share of a label. Without shares, 1 for the top-ranked word, and 0 after the first quarter."""
    if "shares" in explanation:
        return share_table(explanation)[:, column]
    places = np.argsort(ranked_words(explanation["parents"], explanation["importance"]))
    return np.maximum(1 - places / (len(places) / 4 + 1), 0)


def word_totals(explanation: Mapping[str, Any], weights: Sequence[float]) -> list[WordTotal]:
    """The different words, the weightiest first. Shares add up over a word's copies, and of ranks the best counts."""
    places: dict[str, list[int]] = {}
    phrases, total = _phrases(explanation), sum if "shares" in explanation else max
    for word, phrase in enumerate(phrases):
        places.setdefault(phrase.casefold(), []).append(word)
    totals = []
    for copies in places.values():
        if len(copies) == 1:
            totals.append(WordTotal(phrases[copies[0]], 1, weights[copies[0]], copies[0]))
        else:
            heaviest = max(copies, key=lambda word: abs(weights[word]))
            totals.append(WordTotal(phrases[heaviest], len(copies), total(weights[at] for at in copies), heaviest))
    return sorted(totals, key=lambda found: -abs(found.weight))


def top_words(explanation: Explanation, count: int = 3) -> list[WordTotal]:
    """The words that speak most for the explanation's label. A number may be moved either way."""
    if explanation["label"] is None:
        return []
    labels = explanation.labels
    totals = word_totals(explanation, word_weights(explanation, labels.values.index(explanation["label"])).tolist())
    takes_any = labels.problem_type == REGRESSION or "shares" not in explanation
    return [found for found in totals if takes_any or found.weight > 0][:count]


def _phrases(explanation: Mapping[str, Any]) -> list[str]:
    """Each word with those above it that turn it over, since "good" alone would mislead where it is "not good"."""
    words, parents, factors = explanation["words"], explanation["parents"], explanation.get("factors", ())
    if not any(left < 0 or right < 0 for left, right in factors):
        return words
    phrases, turning = list(words), {-1: list[int]()}
    for word in top_down(parents):
        parent = parents[word]
        turning[word] = turning[parent]
        if parent >= 0 and factors[parent][word > parent] < 0:
            turning[word] = [*turning[parent], parent]
        if turning[word]:
            phrases[word] = " ".join(words[at] for at in sorted([*turning[word], word]))
    return phrases


def _add_fields(explanation: Explanation, fields: Sequence[str]) -> None:
    """Name each word's field, count its offsets from that field's start, and add up each field's shares."""
    starts = np.array([0, *accumulate(len(text) + 1 for text in explanation.texts[:-1])])
    offsets = np.array(explanation["offsets"], int).reshape(-1, 2)
    field = np.searchsorted(starts, offsets[:, 0], side="right") - 1
    explanation["offsets"] = list(map(tuple, (offsets - starts[field, None]).tolist()))
    explanation["fields"] = [fields[index] for index in field.tolist()]
    if "shares" in explanation:
        sums = (share_table(explanation)[field == index].sum(0, dtype=float).tolist() for index in range(len(fields)))
        explanation["field_shares"] = dict(zip(fields, sums, strict=True))
