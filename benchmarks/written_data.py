"""Train a linear SVM on banking questions that ml-VAE wrote by label, and test it on real ones."""

import json
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from . import rivals
from .corpora import Corpora, print_table, split
from .judges import columns
from .runs import Bench, Figures, main, run

WRITTEN_FOR_EACH_REAL = 3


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


if __name__ == "__main__":
    main(__doc__, {"banking": banking})
