"""Work with an ml-VAE in terms of texts and codes."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ..modeling.mlvae.codes import Codes, as_codes
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import MAX_SENTENCES
from ..modeling.mlvae.rules.chosen import check_settings
from ..text.batches import chunks
from ..text.limits import tokenize
from ..training.loading import load, load_tokenizer
from ..training.model_files import ENCODER_TOKENIZER, HUB_OPTIONS, model_folder
from .code_trees import code_trees
from .drawing import Seeds, directions_between, draw_codes, label_prior, saved_direction, seeds_for
from .editing import Editing
from .encoding import encoder_ids, posterior_of
from .evaluation import likelihood_metrics, sample_metrics
from .outlines import checked_outline, draw_outlines, is_one_outline, read_outline
from .own_decoding import OwnDecoding
from .sentences import sentence_ids
from .writing.decoding import WriterDecoding, with_outlines
from .writing.steering import Steering
from .writing.writer import WriterLike, open_writer

Texts = str | Sequence[str]


class LatentSpace(Editing):
    """Texts to codes, and codes to texts.

    Args:
        model: The ml-VAE. It is put in evaluation mode.
        tokenizer: Its tokenizer.
        temperature: Of the words' sampling. 0 always takes the likeliest word, as the paper does.
        top_k: How many of the likeliest words may be sampled. 0 allows all.
        encoder_tokenizer: The tokenizer of a pretrained encoder.
        writer: A frozen language model that supplies the grammar wherever text is written: a Hub id such as
            "HuggingFaceTB/SmolLM2-135M", a folder, or a pair of a model and its tokenizer.
        on_text: With a writer, a function that gets each text piece by piece as it is written, and then a line break.
        rules: The decoding rules, such as `topic_pull` and `repeat_ban`, which docs/mlvae.md lists.

    Wherever codes or directions are taken, they may be tensors or NumPy arrays.

    >>> space = LatentSpace.from_pretrained("abstracts")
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
        *,
        writer: WriterLike | None = None,
        on_text: Callable[[str], None] | None = None,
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
        self.temperature, self.top_k, self.on_text = temperature, top_k, on_text
        self.rules: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
        check_settings(self.rules, model.decoding_parts)
        self.writer = None if writer is None else open_writer(writer, model.device)

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | torch.device | None = None, **settings: Any
    ) -> "LatentSpace":
        """Open a folder, starter or Hub id, on `device` or else the accelerator if there is one.

        `revision`, `token`, `cache_dir`, `force_download` and `local_files_only` are as in transformers. The other
        settings are those of the class.
        """
        hub = {option: settings.pop(option) for option in HUB_OPTIONS if option in settings}
        folder = model_folder(name, **hub)
        model, tokenizer = load(MLVAEForCausalLM, folder, device)
        if model.model.has_own_tokenizer:
            settings["encoder_tokenizer"] = load_tokenizer(folder, ENCODER_TOKENIZER)
        if settings.get("writer") is not None:
            shared = {option: value for option, value in hub.items() if option not in ("revision", "subfolder")}
            settings["writer"] = open_writer(settings["writer"], model.device, **shared)
        space = cls(model, tokenizer, **settings)
        space._load_editing(str(folder), {})
        return space

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model with its tokenizers. A writer is not saved."""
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
        return list(self._decoding().decode(codes, seeds_for(seed, len(codes)), sentences))

    def sample(
        self,
        n: int = 1,
        condition: Texts | None = None,
        sentences: int | None = None,
        seed: Seeds | None = None,
        attribute: Codes | str | None = None,
        label: Texts | None = None,
        strength: float = 1.0,
        prompt: str | None = None,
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
            prompt: How each text starts. Without a condition, the codes are drawn given the prompt.
        """
        return list(self.stream(n, condition, sentences, seed, attribute, label, strength, prompt))

    def stream(
        self,
        n: int,
        condition: Texts | None = None,
        sentences: int | None = None,
        seed: Seeds | None = None,
        attribute: Codes | str | None = None,
        label: Texts | None = None,
        strength: float = 1.0,
        prompt: str | None = None,
    ) -> Iterator[str]:
        """The texts of `sample`, each as soon as it is written, in flat memory."""
        if n < 0:
            raise ValueError(f"n is {n}, but cannot be negative.")
        source, move, decoding = self._source(n, condition, label), self._move(attribute, strength), self._decoding()
        if prompt is None:
            for codes, seeds in draw_codes(self.model, n, source, seed):
                yield from decoding.decode(codes + move, seeds, sentences)
        elif label is None and attribute is None and isinstance(condition, str | None) and not np.asarray(seed).ndim:
            yield from decoding.continue_prompt(prompt, n, condition, sentences, seed)  # type: ignore[arg-type]
        else:
            raise ValueError("A prompt goes with one condition and one seed at most, and with no label or attribute.")

    def interpolate(
        self, text_a: str, text_b: str, steps: int = 5, sentences: int | None = None, seed: Seeds = 0
    ) -> list[str]:
        """Decode `steps` evenly spaced codes, from the first text's to the second's."""
        if steps < 2:
            raise ValueError(f"steps is {steps}, but must be at least 2: one for each end.")
        first, second = self.encode([text_a, text_b])
        return self.decode(torch.lerp(first, second, torch.linspace(0, 1, steps)[:, None]), sentences, seed)

    def attribute(self, toward: str | Iterable[str], away_from: str | Iterable[str]) -> Tensor:
        """The direction from the mean code of `away_from` to that of `toward`, (latent,). They may be streams."""
        sums, counts = torch.zeros(2, self.model.config.latent_size), torch.zeros(2)
        for side, texts in enumerate((toward, away_from)):
            for chunk in chunks([texts] if isinstance(texts, str) else texts):
                sums[side] += self.encode(chunk).sum(0)
                counts[side] += len(chunk)
        if not counts.all():
            raise ValueError("toward and away_from must each hold at least one text.")
        return directions_between(sums / counts[:, None], counts)[0]

    def add_attribute(self, name: str, direction: Codes) -> None:
        """Give a direction a name, under which it is saved with the model."""
        values = self._move(direction, 1.0)[0].tolist()
        self.model.config.attributes[name] = [round(value, 6) for value in values]
        self.model.forget_if_trained()

    def transfer(
        self, texts: Texts, attribute: Codes | str, strength: float = 1.0, sentences: int | None = None, seed: Seeds = 0
    ) -> list[str]:
        """Write each text anew, with its code moved along a direction or along one saved with the model by name."""
        return self.decode(self.encode(texts) + self._move(attribute, strength), sentences, seed)

    def outline(self, text: str) -> Tensor:
        """With an `ml-vae-p`: a row for each sentence of the text, (sentences, width)."""
        if not isinstance(text, str):
            raise TypeError(f"outline takes one text, not a {type(text).__name__}: call it for each.")
        return read_outline(self.model, *encoder_ids(self.model, self.tokenizer, [text]))

    def plan(self, codes: Codes, sentences: int | None = None, seed: Seeds = 0) -> list[Tensor]:
        """With an `ml-vae-p`: for each code, the outline from which `decode` would write."""
        self.model.required_outliner()
        codes, sentences = self._decoding(uses_writer=False).checked(as_codes(codes), sentences)
        seeds = seeds_for(seed, len(codes))
        return draw_outlines(self.model, codes, seeds, self.temperature, sentences) if len(codes) else []

    def write(self, outline: Any, seed: Seeds = 0) -> Any:
        """With an `ml-vae-p`: a text with one sentence for each row. A list of outlines gives a list of texts.

        Rows may be reordered, dropped and spliced. Without a writer, a row gives the same sentence wherever it stands.
        """
        if is_one_outline(outline):
            return self.write([outline], seed)[0]
        outlines = [checked_outline(self.model, rows) for rows in outline]
        return self._decoding().write_outlines(outlines, seeds_for(seed, len(outlines))) if outlines else []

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
        own = sentence_ids(tokenize(self.tokenizer, [text])[0], self.model.config.sentence_end_token_ids[0])
        if len(own) > MAX_SENTENCES:
            raise ValueError(f"The text has {len(own):,} sentences, and at most {MAX_SENTENCES} can be rewritten.")
        if any(not -len(own) <= place < len(own) for place in keep):
            raise ValueError(f"keep is {sorted(keep)}, but the text has {len(own)} sentences, numbered from 0.")
        if code is None and self.model.config.conditional:
            raise ValueError("This model is conditional: pass code=space.encode(condition).")
        sentences = [ids if {place, place - len(own)} & set(keep) else None for place, ids in enumerate(own)]
        return self._decoding().rewrite(sentences, self.encode(text) if code is None else as_codes(code), seed)

    def logits_processor(
        self, codes: Codes, tokenizer: PreTrainedTokenizerBase, sentences: int | None = None, seed: Seeds = 0
    ) -> LogitsProcessor:
        """For `generate` or the stock pipeline of another model: makes it write a paragraph for each code, and end.

        Args:
            codes: One for all prompts, or one for each. The last line of a prompt is the start of its paragraph.
            tokenizer: That of the other model.
            sentences: As in `decode`.
            seed: With an `ml-vae-p`, chooses the outlines.
        """
        own = self._decoding(uses_writer=False)
        codes, sentences = own.checked(as_codes(codes), sentences)
        outlined = with_outlines(own, codes, seeds_for(seed, len(codes)), sentences)
        return Steering(self.model, self.tokenizer, tokenizer, outlined, self.rules | {"sentences": sentences})

    def evaluate(
        self,
        texts: Sequence[str],
        conditions: Sequence[str] | None = None,
        samples: int = 10,
        n: int | None = None,
        seed: int = 0,
        nearest: Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """The metrics of `mlvae evaluate`: how well the model predicts the texts, and what it writes.

        Args:
            texts: Real texts that it was not trained on.
            conditions: For a conditional model, one for each text.
            samples: How many codes to draw for each text.
            n: How many paragraphs to write for BLEU and variety. By default one for each text, up to 1,000.
            seed: Makes the result repeatable.
            nearest: Training texts, among which to find each paragraph's nearest and to count copies.
        """
        texts, given = _listed(texts), None if conditions is None else _listed(conditions)
        if not texts or (given is not None and len(given) != len(texts)):
            raise ValueError("Give at least one text, and either no conditions or one for each text.")
        metrics = likelihood_metrics(self.model, self.tokenizer, self.encoder_tokenizer, texts, given, samples, seed)
        n = min(max(len(texts), 2), 1000) if n is None else n
        written = self.sample(n, (given * n)[:n] if given else None, seed=seed)
        return metrics | (sample_metrics(written, texts, nearest) if written else {})

    def explain(self, texts: Texts) -> list[dict[str, Any]]:
        """With an AR-Tree as the sentence encoder: each text's "words", "offsets", "parents" and "importance"."""
        return code_trees(self.model, self.tokenizer, _listed(texts))

    def _codes(self, values: Any) -> Tensor:
        if isinstance(values, Tensor):
            return as_codes(values)
        is_numbers = isinstance(values, np.ndarray) and np.issubdtype(values.dtype, np.number)
        return as_codes(values).float() if is_numbers else self.encode(values)

    def _direction(self, attribute: Codes | str) -> Tensor:
        self.model.forget_if_trained()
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
        rows = encoder_ids(self.model, self.encoder_tokenizer, _listed(texts))
        return posterior_of(self.model, self.encoder_tokenizer, rows)

    def _source(self, n: int, condition: Texts | None, label: Texts | None) -> Gaussian | None:
        """What `n` codes are drawn from, if not the prior."""
        self.model.forget_if_trained()
        if condition is not None and label is not None:
            raise ValueError("Give a condition or a label, not both.")
        if label is not None:
            source = label_prior(self.model.config, list(label) if np.ndim(label) else [label])
        elif condition is not None:
            source = self._posterior(condition)
        elif self.model.config.conditional:
            raise ValueError("This model is conditional: give a condition (--condition) to write about.")
        else:
            return None
        if len(source.mean) not in (1, n):
            kind = "conditions" if label is None else "labels"
            raise ValueError(f"There are {len(source.mean)} {kind} for n = {n}: give one, or one for each.")
        return source

    def _decoding(self, uses_writer: bool = True) -> OwnDecoding:
        settings = (self.model, self.tokenizer, self.encoder_tokenizer, self.temperature, self.top_k, self.rules)
        if uses_writer and self.writer is not None:
            return WriterDecoding(*settings, self.writer, self.on_text)
        return OwnDecoding(*settings)


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
