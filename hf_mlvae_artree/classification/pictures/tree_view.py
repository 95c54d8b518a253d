"""The one view of an explanation. The terminal, the SVG picture and the HTML page only lay out what it gives."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.label_cells import label_key
from ...data.labels import Labels
from ...data.rows import listed
from ...text.display import printable
from ...text.parent_lists import spans
from ..shares import WordTotal, base_decides, share_table, word_totals, word_weights
from ..verdicts import probabilities
from .folded_tree import TreeLine, branch_columns, folded_tree, most_scaled_sentence
from .passages import ShadedText, Span, choose_windows, fits, shortened

NO_FACTOR = "No word scales another, so there is no tree."
BASE_DECIDES = "Nothing spoke enough for another label, so the model gave the one that it gives by default."

# A share of this many logits has the full shade, unless another is larger. So a text of neutral words stays pale.
_FULL_SHADE = 1.5
_FULL_SHADE_WORDS = 8  # in a longer text that share is smaller, as all are, by the root of the length
# A text within these limits fills at most half a phone's screen. Of a longer one, only passages are shown at first.
_SHORT_COLUMNS = 320
_SHORT_LINES = 5
_LEAST_WEIGHT = 0.005  # a smaller one is written as 0.00


class Field(NamedTuple):
    """A text, one of its fields, or one text of a pair."""

    name: str  # empty unless the model has fields
    weight: str  # of all its words, if they have shares
    preview: list[Span]  # all of a short text, and the passages of a long one
    text: ShadedText


class Total(NamedTuple):
    """A line in the list of the weightiest words."""

    words: str
    weight: float

    @property
    def caption(self) -> str:
        """The weight as it is written."""
        return signed(self.weight)


class TreeRow(NamedTuple):
    """A line of the tree: a word, or a run of folded ones."""

    branches: list[str]  # the columns before it, as box-drawing characters
    parent: int | None  # the row that it hangs from, -1 at a root, or None if it is folded
    factor: str  # that its branch gives it, or empty
    words: str
    shade: float
    caption: str  # its weight, or without shares its subtree's prediction


@dataclass(frozen=True)
class TreeView:
    """A `tree-explanation` result, seen as one label against another, by default the predicted and the runner-up.

    An ml-VAE's tree has no `labels`, and is drawn whole.
    """

    explanation: Mapping[str, Any]
    labels: Labels | None = None
    against: int | None = None
    chosen: int | None = None
    most_words: int = 5  # that are listed, or drawn in a folded tree. With the text, they fit a phone's screen.
    whole_tree: int = 6  # a tree of up to this many words is not folded

    def each_label(self) -> list["TreeView"]:
        """With several labels, return a view for each that is predicted. Otherwise return this one."""
        if not (self.labels and self.has_shares and self.chosen is None and self.explanation.get("labels")):
            return [self]
        columns = map(self.labels.values.index, self.explanation["labels"])
        return [replace(self, chosen=column) for column in sorted(columns, key=lambda column: -self._logits[column])]

    def as_json(self) -> dict[str, Any]:
        """What the command adds to the explanation: the rival label, and each word's lead over that."""
        added: dict[str, Any] = {}
        if self.labels is not None and self.rival is not None:
            added = {"against": None if self.is_empty else self.labels.values[self.rival], "contrast": self.weights}
        if self.remark:
            added["base_decides"] = True
        return added

    @property
    def is_empty(self) -> bool:
        """Whether the text got no label, for want of words."""
        return self.labels is not None and self.explanation["label"] is None

    @property
    def has_shares(self) -> bool:
        """Whether the words' weights are their part in the result. Otherwise they only rank the words."""
        return "shares" in self.explanation

    @cached_property
    def is_long(self) -> bool:
        """Whether only the text's passages are shown at first."""
        text = "\n".join(part.text for part in self._texts)
        return not fits(text, _SHORT_COLUMNS) or len(text.splitlines()) > _SHORT_LINES

    @cached_property
    def rival(self) -> int | None:
        """The label that this one is set against. With several labels or a number, none by default."""
        if self.against not in (None, self._column):
            return self.against
        if not (self.has_shares and self.labels and self.labels.problem_type == SINGLE):
            return None
        others = (column for column in range(len(self._logits)) if column != self._column)
        return max(others, key=self._logits.__getitem__)

    @cached_property
    def weights(self) -> list[float]:
        """Each word's share of the label, less its share of the rival. Without shares, a weight from 0 to 1."""
        weights = word_weights(self.explanation, self._column)
        if self.rival is not None:
            weights = weights - word_weights(self.explanation, self.rival)
        return weights.tolist()

    @property
    def title(self) -> str:
        """The prediction."""
        if self.labels is None:
            return ""
        if self.is_empty:
            return "No label: the text has no words."
        parts = [_prediction(self.explanation["label"], self.explanation["score"])]
        if self.labels.problem_type == MULTI:
            label = self.labels.values[self._column]
            others = [str(other) for other in self.explanation["labels"] if other != label]
            if self.has_shares:
                parts = [_prediction(label, probabilities(self.labels, self._logits[None])[0, self._column])]
            elif others:
                parts.append(f"also {printable(', '.join(others))}")
            if label not in self.explanation["labels"]:
                parts.append("below its threshold")
        if "truncated" in self.explanation:
            parts.append("from a truncated text")
        return ", ".join(parts)

    @property
    def key(self) -> list[Span]:
        """What the colours mean."""
        if self.labels is None or self.is_empty:
            return []
        if not self.has_shares:
            return [Span("darker words rank higher", 1.0)]
        if self.labels.problem_type == REGRESSION:
            return [Span("+ higher", 1.0), Span("− lower", -1.0)]
        label = printable(self.labels.names[self._column])
        rival = f"not {label}" if self.rival is None else printable(self.labels.names[self.rival])
        return [Span(f"+ {label}", 1.0), Span(f"− {rival}", -1.0)]

    @cached_property
    def remark(self) -> str:
        """Says so if the base decides, and is otherwise empty."""
        if self.labels is None or self.is_empty or self.labels.values[self._column] != self.explanation["label"]:
            return ""
        is_only_label = self.explanation.get("labels") in (None, [self.explanation["label"]])
        return BASE_DECIDES if is_only_label and base_decides(self.explanation, self._column) else ""

    @cached_property
    def fields(self) -> list[Field]:
        """In the text's order. The passages of a long text stand around its weightiest words."""
        if self.is_empty:
            return []
        edges = self._edges
        if self.is_long:
            weightiest = (self._place_of(total.heaviest) for total in self._word_totals)
            windows = choose_windows(self._texts, weightiest)
            previews = [text.passages(own) for text, own in zip(self._texts, windows, strict=True)]
        else:
            previews = [text.whole() for text in self._texts]
        names = getattr(self.explanation, "field_names", ()) or [""] * len(self._texts)
        weights = [signed(sum(self.weights[start:stop])) if self.has_shares else "" for start, stop in pairwise(edges)]
        return list(map(Field, map(printable, names), weights, previews, self._texts))

    @cached_property
    def totals(self) -> list[Total]:
        """The weightiest words with their copies added up, then all others, and the base. These add up to the lead."""
        if not self.has_shares or self.is_empty:
            return []
        count = self.most_words + 1 if len(self._word_totals) == self.most_words + 1 else self.most_words
        rows = []
        for total in self._word_totals[:count]:
            copies = f" ({total.copies:,} times)" if total.copies > 1 else ""
            rows.append(Total(shortened(total.phrase) + copies, total.weight))
        others = self._word_totals[count:]
        if others:
            rows.append(Total(f"({len(others):,} other words)", sum(total.weight for total in others)))
        base = self.explanation["base"]
        return [*rows, Total("(base)", base[self._column] - (0 if self.rival is None else base[self.rival]))]

    @property
    def totals_beside_tree(self) -> list[Total]:
        """Those to list where the tree is drawn too: the base alone, if the tree shows the rest."""
        return self.totals[-1:] if self.tree_is_enough else self.totals

    @cached_property
    def tree_is_enough(self) -> bool:
        """Whether the tree shows what the totals would: it is over all words, and no word's copies outweigh them."""
        if self.is_long or not self.tree:
            return False
        largest = max(_LEAST_WEIGHT, *map(abs, self.weights))
        totals = self._word_totals[: self.most_words]
        return not (self.has_shares and any(total.copies > 1 and abs(total.weight) >= largest for total in totals))

    @cached_property
    def tree(self) -> list[TreeRow]:
        """Nothing if no factor acts. Of a long text with shares, the sentence where the factors act most."""
        words = range(0 if self.is_empty else len(self.weights))
        if self.has_shares and all(left == right == 1 for left, right in self.explanation["factors"]):
            return []
        if self.has_shares and self.is_long:
            words = most_scaled_sentence(self.explanation, self.weights)
        is_whole = self.labels is None or len(words) <= self.whole_tree
        lines = folded_tree(self.explanation, self._shades, words, None if is_whole else self.most_words)
        return list(map(self._tree_row, lines, branch_columns(lines)))

    @property
    def tree_note(self) -> str:
        """Says why there is no tree, or that it is of one sentence. Otherwise it is empty."""
        if not self.has_shares or self.is_empty:
            return ""
        if not self.tree:
            return NO_FACTOR
        return "The sentence where words scale others most:" if self.is_long else ""

    def _tree_row(self, line: TreeLine, branches: list[str]) -> TreeRow:
        first = line.words.start
        caption = ""
        if self.has_shares:
            caption = signed(sum(self.weights[first : line.words.stop]))
        elif line.parent is not None and "subtree_labels" in self.explanation and len(self._spans[first]) > 1:
            caption = _prediction(self.explanation["subtree_labels"][first], self.explanation["subtree_scores"][first])
        words, offsets = self.explanation["words"], self.explanation["offsets"]
        spelled = words[first]
        for word in line.words[1:]:
            spelled += words[word] if offsets[word][0] == offsets[word - 1][1] else f" {words[word]}"
        factor = "" if line.factor == 1 else f"×{line.factor:.2f} "
        shade = sum(self._shades[first : line.words.stop])
        return TreeRow(branches, line.parent, factor, shortened(spelled), shade, caption)

    @cached_property
    def _shades(self) -> list[float]:
        """The weights, from -1 to 1."""
        full = max(map(abs, self.weights), default=0)
        if self.has_shares and self.labels is not None and self.labels.problem_type != REGRESSION:
            thinning = max(len(self.weights) / _FULL_SHADE_WORDS, 1) ** 0.5
            full = max(full, _FULL_SHADE / thinning)
        return [weight / (full or 1) for weight in self.weights]

    @cached_property
    def _texts(self) -> list[ShadedText]:
        offsets = self.explanation["offsets"]
        return [
            ShadedText(text, offsets[start:stop], self._shades[start:stop])
            for text, (start, stop) in zip(getattr(self.explanation, "texts", ()), pairwise(self._edges), strict=False)
        ]

    @cached_property
    def _edges(self) -> list[int]:
        """The first word of each field, or of each text of a pair, and then the number of words."""
        words, offsets = self.explanation["words"], self.explanation["offsets"]
        texts: Sequence[str] = getattr(self.explanation, "texts", ())
        if "fields" in self.explanation:
            names = getattr(self.explanation, "field_names", ())
            return [0, *accumulate(self.explanation["fields"].count(name) for name in names)]
        if len(texts) == 2:  # the second text begins where the offsets no longer go on through the first
            done = 0
            for word, (start, stop) in enumerate(offsets):
                if start < done or texts[0][start:stop] != words[word]:
                    return [0, word, len(words)]
                done = stop
            return [0, len(words), len(words)]
        return [0, len(words)]

    def _place_of(self, word: int) -> tuple[int, int]:
        """Which of `_texts` holds a word, and its number there."""
        text = bisect_right(self._edges, word) - 1
        return text, word - self._edges[text]

    @cached_property
    def _word_totals(self) -> list[WordTotal]:
        return word_totals(self.explanation, self.weights)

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
    """Return the column of the label that `--against` names."""
    if not has_shares or labels.problem_type == REGRESSION:
        raise ValueError("--against compares the words' shares of two labels, so it needs a vote-tree with labels.")
    keys = [label_key(known) for known in labels.names]
    if label_key(name.strip()) not in keys:
        raise ValueError(f"The model has no label {name!r}. It has {listed(labels.names)}.")
    return labels.names.index(name) if name in labels.names else keys.index(label_key(name.strip()))


def signed(weight: float) -> str:
    """Write a weight with its sign, unless it rounds to nothing."""
    return f"{weight:+.2f}" if abs(weight) >= _LEAST_WEIGHT else "0.00"


def _prediction(label: Any, score: float) -> str:
    return f"{printable(str(label))} {score:.2f}"
