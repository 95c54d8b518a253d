"""A sentence's words as they were typed, and the edits that change them and leave all else as it was."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

IDEOGRAPHS = "\u3040-\u9fff"  # written without spaces, so each stands alone
_LETTER = rf"[^\s!-/:-@\[-^`{{-~\xa1-\xbf\u2000-\u303f{IDEOGRAPHS}\ufe00-\uff20\U0001f000-\U0001faff]"
_ADDRESS = r"(?:[@#]|\b\w{1,9}://|\bwww\.)\S*\w|\b[\w.+-]{1,64}@\S*\w"
_WORD = re.compile(rf"{_ADDRESS}|{_LETTER}+(?:['’-]{_LETTER}+)*|(\S)\1*")


class Word(NamedTuple):
    """A word or a run of one mark, and its place in the whole text."""

    text: str
    start: int
    end: int
    is_spaced: bool  # white space stands before it
    is_fixed: bool  # it is a mark, a number, an address or a name


class Change(NamedTuple):
    """The words from `first` up to `last` give way to `text`, which starts with a space where a word would."""

    first: int
    last: int
    text: str


class Edit(NamedTuple):
    """In a text, `old` stood from `start` to `end`, and `new` takes its place."""

    start: int
    end: int
    old: str
    new: str


def is_word(text: str) -> bool:
    """Whether it is spelled with letters alone."""
    return text[:1].isalpha() and all(unicodedata.category(c)[0] in "LM" or c in "'’-" for c in text)


def words_of(text: str, start: int, end: int, is_common: Callable[[str], bool]) -> list[Word]:
    """Of the sentence between two places, without the marks that close it. `is_common` judges a lower-case word."""
    words: list[Word] = []
    has_begun = False
    for found in _WORD.finditer(text, start, end):
        word = found[0]
        # A capital shows a name, unless it opens the sentence or is shouted: then the word must be a rare one too.
        may_be_plain = not has_begun or word.isupper() or word.startswith(("I'", "I’"))
        is_name = word != word.lower() and not (may_be_plain and is_common(re.split("['’-]", word.lower())[0]))
        is_spaced = bool(words) and found.start() > words[-1].end
        words.append(Word(word, *found.span(), is_spaced, is_name or not is_word(word)))
        has_begun = has_begun or is_word(word)
    while words and not any(map(str.isalnum, words[-1].text)):
        words.pop()
    return words


def edit_of(change: Change, words: list[Word], text: str) -> Edit:
    """With the spacing and the case that its place asks for."""
    first, last, new = change
    is_spaced, new = new.startswith(" "), new.strip()
    if first == last:
        start = end = words[first - 1].end
        if first < len(words) and words[first].is_spaced and not words[first].is_fixed:
            start = end = words[first].start
            new += " " * is_spaced
        else:
            new = " " * is_spaced + new
    else:
        start, end = words[first].start, words[last - 1].end
        if not new and words[first].is_spaced:
            start = words[first - 1].end
        elif not new and last < len(words):
            end, new = words[last].end, words[last].text  # which may need the capital
        elif first and words[first - 1].end == start and is_word(words[first - 1].text):
            new = " " * is_spaced + new
    old = text[start:end]
    if old.isupper() and len(old) > 1:
        new = new.upper()
    elif old[:1].isupper() and (not first or not old.startswith("I")):
        new = new[:1].upper() + new[1:]
    elif not first and old[:1].islower():
        new = new[:1].lower() + new[1:]
    if words[0].text[0].isupper():
        new = re.sub(r"\bi\b", "I", new)
    return Edit(start, end, old, new)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The edits are in order, and do not overlap."""
    parts, done = [], 0
    for edit in edits:
        parts += [text[done : edit.start], edit.new]
        done = edit.end
    return "".join([*parts, text[done:]])
