"""`train_artree` and `Classifier` as a scikit-learn estimator."""

import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from ..configuration.names import MULTI, SINGLE
from ..data.frames import RowList
from ..data.label_cells import label_key
from ..data.rows import Declared, listed
from ..text.fields import FIELD_SEPARATOR
from ..text.messages import only_errors, without_progress_bars
from .classifier import Classifier
from .explanations import Explanations
from .inputs import InputForm
from .options import ARTreeOptions
from .training.entry import train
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "ARTreeClassifier":
        """Train a new model on the texts and their labels. A row of weight 0 is left out."""
        if y is None:
            raise ValueError("ARTreeClassifier requires y to be passed, but the target y is None.")
        table = _Table.of(X)
        check_consistent_length(table.cells, y, sample_weight)
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            marks = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            classes, ids = np.arange(marks.shape[1]), [row.nonzero()[0].tolist() for row in marks]
            declared = Declared(MULTI, tuple(map(str, getattr(y, "columns", classes))))
        else:
            classes, inverse = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            declared, ids = Declared(SINGLE, tuple(map(str, classes))), inverse.tolist()

        fields = table.fields if table.cells.shape[1] > 1 else ()
        columns = fields or ("text",)
        texts = [text.split(FIELD_SEPARATOR) if fields else [text] for text in table.texts(fields)]
        weights = _checked_weights(sample_weight)
        kept = np.arange(len(ids)) if weights is None else np.flatnonzero(weights)
        rows = [dict(zip(columns, texts[row], strict=True)) | {_LABEL_COLUMN: ids[row]} for row in kept]
        options = ARTreeOptions(text_column=columns, label_column=_LABEL_COLUMN, **self.get_params(deep=False))
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, _without_side_effects():
            data = RowList(rows, {_LABEL_COLUMN: declared})
            train(data, folder, options, None if weights is None else weights[kept].tolist())
            self.classifier_ = Classifier.from_pretrained(folder, options.device)

        # A model that is fine-tuned keeps its own labels, in its own order.
        known = self._rule.labels.names
        keys = list(map(label_key, known))
        self._columns = [known.index(name) if name in known else keys.index(label_key(name)) for name in declared.names]
        self.classes_, self._column_names = classes, table.names
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A class for each text, or for several labels a matrix of 0s and 1s."""
        logits = self._logits(X)
        if self._rule.labels.problem_type == MULTI:
            return self._rule.marks(logits)[:, self._columns].astype(int)
        return self.classes_[logits[:, self._columns].argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(texts, classes)."""
        logits = self._logits(X)[:, self._columns].astype(float)
        return probabilities(self._rule.labels, logits)

    def decision_function(self, X: Any) -> np.ndarray:
        """The logits, (texts, classes). For a choice between two classes, the second's log odds, (texts,)."""
        logits = self._logits(X)
        if self._rule.labels.problem_type == MULTI:  # above 0 where a label passes its threshold
            return self._rule.margins(logits)[:, self._columns]
        logits = logits[:, self._columns]
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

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
        table = _Table.of(X)
        if table.names and self._column_names and sorted(table.names) != sorted(self._column_names):
            raise ValueError(f"X has the columns {listed(table.names)}, and fit had {listed(self._column_names)}.")
        return table.texts(InputForm.of_model(self.classifier_.runtime.config).fields)


class _Table(NamedTuple):
    """X as rows and columns."""

    cells: np.ndarray
    names: tuple[str, ...]  # of the columns, if X names them

    @classmethod
    def of(cls, X: Any) -> "_Table":
        if isinstance(X, str):
            raise ValueError("X must hold several texts, and is one string: put it in a list.")
        names = getattr(X, "columns", ())
        if isinstance(X, dict):
            names, X = list(X), list(zip(*X.values(), strict=True))
        elif not hasattr(X, "shape"):
            X = list(X)
            if X and isinstance(X[0], dict):
                names = list(X[0])
                X = [[row.get(name) for name in names] for row in X]
        cells = np.array(X, dtype=object)
        return cls(cells[:, None] if cells.ndim == 1 else cells, tuple(map(str, names)))

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns' names, or else their numbers."""
        return self.names or tuple(map(str, range(self.cells.shape[1])))

    def texts(self, fields: tuple[str, ...]) -> list[str]:
        """Each row's text, with these fields joined."""
        if not fields and self.cells.shape[1] > 1:
            raise ValueError(f"X has {self.cells.shape[1]} columns, and the model was fitted on one.")
        form = InputForm(False, fields)
        if not fields:
            return [form.strings("" if cell is None else cell)[0] for cell in self.cells[:, 0]]
        rows = [dict(zip(self.names, row, strict=True)) if self.names else tuple(row) for row in self.cells]
        return [form.strings(row)[0] for row in rows]


def _checked_weights(sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = column_or_1d(check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"))
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, and must not be zero for all rows.")
    return weights / weights[weights > 0].mean()  # only their ratios count, since the penalty is not the caller's


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Training prints its progress. In steps it also seeds the global generators, which the caller may draw from."""
    with ExitStack() as undoing:
        undoing.enter_context(only_errors())
        undoing.enter_context(only_errors("transformers"))
        undoing.callback(random.setstate, random.getstate())
        undoing.callback(np.random.set_state, np.random.get_state())
        if "torch" in sys.modules:
            undoing.enter_context(sys.modules["torch"].random.fork_rng())
        if "transformers" in sys.modules:
            undoing.enter_context(without_progress_bars(sys.modules["transformers"].logging))
        yield
