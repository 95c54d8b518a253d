"""Train a linear SVM on banking questions that ml-VAE wrote by label, and test it on real ones."""

import json
import random
from collections import defaultdict
from itertools import count
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hf_mlvae_artree import LatentSpace

from . import rivals
from .corpora import Corpora, print_table, split, write
from .judges import columns
from .runs import Bench, Figures, main, run
from .writer import WRITER

WRITTEN_FOR_EACH_REAL = 3
FEW = 10


def accuracy(train: list[Figures], data: Corpora, name: str) -> Figures:
    """With its C chosen on the validation texts."""
    features = rivals.words()
    vectors, labels = features.fit_transform(columns(train)[0]), columns(train)[1]
    fitted = [make_pipeline(features, LinearSVC(C=C).fit(vectors, labels)) for C in (0.1, 0.3, 1, 3)]
    best = max(fitted, key=lambda model: model.score(*columns(split(data, "banking77", "validation"))))
    return {"texts": len(train), "accuracy": 100 * best.score(*columns(split(data, "banking77", name)))}


def figures(model: str | Path, data: Corpora, name: str = "test", options: str = "") -> dict[str, Figures]:
    real = split(data, "banking77", "train")
    asked = ["-n", WRITTEN_FOR_EACH_REAL * len(real), "--novel-against", data / "banking77", *options.split()]
    written = list(map(json.loads, run("mlvae", "generate", "-m", model, "--json", "--seed", 0, *asked).splitlines()))
    sets = {"Real": real, "Written": written, "Real and written": real + written}
    return {kind: accuracy(train, data, name) for kind, train in sets.items()}


def banking(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return {"rows": figures(model, bench.data)}

    rows = bench.trained("mlvae", "banking-writer", bench.data / "banking77", "--by-label", score)["rows"]
    print_table("Training texts", {"texts": "How many", "accuracy": "Accuracy"}, rows)


def few_rows(bench: Bench) -> None:
    """From ten real questions a class. As many again are written, by the model alone and with a writer."""

    def first_of_each(rows: list[Figures]) -> list[Figures]:
        places = defaultdict(count)
        return [row for row in random.Random(0).sample(rows, len(rows)) if next(places[row["label"]]) < FEW]

    real = first_of_each(split(bench.data, "banking77", "train"))

    def score(model: str) -> Figures:
        labels, rows = columns(real)[1], {"Real": accuracy(real, bench.data, "test")}
        for kind, writer in (("by the model alone", None), ("with the writer", WRITER)):
            texts = LatentSpace.from_pretrained(model, writer=writer).sample(len(real), label=labels, seed=0)
            written = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
            rows[f"Written {kind}"] = accuracy(written, bench.data, "test") | {"shown": written[:10]}
            rows[f"Real, and written {kind}"] = accuracy(real + written, bench.data, "test")
        return {"rows": rows}

    corpus = write(bench.work / "banking-few.jsonl", real)
    rows = bench.trained("mlvae", "banking-few", corpus, "--by-label", score)["rows"]
    print_table("Training texts", {"texts": "How many", "accuracy": "Accuracy"}, rows)
    for kind, found in rows.items():
        for row in found.get("shown", ()):
            print(f"- {kind}, as {row['label']}: {row['text']}")


if __name__ == "__main__":
    main(__doc__, {"banking": banking, "few-rows": few_rows})
