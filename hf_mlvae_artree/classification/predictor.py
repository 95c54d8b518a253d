"""Run a classifier's runtime over any number of texts, in batches of bounded size."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..configuration.votes import VOTE_TREE
from ..text.batches import chunks
from ..text.truncation import count_truncated
from .explanations import Explanation, completed
from .inputs import InputForm, is_invisible
from .verdicts import DecisionRule
from .votetree.runtime import VoteTable

Texts = str | Mapping[str, Any] | Iterable[Any]

_BATCH_TEXTS, _BATCH_CHARACTERS = 4096, 2**20
_BATCH_NUMBERS = 2**26  # characters times labels, which bounds the shares in memory


class Runtime(Protocol):
    """What computes a classifier's results. `pairs` are the second texts, for a model of pairs."""

    @property
    def config(self) -> Any:
        """The fields of the model's config, as attributes."""

    @property
    def max_tokens(self) -> int:
        """The length to which texts are truncated."""

    def text_logits(self, texts: list[str], pairs: list[str] | None) -> tuple[np.ndarray, ...]:
        """The logits, (texts, labels), and for each text its number of words and whether it was truncated."""

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree, with the attributes `logits` and `truncated`."""


def open_runtime(folder: Path, device: Any = None) -> Runtime:
    """NumPy for a vote-tree, unless `device` names an accelerator, and torch for all else."""
    if (device is None or str(device) == "cpu") and (table := VoteTable.open(folder)) is not None:
        return table
    from .neural.torch_model import TorchModel

    return TorchModel.from_pretrained(folder, device)


class TextLogits(NamedTuple):
    """A model's logits for some texts, and what else decides each text's result."""

    logits: np.ndarray  # (texts, labels)
    is_empty: np.ndarray  # blank, or without a word
    is_truncated: np.ndarray


class Predictor:
    """What `Classifier` and the commands share. `threshold` overrules those that were saved with the model."""

    def __init__(self, runtime: Runtime, threshold: float | None = None) -> None:
        self.runtime, self.form = runtime, InputForm.of_model(runtime.config)
        self.rule = DecisionRule.of_model(runtime.config).at(threshold)
        self.labels, self.has_shares = self.rule.labels, runtime.config.encoder_type == VOTE_TREE

    def run(self, texts: Texts) -> TextLogits:
        """The logits of all the texts."""
        parts = []
        for firsts, seconds in self._batches(texts):
            logits, word_counts, is_truncated = self.runtime.text_logits(firsts, seconds)
            is_blank = list(map(is_invisible, map(str.__add__, firsts, seconds) if seconds else firsts))
            parts.append((logits, (word_counts == 0) | is_blank, is_truncated))
        if not parts:
            return TextLogits(np.zeros((0, len(self.labels.names)), np.float32), np.zeros(0, bool), np.zeros(0, bool))
        found = TextLogits(*parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True)))
        count_truncated(found.is_truncated.tolist(), self.runtime.max_tokens)
        return found

    def explain(self, texts: Texts, subtrees: bool = False) -> Iterator[Explanation]:
        """One text at a time, with the shares as arrays. For one count of truncation, open `counting_truncation`."""
        for firsts, seconds in self._batches(texts):
            found = self.runtime.explanations(firsts, seconds, subtrees)
            count_truncated((explanation.truncated for explanation in found), self.runtime.max_tokens)
            inputs = list(zip(firsts, *[seconds] if seconds else [], strict=True))
            yield from completed(found, inputs, self.rule, self.form.fields)

    def _batches(self, texts: Texts) -> Iterator[tuple[list[str], list[str] | None]]:
        items, most = self.form.items(texts), min(_BATCH_CHARACTERS, _BATCH_NUMBERS // len(self.labels.names))
        if self.form.takes_pairs:
            for pairs in chunks(map(self.form.strings, items), _BATCH_TEXTS, lambda pair: len(pair[0] + pair[1]), most):
                yield [first for first, _ in pairs], [second for _, second in pairs]
        else:
            is_plain = not self.form.fields
            singles = (item if is_plain and type(item) is str else self.form.strings(item)[0] for item in items)
            yield from ((batch, None) for batch in chunks(singles, _BATCH_TEXTS, len, most))
