"""What a classifier's runtime reads and gives, and how a user's inputs become its strings."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.rows import listed
from ..text.fields import FIELD_SEPARATOR, join_fields

if TYPE_CHECKING:
    from ..data.source import Source


class InputForm(NamedTuple):
    """What a model takes: one text, a pair of texts, or a text with named fields."""

    takes_pairs: bool
    fields: tuple[str, ...]

    @classmethod
    def of_model(cls, config: Any) -> "InputForm":
        """The form that the model was trained on."""
        return cls(getattr(config, "sentence_pairs", False), tuple(getattr(config, "fields", None) or ()))

    @property
    def size(self) -> int:
        """How many texts make one input."""
        return max(len(self.fields), 1) + self.takes_pairs

    def items(self, inputs: Any) -> Iterable[Any]:
        """The inputs one by one, from a single one, a DataFrame, or any iterable such as an array or a column."""
        if isinstance(inputs, str | Mapping):
            return [inputs]
        if not hasattr(inputs, "columns"):
            return inputs
        if self.size == 1:
            raise ValueError('Pass one column of the DataFrame, as in frame["text"].')
        return (dict(zip(inputs.columns, row, strict=True)) for row in inputs.itertuples(index=False))

    def strings(self, item: Any) -> tuple[str, ...]:
        """An input's text, with any fields joined, and for a pair its second text."""
        if isinstance(item, Mapping):
            self._check_pairs("text_pair" in item and not (self.fields and not self.takes_pairs))
            first = [_cell(item, name) for name in self.fields] or [item.get("text")]
            parts = [*first, *([item["text_pair"]] if self.takes_pairs else [])]
        elif isinstance(item, tuple) or (isinstance(item, list | np.ndarray) and self.size > 1):
            parts = list(item)
        else:  # the fields may be joined already
            parts = _text(item).split(FIELD_SEPARATOR) if self.fields else [item]
        if not self.fields:
            self._check_pairs(len(parts) > 1)
        if len(parts) != self.size:
            raise ValueError(
                f"This model reads {listed(self.fields or ('text', 'text_pair'))}: give a dict with those keys for "
                "each input, or a DataFrame with those columns."
            )
        if not self.fields:
            return tuple(map(_text, parts))
        count = len(self.fields)
        return (join_fields(map(_field, parts[:count])), *map(_text, parts[count:]))

    def reading(self, source: "Source") -> "Source":
        """The source with the model's fields as its text columns, unless it names as many others."""
        named = [name.strip().lower() for name in source.text_column.split(",")] if source.text_column else []
        if self.fields and (not named or sorted(named) == sorted(name.strip().lower() for name in self.fields)):
            return replace(source, text_column=",".join(self.fields))
        if len(source.fields) != len(self.fields):
            wanted = f"{len(self.fields)} text columns, {listed(self.fields)}" if self.fields else "one text column"
            raise ValueError(f"This model reads {wanted}, and --text-column names {len(source.fields) or 1}.")
        return source

    def _check_pairs(self, has_pairs: bool) -> None:
        """A pair read as one text, or a text read as half a pair, would give a wrong answer without an error."""
        if self.takes_pairs and not has_pairs:
            raise ValueError("This model classifies pairs of texts: give the second too, as with --pair-column.")
        if has_pairs and not self.takes_pairs:
            raise ValueError("This model classifies single texts, not pairs: choose one column with --text-column.")


class Outputs(NamedTuple):
    """What a runtime gives for some texts."""

    logits: np.ndarray  # (texts, labels)
    word_counts: np.ndarray
    is_truncated: np.ndarray
    states: np.ndarray | None = None  # (texts, width), of a vote-tree on a backbone


class TokenIds(NamedTuple):
    """The tokens of some texts, end to end."""

    text: np.ndarray  # of each token
    ids: np.ndarray


def is_invisible(text: str) -> bool:
    """Whether the text holds only white space, and characters that show nothing, such as a zero-width space."""
    return not text[:1].isalnum() and all(unicodedata.category(c) in ("Cc", "Cf", "Zs", "Zl", "Zp") for c in text)


def _cell(row: Mapping[Any, Any], field: str) -> Any:
    """Names match in any letter case, as a file's columns do."""
    for key in (field, *(key for key in row if str(key).strip().lower() == field.strip().lower())):
        if key in row:
            return row[key]
    raise ValueError(f"This model reads the field {field!r}, and an input has only {listed(map(str, row))}.")


def _field(value: Any) -> str:
    """A field may be missing, or be a number such as a product's."""
    is_number = isinstance(value, int | float | np.number) and value == value
    return "" if value is None else str(value) if is_number else _text(value)


def _text(value: Any) -> str:
    """pandas reads an empty cell as NaN or NA."""
    if (isinstance(value, float) and value != value) or type(value).__name__ == "NAType":
        return ""
    if not isinstance(value, str):
        raise ValueError(f"A text must be a string, and one is {repr(value)[:60]}.")
    return str(value)
