"""Work with an ml-VAE in terms of texts and codes, through its encoder, decoder, restyler and scorer."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ..modeling.mlvae.codes import Codes, as_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.rules.chosen import check_settings
from ..saved.model_files import HUB_OPTIONS, model_folder
from ..text.limits import warn_of_truncation
from .code_trees import code_trees
from .decoder import Decoder
from .drawing import Seeds, code_source, draw_codes, scaled_direction
from .encoding import Encoder, nearest_codes
from .evaluation import likelihood_metrics, sample_metrics
from .outlines import is_one_outline, read_outline
from .restyling.judges import StyleClassifier, code_judge
from .restyling.language_models import vocabulary_of
from .restyling.restyler import Restyler, Restyling
from .restyling.words import Edit
from .saved_parts import SavedParts
from .scoring.counts import Counts
from .scoring.scorer import Limits, Scorer, Screening, evenly_spaced
from .writing.context_gain import gain_on_own_texts, gain_on_texts, reliability
from .writing.processor import SteeringProcessor
from .writing.steering import Steering
from .writing.writer import WriterLike, load_writer, open_writer
from .writing.writer_decoder import WriterDecoder

Texts = str | Sequence[str]

_TEMPERATURE = 0.7  # lower repeats itself, and higher breaks a small model's grammar
_KEPT_RESTYLERS = 16  # each has judged a whole vocabulary, which is worth keeping between calls
_STAND_IN_TEXTS = 48  # that a model writes in place of validation texts, if it has saved no limits for `score`


class LatentSpace:
    """Texts to codes, and codes to texts.

    Args:
        model: The ml-VAE. It is put in evaluation mode.
        tokenizer: Its tokenizer.
        temperature: Of the words' sampling: by default 0.7. 0 always takes the likeliest word, as the paper does, and
            is the default for a model of `--preset paper`.
        top_k: How many of the likeliest words may be sampled. 0 allows all.
        encoder_tokenizer: The tokenizer of a pretrained encoder.
        writer: A frozen language model that supplies the grammar wherever text is written: a Hub id such as
            "HuggingFaceTB/SmolLM2-135M", a folder, or a pair of a model and its tokenizer. To restyle, it must be a
            masked one, such as "distilbert/distilroberta-base".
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
        temperature: float | None = None,
        top_k: int = 50,
        encoder_tokenizer: PreTrainedTokenizerFast | None = None,
        *,
        writer: WriterLike | None = None,
        on_text: Callable[[str], None] | None = None,
        **rules: Any,
    ) -> None:
        if temperature is None:
            temperature = 0.0 if model.config.plain_decoding else _TEMPERATURE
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
        self.style_classifier: StyleClassifier | None = None
        self.counts: Counts | None = None
        self._restylers: dict[tuple[Any, ...], Restyler] = {}

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | torch.device | None = None, **settings: Any
    ) -> "LatentSpace":
        """Open a folder, starter or Hub id, on `device` or else the accelerator if there is one.

        `revision`, `token`, `cache_dir`, `force_download` and `local_files_only` are as in transformers. The other
        settings are those of the class.
        """
        hub = {option: settings.pop(option) for option in HUB_OPTIONS if option in settings}
        saved = SavedParts.load(model_folder(name, **hub), device)
        if saved.encoder_tokenizer is not None:
            settings["encoder_tokenizer"] = saved.encoder_tokenizer
        if isinstance(settings.get("writer"), str | os.PathLike):
            shared = {option: value for option, value in hub.items() if option not in ("revision", "subfolder")}
            settings["writer"] = load_writer(settings["writer"], saved.model.device, **shared)
        space = cls(saved.model, saved.tokenizer, **settings)
        space.style_classifier, space.counts = saved.style_classifier, saved.counts
        return space

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model with its tokenizers. A writer is not saved."""
        saved = SavedParts(self.model, self.tokenizer, self.encoder_tokenizer, self.style_classifier, self.counts)
        saved.save(Path(folder))

    def encode(self, texts: Texts) -> Tensor:
        """The posterior means, (texts, latent), in float32 on the CPU. A conditional model encodes conditions."""
        return self._encoder.posterior(_listed(texts)).mean

    def decode(self, codes: Codes, sentences: int | None = None, seed: Seeds = 0) -> list[str]:
        """Write a paragraph for each code. The same code and seed always give the same text.

        Args:
            codes: (texts, latent), or one code.
            sentences: How many to write. By default each paragraph ends by itself.
            seed: Chooses among the texts that a code allows. With one number all texts share their noise, so near
                codes give near texts, and many open alike. For variety give one for each, such as `range(len(codes))`.
        """
        return list(self._writing.decode(codes, seed, sentences))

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
        if prompt is not None and (label is not None or attribute is not None):
            raise ValueError("A prompt goes with no label or attribute.")
        conditions = None if condition is None else _listed(condition)
        labels = None if label is None else np.array(label, dtype=object, ndmin=1).tolist()
        source = code_source(self._encoder, n, conditions, labels, prompt or "")
        shift = 0 if attribute is None else scaled_direction(self.model, attribute, strength)
        for codes, seeds in draw_codes(self.model, n, source, seed):
            yield from self._writing.decode(codes + shift, seeds.tolist(), sentences, prompt or "")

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
        streams = ([texts] if isinstance(texts, str) else texts for texts in (toward, away_from))
        return self._encoder.direction(*streams)

    def add_attribute(self, name: str, direction: Codes) -> None:
        """Give a direction a name, under which it is saved with the model."""
        values = scaled_direction(self.model, direction, 1.0)[0].tolist()
        self.model.config.attributes[name] = [round(value, 6) for value in values]
        self.model.forget_if_trained()

    def transfer(
        self, texts: Texts, attribute: Codes | str, strength: float = 1.0, sentences: int | None = None, seed: Seeds = 0
    ) -> list[str]:
        """Write each text anew, with its code moved along a direction or along one saved with the model by name."""
        return self.decode(self.encode(texts) + scaled_direction(self.model, attribute, strength), sentences, seed)

    def outline(self, text: str) -> Tensor:
        """With an `ml-vae-p`: a row for each sentence of the text, (sentences, width)."""
        if not isinstance(text, str):
            raise TypeError(f"outline takes one text, not a {type(text).__name__}: call it for each.")
        return read_outline(Encoder(self.model, self.tokenizer), text)

    def plan(self, codes: Codes, sentences: int | None = None, seed: Seeds = 0) -> list[Tensor]:
        """With an `ml-vae-p`: for each code, the outline from which `decode` would write."""
        return self._decoder.plan(codes, seed, sentences)

    def write(self, outline: Any, seed: Seeds = 0) -> Any:
        """With an `ml-vae-p`: a text with one sentence for each row. A list of outlines gives a list of texts.

        Rows may be reordered, dropped and spliced. Without a writer, a row gives the same sentence wherever it stands.
        """
        if is_one_outline(outline):
            return self._writing.write_outlines([outline], seed)[0]
        return self._writing.write_outlines(list(outline), seed)

    def variations(self, text: str, n: int = 5, sentences: int | None = None, seed: Seeds | None = None) -> list[str]:
        """Write `n` paragraphs from codes that the encoder finds likely for `text`."""
        return self.sample(n, text, sentences, seed)

    def neighbours(self, texts: Texts | Codes, among: Texts | Codes, k: int = 5) -> tuple[Tensor, Tensor]:
        """For each text or code, the `k` nearest of `among`: their indices and cosine similarities, (texts, k)."""
        return nearest_codes(self._codes(texts), self._codes(among), k)

    def rewrite(self, text: str, keep: Collection[int], code: Codes | None = None, seed: int = 0) -> str:
        """Keep some sentences of `text`, numbered from 0, and write the others from their plans.

        The plans are those of the text's own code, or of `code`.
        """
        if code is None and self.model.config.conditional:
            raise ValueError("This model is conditional: pass code=space.encode(condition).")
        return self._writing.rewrite(text, keep, self.encode(text) if code is None else code, seed)

    def logits_processor(
        self, codes: Codes, tokenizer: PreTrainedTokenizerBase, sentences: int | None = None, seed: Seeds = 0
    ) -> LogitsProcessor:
        """For `generate` or the stock pipeline of another model: makes it write a paragraph for each code, and end.

        Args:
            codes: One for all prompts, or one for each prompt of a batch. The last line of a prompt is the start of its
                paragraph, and a chat template is no part of it.
            tokenizer: That of the other model.
            sentences: As in `decode`.
            seed: With an `ml-vae-p`, chooses the outlines.
        """
        latents, counts = self._decoder.latents(*self._decoder.checked(codes, seed, sentences))
        return SteeringProcessor(Steering(self._decoder, tokenizer, latents, counts, self._reliability))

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

    def style(self, texts: Texts, attribute: Codes | str) -> Tensor:
        """The probability that each text has a style, (texts,). A blank text gets 0.5.

        A label of the training data is judged by the classifier that was trained beside the model. Any other direction,
        and a model that has no such classifier, are judged by the text's code.
        """
        probabilities, is_truncated = self._restyler(attribute, 1.0).style(_listed(texts))
        self._warn_of_truncation(is_truncated)
        return torch.tensor(probabilities)

    def restyle(self, texts: Texts, attribute: Codes | str, strength: float = 1.0) -> list[str]:
        """Give each text a style by changing only words that have another. If it cannot stay fluent, it is unchanged.

        Args:
            texts: Sentences or paragraphs. Only a sentence that clearly has another style is edited.
            attribute: A direction, or the name of a saved one. Training saves one for each label.
            strength: Higher changes more words, 0 changes none, and below 0 leads the other way.
        """
        results = self.restylings(texts, attribute, strength)
        self._warn_of_truncation([result.truncated for result in results])
        return [result.text for result in results]

    def edits(self, texts: Texts, attribute: Codes | str, strength: float = 1.0) -> list[list[Edit]]:
        """What `restyle` would change in each text: named tuples of `start`, `end`, `old` and `new`."""
        return [result.edits for result in self.restylings(texts, attribute, strength)]

    def restylings(self, texts: Texts, attribute: Codes | str, strength: float = 1.0) -> list[Restyling]:
        """As `restyle`, but named tuples of `text`, `edits`, `before`, `after`, `done` and `truncated`.

        `before` and `after` are what `style` gives the text and the result. `done` says that the result has the style.
        """
        return self._restyler(attribute, strength).restyle(_listed(texts), abs(strength))

    def score(self, texts: Texts) -> Tensor:
        """How unusual each text is beside the training texts, (texts,). `screen` also says which to flag, and why."""
        results = self.screen(texts)
        self._warn_of_truncation([result.truncated for result in results])
        return torch.tensor([result.score for result in results])

    def screen(self, texts: Texts) -> list[Screening]:
        """For each text, a named tuple of `score`, `unusual`, `reason`, `sentence` and `truncated`."""
        return self._scorer().screen(_listed(texts), self.model.config.score_limits or self._guessed_limits)

    def calibrate(self, texts: Texts, training_texts: Sequence[str] | None = None) -> None:
        """Set the threshold of `screen`, and the model's weight beside a writer, as training does.

        Args:
            texts: A few hundred ordinary texts that the model was not trained on.
            training_texts: Those that it was trained on, whose words and characters `screen` then compares with.

        `save_pretrained` keeps the result.
        """
        ordinary = [text for text in _listed(texts) if text.strip()]
        if not ordinary:
            raise ValueError("calibrate needs some ordinary texts, and got none that is not blank.")
        scorer, config = self._scorer(), self.model.config
        if training_texts is not None:
            self.counts = scorer.counts = Counts.of(_listed(training_texts), evenly_spaced)
        config.score_limits = scorer.fit(ordinary)
        config.context_gain = gain_on_texts(self._encoder, self.tokenizer, ordinary)
        self.model.forget_if_trained()  # which notes the weights that they hold for

    @property
    def _encoder(self) -> Encoder:
        return Encoder(self.model, self.encoder_tokenizer)

    @property
    def _decoder(self) -> Decoder:
        return Decoder(self.model, self.tokenizer, self.temperature, self.top_k, self.rules)

    @property
    def _writing(self) -> Decoder | WriterDecoder:
        if self.writer is None:
            return self._decoder
        return WriterDecoder(self._decoder, self.writer, self._reliability, self.on_text)

    @property
    def _reliability(self) -> float:
        self.model.forget_if_trained()
        saved = self.model.config.context_gain
        return reliability(self._guessed_gain if saved is None else saved)

    @cached_property
    def _guessed_gain(self) -> float:
        return gain_on_own_texts(self._decoder)

    def _scorer(self) -> Scorer:
        """The counts go with the limits, since both describe the texts of one training."""
        self.model.forget_if_trained()
        if not self.model.config.score_limits:
            self.counts = None
        return Scorer(self.model, self.tokenizer, self.encoder_tokenizer, self.counts)

    @cached_property
    def _guessed_limits(self) -> Limits:
        _, rows = self._decoder.plain_samples(_STAND_IN_TEXTS)
        return self._scorer().fit(self.tokenizer.batch_decode(rows, skip_special_tokens=True))

    def _restyler(self, attribute: Codes | str, strength: float) -> Restyler:
        """That of the direction, or of its opposite if the strength is negative."""
        scaled_direction(self.model, attribute, strength)  # which refuses a strength that is not finite
        direction = scaled_direction(self.model, attribute, -1 if strength < 0 else 1).float()
        key = (self.writer and self.writer.model, *direction[0].tolist())
        if key not in self._restylers:
            if len(self._restylers) == _KEPT_RESTYLERS:
                self._restylers.clear()
            judge = self.style_classifier.judge(direction[0]) if self.style_classifier else None
            judge = judge or code_judge(self._encoder, vocabulary_of(self.tokenizer), direction[0])
            self._restylers[key] = Restyler(self.model, self.tokenizer, direction, judge, self.writer)
        return self._restylers[key]

    def _codes(self, values: Any) -> Tensor:
        if isinstance(values, Tensor):
            return as_codes(values)
        is_numbers = isinstance(values, np.ndarray) and np.issubdtype(values.dtype, np.number)
        return as_codes(values).float() if is_numbers else self.encode(values)

    def _warn_of_truncation(self, is_truncated: list[bool]) -> None:
        warn_of_truncation(sum(is_truncated), len(is_truncated), self.tokenizer.model_max_length)


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
