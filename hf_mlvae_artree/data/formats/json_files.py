"""JSON: an object a line, or one document that holds the rows."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..files import MAX_LINE, DataFile
from ..rows import ReadOptions, Records, listed
from .lines import filled_lines

MAX_NESTING = 100


def read_json(file: DataFile, options: ReadOptions) -> Records:
    """An object a line; a list of objects, alone or under a key; or an object of columns, as pandas writes."""
    items: Iterator[tuple[int, Any]]
    if _has_an_object_a_line(file, options):
        unit, items = "line", ((number, _parse(line, file, number)) for number, line in filled_lines(file, options))
    else:
        unit, items = "item", enumerate(_items(_parse(file.whole(options.encoding), file, 1), file, options), 1)
    for number, item in items:
        where = f"{file.name}, {unit} {number}"
        if not isinstance(item, dict):
            raise ValueError(f'{where} must be an object, such as {{"text": "..."}}.')
        yield where, item


def _has_an_object_a_line(file: DataFile, options: ReadOptions) -> bool:
    start = file.start(options.encoding)
    if not start or not re.match(r"\s*\{\s*\S", start[0]):
        return not start
    if file.ending in (".jsonl", ".ndjson"):
        return True
    with file.text(options.encoding) as text:
        first = next(filter(str.strip, iter(lambda: text.readline(MAX_LINE), "")))
        return first.rstrip().endswith("}") and text.read(1024).lstrip().startswith("{")  # never so in one document


def _items(document: Any, file: DataFile, options: ReadOptions) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    texts = _texts(document, options)
    if texts and not isinstance(texts[0], list | dict):
        return [document]
    lists = dict(_lists_of_objects(document))
    lists = {key: items for key, items in lists.items() if _texts(items[0], options)} or ({} if texts else lists)
    if len(lists) > 1:
        raise ValueError(f"{file.name} has rows under the keys {listed(lists)}: save each as a file of its own.")
    if lists or not texts or not all(type(column) is type(texts[0]) for column in document.values()):
        return next(iter(lists.values()), [document])
    if len(set(map(len, document.values()))) > 1:
        raise ValueError(f"{file.name} has columns of different lengths.")
    indexes = texts[0] if isinstance(texts[0], dict) else range(len(texts[0]))
    columns = {name: cells if isinstance(cells, dict) else dict(enumerate(cells)) for name, cells in document.items()}
    return [{name: cells.get(index) for name, cells in columns.items()} for index in indexes]


def _texts(item: dict[str, Any], options: ReadOptions) -> list[Any]:
    return [value for key, value in item.items() if key.strip().lower() in options.text_columns]


def _lists_of_objects(wrapper: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for key, value in wrapper.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield key, value
        elif isinstance(value, dict):
            yield from ((f"{key}.{inner}", items) for inner, items in _lists_of_objects(value))


def _parse(text: str, file: DataFile, line: int) -> Any:
    cause = f"holds JSON that is nested past the limit of {MAX_NESTING} levels"
    try:
        value = json.loads(text)
        if text.count("[") + text.count("{") <= MAX_NESTING or not _is_too_deep(value):
            return value
    except json.JSONDecodeError as error:
        line, cause = line + error.lineno - 1, f"is not valid JSON: {error.msg} (character {error.colno})"
    except RecursionError:
        pass
    except ValueError:
        cause = "holds a number with too many digits"
    raise ValueError(f"{file.name}, line {line} {cause}.")


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        level = [item for item in inner if isinstance(item, list | dict)]
        if not level:
            return False
    return True
