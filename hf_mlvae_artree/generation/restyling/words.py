"""A sentence's words as they were typed, and the edits that change some of them and leave all else as it was."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

IDEOGRAPHS = "\u3040-\u9fff"  # written without spaces, so each stands alone
_LETTER = rf"[^\s!-/:-@\[-^`{{-~\xa1-\xbf\u2000-\u303f{IDEOGRAPHS}\ufe00-\uff20\U0001f000-\U0001faff]"
_ADDRESS = r"[@#]\w+|(?a:\b[\w+-]{1,64}(?:://|[.@]\w)[!-~]*\w)"  # also one with no scheme, or a file's name
_WORD = re.compile(rf"(\s*+)({_ADDRESS}|{_LETTER}+(?:['’-]{_LETTER}+)*|(\S)\3*)")
_VOWEL_SOUND = re.compile(r"(?!uni[^nm]|u[srt][aeiou]|eu|on(?:e|ce)\b)[aeiou]|hour|hon(?:est|o)|heir", re.IGNORECASE)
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
    return text[:1].isalpha() and all(unicodedata.category(c)[0] in "LM" or c in "'’-" for c in text)


def is_ideograph(text: str) -> bool:
    """Whether it starts with a character of a script that has no spaces."""
    return IDEOGRAPHS[0] <= text[:1] <= IDEOGRAPHS[-1]


def words_of(text: str, start: int, end: int) -> list[Word]:
    """The words between two places of a text."""
    return [Word(found[2], found.start(2), found[1]) for found in _WORD.finditer(text, start, end)]


def typeset(words: list[Word], draft: Draft, is_english: bool) -> list[str]:
    """For each word, what is written in its place, with the white space before it.

    New words take the case of their place, "a" and "an" follow them, and a comma that is left stranded goes.
    """
    pieces, previous = [""] * len(words), None
    for place, (word, new) in enumerate(zip(words, draft, strict=True)):
        skipped = 0 if previous is None else previous + 1  # the first place after the last written word
        follows_gap = skipped < place
        if not new or (follows_gap and previous is None and new in _COMMAS):
            continue
        if follows_gap and previous is not None and draft[previous] in _COMMAS and _ENDINGS.match(new):
            pieces[previous] = ""
        if new != word.text:
            new = _cased(new, word.text, words[0].text, is_first=not place)
        if previous is None and follows_gap and words[0].text[0].isupper():
            new = new[0].upper() + new[1:]
        if is_english and previous is not None and (follows_gap or new != word.text) and is_word(new[0]):
            pieces[previous] = _with_article(pieces[previous], new)
        pieces[place], previous = min(word.space, words[skipped].space, key=len) + new, place
    return pieces


def _cased(new: str, old: str, opening: str, is_first: bool) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    if opening[0].isupper():
        new = re.sub(r"\bi\b", "I", new)
    if is_first and old[0].isupper():
        rest = new[1:] if old.split("'")[0] == "I" else new[1:].replace(f" {old}", f" {old.lower()}")
        return new[0].upper() + rest
    return new


def _with_article(piece: str, following: str) -> str:
    """Make a closing "a" or "an" agree with the word that follows it."""
    if piece[-1:] not in "anAN":
        return piece
    ending = ("N" if following.isupper() and piece.isupper() else "n") * bool(_VOWEL_SOUND.match(following))
    return re.sub(r"(?<!\S)([aA])[nN]?$", rf"\1{ending}", piece)


def edits_of(words: list[Word], pieces: list[str]) -> list[Edit]:
    """One for each run of words that `typeset` changed."""
    edits = []
    for is_changed, run in groupby(
        zip(words, pieces, strict=True), lambda pair: pair[0].space + pair[0].text != pair[1]
    ):
        if is_changed:
            own, written = zip(*run, strict=True)
            old, new = "".join(word.space + word.text for word in own), "".join(written)
            start = own[0].start - len(own[0].space)
            if new.startswith(own[0].space):
                start, old, new = own[0].start, old.lstrip(), new.removeprefix(own[0].space)
            if new.endswith(f" {old}"):
                old, new = "", new.removesuffix(old)
            edits.append(Edit(start, start + len(old), old, new))
    return edits


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order, and do not overlap."""
    parts, done = [], 0
    for edit in edits:
        parts += [text[done : edit.start], edit.new]
        done = edit.end
    return "".join([*parts, text[done:]])
