"""Time `mlvae train` to the perplexity that an earlier checkout gets from one pass over 3,000 abstracts."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from .corpora import command, parse, print_header, print_row, split, write
from .runs import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--earlier", type=Path, required=True, help="a checkout of commit b91a378, whose softmax is whole"
    )
    parser.add_argument("--epochs", type=float, default=1.05, help="for this checkout")
    arguments = parse(parser)
    print_header("Code", "Seconds", "Word perplexity")
    with tempfile.TemporaryDirectory() as name:
        corpus = Path(name, "corpus")
        for part, rows in {"train": 3000, "validation": 200, "test": 200}.items():
            write(corpus / f"{part}.jsonl", split(arguments.data, "arxiv", part)[:rows])
        sides = {"This checkout": (Path(), arguments.epochs), "The earlier one": (arguments.earlier, 1)}
        for title, (checkout, epochs) in sides.items():
            start, model = time.perf_counter(), Path(name, title)
            subprocess.run(command("mlvae", "train", corpus, "-o", model, "--epochs", epochs), cwd=checkout, check=True)
            seconds = time.perf_counter() - start
            figures = evaluate("mlvae", corpus, model, "-n 0 --samples 1")
            print_row(title, f"{seconds:.0f}", f"{figures['word_perplexity']:.0f}")


if __name__ == "__main__":
    main()
