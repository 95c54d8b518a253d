"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..catalogue.presets import PRESETS

Command = Callable[..., Any]

POSITIVE = click.IntRange(min=1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
split = click.option("--split", help="The split to read.  [default: all of a file, or a folder's test split]")
device = click.option(
    "--device", metavar="NAME", help="Such as cpu, cuda:1 or mps.  [default: the accelerator, if any]"
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Makes the result repeatable.")


def model(starter_name: str) -> Callable[[Command], Command]:
    """`-m`, which gives the command a folder or Hub id."""

    def default() -> str:
        from ..starters import starter

        return starter(starter_name)

    help_text = f"A model's folder or Hub id.  [default: the {starter_name} starter]"
    return click.option("-m", "--model", metavar="DIR", default=default, help=help_text)


def training(family: str) -> Callable[[Command], Command]:
    """The options that both `train` commands have."""
    above_zero = click.FloatRange(min=0, min_open=True)
    options: list[Callable[[Command], Command]] = [
        click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where to save the model."),
        click.option("-m", "--model", metavar="DIR", help="Fine-tune this model: a folder, Hub id or starter's name."),
        click.option("--preset", type=click.Choice(PRESETS[family]), help="A named group of settings."),
        click.option("--epochs", type=above_zero, help="[default: by the size of the data]"),
        click.option("--max-steps", type=POSITIVE, help="Train for this many steps, in place of epochs."),
        click.option("--max-minutes", type=above_zero, help="Fit the run, and its schedules, into this time."),
        click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]"),
        click.option(
            "--set",
            multiple=True,
            metavar="NAME=VALUE",
            help="A field of the config or of TrainingArguments. May be repeated.",
        ),
        click.option("--streaming", is_flag=True, help="Read the data as it is used, not into memory."),
        click.option("--resume", is_flag=True, help="Go on with the unfinished run in the output folder."),
        click.option("--overwrite", is_flag=True, help="Replace the model in the output folder."),
        click.option("--compact", is_flag=True, help="Store the weights in float16. They still load as float32."),
        click.option("--push-to-hub", metavar="REPO", help="Upload the model when it is done."),
        click.option("--private", is_flag=True, help="Make that repository private."),
        device,
    ]
    return lambda command: with_options(command, options)


def with_options(command: Command, options: list[Callable[[Command], Command]]) -> Command:
    """Apply the decorators, so that the help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command
