"""Find what may be a secret in a text, so that no vocabulary, pair or list of words is learned from it."""

import re
import unicodedata
from collections.abc import Iterable

from ..configuration.token_kinds import UNSPACED
from .fields import FIELD_SEPARATOR

_SHORTEST_CODE = 8
_LONG_NUMBER = re.compile(rf"\d(?:(?:[^\w{FIELD_SEPARATOR}]|_){{0,3}}+\d){{5,}}")  # also in groups, as on a card
# A chunk ends at a space, or at a letter of a script that has no spaces, with its punctuation and half-width forms.
_INSIDE = rf"[^\s{UNSPACED}\u3000-\u303f\uff66-\uff9f]"
_SPACED_AT = rf"{_INSIDE}++ (?:@|\[at\]|\(at\)) (?={_INSIDE}{{1,64}}\.\w)"
_CHUNK = re.compile(rf"(?<!{_INSIDE})(?:{_SPACED_AT}|(?={_INSIDE}*?[\d@.:＠．：])){_INSIDE}++")
_ADDRESS = re.compile(
    r"\w@\w|@[\w-]{1,63}\.\w|[\[(]at[\])]| @ |://|\bwww\.|\w\.[a-z]{2,6}/|\d\.\d{1,3}\.\d{1,3}\.\d"
    r"|\w\.(?:com|org|net|edu|gov|info|biz|io|eu|uk|de|fr|nl|ch|pl|ru|cn|jp|kr|br|au|ca|tr|vn)\b",
    re.IGNORECASE,
)


def without_private(text: str, other_spans: Iterable[tuple[int, int]] = ()) -> str:
    """Put a line break in place of each secret and of `other_spans`, and leave the rest of the text as it is.

    The secrets are numbers of six or more digits, mail and web addresses, and codes that mix eight or more letters and
    digits.

    >>> without_private("Card 4111 1111 1111 1111, password Tr0ub4dor&3 or ann.lee@example.org in 2024").split()
    ['Card', ',', 'password', 'or', 'in', '2024']
    """
    secrets = [found.span() for found in _CHUNK.finditer(text) if _is_private(found[0])]
    secrets += [found.span() for found in _LONG_NUMBER.finditer(text)]
    kept, done = [], 0
    for start, end in sorted([*secrets, *other_spans]):
        if start >= done:
            kept.append(text[done:start])
        done = max(done, end)
    return "\n".join([*kept, text[done:]])


def _is_private(chunk: str) -> bool:
    if not chunk.isascii():  # full-width letters, and invisible marks such as a soft hyphen, hide nothing
        chunk = "".join(unicodedata.normalize("NFKC", c) for c in chunk if unicodedata.category(c) != "Cf")
    if any(map(str.isdigit, chunk)) and any(map(str.isalpha, chunk)) and sum(map(str.isalnum, chunk)) >= _SHORTEST_CODE:
        return True
    return _ADDRESS.search(chunk) is not None
