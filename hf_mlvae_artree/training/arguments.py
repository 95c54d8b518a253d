"""The `TrainingArguments` of a run."""

import math
from collections.abc import Collection
from typing import Any

import torch
from transformers import TrainingArguments

from ..modeling.devices import has_bf16
from .callbacks import EVALUATIONS
from .run import Run

_LOWER_IS_BETTER = ("loss", "mse", "mae", "bound")
_RECORDED = ("max_steps", "eval_steps", "save_steps", "warmup_steps", "load_best_model_at_end", "bf16")


class OneDeviceArguments(TrainingArguments):
    """Each process trains on one device. Several take `accelerate launch`, which is faster than `DataParallel`."""

    chosen: torch.device | None = None

    @property
    def device(self) -> torch.device:
        default = super().device
        return default if self.chosen is None else self.chosen

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


def training_arguments(
    run: Run,
    chosen: dict[str, Any],
    device: torch.device,
    defaults: dict[str, Any],
    rows: int,
    metrics: Collection[str],
) -> TrainingArguments:
    """The user's `chosen` settings over a recipe's `defaults`, over the shared ones. They go into the run's record.

    Epochs over the `rows` become steps, as a stream needs. `metrics` are the names of the validation metrics.
    """
    given = defaults | chosen
    best_by = str(given["metric_for_best_model"]).removeprefix("eval_")
    if best_by not in ("loss", *metrics):
        raise ValueError(f"metric_for_best_model is {best_by!r}, but must be one of loss, {', '.join(metrics)}.")
    own = {"output_dir": str(run.folder.checkpoints), "seed": run.options.seed}
    own["greater_is_better"] = best_by not in _LOWER_IS_BETTER
    arguments = checked_arguments(chosen, defaults | own, device)
    if device.index and arguments.world_size == 1:
        arguments.chosen = arguments.distributed_state.device = device
        torch.accelerator.set_device_index(device)
    _count_steps(arguments, rows, given)
    if arguments.lr_scheduler_type == "reduce_lr_on_plateau":  # torch takes every metric for a loss
        mode = "max" if arguments.greater_is_better else "min"
        arguments.lr_scheduler_kwargs = {"mode": mode, **(arguments.lr_scheduler_kwargs or {})}
    run.resolved |= given | {name: getattr(arguments, name) for name in _RECORDED}
    return arguments


def checked_arguments(chosen: dict[str, Any], defaults: dict[str, Any], device: torch.device) -> OneDeviceArguments:
    """Have transformers check the user's settings, laid over the defaults."""
    values = {
        "use_cpu": device.type == "cpu",
        "bf16": not chosen.get("fp16") and has_bf16(device),
        "eval_strategy": "steps",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "logging_steps": 20,
        "logging_nan_inf_filter": False,
        "dataloader_pin_memory": device.type != "cpu",
        "disable_tqdm": False,
        **dict.fromkeys(("eval_steps", "save_steps"), chosen.get("eval_steps") or chosen.get("save_steps", 1)),
    }
    values |= defaults | ({"load_best_model_at_end": True} if "metric_for_best_model" in chosen else {}) | chosen
    if values["eval_strategy"] == "no" or values.get("save_strategy") == "no":
        values["load_best_model_at_end"] = chosen.get("load_best_model_at_end", False)
    elif {"eval_strategy", "save_strategy"} & chosen.keys():  # the best checkpoint needs both at the same steps
        strategy = chosen.get("eval_strategy") or chosen["save_strategy"]
        values |= {"eval_strategy": "steps" if strategy == "best" else strategy, "save_strategy": strategy} | chosen
    if isinstance(accelerator := values.get("accelerator_config") or {}, dict):
        values["accelerator_config"] = {"dispatch_batches": False} | accelerator  # each process pads its own batches
    try:
        return OneDeviceArguments(**values)
    except (ImportError, RuntimeError, TypeError) as error:  # as for a setting whose package is missing
        raise ValueError(f"The settings {', '.join(chosen)} cannot be used here: {error}") from error


def _count_steps(arguments: TrainingArguments, rows: int, given: Collection[str]) -> None:
    if arguments.max_steps <= 0:
        batch = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
        arguments.max_steps = math.ceil(min(arguments.num_train_epochs * math.ceil(rows / batch), 2**53))
    if "eval_steps" not in given and "save_steps" not in given:
        arguments.eval_steps = arguments.save_steps = math.ceil(arguments.max_steps / EVALUATIONS)
    if "warmup_steps" not in given:
        arguments.warmup_steps = min(arguments.max_steps // 10, 50)
