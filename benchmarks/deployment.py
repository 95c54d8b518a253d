"""Time what a classifier's user waits for: starting, labelling files and training, and the exported graphs.

Times are processor times, with the tokenizer included. A short one is the median of several runs.
"""

import argparse
import contextlib
import io
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import torch
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification, starter, train_artree

from . import rivals
from .corpora import Corpora, columns, command, parse, print_header, print_row, split, write
from .plain.artree import RecursiveARTree
from .runs import run

_SVM_SCRIPT = """
import json, sys, joblib
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
rows = list(map(json.loads, open(sys.argv[1])))
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
svm = make_pipeline(make_union(words, characters), LinearSVC())
joblib.dump(svm.fit([row["text"] for row in rows], [row["label"] for row in rows]), sys.argv[2])
"""
# A child's peak memory starts at its parent's, so a small process starts the command.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(*arguments: object) -> list[float]:
    """A command's seconds and its peak megabytes."""
    printed = subprocess.check_output([sys.executable, "-c", _WATCHER, *command(*arguments)])
    return list(map(float, printed.split()))


def processor_seconds() -> float:
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def in_batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def seconds(runs: int, *sides: Callable[[], object]) -> list[float]:
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(runs):
        for side, taken in zip(sides, times, strict=True):
            start = processor_seconds()
            side()
            taken.append(processor_seconds() - start)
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
    characters = make_pipeline(rivals.words_and_characters(), LinearSVC())

    def fit(data: Path = corpus) -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            train_artree(data, work / "banking", overwrite=True)

    fit(write(work / "few.jsonl", split(data, "banking77", "validation")))  # which imports all that training needs
    ours, rival = seconds(3, fit, lambda: characters.fit(*train))
    report("`artree train` on `banking77`, once started", ours, "fitting the SVM", rival)


def whole_commands(data: Corpora, work: Path) -> None:
    """From the shell, beside a script that reads the same file, and fits and saves the SVM with one `C`."""
    for name in ("emotion", "news", "russian"):
        rows = [{"text": row["text"], "label": row["label"]} for row in split(data, name, "train")]
        path = write(work / "rows.jsonl", rows[:3000])
        lines = (
            command("artree", "train", path, "-o", work / name, "--overwrite"),
            [sys.executable, "-c", _SVM_SCRIPT, path, work / "svm.joblib"],
        )
        ours, rival = seconds(3, *(partial(subprocess.run, line, capture_output=True, check=True) for line in lines))
        report(f"`artree train` on 3,000 rows of `{name}`, from the shell", ours, "a script that fits the SVM", rival)
    path = write(work / "corrections.jsonl", split(data, "emotion", "validation")[:20])
    line = command("artree", "train", path, "-m", work / "emotion", "-o", work / "corrected", "--overwrite")
    (ours,) = seconds(3, partial(subprocess.run, line, capture_output=True, check=True))
    print_row("A correction of 20 rows, from the shell", f"{ours:.3g} s", "", "", "")


def many_labels(data: Corpora, work: Path) -> None:
    """Short real sentences. Each gets one of 1,000 labels at random, and two of the five words that go with it."""
    texts, chance = columns(data / "rewrites", "train")[0][:100_000], random.Random(0)
    words = sorted({word for text in columns(data / "news", "train")[0] for word in text.split() if word.isalpha()})
    topics, rows = [chance.sample(words, 5) for _ in range(1000)], []
    for text in texts:
        label = chance.randrange(len(topics))
        rows.append({"text": " ".join([text, *chance.sample(topics[label], 2)]), "label": f"topic {label}"})
    taken, megabytes = measure("artree", "train", write(work / "many.jsonl", rows), "-o", work / "many")
    print_row("`artree train` on 100,000 rows with 1,000 labels", f"{taken:.0f} s, {megabytes:.0f} MB", "", "", "")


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
    path = write(work / "rows.jsonl", [{"text": texts[row % len(texts)]} for row in range(1_000_000)])
    taken, megabytes = measure("artree", "predict", path, "-m", "sentiment-votes")
    print_row("`artree predict` on a million rows", f"{taken:.1f} s, {megabytes:.0f} MB", "", "", "")


PARTS = {
    "start": start,
    "commands": whole_commands,
    "banking": banking,
    "labels": many_labels,
    "graphs": graphs,
    "growth": growth,
}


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
