"""The rule `known_words`."""

import torch
from torch import Tensor

from ...base import kinds_table
from .rule import DecodingParts, Rule, Step

_LAST_RESORT = -1e4


class KnownWords(Rule):
    """Forbid the tokens that would make a word which the training texts lack."""

    def __init__(self, value: bool, parts: DecodingParts, codes: Tensor) -> None:
        assert parts.lexicon is not None and parts.config.token_kinds is not None
        self.lexicon = parts.lexicon
        self.kinds = kinds_table(parts.config.token_kinds, codes.device)[:-1]

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> bool:
        return parts.lexicon is not None

    @classmethod
    def check(cls, value: bool, parts: DecodingParts) -> None:
        if parts.lexicon is None:
            raise ValueError(
                "known_words needs the list of words that `mlvae train` saves. This model has none, or has been "
                "trained further since."
            )

    def __call__(self, logits: Tensor, step: Step) -> None:
        known = logits[:, : len(self.kinds)]  # tokens that were added later are words of their own
        allowed, is_unfinished = self.lexicon.after(step.sentence.clamp(max=len(self.kinds) - 1), self.kinds)
        # A word that was begun must be finished, even where an earlier rule forbids its only ending.
        known.clamp_(min=torch.where(is_unfinished, _LAST_RESORT, -torch.inf)[:, None].to(known.dtype))
        known.masked_fill_(~allowed, -torch.inf)
