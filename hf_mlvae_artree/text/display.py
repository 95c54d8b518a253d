"""What all pictures share: their colours, and text that is safe to draw."""

import re
import unicodedata
from collections.abc import Sequence

# Orange and blue first, which colour-blind readers can tell apart too.
_PALETTE = ("#d55e00", "#0072b2", "#009e73", "#aa4499", "#997700", "#332288", "#cc3355", "#448899")
# An explanation sets one label against another, so two colours serve any number of labels.
AGAINST, FOR = _PALETTE[:2]
_DARKEST_TINT = 0.55  # of the full colour, on which black is still easy to read

_NO_PROSE = ("@", "http", "www.")  # how names and links begin, which are in Latin letters in any language
_RIGHT_TO_LEFT_SHARE = 0.4  # of the words. It is under a half, since such texts borrow more words than they lend.
_DIRECTION_SAMPLE = 2000  # characters


def colours(labels: Sequence[str]) -> dict[str, str]:
    """A colour for each of a few labels."""
    return {printable(label): _PALETTE[index % len(_PALETTE)] for index, label in enumerate(labels)}


def tint(shade: float) -> str:
    """The background of a word whose weight is from -1 to 1: white at 0, and always light enough to read on."""
    colour = FOR if shade > 0 else AGAINST
    amount = _DARKEST_TINT * abs(shade)
    return "#" + bytes(round(255 + amount * (channel - 255)) for channel in bytes.fromhex(colour[1:])).hex()


def printable(text: str) -> str:
    """Replace control characters, which would steer a terminal and which XML forbids."""
    if text.isprintable():
        return text
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in text)


def printable_lines(text: str) -> str:
    """As `printable`, but keep tabs and line breaks."""
    return re.sub(r"[^\n\t]+", lambda part: printable(part[0]), re.sub(r"\r\n?", "\n", text))


def direction(text: str) -> str:
    """Return "rtl" or "ltr", by the script of most words. A browser would go by the first letter alone."""
    kinds = []
    for word in text[:_DIRECTION_SAMPLE].split():
        letters = [letter for letter in word if letter.isalpha()]
        if letters and not word.startswith(_NO_PROSE):
            kinds.append(unicodedata.bidirectional(letters[0]))
    right_to_left = kinds.count("R") + kinds.count("AL")
    return "rtl" if right_to_left and right_to_left >= _RIGHT_TO_LEFT_SHARE * len(kinds) else "ltr"
