"""Open a saved model with its tokenizer."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast

from ..modeling.devices import chosen_device
from .model_files import ENCODER_TOKENIZER as ENCODER_TOKENIZER
from .model_files import HUB_OPTIONS as HUB_OPTIONS
from .model_files import MODEL_FILES, TOKENIZER_FILES, model_folder, naming_damage

Model = TypeVar("Model", bound=PreTrainedModel)


def load(
    model_class: type[Model],
    name: str | os.PathLike[str],
    device: str | torch.device | None = None,
    hub: Mapping[str, Any] | None = None,
    **settings: Any,
) -> tuple[Model, PreTrainedTokenizerFast]:
    """Load a folder, starter or Hub id, and say so if the model is of another kind or a file is damaged.

    `hub` holds any of `HUB_OPTIONS`, and `settings` change the config.
    """
    device, folder = chosen_device(device), model_folder(name, **hub or {})
    with naming_damage(folder, MODEL_FILES):
        model = _load_model(model_class, folder, settings)
    return model.to(device), load_tokenizer(folder)


def load_tokenizer(
    name: str | os.PathLike[str], subfolder: str = "", hub: Mapping[str, Any] | None = None
) -> PreTrainedTokenizerFast:
    """The tokenizer that is saved with a model, or in a subfolder of the model's."""
    folder = model_folder(name, **hub or {}) / subfolder
    with naming_damage(folder, TOKENIZER_FILES):
        return AutoTokenizer.from_pretrained(folder)


def _load_model(model_class: type[Model], name: Path, settings: dict[str, Any]) -> Model:
    found = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
    wanted = model_class.config_class.model_type
    if found != wanted:
        raise ValueError(f"{name} is a model of type {found!r}, and this needs one of type {wanted!r}.")
    model, report = model_class.from_pretrained(
        name, output_loading_info=True, ignore_mismatched_sizes=True, **settings
    )
    if report["mismatched_keys"]:
        shape = f"these settings: {settings}" if settings else "its config.json"
        raise ValueError(f"The weights of {name} do not fit {shape}.")
    if report["missing_keys"]:
        raise ValueError(f"{name} has no weights for {', '.join(sorted(report['missing_keys'])[:3])}.")
    model.config.validate()
    return model
