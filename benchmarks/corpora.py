"""The corpora that the benchmarks read. docs/benchmarks.md names each one's source."""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.data.corpus import usable_rows
from hf_mlvae_artree.data.source import Source, label_names

CORPORA = (
    *(
        "age",
        "arxiv-2025",
        "banking77",
        "emotion",
        "films",
        "goemotions",
        "issues",
        "news",
        "rewrites",
        "sst2-phrases",
        "sst5-phrases",
    ),
    *(
        "stories",
        "turns",
        "yelp-restaurants",
        "arabic",
        "chinese",
        "german",
        "korean",
        "marathi",
        "russian",
        "spanish",
        "thai",
    ),
)
SPLITS = ("train", "validation", "test")
_MOST_HELD_OUT = 2000  # rows of a split that the source lacks


@dataclass(frozen=True)
class Corpora:
    """Each is the file or folder of its name in `folder`, unless `others` gives anything that `load_corpus` reads."""

    folder: Path
    others: dict[str, str] = field(default_factory=dict, hash=False)

    def __truediv__(self, name: str) -> Path:
        """A folder with all three splits of a corpus, or for a name with a suffix, that file."""
        if Path(name).suffix:
            return self.folder / name
        found = self.others.get(name) or next((str(p) for p in sorted(self.folder.iterdir()) if is_named(p, name)), "")
        if not found:
            raise SystemExit(f"{self.folder} has no corpus {name!r}: add it, or give --corpus {name}=SOURCE.")
        return _in_three_splits(found, name)


def is_named(path: Path, name: str) -> bool:
    """Whether a file or folder has a corpus's name, or the part of it before a hyphen."""
    return path.name.partition(".")[0] in (name, name.partition("-")[0])


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The command's arguments, with the `Corpora` as `data`."""
    parser.add_argument("data", type=Path, nargs="?", default=".", help="the folder of corpora")
    parser.add_argument(
        "--corpus", action="append", default=[], metavar="NAME=SOURCE", help="a file, folder or Hub id in its place"
    )
    arguments = parser.parse_args()
    arguments.data = Corpora(arguments.data, dict(pair.split("=", 1) for pair in arguments.corpus))
    return arguments


def split(data: Corpora, corpus: str, name: str) -> list[dict[str, Any]]:
    """The rows of one split: their own columns, and "text" and "label" whatever those are called."""
    return list(_rows(str(data / corpus), name))


def texts_of(data: Corpora, corpus: str, name: str) -> list[str]:
    return [row["text"] for row in split(data, corpus, name)]


@cache
def _rows(data: str, name: str) -> list[dict[str, Any]]:
    return [
        row.values | {"text": row.texts["text"], "label": ", ".join(label_names(row))}
        if len(row.texts) == 1
        else row.values
        for row in usable_rows(Source(data), name, labelled=False)
    ]


@cache
def _in_three_splits(data: str, name: str) -> Path:
    """A split that the source lacks is cut from its training rows."""
    source = Source(data)
    if source.is_local and set(SPLITS) <= set(source.splits):
        return Path(data)
    training = list(_rows(data, source.choose_split("train") if "train" in source.splits else source.choose_split()))
    random.Random(0).shuffle(training)
    folder, size = Path(_scratch().name, name), min(len(training) // 10, _MOST_HELD_OUT)
    for part in SPLITS[1:]:
        held = _rows(data, part) if part in source.splits else [training.pop() for _ in range(size)]
        write(folder / f"{part}.jsonl", held)
    return write(folder / "train.jsonl", training).parent


_scratch = cache(tempfile.TemporaryDirectory)


def first_of_each(rows: list[Any], count: int) -> tuple[list[Any], list[Any]]:
    """In a fixed random order: the first `count` rows of each label, and all the others."""
    seen, first, others = Counter[str](), [], []
    for row in random.Random(0).sample(rows, len(rows)):
        seen[row["label"]] += 1
        (first if seen[row["label"]] <= count else others).append(row)
    return first, others


@cache
def columns(corpus: str | Path, name: str) -> tuple[list[str], list[str]]:
    """The texts and the labels' names of one split, of anything that `load_corpus` reads."""
    rows = _loaded(corpus)[name]
    return rows["text"][:], rows.features["label"].int2str(rows["label"][:])


_loaded = cache(load_corpus)


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    """Write rows as JSONL."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows), encoding="utf-8")
    return path


def command(*arguments: object) -> list[str]:
    """The command line of `artree ...` or `mlvae ...`, in this Python."""
    return [sys.executable, "-m", "hf_mlvae_artree", *map(str, arguments)]


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    """The head of a Markdown table."""
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_table(title: str, headings: dict[str, str], rows: dict[str, dict[str, Any]]) -> None:
    """The figures that `headings` names, for each row."""

    def cell(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(cell, value))
        return f"{value:.{3 if -1 <= value <= 1 else 1}f}" if isinstance(value, float) else str(value)

    print_header(title, *headings.values())
    for name, figures in rows.items():
        print_row(name, *(cell(figures.get(key, "")) for key in headings))


def percent(figures: dict[str, Any], key: str) -> str:
    return f"{100 * figures[key]:.1f}"


def print_faithfulness(figures: dict[str, Any]) -> None:
    print_header("Ranking", "Comprehensiveness", "Sufficiency", "ms a text")
    for name, values in figures["faithfulness"].items():
        print_row(name, *(f"{value:.3f}" for value in values.values()))
