"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..files import DataFile
from ..frames import declared_by
from ..rows import Declared, ReadOptions, Records


def read_parquet(file: DataFile, options: ReadOptions) -> Records:
    """Read a few rows at a time, since one stored text can stand for many."""
    with _opened(file) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        largest = max((group.total_byte_size for group in groups), default=0)
    file.check_unpacked(largest)
    with _opened(file) as table:
        rows = (row for batch in table.iter_batches(batch_size=64) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{file.name}, row {number}", row


def declared_in_parquet(file: DataFile) -> dict[str, Declared]:
    """The `ClassLabel` columns of a file that `datasets` wrote."""
    with _opened(file) as table:
        notes = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return declared_by(notes.get("info", {}).get("features", {}))


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    with file.binary() as stream:
        try:
            yield parquet.ParquetFile(stream)
        except (ArrowException, OSError, OverflowError, ValueError) as error:
            raise ValueError(f"{file.name} is not a whole Parquet file: {str(error).strip()}") from None
