"""What a user asks of a training run, by flags or by keyword arguments of the same names."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..configuration.presets import PRESETS
from ..text.redaction import keep_secret, redacted

# Flags that stand for a setting, and its name.
_SHARED_FLAGS = {"epochs": "num_train_epochs", "max_steps": "max_steps"}
_SETTING_FLAGS = {
    "artree": _SHARED_FLAGS
    | {"encoder": "encoder_type", "policy": "tree_policy", "balanced": "class_weights"}
    | {"freeze_embeddings": "freeze_embeddings", "freeze_backbone": "freeze_backbone"},
    "mlvae": _SHARED_FLAGS | {"variant": "vae_type", "sentence_encoder": "sentence_encoder", "lora": "lora_rank"},
}
MODEL_OPTIONS = {
    "artree": ("model", "embeddings", "backbone", "teacher"),
    "mlvae": ("model", "encoder_model", "decoder_model"),
}
_RUN_OPTIONS = ("preset", "max_minutes", "seed", "resume", "overwrite", "compact", "device", "push_to_hub", "private")
_OTHER_OPTIONS = {"artree": ("task",), "mlvae": ("by_label",)}


class Upload(NamedTuple):
    """Where on the Hub the finished model goes."""

    repo: str
    private: bool | None = None
    revision: str | None = None


@dataclass(frozen=True)
class Request:
    """The options of either `train` command. The token stands apart, so that all the rest may be shown and saved."""

    family: str
    output: Path
    options: dict[str, Any]  # those that were given, by the flags' names
    settings: dict[str, Any]  # from --set
    upload: Upload | None = None
    token: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, family: str, output: str | os.PathLike[str], options: Mapping[str, Any]) -> "Request":
        """Check the options, and take the Hub's settings out of `set`, since they are not for `Trainer`."""
        known = {"set", *_SETTING_FLAGS[family], *MODEL_OPTIONS[family], *_RUN_OPTIONS, *_OTHER_OPTIONS[family]}
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"train_{family} has no option {unknown[0]!r}. Other settings go into set={{...}}.")
        given = {name: _plain(value) for name, value in options.items() if value is not None and value is not False}
        settings = _parsed(given.pop("set", {}))
        token = settings.pop("hub_token", None)
        for name, value in (given | settings).items():
            if redacted(str(value)) != str(value):
                raise ValueError(f"{name} holds an access token, which would be saved. Pass it as HF_TOKEN instead.")
        if "seed" in settings:
            given["seed"] = _agreed("--seed", given.get("seed"), "seed", settings.pop("seed"))
        _check_options(family, given)
        upload = _upload(given.pop("push_to_hub", None), given.pop("private", None), settings)
        request = cls(family, Path(output), given, settings, upload, token)
        for name, (flag, value) in request.flagged.items():
            _agreed(flag, value, name, settings.get(name))
        return request

    @property
    def flagged(self) -> dict[str, tuple[str, Any]]:
        """The settings that flags stand for: each one's flag and value."""
        return {
            name: (as_flag(option), "balanced" if option == "balanced" else self.options[option])
            for option, name in _SETTING_FLAGS[self.family].items()
            if option in self.options
        }

    @property
    def seed(self) -> int:
        """Of everything random in the run."""
        return self.options.get("seed", 0)


def as_flag(option: str) -> str:
    """As it is typed in a shell."""
    return "--" + option.replace("_", "-")


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _parsed(pairs: Mapping[str, Any] | Iterable[str]) -> dict[str, Any]:
    """From a dict, or from texts such as "dropout=0.1"."""
    if isinstance(pairs, Mapping):
        settings = {name: _plain(value) for name, value in pairs.items()}
    else:
        settings = dict(map(_parsed_pair, [pairs] if isinstance(pairs, str) else pairs))
    if settings.get("hub_token") is not None:
        settings["hub_token"] = str(settings["hub_token"]).strip()
        keep_secret(settings["hub_token"])
    return settings


def _parsed_pair(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise ValueError(f"--set {redacted(pair)!r} must be NAME=VALUE.")
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except json.JSONDecodeError:
        value = text
    return name.strip().replace("-", "_"), value


def _agreed(flag: str, flagged: Any, name: str, typed: Any) -> Any:
    if flagged is not None and typed is not None and flagged != typed:
        raise ValueError(f"{flag} gives {flagged!r} and --set {name} gives {typed!r}: leave one out.")
    return flagged if typed is None else typed


def _check_options(family: str, options: dict[str, Any]) -> None:
    for name in ("epochs", "max_steps", "max_minutes"):
        value = options.get(name, 1)
        if not (isinstance(value, int | float) and 0 < value < math.inf):
            raise ValueError(f"{as_flag(name)} is {value!r}, but must be a finite number above 0.")
    if not (isinstance(seed := options.get("seed", 0), int) and 0 <= seed < 2**32):
        raise ValueError(f"The seed is {seed!r}, but must be a whole number from 0 to {2**32 - 1}.")
    if "preset" in options and options["preset"] not in PRESETS[family]:
        raise ValueError(f"--preset is {options['preset']!r}, but must be one of {', '.join(PRESETS[family])}.")


def _upload(repo: str | None, private: bool | None, settings: dict[str, Any]) -> Upload | None:
    """Takes its settings out of `settings`."""
    hub = {
        name: settings.pop(name, None) for name in ("push_to_hub", "hub_model_id", "hub_private_repo", "hub_revision")
    }
    for name in ("push_to_hub", "hub_private_repo"):
        if not isinstance(hub[name], bool | None):
            raise ValueError(f"{name} is {hub[name]!r}, but must be true or false.")
    private = _agreed("--private", private, "hub_private_repo", hub["hub_private_repo"])
    if _agreed("--push-to-hub", True if repo else None, "push_to_hub", hub["push_to_hub"]):
        if not (repo := _agreed("--push-to-hub", repo, "hub_model_id", hub["hub_model_id"])):
            raise ValueError("push_to_hub needs the name of a repository: give --push-to-hub REPO.")
        return Upload(str(repo), private, hub["hub_revision"] and str(hub["hub_revision"]))
    if private or hub["hub_model_id"] or hub["hub_revision"]:
        raise ValueError("--private, hub_private_repo, hub_model_id and hub_revision need --push-to-hub REPO.")
    return None
