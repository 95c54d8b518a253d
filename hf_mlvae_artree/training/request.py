"""What a user asks of a training run."""

import dataclasses
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from transformers import PreTrainedConfig, TrainingArguments

from ..catalogue.presets import PRESETS

# These follow from the data and the output folder.
_FIXED = {"output_dir", "format_version", "id2label", "label2id", "problem_type", "token_kinds", "sentence_pairs"}
_FIXED |= {"backbone_config", "encoder_config", "decoder_config", "attributes"}


class Settings(NamedTuple):
    """Values for the config, for `TrainingArguments`, and for the recipe's own few options."""

    config: dict[str, Any]
    arguments: dict[str, Any]
    recipe: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """The options that both `train` commands have."""

    output: Path
    model: str | None = None
    preset: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    max_minutes: float | None = None
    seed: int = 0
    resume: bool = False
    overwrite: bool = False
    compact: bool = False
    push_to_hub: str | None = None
    command: str = ""

    def sorted_settings(self, config_class: type[PreTrainedConfig], recipe: dict[str, Any]) -> Settings:
        """Lay the settings over the preset's, and sort them by what they are for."""
        owners = [_fields(config_class), _fields(TrainingArguments), set(recipe)]
        result = Settings({}, {}, {})
        preset = PRESETS[config_class.model_type][self.preset] if self.preset else {}
        for name, value in (preset | self.settings).items():
            owner = next((values for values, names in zip(result, owners, strict=True) if name in names), None)
            if owner is None:
                close = get_close_matches(name, sorted(set().union(*owners)), n=1)
                raise ValueError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
            if owner is result.arguments:
                _check_type(name, value, getattr(TrainingArguments, name, None))
            elif owner is result.recipe:
                _check_type(name, value, recipe[name] or 0)
            owner[name] = value
        return result


def _check_type(name: str, value: Any, default: Any) -> None:
    """The config checks its own fields. Elsewhere, text in place of a number would fail much later."""
    if isinstance(default, int | float) and not isinstance(value, int | float):
        wanted = "true or false" if isinstance(default, bool) else "a number"
        raise ValueError(f"{name} is {value!r}, but must be {wanted}.")


def _fields(kind: Any) -> set[str]:
    return {item.name for item in dataclasses.fields(kind) if item.init} - _FIXED
