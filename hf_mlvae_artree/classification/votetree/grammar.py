"""The frozen grammar of English negation and contrast, as a vote-tree's taps.

Each line of its table gives some tokens a score, and the factors of their left and right subtrees. A word scales its
neighbours up to the next word with a higher score, so commas and pronouns end what "not" turns over. No
two lines have the same score, since rounding would then decide which word stands higher.
"""

import numpy as np

from ...configuration.votes import NEIGHBOURS, TAPS, VoteConstants
from ...starters import ENGLISH_TABLE

_CANCELLING = ("only", "just")  # the right factor of the word before, as in "not only"


def grammar_taps(tokens: list[str], constants: VoteConstants, strength: float) -> np.ndarray:
    """(tokens, taps). At `strength` 0 every factor is 1, and at 1 each is as in the table."""
    taps, ids = np.zeros((len(tokens), TAPS), np.float32), {token: index for index, token in enumerate(tokens)}
    for line in (ENGLISH_TABLE / "grammar.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        score, left, right, *words = line.split()
        changes = strength * (np.array([float(left), float(right)]) - 1)
        # The inverse of the formula, in which a word's neighbours let half of its pull through.
        own = [float(score) - constants.scaler_lift * np.abs(changes).sum(), *2 * np.arctanh(changes / 2)]
        taps[[ids[word] for word in words if word in ids], :3] = own
    taps[[ids[word] for word in _CANCELLING if word in ids], 3 * (1 + NEIGHBOURS.index(1)) + 2] = -20
    return taps
