"""Write any value that a row can hold as one line of valid JSON."""

import json
import math
import re
from typing import Any

# Half of a character has no UTF-8 spelling, and a control character would steer a terminal.
_ESCAPED = re.compile(r"[\x80-\x9f\ud800-\udfff]")


def to_json(value: Any) -> str:
    """NaN and the infinities become null, NumPy's values become Python's, and dates and bytes become strings.

    >>> to_json({"text": "Très bien", "stars": float("nan")})
    '{"text": "Très bien", "stars": null}'
    """
    try:
        line = _encode(value)
    except (ValueError, TypeError):  # a number or a key that JSON lacks
        line = _encode(_valid(value))
    return line if line.isascii() else _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)  # pandas' missing values


def _valid(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key if isinstance(key, int | None) else str(key): _valid(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_valid(item) for item in value]
    return value if isinstance(value, str | int | None) else _valid(_plain(value))


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, default=_plain).encode
