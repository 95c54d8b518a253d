"""The options that say how to read DATA."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..text.display import printable
from .options import Command, with_options

if TYPE_CHECKING:
    from ..data.source import Source

_COLUMNS = {
    "text": "The column of texts, or A,B for a text with several fields.  [default: text, or another usual name]",
    "label": "The column of labels, or A,B with a 0/1 column for each.  [default: label, or another usual name]",
    "pair": "The column of second texts, for sentence pairs.",
    "condition": "The column that the encoder reads in place of the text, such as titles.",
}


def source(*columns: str, label_names: bool = False) -> Callable[[Command], Command]:
    """Turn the command's `data`, and the options that say how to read it, into its `source`.

    `columns` adds "pair" or "condition" to the text's and the label's, and `label_names` adds --label-names.
    """
    names = ("text", "label", *columns)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_source(
            data: str | None, encoding: str | None, no_header: bool, streaming: bool = False, **values: Any
        ) -> Any:
            from ..data.source import Source

            chosen = {f"{name}_column": values.pop(f"{name}_column") for name in names}
            chosen |= {"encoding": encoding, "streaming": streaming, "header": not no_header}
            chosen["label_names"] = values.pop("label_names", None)
            found = None if data is None else Source(data, **chosen)
            return command(source=found, **values)

        options = [click.option(f"--{name}-column", metavar="NAME", help=_COLUMNS[name]) for name in names]
        if label_names:
            options.append(click.option("--label-names", metavar="A,B", help="What the labels 0, 1, ... stand for."))
        encoding = click.option("--encoding", help="Of text files.  [default: UTF-8]")
        no_header = click.option(
            "--no-header", is_flag=True, help="The table has none: its columns are named 1, 2, ..."
        )
        return with_options(with_source, [*options, no_header, encoding])

    return decorate


def check_output(table: Path | None, source: "Source | None", overwrite: bool = False) -> None:
    """Refuse a file that no table can be written to, that is being read, or that would be replaced unasked."""
    if table is not None:
        from ..data.tables import check_table_path

        check_not_read(table, source)
        check_table_path(table, overwrite)


def check_not_read(output: Path, source: "Source | None") -> None:
    """Refuse to write over the data."""
    if source is not None and output.exists() and source.reads(output):
        raise ValueError(f"{printable(str(output))} is part of the data: write to another file.")


def check_one_input(texts: tuple[str, ...], source: "Source | None") -> None:
    """For a command that takes TEXTS or --data."""
    if bool(texts) == (source is not None):
        raise click.UsageError("Give either TEXTS or --data.")
