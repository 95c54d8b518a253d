"""One text's explanation, as plain lists that a notebook shows as a picture."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..data.labels import Labels
from ..text.fields import FIELD_SEPARATOR
from ..text.parent_lists import top_down
from .inputs import is_invisible
from .shares import WordTotal, factor_from_parent, share_table, weighty_words
from .verdicts import DecisionRule, probabilities, verdicts


class Explanation(dict[str, Any]):
    """A plain dict that a notebook shows as a tree. Its attributes are not part of its JSON."""

    labels: Labels  # all of the model's
    logits: np.ndarray  # (labels,)
    truncated: bool = False
    texts: Sequence[str] = ()  # what the offsets point into: the text, each of its fields, or both texts of a pair
    field_names: Sequence[str] = ()
    novelty: float | None = None  # if the predictor was asked for it
    states: np.ndarray | None = None  # of a backbone, from which the novelty is found

    def with_lists(self) -> "Explanation":
        """Turn the shares into lists. They stay an array until a user gets them, since a long text has many."""
        if isinstance(self.get("shares"), np.ndarray):
            self["shares"] = self["shares"].tolist()
        return self

    def _repr_html_(self) -> str:
        from .pictures.pages import tree_svg
        from .pictures.tree_view import TreeView

        return tree_svg(TreeView(self, self.labels))


class Explanations(list[Explanation]):
    """A plain list that a notebook shows as trees."""

    def _repr_html_(self) -> str:
        return "".join(f"<div>{explanation._repr_html_()}</div>" for explanation in self)


def completed(
    found: list[Explanation], inputs: Sequence[tuple[str, ...]], rule: DecisionRule, fields: Sequence[str]
) -> list[Explanation]:
    """Return a runtime's explanations with each text's prediction, its fields and any mark of truncation."""
    logits = np.stack([explanation.logits for explanation in found])
    columns = rule.leading(logits).tolist()
    scores = probabilities(rule.labels, logits)[np.arange(len(found)), columns].tolist()
    predictions = rule.predictions(logits)
    results = []
    for own, strings, column, score, labels in zip(found, inputs, columns, scores, predictions, strict=True):
        prediction = {"label": rule.labels.values[column], "score": score}
        if rule.labels.problem_type == MULTI:
            prediction["labels"] = labels
        if not own["words"] or all(map(is_invisible, strings)):
            prediction = dict.fromkeys(prediction)
        result = Explanation({**prediction, **own})
        result.labels = rule.labels
        result.logits = own.logits
        result.truncated = own.truncated
        result.texts = strings
        if fields:
            result.texts = strings[0].split(FIELD_SEPARATOR)
            _add_fields(result, fields)
        if own.truncated:
            result["truncated"] = True
        results.append(result)
    return results


def add_subtree_votes(
    explanation: Explanation,
    votes: np.ndarray,
    scaled: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> None:
    """Add what each subtree of a vote-tree says by itself: its value, and the part of the base that its words are.

    So a neutral word leans to no label, however common, and the root of a single sentence gives the prediction.
    `votes` are (words, labels): the shares before any factor. `scaled` applies a factor to each of some votes.
    """
    parents = explanation["parents"]
    values = votes.astype(np.float32)
    sizes = np.ones(len(parents), np.float32)
    for word in reversed(top_down(parents)):
        parent = parents[word]
        if parent >= 0:
            factor = np.array([factor_from_parent(explanation, word)], np.float32)
            values[parent] += scaled(values[word][None], factor)[0]
            sizes[parent] += sizes[word]
    part = 1 if explanation.labels.problem_type == REGRESSION else sizes[:, None] / max(len(parents), 1)
    values += part * np.array(explanation["base"], np.float32)
    explanation["subtree_labels"], explanation["subtree_scores"] = verdicts(explanation.labels, values)


def top_words(explanation: Explanation, count: int = 3) -> list[WordTotal]:
    """Return the words that speak most for the explanation's label. There are none where the base decides."""
    if explanation["label"] is None:
        return []
    labels = explanation.labels
    column = labels.values.index(explanation["label"])
    return weighty_words(explanation, column, is_number=labels.problem_type == REGRESSION)[:count]


def _add_fields(explanation: Explanation, fields: Sequence[str]) -> None:
    """Name each word's field, count its offsets from that field's start, and add up each field's shares."""
    starts = np.array([0, *accumulate(len(text) + 1 for text in explanation.texts[:-1])])
    offsets = np.array(explanation["offsets"], int).reshape(-1, 2)
    field_of_word = np.searchsorted(starts, offsets[:, 0], side="right") - 1
    explanation["offsets"] = list(map(tuple, (offsets - starts[field_of_word, None]).tolist()))
    explanation["fields"] = [fields[index] for index in field_of_word.tolist()]
    explanation.field_names = fields
    if "shares" in explanation:
        shares = share_table(explanation)
        explanation["field_shares"] = {
            name: shares[field_of_word == index].sum(0, dtype=float).tolist() for index, name in enumerate(fields)
        }
