"""What the `train` commands add to the training loop: a clock, a way to stop, and progress on standard error."""

import logging
import signal
import time
from typing import Any

import torch
from accelerate.utils import reduce
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

logger = logging.getLogger(__name__)

EVALUATIONS = 8  # in a run


class Budget(TrainerCallback):
    """Ends a run, with a checkpoint, at its time limit or on Ctrl-C. A second Ctrl-C stops at once."""

    def __init__(self, max_minutes: float | None) -> None:
        self.max_minutes = max_minutes
        self.minutes = 0.0
        self.steps = 0  # since this process began
        self.interrupted = False

    @property
    def spent(self) -> float:
        """The share of the time limit that has passed."""
        return min(self.minutes / self.max_minutes, 1.0) if self.max_minutes else 0.0

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.minutes = max((entry.get("minutes", 0.0) for entry in state.log_history), default=0.0)
        self._start = time.monotonic() - 60 * self.minutes
        self._evaluated = self.spent
        self._handler = signal.signal(signal.SIGINT, self._interrupt)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.steps += 1
        self.minutes = (time.monotonic() - self._start) / 60
        if args.world_size > 1:  # every process must take the same decisions
            shared = reduce(torch.tensor([self.minutes, self.interrupted], device=args.device), "mean").tolist()
            self.minutes, self.interrupted = shared[0], self.interrupted or shared[1] > 0
            stopping = shared[1] > 0
        else:
            stopping = self.interrupted
        control.should_training_stop |= self.spent == 1
        if control.should_training_stop or self.spent - self._evaluated >= 1 / EVALUATIONS:
            control.should_evaluate = control.should_save = True
        if control.should_evaluate:
            self._evaluated = self.spent
        if stopping:  # with no validation, which an unbroken run would not have had to choose its best from
            control.should_training_stop = control.should_save = True

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        signal.signal(signal.SIGINT, self._handler)

    def _interrupt(self, *_: Any) -> None:
        logger.warning("Stopping after this step, and saving. Press Ctrl-C again to stop at once.")
        self.interrupted = True
        signal.signal(signal.SIGINT, self._handler)


class Progress(ProgressCallback):
    """A bar on a terminal, and a line for each validation. Trainer's own prints to standard output."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.current_step = state.global_step
        if state.is_world_process_zero:
            self.training_bar = tqdm(total=state.max_steps, initial=state.global_step, dynamic_ncols=True, disable=None)

    def on_prediction_step(self, *_: Any, **__: Any) -> None:
        pass

    def on_log(self, args: Any, state: TrainerState, control: Any, logs: Any = None, **_: Any) -> None:
        if self.training_bar is None:
            return
        if "loss" in logs:
            self.training_bar.set_postfix({name: logs[name] for name in ("loss", "kl") if name in logs})
        figures = ", ".join(f"{name} {value:.4g}" for name, value in validation_figures(logs).items())
        if figures:
            self.training_bar.clear()
            logger.info(f"step {state.global_step:,} of {state.max_steps:,}, validation: {figures}")


def validation_figures(logs: dict[str, Any]) -> dict[str, float]:
    """The figures of an evaluation's log entry, without its timings and tree shapes, which go to reporters alone."""
    return {
        name.removeprefix("eval_"): value
        for name, value in logs.items()
        if name.startswith("eval_") and not name.endswith(("_runtime", "_per_second", "_time", "_height", "_position"))
    }
