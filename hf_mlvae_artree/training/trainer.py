"""The `Trainer` of the `train` commands. The models need none of it: they train with the stock one too."""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainingArguments
from transformers import logging as library_logging

from ..modeling.devices import reusing_memory
from ..text.messages import without_progress_bars
from .callbacks import Budget, Progress, validation_metrics
from .run import Fit, Run, is_main_process
from .saving import naming_failed_writes

logger = logging.getLogger(__name__)


class Rate(NamedTuple):
    """Parameters that learn at a multiple of the learning rate."""

    parameters: Iterable[nn.Parameter]
    times: float


class BudgetTrainer(Trainer):
    """Runs its schedules to their end within the time limit, and stops if the loss is not finite."""

    eval_dataset: Any
    fast_fall = 0.05  # of the validation loss over the last quarter of a run, past which the run is too short

    def __init__(
        self,
        model: nn.Module,
        arguments: TrainingArguments,
        *,
        run: Run,
        rates: list[Rate],
        started: float | None = None,
        **kwargs: Any,
    ) -> None:
        try:
            super().__init__(model, arguments, **kwargs)
            self.get_optimizer_cls_and_kwargs(arguments, model)
        except (ImportError, RuntimeError) as error:  # as for a reporter or an optimizer whose package is missing
            raise ValueError(f"The settings cannot be used here: {error}") from error
        self.run, self.budget = run, Budget(run.options.max_minutes, started)
        self.rates = {values: rate.times for rate in rates for values in rate.parameters}
        for stock in (PrinterCallback, ProgressCallback):
            self.remove_callback(stock)
        for callback in (self.budget, Progress()):
            self.add_callback(callback)

    def fit(self, rows: int) -> Fit:
        """Train on that many rows, or resume, and leave the model at the checkpoint to keep."""
        folder, checkpoint = self.run.folder, self.run.checkpoint
        logger.info(f"Training {self.model.num_parameters():,} parameters on {rows:,} texts.")
        self.accelerator.wait_for_everyone()  # all have read the folder before anything is written to it
        if is_main_process():
            folder.remove_broken_checkpoints()
            if checkpoint is None:
                folder.begin(self.run.identity)
        try:
            with (
                naming_failed_writes(f"A checkpoint could not be saved in {folder.path}"),
                without_progress_bars(library_logging),
                reusing_memory(),
            ):
                seconds = self.train(resume_from_checkpoint=checkpoint and str(checkpoint)).metrics["train_runtime"]
        except BaseException:
            if is_main_process():
                folder.remove_broken_checkpoints()
            raise
        finally:
            self.budget.release_signal()
        texts = self.budget.steps * self.get_total_train_batch_size(self.args)
        logger.info(f"Trained for {seconds:,.0f} s, at {texts / max(seconds, 1e-3):,.1f} texts a second.")

        step = (self.args.load_best_model_at_end and self.state.best_global_step) or self.state.global_step
        entries = [entry for entry in self.state.log_history if entry["step"] == step and "eval_loss" in entry]
        metrics = validation_metrics(entries[-1] if entries else self.evaluate())
        if self.is_still_improving() and not self.budget.interrupted:
            logger.info("The validation loss was still falling fast at the end: a longer run should do better.")
        self.accelerator.wait_for_everyone()
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)  # which takes autocast off its `forward`
        return Fit(metrics, rows, step, self.budget.interrupted)

    @property
    def progress(self) -> float:
        """From 0 to 1, by steps or by the clock, whichever is further along."""
        return max(self.state.global_step / max(self.state.max_steps, 1), self.budget.spent)

    def is_still_improving(self) -> bool:
        """Whether the validation loss fell fast over the last quarter of the steps."""
        losses = {entry["step"]: entry["eval_loss"] for entry in self.state.log_history if "eval_loss" in entry}
        earlier = [loss for step, loss in losses.items() if step <= 0.8 * self.state.global_step]
        return bool(earlier) and losses[max(losses)] < (1 - self.fast_fall) * min(earlier)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        for group in list(optimizer.param_groups) if is_new else ():
            by_rate: dict[float, list[nn.Parameter]] = {}
            for values in group["params"]:
                by_rate.setdefault(self.rates.get(values, 1), []).append(values)
            group["params"] = by_rate.pop(1, [])
            for times, parameters in by_rate.items():
                optimizer.add_param_group(group | {"params": parameters, "lr": group["lr"] * times})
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
                f"The loss is not finite at step {self.state.global_step + 1}. Any checkpoints in "
                f"{self.args.output_dir} are kept. Try a lower learning_rate."
            )
        return loss

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Under a time limit, on as many of the texts as there is time for, and on the same ones each time."""
        count = len(self.eval_dataset)
        affordable = self.budget.validation_rows(count, self.get_total_train_batch_size(self.args))
        if affordable < count:
            logger.info(f"To fit the time limit, {affordable:,} of the {count:,} validation texts are scored.")
            self.eval_dataset = self.eval_dataset.select([row * count // affordable for row in range(affordable)])
        return super().evaluate(*args, **kwargs)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        super().log(logs | self.budget.record(), *args, **kwargs)
