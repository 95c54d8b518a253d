"""The posteriors of tokenized texts, in batches of similar length."""

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.batching import map_by_length, pad
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM


@torch.no_grad()
def posterior_of(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, rows: list[list[int]]) -> Gaussian:
    """Of the code that the decoder sees: (rows, latent), in float32 on the CPU. `tokenizer` is the encoder's."""
    if not rows:
        return Gaussian(*torch.zeros(2, 0, model.config.latent_size))

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
        return torch.stack(model.model.posterior(input_ids), dim=1)[:, :, 0]

    return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))
