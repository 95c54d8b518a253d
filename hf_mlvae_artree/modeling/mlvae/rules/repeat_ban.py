"""The rule `repeat_ban`."""

import torch
from torch import Tensor

from .rule import DecodingParts, Rule, Step


class RepeatBan(Rule):
    """Forbid the token that would repeat a run of this many tokens within the sentence, which is how a loop starts."""

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> int:
        return 0 if is_greedy else 3

    def __call__(self, logits: Tensor, step: Step) -> None:
        ban_repeats(logits, step.sentence, step.sentence, self.value)


def ban_repeats(logits: Tensor, source: Tensor, sentence: Tensor, size: int) -> None:
    """Forbid the tokens with which each row's sentence would end in a run of `size` that its source holds."""
    if source.shape[1] >= size and sentence.shape[1] >= size - 1:
        runs = source.unfold(1, size, 1)  # (rows, runs, size)
        repeats = (runs[:, :, :-1] == sentence[:, None, sentence.shape[1] - size + 1 :]).all(2)
        logits.scatter_add_(1, runs[:, :, -1], torch.where(repeats, -torch.inf, 0.0))
