"""The training data as plain columns, read once, with validation rows that are no copies of the training rows."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any

from ..data.corpus import STREAM_SAMPLE, survey, usable_rows
from ..data.rows import Row
from ..data.source import Source
from ..text.copies import copy_key

Table = dict[str, list[Any]]  # "text", "text_pair" or "condition" if there is one, and such as "label"
Encode = Callable[[Row], dict[str, Any] | None]  # a row's columns beside its texts, or None to set the row aside

_MOST_HELD_OUT = 1000
_MOST_STREAMED_VALIDATION = 5000


@dataclass
class _StreamedRows:
    source: Source
    is_first_pass: bool = True

    def __iter__(self) -> Iterator[Row]:
        counts_skipped, self.is_first_pass = self.is_first_pass and self.source.is_local, False
        return (usable_rows if counts_skipped else survey)(self.source, "train")


def read_rows(source: Source) -> Iterable[Row]:
    """The train split's rows that have a text, to go through any number of times. Only a stream is parsed again."""
    if source.streaming:
        return _StreamedRows(source)
    return [row if not row.has_label_column else row._replace(values={}) for row in usable_rows(source, "train")]


@dataclass
class Examples:
    """What a run learns from and is scored on. Of a stream, the tables hold a random sample."""

    source: Source
    encode: Encode
    seed: int
    rows: int = 0  # in the train split that are not set aside, the held-out ones among them
    train: Table = field(default_factory=dict)  # those rows, in their order
    held_out: list[bool] = field(default_factory=list)  # which of them are validation rows, or copies of one
    validation: Table = field(default_factory=dict)  # no row is a copy of another, or of one that is not held out
    unlabelled: Table = field(default_factory=dict)  # the texts of the rows that are set aside
    counts: Counter[str] = field(default_factory=Counter)  # of "unlabelled" rows, and "copies" left out of validation
    checksum: str = ""
    last_held_out: bytes = b""  # rows are held out up to this `rank`

    @classmethod
    def of(cls, source: Source, rows: Iterable[Row], encode: Encode, seed: int) -> "Examples":
        """From `read_rows`. Without a validation split, a tenth of the different texts, up to 1,000, are held out."""
        examples, digest = cls(source, encode, seed), hashlib.sha256()
        given = examples._validation_split()
        unseen = {rank(example, seed): example for example in reversed(given)}

        def ranked() -> Iterator[tuple[bytes, int, dict[str, Any]]]:
            for row in rows:
                values = encode(row)
                digest.update(ascii((row.texts, values)).encode())
                if values is None:
                    examples._set_aside(row)
                    continue
                examples.rows += 1
                unseen.pop(place := rank(row.texts, seed), None)
                yield place, examples.rows, row.texts | values

        kept = list(ranked()) if not source.streaming else heapq.nsmallest(STREAM_SAMPLE, ranked())
        kept.sort(key=lambda entry: entry[1])
        digest.update(ascii(given).encode())
        examples.counts["copies"] = len(given) - len(unseen)
        validation = list(reversed(unseen.values()))
        if not (validation and kept):
            different = {place: example for place, _, example in reversed(kept)}
            if len(different) < 2:
                raise ValueError(f"{source.name} has too few different texts to train on and validate with.")
            places = heapq.nsmallest(min(max(len(different) // 10, 1), _MOST_HELD_OUT), different)
            validation, examples.last_held_out = [different[place] for place in places], places[-1]
        examples.held_out = [place <= examples.last_held_out for place, _, _ in kept]
        examples.counts["copies"] += max(sum(examples.held_out) - len(validation), 0)
        examples.train, examples.validation = _table([example for _, _, example in kept]), _table(validation)
        examples.checksum = digest.hexdigest()[:12]
        return examples

    def without_held_out(self) -> Table:
        """The rows of `train` that a model may learn from if it is to be scored on `validation`."""
        is_kept = [not is_held_out for is_held_out in self.held_out]
        return {name: list(compress(values, is_kept)) for name, values in self.train.items()}

    def description(self, cross_validates: bool = False) -> str:
        """How many rows serve for what."""
        scored, copies, unlabelled = len(self.validation["text"]), self.counts["copies"], self.counts["unlabelled"]
        more = " or more" if self.source.streaming and not self.source.is_local else ""
        line = f"train {self.rows:,}{more}, "
        if cross_validates and any(self.held_out):
            copies = self.rows - len({rank({"text": text}, self.seed) for text in self.train["text"]})
            line += "scored by cross-validation"
        else:
            line += (
                f"of which {scored:,} are held out for validation" if any(self.held_out) else f"validation {scored:,}"
            )
        line += f"; {copies:,} copies of other rows are left out of validation" if copies else ""
        return line + (f"; {unlabelled:,} more have no label" if unlabelled else "")

    def _validation_split(self) -> list[dict[str, Any]]:
        if "validation" not in self.source.splits:
            return []
        rows = usable_rows(self.source, "validation")
        examples = []
        for row in islice(rows, _MOST_STREAMED_VALIDATION if self.source.streaming else None):
            if (values := self.encode(row)) is None:
                self.counts["unlabelled"] += 1
            else:
                examples.append(row.texts | values)
        return examples

    def _set_aside(self, row: Row) -> None:
        self.counts["unlabelled"] += 1
        if not self.source.streaming:
            for name, text in row.texts.items():
                self.unlabelled.setdefault(name, []).append(text)


def rank(texts: Mapping[str, Any], seed: int) -> bytes:
    """A row's place in a random order of all texts, which it shares with its copies."""
    key = f"{seed} {copy_key(texts['text'])} {copy_key(texts.get('text_pair', ''))}"
    return hashlib.blake2b(key.encode(), digest_size=8).digest()


def _table(examples: list[dict[str, Any]]) -> Table:
    return {name: [example[name] for example in examples] for name in examples[0]}
