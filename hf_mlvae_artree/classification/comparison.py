"""Set a classifier against a baseline on the same rows: which it mends, which it breaks, and whether it is better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..configuration.names import REGRESSION
from ..data.label_cells import label_key
from ..data.rows import listed
from ..metrics.breakdown import accuracy_interval, mean_interval
from .labelling import row_input
from .predictor import Predictor
from .scoring import ScoredSplit


@dataclass(frozen=True)
class Comparison:
    """For a class, a row's error is 0 if all its labels are right and 1 if not. For a number, it is the distance."""

    scored: ScoredSplit
    baseline_names: list[
        list[str]
    ]  # the baseline's labels for each row, as the scored model spells them, or its number
    baseline_errors: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, scored: ScoredSplit, baseline: Predictor) -> "Comparison":
        """The baseline may have other labels. It is wrong on the rows of one that it lacks."""
        if not scored.rows:
            raise ValueError("--baseline needs rows with a label that the model knows, and there are none.")
        results = baseline.run(map(row_input, scored.rows))
        if scored.is_regression:
            numbers = results.logits[:, 0]
            return cls(scored, [[f"{number:g}"] for number in numbers], np.abs(numbers - scored.true), scored.errors)
        own = scored.predictor.labels.names
        by_key = {label_key(name): name for name in own}
        names = [name if name in own else by_key.get(label_key(name), name) for name in baseline.labels.names]
        marks = baseline.rule.marks(results.logits) & ~results.is_empty[:, None]
        predicted = [[names[column] for column in np.flatnonzero(row)] for row in marks]
        is_wrong = [set(labels) != set(scored.true_names(row)) for row, labels in enumerate(predicted)]
        return cls(scored, predicted, np.array(is_wrong, float), (~scored.is_right).astype(float))

    @property
    def is_mended(self) -> np.ndarray:
        """For each row, whether the model does better than the baseline."""
        return self.errors < self.baseline_errors

    @property
    def is_broken(self) -> np.ndarray:
        """For each row, whether it does worse."""
        return self.errors > self.baseline_errors

    def metrics(self) -> dict[str, Any]:
        """The baseline's accuracy or error, the model's less that with a 95% interval, and the rows that changed."""
        mended, broken = int(self.is_mended.sum()), int(self.is_broken.sum())
        changes = self.errors - self.baseline_errors
        if self.scored.is_regression:
            return {
                "mae": float(self.baseline_errors.mean()),
                "difference": float(changes.mean()),
                "interval": list(mean_interval(changes)),
                "mended": mended,
                "broken": broken,
            }
        true = self.scored.true_marks
        counts = zip(true[self.is_mended].sum(0).tolist(), true[self.is_broken].sum(0).tolist(), strict=True)
        return {
            "accuracy": float((self.baseline_errors == 0).mean()),
            "difference": (mended - broken) / len(changes),
            "interval": list(accuracy_interval(mended, broken, len(changes))),
            "mended": mended,
            "broken": broken,
            "per_class": {
                name: {"mended": own_mended, "broken": own_broken}
                for name, (own_mended, own_broken) in zip(self.scored.predictor.labels.names, counts, strict=True)
            },
        }


def check_comparable(predictor: Predictor, baseline: Predictor) -> None:
    """Refuse a baseline that has another task, reads other inputs, or has none of the model's labels."""
    ours, theirs = predictor.labels, baseline.labels
    if ours.problem_type != theirs.problem_type:
        raise ValueError(f"The model's task is {ours.problem_type}, and the baseline's is {theirs.problem_type}.")
    if _inputs(predictor) != _inputs(baseline):
        raise ValueError(
            f"The model reads {_inputs(predictor)}, and the baseline {_inputs(baseline)}: --baseline needs the same."
        )
    if ours.problem_type != REGRESSION and set(map(label_key, ours.names)).isdisjoint(map(label_key, theirs.names)):
        raise ValueError(f"The model has the labels {listed(ours.names)}, and the baseline {listed(theirs.names)}.")


def conclusion(compared: dict[str, Any]) -> str:
    """Say what the interval of `Comparison.metrics` shows."""
    low, high = compared["interval"]
    if not (low > 0 or high < 0):
        return "These rows do not show which model is better: the interval holds 0."
    is_better = low > 0 if "accuracy" in compared else high < 0
    return f"The model is {'better' if is_better else 'worse'} than the baseline, beyond chance."


def _inputs(predictor: Predictor) -> str:
    if predictor.form.fields:
        return f"the fields {listed(name.strip().lower() for name in predictor.form.fields)}"
    return "pairs of texts" if predictor.form.takes_pairs else "one text"
