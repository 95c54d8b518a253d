"""Draw the README's picture: accuracy on `banking77` against the time to train, and to predict.

A rival's time to train is that of one fit, with the settings that were best on validation.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from . import backbones, rivals
from .corpora import SPLITS, columns, print_header, print_row
from .prediction import prepared
from .runs import Bench, Figures, main

PICTURE = Path("docs/pictures/classifiers.svg")
FASTTEXT_SETTINGS = [{"epoch": epochs, "lr": 1.0, "wordNgrams": longest} for epochs in (10, 30) for longest in (1, 2)]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def scored(predict: Callable[[list[str]], Any], texts: list[str], labels: list[str]) -> Figures:
    predicted, seconds = timed(lambda: predict(texts))
    return {"accuracy": float(np.mean(np.array(predicted) == labels)), "predicting": seconds}


def svm(splits: list[rivals.Split]) -> Figures:
    best = clone(rivals.best_svm(*splits[:2]))
    return {"training": timed(lambda: best.fit(*splits[0]))[1]} | scored(best.predict, *splits[2])


def fast_text(splits: list[rivals.Split], work: Path) -> Figures:
    path = work / "fasttext.txt"
    lines = [f"__label__{label} {prepared(text)}\n" for text, label in zip(*splits[0], strict=True)]
    path.write_text("".join(np.random.default_rng(0).permutation(lines)), encoding="utf-8")
    trials = []
    for settings in FASTTEXT_SETTINGS:
        # Training on few threads can end in NaN. The processor time is that of all of them.
        model, seconds = timed(
            lambda own=settings: fasttext.train_supervised(str(path), bucket=200_000, thread=12, verbose=0, **own)
        )

        def predict(texts: list[str], model: Any = model) -> list[str]:
            return [found[0].removeprefix("__label__") for found in model.predict(list(map(prepared, texts)))[0]]

        trials.append((scored(predict, *splits[1])["accuracy"], seconds, predict))
    _, seconds, best = max(trials, key=lambda trial: trial[0])
    return {"training": seconds} | scored(best, *splits[2])


def frozen(bench: Bench, splits: list[rivals.Split]) -> Figures:
    found = backbones.frozen(bench, bench.data / "banking77", rivals.MINILM)
    vectors = rivals.encoded(rivals.MINILM, splits[0][0], bench.work)[0]
    fitting = timed(lambda: LogisticRegression(C=found["C"], max_iter=500).fit(vectors, splits[0][1]))[1]
    return {"accuracy": found["accuracy"], "training": found["seconds"][0] + fitting, "predicting": found["seconds"][2]}


def draw(bench: Bench) -> None:
    corpus = bench.data / "banking77"
    splits = [columns(corpus, name) for name in SPLITS]
    runs = {"No flags": backbones.ours(bench, corpus, None), "--backbone": backbones.ours(bench, corpus, rivals.MINILM)}
    ours = {name: run | {"training": 60 * run["minutes"]} for name, run in runs.items()}
    found = ours | {
        "SVM": bench.kept("picture-svm", lambda: svm(splits)),
        "fastText": bench.kept("picture-fasttext", lambda: fast_text(splits, bench.work)),
        "Frozen MiniLM": bench.kept("picture-frozen", lambda: frozen(bench, splits)),
    }

    print_header("banking77", "Accuracy", "Seconds to train", "Microseconds a text")
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for name, run in found.items():
        accuracy, times = 100 * run["accuracy"], (run["training"], 1e6 * run["predicting"] / len(splits[2][0]))
        print_row(name, f"{accuracy:.1f}", f"{times[0]:.1f}", f"{times[1]:.0f}")
        for panel, taken in zip(panels, times, strict=True):
            panel.plot(taken, accuracy, "o", color="#0b62b8" if name in ours else "#777777")
            shift = 6 if name in ours else -13
            panel.annotate(name, (taken, accuracy), (0, shift), textcoords="offset points", ha="center", fontsize=9)
    for panel, title in zip(panels, ("Seconds to train", "Microseconds to label a text"), strict=True):
        panel.set(xscale="log", xlabel=title)
        panel.margins(0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Accuracy on banking77, in %")
    figure.savefig(PICTURE, metadata={"Date": None})


if __name__ == "__main__":
    main(__doc__, {"draw": draw})
