"""Open a saved model with its tokenizer."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast

from ..modeling.devices import chosen_device
from ..starters import STARTERS, starter
from .model_files import MODEL_FILES, TOKENIZER_FILES, naming_damage

ENCODER_TOKENIZER = "encoder_tokenizer"  # the subfolder for a pretrained encoder's
HUB_OPTIONS = ("revision", "token", "cache_dir", "force_download", "local_files_only")

Model = TypeVar("Model", bound=PreTrainedModel)


def load(
    model_class: type[Model],
    name: str,
    device: str | torch.device | None = None,
    hub: Mapping[str, Any] | None = None,
    **settings: Any,
) -> tuple[Model, PreTrainedTokenizerFast]:
    """Load a folder, starter or Hub id, and say so if the model is of another kind or a file is damaged.

    `hub` holds any of `HUB_OPTIONS`, and `settings` change the config.
    """
    device, hub = chosen_device(device), hub or {}
    if name in STARTERS and not Path(name).exists():
        name = starter(name)
    path = Path(name)
    if not (path / "config.json").is_file() and (path.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)):
        raise FileNotFoundError(f"There is no model in {name}: it must be a folder with a config.json, or a Hub id.")
    with naming_damage(name, MODEL_FILES, hub):
        model = _load_model(model_class, name, hub, settings)
    return model.to(device), load_tokenizer(name, hub=hub)


def load_tokenizer(name: str, subfolder: str = "", hub: Mapping[str, Any] | None = None) -> PreTrainedTokenizerFast:
    """Of a folder or Hub id."""
    with naming_damage(name, [Path(subfolder, file).as_posix() for file in TOKENIZER_FILES], hub or {}):
        return AutoTokenizer.from_pretrained(name, subfolder=subfolder, **hub or {})


def _load_model(model_class: type[Model], name: str, hub: Mapping[str, Any], settings: dict[str, Any]) -> Model:
    found = PreTrainedConfig.get_config_dict(name, **hub)[0].get("model_type")
    if found != (wanted := model_class.config_class.model_type):
        raise ValueError(f"{name} is a model of type {found!r}, and this needs one of type {wanted!r}.")
    model, report = model_class.from_pretrained(
        name, output_loading_info=True, ignore_mismatched_sizes=True, **hub, **settings
    )
    if report["mismatched_keys"]:
        shape = f"these settings: {settings}" if settings else "its config.json"
        raise ValueError(f"The weights of {name} do not fit {shape}.")
    if report["missing_keys"]:
        raise ValueError(f"{name} has no weights for {', '.join(sorted(report['missing_keys'])[:3])}.")
    model.config.validate()
    return model
