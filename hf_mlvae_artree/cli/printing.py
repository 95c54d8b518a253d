"""How results go to standard output."""

import io
import sys
from collections.abc import Iterable
from typing import Any

from ..data.json_lines import to_json
from ..text.display import printable


def use_utf8() -> None:
    """Write UTF-8 to standard output and standard error, whatever the platform or locale would choose."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def print_json(value: Any) -> None:
    """One line of JSON."""
    print(to_json(value))


def print_lines(texts: Iterable[str]) -> None:
    """One text a line."""
    for text in texts:
        print(printable(" ".join(text.split())))


def print_metrics(metrics: dict[str, Any], as_json: bool = False) -> None:
    """One figure a line."""
    if as_json:
        print_json(metrics)
    else:
        _print_rows([[name, value] for name, value in metrics.items()])


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    """After an empty line, and only if there are rows."""
    if rows:
        print()
        _print_rows([header, *rows])


def _print_rows(rows: list[list[Any]]) -> None:
    from rich.cells import cell_len, set_cell_size  # here, so that commands without a table start sooner

    cells = [[_shown(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _shown(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return "  ".join(map(_shown, value))
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))
