"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..files import File
from ..frames import declared_by
from ..rows import Declared, Reading, Rows


def read_parquet(file: File, reading: Reading) -> Rows:
    """A batch at a time."""
    with _opened(file) as table:
        rows = (row for batch in table.iter_batches(batch_size=1024) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{file.name}, row {number}", row


def declared_in_parquet(file: File) -> dict[str, Declared]:
    """The `ClassLabel` columns of a file that `datasets` wrote."""
    with _opened(file) as table:
        notes = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return declared_by(notes.get("info", {}).get("features", {}))


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    with file.binary() as stream:
        try:
            yield parquet.ParquetFile(stream)
        except (ArrowException, OSError, OverflowError, ValueError) as error:
            raise ValueError(f"{file.name} is not a whole Parquet file: {str(error).strip()}") from None
