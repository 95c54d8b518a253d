"""The rule `known_words`."""

import torch
from torch import Tensor

from ...base import kinds_table
from .rule import Rule, Step, Writer

_LAST_RESORT = -1e4


class KnownWords(Rule):
    """Forbid the tokens that would make a word which the training texts lack."""

    def __init__(self, value: bool, writer: Writer, codes: Tensor) -> None:
        assert writer.lexicon is not None and writer.config.token_kinds is not None
        self.lexicon = writer.lexicon
        self.kinds = kinds_table(writer.config.token_kinds, codes.device)[:-1]

    @classmethod
    def default(cls, writer: Writer, is_greedy: bool) -> bool:
        return writer.lexicon is not None

    @classmethod
    def check(cls, value: bool, writer: Writer) -> None:
        if writer.lexicon is None:
            raise ValueError("known_words needs the list of words that `mlvae train` saves, and this model has none.")

    def __call__(self, logits: Tensor, step: Step) -> None:
        known = logits[:, : len(self.kinds)]  # tokens that were added later are words of their own
        allowed, is_unfinished = self.lexicon.after(step.sentence.clamp(max=len(self.kinds) - 1), self.kinds)
        # A word that was begun must be finished, even where an earlier rule forbids its only ending.
        known.clamp_(min=torch.where(is_unfinished, _LAST_RESORT, -torch.inf)[:, None].to(known.dtype))
        known.masked_fill_(~allowed, -torch.inf)
