"""Time two pieces of work against each other."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import torch

Work = Callable[[Any], int]  # does one batch, and returns how many items that was


@dataclass(frozen=True)
class Clock:
    """Where to run, and how often to repeat each measurement."""

    device: torch.device
    passes: int

    def precisions(self) -> dict[str, torch.dtype]:
        """The precisions that the hardware has."""
        if self.device.type == "cuda":
            return {"fp32": torch.float32, "bf16": torch.bfloat16}
        return {"fp32": torch.float32} | ({"bf16": torch.bfloat16} if torch.cpu._is_avx512_bf16_supported() else {})

    def autocast(self, dtype: torch.dtype) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=dtype != torch.float32)

    def training(
        self, model: torch.nn.Module, loss: Callable[[Any], tuple[torch.Tensor, int]], dtype: torch.dtype
    ) -> Work:
        """Forward, backward and an AdamW step. The rate is zero, so every side meets the same weights."""
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.0, fused=True)

        def step(batch: Any) -> int:
            with self.autocast(dtype):
                value, count = loss(batch)
            value.backward()
            optimizer.step()
            optimizer.zero_grad()
            return count

        return step

    def inference(self, work: Work, dtype: torch.dtype) -> Work:
        def step(batch: Any) -> int:
            with torch.inference_mode(), self.autocast(dtype):
                return work(batch)

        return step

    def rate(self, work: Work, batches: Sequence[Any]) -> float:
        """Items a second: the median of as many passes for every side, after one batch to warm up."""
        work(batches[0])
        rates = []
        for _ in range(self.passes):
            before = self._now()
            rates.append(sum(map(work, batches)) / (self._now() - before))
        return median(rates)

    def rates(self, make: Callable[[torch.dtype], Work], batches: Sequence[Any]) -> dict[str, float]:
        """The rate in each precision."""
        return {name: self.rate(make(dtype), batches) for name, dtype in self.precisions().items()}

    def _now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()
