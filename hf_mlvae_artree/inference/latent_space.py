"""Work with an ml-VAE in terms of texts and codes."""

import os
from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..tokenization import tokenize
from .batching import map_by_length, pad
from .loading import load
from .sentence_writer import MAX_SENTENCES, SentenceWriter

Texts = str | Sequence[str]

PARAGRAPHS_AT_ONCE = 64


class LatentSpace:
    """Texts to codes, and codes to texts.

    Args:
        model: The ml-VAE. It is put in evaluation mode.
        tokenizer: Its tokenizer.
        temperature: Of the words' sampling. 0 always takes the likeliest word, as the paper does.
        top_k: How many of the likeliest words may be sampled. 0 allows all.

    >>> from hf_mlvae_artree import starter
    >>> space = LatentSpace.from_pretrained(starter("abstracts"))
    >>> space.encode(["We study black holes.", "We train a language model."]).shape
    torch.Size([2, 32])
    """

    def __init__(
        self, model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, temperature: float = 0.7, top_k: int = 50
    ) -> None:
        if temperature < 0 or top_k < 0:
            raise ValueError(f"temperature is {temperature} and top_k is {top_k}, but neither may be negative.")
        self.model, self.tokenizer = model.eval(), tokenizer
        self.temperature, self.top_k = temperature, top_k

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | torch.device | None = None, **sampling: float
    ) -> "LatentSpace":
        """Open a folder or Hub id, on `device` or else the accelerator if there is one."""
        return cls(*load(MLVAEForCausalLM, os.fspath(name), device), **sampling)  # type: ignore[arg-type]

    def encode(self, texts: Texts) -> Tensor:
        """The posterior means, (texts, latent), in float32 on the CPU. A conditional model encodes conditions."""
        return self._posterior(texts).mean

    @torch.no_grad()
    def decode(self, codes: Tensor, sentences: int | None = None, seed: int = 0) -> list[str]:
        """Write a paragraph for each code. The same code and seed always give the same text.

        Args:
            codes: (texts, latent), or one code.
            sentences: How many to write. By default each paragraph ends by itself.
            seed: Chooses among the texts that a code allows.
        """
        codes = torch.atleast_2d(torch.as_tensor(codes))
        return self._write(codes, torch.full((len(codes),), seed), sentences)

    @torch.no_grad()
    def sample(
        self, n: int = 1, condition: str | None = None, sentences: int | None = None, seed: int | None = None
    ) -> list[str]:
        """Write `n` new paragraphs, from the prior or from q(z | `condition`)."""
        if n < 0:
            raise ValueError(f"n is {n}, but cannot be negative.")
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        if condition is None and self.model.config.conditional:
            raise ValueError("This model is conditional: give a condition to write about.")
        if condition is None:
            codes = self.model.model.sample_prior(n, generator)
        else:
            codes = self._posterior(condition).draw(torch.randn(n, self.model.config.latent_size, generator=generator))
        return self._write(codes, torch.randint(2**31, (n,), generator=generator), sentences)

    def interpolate(
        self, text_a: str, text_b: str, steps: int = 5, sentences: int | None = None, seed: int = 0
    ) -> list[str]:
        """Decode `steps` evenly spaced codes, from the first text's to the second's."""
        if steps < 2:
            raise ValueError(f"steps is {steps}, but must be at least 2: one for each end.")
        first, second = self.encode([text_a, text_b])
        return self.decode(torch.lerp(first, second, torch.linspace(0, 1, steps)[:, None]), sentences, seed)

    @torch.no_grad()
    def _posterior(self, texts: Texts) -> Gaussian:
        rows = tokenize(self.tokenizer, [texts] if isinstance(texts, str) else list(texts))
        if not rows:
            return Gaussian(*torch.zeros(2, 0, self.model.config.latent_size))

        def encode(batch: list[int]) -> Tensor:
            input_ids = pad([rows[index] for index in batch], self.tokenizer).to(self.model.device)
            return torch.stack(self.model.model.posterior(input_ids), dim=1)[:, :, 0]

        return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))

    def _write(self, codes: Tensor, seeds: Tensor, sentences: int | None) -> list[str]:
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        codes, seeds = self.model.checked_latent(codes, len(codes)), seeds.to(self.model.device)
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        writer = SentenceWriter(self.model, self.temperature, self.top_k)
        texts = []
        for batch in zip(codes.split(PARAGRAPHS_AT_ONCE), seeds.split(PARAGRAPHS_AT_ONCE), strict=True):
            for paragraph in writer(*batch, sentences):
                ids = [token for sentence in paragraph for token in sentence]
                texts.append(" ".join(self.tokenizer.decode(ids, skip_special_tokens=True).split()))
        return texts
