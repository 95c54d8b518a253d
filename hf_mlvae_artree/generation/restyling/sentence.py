"""A sentence that is being edited, and the drafts that lie one edit away."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from .language_models import Gap
from .words import Draft, Edit, Word, edits_of, is_unspaced, typeset

_LONGEST_SPAN = 3  # words that one edit drops


@dataclass
class Sentence:
    """Its words as typed, and its best draft so far."""

    words: list[Word]
    is_english: bool
    odds: float = 0.0  # the judge's log odds that the draft has the style
    may_change: list[bool] = field(default_factory=list)  # for each word, once the sentence is chosen for editing
    must_change: list[bool] = field(default_factory=list)  # the plainest signs of the old style among those
    draft: Draft = field(init=False)

    def __post_init__(self) -> None:
        self.draft = self.original

    @property
    def original(self) -> Draft:
        """The draft that changes nothing."""
        return tuple(word.text for word in self.words)

    @property
    def keeps_old_style(self) -> bool:
        """Whether a word that must change still stands as it was, so that the draft would contradict itself."""
        return any(
            must and new == old for must, new, old in zip(self.must_change, self.draft, self.original, strict=False)
        )

    def text(self, draft: Draft) -> str:
        """A draft as it would be written."""
        return "".join(typeset(self.words, draft, self.is_english)).strip()

    def word_ends(self, draft: Draft) -> list[int]:
        """For each word, where what stands in its place ends in the draft's `text`."""
        pieces = typeset(self.words, draft, self.is_english)
        written = "".join(pieces)
        indent = len(written) - len(written.lstrip())
        return [max(end - indent, 0) for end in accumulate(map(len, pieces))]

    def edits(self) -> list[Edit]:
        """What turns the sentence into its draft."""
        return edits_of(self.words, typeset(self.words, self.draft, self.is_english))

    def spans(self) -> Iterator[range]:
        """The runs of words that may be dropped from the draft. No word is edited twice."""
        for first in range(len(self.words)):
            for last in range(first, min(first + _LONGEST_SPAN, len(self.words))):
                if not self.may_change[last] or self.draft[last] != self.words[last].text:
                    break
                yield range(first, last + 1)

    def filled(self, span: range, word: str) -> Draft:
        """The draft with `word` in place of a span. An empty span puts it before the word at the span's start."""
        draft, first = list(self.draft), span.start
        if first and is_unspaced(word):  # a proposal may begin with the character that stands before it
            word = word.removeprefix(draft[first - 1])
        if span:
            draft[first : span.stop] = [word] + [""] * (len(span) - 1)
        else:
            space = "" if is_unspaced(word) else " "
            draft[first] = word + space + draft[first]
        return tuple(draft)

    def gap(self, span: range) -> Gap:
        """A span of the draft, with what stands on each side."""
        pieces = [word.space + new if new else "" for word, new in zip(self.words, self.draft, strict=True)]
        before, old, after = map("".join, (pieces[: span.start], pieces[span.start : span.stop], pieces[span.stop :]))
        return Gap(before.strip(), old.strip(), after if span else f" {after.lstrip()}")
