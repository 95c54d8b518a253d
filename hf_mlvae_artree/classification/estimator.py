"""`train_artree` and `Classifier` as a scikit-learn estimator."""

import inspect
import logging
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
from transformers import logging as transformers_logging

from ..data.label_cells import label_key
from ..text.fields import FIELD_SEPARATOR
from .explanations import Explanations
from .inputs import InputForm
from .options import ARTreeOptions
from .training.entry import train_artree
from .verdicts import DecisionRule, probabilities

_ABOUT_FILES = ("resume", "overwrite", "push_to_hub", "public", "streaming", "header", "encoding")
_GIVEN_BY_X_AND_Y = ("task", "text_column", "pair_column", "label_column", "label_names")
_PARAMETERS = {
    name: parameter
    for name, parameter in inspect.signature(ARTreeOptions).parameters.items()
    if name not in _ABOUT_FILES + _GIVEN_BY_X_AND_Y
}
_LABEL_COLUMN = "the estimator's y"


class ARTreeClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of texts. It fits quietly, and needs no folder.

    Its parameters are the options of `train_artree` that shape the model, such as `epochs`, `seed` and `set`.

    X is a list, array or Series of texts, or a DataFrame or 2D array whose columns are each text's fields. y holds a
    class for each text, or for several labels a matrix of 0s and 1s. As scikit-learn requires, an empty text gets a
    class too: the one that the model gives before it reads any word.

    After `fit`, `classes_` are in the order of the columns of `predict_proba`, and `classifier_` is the `Classifier`,
    which can be saved.
    """

    def __init__(self, **options: Any) -> None:
        for name, parameter in _PARAMETERS.items():
            setattr(self, name, options.pop(name, parameter.default))
        if options:
            raise TypeError(f"ARTreeClassifier has no parameter {min(options)!r}. It has {', '.join(_PARAMETERS)}.")

    # scikit-learn reads an estimator's parameters from here.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *_PARAMETERS.values()]
    )

    def fit(self, X: Any, y: Any) -> "ARTreeClassifier":
        """Train a new model on the texts and their labels."""
        if y is None:
            raise ValueError("ARTreeClassifier requires y to be passed, but the target y is None.")
        frame = _as_frame(X)
        check_consistent_length(frame, y)
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            marks = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            classes, ids = np.arange(marks.shape[1]), [row.nonzero()[0].tolist() for row in marks]
            names = list(map(str, getattr(y, "columns", classes)))
            feature = datasets.List(datasets.ClassLabel(names=names))
        else:
            classes, inverse = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            names, ids = list(map(str, classes)), inverse.tolist()
            feature = datasets.ClassLabel(names=names)
        fields = tuple(frame.columns) if frame.shape[1] > 1 else ()
        texts = _texts(frame, fields)
        parts = zip(*(text.split(FIELD_SEPARATOR) for text in texts), strict=True) if fields else [texts]
        columns = dict(zip(fields or ["text"], map(list, parts), strict=True))
        features = datasets.Features(dict.fromkeys(columns, datasets.Value("string")) | {_LABEL_COLUMN: feature})
        data = datasets.Dataset.from_dict(columns | {_LABEL_COLUMN: ids}, features)
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, _without_side_effects():
            self.classifier_ = train_artree(
                data, folder, text_column=list(columns), label_column=_LABEL_COLUMN, **self.get_params(deep=False)
            )
        # A model that is fine-tuned keeps its own labels, in its own order.
        known = self._rule.labels.names
        keys = list(map(label_key, known))
        self._columns = [known.index(name) if name in known else keys.index(label_key(name)) for name in names]
        self.classes_, self._is_multi_label = classes, isinstance(feature, datasets.List)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A class for each text, or for several labels a matrix of 0s and 1s."""
        logits = self._logits(X)
        if self._is_multi_label:
            return self._rule.marks(logits)[:, self._columns].astype(int)
        return self.classes_[logits[:, self._columns].argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(texts, classes)."""
        logits = self._logits(X)[:, self._columns].astype(float)
        return probabilities(self._rule.labels, logits)

    def explain(self, X: Any, subtrees: bool = False) -> Explanations:
        """What `Classifier.explain` gives."""
        texts = self._texts(X)
        return self.classifier_.explain(texts, subtrees)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.classifier_tags.multi_label = True, False, True
        return tags

    @property
    def _rule(self) -> DecisionRule:
        return DecisionRule.of_model(self.classifier_.runtime.config)

    def _logits(self, X: Any) -> np.ndarray:
        texts = self._texts(X)
        return self.classifier_.logits(texts)

    def _texts(self, X: Any) -> list[str]:
        check_is_fitted(self)
        return _texts(_as_frame(X), InputForm.of_model(self.classifier_.runtime.config).fields)


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, str):
        raise ValueError("X must hold several texts, and is one string: put it in a list.")
    return pd.DataFrame(X if hasattr(X, "shape") or isinstance(X, dict) else list(X), dtype=object).rename(columns=str)


def _texts(frame: pd.DataFrame, fields: tuple[str, ...]) -> list[str]:
    """Each row's text, with any fields joined."""
    if not fields and frame.shape[1] > 1:
        raise ValueError(f"X has {frame.shape[1]} columns, and the model was fitted on one.")
    form = InputForm(False, fields)
    return [form.strings(item)[0] for item in (form.items(frame) if fields else frame.fillna("").to_numpy().flat)]


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Training prints its progress, and seeds the global generators from which the caller's splits are drawn."""
    with ExitStack() as undoing:
        for logger in map(logging.getLogger, ("hf_mlvae_artree", "transformers")):
            undoing.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        if transformers_logging.is_progress_bar_enabled():
            undoing.callback(transformers_logging.enable_progress_bar)
            transformers_logging.disable_progress_bar()
        undoing.callback(random.setstate, random.getstate())
        undoing.callback(np.random.set_state, np.random.get_state())
        yield
