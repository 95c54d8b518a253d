"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ..starters import starter

Command = Callable[..., Any]

POSITIVE = click.IntRange(min=1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
split = click.option("--split", help="The split to read.  [default: all of a file, or a folder's test split]")
device = click.option(
    "--device", metavar="NAME", help="Such as cpu, cuda:1 or mps.  [default: the accelerator, if any]"
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an output file that exists.")
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Makes the result repeatable.")


def model(starter_name: str) -> Callable[[Command], Command]:
    """`-m`, which gives the command a folder, a starter or a Hub id.

    A command that is given DATA or --data needs it, since a starter would give wrong results there without an error.
    Any other falls back on this starter, and says so.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_model(model: str | None, **values: Any) -> Any:
            if model is None:
                context = click.get_current_context()
                has_data = any(
                    option.opts[0] in ("data", "--data") and context.params[option.name or ""] is not None
                    for option in context.command.params
                )
                if has_data:
                    raise click.UsageError(
                        f"Choose a model with -m: a folder, a Hub id, or a starter such as {starter_name}."
                    )
                click.echo(f"Using the {starter_name} starter. Choose another model with -m.", err=True)
            return command(model=starter(starter_name) if model is None else model, **values)

        help_text = f"A model's folder, a starter or a Hub id. Needed with DATA.  [default: {starter_name}]"
        return click.option("-m", "--model", metavar="MODEL", help=help_text)(with_model)

    return decorate


def with_options(command: Command, options: list[Callable[[Command], Command]]) -> Command:
    """Apply the decorators, so that the help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command
