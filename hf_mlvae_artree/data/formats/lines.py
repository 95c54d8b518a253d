"""Text files: one text a line, with or without fastText's labels."""

import re

from ..files import File
from ..rows import Reading, Rows

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def read_lines(file: File, reading: Reading) -> Rows:
    """Each line is a "text"."""
    with file.text(reading.encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield f"{file.name}, line {number}", {"text": line.rstrip("\n")}


def is_fasttext(lines: list[str]) -> bool:
    """Whether one of these lines starts or ends with a label."""
    return any(_LABEL.match(words[end]) for words in map(str.split, lines) if words for end in (0, -1))


def read_fasttext(file: File, reading: Reading) -> Rows:
    """The words that start with `__label__` give the "label", which is a list where a line has several."""
    for where, row in read_lines(file, reading):
        labels = _LABEL.findall(row["text"])
        label = labels if len(labels) > 1 else next(iter(labels), None)
        yield where, {"text": _LABEL.sub("", row["text"]).strip(), "label": label}
