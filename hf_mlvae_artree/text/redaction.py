"""Keep access tokens and passwords out of whatever is printed or saved."""

import os
import re

_SECRET_SHAPES = re.compile(r"\b(?:hf|api_org)_[A-Za-z0-9]{20,}|(?<=://)[^/\s@]+(?=@)|(?<=token=)[^\s&'\"]+", re.I)
_SHORTEST = 6  # a shorter token would blot out ordinary words


def redacted(text: str) -> str:
    """The text with *** for the value of HF_TOKEN, for each Hub token and for each password in a URL."""
    token = os.environ.get("HF_TOKEN", "").strip()
    if len(token) >= _SHORTEST:
        text = text.replace(token, "***")
    return _SECRET_SHAPES.sub("***", text)
