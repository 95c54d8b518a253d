"""Spell a text in capitals or in Title Case as the training texts would have, so that it gets their tokens."""

import re
from functools import cache, lru_cache

from transformers import PreTrainedTokenizerFast

from ..configuration.sentence_ends import END_MARKS

_WORD = re.compile(rf"(\A\W*|[{END_MARKS}]\s+)?([^\W\d_]+)")  # and what stands before it, if that opens a sentence
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")  # a title leaves shorter words in lower case
_CAPITALISED_SHARE = 0.8  # of those, from which a text counts as Title Case


def recased(text: str, tokenizer: PreTrainedTokenizerFast) -> str:
    """The text with each word in its commonest case, if nearly all its words have a capital. Else it is unchanged."""
    capitals = [word[0].isupper() for word in _LONG_WORD.findall(text)]
    if not (text.isupper() or (len(capitals) > 1 and sum(capitals) >= _CAPITALISED_SHARE * len(capitals))):
        return text
    whole_words = _whole_words(tokenizer)

    @cache
    def pieces(word: str) -> int:
        return len(tokenizer.backend_tokenizer.encode(f"A {word}"))

    def respell(found: re.Match[str]) -> str:
        opening, typed = found.groups()
        word = whole_words.get(typed.lower()) or min(typed.lower(), typed.title(), typed, key=pieces)
        return word if opening is None else opening + min(word[0].upper() + word[1:], word, key=pieces)

    return _WORD.sub(respell, text)


@lru_cache(maxsize=4)
def _whole_words(tokenizer: PreTrainedTokenizerFast) -> dict[str, str]:
    """The commonest spelling of each word that is one token. BPE gives commoner tokens lower ids."""
    spellings = tokenizer.backend_tokenizer.decode_batch([[token] for token in reversed(range(len(tokenizer)))])
    return {spelling[1:].lower(): spelling[1:] for spelling in spellings if spelling.startswith(" ")}
