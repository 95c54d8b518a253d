"""What one cell of a label column can spell: a name, a number or a list."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+")
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.0*)?")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_QUOTED_ITEMS = re.compile(rf"(?:\s*+(?:{_QUOTED})\s*+,?)++\s*")  # NumPy prints no commas
_MARKS = {0.0: False, 1.0: True, "false": False, "true": True, "no": False, "yes": True}


@lru_cache(maxsize=4096)
def label_key(name: str) -> str | float:
    """What all spellings of a label share. 1 and 1.0 are one label, but 3.1 and 3.10, or 01 and 1, are two."""
    return float(name) if _WHOLE.fullmatch(name) else unicodedata.normalize("NFC", name).casefold()


def as_number(name: str) -> float | None:
    """The finite number that it spells, if any."""
    try:
        number = float(name.replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in name else None


def as_mark(value: Any) -> bool | None:
    """Whether a 0 or 1, or a word for one, says that a label applies."""
    return _MARKS.get(label_key(str(value).strip()))


def is_blank(value: Any) -> bool:
    """Whether the cell is empty."""
    return not value.strip() if isinstance(value, str) else value is None or value != value  # NaN


def as_list(value: Any) -> list[Any] | None:
    """A list, or one as Python, NumPy or JSON writes it into a cell. A word in brackets, such as "[spam]", is none.

    >>> as_list("['late', 'lost, again']"), as_list("[0 1 0]"), as_list("[spam]")
    (['late', 'lost, again'], ['0', '1', '0'], None)
    """
    if not isinstance(value, str):
        return value if isinstance(value, list) else None
    cell = value.strip()
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    inside = cell[1:-1].strip()
    if _QUOTED_ITEMS.fullmatch(inside):
        return [_unquoted(item) for item in re.findall(_QUOTED, inside)]
    items = inside.replace(",", " ").split()
    if not items or (cell[0] == "[" and all(as_number(item) is not None for item in items)):
        return items
    return [item.strip() for item in inside.split(",")] if cell[0] == "[" and "," in inside else None


def _unquoted(item: str) -> str:
    escape = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
    text = escape.sub(lambda found: found[2] or chr(int(found[1], 16)), item[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON writes an emoji in two halves


def names_in(label: Any, several: bool) -> list[str]:
    """The names in a cell. Where there may be several, commas, semicolons and bars part them."""
    values = as_list(label) if several or isinstance(label, list) else [label]
    if values is None:
        values = re.split(r"[,;|]", re.sub(r"^\[(.*)\]$", r"\1", label.strip())) if isinstance(label, str) else [label]
    return [str(value).strip() for value in values if not is_blank(value)]
