"""What one cell of a label column can spell: a name, a number or a list."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+")
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.0*)?")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED}))++\s*\]")  # printed without commas
_STRONG_SEPARATOR = re.compile(r"[;|\n]")  # beside one of these, a comma belongs to a label's name
_HASH = r"(?<=\S)#(?=\w)"  # doccano's separator
_MARKS = {0.0: False, 1.0: True, "false": False, "true": True, "no": False, "yes": True}


@lru_cache(maxsize=4096)
def label_key(name: str) -> str | float:
    """What all spellings of a label share. Case, spacing, Unicode form and a final full stop make no new label.

    1 and 1.0 are one label, but 3.1 and 3.10, or 01 and 1, are two.
    """
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return float(name) if _WHOLE.fullmatch(name) else re.sub(r"(?<=[^\W\d])\.$|[\u00ad\u200b\ufeff]", "", name)


def as_number(name: str) -> float | None:
    """The finite number that a label spells, if any."""
    try:
        number = float(name.replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in name else None


def as_id(name: str) -> int | None:
    """The whole number that a label spells, if any. False is 0, and true is 1."""
    number = {"false": 0.0, "true": 1.0}.get(name.lower(), as_number(name))
    return int(number) if number is not None and number.is_integer() else None


def as_mark(value: Any) -> bool | None:
    """Whether a 0 or 1, or a word for one, says that a label applies. None for any other value."""
    return _MARKS.get(label_key(str(value).strip()))


def is_blank(value: Any) -> bool:
    """Whether the cell is empty."""
    return not value.strip() if isinstance(value, str) else value is None or value != value  # NaN


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, also one that Python, NumPy, JSON or a labelling tool wrote into a cell. Otherwise None.

    >>> as_list("['late', 'lost, again']"), as_list("[0 1 0]"), as_list("[spam]")
    (['late', 'lost, again'], ['0', '1', '0'], None)
    >>> as_list('{"choices": ["late"]}'), as_list({"late": 0.0, "lost": 1.0})
    (['late'], ['lost'])
    """
    if isinstance(value, str):
        cell = value.strip()
        value = _parsed(cell) if cell[:1] + cell[-1:] in ("[]", "()", "{}") else None
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if isinstance(value.get("choices"), list):  # Label Studio's
        return value["choices"]
    marks = {name: mark is not None and as_mark(mark) for name, mark in value.items()}  # spaCy's
    return [value] if None in marks.values() else [name for name, mark in marks.items() if mark]


def has_strong_separator(label: Any) -> bool:
    """Whether the cell holds a line break, a bar or a semicolon."""
    return isinstance(label, str) and _STRONG_SEPARATOR.search(label.strip()) is not None


def names_in(label: Any, several: bool, keeps_commas: bool = False) -> list[str]:
    """The names in a cell. Where there may be several, a list is read as one, and separators part a string.

    >>> names_in("late, lost", several=True), names_in("Goods (size, colour); Delivery", several=True)
    (['late', 'lost'], ['Goods (size, colour)', 'Delivery'])
    """
    if not isinstance(label, str):
        items = as_list(label)
        items = [label] if items is None else items
    elif not several:
        items = [label]
    else:
        items = as_list(label)
        if items is None:
            separator = _STRONG_SEPARATOR.pattern if keeps_commas or has_strong_separator(label) else ","
            items = re.split(f"{separator}|{_HASH}", re.sub(r"^[\[{](.*)[]}]$", r"\1", label.strip()))
    return [str(item).strip() for item in items if not is_blank(item)]


@lru_cache(maxsize=4096)
def _parsed(cell: str) -> Any:
    inside = cell[1:-1].strip()
    items = inside.replace(",", " ").split()
    if not items or (cell[0] == "[" and all(as_number(item) is not None for item in items)):
        return items
    code = f"[{','.join(re.findall(_QUOTED, cell))}]" if _NUMPY_LIST.fullmatch(cell) else cell
    for parse in (json.loads, ast.literal_eval) if re.search("['\"]", code) else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):  # Python's, about an odd backslash
                value = parse(code)
            return sorted(value, key=str) if isinstance(value, set | tuple) else value
    return [item.strip() for item in inside.split(",")] if cell[0] != "(" and "," in inside else None
