"""Label texts and explain the labels, with whichever runtime suits the saved model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ..data.labels import Labels
from ..text.batches import bounded_batches
from ..text.cuts import summed_cuts
from ..training.model_files import model_folder
from .explanations import Explanation, Explanations
from .verdicts import predictions, probabilities
from .vote_table import VoteTable
from .vote_weights import VoteWeights

Texts = str | Mapping[str, str] | Iterable[str | Mapping[str, str]]
Batch = tuple[list[str], list[str] | None]  # texts, and second texts if they are pairs

_BATCH_TEXTS, _BATCH_CHARACTERS = 4096, 2**20
_BATCH_NUMBERS = 2**26  # characters times labels, which bounds the shares in memory


class Runtime(Protocol):
    """What computes a classifier's results."""

    @property
    def labels(self) -> Labels:
        """What it predicts."""

    @property
    def takes_pairs(self) -> bool:
        """Whether each input is two texts."""

    def text_logits(self, texts: list[str], pairs: list[str] | None) -> np.ndarray:
        """(texts, labels)."""

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """One for each text."""


class Classifier:
    """A saved AR-Tree model of any encoder. A `vote-tree` runs on NumPy alone, so it starts at once.

    Each method takes a list of texts, or one text as a list of one. A pair is {"text": ..., "text_pair": ...}.

    >>> classifier = Classifier.from_pretrained("sentiment-votes")
    >>> classifier.predict(["Not bad.", "A dull film."])
    ['positive', 'negative']
    """

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], device: Any = None, **hub: Any) -> "Classifier":
        """Open a folder, a starter's name or a Hub id.

        `hub` may hold `revision`, `token`, `subfolder`, `cache_dir`, `force_download` and `local_files_only`.
        """
        folder = model_folder(name, **hub)
        if device is None or str(device) == "cpu":
            weights = VoteWeights.find(str(folder))
            if weights is not None:
                return cls(VoteTable(weights))
        from .torch_model import TorchModel

        return cls(TorchModel.from_pretrained(folder, device))

    @property
    def labels(self) -> list[str]:
        """The labels' names, in the order of the columns of `predict_proba` and of the shares."""
        return list(self.runtime.labels.names)

    def predict(self, texts: Texts) -> list[Any]:
        """A label for each text. With several labels that is a list, and for regression a number."""
        return predictions(self.runtime.labels, self.logits(texts))

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """(texts, labels). For regression, the predicted numbers in one column."""
        return probabilities(self.runtime.labels, self.logits(texts))

    @summed_cuts()
    def logits(self, texts: Texts) -> np.ndarray:
        """(texts, labels): what a vote-tree's shares and base add up to."""
        parts = [self.runtime.text_logits(*batch) for batch in self._batches(texts)]
        return np.concatenate([np.zeros((0, len(self.labels)), np.float32), *parts])

    @summed_cuts()
    def explain(self, texts: Texts, subtrees: bool = False) -> Explanations:
        """For each text, what the `tree-explanation` pipeline gives. A notebook draws the result."""
        batches = (self.runtime.explanations(*batch, subtrees) for batch in self._batches(texts))
        return Explanations(explanation for batch in batches for explanation in batch)

    def evaluate(self, data: Any, split: str | None = None, **reading: Any) -> dict[str, Any]:
        """What `artree evaluate --json` prints. `data` and `reading` are as `load_corpus` takes them."""
        from ..data.source import Source
        from .scoring import ScoredSplit

        return ScoredSplit.of(self, Source(data, **reading), split).figures()

    def _batches(self, texts: Texts) -> Iterator[Batch]:
        inputs: Iterable[Any] = [texts] if isinstance(texts, str | Mapping) else texts
        if hasattr(texts, "columns"):  # iterating over a DataFrame gives its headings
            raise ValueError('Pass one column of the DataFrame, as in frame["text"].')
        most = min(_BATCH_CHARACTERS, _BATCH_NUMBERS // len(self.labels))
        if self.runtime.takes_pairs:
            for pairs in bounded_batches(map(_pair, inputs), lambda pair: len(pair[0] + pair[1]), most, _BATCH_TEXTS):
                yield [first for first, _ in pairs], [second for _, second in pairs]
        else:
            singles = (item if type(item) is str else _single(item) for item in inputs)
            yield from ((batch, None) for batch in bounded_batches(singles, len, most, _BATCH_TEXTS))


def check_pairs(takes_pairs: bool, has_pairs: bool) -> None:
    """A pair read as one text, or a text read as half a pair, would give a wrong answer without an error."""
    if takes_pairs and not has_pairs:
        raise ValueError("This model classifies pairs of texts: give the second too, as with --pair-column.")
    if has_pairs and not takes_pairs:
        raise ValueError("This model classifies single texts, not pairs: choose one column with --text-column.")


def _single(item: Any) -> str:
    check_pairs(False, isinstance(item, tuple) or (isinstance(item, Mapping) and "text_pair" in item))
    return _text(item.get("text") if isinstance(item, Mapping) else item)


def _pair(item: Any) -> tuple[str, str]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return _text(item[0]), _text(item[1])
    check_pairs(True, isinstance(item, Mapping) and "text_pair" in item)
    return _text(item.get("text")), _text(item["text_pair"])


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"A text must be a string, and one is {repr(value)[:60]}.")
    return str(value)
