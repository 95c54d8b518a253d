"""A text with several fields, such as a title and a body, is one string in which a control character parts them."""

from collections.abc import Iterable

FIELD_SEPARATOR = "\x1f"  # ASCII's unit separator, which `str.strip` and `str.split` take for white space


def join_fields(fields: Iterable[str]) -> str:
    """A separator inside a field becomes a space, so each field keeps its length."""
    return FIELD_SEPARATOR.join(field.replace(FIELD_SEPARATOR, " ") for field in fields)
