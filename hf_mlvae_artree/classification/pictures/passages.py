"""A text as it was typed, with its words shaded: whole, or as the passages around the words that matter."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len

from ...text.display import direction, printable_lines

_PASSAGES = 3  # of a long text, which with their context fill half a phone's screen
_CONTEXT = 36  # columns on each side of a passage's word
_SHORT_FIELD = 120  # columns of a field, such as a title, that is shown whole beside a long one
_LONGEST_WORD = 48  # characters, where a text is not shown whole
_MOST_CHARACTERS = 30_000  # of a field that is shown whole, which bounds a page's size
_LEAST_SHADE = 0.05  # a paler one cannot be seen


class Span(NamedTuple):
    """Some characters that are safe to draw. A shade is from -1 to 1, and 0 is none."""

    text: str
    shade: float = 0.0


@dataclass(frozen=True)
class ShadedText:
    """A text, or one of its fields."""

    text: str
    offsets: Sequence[Sequence[int]]  # of its words
    shades: Sequence[float]

    @property
    def direction(self) -> str:
        """As HTML names it: ltr or rtl."""
        return direction(self.text)

    @property
    def omitted(self) -> int:
        """How many characters `whole` leaves out at the end."""
        return max(len(self.text) - _MOST_CHARACTERS, 0)

    def whole(self) -> list[Span]:
        """Every character, also those that belong to no word."""
        text = self.text[:_MOST_CHARACTERS]
        spans = []
        done = 0
        for (start, stop), shade in zip(self.offsets, self.shades, strict=True):
            if abs(shade) >= _LEAST_SHADE:
                spans += [Span(text[done:start]), Span(text[start:stop], shade)]
                done = stop
        spans.append(Span(text[done:]))
        return [Span(printable_lines(span.text), span.shade) for span in spans if span.text]

    def window(self, word: int) -> range:
        """The word with its neighbours."""
        return range(self._reach(word, -1), self._reach(word, 1) + 1)

    def passages(self, windows: Iterable[range]) -> list[Span]:
        """These words on one line, with "…" where others are left out. A short field loses none."""
        if fits(self.text, _SHORT_FIELD):
            windows = [range(len(self.offsets))]
        spans: list[Span] = []
        before = -1
        for word in sorted({word for window in windows for word in window}):
            start, stop = self.offsets[word]
            if word > before + 1:
                spans.append(Span(" … " if spans else "… "))
            elif spans:
                spans.append(Span(_on_one_line(self.text[self.offsets[before][1] : start])))
            shade = self.shades[word] if abs(self.shades[word]) >= _LEAST_SHADE else 0.0
            spans.append(Span(_on_one_line(self.text[start:stop]), shade))
            before = word
        if before < len(self.offsets) - 1:
            spans.append(Span(" …" if spans else "…"))
        return spans

    def _reach(self, word: int, step: int) -> int:
        """The furthest word in one direction that is within the context."""
        room = _CONTEXT
        while 0 <= word + step < len(self.offsets):
            start, stop = self.offsets[word + step]
            room -= cell_len(self.text[start:stop]) + 1
            if room < 0:
                break
            word += step
        return word


def choose_windows(texts: Sequence[ShadedText], weightiest: Iterable[tuple[int, int]]) -> list[list[range]]:
    """For each text, the windows around those of the weightiest words that it holds, each given as (text, word)."""
    windows: list[list[range]] = [[] for _ in texts]
    for text, word in weightiest:
        if not any(word in window for window in windows[text]):
            windows[text].append(texts[text].window(word))
        if sum(map(len, windows)) == _PASSAGES:
            break
    return windows


def fits(text: str, columns: int) -> bool:
    """Return True if the text is at most this wide. A text of many marks without a width does not fit."""
    return len(text) <= 2 * columns and cell_len(text.expandtabs(4)) <= columns


def shortened(word: str) -> str:
    """A word that is safe to draw on one line."""
    return _on_one_line(word).replace(" ↵ ", " ")


def _on_one_line(text: str) -> str:
    text = re.sub(r"\s+", lambda space: " ↵ " if "\n" in space[0] else " ", text)
    return printable_lines(text if len(text) <= _LONGEST_WORD else f"{text[:_LONGEST_WORD]}…")
