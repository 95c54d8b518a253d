"""JSON: an object a line, or one document that holds the rows."""

import json
from collections.abc import Iterator
from typing import Any

from ..files import File
from ..rows import Reading, Rows, listed

_MOST_WRAPPERS = 3


def read_json_lines(file: File, reading: Reading) -> Rows:
    """Each line is an object."""
    with file.text(reading.encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                where = f"{file.name}, line {number}"
                yield where, _as_row(where, _parse(line.lstrip("\ufeff").rstrip("\n"), file, number))


def read_json(file: File, reading: Reading) -> Rows:
    """A list of objects, alone or under a key; an object of columns, as pandas writes; or an object a line."""
    start = file.first_lines(reading.encoding, 2)
    if not start or (len(start) > 1 and start[0].lstrip().startswith("{") and _is_whole(start[0])):
        yield from read_json_lines(file, reading)
        return
    with file.text(reading.encoding) as text:
        document = _parse(text.read(), file, 1)
    for number, item in enumerate(_items(document, file, reading), 1):
        where = f"{file.name}, item {number}"
        yield where, _as_row(where, item)


def _items(document: Any, file: File, reading: Reading) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    texts = _texts(document, reading)
    if texts and not isinstance(texts[0], list | dict):
        return [document]
    lists = dict(_lists_of_objects(document, _MOST_WRAPPERS))
    lists = {key: items for key, items in lists.items() if _texts(items[0], reading)} or ({} if texts else lists)
    if len(lists) > 1:
        raise ValueError(f"{file.name} has rows under the keys {listed(lists)}: save each as a file of its own.")
    if lists:
        return next(iter(lists.values()))
    if not texts or not all(type(column) is type(texts[0]) for column in document.values()):
        return [document]
    if len(set(map(len, document.values()))) > 1:
        raise ValueError(f"{file.name} has columns of different lengths.")
    if isinstance(texts[0], dict):
        return [{name: column.get(index) for name, column in document.items()} for index in texts[0]]
    return [dict(zip(document, cells, strict=True)) for cells in zip(*document.values(), strict=True)]


def _texts(item: dict[str, Any], reading: Reading) -> list[Any]:
    return [value for key, value in item.items() if key.strip().lower() in reading.text_names]


def _lists_of_objects(wrapper: dict[str, Any], depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in wrapper.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield key, value
        elif isinstance(value, dict) and depth > 1:
            yield from ((f"{key}.{inner}", items) for inner, items in _lists_of_objects(value, depth - 1))


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(text: str, file: File, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, cause = line + error.lineno - 1, f"is not valid JSON: {error.msg} (character {error.colno})"
    except RecursionError:
        cause = "holds JSON that is nested too deeply"
    except ValueError:
        cause = "holds a number with too many digits"
    raise ValueError(f"{file.name}, line {line} {cause}.")


def _as_row(where: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f'{where} must be an object, such as {{"text": "..."}}.')
    return value
