"""`artree train --backbone`, beside no flags and beside the same encoder, frozen, under logistic regression.

Times are processor times on one thread. The backbone's cache is a new one for each run.
"""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from hf_mlvae_artree import Classifier

from . import rivals
from .classifiers import ten_a_class
from .corpora import SPLITS, Corpora, columns, percent, print_faithfulness, print_header, print_row, split, write
from .runs import Bench, Figures, evaluate, main

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LARGER = "sentence-transformers/all-mpnet-base-v2"
FIELDS = {"issues": "--text-column title,text"}
EXPLAINED = 150  # test texts


def rows_of(corpus: Path, name: str) -> list[Figures]:
    return split(Corpora(corpus.parent, {"own": str(corpus)}), "own", name)


def ours(bench: Bench, corpus: Path, encoder: str | None) -> Figures:
    name = f"{corpus.name}-{Path(encoder or 'plain').name}"
    options = FIELDS.get(corpus.name, "") + (f" --backbone {encoder}" if encoder else "")

    def score(folder: str) -> Figures:
        rows, classifier = rows_of(corpus, "test"), Classifier.from_pretrained(folder)
        start = time.process_time()
        predicted = classifier.predict(rows if corpus.name in FIELDS else [row["text"] for row in rows])
        seconds = time.process_time() - start
        return {"accuracy": np.mean(np.array(predicted) == [row["label"] for row in rows]), "predicting": seconds}

    with TemporaryDirectory() as cache, patch("datasets.config.HF_DATASETS_CACHE", cache):
        return bench.trained("artree", name, corpus, options, score) | {"folder": bench.work / name}


def frozen(bench: Bench, corpus: Path, encoder: str) -> Figures:
    """It reads a title and its text as one, cut at its own limit."""

    def measure() -> Figures:
        parts = [rows_of(corpus, name) for name in SPLITS]
        form = "{title}\n{text}" if corpus.name in FIELDS else "{text}"
        splits = [([form.format_map(row) for row in part], [row["label"] for row in part]) for part in parts]
        return rivals.frozen_encoder(encoder, splits, "accuracy", bench.work)

    return bench.kept(f"{corpus.name}-{Path(encoder).name}-frozen", measure)


def race(bench: Bench, tasks: list[tuple[Path, str]]) -> None:
    print_header("Accuracy", "No flags", "Frozen encoder", "With it as the backbone")
    found = []
    for corpus, encoder in tasks:
        found.append([ours(bench, corpus, None), frozen(bench, corpus, encoder), ours(bench, corpus, encoder)])
        print_row(f"{corpus.name}, {encoder}", *(percent(run, "accuracy") for run in found[-1]))
    means = np.mean([[run["accuracy"] for run in runs] for runs in found], axis=0)
    print_row("Mean", *(f"{100 * mean:.1f}" for mean in means))


def few_banking(bench: Bench) -> Path:
    return bench.part("banking77", "ten", ten_a_class)


def five_tasks(bench: Bench) -> None:
    english = [(corpus, rivals.MINILM) for corpus in (few_banking(bench), bench.data / "emotion")]
    others = [(bench.data / name, MULTILINGUAL) for name in ("german", "arabic")]
    race(bench, [*english, *others, (bench.data / "issues", rivals.MINILM)])


def banking(bench: Bench) -> None:
    """All its rows, with the times beside that of encoding the same texts with sentence-transformers."""
    corpus = bench.data / "banking77"
    race(bench, [(corpus, rivals.MINILM)])
    run, encoding = ours(bench, corpus, rivals.MINILM), frozen(bench, corpus, rivals.MINILM)["seconds"]
    print_header("Seconds", "Ours", "Encoding the same texts")
    print_row("Training", f"{60 * run['minutes']:.0f}", f"{encoding[0] + encoding[1]:.0f}")
    print_row("Predicting the test split", f"{run['predicting']:.1f}", f"{encoding[2]:.1f}")
    some = write(bench.work / "explained.jsonl", random.Random(0).sample(rows_of(corpus, "test"), EXPLAINED))
    print_faithfulness(bench.kept("backbone-shares", lambda: evaluate("artree", some, run["folder"], "--faithfulness")))


def names(bench: Bench) -> None:
    """With each label's name as its only text, and a quarter of the test split."""
    print_header("Accuracy from the labels' names", "The nearest name by MiniLM", "No flags", "With it as the backbone")
    for name in ("banking77", "news", "emotion"):
        labels = sorted({row["label"] for row in split(bench.data, name, "train")})
        spelled, corpus = [label.replace("_", " ") for label in labels], bench.work / f"{name}-names.data"
        write(
            corpus / "train.jsonl", [{"text": own, "label": label} for own, label in zip(spelled, labels, strict=True)]
        )
        texts, true = (own[::4] for own in columns(bench.data / name, "test"))
        of_names, of_texts = (rivals.encoded(rivals.MINILM, own, bench.work)[0] for own in (spelled, texts))
        predicted = [np.array(labels)[(of_texts @ of_names.T).argmax(1)]]
        for kind, options in (("plain", ""), ("backbone", f"--backbone {rivals.MINILM}")):
            folder = bench.model("artree", f"{name}-names-{kind}", corpus, f"--task single-label {options}")[0]
            predicted.append(np.array(Classifier.from_pretrained(folder).predict(texts)))
        print_row(name, *(f"{100 * np.mean(own == true):.1f}" for own in predicted))


def larger(bench: Bench) -> None:
    corpus = bench.part("banking77", "ten-of-fewer", ten_a_class)
    write(corpus / "test.jsonl", split(bench.data, "banking77", "test")[::4])
    race(bench, [(corpus, rivals.MINILM), (corpus, LARGER)])


if __name__ == "__main__":
    main(__doc__, {"five": five_tasks, "banking77": banking, "names": names, "larger": larger})
