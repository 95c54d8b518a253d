"""Datasets on the Hub, and what is particular to those that the papers use."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import datasets
from datasets.exceptions import DatasetsError

from .files import Rows


class KnownDataset(NamedTuple):
    """Where a dataset is, and which of its columns to read unless the user names others."""

    hub_id: str
    text: str = "text"
    label: str | None = "label"
    escaped: bool = False  # line breaks and quotes are stored as \n and \"


KNOWN_DATASETS = {
    "sst2": KnownDataset("stanfordnlp/sst2", text="sentence"),
    "sst5": KnownDataset("SetFit/sst5", label="label_text"),
    "snli": KnownDataset("stanfordnlp/snli", text="premise"),
    "yelp": KnownDataset("Yelp/yelp_review_full", escaped=True),
    "arxiv": KnownDataset("gfissore/arxiv-abstracts-2021", text="abstract", label=None),
}


class Withheld:
    """The label -1 of a `ClassLabel`: hidden in SST-2's test split, and in SNLI where the annotators disagreed."""


def known_dataset(name: str) -> KnownDataset | None:
    """Look up a short name or a Hub id."""
    matches = (known for short, known in KNOWN_DATASETS.items() if name.lower() in (short, known.hub_id.lower()))
    return next(matches, None)


def hub_splits(name: str, streaming: bool) -> dict[str, Callable[[], Rows]]:
    """Open "user/dataset", or "user/dataset:subset"."""
    known = known_dataset(name)
    hub_id, _, subset = (known.hub_id if known else name).partition(":")
    try:
        splits = datasets.load_dataset(hub_id, subset or None, streaming=streaming)
    except (DatasetsError, OSError) as error:
        raise ValueError(f"{name} is not a file or folder, and cannot be loaded from the Hub: {error}") from None
    escaped = known is not None and known.escaped
    return {split: partial(_rows, f"{name}, {split}", rows, escaped) for split, rows in splits.items()}


def _rows(place: str, dataset: Any, escaped: bool) -> Rows:
    features = dataset.features or {}
    for number, row in enumerate(dataset, 1):
        if escaped:
            row["text"] = row["text"].replace("\\n", "\n").replace('\\"', '"')
        yield f"{place} row {number}", {key: _named(value, features.get(key)) for key, value in row.items()}


def _named(value: Any, feature: Any) -> Any:
    if isinstance(value, list):
        return [_named(item, getattr(feature, "feature", None)) for item in value]
    if isinstance(feature, datasets.ClassLabel) and value is not None:
        return Withheld if value < 0 else feature.names[value]
    return value
