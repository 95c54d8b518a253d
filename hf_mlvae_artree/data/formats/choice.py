"""Pick a file's reader by its ending, or by its first lines where the ending does not tell."""

import csv
import re
from collections.abc import Callable

from ..files import DataFile
from ..rows import USUAL_TEXTS, ReadOptions, Records, SplitReader
from .delimited import find_layout, read_delimited
from .json_files import read_json
from .lines import is_fasttext, read_fasttext, read_lines
from .parquet import declared_in_parquet, read_parquet
from .workbook import read_workbook

Reader = Callable[[DataFile, ReadOptions], Records]

READERS: dict[str, Reader] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
    ".txt": read_lines,
}


def split_of(files: list[DataFile], options: ReadOptions) -> SplitReader:
    """The rows of these files, one file after another."""
    return SplitReader(
        read=lambda: (record for file in files for record in _reader(file, options)(file, options)),
        declared=lambda: declared_in_parquet(files[0]) if files[0].ending == ".parquet" else {},
        is_typed=lambda: _reader(files[0], options) in (read_json, read_parquet),
    )


def _reader(file: DataFile, options: ReadOptions) -> Reader:
    ending = file.ending
    if ending in (".txt", ""):
        return _by_first_lines(file, options) or read_lines
    if ending in READERS:
        return READERS[ending]
    with file.binary() as stream:
        is_binary = b"\0" in stream.read(1024) or ending == ".pdf"
    reader = None if is_binary else _by_first_lines(file, options)
    if reader is None:
        raise ValueError(f"{file.name} is not of a known kind. These can be read: {', '.join(READERS)}.")
    return reader


def _by_first_lines(file: DataFile, options: ReadOptions) -> Reader | None:
    lines, is_txt = file.start(options.encoding), file.ending == ".txt"
    if is_fasttext(lines):
        return read_fasttext
    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        return read_json
    if options.text_columns not in (USUAL_TEXTS, ("text",)):
        return read_delimited
    header, delimiter, _ = find_layout(lines, "\t,;|", options)
    # Prose can hold the word "text" between commas, so only a first line may do without a label's name.
    is_plain_header = header.place == 0 and (not is_txt or (delimiter == "\t" and header.width > 1))
    if header.has_text and (header.has_label or is_plain_header):
        return read_delimited
    if options.text_columns == USUAL_TEXTS and len(lines) > 2:
        for delimiter in "\t,;":
            widths = set(map(len, csv.reader(lines[:20], delimiter=delimiter)))
            if len(widths) == 1 and re.search(rf"{delimiter}[^\s\d]|\t", lines[0]) and widths != {1}:
                raise ValueError(
                    f"{file.name} looks like a table. Name its column of texts with --text-column, and add --no-header "
                    "if it has no header. To read each whole line as a text, give --text-column text."
                )
    return None
