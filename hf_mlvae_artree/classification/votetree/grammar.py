"""The frozen grammar of English negation and contrast, as a vote-tree's taps.

Each line of its table gives some tokens a score, and the factors of their left and right subtrees. A word scales its
neighbours up to the next word with a higher score, so commas and pronouns end what "not" turns over. No two lines have
the same score, since rounding would then decide which word stands higher.
"""

import numpy as np

from ...configuration.votes import NEIGHBOURS, SCALER_WIDTH, TAPS
from ...starters import ENGLISH_TABLE
from .model import VoteModel
from .vocabulary import spellings

_CANCELLING = ("only", "just")  # these undo the right factor of the word before, as in "not only"
_SHUT = -20.0  # a logit at which the gate on a factor lets nothing through


def with_grammar(model: VoteModel, polarity: list[float], seed: int) -> VoteModel:
    """A model without factors, with those of the grammar. `polarity` is as in `VoteConstants`."""
    tokens, width = spellings(model.tokenizer), model.config.embedding_size
    ids = {token: index for index, token in enumerate(tokens)}
    taps = np.zeros((len(tokens), TAPS), np.float32)
    for line in (ENGLISH_TABLE / "grammar.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        score, left, right, *words = line.split()
        changes = np.array([float(left), float(right)]) - 1
        # The inverse of the formula, in which the gate lets half through.
        own = [float(score) - model.constants.scaler_lift * np.abs(changes).sum(), *2 * np.arctanh(changes / 2)]
        taps[[ids[word] for word in words if word in ids], :3] = own
    right_factor_of_the_word_before = 3 * (1 + NEIGHBOURS.index(1)) + 2
    taps[[ids[word] for word in _CANCELLING if word in ids], right_factor_of_the_word_before] = _SHUT

    # The learned taps start at zero, behind a random layer, so that `Trainer` can go on from here.
    layer = np.random.default_rng(seed).uniform(-1, 1, (SCALER_WIDTH, width)) / width**0.5
    arrays = {
        "scaler.grammar": taps,
        "scaler.trust": np.ones(len(tokens), np.float32),
        "scaler.hidden.weight": layer.astype(np.float32),
        "scaler.hidden.bias": np.zeros(SCALER_WIDTH, np.float32),
        "scaler.taps.weight": np.zeros((TAPS, SCALER_WIDTH), np.float32),
        "scaler.taps.bias": np.zeros(TAPS, np.float32),
    }
    return model.with_arrays(arrays).with_config(use_factors=True).with_constants(has_grammar=True, polarity=polarity)
