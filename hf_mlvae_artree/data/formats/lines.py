"""Text files: one text a line, with or without fastText's labels."""

import re
from collections.abc import Iterator

from ..files import DataFile
from ..rows import ReadOptions, Records

_LABEL = re.compile(r"__label__(\S+?),?(?=__label__|\s|$)\s*")


def filled_lines(file: DataFile, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number and without its ending."""
    last = 0
    for number, line in enumerate(file.lines(options.encoding), 1):
        if line.isspace():
            file.check_empty_rows(number - last)
        else:
            last = number
            yield number, line.rstrip("\r\n").lstrip("\ufeff")


def read_lines(file: DataFile, options: ReadOptions) -> Records:
    """Each line is a "text"."""
    return ((f"{file.name}, line {number}", {"text": line}) for number, line in filled_lines(file, options))


def is_fasttext(lines: list[str]) -> bool:
    """Whether one of these lines starts or ends with a label."""
    return any(_LABEL.match(words[end]) for words in map(str.split, lines) if words for end in (0, -1))


def read_fasttext(file: DataFile, options: ReadOptions) -> Records:
    """The words that start with `__label__` give the "label", which is a list where a line has several."""
    for where, row in read_lines(file, options):
        labels = _LABEL.findall(row["text"])
        label = labels if len(labels) > 1 else next(iter(labels), None)
        yield where, {"text": _LABEL.sub("", row["text"]).strip(), "label": label}
