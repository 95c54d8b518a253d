"""The constants of a vote-tree. They are saved with it, so older models differ from new ones in data, not in code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

VOTE_TREE = "vote-tree"

NEIGHBOURS = (2, 1, -1, -2)  # the words that bear on a word's score and factors, by how far they stand after it
TAPS = 3 * (1 + len(NEIGHBOURS))  # what a token adds to the score and two factors of its word, and of each neighbour
SCALER_WIDTH = 32  # ReLU units between a token's embedding and its learned taps
LAYER_WEIGHTS = (0.5, 0.87)  # of a backbone's middle layer and its last, which make a unit vector
LEAST_STATE_LENGTH = 1e-3  # by which a centred state is divided, so that the centre itself gives zeros
PAIR_BASE = 2**24  # a pair of tokens has the key first * PAIR_BASE + second
TIE_BREAK = 2.0**-21  # a shown score grows by this share for each word below it, so that no rounding turns the tree

_OF_FORMAT_5 = ("polarity", "window_tokens", "window_start", "window_end")


class VoteConstants(NamedTuple):
    """A config's `vote_constants`. The defaults are those of a model that was saved without any."""

    snap: float = 0.1  # a factor this near to 1 is 1
    most_factor: float = 4.0  # that a word's ancestors may give it together
    most_score: float = 15.0
    scaler_lift: float = 2.0  # of a word's score, for each unit by which its factors differ from 1
    longest_run: int = 64  # words in one tree. A longer sentence is cut into runs of this length.
    damping: float = 0.0  # a token that stands k times in a field counts k / (1 + damping * (k - 1)) times
    extra_length: float = 0.0  # words added to each field's length, so that a word alone cannot be sure
    silent_token: int = -1  # stands for what is unknown or ignored. It has no vote, no length and no pairs.
    separators: Sequence[int] = ()  # the tokens that begin the next field
    field_weights: Sequence[float] = (1.0,)
    has_grammar: bool = False  # whether the model has a frozen table of taps
    # A unit vector over the labels, from the negative ones to the positive. A negative factor mirrors a vote along it,
    # so "not good" is as far from neutral as "good". Without one, the whole vote changes its sign.
    polarity: Sequence[float] = ()
    # A backbone reads each field in windows of at most so many tokens, between these, which hold its prompt.
    window_tokens: int = 0
    window_start: Sequence[int] = ()
    window_end: Sequence[int] = ()

    @classmethod
    def of(cls, config: Any) -> "VoteConstants":
        """Those of a config, or of its fields as attributes."""
        return cls(**getattr(config, "vote_constants", None) or {})

    def as_setting(self) -> dict[str, Any]:
        """As a config holds them, with lists for sequences. Those of format 5 stand there only if they are used."""
        values = {name: list(value) if isinstance(value, Sequence) else value for name, value in self._asdict().items()}
        return {name: value for name, value in values.items() if value or name not in _OF_FORMAT_5}

    @classmethod
    def new(cls, unknown_token: int | None) -> "VoteConstants":
        """Those of a new model whose tokenizer has this unknown token."""
        return cls(snap=0.2, damping=0.7, extra_length=2.0, silent_token=-1 if unknown_token is None else unknown_token)


def needed_format(config: Any) -> int:
    """The oldest format that holds all of a classifier's config, or of its fields as attributes."""
    fields = vars(config)
    constants = fields.get("vote_constants") or {}
    if any(name in constants for name in _OF_FORMAT_5):
        needed = 5
    elif constants or fields.get("fields") or fields.get("thresholds") or fields.get("label_type", "str") != "str":
        needed = 4
    elif config.encoder_type == VOTE_TREE or (config.encoder_type == "ar-forest" and config.join_sentence_ends):
        needed = 2
    else:
        needed = 1
    return max(needed, fields.get("format_version", 1))
