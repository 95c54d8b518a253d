"""Texts to codes, in batches of similar length."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ..modeling.batching import map_by_length, pad
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.batches import chunks
from ..text.limits import check_text, encode_truncated, warn_of_truncation
from .recasing import recased

_QUERIES_AT_ONCE = 256  # whose similarities to all candidates are held in memory


class Encoder(NamedTuple):
    """An ml-VAE, with the tokenizer of its encoder."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast

    def token_ids(self, texts: list[str]) -> tuple[list[list[int]], list[bool]]:
        """What the encoder reads of each text, and whether that was truncated."""
        config = self.model.config
        # A condition keeps its case, since a model may have been trained on titles.
        if config.recase and not config.conditional and not self.model.model.has_own_tokenizer:
            texts = [recased(check_text(text), self.tokenizer) for text in texts]
        encodings, is_truncated = encode_truncated(self.tokenizer, texts)
        return [encoding.ids for encoding in encodings], is_truncated

    def posterior(self, texts: list[str]) -> Gaussian:
        """q(z | text) for each text, with a warning if some were truncated."""
        rows, is_truncated = self.token_ids(texts)
        warn_of_truncation(sum(is_truncated), len(texts), self.tokenizer.model_max_length)
        return posterior_of(self.model, self.tokenizer, rows)

    def codes(self, texts: list[str]) -> tuple[Tensor, list[bool]]:
        """The posterior means, and which texts were truncated. It gives no warning."""
        rows, is_truncated = self.token_ids(texts)
        return posterior_of(self.model, self.tokenizer, rows).mean, is_truncated

    def direction(self, toward: Iterable[str], away_from: Iterable[str]) -> Tensor:
        """From the mean code of one stream of texts to that of another, (latent,)."""
        sums, counts, truncated = torch.zeros(2, self.model.config.latent_size), [0, 0], 0
        for side, texts in enumerate((toward, away_from)):
            for chunk in chunks(texts):
                codes, is_truncated = self.codes(chunk)
                sums[side] += codes.sum(0)
                counts[side] += len(chunk)
                truncated += sum(is_truncated)
        if not all(counts):
            raise ValueError("toward and away_from must each hold at least one text.")
        warn_of_truncation(truncated, sum(counts), self.tokenizer.model_max_length)
        return sums[0] / counts[0] - sums[1] / counts[1]


@torch.no_grad()
def posterior_of(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, rows: list[list[int]]) -> Gaussian:
    """That of the code that the decoder sees: (rows, latent), in float32 on the CPU. `tokenizer` is the encoder's."""
    model.forget_if_trained()
    if not rows:
        return Gaussian(*torch.zeros(2, 0, model.config.latent_size))

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
        return torch.stack(model.model.posterior(input_ids), dim=1)[:, :, 0]  # (batch, mean and log variance, latent)

    return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))


def nearest_codes(queries: Tensor, candidates: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each query, the indices and cosine similarities of its `count` nearest candidates."""
    candidates = functional.normalize(candidates)
    queries = functional.normalize(queries).to(candidates)
    found = [(part @ candidates.T).topk(min(count, len(candidates))) for part in queries.split(_QUERIES_AT_ONCE)]
    return torch.cat([part.indices for part in found]), torch.cat([part.values for part in found])
