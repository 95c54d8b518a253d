"""Work with an ml-VAE in terms of texts and codes."""

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.mlvae.codes import Codes, as_codes
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.rules.chosen import check_settings, default_settings
from ..running.batching import map_by_length, pad
from ..running.loading import ENCODER_TOKENIZER, HUB_OPTIONS, load, load_tokenizer
from ..text.limits import tokenize
from .code_trees import code_trees
from .sentence_writer import MAX_SENTENCES, SentenceWriter

Texts = str | Sequence[str]

PARAGRAPHS_AT_ONCE = 64
_CODES_AT_ONCE = 16_384  # drawn while streaming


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
        rules: The other decoding rules, as `catalogue.decoding` lists them. `repeat_ban` is how many tokens in a row
            may not be repeated within a sentence: 3 by default, and 0, for no ban, at temperature 0.

    Wherever codes or directions are taken, they may be tensors or NumPy arrays.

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
        **rules: Any,
    ) -> None:
        if not (0 <= temperature < math.inf and top_k >= 0):
            raise ValueError(
                f"temperature is {temperature} and top_k is {top_k}, but both must be finite and not negative."
            )
        if model.model.has_own_tokenizer and encoder_tokenizer is None:
            raise ValueError("This model has a pretrained encoder: pass its tokenizer as encoder_tokenizer.")
        self.model, self.tokenizer = model.eval(), tokenizer
        self.encoder_tokenizer = tokenizer if encoder_tokenizer is None else encoder_tokenizer
        self.temperature, self.top_k = temperature, top_k
        rules["topic_pull"] = topic_pull
        self.rules: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
        check_settings(self.rules, model.writer)

    @property
    def topic_pull(self) -> float:
        """The one in force."""
        return self._settings()["topic_pull"]

    @topic_pull.setter
    def topic_pull(self, value: float) -> None:
        self.rules["topic_pull"] = value

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | torch.device | None = None, **settings: Any
    ) -> "LatentSpace":
        """Open a folder or Hub id, on `device` or else the accelerator if there is one.

        `revision`, `token`, `cache_dir`, `force_download` and `local_files_only` are as in transformers. The other
        settings are those of the class.
        """
        name, hub = os.fspath(name), {option: settings.pop(option) for option in HUB_OPTIONS if option in settings}
        model, tokenizer = load(MLVAEForCausalLM, name, device, hub)
        if model.model.has_own_tokenizer:
            settings["encoder_tokenizer"] = load_tokenizer(name, ENCODER_TOKENIZER, hub)
        return cls(model, tokenizer, **settings)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model with its tokenizers."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.model.model.has_own_tokenizer:
            self.encoder_tokenizer.save_pretrained(Path(folder, ENCODER_TOKENIZER))

    def encode(self, texts: Texts) -> Tensor:
        """The posterior means, (texts, latent), in float32 on the CPU. A conditional model encodes conditions."""
        return self._posterior(texts).mean

    def decode(self, codes: Codes, sentences: int | None = None, seed: int = 0) -> list[str]:
        """Write a paragraph for each code. The same code and seed always give the same text.

        Args:
            codes: (texts, latent), or one code.
            sentences: How many to write. By default each paragraph ends by itself.
            seed: Chooses among the texts that a code allows.
        """
        codes = as_codes(codes)
        return list(self._write(codes, torch.full((len(codes),), seed), sentences))

    def sample(
        self,
        n: int = 1,
        condition: Texts | None = None,
        sentences: int | None = None,
        seed: int | None = None,
        attribute: Codes | str | None = None,
    ) -> list[str]:
        """Write `n` new paragraphs, from the prior or from q(z | `condition`), moved along `attribute` if given."""
        if n < 0:
            raise ValueError(f"n is {n}, but cannot be negative.")
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        return list(self._write(*self._draw(n, condition, attribute, generator), sentences))

    def stream(
        self,
        n: int,
        condition: str | None = None,
        sentences: int | None = None,
        seed: int | None = None,
        attribute: Codes | str | None = None,
    ) -> Iterator[str]:
        """As `sample`, but as they are written, in flat memory. Up to n = 16,384, a seed gives the same texts."""
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        for done in range(0, n, _CODES_AT_ONCE):
            yield from self._write(
                *self._draw(min(n - done, _CODES_AT_ONCE), condition, attribute, generator), sentences
            )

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
        self, texts: Texts, attribute: Codes | str, strength: float = 1.0, sentences: int | None = None, seed: int = 0
    ) -> list[str]:
        """Write each text anew, with its code moved along a direction or along one saved with the model by name."""
        if not torch.as_tensor(strength).isfinite().all():
            raise ValueError(f"strength is {strength}, but must be a finite number.")
        return self.decode(self.encode(texts) + strength * self._direction(attribute), sentences, seed)

    def variations(self, text: str, n: int = 5, sentences: int | None = None, seed: int | None = None) -> list[str]:
        """Write `n` paragraphs from codes that the encoder finds likely for `text`."""
        return self.sample(n, text, sentences, seed)

    def neighbours(self, texts: Texts | Codes, among: Texts | Codes, k: int = 5) -> tuple[Tensor, Tensor]:
        """For each text or code, the `k` nearest of `among`: their indices and cosine similarities, (texts, k)."""
        queries, candidates = (torch.nn.functional.normalize(self._codes(values)) for values in (texts, among))
        queries = queries.to(candidates)
        found = [(part @ candidates.T).topk(min(k, len(candidates))) for part in queries.split(256)]
        return torch.cat([part.indices for part in found]), torch.cat([part.values for part in found])

    def rewrite(self, text: str, keep: Collection[int], code: Codes | None = None, seed: int = 0) -> str:
        """Keep some sentences of `text`, numbered from 0, and write the others from their plans.

        The plans are those of the text's own code, or of `code`.
        """
        (ids,) = tokenize(self.tokenizer, [text])
        marker = self.model.config.sentence_end_token_ids[0]
        own: list[list[int]] = [[]]
        for token in ids[1:-1]:
            own += [[]] if own[-1][-1:] == [marker] else []
            own[-1].append(token)
        if len(own) > MAX_SENTENCES:
            raise ValueError(f"The text has {len(own):,} sentences, and at most {MAX_SENTENCES} can be rewritten.")
        if any(not -len(own) <= place < len(own) for place in keep):
            raise ValueError(f"keep is {sorted(keep)}, but the text has {len(own)} sentences, numbered from 0.")
        if code is None and self.model.config.conditional:
            raise ValueError("This model is conditional: pass code=space.encode(condition).")
        kept = {place % len(own): [*(token for token in own[place] if token != marker), marker] for place in keep}
        codes = self.encode(text) if code is None else as_codes(code)
        return next(self._write(codes, torch.tensor([seed]), len(own), kept))

    def explain(self, texts: Texts) -> list[dict[str, Any]]:
        """With an AR-Tree as the sentence encoder: each text's "words", "offsets", "parents" and "importance"."""
        return code_trees(self.model, self.tokenizer, [texts] if isinstance(texts, str) else texts)

    def _codes(self, values: Any) -> Tensor:
        if isinstance(values, Tensor):
            return as_codes(values)
        is_numbers = isinstance(values, np.ndarray) and np.issubdtype(values.dtype, np.number)
        return as_codes(values).float() if is_numbers else self.encode(values)

    def _direction(self, attribute: Codes | str) -> Tensor:
        saved = self.model.config.attributes
        if isinstance(attribute, str) and attribute not in saved:
            known = ", ".join(map(repr, saved)) or "none: `mlvae attribute` saves one"
            raise ValueError(f"The model has no attribute {attribute!r}. It has {known}.")
        return self.model.checked_latent(
            as_codes(saved[attribute] if isinstance(attribute, str) else attribute), 1
        ).cpu()

    @torch.no_grad()
    def _posterior(self, texts: Texts) -> Gaussian:
        rows = tokenize(self.encoder_tokenizer, [texts] if isinstance(texts, str) else list(texts))
        if not rows:
            return Gaussian(*torch.zeros(2, 0, self.model.config.latent_size))

        def encode(batch: list[int]) -> Tensor:
            input_ids = pad([rows[index] for index in batch], self.encoder_tokenizer).to(self.model.device)
            return torch.stack(self.model.model.posterior(input_ids), dim=1)[:, :, 0]

        return Gaussian(*(part.contiguous() for part in map_by_length(encode, rows).float().unbind(1)))

    @torch.no_grad()
    def _draw(
        self, n: int, condition: Texts | None, attribute: Codes | str | None, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """Codes, and a seed for each."""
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
        return codes, torch.randint(2**31, (n,), generator=generator)

    def _settings(self) -> dict[str, Any]:
        """Of every decoding rule."""
        return default_settings(self.model.writer, is_greedy=not self.temperature) | self.rules

    @torch.no_grad()
    def _write(
        self, codes: Tensor, seeds: Tensor, sentences: int | None, kept: Mapping[int, list[int]] | None = None
    ) -> Iterator[str]:
        sentences = (self.rules.get("sentences") or None) if sentences is None else sentences
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        codes, seeds = self.model.checked_latent(codes, len(codes)), seeds.to(self.model.device)
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        writer = SentenceWriter(self.model, self.temperature, self.top_k, self._settings() | {"sentences": sentences})
        for start in range(0, len(codes), PARAGRAPHS_AT_ONCE):
            batch = slice(start, start + PARAGRAPHS_AT_ONCE)
            for paragraph in writer(codes[batch], seeds[batch], kept or {}):
                ids = [token for sentence in paragraph for token in sentence]
                yield " ".join(self.tokenizer.decode(ids, skip_special_tokens=True).split())
