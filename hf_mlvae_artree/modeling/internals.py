"""Every use of a private part of transformers, torch or peft, each with its reason.

These are the lines to read first when a new release of one of them breaks something. The hooks that
transformers documents for subclasses, such as `_init_weights` and `_tied_weights_keys`, stay with the models.
"""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, GenerationConfig, PreTrainedModel
from transformers.utils import ModelOutput


class CarriesState:
    """Makes `generate` carry a model's `state` from token to token. It has no public way to carry any but a `Cache`."""

    _is_stateful = True  # the state cannot be rolled back, so assisted generation is refused

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def _update_model_kwargs_for_generation(
        self, outputs: ModelOutput, model_kwargs: dict[str, Any], *args: Any, **kwargs: Any
    ) -> dict[str, Any]:
        return {**model_kwargs, "state": outputs["state"]}

    def _reorder_cache(self, state: Any, beam_idx: Tensor) -> Any:
        return state.select(beam_idx)


def stock_loop(model: Any, *args: Any, **kwargs: Any) -> Any:
    """transformers' own loop for greedy search and sampling, which a `custom_generate` has no public way back to."""
    return model._sample(*args, **kwargs)


def find_tied_weights(model: PreTrainedModel) -> None:
    """transformers looks for tied weights in direct children alone, and pretrained parts lie deeper."""
    model.all_tied_weights_keys = model.get_expanded_tied_weights_keys(all_submodels=True)


def forked(cache: Cache) -> Cache:
    """A cache that shares this one's keys and values, and can grow without changing it. A deep copy would be slow."""
    fork = copy.copy(cache)
    fork.layers = [copy.copy(layer) for layer in cache.layers]
    return fork


def cache_argument(model: nn.Module) -> str:
    """The name under which a language model takes its cache, which differs between the releases that we support."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def cpu_multiplies_bf16() -> bool:
    """torch's public checks also say yes where bf16 is emulated."""
    return torch.cpu._is_avx512_bf16_supported()


def saved_in_full(config: GenerationConfig, **settings: Any) -> GenerationConfig:
    """Add settings of our own. A generation config that says it came from a model's config is loaded without them."""
    return GenerationConfig(**config.to_diff_dict() | {"_from_model_config": False} | settings)


def is_hooked(module: nn.Module) -> bool:
    """Whether a tool such as Captum or NEFTune reads or changes the module's output. torch has no public way to ask."""
    return bool(module._forward_hooks or module._forward_pre_hooks)


def is_replica(module: nn.Module) -> bool:
    """Whether `DataParallel` made this copy, for its share of a batch. It leaves no other mark."""
    return getattr(module, "_is_replica", False)


def save_with_adapters(model: nn.Module, names: list[str], configs: dict[str, Any]) -> None:
    """Have peft train and save these parts of a classifier whole.

    peft does that only for parts named "classifier" or "score", and the names of ours are those of saved weights. It
    hands the model its configs after it has put the adapters in, and before it wraps the parts to save.
    """
    from peft.tuners.tuners_utils import BaseTunerLayer

    adapted = {name: layer for name, layer in model.named_modules() if isinstance(layer, BaseTunerLayer)}
    inside = [name for name in adapted if any(name.startswith(f"{part}.") for part in names)]
    for config in configs.values():
        # A saved adapter lists the parts that it holds, and a user who adapts these parts alone wants no more.
        if config.task_type == "SEQ_CLS" and not config.inference_mode and len(inside) < len(adapted):
            config.modules_to_save = list(dict.fromkeys([*(config.modules_to_save or ()), *names]))
            for name in inside:
                model.set_submodule(name, adapted[name].get_base_layer())
