"""A tree for the terminal: one word a line, in sentence order, with the root furthest left."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from .tree_layout import colours, nodes, verdict

_DEEPEST = 24  # deeper words are drawn at this depth, so that a chain still fits the screen


def tree_text(explanation: Mapping[str, Any], labels: Sequence[str]) -> Text:
    """Draw a `tree-explanation` result. `Text` keeps the words from being read as markup."""
    words, colour = nodes(explanation), colours(labels)
    depths = [min(node.depth, _DEEPEST) for node in words]
    # The line to a word's parent runs in column depth - 1.
    columns = [["   "] * depth for depth in depths]
    for index, node in enumerate(words):
        if node.parent >= 0:
            column = depths[index] - 1
            for between in range(min(index, node.parent) + 1, max(index, node.parent)):
                if column < len(columns[between]) - 1:
                    columns[between][column] = "│  "
            columns[index][column] = "┌─ " if index < node.parent else "└─ "
    lines = [
        Text.assemble(("".join(prefix), "dim"), (node.word, "bold" if node.parent < 0 else ""))
        for node, prefix in zip(words, columns, strict=True)
    ]
    width = max((line.cell_len for line in lines), default=0)
    for line, node in zip(lines, words, strict=True):
        if node.score is not None:
            line.pad_right(width - line.cell_len + 2)
            line.append(verdict(node.label, node.score), colour[node.label])
    title = [Text(verdict(explanation["label"], explanation["score"]), "bold")] if "label" in explanation else []
    return Text("\n").join([*title, *lines])
