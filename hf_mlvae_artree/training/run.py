"""The steps of a training run that both families share."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import TrainingArguments, set_seed

from ..data.source import Source
from ..modeling.devices import chosen_device
from . import hub
from .arguments import training_arguments
from .callbacks import validation_figures
from .card import model_card, public_command, public_name
from .folder import Folder
from .identity import run_identity
from .request import Request, Upload
from .saving import save
from .settings import Settings
from .trainer import BudgetTrainer

logger = logging.getLogger(__name__)


class Fit(NamedTuple):
    """What training came to."""

    model: Any
    rows: int
    step: int  # that the model is from
    figures: dict[str, float]  # on validation
    is_main: bool  # of several processes, the one that saves
    interrupted: bool


@dataclass(frozen=True)
class Run:
    """A run that has passed the checks which need no model: where it goes, and where it starts."""

    folder: Folder
    checkpoint: Path | None  # to resume from
    identity: dict[str, Any]
    device: torch.device
    seed: int
    max_minutes: float | None
    compact: bool
    upload: Upload | None
    command: str

    @classmethod
    def begin(cls, request: Request, source: Source, settings: Settings[Any], folder: Folder) -> "Run":
        """Fail now on what would fail at the end."""
        options = request.options
        device = chosen_device("cpu" if settings.arguments.get("use_cpu") else options.get("device"))
        if device.type != chosen_device(options.get("device", device)).type:
            raise ValueError(f"--device is {options['device']}, and use_cpu is set: leave one out.")
        if source.streaming:
            settings.refuse([("train_sampling_strategy data_seed", "a stream is shuffled by --seed as it is read")])
        if options.get("resume") and settings.arguments.get("save_only_model"):
            raise ValueError("--resume needs the optimizer's state, which save_only_model leaves out.")
        identity = run_identity(request, source)
        checkpoint = folder.last_checkpoint(identity) if options.get("resume") else None
        upload = request.upload and hub.prepare(request.upload)
        set_seed(request.seed)
        limit, compact, command = options.get("max_minutes"), "compact" in options, public_command(request, source)
        return cls(folder, checkpoint, identity, device, request.seed, limit, compact, upload, command)

    def arguments(
        self, settings: Settings[Any], defaults: dict[str, Any], rows: int, figures: Collection[str]
    ) -> TrainingArguments:
        """The user's settings over a recipe's `defaults`. `figures` are the names of its validation figures."""
        folder = self.folder.checkpoints
        return training_arguments(
            settings, defaults, folder=folder, device=self.device, seed=self.seed, rows=rows, figures=figures
        )

    def fit(self, trainer: BudgetTrainer, rows: int) -> Fit:
        """Train, and leave the trainer's model at the checkpoint to keep."""
        is_main = trainer.is_world_process_zero()
        trainer.accelerator.wait_for_everyone()  # all have read the folder before anything is written to it
        if is_main and self.checkpoint is None:
            self.folder.begin(self.identity)
        logger.info(f"Training {trainer.model.num_parameters():,} parameters on {rows:,} texts.")
        seconds = trainer.train(resume_from_checkpoint=self.checkpoint and str(self.checkpoint)).metrics[
            "train_runtime"
        ]
        texts = trainer.budget.steps * trainer.get_total_train_batch_size(trainer.args)
        logger.info(f"Trained for {seconds:,.0f} s, at {texts / max(seconds, 1e-3):,.1f} texts a second.")

        state = trainer.state
        step = (trainer.args.load_best_model_at_end and state.best_global_step) or state.global_step
        entries = [entry for entry in state.log_history if entry["step"] == step and "eval_loss" in entry]
        figures = validation_figures(entries[-1] if entries else trainer.evaluate())
        if trainer.is_still_improving() and not trainer.budget.interrupted:
            logger.warning("The validation loss was still falling fast at the end: a longer run should do better.")
        trainer.accelerator.wait_for_everyone()
        model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        return Fit(model, rows, step, figures, is_main, trainer.budget.interrupted)

    def save(self, fit: Fit, write: Callable[[Path], None]) -> dict[str, float]:
        """Save the model with `write`, and upload it. Returns the validation figures, in the main process."""
        if fit.is_main:
            name = self.upload.repo if self.upload else self.folder.path.resolve().name
            card = model_card(fit.model, name, self.command, fit.rows, fit.step, fit.figures)
            _forget_paths(fit.model.config)
            files = save(self.folder, write, card, self.compact)
            logger.info(f"Saved the model of step {fit.step:,} in {self.folder.path}.")
        if fit.interrupted:
            logger.warning("To go on, run the same command with --resume.")
            raise KeyboardInterrupt
        if not fit.is_main:
            return {}
        self.folder.finish()
        if self.upload:
            hub.push(self.upload, files, self.folder.path)
        return fit.figures


def _forget_paths(config: Any) -> None:
    """A pretrained part's config remembers the folder that it came from."""
    for part in filter(None, (getattr(config, name) for name in config.sub_configs)):
        part.name_or_path = public_name(part.name_or_path)
