"""`stop_strings` for a text that holds sentence markers."""

from typing import Any

from torch import Tensor
from transformers import StoppingCriteria, StopStringCriteria

from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from .paragraphs import right_aligned


class StopAcrossSentences(StoppingCriteria):
    """A marker spells nothing, and transformers' own criterion finds no string that runs across such a token."""

    def __init__(self, config: MLVAEConfig, tokenizer: Any, stop_strings: str | list[str]) -> None:
        self.config, self.criterion = config, StopStringCriteria(tokenizer, stop_strings)

    def __call__(self, input_ids: Tensor, scores: Any, **kwargs: Any) -> Any:
        is_silent = is_any(input_ids, self.config.eos_token_id, *self.config.sentence_end_token_ids)
        return self.criterion(right_aligned(input_ids, ~is_silent, self.config), scores, **kwargs)
