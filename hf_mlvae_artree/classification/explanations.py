"""One text's explanation, as plain lists that a notebook shows as a picture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..configuration.names import REGRESSION
from ..data.labels import Labels
from ..text.parent_lists import depths, top_down
from .verdicts import verdicts


class Explanation(dict[str, Any]):
    """A plain dict that a notebook shows as a tree."""

    labels: Labels  # all of the model's

    def _repr_html_(self) -> str:
        from .pictures.tree_svg import tree_svg
        from .pictures.tree_view import TreeView

        return tree_svg(TreeView(self, self.labels))


class Explanations(list[Explanation]):
    """A plain list that a notebook shows as trees."""

    def _repr_html_(self) -> str:
        return "".join(f"<div>{explanation._repr_html_()}</div>" for explanation in self)


def add_subtree_votes(explanation: Explanation, votes: np.ndarray) -> None:
    """Add what each subtree of a vote-tree says by itself: its value, and the part of the base that its words are.

    So a neutral word leans to no label, however common, and the root of a single sentence gives the prediction.
    `votes` are (words, labels): the shares before any factor.
    """
    parents, factors = explanation["parents"], explanation["factors"]
    values, sizes = votes.astype(float), np.ones(len(parents))
    for word in reversed(top_down(parents)):
        if (parent := parents[word]) >= 0:
            values[parent] += factors[parent][word > parent] * values[word]
            sizes[parent] += sizes[word]
    part = 1 if explanation.labels.problem_type == REGRESSION else sizes[:, None] / len(parents)
    found = verdicts(explanation.labels, values + part * np.array(explanation["base"]))
    explanation["subtree_labels"], explanation["subtree_scores"] = found


def word_ranking(explanation: Mapping[str, Any], names: Sequence[str]) -> list[int]:
    """The words by their share of the predicted label, or without shares by depth and then by score."""
    if "shares" in explanation:
        label = names.index(explanation["label"])
        weights = [shares[label] for shares in explanation["shares"]]
        # A number may be moved either way.
        return sorted(range(len(weights)), key=lambda word: -(abs(weights[word]) if len(names) == 1 else weights[word]))
    depth = depths(explanation["parents"])
    return sorted(range(len(depth)), key=lambda word: (depth[word], -explanation["importance"][word]))
