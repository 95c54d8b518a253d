"""What `train` says of the data before it starts."""

from collections import Counter
from typing import Any

from ..configuration.names import MULTI, REGRESSION, TASKS
from .columns import Columns
from .labels import Labels
from .rows import listed

_ROLES = {"text": "text", "text_pair": "second text", "condition": "condition"}
_MOST_LABELS = 100  # that are all shown
_FEW_LABELS = 10  # of more than that, this many of the commonest and of the rarest are shown
_WIDTH, _INDENT = 100, " " * 8  # of the lines of labels, which stand beside the summary's titles


def describe_columns(columns: Columns) -> str:
    """Which column serves for what."""
    names = {_ROLES[role]: [name] for role, name in columns.texts.items()}
    if columns.fields:
        names["text"] = list(columns.fields)
    if columns.labels:
        names["label"] = [*columns.labels, *columns.repeats]
    return ", ".join(f"{role} from {listed(found)}" for role, found in names.items())


def describe_labels(labels: Labels, encoded: list[Any]) -> dict[str, str]:
    """The summary's lines for the task and the labels, from each row's label as `Labels.encode` gives it, or None."""
    task = next(task for task, problem_type in TASKS.items() if problem_type == labels.problem_type)
    known = [label for label in encoded if label is not None]
    if labels.problem_type == REGRESSION:
        return {"Task": task, "Labels": f"numbers from {min(known):g} to {max(known):g}" if known else "none"}
    if labels.problem_type == MULTI:
        known = [index for marks in known for index, mark in enumerate(marks) if mark]
    counts = Counter(known)
    order = sorted(range(len(labels.names)), key=lambda index: -counts[index])
    shown = [f"{listed([labels.names[index]])} {counts[index]:,}" for index in order]
    if len(shown) > _MOST_LABELS:
        shown[_FEW_LABELS:-_FEW_LABELS] = [f"... {len(shown) - 2 * _FEW_LABELS:,} more ..."]
    lines = [f"{len(order):,} in all:"]
    for place, item in enumerate(shown, 1):
        if len(lines[-1]) + len(item) > _WIDTH:
            lines.append(_INDENT)
        lines[-1] += f" {item}{',' if place < len(shown) else ''}"
    return {"Task": task, "Labels": "\n".join(lines)}
