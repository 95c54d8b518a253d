"""The options that both `train` commands have. The flags, the Python signature and the saved record come from them."""

import codecs
import inspect
import json
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import NoneType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args, get_origin

from ..text.redaction import redacted

if TYPE_CHECKING:
    from ..data.source import Source

Function = TypeVar("Function", bound=Callable[..., Any])

TOKEN_REFUSAL = "A token is no setting: put it in the variable HF_TOKEN, or run `hf auth login`."
_ABOVE_ZERO = ("_batch_size", "accumulation_steps", "num_train_epochs", "eval_steps", "save_steps")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "JSON", list: "a list"}


def option(help: str, default: Any = None, **details: Any) -> Any:
    """A field of the options, which is also a flag.

    `details` may hold the flag's `metavar`, `short` form and `choices`, whether it may be given `multiple` times, the
    `setting` that it stands for, and `is_path` if its value may name a file or folder.
    """
    return field(default=default, metadata={"help": help, **details})


def as_flag(name: str) -> str:
    """An option's name as it is typed in a shell."""
    return "--no-header" if name == "header" else "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What a user asks of a run. None stands for the default, and a wrong value is refused as soon as it is given."""

    program: ClassVar[str]  # the command's name
    presets: ClassVar[Mapping[str, dict[str, Any]]]

    model: str | None = option(
        "Fine-tune this model: a folder, Hub id or starter's name.", short="-m", metavar="DIR", is_path=True
    )
    preset: str | None = None
    epochs: float | None = option("[default: by the size of the data]", setting="num_train_epochs")
    max_steps: int | None = option("Train for this many steps, in place of epochs.", setting="max_steps")
    max_minutes: float | None = option("Fit the run, and its schedules, into this time.")
    seed: int = option("Of all that is random in the run.", 0)
    set: Mapping[str, Any] = option(
        "A field of the config or of TrainingArguments. May be repeated.", (), metavar="NAME=VALUE", multiple=True
    )
    streaming: bool = option("Read the data as it is used, not into memory.", False)
    resume: bool = option("Go on with the unfinished run in the output folder.", False)
    overwrite: bool = option("Replace the model in the output folder, once the new one is finished.", False)
    compact: bool = option("Store the weights in float16. They still load as float32.", False)
    push_to_hub: str | None = option("Upload the model when it is done.", metavar="REPO")
    public: bool = option("Make a new repository public. It is private otherwise.", False)
    device: str | None = option("Such as cpu, cuda:1 or mps.  [default: the accelerator, if any]", metavar="NAME")
    text_column: str | Sequence[str] | None = option(
        "The column of texts.  [default: text, or another usual name]", metavar="NAME"
    )
    label_column: str | Sequence[str] | None = option(
        "The column of labels, or A,B with a 0/1 column for each.  [default: label, or another usual name]",
        metavar="NAME",
    )
    label_names: str | Sequence[str] | None = option("What the labels 0, 1, ... stand for.", metavar="A,B")
    header: bool = option("The table has none: its columns are named 1, 2, ...", True)
    encoding: str | None = option("Of text files.  [default: UTF-8]")

    def __post_init__(self) -> None:
        for item in fields(self):
            value = _plain(getattr(self, item.name))
            if value is None or (value is False and item.default is None):
                value = item.default
            if item.metadata.get("multiple") and isinstance(value, str):
                value = (value,)
            if (choices := item.metadata.get("choices")) and value is not None and value not in choices:
                raise ValueError(f"{as_flag(item.name)} is {value!r}, but must be one of {', '.join(choices)}.")
            object.__setattr__(self, item.name, _parsed(value) if item.name == "set" else value)
        if "hub_token" in self.set:
            raise ValueError(TOKEN_REFUSAL)
        for name, value in (self.given() | dict(self.set)).items():
            if name != "set" and redacted(str(value)) != str(value):
                raise ValueError(f"{name} holds a token or password, which would be saved. Use HF_TOKEN instead.")
        self._require_above_zero("epochs", "max_steps", "max_minutes")
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**32):
            raise ValueError(f"--seed is {self.seed!r}, but must be a whole number from 0 to {2**32 - 1}.")
        if self.public and not self.push_to_hub:
            raise ValueError("--public needs --push-to-hub REPO.")
        self.settings()  # which refuses a flag and a setting that disagree
        if (self.epochs or "num_train_epochs" in self.set) and (self.max_steps or "max_steps" in self.set):
            raise ValueError("--epochs and --max-steps each set the length of the run: give one of them.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"--encoding is {self.encoding!r}, which is the name of no encoding.") from None

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {item.name: (getattr(self, item.name), item.default) for item in fields(self)}
        return {name: value for name, (value, default) in values.items() if value != default and value != {}}

    def settings(self) -> dict[str, Any]:
        """The preset's settings, under those that flags stand for and those of --set."""
        flagged, given = {}, self.given()
        for item in fields(self):
            if (name := item.metadata.get("setting")) and item.name in given:
                flagged[name] = value = given[item.name]
                if (typed := self.set.get(name, value)) != value:
                    raise ValueError(f"{as_flag(item.name)} gives {value!r} and --set {name} {typed!r}: leave one out.")
        return self.presets.get(self.preset or "", {}) | flagged | dict(self.set)

    def source(self, data: Any) -> "Source":
        """The data, to be read as these options say."""
        from ..data.source import Source

        return Source(data, **{item.name: vars(self)[item.name] for item in fields(Source) if item.name in vars(self)})

    def _require_above_zero(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise ValueError(f"{as_flag(name)} is {value!r}, but must be a finite number above 0.")


def preset_option(names: Collection[str]) -> Any:
    """A family's `preset` field."""
    return option("A named group of settings.", choices=tuple(names))


def takes(kind: type[TrainingOptions]) -> Callable[[Function], Function]:
    """Show a function's `**options` in its signature as the fields of `kind`, for `help` and for completion."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = [*list(signature.parameters.values())[:-1], *inspect.signature(kind).parameters.values()]
        function.__signature__ = signature.replace(parameters=parameters)
        return function

    return decorate


def checked_setting(name: str, value: Any, annotation: Any) -> Any:
    """Text in place of a number, or a negative count, would fail much later and far from its cause."""
    kinds = [get_origin(kind) or kind for kind in get_args(annotation) or [annotation]]
    if get_origin(annotation) is list:
        kinds.append(list)
    if isinstance(value, float) and value.is_integer() and int in kinds:
        value = int(value)
    if type(value) is int and value in (0, 1) and bool in kinds and int not in kinds:
        value = bool(value)
    if type(value) in kinds or (type(value) is int and float in kinds):
        if isinstance(value, int | float) and value < 0 and name != "max_steps":
            raise ValueError(f"{name} is {value}, but cannot be negative.")
        if value == 0 and name.endswith(_ABOVE_ZERO):
            raise ValueError(f"{name} is 0, but must be above 0.")
        return value
    if str in kinds and type(value) in (int, float):
        return str(value)
    wanted = " or ".join(_KINDS[kind] for kind in kinds if kind in _KINDS and kind is not NoneType)
    if not wanted:  # a type that transformers names as text, and checks itself
        return value
    raise ValueError(f"{name} is {value!r}, but must be {wanted}.")


def _plain(value: Any) -> Any:
    """A path as a string, and a NumPy number, as from a search over parameters, as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if type(value).__module__ == "numpy" and value.ndim == 0 else value


def _parsed(pairs: Mapping[str, Any] | Iterable[str]) -> dict[str, Any]:
    """Settings from a dict, or from texts such as "dropout=0.1"."""
    if isinstance(pairs, Mapping):
        return {name: _plain(value) for name, value in pairs.items()}
    return dict(map(_parsed_pair, pairs))


def _parsed_pair(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise ValueError(f"--set {redacted(pair)!r} must be NAME=VALUE.")
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (json.JSONDecodeError, RecursionError):
        value = text
    return name.strip().replace("-", "_"), value
