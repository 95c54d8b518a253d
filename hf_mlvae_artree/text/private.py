"""Find what may be a secret in a text, so that no vocabulary, pair or list of words is learned from it."""

import re
import unicodedata

_LONG_NUMBER = r"(?<!\d)\d(?:[\s\-‐–./,()]{0,2}\d){5,}"  # six digits or more, also in groups, as on a card
_CHUNK = re.compile(r"[^\s\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff]{5,}")  # some scripts have no spaces
_ADDRESS = re.compile(r".@[^@]{1,64}\.\w|://|www\.|\w\.[a-z]{2,6}/|\w\.(?:com|org|net|edu|gov|io)\b", re.IGNORECASE)
_ADDRESS_MARKS = re.compile(r"[@.:]")
_DIGIT = re.compile(r"\d")
_SHORTEST_CODE = 8


def without_private(text: str) -> str:
    """Put a line break in place of each long number, mail or web address, and code of eight or more letters and digits.

    >>> without_private("Card 4111 1111 1111 1111, password Tr0ub4dor&3 or ann.lee@example.org in 2024").split()
    ['Card', ',', 'password', 'or', 'in', '2024']
    """
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)
    return re.sub(_LONG_NUMBER, "\n", _CHUNK.sub(_blank_if_private, text))


def _blank_if_private(found: re.Match[str]) -> str:
    chunk = found[0]
    if chunk.isalpha():
        return chunk
    is_code = _DIGIT.search(chunk) and any(map(str.isalpha, chunk)) and sum(map(str.isalnum, chunk)) >= _SHORTEST_CODE
    return "\n" if is_code or (_ADDRESS_MARKS.search(chunk) and _ADDRESS.search(chunk)) else chunk
