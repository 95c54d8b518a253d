"""Sort a request's settings by what they are for. Each one takes effect, or is refused with the reason."""

import dataclasses
import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from types import NoneType
from typing import Any, Generic, TypeVar, get_args, get_origin

from transformers import PreTrainedConfig, TrainingArguments

from ..configuration.presets import PRESETS
from .request import Request

logger = logging.getLogger(__name__)

Recipe = TypeVar("Recipe")
Idle = Iterable[tuple[str, str]]  # settings that would do nothing, with spaces between them, and why

_FIXED = {
    "output_dir": "-o names the folder",
    "format_version": "the kind of model settles it",
    "id2label label2id problem_type sentence_pairs conditional": "the data, its columns and --task settle it",
    "token_kinds pad_token_id bos_token_id eos_token_id sentence_end_token_ids": "the tokenizer settles it",
    "backbone_config encoder_config decoder_config": "it comes from the pretrained model",
    "attributes": "the labels settle it, and `mlvae attribute` saves more",
    "label_codes": "--by-label finds them",
    "lexicon_size": "the data settles it",
    "num_pairs": "the data settles it: most_pairs sets a limit",
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "JSON", list: "a list"}


@dataclass(frozen=True)
class Settings(Generic[Recipe]):
    """Values for the config and for `TrainingArguments`, and the recipe's own few options."""

    config: dict[str, Any]
    arguments: dict[str, Any]
    recipe: Recipe
    typed: dict[str, Any]  # those that came from --set
    flags: dict[str, str]  # those that came from a flag, and which

    @classmethod
    def of(cls, request: Request, config_class: type[PreTrainedConfig], recipe: type[Recipe]) -> "Settings[Recipe]":
        """Lay the request's settings over its preset's."""
        owners = [_types(config_class), _types(TrainingArguments), _types(recipe)]
        fixed = {name: reason for names, reason in _FIXED.items() for name in names.split()}
        unused = _types(PreTrainedConfig).keys() - {"tie_word_embeddings"}
        fixed = dict.fromkeys(unused, "training does not read it") | fixed
        preset = PRESETS[request.family].get(request.options.get("preset", ""), {})
        flagged = {name: value for name, (_, value) in request.flagged.items()}
        values: list[dict[str, Any]] = [{}, {}, {}]
        for name, value in (preset | flagged | request.settings).items():
            place = next((place for place, types in enumerate(owners) if name in types), None)
            if place is None:
                close = get_close_matches(name, sorted(set().union(*owners) - fixed.keys()), n=1)
                raise ValueError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
            if name in fixed:
                raise ValueError(f"{name} cannot be set: {fixed[name]}.")
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"{name} is {value}, but must be a finite number.")
            # The config checks its own fields.
            values[place][name] = _checked(name, value, owners[place][name]) if place else value
        flags = {name: flag for name, (flag, _) in request.flagged.items()}
        return cls(values[0], values[1], recipe(**values[2]), request.settings, flags)

    def refuse(self, idle: Idle) -> None:
        """Stop at a setting that would do nothing, unless it only switches off what is absent anyway.

        A flag, or the size of an absent part, gets a warning instead, so that one command line serves for comparing
        several kinds of model.
        """
        for names, reason in idle:
            for name in names.split():
                if name in self.flags or (name in self.typed and name in self.config and name.endswith("_size")):
                    logger.warning(f"{self.flags.get(name, name)} has no effect here: {reason}.")
                elif self.typed.get(name):
                    raise ValueError(f"{name} would have no effect: {reason}.")


def _types(kind: Any) -> dict[str, Any]:
    return {item.name: item.type for item in dataclasses.fields(kind) if item.init}


def _checked(name: str, value: Any, annotation: Any) -> Any:
    """Text in place of a number, or a negative count, would fail much later and far from its cause."""
    kinds = [get_origin(kind) or kind for kind in get_args(annotation) or [annotation]]
    kinds += [list] if get_origin(annotation) is list else []
    if isinstance(value, float) and value.is_integer() and int in kinds:
        value = int(value)
    if type(value) is int and value in (0, 1) and bool in kinds and int not in kinds:
        value = bool(value)
    if type(value) in kinds or (type(value) is int and float in kinds):
        if isinstance(value, int | float) and value < 0 and name != "max_steps":
            raise ValueError(f"{name} is {value}, but cannot be negative.")
        return value
    if str in kinds and type(value) in (int, float):
        return str(value)
    wanted = " or ".join(_KINDS[kind] for kind in kinds if kind in _KINDS and kind is not NoneType)
    if not wanted:  # a type that transformers names as text, and checks itself
        return value
    raise ValueError(f"{name} is {value!r}, but must be {wanted}.")
