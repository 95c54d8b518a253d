"""Pick a file's reader by its ending, or by its first lines where the ending does not tell."""

import csv
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..files import File, plain_ending
from ..rows import Declared, Reading, Rows, Split
from .delimited import DELIMITERS, read_delimited
from .header import HEADER_SEARCH, header_fit
from .json_files import read_json, read_json_lines
from .lines import is_fasttext, read_fasttext, read_lines
from .parquet import declared_in_parquet, read_parquet
from .workbook import read_workbook

Reader = Callable[[File, Reading], Rows]

_READERS: dict[str, Reader] = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
    ".txt": read_lines,
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def file_format(path: Path) -> str | None:
    """The ending that says how to read the file, if it is one that can be read."""
    ending = plain_ending(path)
    return ending if ending in _READERS else None


def split_of(files: list[File], reading: Reading) -> Split:
    """The rows of these files, one file after another."""
    typed = (read_json, read_json_lines, read_parquet)
    return Split(
        partial(_read, files, reading), partial(_declared, files[0]), lambda: _reader(files[0], reading) in typed
    )


def _read(files: list[File], reading: Reading) -> Rows:
    for file in files:
        yield from _reader(file, reading)(file, reading)


def _declared(file: File) -> dict[str, Declared]:
    return declared_in_parquet(file) if file.ending == ".parquet" else {}


def _reader(file: File, reading: Reading) -> Reader:
    ending = file.ending
    if ending in (".jsonl", ".ndjson") and "".join(file.first_lines(reading.encoding, 1)).lstrip().startswith("["):
        return read_json
    if ending in _READERS and ending != ".txt":
        return _READERS[ending]
    if ending in (".txt", ""):
        return _by_first_lines(file, reading) or read_lines
    with file.binary() as stream:
        is_binary = b"\0" in stream.read(1024)
    reader = None if is_binary or ending == ".pdf" else _by_first_lines(file, reading)
    if reader is None:
        raise ValueError(f"{file.name} is not of a known kind. These can be read: {', '.join(_READERS)}.")
    return reader


def _by_first_lines(file: File, reading: Reading) -> Reader | None:
    lines = [line[:10_000] for line in file.first_lines(reading.encoding, HEADER_SEARCH)]
    is_txt = file.ending == ".txt"
    if is_fasttext(lines):
        return read_fasttext
    if not is_txt and _JSON_START.match("".join(lines[:3])):
        return read_json
    if reading.text_column not in (None, "text"):
        return read_delimited
    for delimiter in DELIMITERS:
        table = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        fits = [header_fit(cells, reading) for cells in table] if reading.header else []
        # Prose can hold the word "text" between commas, so only a first line may do without a label's name.
        if any(fit.has_text and fit.has_label for fit in fits):
            return read_delimited
        if fits and fits[0].has_text and (not is_txt or (delimiter == "\t" and fits[0].width > 1)):
            return read_delimited
    for delimiter in "\t" if is_txt else "\t,;":
        if len(lines) > 2 and len({line.count(delimiter) for line in lines}) == 1 and delimiter in lines[0]:
            reading.warn(
                f"{file.name} is read as one text a line. If it is a table, name its column of texts with "
                "--text-column, and add --no-header if it has no header."
            )
    return None
