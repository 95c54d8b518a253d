"""What every picture of an explanation shows: how each word leans, and the passages and tree that matter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from rich.cells import cell_len

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.label_cells import label_key
from ...data.labels import Labels
from ...data.rows import listed
from ...text.display import printable
from ...text.parent_lists import spans
from ..explanations import WordTotal, share_table, word_totals, word_weights
from ..verdicts import probabilities
from .folded_tree import TreeLine, folded_tree, most_scaled_sentence

NO_FACTOR = "No word scales another, so there is no tree."

_FULL_SHADE = 1.5  # logits at least, so that a text of neutral words stays pale
_SHORT_WORDS, _SHORT_COLUMNS, _SHORT_LINES = 64, 500, 6  # a longer text is shown by its passages
_PASSAGES, _CONTEXT, _SHORT_FIELD = 4, 45, 160  # the last two in columns: beside a word, and of a field shown whole
_LONGEST_WORD = 48


class ShownField(NamedTuple):
    """One field of a text, or all of a text that has none."""

    name: str
    weight: float
    words: range
    passages: list[range]  # those of its words that are shown at first


@dataclass(frozen=True)
class TreeView:
    """A `tree-explanation` result, seen as one label against another, by default the predicted and the runner-up."""

    explanation: Mapping[str, Any]
    labels: Labels | None = None
    against: int | None = None
    chosen: int | None = None

    def each_label(self) -> list["TreeView"]:
        """With several labels, a view for each that is predicted."""
        if not (self.labels and self.has_shares and self.chosen is None and self.explanation.get("labels")):
            return [self]
        columns = sorted(map(self.labels.values.index, self.explanation["labels"]), key=lambda at: -self._logits[at])
        return [replace(self, chosen=column) for column in columns]

    def contrast(self) -> dict[str, Any]:
        """For JSON: the rival label, and each word's share of the predicted label less its share of that one."""
        if self.labels is None or self.rival is None:
            return {}
        return {"against": None if self.is_empty else self.labels.values[self.rival], "contrast": self.weights}

    @property
    def is_empty(self) -> bool:
        """Whether the text got no label, for want of words."""
        return self.explanation.get("label", "") is None

    @property
    def has_shares(self) -> bool:
        """Whether the words' weights are their part in the result. Otherwise they only rank the words."""
        return "shares" in self.explanation

    @cached_property
    def is_long(self) -> bool:
        """Whether only the text's passages are shown at first."""
        lines = "".join(self.gaps).count("\n")
        return len(self.words) > _SHORT_WORDS or lines > _SHORT_LINES or cell_len("".join(self.words)) > _SHORT_COLUMNS

    @cached_property
    def words(self) -> list[str]:
        """Safe to print."""
        return list(map(_shown, self.explanation["words"]))

    @cached_property
    def gaps(self) -> list[str]:
        """The space or line breaks, if any, that stood before each word."""
        offsets, fields = self.explanation["offsets"], self.explanation.get("fields")
        texts = dict(zip(self._field_names, getattr(self.explanation, "texts", ()), strict=False))
        gaps = [""] if offsets else []
        for word, ((_, stop), (start, _)) in enumerate(pairwise(offsets), 1):
            breaks = texts.get(fields[word] if fields else "", "").count("\n", stop, start)
            gaps.append("" if start == stop else "\n" * min(breaks, 2) or " ")
        return gaps

    @cached_property
    def rival(self) -> int | None:
        """The label that this one is set against. With several labels or a number, none by default."""
        if self.against not in (None, self._column):
            return self.against
        if not (self.has_shares and self.labels and self.labels.problem_type == SINGLE):
            return None
        return max((at for at in range(len(self._logits)) if at != self._column), key=self._logits.__getitem__)

    @cached_property
    def sides(self) -> tuple[str, str]:
        """What a weight above 0 speaks for, and what one below does."""
        assert self.labels is not None
        if self.labels.problem_type == REGRESSION:
            return "higher", "lower"
        label = printable(self.labels.names[self._column])
        return label, f"not {label}" if self.rival is None else printable(self.labels.names[self.rival])

    @cached_property
    def weights(self) -> list[float]:
        """Each word's share of the label, less its share of the rival. Without shares, a weight from 0 to 1."""
        weights = word_weights(self.explanation, self._column)
        return (weights if self.rival is None else weights - word_weights(self.explanation, self.rival)).tolist()

    @property
    def base(self) -> float:
        """The weight of the base, which the model gives before it reads any word."""
        base = self.explanation["base"]
        return base[self._column] - (0 if self.rival is None else base[self.rival])

    @cached_property
    def shades(self) -> list[float]:
        """The weights, from -1 to 1."""
        is_logit = self.has_shares and self.labels is not None and self.labels.problem_type != REGRESSION
        least = _FULL_SHADE / max(len(self.words) / 8, 1) ** 0.5 if is_logit else 1e-9
        full = max(least, max(map(abs, self.weights), default=0))
        return [weight / full for weight in self.weights]

    @property
    def title(self) -> str:
        """The prediction."""
        if self.labels is None:
            return ""
        if self.is_empty:
            return "No label: the text has no words."
        title = verdict(self.explanation["label"], self.explanation["score"])
        if self.labels.problem_type == MULTI:
            label, predicted = self.labels.values[self._column], self.explanation["labels"]
            if self.has_shares:
                title = verdict(label, probabilities(self.labels, self._logits)[self._column])
            elif len(predicted) > 1:
                title += ", also " + printable(", ".join(str(other) for other in predicted if other != label))
            title += ", below its threshold" * (label not in predicted)
        return title + ", from a truncated text" * ("truncated" in self.explanation)

    @cached_property
    def fields(self) -> list[ShownField]:
        """In the text's order. The passages of a long text stand around its weightiest words."""
        places, start = {}, 0
        for name, run in groupby(self.explanation.get("fields") or [""] * len(self.words)):
            places[name] = range(start, start := start + sum(1 for _ in run))
        shown = []
        for name in self._field_names:
            words = places.get(name, range(0))
            is_whole = not self.is_long or cell_len(self.spelled(words[: _SHORT_FIELD + 1])) <= _SHORT_FIELD
            passages = [words] if is_whole else self._passages(words)
            shown.append(ShownField(printable(name), sum(self.weights[words.start : words.stop]), words, passages))
        return shown

    def preview(self, field: ShownField) -> Iterator[tuple[str, str, float]]:
        """The gap, spelling and shade of each word that is shown at first, with "…" where others are left out."""
        last = field.words.start
        for passage in field.passages:
            if passage.start > last:
                yield " " * (last > field.words.start), "…", 0
            for word in passage:
                gap = self.gaps[word] if word > passage.start else " " * (word > field.words.start)
                yield " ↵ " if self.is_long and "\n" in gap else gap, self.words[word], self.shades[word]
            last = passage.stop
        if last < field.words.stop:
            yield " " * (last > field.words.start), "…", 0

    def totals(self, most: int, with_tree: bool = True) -> list[tuple[str, float]]:
        """The weightiest words with their copies summed, and then all others. Nothing if a tree shows as much."""
        has_whole_tree = with_tree and len(self.tree_words) == len(self.words) and not self.is_long
        largest = max(map(abs, self.weights), default=0)
        is_hidden = any(total.copies > 1 and abs(total.weight) >= max(largest, 0.005) for total in self._totals[:most])
        if not self.has_shares or (has_whole_tree and not is_hidden):
            return []
        rows = [
            (_shown(total.phrase) + f" ({total.copies:,} times)" * (total.copies > 1), total.weight)
            for total in self._totals[: most + (len(self._totals) == most + 1)]
        ]
        if others := self._totals[len(rows) :]:
            rows.append((f"({len(others):,} other words)", sum(total.weight for total in others)))
        return rows

    @cached_property
    def tree_words(self) -> range:
        """Those under the drawn tree: none if no factor acts, and of a long text the sentence where they act most."""
        if not self.has_shares:
            return range(len(self.words))
        if all(left == right == 1 for left, right in self.explanation["factors"]):
            return range(0)
        return most_scaled_sentence(self.explanation, self.weights) if self.is_long else range(len(self.words))

    def lines(self, most: int, whole: int) -> list[TreeLine]:
        """The tree over the `most` weightiest words and those that scale or join them, or over all, up to `whole`."""
        count = len(self.tree_words)
        return folded_tree(self.explanation, self.shades, self.tree_words, None if count <= whole else most)

    def spelled(self, words: range) -> str:
        """A run of words as it was typed, on one line."""
        return "".join(" " * bool(self.gaps[word]) + self.words[word] for word in words).lstrip()

    def caption(self, line: TreeLine) -> str:
        """The line's weight. Without shares, its subtree's verdict, which for one word alone would mean little."""
        if self.has_shares:
            return signed(sum(self.weights[word] for word in line.words))
        word = line.words.start
        if line.parent is None or "subtree_labels" not in self.explanation or len(self._spans[word]) == 1:
            return ""
        return verdict(self.explanation["subtree_labels"][word], self.explanation["subtree_scores"][word])

    def _passages(self, field: range) -> list[range]:
        passages: list[range] = []
        for found in sorted(self._windows, key=lambda window: window.start):
            if found.start in field:
                joins = passages and found.start <= passages[-1].stop
                before = passages.pop() if joins else found
                passages.append(range(before.start, max(before.stop, found.stop)))
        return passages

    @cached_property
    def _windows(self) -> list[range]:
        """The weightiest words, each with its neighbours in the same field."""
        windows: list[range] = []
        for total in self._totals[: 4 * _PASSAGES]:
            if len(windows) < _PASSAGES and not any(total.heaviest in window for window in windows):
                windows.append(range(self._reach(total.heaviest, -1), self._reach(total.heaviest, 1) + 1))
        return windows

    def _reach(self, word: int, step: int) -> int:
        fields, room = self.explanation.get("fields"), _CONTEXT
        while 0 <= (beside := word + step) < len(self.words) and not (fields and fields[beside] != fields[word]):
            if (room := room - cell_len(self.words[beside]) - 1) < 0:
                break
            word = beside
        return word

    @cached_property
    def _totals(self) -> list[WordTotal]:
        return word_totals(self.explanation, self.weights)

    @cached_property
    def _field_names(self) -> list[str]:
        return list(self.explanation.get("field_shares") or dict.fromkeys(self.explanation.get("fields") or [""]))

    @cached_property
    def _column(self) -> int:
        if self.chosen is not None:
            return self.chosen
        return 0 if self.labels is None or self.is_empty else self.labels.values.index(self.explanation["label"])

    @cached_property
    def _logits(self) -> np.ndarray:
        return share_table(self.explanation).sum(0, dtype=float) + self.explanation["base"]

    @cached_property
    def _spans(self) -> list[range]:
        return spans(self.explanation["parents"])


def rival_column(labels: Labels, name: str, has_shares: bool) -> int:
    """The column of the label that `--against` names."""
    if not has_shares or labels.problem_type == REGRESSION:
        raise ValueError("--against compares the words' shares of two labels, so it needs a vote-tree with labels.")
    keys = [label_key(known) for known in labels.names]
    if label_key(name.strip()) not in keys:
        raise ValueError(f"The model has no label {name!r}. It has {listed(labels.names)}.")
    return labels.names.index(name) if name in labels.names else keys.index(label_key(name.strip()))


def verdict(label: Any, score: float) -> str:
    """A prediction as a caption."""
    return f"{printable(str(label))} {score:.2f}"


def signed(weight: float) -> str:
    """With its sign, unless it rounds to nothing."""
    return f"{weight:+.2f}" if abs(weight) >= 0.005 else "0.00"


def _shown(word: str) -> str:
    return printable(word if len(word) <= _LONGEST_WORD else f"{word[:_LONGEST_WORD]}…")
