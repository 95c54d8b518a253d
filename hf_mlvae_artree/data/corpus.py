"""From a `Source` to `datasets` objects with fixed column names."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ..configuration.names import SINGLE
from .frames import label_note
from .labels import Labels
from .rows import Row, Withheld
from .source import Source, is_labelled

if TYPE_CHECKING:
    import datasets

logger = logging.getLogger(__name__)

STREAM_SAMPLE = 200_000  # rows of a streamed Hub dataset from which its labels and validation texts are taken
GROUPS = "groups"


def load_corpus(
    data: Any,
    text_column: str | None = None,
    label_column: str | None = None,
    pair_column: str | None = None,
    condition_column: str | None = None,
    task: str | None = None,
    encoding: str | None = None,
    streaming: bool = False,
    header: bool = True,
    label_names: str | Sequence[str] | None = None,
) -> "datasets.DatasetDict | datasets.IterableDatasetDict":
    """Read a file, a folder, a Hub dataset or a table in memory.

    Args:
        data: A JSONL, JSON, CSV, TSV, Excel, Parquet or text file, "-" for standard input, a `Dataset`, a DataFrame
            or a list of dicts, each of which becomes the split "train"; a `DatasetDict`; a folder of files named for
            their splits, or of text files for each class; or a Hub id. "sst2", "sst5", "snli", "yelp" and "arxiv" are
            the papers' datasets.
        text_column: Becomes "text". By default a usual name, such as "text" or "sentence". "a,b" joins several
            columns as the fields of one text.
        label_column: Becomes "label": a `ClassLabel`, a number, or a 0 or 1 for each label. A split without labels
            has no such column, and a row without one has None. "a,b" names a column of 0s and 1s for each label.
        pair_column: Becomes "text_pair".
        condition_column: Becomes "condition".
        task: "single-label", "multi-label" or "regression". By default the labels decide.
        encoding: Of text files, if not UTF-8.
        streaming: Read the rows as they are used, not into memory.
        header: Whether a table's columns have names. If not, they are named "1", "2" and so on.
        label_names: What the labels 0, 1, ... stand for, as "a,b" or a list.
    """
    import datasets  # not at the top, since training and scoring often need none of it

    columns = (text_column, label_column, pair_column, condition_column)
    source = Source(data, *columns, encoding, streaming, header, label_names)
    labelled = [split for split in source.splits if _has_labels(source, split)]
    labels = Labels.find((row for split in labelled for row in survey(source, split)), task) if labelled else None
    splits = {split: to_dataset(source, split, labels if split in labelled else None) for split in source.splits}
    return datasets.IterableDatasetDict(splits) if streaming else datasets.DatasetDict(splits)


def survey(source: Source, split: str) -> Iterator[Row]:
    """The rows from which to learn what a split holds: all that have a text, unless they stream from the Hub."""
    rows = (row for row in source.rows(split) if row.texts["text"].strip())
    return islice(rows, STREAM_SAMPLE) if source.streaming and not source.is_local else rows


def to_dataset(source: Source, split: str, labels: Labels | None) -> Any:
    """A split as a `Dataset`, or an `IterableDataset` if the source streams. Without `labels` they are left out."""
    import datasets

    first = next(survey(source, split), None)
    if first is None:
        raise ValueError(f"{source.name} has no texts" + (f" in its {split} split." if len(source.splits) > 1 else "."))
    features = datasets.Features(dict.fromkeys(first.texts, datasets.Value("string")))
    if labels is not None:
        features["label"] = labels.feature

    def examples() -> Iterator[dict[str, Any]]:
        for row in usable_rows(source, split, labelled=labels is not None):
            yield row.texts if labels is None else {**row.texts, "label": labels.encode_or_none(row)}

    if source.streaming:
        dataset = datasets.IterableDataset.from_generator(examples, features=features)
    else:
        dataset = datasets.Dataset.from_list(list(examples()), features=features)
    if labels is not None and labels.problem_type != SINGLE:
        dataset.info.description = label_note(labels.problem_type, labels.names)
    return dataset


def _has_labels(source: Source, split: str) -> bool:
    """Any row may be the first with a label, but a Hub dataset has the same columns throughout."""
    return any(map(is_labelled, takewhile(lambda row: source.is_local or row.has_label_column, survey(source, split))))


def usable_rows(source: Source, split: str, labelled: bool = False) -> Iterator[Row]:
    """Those that have a text, and if `labelled` a label that is not withheld. The others are counted in a warning."""
    skipped = {"no text": 0, "the label -1": 0}
    for row in source.rows(split):
        if not row.texts["text"].strip():
            skipped["no text"] += 1
        elif labelled and row.label is Withheld:
            skipped["the label -1"] += 1
        else:
            yield row
    for reason, count in skipped.items():
        if count:
            logger.warning(f"{source.name}, {split}: skipped {count:,} rows with {reason}.")
