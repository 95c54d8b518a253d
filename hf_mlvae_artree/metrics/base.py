"""The boilerplate of an `evaluate.Metric`."""

from typing import Any, ClassVar

import datasets
import evaluate


class LocalMetric(evaluate.Metric):
    """A metric that is a class here, since `evaluate.load` fetches its metrics from the Hub."""

    inputs: ClassVar[dict[str, Any]]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(keep_in_memory=True, **kwargs)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=datasets.Features(self.inputs))


INTEGER, NUMBER, TEXT = datasets.Value("int64"), datasets.Value("float64"), datasets.Value("string")
