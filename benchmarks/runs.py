"""Training runs that are made once: their models and figures stay in a work folder."""

import argparse
import contextlib
import io
import json
import runpy
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .corpora import split, write

Figures = dict[str, Any]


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

    data: Path
    work: Path

    def kept(self, name: str, measure: Callable[[], Figures]) -> Figures:
        """The figures of this name, which are measured unless they have been."""
        path = self.work / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())

    def trained(self, program: str, name: str, corpus: Path, options: str, score: Callable[[str], Figures]) -> Figures:
        """Train into the folder `name`, and score it. "minutes" is the processor time of the training."""
        folder = self.work / name

        def train() -> Figures:
            start = time.process_time()
            run(program, "train", corpus, "-o", folder, "--overwrite", *shlex.split(options))
            return {"minutes": (time.process_time() - start) / 60}

        return self.kept(f"{name}.training", train) | self.kept(name, lambda: score(str(folder)))

    def part(self, corpus: str, name: str, train: Callable[[list[Any]], list[Any]], test: int | None = None) -> Path:
        """A corpus with some of the training rows of another, and its first `test` test rows."""
        folder = self.work / f"{corpus}-{name}.data"
        if not (folder / "test.jsonl").exists():
            write(folder / "train.jsonl", train(split(self.data, corpus, "train")))
            write(folder / "validation.jsonl", split(self.data, corpus, "validation"))
            write(folder / "test.jsonl", split(self.data, corpus, "test")[:test])
        return folder


def main(description: str | None, parts: Mapping[str, Callable[[Bench], None]]) -> None:
    """A benchmark's command. It can be stopped and started again, or run once for each core with other parts."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--work", type=Path, default="runs", help="where the runs are kept")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        parts[part](Bench(arguments.data, arguments.work))
