"""Make a classifier's tokenizer read some words, phrases and patterns as unknown, and learn nothing from them."""

import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from ..configuration.token_kinds import UNSPACED
from .fields import FIELD_SEPARATOR
from .patterns import safe_pattern
from .private import without_private
from .word_pieces import IGNORED, SPACED_LETTER, UNKNOWN, folded

_PATTERN = re.compile(r"/(?P<body>.+)/(?P<flags>[gimsux]{0,3})", re.DOTALL)
_SPACED_LETTER = re.compile(rf"(?![{UNSPACED}])[^\W_]")  # the same for Python's engine
_FIELD_ON_ITS_LINE = f"\n{FIELD_SEPARATOR}\n"  # so that . and $ stop at a field's end


def ignored_pattern(entry: str) -> str:
    """The regular expression for a word, a phrase or a /pattern/. One that is not safe to run is refused."""
    pattern = _PATTERN.fullmatch(entry)
    if pattern is None:
        return _phrase_pattern(entry)
    if pattern["flags"] not in ("", "i"):  # case never makes a difference
        raise ValueError(f"--ignore {entry} has flags, and only i is known: leave them out.")
    try:
        return safe_pattern(pattern["body"])
    except ValueError as error:
        raise ValueError(f"--ignore {entry} {error}.") from None


def ignored_regex(entries: Sequence[str]) -> str:
    """One regular expression for all the entries. Of those that match at the same place, the longest entry wins."""
    return "|".join(map(ignored_pattern, sorted(entries, key=len, reverse=True)))


def ignore_in(tokenizer: Tokenizer, settings: dict[str, Any], entries: Sequence[str]) -> None:
    """Change a word-piece tokenizer, and the settings of its tokenizer_config.json, in place."""
    if tokenizer.encode(IGNORED, add_special_tokens=False).tokens != [UNKNOWN]:
        raise ValueError("--ignore needs a model whose tokenizer `artree train` has made.")
    steps = [
        normalizers.Replace(FIELD_SEPARATOR, _FIELD_ON_ITS_LINE),
        normalizers.Replace(Regex(ignored_regex(entries)), f" {IGNORED} "),
    ]
    tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer, *steps])
    settings["splits_at_spaces"] = False


def without_ignored(texts: list[str], entries: Sequence[str]) -> list[str]:
    """The texts from which tokens and pairs may be learned, with a line break in place of each ignored passage.

    With entries, what may be private goes too, since the rest of an address that lost a part could not be told later.
    """
    if not entries:
        return texts
    splitter = pre_tokenizers.Split(Regex(ignored_regex(entries)), "removed", invert=True)
    read = (folded(text).replace(FIELD_SEPARATOR, _FIELD_ON_ITS_LINE) for text in texts)
    return [without_private(text, [span for _, span in splitter.pre_tokenize_str(text)]) for text in read]


def _phrase_pattern(phrase: str) -> str:
    """It matches whole words, with any white space between them."""
    words = folded(phrase).split()
    if not words:
        raise ValueError("--ignore needs a word, a phrase or a /pattern/.")
    before = f"(?<!{SPACED_LETTER})" if _SPACED_LETTER.match(words[0][0]) else ""
    after = f"(?!{SPACED_LETTER})" if _SPACED_LETTER.match(words[-1][-1]) else ""
    return before + "(?i:" + r"\s+".join(map(re.escape, words)) + ")" + after
