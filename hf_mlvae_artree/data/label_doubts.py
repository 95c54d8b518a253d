"""Tell the task from a column of labels, and refuse a column that could mean two things."""

import re
from collections.abc import Mapping

from ..configuration.names import REGRESSION, SINGLE
from .label_cells import DECIMAL_COMMA, as_number, label_key, names_in

Places = Mapping[str, str]  # each label, and where it first stands

_MISSING = re.compile(r"n[./]?a\.?|<na>|nan|null|none|nil|missing|[+-]?inf|\\n|[-–—?.]+|#[a-z/0]+[!?]|#n/a", re.I)
_CODE = re.compile(r"\d+(\.\d+)*[a-z]?", re.I)  # such as 3.2.1 or 4b


def task_of(places: Places) -> str:
    """Of single labels: numbers that are not all whole mean regression, and anything else means classes."""
    numbers = {name: number for name in places if (number := as_number(name)) is not None}
    words = [name for name in places if name not in numbers]
    has_fractions = not all(map(float.is_integer, numbers.values()))
    if not words:
        if has_fractions:
            _check_for_codes(numbers, places)
        return REGRESSION if has_fractions else SINGLE
    commas = [name for name in words if DECIMAL_COMMA.fullmatch(name)]
    others = [name for name in words if not DECIMAL_COMMA.fullmatch(name)]
    if not others:
        raise ValueError(
            f"{places[commas[0]]}: the label {commas[0]!r} holds a comma. Give --task regression if that is a decimal "
            "comma, --task multi-label if it parts labels, or --task single-label if this is a class's name."
        )
    is_mostly_numbers = (has_fractions or commas) and len(others) < len(places) / 2
    if (len(others) < len(places) and all(map(_MISSING.fullmatch, others))) or (
        is_mostly_numbers and not any(map(_CODE.fullmatch, others))
    ):
        raise ValueError(
            f"{places[others[0]]}: the label is {others[0]!r}, among labels that are numbers. "
            "Fill it in or empty the cell, or give --task single-label to make it a class."
        )
    _check_for_lists(words, places)
    return SINGLE


def check_lists(places: Places) -> None:
    """Lists must name labels, and not hold a probability for each."""
    numbers = {name: as_number(name) for name in places}
    if all(number is not None and 0 <= number <= 1 for number in numbers.values()):
        for name, number in numbers.items():
            if number not in (0, 1):
                raise ValueError(f"{places[name]}: the label holds {name}. List names, or a 0 or 1 for each label.")


def _check_for_lists(words: list[str], places: Places) -> None:
    keys = set(map(label_key, places))
    for name in words:
        if len(parts := names_in(name, several=True)) > 1 and keys.intersection(map(label_key, parts)):
            raise ValueError(
                f"{places[name]}: the label {name!r} holds another label. "
                "Give --task multi-label if it is a list, or --task single-label if it is one class."
            )


def _check_for_codes(numbers: dict[str, float], places: Places) -> None:
    first: dict[float, str] = {}
    for name, number in numbers.items():
        if not number.is_integer() and first.setdefault(number, name) != name:
            raise ValueError(
                f"{places[name]}: the labels {first[number]!r} and {name!r} are one number. "
                "Give --task regression if that is meant, or --task single-label if they are the codes of classes."
            )
