"""How long a text may be, and tokenizing within that."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Encoding
    from transformers import PreTrainedTokenizerFast

logger = logging.getLogger(__name__)

MAX_TOKENS = 4096  # a longer text is truncated
MAX_CHARACTERS = 2_000_000  # a longer text is refused

_SPARE_TOKENS = 64  # read past the limit, so that a word which is cut in two is not among those that stay
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_text(text: str, where: str = "A text") -> str:
    """Refuse a text that is broken, or far beyond a paragraph, before any work goes into it."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{where} has {len(text):,} characters. The limit is {MAX_CHARACTERS:,}: split it up.")
    if not text.isascii() and _SURROGATE.search(text):
        raise ValueError(f"{where} holds half of a character, as when an emoji is cut in two.")
    return text


@contextmanager
def naming_panics() -> Iterator[None]:
    """Turn a panic of `tokenizers`, which `except Exception` would miss, into a `ValueError`."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # its class cannot be imported
            raise
        raise ValueError(
            f"The model's tokenizer gave up on a text ({error}). If it was trained with an --ignore pattern, that is "
            "too slow for this text: train it again with a simpler one."
        ) from None


def encode_truncated(
    tokenizer: "PreTrainedTokenizerFast", texts: list[str], pairs: list[str] | None = None
) -> tuple[list["Encoding"], list[bool]]:
    """Check and tokenize the texts. Returns each one's encoding, and whether it lost tokens. Logs nothing."""
    if not texts:
        return [], []
    sides = [texts] if pairs is None else [texts, pairs]
    with naming_panics():
        beginnings = [[_beginning(tokenizer, check_text(text)) for text in side] for side in sides]
        encodings = tokenizer(*beginnings, truncation=True, return_attention_mask=False).encodings
    return encodings, [bool(encoding.overflowing) for encoding in encodings]


def warn_of_truncation(truncated: int, total: int, limit: int) -> None:
    """Say how many of `total` texts were truncated to `limit` tokens, if any were. Call it once for a whole job."""
    if truncated:
        logger.warning(f"{truncated:,} of {total:,} texts were truncated to {limit:,} tokens.")


def tokenize(tokenizer: "PreTrainedTokenizerFast", texts: list[str], pairs: list[str] | None = None) -> list[list[int]]:
    """Each text's ids, with a warning if some were truncated. A job in batches uses `encode_truncated` instead."""
    encodings, is_truncated = encode_truncated(tokenizer, texts, pairs)
    warn_of_truncation(sum(is_truncated), len(texts), tokenizer.model_max_length)
    return [encoding.ids for encoding in encodings]


def _beginning(tokenizer: "PreTrainedTokenizerFast", text: str) -> str:
    """Enough to pass the limit. A tokenizer keeps all that overflows, and of a pair every combination of its parts."""
    enough = tokenizer.model_max_length + _SPARE_TOKENS
    size = 4 * enough
    while size < len(text) and tokenizer.truncation_side == "right":
        (encoding,) = tokenizer(text[:size], add_special_tokens=False, verbose=False).encodings
        if len(encoding) > enough:
            return text[: encoding.offsets[enough][1]]
        size *= 4
    return text
