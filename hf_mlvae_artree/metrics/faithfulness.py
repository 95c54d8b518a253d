"""How well an explanation matches what the model does."""

from typing import Any

import datasets
import numpy as np

from .base import NUMBER, LocalMetric


class Faithfulness(LocalMetric):
    """The mean fall in the predicted class's probability without the top words, and with them alone.

    The first is comprehensiveness, where higher is better. The second is sufficiency, where lower is better.
    """

    inputs = {"whole": NUMBER, "without": datasets.List(NUMBER), "alone": datasets.List(NUMBER)}  # noqa: RUF012

    def _compute(self, whole: Any, without: Any, alone: Any) -> dict[str, float]:
        return {
            "comprehensiveness": float(np.mean(whole) - np.mean(without)),
            "sufficiency": float(np.mean(whole) - np.mean(alone)),
        }
