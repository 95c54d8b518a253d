"""Sort a run's settings by what they are for, and check them, once and before the data is read."""

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

import torch
from transformers import PreTrainedConfig, TrainingArguments

from ..modeling.devices import chosen_device
from .arguments import checked_arguments
from .options import TrainingOptions, checked_setting

Own = TypeVar("Own", bound="Settings")

# What a recipe must own, and why. All else passes to the config or to `TrainingArguments`.
_OWNED = {
    "id2label label2id problem_type label_type fields sentence_pairs conditional": "the data settles it",
    "attributes label_codes num_pairs vote_constants score_limits": "training finds it",
    "lexicon_size lexicon_is_stale weights_fingerprint": "the model keeps track of it",
    "token_kinds pad_token_id bos_token_id eos_token_id sentence_end_token_ids": "the tokenizer settles it",
    "format_version backbone_config encoder_config decoder_config": "the kind of model settles it",
    "output_dir": "-o names the folder",
    "seed": "give --seed",
    "use_cpu": "give --device cpu",
    "resume_from_checkpoint save_only_model": "--resume goes on from the last whole checkpoint",
    "push_to_hub hub_model_id hub_private_repo hub_revision hub_strategy hub_always_push": (
        "--push-to-hub REPO uploads the finished model, and --public makes a new repository public"
    ),
    "label_smoothing_factor": "the models compute their own loss, and a classifier has label_smoothing",
    "remove_unused_columns": "the recipe chooses the columns",
    "fsdp deepspeed parallelism_config": "these models are small, and train whole on each device",
    "label_names prediction_loss_only batch_eval_metrics eval_do_concat_batches": "the validation metrics depend on it",
}


@dataclass(frozen=True)
class Settings:
    """What the preset, the flags and --set ask for. A family's subclass adds the settings of its own recipe."""

    config: dict[str, Any]
    arguments: dict[str, Any]  # for `TrainingArguments`
    device: torch.device

    @classmethod
    def of(
        cls: type[Own], options: TrainingOptions, config_class: type[PreTrainedConfig], others: Collection[str] = ()
    ) -> Own:
        """Refuse a setting that is unknown, of the wrong type, or the recipe's to choose. It skips `others`."""
        own = {name: kind for name, kind in _types(cls).items() if name not in _types(Settings)}
        owners = [_types(config_class), _types(TrainingArguments), own]
        owned = dict.fromkeys(_types(PreTrainedConfig).keys() - {"tie_word_embeddings"}, "training does not read it")
        owned |= {name: reason for names, reason in _OWNED.items() for name in names.split()}
        values: list[dict[str, Any]] = [{}, {}, {}]
        for name, value in options.settings().items():
            if name in others:
                continue
            place = next((place for place, types in enumerate(owners) if name in types), None)
            if place is None:
                close = get_close_matches(name, sorted(set(others).union(*owners) - owned.keys()), n=1)
                raise ValueError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
            if name in owned:
                raise ValueError(f"{name} cannot be set: {owned[name]}.")
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"{name} is {value}, but must be a finite number.")
            # The config checks its own fields.
            values[place][name] = checked_setting(name, value, owners[place][name]) if place else value
        device = chosen_device(options.device)
        if values[1]:
            checked_arguments(values[1], {}, device)
        return cls(values[0], values[1], device, **values[2])

    def chosen(self) -> dict[str, Any]:
        """All the settings by name, with the defaults of the recipe's own."""
        own = {name: value for name, value in vars(self).items() if name not in _types(Settings)}
        return self.config | self.arguments | own


def _types(kind: Any) -> dict[str, Any]:
    return {item.name: item.type for item in dataclasses.fields(kind) if item.init}
