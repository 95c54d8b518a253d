"""What the tree pictures share: each word's depth, colour and caption."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..text.parent_lists import depths

# Orange and blue first, which colour-blind readers can tell apart too.
_PALETTE = ("#d55e00", "#0072b2", "#009e73", "#aa4499", "#997700", "#332288", "#cc3355", "#448899")
_PLAIN = "#666666"


class Node(NamedTuple):
    """A word, ready to draw."""

    word: str
    parent: int
    depth: int
    label: str  # of its subtree alone, if that is known
    score: float | None


def nodes(explanation: Mapping[str, Any]) -> list[Node]:
    """The words of a `tree-explanation` result, in sentence order."""
    parents = explanation["parents"]
    labels = explanation.get("subtree_labels", [""] * len(parents))
    scores = explanation.get("subtree_scores", [None] * len(parents))
    columns = (map(printable, explanation["words"]), parents, depths(parents), map(printable, labels), scores)
    return [Node(*values) for values in zip(*columns, strict=True)]


def colours(labels: Sequence[str]) -> dict[str, str]:
    """A colour for each of a model's labels, so that a label has the same one in every picture."""
    return {printable(label): _PALETTE[index % len(_PALETTE)] for index, label in enumerate(labels)} | {"": _PLAIN}


def verdict(label: str, score: float | None) -> str:
    """A prediction as a caption."""
    return "" if score is None else f"{printable(label)} {score:.2f}"


def printable(text: str) -> str:
    """Replace control characters, which would steer a terminal and which XML forbids."""
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in text)
