"""From a `Source` to `datasets` objects with fixed column names."""

import logging
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

import datasets

from .hub import Withheld
from .labels import Labels
from .source import Row, Source

logger = logging.getLogger(__name__)

STREAM_SAMPLE = 200_000  # rows of a streamed Hub dataset from which its labels and validation texts are taken


def load_corpus(
    data: str | os.PathLike[str],
    text_column: str | None = None,
    label_column: str | None = None,
    pair_column: str | None = None,
    condition_column: str | None = None,
    task: str | None = None,
    encoding: str | None = None,
    streaming: bool = False,
) -> datasets.DatasetDict | datasets.IterableDatasetDict:
    """Read a file, a folder of splits or a Hub dataset.

    Args:
        data: A JSONL, JSON, CSV, TSV, Excel, Parquet or text file, which becomes the split "train"; a folder of files
            named for their splits; or a Hub id. "sst2", "sst5", "snli", "yelp" and "arxiv" name the papers' datasets.
        text_column: Becomes "text". By default a usual name, such as "text" or "sentence".
        label_column: Becomes "label": a `ClassLabel`, a number, or a 0 or 1 for each label. A split whose first
            rows have no labels has no such column.
        pair_column: Becomes "text_pair".
        condition_column: Becomes "condition".
        task: "single-label", "multi-label" or "regression". By default the labels decide.
        encoding: Of text files, if not UTF-8.
        streaming: Read the rows as they are used, not into memory.
    """
    source = Source(os.fspath(data), text_column, label_column, pair_column, condition_column, encoding, streaming)
    labelled = [split for split in source.splits if any(map(is_labelled, islice(source.rows(split), 100)))]
    labels = Labels.find((row for split in labelled for row in survey(source, split)), task) if labelled else None
    splits = {split: to_dataset(source, split, labels if split in labelled else None) for split in source.splits}
    return datasets.IterableDatasetDict(splits) if streaming else datasets.DatasetDict(splits)


def survey(source: Source, split: str) -> Iterator[Row]:
    """The rows from which to learn what a split holds: all that have a text, unless they stream from the Hub."""
    rows = (row for row in source.rows(split) if row.texts["text"].strip())
    return islice(rows, STREAM_SAMPLE) if source.streaming and not source.is_local else rows


def to_dataset(source: Source, split: str, labels: Labels | None) -> Any:
    """A split as a `Dataset`, or an `IterableDataset` if the source streams. Without `labels` they are left out."""
    first = next(survey(source, split), None)
    if first is None:
        raise ValueError(f"{source.name} has no texts" + (f" in its {split} split." if len(source.splits) > 1 else "."))
    features = datasets.Features(dict.fromkeys(first.texts, datasets.Value("string")))
    if labels is not None:
        features["label"] = labels.feature
    if source.streaming:
        return datasets.IterableDataset.from_generator(lambda: _examples(source, split, labels), features=features)
    return datasets.Dataset.from_list(list(_examples(source, split, labels)), features=features)


def _examples(source: Source, split: str, labels: Labels | None) -> Iterator[dict[str, Any]]:
    skipped = {"no text": 0, "the label -1": 0}
    for row in source.rows(split):
        if not row.texts["text"].strip():
            skipped["no text"] += 1
        elif labels is None:
            yield row.texts
        elif row.label is Withheld:
            skipped["the label -1"] += 1
        else:
            yield {**row.texts, "label": labels.encode(row)}
    for reason, count in skipped.items():
        if count:
            logger.warning(f"{source.name}, {split}: skipped {count:,} rows with {reason}.")


def is_labelled(row: Row) -> bool:
    """Whether the row has a label."""
    return row.label is not Withheld and row.label not in (None, "")
