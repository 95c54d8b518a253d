"""Keep access tokens and passwords out of whatever is printed or saved."""

import os
import re

_SECRET_SHAPES = re.compile(r"\b(?:hf|api_org)_[A-Za-z0-9]{20,}|(?<=://)[^/\s@]+(?=@)|(?<=token=)[^\s&'\"]+", re.I)
_SHORTEST = 6  # a shorter one would blot out ordinary words

_known: set[str] = set()


def keep_secret(secret: str | None) -> None:
    """From now on `redacted` takes this out too, whatever its shape."""
    _known.update(part for part in (secret or "").split() if len(part) >= _SHORTEST)


def redacted(text: str) -> str:
    """The text with *** for each known secret, each Hub token and each password in a URL."""
    keep_secret(os.environ.get("HF_TOKEN"))
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _SECRET_SHAPES.sub("***", text)
