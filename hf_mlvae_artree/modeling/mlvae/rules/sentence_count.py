"""The rule `sentences`."""

import torch
from torch import Tensor

from .rule import Rule, Step


class SentenceCount(Rule):
    """Forbid the end of the text before this many sentences, and anything else after them."""

    def __call__(self, logits: Tensor, step: Step) -> None:
        is_over = step.sentences_before >= self.value
        if not is_over.is_cpu or is_over.any():
            logits.masked_fill_(is_over[:, None], -torch.inf)
        logits[:, self.config.eos_token_id] = torch.where(is_over, 0.0, -torch.inf)
