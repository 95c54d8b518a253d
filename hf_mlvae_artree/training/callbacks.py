"""What the `train` commands add to the training loop: a clock, a way to stop, and progress on standard error."""

import logging
import signal
import threading
import time
from collections.abc import Iterable
from typing import Any

import torch
from accelerate.utils import reduce
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

logger = logging.getLogger(__name__)

EVALUATIONS = 8  # in a run
_VALIDATION_SHARE = 0.1  # of a time limit
_LEAST_TRAINING_SHARE = 0.25  # of a time limit. A model that took no steps would be of no use, however prompt.
_FULL_VALIDATIONS = 3  # that fit into it even if scoring is as slow as training
_FEWEST_ROWS = 8


class Budget(TrainerCallback):
    """Ends a run, with a checkpoint, at its time limit or on Ctrl-C. A second Ctrl-C stops at once.

    Validation gets a tenth of the time limit at most: it scores fewer texts, and then it runs less often.

    Args:
        max_minutes: The time limit, if there is one.
        started: The `time.monotonic` from which it counts, if not from the first step.
    """

    def __init__(self, max_minutes: float | None, started: float | None = None) -> None:
        self.whole_limit, self.started = max_minutes, started
        self.max_minutes = max_minutes  # what is left of it for the steps
        self.minutes = 0.0
        self.steps = 0  # since this process began
        self.interrupted = False
        self._rows = 0  # of each validation, once that is settled
        self._validations: list[float] = []  # the minutes that each took
        self._handler: Any = None

    @property
    def spent(self) -> float:
        """The share of the time limit that has passed."""
        return min(self.minutes / self.max_minutes, 1.0) if self.max_minutes else 0.0

    def record(self) -> dict[str, float]:
        """What each log entry keeps, for a resumed run to go on from."""
        record = {"minutes": self.minutes, "max_minutes": self.max_minutes, "validation_rows": self._rows}
        return {name: value for name, value in record.items() if value}

    def validation_rows(self, available: int, batch: int) -> int:
        """How many texts to score. Scoring a text takes less time than training on it, which has been measured."""
        if self.max_minutes and self.steps and not self._rows:
            rate = self.steps * batch / max(self.minutes - self._resumed_at, 1e-9)
            self._rows = max(int(rate * _VALIDATION_SHARE * self.max_minutes / _FULL_VALIDATIONS), _FEWEST_ROWS)
        return min(self._rows or available, available)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        history = state.log_history
        recorded = [entry["max_minutes"] for entry in history if "max_minutes" in entry]
        self.max_minutes = recorded[-1] if recorded else self._minutes_left(args)
        self.minutes = self._resumed_at = max((entry.get("minutes", 0.0) for entry in history), default=0.0)
        self._rows = max((entry.get("validation_rows", 0) for entry in history), default=0)
        self._validations = [entry["eval_runtime"] / 60 for entry in history if "eval_runtime" in entry]
        self._start = time.monotonic() - 60 * self.minutes
        self._evaluated = self.spent
        if threading.current_thread() is threading.main_thread():
            self._handler = signal.signal(signal.SIGINT, self._interrupt)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.steps += 1
        self.minutes = (time.monotonic() - self._start) / 60
        # With this validation and the last one.
        validating, stopping = sum(self._validations) + 2 * max(self._validations, default=0), self.interrupted
        if args.world_size > 1:  # every process must take the same decisions
            own = torch.tensor([self.minutes, validating, stopping], device=args.device)
            self.minutes, validating, share = reduce(own, "mean").tolist()
            self.interrupted = stopping = share > 0
        control.should_training_stop |= self.spent == 1
        if control.should_training_stop or self.spent - self._evaluated >= 1 / EVALUATIONS:
            control.should_evaluate = control.should_save = True
        if control.should_evaluate:
            self._evaluated = self.spent
        if self.max_minutes and validating > _VALIDATION_SHARE * self.max_minutes:
            control.should_evaluate = control.should_training_stop
        if stopping:  # with no validation, which an unbroken run would not have had to choose its best from
            control.should_training_stop = control.should_save = True
        control.should_evaluate &= args.eval_strategy != "no"
        control.should_save &= args.save_strategy != "no"

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any = None, **_: Any) -> None:
        self._validations.append(metrics["eval_runtime"] / 60)

    def release_signal(self) -> None:
        """Give Ctrl-C back to whoever had it."""
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)

    def _minutes_left(self, args: TrainingArguments) -> float | None:
        if self.whole_limit is None or self.started is None:
            return self.whole_limit
        used = (time.monotonic() - self.started) / 60
        if args.world_size > 1:
            used = reduce(torch.tensor(used, device=args.device), "mean").item()
        least = _LEAST_TRAINING_SHARE * self.whole_limit
        if self.whole_limit - used < least:
            logger.info(f"Getting ready took {60 * used:,.0f} s, so the run will pass its time limit.")
        return max(self.whole_limit - used, least)

    def _interrupt(self, *_: Any) -> None:
        logger.info("Stopping after this step, with a checkpoint. Press Ctrl-C again to stop at once.")
        self.interrupted = True
        self.release_signal()


class Progress(ProgressCallback):
    """A bar on a terminal, and a line for each validation. Trainer's own prints to standard output."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.current_step = state.global_step
        if state.is_world_process_zero:
            self.training_bar = progress_bar(total=state.max_steps, initial=state.global_step, hidden=args.disable_tqdm)

    def on_prediction_step(self, *_: Any, **__: Any) -> None:
        pass

    def on_log(self, args: Any, state: TrainerState, control: Any, logs: Any = None, **_: Any) -> None:
        if self.training_bar is None:
            return
        if "loss" in logs:
            self.training_bar.set_postfix({name: logs[name] for name in ("loss", "kl") if name in logs})
        metrics = ", ".join(f"{name} {value:.4g}" for name, value in validation_metrics(logs).items())
        if metrics:
            self.training_bar.clear()
            logger.info(f"step {state.global_step:,} of {state.max_steps:,}, validation: {metrics}")


def progress_bar(items: Iterable[Any] | None = None, hidden: bool | None = False, **settings: Any) -> tqdm:
    """Return a bar that shows on a terminal alone, and only while the package's messages do."""
    is_hidden = hidden or not logger.isEnabledFor(logging.INFO)
    return tqdm(items, dynamic_ncols=True, disable=True if is_hidden else None, **settings)


def validation_metrics(logs: dict[str, Any]) -> dict[str, float]:
    """The metrics of an evaluation's log entry, without its timings and tree shapes, which go to reporters alone."""
    return {
        name.removeprefix("eval_"): value
        for name, value in logs.items()
        if name.startswith("eval_") and not name.endswith(("_runtime", "_per_second", "_time", "_height", "_position"))
    }
