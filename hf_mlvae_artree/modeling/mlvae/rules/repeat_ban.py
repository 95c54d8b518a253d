"""The rule `repeat_ban`."""

import torch
from torch import Tensor

from .rule import Rule, Step, Writer


class RepeatBan(Rule):
    """Forbid the token that would repeat a run of this many tokens within the sentence, which is how a loop starts."""

    @classmethod
    def default(cls, writer: Writer, is_greedy: bool) -> int:
        return 0 if is_greedy else 3

    def __call__(self, logits: Tensor, step: Step) -> None:
        sentence, size = step.sentence, self.value
        if sentence.shape[1] >= size:
            runs = sentence.unfold(1, size, 1)  # (rows, runs, size)
            repeats = (runs[:, :, :-1] == runs[:, -1:, 1:]).all(2)
            logits.scatter_add_(1, runs[:, :, -1], torch.where(repeats, -torch.inf, 0.0))
