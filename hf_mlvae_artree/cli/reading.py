"""The options that say how to read DATA."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from .options import Command, with_options

_COLUMNS = {
    "text": "The column of texts.  [default: text, or another usual name]",
    "label": "The column of labels.  [default: label, or another usual name]",
    "pair": "The column of second texts, for sentence pairs.",
    "condition": "The column that the encoder reads in place of the text, such as titles.",
}


def source(*columns: str) -> Callable[[Command], Command]:
    """Turn the command's `data`, and the options that say how to read it, into its `source`."""
    names = ("text", "label", *columns)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_source(data: str | None, encoding: str | None, streaming: bool = False, **values: Any) -> Any:
            from ..data.source import Source

            chosen = {f"{name}_column": values.pop(f"{name}_column") for name in names}
            found = None if data is None else Source(data, encoding=encoding, streaming=streaming, **chosen)
            return command(source=found, **values)

        options = [click.option(f"--{name}-column", metavar="NAME", help=_COLUMNS[name]) for name in names]
        encoding = click.option("--encoding", callback=_known_encoding, help="Of text files.  [default: UTF-8]")
        return with_options(with_source, [*options, encoding])

    return decorate


def _known_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(str(error)) from None
    return name
