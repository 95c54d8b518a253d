"""The constants of a vote-tree. They are saved with it, so older models differ from new ones in data, not in code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

VOTE_TREE = "vote-tree"

NEIGHBOURS = (2, 1, -1, -2)  # the words that bear on a word's score and factors, by how far they stand after it
TAPS = 3 * (1 + len(NEIGHBOURS))  # what a token adds to the score and two factors of its word, and of each neighbour
PAIR_BASE = 2**24  # a pair of tokens has the key first * PAIR_BASE + second
TIE_BREAK = 2.0**-21  # a shown score grows by this share for each word below it, so that no rounding turns the tree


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

    @classmethod
    def of(cls, config: Any) -> "VoteConstants":
        """Those of a config, or of its fields as attributes."""
        return cls(**getattr(config, "vote_constants", None) or {})

    def as_setting(self) -> dict[str, Any]:
        """As a config holds them, with lists for sequences."""
        return self._asdict() | {"separators": list(self.separators), "field_weights": list(self.field_weights)}

    @classmethod
    def new(cls, unknown_token: int | None) -> "VoteConstants":
        """Those of a new model whose tokenizer has this unknown token."""
        return cls(snap=0.2, damping=0.7, extra_length=2.0, silent_token=-1 if unknown_token is None else unknown_token)
