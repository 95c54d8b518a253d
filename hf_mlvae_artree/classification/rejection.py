"""What turning strange texts away catches, and what it costs, on labelled rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.rows import Row
from ..data.source import label_names
from .novelty import turned_away

_OTHER_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)  # that are listed beside the chosen one


@dataclass(frozen=True)
class Rejection:
    """The novelty of the rows with a label that the model knows, and of those whose answer is "none of these"."""

    share: float
    known_novelty: np.ndarray
    unknown_novelty: np.ndarray
    unknown_rows: list[Row]
    taken_for: list[str]  # the model's label for each of those

    def metrics(self, is_right: np.ndarray | None) -> dict[str, Any]:
        """`is_right` is for the known rows, and None for regression. A share of no rows is None."""
        shares = sorted({0.0, *_OTHER_SHARES, self.share})
        return self._outcome(self.share, is_right) | {
            "unknown_texts": len(self.unknown_rows),
            "by_share": [self._outcome(share, is_right) for share in shares],
            "unknown_labels": self._by_label(),
        }

    def _outcome(self, share: float, is_right: np.ndarray | None) -> dict[str, Any]:
        novelty = np.concatenate([self.known_novelty, self.unknown_novelty])
        is_away = turned_away(novelty, share) if share else np.zeros(len(novelty), bool)
        is_lost, is_caught = np.split(is_away, [len(self.known_novelty)])
        outcome = {"share": share, "caught": _mean(is_caught), "turned_away": _mean(is_lost)}
        if is_right is None:
            return outcome
        is_right_answer = np.concatenate([is_right & ~is_lost, is_caught])
        return outcome | {"accuracy": _mean(is_right_answer), "answered_accuracy": _mean(is_right_answer[~is_away])}

    def _by_label(self) -> dict[str, dict[str, Any]]:
        """For each label that the model lacks, the commonest first, with the label that most of its missed rows get."""
        is_caught = turned_away(self.unknown_novelty, self.share)
        rows_of = defaultdict(list)
        for index, row in enumerate(self.unknown_rows):
            rows_of[", ".join(label_names(row))].append(index)
        results = {}
        for name, rows in sorted(rows_of.items(), key=lambda item: -len(item[1])):
            missed = Counter(self.taken_for[row] for row in rows if not is_caught[row])
            taken_for = missed.most_common(1)[0][0] if missed else None
            results[name] = {"texts": len(rows), "caught": _mean(is_caught[rows]), "taken_for": taken_for}
        return results


def _mean(marks: np.ndarray) -> float | None:
    return float(marks.mean()) if len(marks) else None
