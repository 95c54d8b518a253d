"""Tell when two texts are copies of each other, so that none is scored by a model that trained on the other."""

import re
import unicodedata

# Soft hyphens, zero-width marks, and the dot that a Turkish capital İ leaves when it is folded.
_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff\ufe0f\u0307]")


def copy_key(text: str) -> str:
    """What all copies of a text share, whatever their case, spacing or Unicode form.

    >>> copy_key("Café  au lait !") == copy_key("CAFE\u0301 au Lait!")
    True
    """
    if not text.isascii():
        text = _UNSEEN.sub("", unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).upper().casefold()))
    return "".join(text.lower().split())
