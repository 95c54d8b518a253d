"""What all pictures share: their colours, and text that is safe to draw."""

import unicodedata
from collections.abc import Sequence

# Orange and blue first, which colour-blind readers can tell apart too.
_PALETTE = ("#d55e00", "#0072b2", "#009e73", "#aa4499", "#997700", "#332288", "#cc3355", "#448899")
_PLAIN = "#666666"
# An explanation sets one label against another, so two colours serve any number of labels.
AGAINST, FOR = _PALETTE[:2]


def colours(labels: Sequence[str]) -> dict[str, str]:
    """A colour for each of a few labels."""
    return {printable(label): _PALETTE[index % len(_PALETTE)] for index, label in enumerate(labels)} | {"": _PLAIN}


def tint(shade: float) -> str:
    """The background of a word whose weight is from -1 to 1: white at 0, and always light enough to read on."""
    colour, amount = bytes.fromhex((FOR if shade > 0 else AGAINST)[1:]), 0.55 * abs(shade)
    return "#" + bytes(round(255 + amount * (channel - 255)) for channel in colour).hex()


def printable(text: str) -> str:
    """Replace control characters, which would steer a terminal and which XML forbids."""
    if text.isprintable():
        return text
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in text)
