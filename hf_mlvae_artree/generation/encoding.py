"""The token ids that the encoder reads, and their posteriors, in batches of similar length."""

from collections.abc import Iterable

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.batching import map_by_length, pad
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.limits import check_text, tokenize
from .recasing import recased


def encoder_ids(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, texts: Iterable[str]) -> list[list[int]]:
    """Tokenize texts for the encoder. A condition keeps its case, since a model may have been trained on titles."""
    if model.config.recase and not (model.config.conditional or model.model.has_own_tokenizer):
        texts = (recased(check_text(text), tokenizer) for text in texts)
    return tokenize(tokenizer, list(texts))


@torch.no_grad()
def posterior_of(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, rows: list[list[int]]) -> Gaussian:
    """That of the code that the decoder sees: (rows, latent), in float32 on the CPU. `tokenizer` is the encoder's."""
    model.forget_if_trained()
    if not rows:
        return Gaussian(*torch.zeros(2, 0, model.config.latent_size))

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
        return torch.stack(model.model.posterior(input_ids), dim=1)[:, :, 0]

    return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))
