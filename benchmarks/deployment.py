"""Time what a classifier's user waits for: starting, labelling files and training, and the exported graphs.

Each figure is the median of several runs, taken in turn with its rival's, with the tokenizer included.
"""

import argparse
import contextlib
import io
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import torch
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification, Classifier, starter, train_artree

from . import rivals
from .commands import measure
from .corpora import Corpora, columns, command, parse, print_header, print_row, split, write
from .plain.artree import RecursiveARTree
from .runs import run
from .speed import in_batches


def seconds(runs: int, *sides: Callable[[], object]) -> list[float]:
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(runs):
        for side, taken in zip(sides, times, strict=True):
            start = time.perf_counter()
            side()
            taken.append(time.perf_counter() - start)
    return list(map(median, times))


def report(work: str, ours: float, rival_name: str, rival: float, count: int = 0) -> None:
    shown = (f"{count / value:,.0f} a second" if count else f"{value:.3g} s" for value in (ours, rival))
    print_row(work, next(shown), rival_name, next(shown), f"{rival / ours:.2f}")


def start(data: Corpora, work: Path) -> None:
    lines = (
        command("artree", "explain", "Not bad at all.", "-m", "sentiment-votes"),
        [sys.executable, "-c", "import torch"],
    )
    ours, rival = seconds(
        7, *(lambda line=line: subprocess.run(line, capture_output=True, check=True) for line in lines)
    )
    report("`artree explain` of one sentence, from the shell", ours, "`import torch`", rival)


def banking(data: Corpora, work: Path) -> None:
    corpus = data / "banking77"
    train = columns(corpus, "train")
    characters, words = (
        make_pipeline(features, LinearSVC()) for features in (rivals.words_and_characters(), rivals.words())
    )

    def fit(data: Path = corpus) -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            train_artree(data, work / "banking", overwrite=True)

    fit(write(work / "few.jsonl", split(data, "banking77", "validation")))  # which imports all that training needs
    ours, rival, alone = seconds(3, fit, lambda: characters.fit(*train), lambda: words.fit(*train))
    report("`artree train` on `banking77`, once started", ours, "fitting tf-idf with characters", rival)
    report("", ours, "with words alone", alone)


def exported(model: object, folder: Path) -> Callable[[list[str]], np.ndarray]:
    run("artree", "export", "-m", model, "-o", folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session, tokenizer = (
        onnxruntime.InferenceSession(folder / "model.onnx", options),
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )

    def logits(texts: list[str]) -> np.ndarray:
        rows = tokenizer.encode_batch_fast(texts)
        inputs = {"input_ids": [row.ids for row in rows], "attention_mask": [row.attention_mask for row in rows]}
        return session.run(["logits"], {name: np.array(values) for name, values in inputs.items()})[0]

    return logits


@torch.no_grad()
def graphs(data: Corpora, work: Path) -> None:
    """On unsorted sentences of SST-2. In the wide model a token is a word, so the recursion has the same nodes."""
    texts = random.Random(0).sample(columns(data / "sst2-phrases", "test")[0], 256)
    name = starter("sentiment")
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(name), AutoTokenizer.from_pretrained(name)

    def each(batches: list[list[str]], *sides: Callable[[list[str]], object]) -> list[float]:
        return seconds(5, *(lambda side=side: list(map(side, batches)) for side in sides))

    def in_torch(model: torch.nn.Module) -> Callable[[list[str]], object]:
        return lambda batch: model(torch.tensor(tokenizer(batch, padding=True)["input_ids"]))

    ours, rival = each(in_batches(texts, 1), exported(name, work / "small"), in_torch(model))
    report("One sentence at a time through the exported `sentiment`", ours, "the torch model", rival, len(texts))

    torch.manual_seed(0)
    sizes = {"embedding_size": 300, "hidden_size": 300, "head_size": 300, "vocab_size": len(tokenizer)}
    wide = ARTreeForSequenceClassification(ARTreeConfig(**sizes, tree_policy="reinforce-macro")).eval()
    for part in (wide, tokenizer):
        part.save_pretrained(work / "wide")
    recursion = RecursiveARTree(wide)

    def recursively(batch: list[str]) -> object:
        return recursion.logits([[token for token in ids if token > 3] for ids in tokenizer(batch)["input_ids"]])

    ours, plain, rival = each(
        in_batches(texts, 32), exported(work / "wide", work / "large"), in_torch(wide), recursively
    )
    report("The paper's `ar-tree`, 300 wide, at batch 32, exported", ours, "per-node recursion", rival, len(texts))
    report("The same in torch", plain, "per-node recursion", rival, len(texts))


def growth(data: Corpora, work: Path) -> None:
    texts = columns(data / "sst2-phrases", "test")[0]
    for rows in (100_000, 1_000_000):
        path = write(work / "rows.jsonl", [{"text": texts[row % len(texts)]} for row in range(rows)])
        taken, megabytes, _ = sorted(measure("artree", "predict", path, "-m", "sentiment-votes") for _ in range(3))[1]
        print_row(f"`artree predict` on {rows:,} rows", f"{taken:.1f} s, {megabytes:.0f} MB", "", "", "")
    words, classifier = " ".join(texts).split(), Classifier.from_pretrained("sentiment-votes")
    short, long = ([" ".join(words[at : at + length]) for at in range(0, 30_000, 100)] for length in (200, 2000))
    ours, rival = seconds(3, lambda: classifier.predict(long), lambda: classifier.predict(short))
    report("`Classifier.predict` on 300 texts of 2,000 words", ours, "of 200 words", rival)


PARTS = {"start": start, "banking": banking, "graphs": graphs, "growth": growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parse(parser)
    print_header("Work", "Ours", "Rival", "Its figure", "Times as fast")
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.only:
            PARTS[name](arguments.data, Path(work))


if __name__ == "__main__":
    main()
