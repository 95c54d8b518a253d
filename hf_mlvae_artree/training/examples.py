"""The training data as plain columns, read once, with validation rows that are no near copies of the training rows."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any

from ..data.corpus import STREAM_SAMPLE, survey, usable_rows
from ..data.rows import Row
from ..data.source import Source
from ..text.copies import copy_key, first_equal, near_copy_groups, near_copy_key

Table = dict[str, list[Any]]  # "text", "text_pair" or "condition" if there is one, and such as "label"
Encode = Callable[[Row], dict[str, Any] | None]  # a row's columns beside its texts, or None to set the row aside
_Example = dict[str, Any]  # one row of a table

_MOST_HELD_OUT = 1000  # groups, which measure an accuracy to within three points
# A group with more than this share of the rows, and more than this many, is a template. It is not held out whole, since
# the model would then miss a whole kind of text.
_TEMPLATE_SHARE, _TEMPLATE_ROWS = 0.1, 5
_MOST_STREAMED_VALIDATION = 5000


@dataclass
class _StreamedRows:
    source: Source
    is_first_pass: bool = True

    def __iter__(self) -> Iterator[Row]:
        counts_skipped = self.is_first_pass and self.source.is_local
        self.is_first_pass = False
        return usable_rows(self.source, "train") if counts_skipped else survey(self.source, "train")


def read_rows(source: Source) -> Iterable[Row]:
    """The train split's rows that have a text, to go through any number of times. Only a stream is parsed again."""
    if source.streaming:
        return _StreamedRows(source)
    # The other columns would only fill the memory. Without a label, the error will list their names.
    return [row._replace(values={}) if row.has_label_column else row for row in usable_rows(source, "train")]


@dataclass
class Examples:
    """What a run learns from and is scored on. Of a stream, the tables hold a random sample."""

    source: Source
    encode: Encode
    seed: int
    rows: int = 0  # in the train split that are not set aside, the held-out ones among them
    train: Table = field(default_factory=dict)  # those rows, in their order
    groups: list[int] = field(default_factory=list)  # for each of them, the first row that it is a near copy of
    held_out: list[bool] = field(default_factory=list)  # which of them are validation rows, or near copies of one
    validation: Table = field(default_factory=dict)  # one row for each group. It is empty if all rows are copies.
    has_validation_split: bool = False  # whether `validation` is the data's own, and no row is held out
    unlabelled: Table = field(default_factory=dict)  # the texts of the rows that are set aside
    counts: Counter[str] = field(default_factory=Counter)  # of "unlabelled" rows, and "copies" left out of validation
    checksum: str = ""

    @classmethod
    def of(
        cls, source: Source, rows: Iterable[Row], encode: Encode, seed: int, ignore: Sequence[str] = ()
    ) -> "Examples":
        """From `read_rows`. Without a validation split, a tenth of the groups of near copies are held out.

        `ignore` holds the entries of --ignore, by which texts do not differ for the model.
        """
        examples = cls(source, encode, seed)
        given = examples._read_validation()
        train, unseen = examples._read_train(rows, given)
        if not train:
            raise ValueError(f"{source.name} has no rows with a text and a label to train on.")
        groups = _groups(train + unseen, ignore)
        examples.train, examples.groups = _table(train, train[0]), groups[: len(train)]
        validation = [example for row, example in enumerate(unseen, len(train)) if groups[row] == row]
        examples.counts["copies"] = len(given) - len(validation)
        if validation:
            examples.has_validation_split, examples.held_out = True, [False] * len(train)
        else:
            validation = examples._hold_out(train)
        examples.validation = _table(validation, train[0])
        return examples

    def without_held_out(self) -> Table:
        """The rows of `train` that a model may learn from if it is to be scored on `validation`."""
        is_kept = [not is_held_out for is_held_out in self.held_out]
        return {name: list(compress(values, is_kept)) for name, values in self.train.items()}

    def description(self, cross_validates: bool = False) -> str:
        """How many rows serve for what."""
        scored, copies, unlabelled = len(self.validation["text"]), self.counts["copies"], self.counts["unlabelled"]
        line = f"train {self.rows:,}"
        if self.source.streaming and not self.source.is_local:
            line += " or more"
        if self.has_validation_split:
            line += f", validation {scored:,}"
        elif cross_validates:
            copies = len(self.groups) - len(set(self.groups))
            line += ", scored by cross-validation"
        else:
            line += f", of which {scored:,} are held out for validation"
            trained = {group for group, is_held_out in zip(self.groups, self.held_out, strict=True) if not is_held_out}
            if trained.intersection(compress(self.groups, self.held_out)):
                line += " (all rows are near copies of a few texts, so the metrics hold only for such copies)"
        if copies:
            line += f"; {copies:,} copies of other rows are left out of validation"
        if unlabelled:
            line += f"; {unlabelled:,} more have no label"
        return line

    def _read_validation(self) -> list[_Example]:
        if "validation" not in self.source.splits:
            return []
        most = _MOST_STREAMED_VALIDATION if self.source.streaming else None
        examples = []
        for row in islice(usable_rows(self.source, "validation"), most):
            values = self.encode(row)
            if values is None:
                self.counts["unlabelled"] += 1
            else:
                examples.append(row.texts | values)
        return examples

    def _read_train(self, rows: Iterable[Row], validation: list[_Example]) -> tuple[list[_Example], list[_Example]]:
        """The training rows, or a stream's sample. Also the validation rows, less those that a stream has a copy of."""
        digest = hashlib.sha256(ascii(validation).encode())

        def encoded() -> Iterator[_Example]:
            for row in rows:
                values = self.encode(row)
                digest.update(ascii((row.texts, values)).encode())
                if values is None:
                    self._set_aside(row)
                else:
                    self.rows += 1
                    yield row.texts | values

        if self.source.streaming:
            train, validation = _sample(encoded(), validation, self.seed)
        else:
            train = list(encoded())
        self.checksum = digest.hexdigest()[:12]
        return train, validation

    def _set_aside(self, row: Row) -> None:
        self.counts["unlabelled"] += 1
        if not self.source.streaming:
            for name, text in row.texts.items():
                self.unlabelled.setdefault(name, []).append(text)

    def _hold_out(self, train: list[_Example]) -> list[_Example]:
        """Mark whole groups as held out, and return the first row of each."""
        groups = self.groups
        largest = max(_TEMPLATE_SHARE * len(train), _TEMPLATE_ROWS)
        candidates = [group for group, size in Counter(groups).items() if size <= largest]
        if not candidates:  # all rows follow a few templates, so only exact copies can be kept together
            groups = first_equal(map(row_key, train))
            candidates = sorted(set(groups))
        different = len(set(groups))
        count = min(max(different // 10, 1), different - 1, _MOST_HELD_OUT)
        chosen = heapq.nsmallest(count, candidates, key=lambda row: _hash(f"{self.seed} {train[row]['text']}"))
        is_chosen = set(chosen)
        self.held_out = [group in is_chosen for group in groups]
        self.counts["copies"] += sum(self.held_out) - len(chosen)
        return [train[row] for row in chosen]


def row_key(texts: Mapping[str, Any]) -> tuple[str, str]:
    """What all exact copies of a row's text, or of its pair, share."""
    return copy_key(texts["text"]), copy_key(texts.get("text_pair", ""))


def _rank(texts: Mapping[str, Any], seed: int) -> bytes:
    """A row's place in a random order of all texts. Copies share it, as far as one row alone can tell."""
    return _hash(f"{seed} {near_copy_key(texts['text'])} {near_copy_key(texts.get('text_pair', ''))}")


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def _sample(stream: Iterable[_Example], validation: list[_Example], seed: int) -> tuple[list[_Example], list[_Example]]:
    """A sample in the stream's order, and the validation rows that share their rank with no row of the whole stream."""
    unseen = {_rank(example, seed): example for example in reversed(validation)}

    def ranked() -> Iterator[tuple[bytes, int, _Example]]:
        for number, example in enumerate(stream):
            place = _rank(example, seed)
            unseen.pop(place, None)
            yield place, number, example

    sample = sorted(heapq.nsmallest(STREAM_SAMPLE, ranked()), key=lambda entry: entry[1])
    return [example for _, _, example in sample], list(reversed(unseen.values()))


def _groups(examples: list[_Example], ignore: Sequence[str]) -> list[int]:
    """Pairs are near copies only if both of their texts are."""
    sides = [name for name in ("text", "text_pair") if name in examples[0]]
    groups = [near_copy_groups([example[name] for example in examples], ignore) for name in sides]
    return first_equal(zip(*groups, strict=True))


def _table(examples: list[_Example], names: Iterable[str]) -> Table:
    return {name: [example[name] for example in examples] for name in names}
