"""The examples of a run as the datasets that `Trainer` takes."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import datasets
import dill

from ..data.corpus import GROUPS, STREAM_SAMPLE
from ..data.source import Source
from ..text.limits import warn_of_truncation
from ..text.messages import without_progress_bars
from .examples import Encode, Examples, Table, row_key

_SHUFFLE_BUFFER = 50_000
_COUNTED_OF_A_STREAM = 1000  # rows, to tell the user before training whether texts are truncated


class Splits(NamedTuple):
    """`train` may stream; `validation` is always in memory."""

    train: Any
    validation: datasets.Dataset
    rows: int  # in `train`. For a stream from the Hub, in the part that was looked at.

    @classmethod
    def of(cls, examples: Examples) -> "Splits":
        """The held-out rows are not in `train`."""
        if not examples.validation["text"]:
            raise ValueError(f"{examples.source.name} has too few different texts to train on and validate with.")
        train, validation = map(_dataset, (examples.without_held_out(), examples.validation))
        if examples.source.streaming:
            stream = _Stream(examples.source, examples.encode, _held_out_keys(examples))
            train = datasets.IterableDataset.from_generator(stream, train.features)
            train = train.shuffle(examples.seed, buffer_size=_SHUFFLE_BUFFER)
        return cls(train, validation, examples.rows - sum(examples.held_out))

    def sample(self) -> Table:
        """The columns of as much of `train` as it takes to learn a vocabulary."""
        if isinstance(self.train, datasets.Dataset):
            return self.train[:: 1 + self.rows // STREAM_SAMPLE]
        return next(iter(self.train.iter(STREAM_SAMPLE)))

    @without_progress_bars(datasets)
    def encoded(self, encode: Callable[[Table], Table]) -> "Splits":
        """Replace the columns, but for the groups, by what `encode` makes of them, a batch at a time.

        Under "truncated_to", `encode` gives for each text the number of tokens to which it was truncated, or 0.
        """
        lengths: list[int] = []

        def encode_batch(batch: Table) -> Table:
            columns = encode(batch)
            lengths.extend(columns.pop("truncated_to", []))
            return columns

        def mapped(split: Any) -> Any:
            replaced = [name for name in split.features if name != GROUPS]
            if isinstance(split, datasets.IterableDataset):
                encode_batch(next(split.iter(_COUNTED_OF_A_STREAM)))
                return split.map(partial(_uncounted, encode), batched=True, remove_columns=replaced)
            # Nothing is cached, so no time goes into hashing `encode` with its tokenizer.
            return split.map(encode_batch, batched=True, remove_columns=replaced, new_fingerprint="encoded")

        splits = Splits(mapped(self.train), mapped(self.validation), self.rows)
        for limit, truncated in Counter(filter(None, lengths)).items():
            warn_of_truncation(truncated, len(lengths), limit)
        return splits


def _uncounted(encode: Callable[[Table], Table], batch: Table) -> Table:
    """For a stream, whose batches a dataloader's workers may encode in processes of their own."""
    return {name: values for name, values in encode(batch).items() if name != "truncated_to"}


@without_progress_bars(datasets)
def _dataset(table: Table) -> datasets.Dataset:
    dataset = datasets.Dataset.from_dict(table)
    return dataset.cast_column(GROUPS, datasets.List(datasets.Value("int32"))) if GROUPS in table else dataset


def _held_out_keys(examples: Examples) -> frozenset[tuple[str, str]]:
    """Rows outside a stream's sample need no finer key: those that share a rank are in the sample together."""
    rows = (dict(zip(examples.train, values, strict=True)) for values in zip(*examples.train.values(), strict=True))
    return frozenset(map(row_key, compress(rows, examples.held_out)))


@dataclass(frozen=True)
class _Stream:
    """Reads the training rows that are not held out."""

    source: Source
    encode: Encode
    held_out: frozenset[tuple[str, str]]

    def __call__(self) -> Iterator[dict[str, Any]]:
        for row in self.source.rows("train"):
            values = self.encode(row) if row.texts["text"].strip() else None
            if values is not None and row_key(row.texts) not in self.held_out:
                yield row.texts | values

    def __reduce__(self) -> tuple[Any, ...]:
        """For a dataloader's spawned workers: a source's readers are closures, which `pickle` does not take."""
        return _unpickled, (dill.dumps(vars(self)),)


def _unpickled(state: bytes) -> _Stream:
    return _Stream(**dill.loads(state))
