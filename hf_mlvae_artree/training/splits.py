"""The training and validation sets of a run."""

import heapq
import logging
import zlib
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import datasets

from ..data.corpus import GROUPS, STREAM_SAMPLE, GroupIds, to_dataset
from ..data.labels import Labels
from ..data.source import Source
from ..data.summary import Tally, describe
from ..text.cuts import summed_cuts

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 1000
_MOST_STREAMED_VALIDATION = 5000
_SHUFFLE_BUFFER = 50_000


class Splits(NamedTuple):
    """`train` may stream; `validation` is always in memory."""

    train: Any
    validation: datasets.Dataset
    rows: int  # in `train`. For a stream from the Hub, in the part that was looked at.

    def sample(self) -> dict[str, list[Any]]:
        """The columns of as much of `train` as it takes to learn a vocabulary and count classes."""
        if isinstance(self.train, datasets.Dataset):
            return self.train[:: 1 + self.rows // STREAM_SAMPLE]
        return next(iter(self.train.iter(STREAM_SAMPLE)))

    @summed_cuts()
    def encoded(self, encode: Callable[[dict[str, list[Any]]], dict[str, list[Any]]]) -> "Splits":
        """Replace the columns, but for the groups, by what `encode` makes of them, a batch at a time."""
        train, validation = (
            split.map(encode, batched=True, remove_columns=[name for name in split.features if name != GROUPS])
            for split in (self.train, self.validation)
        )
        return Splits(train, validation, self.rows)


def load_splits(source: Source, labels: Labels | None, seed: int, groups: GroupIds | None = None) -> Splits:
    """Read the data, and log what it holds.

    Without a validation split, hold out a tenth of the texts, up to 1,000. Copies of a text stay together.
    """
    train = to_dataset(source, train_split(source), labels, groups)
    seen = train.take(STREAM_SAMPLE) if source.streaming and not source.is_local else train
    tallies = {"train": _tally(seen)}
    rows = tallies["train"].rows
    if "validation" in source.splits:
        validation = to_dataset(source, "validation", labels)
        if source.streaming:
            validation = datasets.Dataset.from_list(list(islice(validation, _MOST_STREAMED_VALIDATION)), train.features)
        else:
            tallies["validation"] = Tally(len(validation), Counter())
    logger.info(describe(source, labels, tallies))
    if "validation" not in source.splits:
        examples = heapq.nsmallest(
            min(max(rows // 10, 1), _MOST_HELD_OUT),
            seen,
            key=lambda example: zlib.crc32(example["text"].encode(), seed),
        )
        held_out = {example["text"] for example in examples}
        validation = datasets.Dataset.from_list(examples, train.features)
        train = train.filter(lambda texts: [text not in held_out for text in texts], batched=True, input_columns="text")
        rows = rows - len(examples) if source.streaming else len(train)
        if not rows:
            raise ValueError(f"{source.name} has too few different texts to train on and validate with.")
        logger.info(f"There is no validation split, so {len(examples):,} rows are held out.")
    if source.streaming:
        train = train.shuffle(seed, buffer_size=_SHUFFLE_BUFFER)
    return Splits(train, validation, rows)


def train_split(source: Source) -> str:
    """Check that there is one."""
    return source.choose_split("train")


def _tally(split: Any) -> Tally:
    return Tally.of(label for batch in split.iter(1000) for label in batch.get("label", [None] * len(batch["text"])))
