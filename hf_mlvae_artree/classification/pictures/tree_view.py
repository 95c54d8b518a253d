"""What every picture of an explanation shows: how each word leans, and the tree over the words that matter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...configuration.names import REGRESSION, SINGLE
from ...data.labels import Labels, label_key
from ...data.rows import listed
from ...text.display import printable
from ...text.parent_lists import depths, spans

_MATTERS = 0.06  # of the full shade
_SCALES = 0.25  # by which a factor differs from 1, for its word to be drawn
_FULL_SHADE = 1.5  # logits at least, so that a text of neutral words stays pale


class Line(NamedTuple):
    """A line of the drawn tree: one word, or a run of folded ones."""

    words: range
    parent: int | None  # the line that it hangs from, -1 at a root, or None if it is folded
    depth: int = 0
    factor: float = 1.0  # that its ancestors below the parent's line, and the parent, give it


@dataclass(frozen=True)
class TreeView:
    """A `tree-explanation` result, seen as its label against another, by default the runner-up."""

    explanation: Mapping[str, Any]
    labels: Labels | None = None
    against: str | None = None

    @classmethod
    def checked(cls, explanation: Mapping[str, Any], labels: Labels, against: str | None) -> "TreeView":
        """Refuse a wrong `against` now. For a text that gets that very label, the runner-up takes its place."""
        if against is not None:
            against = labels.names[_rival_index(labels, against, "shares" in explanation)]
        return cls(explanation, labels, None if against == explanation["label"] else against)

    def contrast(self) -> dict[str, Any]:
        """For JSON: the rival label, and each word's share of the predicted label less its share of that one."""
        if self.labels is None or self.rival is None:
            return {}
        return {"against": self.labels.names[self.rival], "contrast": self.weights}

    @property
    def has_shares(self) -> bool:
        """Whether the words' weights are their part in the result. Otherwise they only rank the words."""
        return "shares" in self.explanation

    @cached_property
    def words(self) -> list[str]:
        """Safe to print."""
        return list(map(printable, self.explanation["words"]))

    @cached_property
    def rival(self) -> int | None:
        """The label that the predicted one is set against. With several labels or a number, none by default."""
        if self.labels is not None and self.against is not None:
            return self.labels.names.index(self.against)
        if not (self.has_shares and self.labels and self.labels.problem_type == SINGLE):
            return None
        logits = [sum(column) for column in zip(self.explanation["base"], *self.explanation["shares"], strict=True)]
        return max((index for index in range(len(logits)) if index != self._label), key=logits.__getitem__)

    @cached_property
    def sides(self) -> tuple[str, str]:
        """What a weight above 0 speaks for, and what one below does."""
        assert self.labels is not None
        if self.labels.problem_type == REGRESSION:
            return "higher", "lower"
        label = printable(self.explanation["label"])
        return label, f"not {label}" if self.rival is None else printable(self.labels.names[self.rival])

    @cached_property
    def weights(self) -> list[float]:
        """Each word's share of the label, less its share of the rival. Without shares, a weight from 0 to 1."""
        if self.has_shares:
            return list(map(self._lead, self.explanation["shares"]))
        depth, importance = depths(self.explanation["parents"]), self.explanation["importance"]
        ranking = sorted(range(len(depth)), key=lambda word: (depth[word], -importance[word]))
        places = {word: place for place, word in enumerate(ranking)}
        return [max(1 - places[word] / (len(depth) / 4 + 1), 0) for word in range(len(depth))]

    @property
    def base(self) -> float:
        """The weight of the base, which a text without words would get."""
        return self._lead(self.explanation["base"])

    @cached_property
    def shades(self) -> list[float]:
        """The weights, from -1 to 1."""
        is_logit = self.has_shares and self.labels is not None and self.labels.problem_type != REGRESSION
        least = _FULL_SHADE / max(len(self.words) / 8, 1) ** 0.5 if is_logit else 1e-9
        full = max(least, *map(abs, self.weights), 0)
        return [weight / full for weight in self.weights]

    @property
    def title(self) -> str:
        """The prediction."""
        return verdict(self.explanation["label"], self.explanation["score"]) if "label" in self.explanation else ""

    @cached_property
    def gaps(self) -> list[str]:
        """The space, if any, that stood before each word."""
        places = self.explanation["offsets"]
        return ["" if not at or start == places[at - 1][1] else " " for at, (start, _) in enumerate(places)]

    def spelled(self, words: range) -> str:
        """A run of words as it was typed."""
        return "".join(self.gaps[word] + self.words[word] for word in words).lstrip()

    def caption(self, line: Line) -> str:
        """The line's weight. Without shares, its subtree's verdict, which for one word alone would mean little."""
        if self.has_shares:
            return signed(sum(self.weights[word] for word in line.words))
        word = line.words.start
        if line.parent is None or "subtree_labels" not in self.explanation or len(self._spans[word]) == 1:
            return ""
        return verdict(self.explanation["subtree_labels"][word], self.explanation["subtree_scores"][word])

    def lines(self, most: int, whole: int) -> list[Line]:
        """The tree over the `most` weightiest words and those that scale or join them, or over all, up to `whole`."""
        parents, count = self.explanation["parents"], len(self.words)
        kept = set(range(count)) if count <= whole else self._kept(most)
        runs: list[range] = []
        for word in range(count):
            if word in kept or not runs or runs[-1].start in kept:
                runs.append(range(word, word + 1))
            else:
                runs[-1] = range(runs[-1].start, word + 1)
        line_of = {run.start: index for index, run in enumerate(runs)} | {-1: -1}
        links = {}
        for word in kept:
            below, factor = word, self._factor(word)
            while parents[below] >= 0 and parents[below] not in kept:
                below = parents[below]
                factor *= self._factor(below)
            links[word] = (line_of[parents[below]], factor)
        depth = depths([links[run.start][0] if run.start in kept else -1 for run in runs])
        return [
            Line(run, links[run.start][0], depth[index], links[run.start][1]) if run.start in kept else Line(run, None)
            for index, run in enumerate(runs)
        ]

    def _kept(self, most: int) -> set[int]:
        parents = self.explanation["parents"]
        ranked = sorted(range(len(parents)), key=lambda word: -abs(self.shades[word]))[:most]
        kept = {word for word in ranked if abs(self.shades[word]) >= _MATTERS or word == ranked[0]}
        reached_from: dict[int, int] = {}
        for word in list(kept):
            while (parent := parents[word]) >= 0:
                if abs(self._factor(word) - 1) >= _SCALES or reached_from.setdefault(parent, word) != word:
                    kept.add(parent)
                word = parent
        return kept

    def _factor(self, word: int) -> float:
        parent = self.explanation["parents"][word]
        return self.explanation["factors"][parent][word > parent] if self.has_shares and parent >= 0 else 1.0

    def _lead(self, values: list[float]) -> float:
        return values[self._label] - (0 if self.rival is None else values[self.rival])

    @cached_property
    def _label(self) -> int:
        assert self.labels is not None
        return self.labels.names.index(self.explanation["label"])

    @cached_property
    def _spans(self) -> list[range]:
        return spans(self.explanation["parents"])


def _rival_index(labels: Labels, name: str, has_shares: bool) -> int:
    if not has_shares or labels.problem_type == REGRESSION:
        raise ValueError("--against compares the words' shares of two labels, so it needs a vote-tree with labels.")
    keys = [label_key(known) for known in labels.names]
    if label_key(name.strip()) not in keys:
        raise ValueError(f"The model has no label {name!r}. It has {listed(labels.names)}.")
    return labels.names.index(name) if name in labels.names else keys.index(label_key(name.strip()))


def verdict(label: str, score: float) -> str:
    """A prediction as a caption."""
    return f"{printable(label)} {score:.2f}"


def signed(weight: float) -> str:
    """With its sign, unless it rounds to nothing."""
    return f"{weight:+.2f}" if abs(weight) >= 0.005 else "0.00"
