"""What the `PreTrainedModel`s of both families share."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from .hub_weights import require_safetensors
from .internals import find_tied_weights
from .layers import Gates, Silent

IGNORED_LABEL = -100


class PackedModel(PreTrainedModel):
    """A model that takes padded `input_ids`, and works on the real tokens alone."""

    base_model_prefix = "model"
    # Otherwise Trainer takes the loss for a sum that it need not divide under gradient accumulation.
    accepts_loss_kwargs = False
    _supports_sdpa = True  # for pretrained parts
    supports_gradient_checkpointing = True
    gradient_checkpointing = False  # so that a model with no layer worth recomputing takes the setting too

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but from safetensors alone: no pickle is opened."""
        require_safetensors(pretrained_model_name_or_path, **kwargs)
        return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs | {"use_safetensors": True})

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing, as in the configs."""

    def post_init(self) -> None:
        super().post_init()
        find_tied_weights(self)

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        """As in transformers, and also each part that keeps a row for each token and has `resize_vocabulary`."""
        table = super().resize_token_embeddings(*args, **kwargs)
        for module in list(self.modules()):
            if resize := getattr(module, "resize_vocabulary", None):
                resize(self.config.vocab_size)
        return table

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            bound = 0.0 if isinstance(module, Silent) else module.in_features**-0.5
            init.uniform_(module.weight, -bound, bound)
            if isinstance(module, Gates):
                init.copy_(module.bias, module.initial_bias())
            elif module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=module.embedding_dim**-0.5)
        else:
            super()._init_weights(module)

    def _wants_hidden_states(self, asked: bool | None) -> bool:
        return self.config.output_hidden_states if asked is None else asked

    def _as_requested(self, output: ModelOutput, kwargs: dict[str, Any]) -> Any:
        return_dict = kwargs.get("return_dict")
        return output if (self.config.return_dict if return_dict is None else return_dict) else output.to_tuple()


@lru_cache(maxsize=8)
def kinds_table(digits: str, device: torch.device) -> Tensor:
    """A config's `token_kinds`, and one more entry: a token added to the tokenizer later is a word of its own."""
    with torch.inference_mode(False):
        return torch.tensor([*map(int, digits), 0], device=device)


def is_any(input_ids: Tensor, *token_ids: int | None) -> Tensor:
    """Mark the places that hold one of a few tokens. Unlike `torch.isin`, this copies nothing to the device."""
    found = torch.zeros_like(input_ids, dtype=torch.bool)
    for token_id in token_ids:
        if token_id is not None:
            found |= input_ids == token_id
    return found


def at_every_position(vectors: Tensor, input_ids: Tensor) -> Tensor:
    """(batch, width) -> (batch, tokens, width), so that first-token, last-token and mean pooling all give `vectors`."""
    return vectors[:, None].expand(-1, max(input_ids.shape[1], 1), -1)
