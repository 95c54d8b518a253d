"""The `TrainingArguments` of a run."""

import copy
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from ..modeling.devices import has_bf16
from .callbacks import EVALUATIONS
from .settings import Settings

# Settings that `train` relies on or never reads: the values that hold, and why no others do.
_ONLY: dict[str, tuple[list[Any], str]] = {
    "resume_from_checkpoint": ([None], "--resume goes on from the last whole checkpoint"),
    "do_train do_eval": ([True], "train always trains and validates"),
    "do_predict": ([False], "`evaluate` scores the test split"),
    "hub_strategy hub_always_push": (["end", False], "the model is uploaded once, when it is done"),
    "prediction_loss_only batch_eval_metrics": ([False], "the validation figures need all the predictions"),
    "eval_do_concat_batches": ([True], "the validation figures need all the predictions"),
    "include_for_metrics eval_use_gather_object": ([[], False], "the validation figures read the predictions alone"),
    "label_names length_column_name": ([None], "--label-column and --text-column choose the columns"),
    "logging_nan_inf_filter": ([False], "a loss that is not finite stops the run"),
    "use_cache use_liger_kernel liger_kernel_config": ([False, None], "these models train without it"),
    "average_tokens_across_devices": ([False], "the loss is a mean over texts, not tokens"),
    "bf16_full_eval fp16_full_eval": ([False], "validation runs in the precision of training: set bf16 or fp16"),
    "restore_callback_states_from_checkpoint": ([True], "--resume always restores the run's state"),
    "fsdp fsdp_config deepspeed parallelism_config": ([None], "these models are small, and train whole on each device"),
    "local_rank": ([-1], "`accelerate launch` numbers the processes"),
}
_ABOVE_ZERO = (
    "per_device_train_batch_size per_device_eval_batch_size gradient_accumulation_steps num_train_epochs "
    "eval_steps save_steps save_total_limit eval_accumulation_steps"
)
_OPTIMIZER_SETTINGS = {"adam_beta1": 0.123, "adam_beta2": 0.123, "adam_epsilon": 0.123, "optim_args": None}
_LOWER_IS_BETTER = ("loss", "mse", "mae", "bound")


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
    settings: Settings[Any],
    defaults: dict[str, Any],
    *,
    folder: Path,
    device: torch.device,
    seed: int,
    rows: int,
    figures: Collection[str],
) -> TrainingArguments:
    """The user's settings over a recipe's `defaults`, over the shared ones. Epochs become steps, as a stream needs.

    `figures` are the names of the validation figures.
    """
    chosen = settings.arguments
    _check_values(chosen)
    on_cpu = device.type == "cpu"
    values = {
        "output_dir": str(folder),
        "seed": seed,
        "use_cpu": on_cpu,
        "bf16": not chosen.get("fp16") and has_bf16(device),
        "eval_strategy": "steps",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "logging_steps": 20,
        "logging_nan_inf_filter": False,
        "dataloader_pin_memory": not on_cpu,
        "disable_tqdm": False,
        **dict.fromkeys(("eval_steps", "save_steps"), chosen.get("eval_steps") or chosen.get("save_steps", 1)),
    }
    values |= defaults | chosen
    if "metric_for_best_model" in chosen:
        values["load_best_model_at_end"] = chosen.get("load_best_model_at_end", True)
    best_by = str(values["metric_for_best_model"]).removeprefix("eval_")
    if best_by not in ("loss", *figures):
        raise ValueError(f"metric_for_best_model is {best_by!r}, but must be one of loss, {', '.join(figures)}.")
    values.setdefault("greater_is_better", best_by not in _LOWER_IS_BETTER)
    if isinstance(accelerator := values.get("accelerator_config") or {}, dict):
        values["accelerator_config"] = {"dispatch_batches": False} | accelerator  # each process pads its own batches
    try:
        arguments = OneDeviceArguments(**values)
        settings.refuse(_idle(arguments, on_cpu))
    except (ImportError, RuntimeError, TypeError) as error:  # as for an optimizer whose package is missing
        raise ValueError(f"The settings {', '.join(chosen)} cannot be used here: {error}") from error
    if device.index and arguments.world_size == 1:
        arguments.chosen = arguments.distributed_state.device = device
        torch.accelerator.set_device_index(device)
    _count_steps(arguments, rows, chosen.keys() | defaults.keys())
    return arguments


def _check_values(chosen: dict[str, Any]) -> None:
    for names, (allowed, reason) in _ONLY.items():
        for name in chosen.keys() & names.split():
            if chosen[name] not in allowed:
                raise ValueError(f"{name} cannot be {chosen[name]!r}: {reason}.")
    for name in chosen.keys() & _ABOVE_ZERO.split():
        if chosen[name] == 0:
            raise ValueError(f"{name} is 0, but must be above 0.")


def _count_steps(arguments: TrainingArguments, rows: int, given: Collection[str]) -> None:
    if arguments.max_steps <= 0:
        batch = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
        arguments.max_steps = math.ceil(min(arguments.num_train_epochs * math.ceil(rows / batch), 2**53))
    if "eval_steps" not in given and "save_steps" not in given:
        arguments.eval_steps = arguments.save_steps = math.ceil(arguments.max_steps / EVALUATIONS)
    if "warmup_steps" not in given:
        arguments.warmup_steps = min(arguments.max_steps // 10, 50)


def _idle(arguments: TrainingArguments, on_cpu: bool) -> Iterator[tuple[str, str]]:
    if arguments.max_steps > 0:
        yield "num_train_epochs", "max_steps sets the length of the run"
    for kind in ("eval", "save", "logging"):
        if getattr(arguments, f"{kind}_strategy") != "steps":
            yield f"{kind}_steps", f"{kind}_strategy is not steps"
    if not arguments.load_best_model_at_end:
        yield "metric_for_best_model greater_is_better", "the last model is kept, not the best"
    if arguments.lr_scheduler_type in ("constant", "reduce_lr_on_plateau"):
        yield "warmup_steps", f"the schedule {arguments.lr_scheduler_type.value} has no warm-up"
    if arguments.lr_scheduler_type in ("linear", "constant", "constant_with_warmup"):
        yield "lr_scheduler_kwargs", f"the schedule {arguments.lr_scheduler_type.value} takes none"
    yield from _idle_for_optimizer(arguments)
    if on_cpu:
        yield "fp16 dataloader_pin_memory torch_empty_cache_steps", "it is for a GPU, and this run is on the CPU"
    if arguments.world_size == 1:
        ddp = " ".join(name for name in vars(arguments) if name.startswith("ddp_"))
        yield f"{ddp} log_on_each_node save_on_each_node log_level_replica", "it is for several processes"
    if not arguments.dataloader_num_workers:
        yield "dataloader_multiprocessing_context dataloader_in_order", "dataloader_num_workers is 0"
    if not arguments.report_to:
        yield "run_name project", "report_to names no reporter"
    if "trackio" not in arguments.report_to:
        yield "trackio_space_id trackio_bucket_id trackio_static_space_id", "report_to does not name trackio"
    if not (arguments.gradient_checkpointing or getattr(arguments, "activation_checkpointing", None)):
        yield "gradient_checkpointing_kwargs activation_checkpointing_kwargs", "gradient_checkpointing is off"


def _idle_for_optimizer(arguments: TrainingArguments) -> Iterator[tuple[str, str]]:
    """Those that leave the optimizer as it is when they change."""
    own = Trainer.get_optimizer_cls_and_kwargs(arguments)
    for name, other in _OPTIMIZER_SETTINGS.items():
        changed = copy.copy(arguments)
        setattr(changed, name, other)
        if Trainer.get_optimizer_cls_and_kwargs(changed) == own:
            yield name, f"the optimizer {arguments.optim.value} does not read it"
    yield "optim_target_modules", "it is for optimizers of far larger models"
