"""The rule `well_formed`."""

import torch
from torch import Tensor

from .rule import DecodingParts, Rule, Step


class WellFormed(Rule):
    """Forbid what no text holds: padding, a second start token, and the end straight after the start."""

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> bool:
        return True

    def __call__(self, logits: Tensor, step: Step) -> None:
        config = self.config
        logits[:, config.pad_token_id] = logits[:, config.bos_token_id] = -torch.inf
        logits[:, config.eos_token_id].masked_fill_(step.sentence[:, -1] == config.bos_token_id, -torch.inf)
