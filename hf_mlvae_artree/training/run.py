"""The steps of a training run that both families share."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import create_repo, upload_folder
from transformers import TrainingArguments, set_seed

from ..running.devices import default_device, has_bf16
from . import folder
from .callbacks import EVALUATIONS, validation_figures
from .card import model_card
from .request import Request
from .trainer import BudgetTrainer

logger = logging.getLogger(__name__)


def begin(request: Request) -> Path | None:
    """Fail now on what would fail at the end. Returns the checkpoint to resume from."""
    folder.check_output(request)
    if request.push_to_hub:
        try:
            create_repo(request.push_to_hub, exist_ok=True)
        except Exception as error:  # the HTTP library's errors have no base in common with the Hub's
            raise OSError(f"Nothing can be pushed to {request.push_to_hub}: {error}") from error
    set_seed(request.seed)
    return folder.last_checkpoint(request)


def training_arguments(request: Request, rows: int, values: dict[str, Any]) -> TrainingArguments:
    """`values` over the shared defaults. Epochs become steps, since a stream has no length."""
    on_cpu = values.get("use_cpu", not torch.accelerator.is_available())
    defaults = {
        "output_dir": str(folder.checkpoints(request.output)),
        "seed": request.seed,
        "use_cpu": on_cpu,
        "bf16": not values.get("fp16") and has_bf16(torch.device("cpu") if on_cpu else default_device()),
        "eval_strategy": "steps",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "logging_steps": 20,
        "logging_nan_inf_filter": False,
        "dataloader_pin_memory": not on_cpu,
        "accelerator_config": {"dispatch_batches": False},  # each process pads its own batches
    }
    defaults["eval_steps"] = defaults["save_steps"] = values.get("eval_steps") or values.get("save_steps", 1)
    arguments = TrainingArguments(**defaults | values)
    if arguments.max_steps <= 0:
        batch = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
        arguments.max_steps = math.ceil(arguments.num_train_epochs * math.ceil(rows / batch))
    if not values.keys() & {"eval_steps", "save_steps"}:
        arguments.eval_steps = arguments.save_steps = math.ceil(arguments.max_steps / EVALUATIONS)
    if "warmup_steps" not in values:
        arguments.warmup_steps = min(arguments.max_steps // 10, 50)
    return arguments


def train_and_save(
    trainer: BudgetTrainer, request: Request, checkpoint: Path | None, rows: int, write: Callable[[Path], None]
) -> dict[str, float]:
    """Train, and save the best checkpoint with `write`. Returns its validation figures."""
    is_main = trainer.is_world_process_zero()
    trainer.accelerator.wait_for_everyone()  # all have checked the folder before anything is written to it
    if is_main and checkpoint is None:
        folder.remove_checkpoints(request.output)
    logger.info(f"Training {trainer.model.num_parameters():,} parameters on {rows:,} texts.")
    summary = trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint)).metrics
    texts = trainer.budget.steps * trainer.get_total_train_batch_size(trainer.args)
    logger.info(
        f"Trained for {summary['train_runtime']:,.0f} s, at {texts / summary['train_runtime']:,.1f} texts a second."
    )

    state = trainer.state
    step = (trainer.args.load_best_model_at_end and state.best_global_step) or state.global_step
    entries = [entry for entry in state.log_history if entry["step"] == step and "eval_loss" in entry]
    figures = validation_figures(entries[-1] if entries else trainer.evaluate())
    trainer.accelerator.wait_for_everyone()
    if is_main:
        model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        folder.save(write, lambda: model_card(model, request, rows, step, figures), request)
        logger.info(f"Saved the model of step {step:,} in {request.output}.")
    if trainer.budget.interrupted:
        logger.warning("To go on, run the same command with --resume.")
        raise KeyboardInterrupt
    if is_main:
        folder.remove_checkpoints(request.output)
        if request.push_to_hub:
            _upload(request.output, request.push_to_hub)
    return figures if is_main else {}


def _upload(output: Path, repo: str) -> None:
    try:
        repo_id = create_repo(repo, exist_ok=True).repo_id
        upload_folder(
            repo_id=repo_id, folder_path=output, allow_patterns=folder.MODEL_FILES, ignore_patterns="checkpoints/*"
        )
    except Exception as error:
        raise OSError(f"The model is safe in {output}, but could not be uploaded to {repo}: {error}") from error
