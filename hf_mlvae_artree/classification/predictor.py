"""Run a classifier's runtime over any number of texts, in batches of bounded size."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..configuration.votes import VOTE_TREE
from ..text.batches import chunks
from .explanations import Explanation, completed
from .inputs import InputForm, Outputs, TokenIds, is_invisible
from .novelty import NO_NOVELTY, Novelty, Seen
from .verdicts import DecisionRule
from .votetree.model import VoteModel
from .votetree.runtime import VoteTable

Texts = str | Mapping[str, Any] | Iterable[Any]

# A batch ends at whichever of these comes first. They bound the memory.
_BATCH_TEXTS = 4096
_BATCH_CHARACTERS = 2**20
_BATCH_NUMBERS = 2**26  # characters times labels, for the shares


class Runtime(Protocol):
    """What computes a classifier's results. `pairs` are the second texts, for a model of pairs."""

    @property
    def config(self) -> Any:
        """The fields of the model's config, as attributes."""

    @property
    def max_tokens(self) -> int:
        """The length to which texts are truncated."""

    @property
    def novelty(self) -> Novelty | None:
        """What was saved beside the model to tell how strange a text is."""

    def outputs(self, texts: list[str], pairs: list[str] | None) -> Outputs:
        """The texts' logits."""

    def token_ids(self, texts: list[str]) -> TokenIds:
        """The texts' tokens."""

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree, with the attributes `logits`, `truncated` and `states`."""


def open_runtime(folder: Path, device: Any = None) -> Runtime:
    """NumPy for a vote-tree, unless it has a backbone or `device` names an accelerator, and torch for all else."""
    if device is None or str(device) == "cpu":
        model = VoteModel.open(folder, with_backbone=False)
        if model is not None:
            return VoteTable(model, Novelty.open(folder))
    from .neural.torch_model import TorchModel

    return TorchModel.from_pretrained(folder, device)


class TextLogits(NamedTuple):
    """A model's logits for some texts, and what else decides each text's result."""

    logits: np.ndarray  # (texts, labels)
    is_empty: np.ndarray  # blank, or without a word
    is_truncated: np.ndarray
    novelty: np.ndarray  # NaN unless the predictor was asked for it


class Predictor:
    """What `Classifier` and the commands share. `threshold` overrules those that were saved with the model."""

    def __init__(self, runtime: Runtime, threshold: float | None = None, with_novelty: bool = False) -> None:
        self.runtime, self.form = runtime, InputForm.of_model(runtime.config)
        self.rule = DecisionRule.of_model(runtime.config).at(threshold)
        self.labels, self.has_shares = self.rule.labels, runtime.config.encoder_type == VOTE_TREE
        self._novelty = runtime.novelty if with_novelty else None
        if with_novelty and self._novelty is None:
            raise ValueError(NO_NOVELTY)

    def run(self, texts: Texts) -> TextLogits:
        """The logits of all the texts."""
        parts = []
        for firsts, seconds in self._batches(texts):
            outputs = self.runtime.outputs(firsts, seconds)
            is_blank = list(map(is_invisible, map(str.__add__, firsts, seconds) if seconds else firsts))
            is_empty = (outputs.word_counts == 0) | is_blank
            novelty = self._novelties(firsts, outputs.logits, outputs.states)
            parts.append(TextLogits(outputs.logits, is_empty, outputs.is_truncated, novelty))
        if not parts:
            no_marks = np.zeros(0, bool)
            return TextLogits(np.zeros((0, len(self.labels.names)), np.float32), no_marks, no_marks, np.zeros(0))
        return parts[0] if len(parts) == 1 else TextLogits(*map(np.concatenate, zip(*parts, strict=True)))

    def explain(self, texts: Texts, subtrees: bool = False) -> Iterator[Explanation]:
        """One text at a time, with the shares as arrays."""
        for firsts, seconds in self._batches(texts):
            found = self.runtime.explanations(firsts, seconds, subtrees)
            inputs = list(zip(firsts, seconds, strict=True) if seconds else zip(firsts))
            explanations = completed(found, inputs, self.rule, self.form.fields)
            if self._novelty is not None:
                logits = np.stack([own.logits for own in found])
                states = None if found[0].states is None else np.array([own.states for own in found])
                novelties = self._novelties(firsts, logits, states).tolist()
                for explanation, novelty in zip(explanations, novelties, strict=True):
                    explanation.novelty = novelty
            yield from explanations

    def _novelties(self, texts: list[str], logits: np.ndarray, states: np.ndarray | None) -> np.ndarray:
        if self._novelty is None:
            return np.full(len(texts), np.nan)
        return self._novelty.of_texts(self.labels, Seen(self.runtime.token_ids(texts), states), logits)

    def _batches(self, texts: Texts) -> Iterator[tuple[list[str], list[str] | None]]:
        items, most = self.form.items(texts), min(_BATCH_CHARACTERS, _BATCH_NUMBERS // len(self.labels.names))
        if self.form.takes_pairs:
            for pairs in chunks(map(self.form.strings, items), _BATCH_TEXTS, lambda pair: len(pair[0] + pair[1]), most):
                yield [first for first, _ in pairs], [second for _, second in pairs]
        else:
            is_plain = not self.form.fields
            singles = (item if is_plain and type(item) is str else self.form.strings(item)[0] for item in items)
            yield from ((batch, None) for batch in chunks(singles, _BATCH_TEXTS, len, most))
