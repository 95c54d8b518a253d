"""Open a saved model with its tokenizer."""

import re
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast

from ..starters import STARTERS, starter
from .devices import chosen_device

ENCODER_TOKENIZER = "encoder_tokenizer"  # the subfolder for a pretrained encoder's

Model = TypeVar("Model", bound=PreTrainedModel)


def load(
    model_class: type[Model], name: str, device: str | torch.device | None = None, **settings: Any
) -> tuple[Model, PreTrainedTokenizerFast]:
    """Load a folder, starter or Hub id, and say so if the model is of another kind. `settings` change its config."""
    device = chosen_device(device)
    if name in STARTERS and not Path(name).exists():
        name = starter(name)
    path = Path(name)
    if not (path / "config.json").is_file() and (path.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)):
        raise FileNotFoundError(f"There is no model in {name}: it must be a folder with a config.json, or a Hub id.")
    found, wanted = PreTrainedConfig.get_config_dict(name)[0].get("model_type"), model_class.config_class.model_type
    if found != wanted:
        raise ValueError(f"{name} is a model of type {found!r}, and this needs one of type {wanted!r}.")
    try:
        model, report = model_class.from_pretrained(name, output_loading_info=True, **settings)
    except RuntimeError:
        if not settings:
            raise
        raise ValueError(f"The weights of {name} do not fit these settings: {settings}.") from None
    if report["missing_keys"]:
        raise ValueError(f"{name} has no weights for {', '.join(sorted(report['missing_keys'])[:3])}.")
    model.config.validate()
    return model.to(device), AutoTokenizer.from_pretrained(name)
