"""The two `train` commands. Their flags are the fields of each family's options."""

from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args

import click

from ..classification.options import ARTreeOptions
from ..generation.options import MLVAEOptions
from ..training.options import TrainingOptions, as_flag
from .options import Command, with_options
from .printing import print_metrics
from .program import Subcommand


def flags_of(kind: type[TrainingOptions]) -> Callable[[Command], Command]:
    """DATA, -o, and a flag for each field."""
    data = click.argument("data")
    output = click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where to save the model.")
    return lambda command: with_options(command, [data, output, *map(_flag, fields(kind))])


def _flag(item: Field[Any]) -> Callable[[Command], Command]:
    details = item.metadata
    names = [*filter(None, [details.get("short")]), as_flag(item.name), item.name]
    if item.type is bool:
        return click.option(*names, flag_value=not item.default, default=item.default, help=details["help"])
    number = next((kind for kind in (int, float) if kind in (item.type, *get_args(item.type))), str)
    return click.option(
        *names,
        type=click.Choice(details["choices"]) if "choices" in details else number,
        default=item.default,
        show_default=item.default not in (None, ()),
        **{name: details[name] for name in ("help", "metavar", "multiple") if name in details},
    )


@click.command("train", cls=Subcommand)
@flags_of(ARTreeOptions)
def train_artree(data: str, output: Path, **options: Any) -> None:
    """Train a classifier on DATA."""
    from ..classification.training.entry import train

    print_metrics(train(data, output, ARTreeOptions(**options)))


@click.command("train", cls=Subcommand)
@flags_of(MLVAEOptions)
def train_mlvae(data: str, output: Path, **options: Any) -> None:
    """Train a model on DATA, and keep its best checkpoint. With labels, save a direction toward each."""
    from ..generation.training.entry import train

    print_metrics(train(data, output, MLVAEOptions(**options)))
