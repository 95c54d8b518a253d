"""Work with an ml-VAE in terms of texts and codes."""

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.mlvae.codes import Codes, as_codes, checked_codes
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import MAX_SENTENCES
from ..modeling.mlvae.rules.chosen import check_settings, default_settings
from ..text.limits import tokenize
from ..training.loading import ENCODER_TOKENIZER, HUB_OPTIONS, load, load_tokenizer
from .code_trees import code_trees
from .drawing import Seeds, label_prior, saved_direction, seeds_for
from .editing import Editing
from .encoding import posterior_of
from .outlines import checked_outline, is_one_outline, plan_outlines, read_outline, write_outlines
from .sentence_writer import Paragraph, SentenceWriter

Texts = str | Sequence[str]

PARAGRAPHS_AT_ONCE = 64
_CODES_AT_ONCE = 16_384  # drawn while streaming


class LatentSpace(Editing):
    """Texts to codes, and codes to texts.

    Args:
        model: The ml-VAE. It is put in evaluation mode.
        tokenizer: Its tokenizer.
        temperature: Of the words' sampling. 0 always takes the likeliest word, as the paper does.
        top_k: How many of the likeliest words may be sampled. 0 allows all.
        encoder_tokenizer: The tokenizer of a pretrained encoder.
        topic_pull: How far to lean toward the words that the bag-of-words head expects from the code. By default 0.8
            for a pretrained decoder, which drifts off the topic, 0.4 for a model trained by label, and else 0.
        rules: The other decoding rules, listed in `configuration.decoding`. `repeat_ban` is how many tokens in a row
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
        space = cls(model, tokenizer, **settings)
        space._load_editing(name, hub)
        return space

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model with its tokenizers."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.model.model.has_own_tokenizer:
            self.encoder_tokenizer.save_pretrained(Path(folder, ENCODER_TOKENIZER))
        self._save_editing(Path(folder))

    def encode(self, texts: Texts) -> Tensor:
        """The posterior means, (texts, latent), in float32 on the CPU. A conditional model encodes conditions."""
        return self._posterior(texts).mean

    def decode(self, codes: Codes, sentences: int | None = None, seed: Seeds = 0) -> list[str]:
        """Write a paragraph for each code. The same code and seed always give the same text.

        Args:
            codes: (texts, latent), or one code.
            sentences: How many to write. By default each paragraph ends by itself.
            seed: Chooses among the texts that a code allows. With one number all texts share their noise, so near
                codes give near texts, and many open alike. For variety give one for each, such as `range(len(codes))`.
        """
        codes = as_codes(codes)
        return list(self._write(codes, seeds_for(seed, len(codes)), sentences))

    def sample(
        self,
        n: int = 1,
        condition: Texts | None = None,
        sentences: int | None = None,
        seed: Seeds | None = None,
        attribute: Codes | str | None = None,
        label: Texts | None = None,
        strength: float = 1.0,
    ) -> list[str]:
        """Write `n` new paragraphs.

        Args:
            n: How many.
            condition: Draw the codes from q(z | condition), and not from the prior. One text, or one for each.
            sentences: As in `decode`.
            seed: Makes the result repeatable. With one for each text, a text depends on its own alone.
            attribute: A direction, or the name of a saved one, along which each code is moved.
            label: For a model trained with `by_label`: the class of the texts, or of each.
            strength: How far to move along `attribute`.
        """
        if n < 0:
            raise ValueError(f"n is {n}, but cannot be negative.")
        source, move = self._source(n, condition, label), self._move(attribute, strength)
        if seed is None or not np.ndim(seed) or not n:
            return list(self._write(*self._draw(range(n), source, move, _generator(seed if n else None)), sentences))
        generators = map(_generator, seeds_for(seed, n).tolist())
        drawn = [self._draw(range(row, row + 1), source, move, own) for row, own in enumerate(generators)]
        codes, seeds = map(torch.cat, zip(*drawn, strict=True))
        return list(self._write(codes, seeds, sentences))

    def stream(
        self,
        n: int,
        condition: str | None = None,
        sentences: int | None = None,
        seed: int | None = None,
        attribute: Codes | str | None = None,
        label: Texts | None = None,
        strength: float = 1.0,
    ) -> Iterator[str]:
        """As `sample`, but as they are written, in flat memory. Up to n = 16,384, a seed gives the same texts."""
        source, move, generator = self._source(n, condition, label), self._move(attribute, strength), _generator(seed)
        for done in range(0, n, _CODES_AT_ONCE):
            rows = range(n)[done : done + _CODES_AT_ONCE]
            yield from self._write(*self._draw(rows, source, move, generator), sentences)

    def interpolate(
        self, text_a: str, text_b: str, steps: int = 5, sentences: int | None = None, seed: Seeds = 0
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
        self, texts: Texts, attribute: Codes | str, strength: float = 1.0, sentences: int | None = None, seed: Seeds = 0
    ) -> list[str]:
        """Write each text anew, with its code moved along a direction or along one saved with the model by name."""
        return self.decode(self.encode(texts) + self._move(attribute, strength), sentences, seed)

    def outline(self, text: str) -> Tensor:
        """With an `ml-vae-p`: a row for each sentence of the text, (sentences, width)."""
        if not isinstance(text, str):
            raise TypeError(f"outline takes one text, not a {type(text).__name__}: call it for each.")
        return read_outline(self.model, *tokenize(self.tokenizer, [text]))

    def plan(self, codes: Codes, sentences: int | None = None, seed: Seeds = 0) -> list[Tensor]:
        """With an `ml-vae-p`: for each code, the outline from which `decode` would write."""
        self.model.required_outliner()
        codes, sentences = self._checked(as_codes(codes), sentences)
        seeds = seeds_for(seed, len(codes))
        return plan_outlines(self.model, codes, seeds, self.temperature, sentences) if len(codes) else []

    @torch.no_grad()
    def write(self, outline: Any, seed: Seeds = 0) -> Any:
        """With an `ml-vae-p`: a text with one sentence for each row. A list of outlines gives a list of texts.

        A row gives the same sentence wherever it stands, so rows may be reordered, dropped and spliced.
        """
        if is_one_outline(outline):
            return self.write([outline], seed)[0]
        outlines = [checked_outline(self.model, rows) for rows in outline]
        codes = self.model.checked_latent(torch.zeros(len(outlines), self.model.config.latent_size), len(outlines))
        seeds = seeds_for(seed, len(outlines)).to(codes.device)
        writer = self._writer(None, topic_pull=0, paragraph_ban=self.rules.get("paragraph_ban", 0))
        return list(map(self._text, write_outlines(writer, outlines, codes, seeds))) if outlines else []

    def variations(self, text: str, n: int = 5, sentences: int | None = None, seed: Seeds | None = None) -> list[str]:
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
        return code_trees(self.model, self.tokenizer, _listed(texts))

    def _codes(self, values: Any) -> Tensor:
        if isinstance(values, Tensor):
            return as_codes(values)
        is_numbers = isinstance(values, np.ndarray) and np.issubdtype(values.dtype, np.number)
        return as_codes(values).float() if is_numbers else self.encode(values)

    def _direction(self, attribute: Codes | str) -> Tensor:
        values = saved_direction(self.model.config, attribute) if isinstance(attribute, str) else attribute
        return self.model.checked_latent(as_codes(values), 1).cpu()

    def _move(self, attribute: Codes | str | None, strength: float) -> Tensor:
        if not torch.as_tensor(strength).isfinite().all():
            raise ValueError(f"strength is {strength}, but must be a finite number.")
        move = torch.zeros(1) if attribute is None else strength * self._direction(attribute)
        if not move.isfinite().all():
            raise ValueError("The direction must be finite numbers.")
        return move

    def _posterior(self, texts: Texts) -> Gaussian:
        rows = tokenize(self.encoder_tokenizer, _listed(texts))
        return posterior_of(self.model, self.encoder_tokenizer, rows)

    def _source(self, n: int, condition: Texts | None, label: Texts | None) -> Gaussian | None:
        """What `n` codes are drawn from, if not the prior."""
        if condition is not None and label is not None:
            raise ValueError("Give a condition or a label, not both.")
        if label is not None:
            source = label_prior(self.model.config, list(label) if np.ndim(label) else [label])
        elif condition is not None:
            source = self._posterior(condition)
        elif self.model.config.conditional:
            raise ValueError("This model is conditional: give a condition to write about.")
        else:
            return None
        if len(source.mean) not in (1, n):
            kind = "conditions" if label is None else "labels"
            raise ValueError(f"There are {len(source.mean)} {kind} for n = {n}: give one, or one for each.")
        return Gaussian(*(part.expand(n, -1) for part in source))

    @torch.no_grad()
    def _draw(
        self, rows: range, source: Gaussian | None, move: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """Codes for some rows of the source, and a seed for each."""
        n = len(rows)
        if source is None:
            codes = self.model.model.sample_prior(n, generator)
        else:
            own = Gaussian(*(part[rows.start : rows.stop] for part in source))
            codes = own.draw(torch.randn(n, self.model.config.latent_size, generator=generator))
        return codes.cpu() + move, torch.randint(2**31, (n,), generator=generator)

    def _settings(self) -> dict[str, Any]:
        """Of every decoding rule."""
        return default_settings(self.model.writer, is_greedy=not self.temperature) | self.rules

    def _checked(self, codes: Tensor, sentences: int | None) -> tuple[Tensor, int | None]:
        sentences = (self.rules.get("sentences") or None) if sentences is None else sentences
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        codes = checked_codes(
            codes, (len(codes), self.model.config.latent_size), self.model.get_output_embeddings().weight
        )
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        return codes, sentences

    def _writer(self, sentences: int | None, **rules: Any) -> SentenceWriter:
        settings = self._settings() | rules | {"sentences": sentences}
        return SentenceWriter(self.model, self.temperature, self.top_k, settings)

    @torch.no_grad()
    def _write(
        self, codes: Tensor, seeds: Tensor, sentences: int | None, kept: Mapping[int, list[int]] | None = None
    ) -> Iterator[str]:
        (codes, sentences), kept = self._checked(codes, sentences), kept or {}
        for start in range(0, len(codes), PARAGRAPHS_AT_ONCE):
            batch = (
                codes[start : start + PARAGRAPHS_AT_ONCE],
                seeds[start : start + PARAGRAPHS_AT_ONCE].to(codes.device),
            )
            if self.model.outliner is None:
                yield from map(self._text, self._writer(sentences)(*batch, kept))
            else:
                outlines = plan_outlines(self.model, *batch, self.temperature, sentences)
                for paragraph in write_outlines(self._writer(None), outlines, *batch):
                    yield self._text([kept.get(place, ids) for place, ids in enumerate(paragraph)])

    def _text(self, paragraph: Paragraph) -> str:
        """A row may have opened a text, so that its sentence has no space before it."""
        parts = [list(chain(*paragraph))] if self.model.outliner is None else paragraph
        return " ".join(word for ids in parts for word in self.tokenizer.decode(ids, skip_special_tokens=True).split())


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _generator(seed: Any) -> torch.Generator | None:
    return None if seed is None else torch.Generator().manual_seed(int(seed))
