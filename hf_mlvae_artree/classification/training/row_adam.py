"""AdamW that, in a large table, works only on the rows that a batch has used."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...modeling.internals import sparse_rows


class RowAdam(torch.optim.AdamW):
    """A row of one of the `tables` has no momentum and no decay, and its statistics rest while it is not used.

    A sparse gradient is taken off its table as soon as it arrives, since `Trainer` cannot measure or clip one. A dense
    one, as several processes exchange, gives the same step.
    """

    def __init__(self, params: Any, tables: Iterable[nn.Parameter], **settings: Any) -> None:
        super().__init__(params, **settings)
        self.waiting: dict[Tensor, list[Tensor]] = {table: [] for table in tables if table.requires_grad}
        for table, waiting in self.waiting.items():
            table.register_post_accumulate_grad_hook(partial(_take_sparse, waiting))

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for table in group["params"]:
                if table in self.waiting and (self.waiting[table] or table.grad is not None):
                    self._step_rows(table, *self._gradient(table), group)
        return super().step(closure)

    def _gradient(self, table: Tensor) -> tuple[Tensor, Tensor]:
        """The rows that have a gradient, and those gradients."""
        if table.grad is not None:
            gradient, table.grad = table.grad, None
            rows = gradient.any(1).nonzero()[:, 0]
            return rows, gradient[rows]
        parts = list(map(sparse_rows, self.waiting[table]))
        self.waiting[table].clear()
        used, values = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
        rows, places = used.unique(return_inverse=True)
        return rows, values.new_zeros(len(rows), table.shape[1]).index_add_(0, places, values)

    def _step_rows(self, table: Tensor, rows: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, decay = self.state[table], group["betas"][1]
        if not state:
            state.update(step=torch.zeros(()), exp_avg_sq=torch.zeros_like(table))
        state["step"] += 1
        squares = state["exp_avg_sq"].index_select(0, rows).lerp_(gradient.square(), 1 - decay)
        state["exp_avg_sq"].index_copy_(0, rows, squares)
        sizes = squares.div_(1 - decay ** state["step"].item()).sqrt_().add_(group["eps"])
        table.index_add_(0, rows, gradient.div_(sizes), alpha=-group["lr"])


def _take_sparse(waiting: list[Tensor], table: Tensor) -> None:
    if table.grad is not None and table.grad.is_sparse:
        waiting.append(table.grad)
        table.grad = None
