"""Training runs that are made once: their models and figures stay in a work folder.

A kept result is used again only while its settings, its data and the code that made it are the same.
"""

import argparse
import contextlib
import hashlib
import io
import json
import runpy
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hf_mlvae_artree

from .corpora import CORPORA, Corpora, is_named, parse, split, write

Figures = dict[str, Any]

_PACKAGE = Path(hf_mlvae_artree.__file__).parent


def run(*arguments: object) -> str:
    """Run `artree ...` or `mlvae ...` in this process, which has imported torch already. Returns what it prints."""
    with patch.object(sys, "argv", ["", *map(str, arguments)]), contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("hf_mlvae_artree", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
    return output.getvalue()


def evaluate(program: str, corpus: Path, model: object, options: str = "") -> Figures:
    """The figures of the `evaluate` command."""
    return json.loads(run(program, "evaluate", corpus, "-m", model, "--json", *shlex.split(options)))


@dataclass(frozen=True)
class Bench:
    """Where the corpora are, and where the runs go."""

    data: Corpora
    work: Path
    minutes: float | None = None  # of each long run, if not the benchmark's own
    rows: tuple[str, ...] = ()  # the only rows to run, if any are named

    def chosen(self, rows: Mapping[str, str]) -> dict[str, str]:
        """Return the rows of a table that were asked for."""
        return {name: options for name, options in rows.items() if not self.rows or name in self.rows}

    def kept(self, name: str, measure: Callable[[], Figures], settings: object = None) -> Figures:
        """The figures of this name, which are measured unless they have been."""
        return self._kept(name, measure, [settings, *map(_code, (_PACKAGE, Path(__file__).parent)), self._all_data])

    def model(self, program: str, name: str, corpus: Path, options: str = "") -> tuple[Path, Figures]:
        """Train into the folder `name`, or go on with a run that was stopped. "minutes" is its processor time."""
        folder, begun = self.work / name, self.work / f"{name}.begun.json"
        key = [program, options, _digest(corpus), _code(_PACKAGE)]

        def train() -> Figures:
            earlier = json.loads(begun.read_text()) if begun.exists() else {}
            resumes = earlier.get("key") == key and any(folder.glob("*/checkpoint-*"))
            start = time.process_time() - (earlier["seconds"] if resumes else 0)
            begun.write_text(json.dumps({"key": key, "seconds": time.process_time() - start}))
            try:
                run(
                    program,
                    "train",
                    corpus,
                    "-o",
                    folder,
                    "--resume" if resumes else "--overwrite",
                    *shlex.split(options),
                )
            finally:
                begun.write_text(json.dumps({"key": key, "seconds": time.process_time() - start}))
            begun.unlink()
            return {"minutes": (time.process_time() - start) / 60}

        if not folder.exists():
            (self.work / f"{name}.training.json").unlink(missing_ok=True)
        return folder, self._kept(f"{name}.training", train, key)

    def trained(self, program: str, name: str, corpus: Path, options: str, score: Callable[[str], Figures]) -> Figures:
        """Train, and score the model."""
        folder, figures = self.model(program, name, corpus, options)
        return figures | self.kept(name, lambda: score(str(folder)), options)

    def part(self, corpus: str, name: str, train: Callable[[list[Any]], list[Any]], test: int | None = None) -> Path:
        """A corpus with some of the training rows of another, and its first `test` test rows."""
        folder = self.work / f"{corpus}-{name}.data"
        write(folder / "train.jsonl", train(split(self.data, corpus, "train")))
        write(folder / "validation.jsonl", split(self.data, corpus, "validation"))
        write(folder / "test.jsonl", split(self.data, corpus, "test")[:test])
        return folder

    @cached_property
    def _all_data(self) -> list[str]:
        """The folder may hold other things too, such as the runs."""
        paths = (path for path in self.data.folder.iterdir() if any(is_named(path, name) for name in CORPORA))
        return [*map(_digest, sorted(paths)), *(f"{name} {_digest(self.data / name)}" for name in self.data.others)]

    def _kept(self, name: str, measure: Callable[[], Figures], key: list[Any]) -> Figures:
        path = self.work / f"{name}.json"
        if not path.exists() or json.loads(path.read_text()).get("key") != repr(key):
            path.unlink(missing_ok=True)  # in case the work is stopped halfway
            path.write_text(json.dumps({"key": repr(key), "figures": measure()}))
        return json.loads(path.read_text())["figures"]


def _digest(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    digest = hashlib.sha256()
    for file in files:
        if file.is_file() and file.suffix != ".pyc":
            digest.update(str(file.relative_to(path)).encode() + file.read_bytes())
    return digest.hexdigest()


_code = cache(_digest)  # as it was imported


def main(description: str | None, parts: Mapping[str, Callable[[Bench], None]]) -> None:
    """A benchmark's command. It can be stopped and started again, or run once for each core with other parts."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, default="runs", help="where the runs are kept")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--minutes", type=float, help="for each run of a paper's table")
    parser.add_argument("--rows", nargs="+", default=(), help="of a paper's table: run these alone")
    arguments = parse(parser)
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        parts[part](Bench(arguments.data, arguments.work, arguments.minutes, tuple(arguments.rows)))
