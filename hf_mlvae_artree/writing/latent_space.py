"""Work with an ml-VAE in terms of texts and codes."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..running.batching import map_by_length, pad
from ..running.loading import ENCODER_TOKENIZER, load
from ..text.limits import tokenize
from .code_trees import code_trees
from .sentence_writer import MAX_SENTENCES, SentenceWriter

Texts = str | Sequence[str]

PARAGRAPHS_AT_ONCE = 64
_PRETRAINED_PULL = 0.8


class LatentSpace:
    """Texts to codes, and codes to texts.

    Args:
        model: The ml-VAE. It is put in evaluation mode.
        tokenizer: Its tokenizer.
        temperature: Of the words' sampling. 0 always takes the likeliest word, as the paper does.
        top_k: How many of the likeliest words may be sampled. 0 allows all.
        encoder_tokenizer: The tokenizer of a pretrained encoder.
        topic_pull: How far to lean toward the words that the bag-of-words head expects from the code. By default 0.8
            for a pretrained decoder, which drifts off the topic by itself, and else 0.

    >>> from hf_mlvae_artree import starter
    >>> space = LatentSpace.from_pretrained(starter("abstracts"))
    >>> space.encode(["We study black holes.", "We train a language model."]).shape
    torch.Size([2, 32])
    """

    def __init__(
        self,
        model: MLVAEForCausalLM,
        tokenizer: PreTrainedTokenizerFast,
        temperature: float = 0.7,
        top_k: int = 50,
        encoder_tokenizer: PreTrainedTokenizerFast | None = None,
        topic_pull: float | None = None,
    ) -> None:
        if temperature < 0 or top_k < 0:
            raise ValueError(f"temperature is {temperature} and top_k is {top_k}, but neither may be negative.")
        if model.config.encoder_config is not None and encoder_tokenizer is None:
            raise ValueError("This model has a pretrained encoder: pass its tokenizer as encoder_tokenizer.")
        has_topics = model.model.has_latent and model.config.bow_weight > 0
        if topic_pull is None:
            topic_pull = _PRETRAINED_PULL if has_topics and model.config.decoder_config is not None else 0.0
        if topic_pull and not has_topics:
            raise ValueError("topic_pull needs a model that has codes and was trained with a bow_weight above 0.")
        self.model, self.tokenizer = model.eval(), tokenizer
        self.encoder_tokenizer = tokenizer if encoder_tokenizer is None else encoder_tokenizer
        self.temperature, self.top_k, self.topic_pull = temperature, top_k, topic_pull

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | torch.device | None = None, **sampling: Any
    ) -> "LatentSpace":
        """Open a folder or Hub id, on `device` or else the accelerator if there is one."""
        model, tokenizer = load(MLVAEForCausalLM, os.fspath(name), device)
        if model.config.encoder_config is not None:
            sampling["encoder_tokenizer"] = AutoTokenizer.from_pretrained(name, subfolder=ENCODER_TOKENIZER)
        return cls(model, tokenizer, **sampling)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model with its tokenizers."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.model.config.encoder_config is not None:
            self.encoder_tokenizer.save_pretrained(Path(folder, ENCODER_TOKENIZER))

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
        self,
        n: int = 1,
        condition: Texts | None = None,
        sentences: int | None = None,
        seed: int | None = None,
        attribute: Tensor | str | None = None,
    ) -> list[str]:
        """Write `n` new paragraphs, from the prior or from q(z | `condition`), moved along `attribute` if given."""
        if n < 0:
            raise ValueError(f"n is {n}, but cannot be negative.")
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        if condition is None and self.model.config.conditional:
            raise ValueError("This model is conditional: give a condition to write about.")
        if condition is None:
            codes = self.model.model.sample_prior(n, generator)
        else:
            posterior = self._posterior(condition)
            if len(posterior.mean) not in (1, n):
                raise ValueError(f"There are {len(posterior.mean)} conditions for n = {n}: give one, or one for each.")
            codes = posterior.draw(torch.randn(n, self.model.config.latent_size, generator=generator))
        if attribute is not None:
            codes = codes.cpu() + self._direction(attribute)
        return self._write(codes, torch.randint(2**31, (n,), generator=generator), sentences)

    def interpolate(
        self, text_a: str, text_b: str, steps: int = 5, sentences: int | None = None, seed: int = 0
    ) -> list[str]:
        """Decode `steps` evenly spaced codes, from the first text's to the second's."""
        if steps < 2:
            raise ValueError(f"steps is {steps}, but must be at least 2: one for each end.")
        first, second = self.encode([text_a, text_b])
        return self.decode(torch.lerp(first, second, torch.linspace(0, 1, steps)[:, None]), sentences, seed)

    def attribute(self, toward: Texts, away_from: Texts) -> Tensor:
        """The direction from the mean code of `away_from` to that of `toward`, (latent,)."""
        end, start = self.encode(toward), self.encode(away_from)
        if not (len(end) and len(start)):
            raise ValueError("toward and away_from must each hold at least one text.")
        return end.mean(0) - start.mean(0)

    def transfer(
        self, texts: Texts, attribute: Tensor | str, strength: float = 1.0, sentences: int | None = None, seed: int = 0
    ) -> list[str]:
        """Write each text anew, with its code moved along a direction or along one saved with the model by name."""
        return self.decode(self.encode(texts) + strength * self._direction(attribute), sentences, seed)

    def variations(self, text: str, n: int = 5, sentences: int | None = None, seed: int | None = None) -> list[str]:
        """Write `n` paragraphs from codes that the encoder finds likely for `text`."""
        return self.sample(n, text, sentences, seed)

    def neighbours(self, texts: Texts | Tensor, among: Texts | Tensor, k: int = 5) -> tuple[Tensor, Tensor]:
        """For each text or code, the `k` nearest of `among`: their indices and cosine similarities, (texts, k)."""
        queries, candidates = (
            torch.nn.functional.normalize(
                torch.atleast_2d(values) if isinstance(values, Tensor) else self.encode(values)
            )
            for values in (texts, among)
        )
        found = [(part @ candidates.T).topk(min(k, len(candidates))) for part in queries.split(256)]
        return torch.cat([part.indices for part in found]), torch.cat([part.values for part in found])

    @torch.no_grad()
    def rewrite(self, text: str, keep: Collection[int], code: Tensor | None = None, seed: int = 0) -> str:
        """Keep some sentences of `text`, numbered from 0, and write the others from their plans.

        The plans are those of the text's own code, or of `code`.
        """
        (ids,) = tokenize(self.tokenizer, [text])
        marker = self.model.config.sentence_end_token_ids[0]
        own: list[list[int]] = [[]]
        for token in ids[1:-1]:
            own += [[]] if own[-1][-1:] == [marker] else []
            own[-1].append(token)
        if any(not -len(own) <= place < len(own) for place in keep):
            raise ValueError(f"keep is {sorted(keep)}, but the text has {len(own)} sentences, numbered from 0.")
        if code is None and self.model.config.conditional:
            raise ValueError("This model is conditional: pass code=space.encode(condition).")
        kept = {place % len(own): [*(token for token in own[place] if token != marker), marker] for place in keep}
        codes = self.encode(text) if code is None else torch.atleast_2d(code)
        return self._write(codes, torch.tensor([seed]), len(own), kept)[0]

    def explain(self, texts: Texts) -> list[dict[str, Any]]:
        """With an AR-Tree as the sentence encoder: each text's "words", "offsets", "parents" and "importance"."""
        return code_trees(self.model, self.tokenizer, [texts] if isinstance(texts, str) else texts)

    def _direction(self, attribute: Tensor | str) -> Tensor:
        saved = self.model.config.attributes
        if isinstance(attribute, str) and attribute not in saved:
            known = ", ".join(map(repr, saved)) or "none: `mlvae attribute` saves one"
            raise ValueError(f"The model has no attribute {attribute!r}. It has {known}.")
        direction = torch.as_tensor(saved[attribute] if isinstance(attribute, str) else attribute)
        return self.model.checked_latent(torch.atleast_2d(direction), 1).cpu()

    @torch.no_grad()
    def _posterior(self, texts: Texts) -> Gaussian:
        rows = tokenize(self.encoder_tokenizer, [texts] if isinstance(texts, str) else list(texts))
        if not rows:
            return Gaussian(*torch.zeros(2, 0, self.model.config.latent_size))

        def encode(batch: list[int]) -> Tensor:
            input_ids = pad([rows[index] for index in batch], self.encoder_tokenizer).to(self.model.device)
            return torch.stack(self.model.model.posterior(input_ids), dim=1)[:, :, 0]

        return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))

    def _write(
        self, codes: Tensor, seeds: Tensor, sentences: int | None, kept: Mapping[int, list[int]] | None = None
    ) -> list[str]:
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        codes, seeds = self.model.checked_latent(codes, len(codes)), seeds.to(self.model.device)
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        writer = SentenceWriter(self.model, self.temperature, self.top_k, self.topic_pull)
        texts = []
        for batch in zip(codes.split(PARAGRAPHS_AT_ONCE), seeds.split(PARAGRAPHS_AT_ONCE), strict=True):
            for paragraph in writer(*batch, sentences, kept or {}):
                ids = [token for sentence in paragraph for token in sentence]
                texts.append(" ".join(self.tokenizer.decode(ids, skip_special_tokens=True).split()))
        return texts
