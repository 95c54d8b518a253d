"""How long a text may be, and tokenizing within that."""

import re
from typing import TYPE_CHECKING

from .truncation import count_truncated, encode_truncated

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

MAX_TOKENS = 4096  # a longer text is cut
MAX_CHARACTERS = 2_000_000  # a longer text is refused

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_text(text: str, where: str = "A text") -> str:
    """Refuse a text that is broken, or far beyond a paragraph, before any work goes into it."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{where} has {len(text):,} characters. The limit is {MAX_CHARACTERS:,}: split it up.")
    if not text.isascii() and _SURROGATE.search(text):
        raise ValueError(f"{where} holds half of a character, as when an emoji is cut in two.")
    return text


def tokenize(tokenizer: "PreTrainedTokenizerFast", texts: list[str], pairs: list[str] | None = None) -> list[list[int]]:
    """Each text's ids, cut to the tokenizer's limit with a warning."""
    for text in (*texts, *(pairs or ())):
        check_text(text)
    encodings, truncated = encode_truncated(tokenizer, texts, pairs)
    count_truncated(truncated, tokenizer.model_max_length)
    return [encoding.ids for encoding in encodings]
