"""The options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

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


def with_options(command: Command, options: list[Callable[[Command], Command]]) -> Command:
    """Apply the decorators, so that the help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command
