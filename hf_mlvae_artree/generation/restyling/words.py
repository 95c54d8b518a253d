"""A sentence's words as they were typed, and the edits that change some of them and leave all else as it was."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from ...configuration.token_kinds import UNSPACED, UNSPACED_LETTER

# Anything but white space, punctuation, symbols, emoji and the letters of scripts without spaces, which stand alone.
_LETTER = rf"[^\s!-/:-@\[-^`{{-~\xa1-\xbf\u2000-\u303f{UNSPACED}\ufe00-\uff20\U0001f000-\U0001faff]"
_ADDRESS = r"[@#]\w+|(?a:\b[\w+-]{1,64}(?:://|[.@]\w)[!-~]*\w)"  # also one with no scheme, or a file's name
# The white space before a word, and then the word: an address, letters, or a run of one other character.
_WORD = re.compile(rf"(\s*+)({_ADDRESS}|{_LETTER}+(?:['’-]{_LETTER}+)*|(\S)\3*)")
_VOWEL_SOUND = re.compile(r"(?!uni[^nm]|u[srt][aeiou]|eu|on(?:e|ce)\b)[aeiou]|hour|hon(?:est|o)|heir", re.IGNORECASE)
_ARTICLE = re.compile(r"(?<!\S)([aA])[nN]?$")
_COMMAS = (",", "，", "、")
_ENDINGS = re.compile(r"[,，、.!?;:。！？)]|$")

Draft = tuple[str, ...]  # for each word of a sentence, what stands in its place: itself, other words, or nothing


class Word(NamedTuple):
    """A word, an address or a run of one mark."""

    text: str
    start: int  # in the whole text
    space: str  # the white space before it


class Edit(NamedTuple):
    """In a text, `old` stood from `start` to `end`, and `new` takes its place."""

    start: int
    end: int
    old: str
    new: str


def is_word(text: str) -> bool:
    """Whether it is spelled with letters alone."""
    letters = re.sub("['’-]", "", text)
    return text[:1].isalpha() and all(unicodedata.category(letter)[0] in "LM" for letter in letters)


def is_unspaced(text: str) -> bool:
    """Whether it starts with a character of a script that has no spaces."""
    return UNSPACED_LETTER.match(text) is not None


def words_of(text: str, start: int, end: int) -> list[Word]:
    """The words between two places of a text."""
    return [Word(found[2], found.start(2), found[1]) for found in _WORD.finditer(text, start, end)]


def typeset(words: list[Word], draft: Draft, is_english: bool) -> list[str]:
    """For each word, what is written in its place, with the white space before it.

    New words take the case of their place, "a" and "an" follow them, and a comma that is left stranded goes.
    """
    pieces = [""] * len(words)
    previous = None  # the place of the last word that was written
    for place, (word, new) in enumerate(zip(words, draft, strict=True)):
        gap_start = 0 if previous is None else previous + 1
        follows_gap = gap_start < place
        would_open_with_comma = follows_gap and previous is None and new in _COMMAS
        if not new or would_open_with_comma:
            continue
        is_changed = new != word.text
        if is_changed:
            new = _cased(new, word.text, words[0].text, is_first=place == 0)
        if previous is None:
            if follows_gap and words[0].text[0].isupper():
                new = new[0].upper() + new[1:]
        elif follows_gap and draft[previous] in _COMMAS and _ENDINGS.match(new):
            pieces[previous] = ""
        elif is_english and (follows_gap or is_changed) and is_word(new[0]):
            pieces[previous] = _with_article(pieces[previous], new)
        pieces[place] = min(word.space, words[gap_start].space, key=len) + new
        previous = place
    return pieces


def _cased(new: str, old: str, opening: str, is_first: bool) -> str:
    """`new` in the case of `old`, whose place it takes in a sentence that starts with the word `opening`."""
    if old.isupper() and len(old) > 1:
        return new.upper()
    if opening[0].isupper():
        new = re.sub(r"\bi\b", "I", new)
    if not (is_first and old[0].isupper()):
        return new
    if old.split("'")[0] != "I":  # an old first word that now follows a new one loses its capital
        new = new.replace(f" {old}", f" {old.lower()}")
    return new[0].upper() + new[1:]


def _with_article(piece: str, following: str) -> str:
    """Make a closing "a" or "an" agree with the word that follows it."""
    ending = ""
    if _VOWEL_SOUND.match(following):
        ending = "N" if following.isupper() and piece.isupper() else "n"
    return _ARTICLE.sub(rf"\1{ending}", piece)


def edits_of(words: list[Word], pieces: list[str]) -> list[Edit]:
    """One for each run of words that `typeset` changed."""
    typed = [word.space + word.text for word in words]
    edits = []
    for is_changed, run in groupby(range(len(words)), lambda place: pieces[place] != typed[place]):
        if is_changed:
            places = list(run)
            old, new = "".join(typed[place] for place in places), "".join(pieces[place] for place in places)
            edits.append(_smallest_edit(words[places[0]], old, new))
    return edits


def _smallest_edit(first: Word, old: str, new: str) -> Edit:
    """Leave out the white space that both start with, and the old words if new ones were only put before them."""
    start = first.start - len(first.space)
    if new.startswith(first.space):
        start, old, new = first.start, old.lstrip(), new.removeprefix(first.space)
    if new.endswith(f" {old}"):
        old, new = "", new.removesuffix(old)
    return Edit(start, start + len(old), old, new)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order, and do not overlap."""
    parts, done = [], 0
    for edit in edits:
        parts += [text[done : edit.start], edit.new]
        done = edit.end
    return "".join([*parts, text[done:]])
