"""A sentence that is being edited, and the drafts that lie one edit away."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .language_models import Gap
from .words import Draft, Edit, Word, edits_of, is_ideograph, typeset

_LONGEST_SPAN = 4  # words that one edit drops


@dataclass
class Sentence:
    """Its words as typed, and its best draft so far."""

    words: list[Word]
    is_english: bool
    is_open: list[bool] = field(default_factory=list)  # once it is chosen for editing: which words may change
    leanings: list[float] = field(default_factory=list)  # and the judge's log odds for each word by itself
    draft: Draft = field(init=False)
    odds: float = 0.0  # the judge's log odds that the draft has the style

    def __post_init__(self) -> None:
        self.draft = tuple(word.text for word in self.words)

    def text(self, draft: Draft) -> str:
        """A draft as it would be written."""
        return "".join(typeset(self.words, draft, self.is_english)).strip()

    def edits(self) -> list[Edit]:
        """What turns the sentence into its draft."""
        return edits_of(self.words, typeset(self.words, self.draft, self.is_english))

    def spans(self) -> Iterator[range]:
        """The runs of words that may be dropped from the draft."""
        for first in range(len(self.words)):
            for last in range(first, min(first + _LONGEST_SPAN, len(self.words))):
                if not self.is_open[last]:
                    break
                if self.draft[first] and self.draft[last]:
                    yield range(first, last + 1)

    def filled(self, span: range, word: str) -> Draft:
        """The draft with `word` in place of a span. An empty span puts it before the word at the span's start."""
        draft, first = self.draft, span.start
        if first and is_ideograph(word):  # a proposal may begin with the character that stands before it
            word = word.removeprefix(draft[first - 1])
        if not span:
            return (*draft[:first], word + " " * (not is_ideograph(word)) + draft[first], *draft[first + 1 :])
        return (*draft[:first], word, *[""] * (len(span) - 1), *draft[span.stop :])

    def gap(self, span: range) -> Gap:
        """A span of the draft, with what stands on each side."""
        pieces = [word.space + new if new else "" for word, new in zip(self.words, self.draft, strict=True)]
        before, old, after = map("".join, (pieces[: span.start], pieces[span.start : span.stop], pieces[span.stop :]))
        return Gap(before.strip(), old.strip(), after if span else f" {after.lstrip()}")
