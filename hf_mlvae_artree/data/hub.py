"""Datasets on the Hub, and what is particular to those that the papers use."""

from functools import partial
from typing import NamedTuple

from .frames import dataset_split
from .rows import Records, SplitReader


class KnownDataset(NamedTuple):
    """Where a dataset is, and which of its columns to read unless the user names others."""

    hub_id: str
    text: str | None = None
    label: str | None = "label"
    escaped: bool = False  # line breaks and quotes are stored as \n and \"


KNOWN_DATASETS = {
    "sst2": KnownDataset("stanfordnlp/sst2"),
    "sst5": KnownDataset("SetFit/sst5", label="label_text"),
    "snli": KnownDataset("stanfordnlp/snli"),
    "yelp": KnownDataset("Yelp/yelp_review_full", escaped=True),
    "arxiv": KnownDataset("gfissore/arxiv-abstracts-2021", text="abstract", label=None),
}


def known_dataset(name: str) -> KnownDataset | None:
    """Look up a short name or a Hub id."""
    matches = (known for short, known in KNOWN_DATASETS.items() if name.lower() in (short, known.hub_id.lower()))
    return next(matches, None)


def hub_splits(name: str, streaming: bool) -> dict[str, SplitReader]:
    """Open "user/dataset", or "user/dataset:subset"."""
    import datasets
    from datasets.exceptions import DatasetsError

    known = known_dataset(name)
    hub_id, _, subset = (known.hub_id if known else name).partition(":")
    try:
        found = datasets.load_dataset(hub_id, subset or None, streaming=streaming)
    except (DatasetsError, OSError) as error:
        raise ValueError(f"{name} is not a file or folder, and cannot be loaded from the Hub: {error}") from None
    splits = {split: dataset_split(rows, f"{name}'s {split} split") for split, rows in found.items()}
    if known is None or not known.escaped:
        return splits
    return {split: SplitReader(partial(_unescaped, rows), rows.declared) for split, rows in splits.items()}


def _unescaped(split: SplitReader) -> Records:
    for where, row in split.read():
        yield where, row | {"text": row["text"].replace("\\n", "\n").replace('\\"', '"')}
