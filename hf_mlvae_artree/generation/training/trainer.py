"""How an ml-VAE is fed and watched while it trains."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DataCollatorForLanguageModeling, EvalPrediction

from ...data.corpus import GROUPS
from ...metrics.latent import active_units
from ...modeling.batching import pad
from ...training.trainer import BudgetTrainer
from ..latent_space import LatentSpace
from .label_codes import LabelLoss, sole_labels
from .settings import MLVAESettings

logger = logging.getLogger(__name__)

_SAMPLED_SHARE = 0.92  # of a run. The rest has the whole softmax, which mends what the sampled one leaves too likely.
_ENCODER_SHARE = 0.3  # of a run, in which `encoder_steps` apply. He et al. need them for its first few epochs.
_INFERENCE_PARTS = ("model.encoder.", "model.latent.posteriors.", "model.latent.project.")
_COLLAPSED_KL = 1.0  # nats
_SETTLING_STEPS = 50  # before which no model uses its code


class MLVAETrainer(BudgetTrainer):
    """Anneals the KL's weight, logs the KL, and warns when the decoder stops using the code."""

    fast_fall = 0.01  # which is about 7% of a perplexity

    def __init__(
        self, *args: Any, label_loss: LabelLoss | None, settings: MLVAESettings, softmax_stride: int, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.label_loss, self.settings, self.softmax_stride = label_loss, settings, softmax_stride
        self._recent_kl: list[Tensor] = []

    def training_step(self, model: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        loss = super().training_step(model, *args, **kwargs)
        if self._trains_encoder_alone():
            for name, parameter in self.model.named_parameters():
                if not name.startswith(_INFERENCE_PARTS):
                    parameter.grad = None
        return loss

    def _trains_encoder_alone(self) -> bool:
        is_whole_step = self.state.global_step % (self.settings.encoder_steps + 1) == 0
        return self.model.model.has_latent and self.progress < _ENCODER_SHARE and not is_whole_step

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        kl_scale = annealed(self.progress, self.settings.kl_warmup, self.settings.kl_cycles)
        stride = self.softmax_stride if self.progress < _SAMPLED_SHARE else 1
        inputs = {**inputs, "kl_scale": kl_scale, "output_logits": False, "softmax_stride": stride}
        labels = inputs.pop(GROUPS, None)
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **kwargs)
        if model.training and outputs.get("kl") is not None:
            self._recent_kl.append(outputs["kl"].detach().mean())
        if model.training and self.label_loss is not None:
            loss = loss + self.label_loss(outputs["latent"], labels)
        return (loss, outputs) if return_outputs else loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs and self._recent_kl:
            logs["kl"] = torch.stack(self._recent_kl).mean().item()
            self._recent_kl.clear()
        super().log(logs, *args, **kwargs)
        is_collapsed = logs.get("eval_kl", _COLLAPSED_KL) < _COLLAPSED_KL or logs.get("eval_active_units") == 0
        if is_collapsed and self.state.global_step >= _SETTLING_STEPS:
            config = self.model.config
            other = f"a higher free_bits (now {config.free_bits})"
            if not config.variant.is_gaussian:
                other = f"a lower adversarial_weight (now {config.adversarial_weight})"
            logger.warning(
                "The latent is collapsing: the decoder gets almost nothing from the code. Start again with "
                f"{other} or a higher bow_weight (now {config.bow_weight}), such as "
                f"--set bow_weight={max(2 * config.bow_weight, 1)}."
            )


def annealed(progress: float, warmup: float, cycles: int) -> float:
    """Return the KL's scale, which rises from 0 to 1 over the first `warmup` of each cycle, at a run's `progress`."""
    if not warmup or progress >= 1:
        return 1.0
    return min(progress * cycles % 1 / warmup, 1.0)


def collator(space: LatentSpace) -> Callable[[list[dict[str, Any]]], dict[str, Tensor]]:
    """The stock collator, with the encoder's ids if it has its own, and the labels if there are any.

    It holds no model and can be pickled, for dataloader workers that are spawned.
    """
    return partial(_collate, DataCollatorForLanguageModeling(space.tokenizer, mlm=False), space.encoder_tokenizer)


def _collate(stock: Callable[[Any], Any], encoder_tokenizer: Any, examples: list[dict[str, Any]]) -> dict[str, Tensor]:
    batch = dict(stock([example["input_ids"] for example in examples]))
    if "encoder_input_ids" in examples[0]:
        batch["encoder_input_ids"] = pad([example["encoder_input_ids"] for example in examples], encoder_tokenizer)
    if GROUPS in examples[0]:
        batch[GROUPS] = sole_labels([example[GROUPS] for example in examples])
    return batch


def bound_metrics(prediction: EvalPrediction) -> dict[str, float]:
    """The bound, KL and active units, from each example's terms, since Trainer's mean is off on several processes."""
    outputs = prediction.predictions
    reconstruction, *latent = outputs if isinstance(outputs, tuple) else (outputs,)
    metrics = {"bound": reconstruction.mean()}
    if len(latent) > 1:
        metrics = {"bound": (reconstruction + latent[0]).mean(), "kl": latent[0].mean()}
    if latent and len(reconstruction) > 1:
        metrics["active_units"] = np.sum(active_units(latent[-1]))
    return {name: value.item() for name, value in metrics.items()}
