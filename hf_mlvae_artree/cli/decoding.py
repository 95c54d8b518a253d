"""The options that say how the `mlvae` commands write."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ..configuration.decoding import DECODING_RULES
from .options import Command, with_options


def finite(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    """A callback that refuses nan and inf, which click takes for numbers."""
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


def decoding_options(command: Command) -> Command:
    """Give the command its `decoding`: those settings of `LatentSpace` that the user chose."""
    names = ["temperature", "top_k", *DECODING_RULES]

    @wraps(command)
    def with_decoding(**values: Any) -> Any:
        given = {name: values.pop(name) for name in names}
        chosen = {name: value for name, value in given.items() if value is not None}
        return command(decoding=chosen, **values)

    options: list[Callable[[Command], Command]] = [
        _option(
            "temperature",
            click.FloatRange(min=0),
            "0 takes the likeliest words.  [default: 0.7; 0 for a model of --preset paper]",
        ),
        _option("top_k", int, "How many of the likeliest words may be sampled. 0 allows all.  [default: 50]"),
        *(_option(name, row.kind, row.help) for name, row in DECODING_RULES.items()),
    ]
    return with_options(with_decoding, options)


def _option(name: str, kind: Any, help_text: str) -> Callable[[Command], Command]:
    kind = click.IntRange(min=1 if name == "sentences" else 0) if kind is int else kind
    return click.option(f"--{name.replace('_', '-')}", type=kind, callback=finite, help=help_text)
