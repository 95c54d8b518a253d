"""Label texts and explain the labels, with whichever runtime suits the saved model."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..saved.model_files import CARD_NAMES, RECORD, SAVED_FILES, model_folder
from ..text.limits import warn_of_truncation
from .explanations import Explanations
from .novelty import turned_away
from .predictor import Predictor, Runtime, TextLogits, Texts, open_runtime
from .verdicts import probabilities


class Classifier:
    """A saved AR-Tree model of any encoder. A `vote-tree` without a backbone runs on NumPy, so it starts at once.

    Each method takes a list, array or column of texts, or one text as a list of one. For a model with fields, each
    text is a dict of them, or a row of a DataFrame. A pair is {"text": ..., "text_pair": ...}. With several labels,
    `threshold` is the probability from which a label is predicted, in place of those that were saved with the model.

    >>> classifier = Classifier.from_pretrained("sentiment-votes")
    >>> classifier.predict(["Not bad.", "A dull film.", ""])
    ['positive', 'negative', None]
    """

    def __init__(self, runtime: Runtime, files: Mapping[str, bytes] | None = None) -> None:
        self.runtime, self._predictor, self._files = runtime, Predictor(runtime), files or {}

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], device: Any = None, **hub: Any) -> "Classifier":
        """Open a folder, a starter's name or a Hub id.

        `hub` may hold `revision`, `token`, `subfolder`, `cache_dir`, `force_download` and `local_files_only`.
        """
        folder = model_folder(name, **hub)
        runtime = open_runtime(folder, device)
        # Kept in memory, since the folder may be gone, or hold another model, by the time that this one is saved.
        names = [*CARD_NAMES, RECORD, *(() if hasattr(runtime, "save_pretrained") else SAVED_FILES)]
        paths = (path for name in names for path in folder.glob(name) if path.is_file())
        return cls(runtime, {path.name: path.read_bytes() for path in paths})

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model and its tokenizer. A model in that folder is replaced, and its other files stay."""
        from ..training.card import card_name
        from ..training.saving import replace_model

        target = Path(folder)
        replace_model(target, lambda staging: self._write(staging, card_name(target)))

    def push_to_hub(self, repo_id: str, private: bool = True, token: str | None = None) -> str:
        """Upload the model, and return the commit's address. A public repository is refused unless `private=False`."""
        from ..training.hub import push_folder

        with TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return push_folder(Path(folder), repo_id, public=not private, token=token)

    @property
    def labels(self) -> list[Any]:
        """The labels as `predict` gives them, in the order of the columns of `predict_proba` and of the shares."""
        return list(self._predictor.labels.values)

    def predict(self, texts: Texts, threshold: float | None = None, reject: float | None = None) -> list[Any]:
        """A label for each text: a list with several labels, a number for regression, and None for an empty text.

        With `reject`, a text whose `novelty` is above 1 - `reject` gets None too.
        """
        predictor = self._with(threshold, reject is not None)
        found = self._run(predictor, texts)
        has_none = found.is_empty if reject is None else found.is_empty | turned_away(found.novelty, reject)
        labels = zip(predictor.rule.predictions(found.logits), has_none.tolist(), strict=True)
        return [None if is_none else label for label, is_none in labels]

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """(texts, labels). For regression, the predicted numbers in one column.

        An empty text favours no label: all get the same probability, which with several labels is 0. Its number is NaN.
        """
        labels, found = self._predictor.labels, self._run(self._predictor, texts)
        result = probabilities(labels, found.logits)
        result[found.is_empty] = {MULTI: 0, REGRESSION: np.nan}.get(labels.problem_type, 1 / len(labels.names))
        return result

    def logits(self, texts: Texts) -> np.ndarray:
        """(texts, labels): what a vote-tree's shares and base add up to."""
        return self._run(self._predictor, texts).logits

    def novelty(self, texts: Texts) -> np.ndarray:
        """(texts,), from 0 to 1: the share of the model's own held-out texts that looked more familiar than each.

        On texts like those that it was trained on, the values are spread evenly. Only a vote-tree has it.
        """
        return self._run(self._with(None, with_novelty=True), texts).novelty

    def explain(self, texts: Texts, subtrees: bool = False, threshold: float | None = None) -> Explanations:
        """For each text, what the `tree-explanation` pipeline gives. A notebook draws the result."""
        found = Explanations(one.with_lists() for one in self._with(threshold).explain(texts, subtrees))
        warn_of_truncation(sum(one.truncated for one in found), len(found), self.runtime.max_tokens)
        return found

    def evaluate(
        self,
        data: Any,
        split: str | None = None,
        threshold: float | None = None,
        reject: float | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """What `artree evaluate --json` prints.

        `data` and `reading` are as `load_corpus` takes them. `label_names` says what the labels 0, 1, ... stand for.
        """
        from ..data.source import Source
        from .scoring import ScoredSplit

        predictor = self._with(threshold, reject is not None)
        return ScoredSplit.of(predictor, Source(data, **reading), split, reject=reject).metrics()

    def __reduce__(self) -> tuple[Any, ...]:
        with TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return _from_files, ({path.name: path.read_bytes() for path in Path(folder).iterdir()},)

    def _write(self, folder: Path, card: str) -> None:
        from ..training.card import is_our_card

        for name, content in self._files.items():
            if name not in CARD_NAMES or is_our_card(content):  # a README of the user's is no part of the model
                (folder / (card if name in CARD_NAMES else name)).write_bytes(content)
        if "config.json" not in self._files:
            self.runtime.save_pretrained(folder)  # type: ignore[attr-defined]

    def _with(self, threshold: float | None, with_novelty: bool = False) -> Predictor:
        if threshold is None and not with_novelty:
            return self._predictor
        return Predictor(self.runtime, threshold, with_novelty)

    def _run(self, predictor: Predictor, texts: Texts) -> TextLogits:
        found = predictor.run(texts)
        warn_of_truncation(int(found.is_truncated.sum()), len(found.logits), self.runtime.max_tokens)
        return found


def _from_files(files: dict[str, bytes]) -> Classifier:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return Classifier.from_pretrained(folder)
