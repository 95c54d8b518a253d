"""The `Trainer` of the `train` commands. The models need none of it: they train with the stock one too."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from transformers import PrinterCallback, ProgressCallback, Trainer

from .callbacks import Budget, Progress


class BudgetTrainer(Trainer):
    """Runs its schedules to their end within the time limit, and stops if the loss is not finite.

    The parameters of `slow_parts` get the share `slow_rate` of the learning rate.
    """

    def __init__(
        self, *args: Any, max_minutes: float | None, slow_parts: list[nn.Module], slow_rate: float, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.slow, self.slow_rate = {values for part in slow_parts for values in part.parameters()}, slow_rate
        self.budget = Budget(max_minutes)
        for stock in (PrinterCallback, ProgressCallback):
            self.remove_callback(stock)
        self.add_callback(self.budget)
        self.add_callback(Progress())

    @property
    def progress(self) -> float:
        """From 0 to 1, by steps or by the clock, whichever is further along."""
        return max(self.state.global_step / max(self.state.max_steps, 1), self.budget.spent)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        for group in list(optimizer.param_groups) if is_new else ():
            if slow := [values for values in group["params"] if values in self.slow]:
                group["params"] = [values for values in group["params"] if values not in self.slow]
                optimizer.add_param_group(group | {"params": slow, "lr": group["lr"] * self.slow_rate})
        return optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: torch.optim.Optimizer | None = None) -> Any:
        is_new = self.lr_scheduler is None
        scheduler = super().create_scheduler(num_training_steps, optimizer)
        if is_new and self.budget.max_minutes and isinstance(scheduler, LambdaLR):
            by_steps = scheduler.lr_lambdas[0]

            def by_steps_or_clock(step: int) -> float:
                return by_steps(max(step, int(self.budget.spent * num_training_steps)))

            scheduler.lr_lambdas = [by_steps_or_clock] * len(scheduler.lr_lambdas)
        return scheduler

    def training_step(self, model: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        loss = super().training_step(model, *args, **kwargs)
        if not loss.isfinite():
            raise FloatingPointError(
                f"The loss is not finite at step {self.state.global_step + 1}. The checkpoints in "
                f"{self.args.output_dir} are kept. Try a lower learning_rate."
            )
        return loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        super().log(logs | {"minutes": self.budget.minutes}, *args, **kwargs)
