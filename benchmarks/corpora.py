"""The corpora that the benchmarks read: a folder with sst2, sst5, snli, yelp and arxiv, as docs/benchmarks.md says."""

import gzip
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

from hf_mlvae_artree import load_corpus


def read(path: Path) -> list[dict[str, Any]]:
    """The rows of a .jsonl.gz file."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def split(data: Path, corpus: str, name: str) -> list[dict[str, Any]]:
    """The rows of one split."""
    return read(data / corpus / f"{name}.jsonl.gz")


@cache
def columns(corpus: str | Path, name: str) -> tuple[list[str], list[str]]:
    """The texts and the labels' names of one split, of anything that `load_corpus` reads."""
    rows = _loaded(corpus)[name]
    return rows["text"][:], rows.features["label"].int2str(rows["label"][:])


_loaded = cache(load_corpus)


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    """Write rows as JSONL."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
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
