"""From an explanation to a better model: correcting a classifier, adding a class, and finding wrong labels."""

import json
import random
import time
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from hf_mlvae_artree import Classifier, train_artree

from . import rivals
from .corpora import columns, print_header, print_row, write
from .runs import Bench, main, run

CORPORA = ("news", "banking77")
CORRECTIONS, NEW_ROWS, OLD_ROWS, AUDITED, WRONG_SHARE = 40, 50, 10, (1000, 3000), 0.1
ROUNDS, ROUND_ROWS = 10, 20
SCORED = "test"

Examples = list[tuple[str, str]]


def examples(bench: Bench, corpus: str, split: str) -> Examples:
    rows = list(zip(*columns(bench.data / corpus, split), strict=True))
    return random.Random(0).sample(rows, len(rows))


def saved(bench: Bench, rows: Examples) -> Path:
    return write(bench.work / "rows.jsonl", [{"text": text, "label": label} for text, label in rows])


def trained(bench: Bench, name: str, rows: Examples, **options: Any) -> Classifier:
    return train_artree(saved(bench, rows), bench.work / name, overwrite=True, **options)


def is_right(classifier: Classifier, rows: Examples) -> np.ndarray:
    return np.array(classifier.predict([text for text, _ in rows])) == [label for _, label in rows]


def accuracy(classifier: Classifier, rows: Examples) -> float:
    return 100 * is_right(classifier, rows).mean()


def turned_away(classifier: Classifier, rows: Examples) -> float:
    return 100 * np.mean(classifier.novelty([text for text, _ in rows]) > 0.95)


def correct(bench: Bench) -> None:
    """A model of a third of the rows is corrected on its mistakes in the rest, in the two classes that have most."""
    print_header("Corpus", "Corrections", "Accuracy", "Corrections right", "Recall of their two classes")
    for corpus in CORPORA:
        rows, scored = examples(bench, corpus, "train"), examples(bench, corpus, SCORED)
        first, later = rows[: len(rows) // 3], rows[len(rows) // 3 :]
        before = trained(bench, "before", first)
        wrong = [
            row for row, label in zip(later, before.predict(text for text, _ in later), strict=True) if row[1] != label
        ]
        two = dict(Counter(label for _, label in wrong).most_common(2))
        corrections = [row for row in wrong if row[1] in two][:CORRECTIONS]
        after = trained(bench, "after", corrections, model=bench.work / "before")
        changes = (
            f"{accuracy(before, part):.1f} to {accuracy(after, part):.1f}"
            for part in (scored, corrections, [row for row in scored if row[1] in two])
        )
        print_row(corpus, len(corrections), *changes)


def chain(bench: Bench) -> None:
    """Ten times over, the model meets new rows and is corrected on its first 20 mistakes among them.

    Beside it stands a new model of the first rows and all the corrections.
    """
    print_header(
        "Corpus", "Accuracy before", "After", "Mended", "Broken", "Turned away by --reject 0.05", "Trained anew"
    )
    for corpus in (*CORPORA, "emotion"):
        rows, scored = examples(bench, corpus, "train"), examples(bench, corpus, SCORED)
        first, later = rows[: len(rows) // 3], rows[len(rows) // 3 :]
        before = after = trained(bench, "round-0", first)
        for number in range(ROUNDS):
            met = later[number::ROUNDS]
            wrong = [row for row, right in zip(met, is_right(after, met), strict=True) if not right][:ROUND_ROWS]
            after = trained(bench, f"round-{number + 1}", wrong, model=bench.work / f"round-{number}")
            first = first + wrong
        old, new = is_right(before, scored), is_right(after, scored)
        rejected = f"{turned_away(before, scored):.1f} to {turned_away(after, scored):.1f}"
        anew = accuracy(trained(bench, "anew", first), scored)
        counts = ((new & ~old).sum(), (old & ~new).sum())
        print_row(corpus, f"{100 * old.mean():.1f}", f"{100 * new.mean():.1f}", *counts, rejected, f"{anew:.1f}")


def add(bench: Bench) -> None:
    """Each of the first four classes by name is left out of a model, and then added. These are the means.

    A model that had them all from the start shows how much of the loss is due to the further class itself.
    """
    print_header(
        "Corpus",
        "Points lost on the old classes",
        "Recall of the new one",
        "Turned away by --reject 0.05: old",
        "New",
        "The first two, had it been there",
    )
    for corpus in CORPORA:
        rows, scored, found = examples(bench, corpus, "train"), examples(bench, corpus, SCORED), []
        first, later = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        whole = trained(bench, "whole", first)
        for new in whole.labels[:4]:
            before, counts = trained(bench, "before", [row for row in first if row[1] != new]), Counter[str]()
            most = dict.fromkeys(whole.labels, OLD_ROWS) | {new: NEW_ROWS}
            wanted = [row for row in later if counts.update([row[1]]) or counts[row[1]] <= most[row[1]]]
            after = trained(bench, "after", wanted, model=bench.work / "before")
            old, own = ([row for row in scored if (row[1] == new) == is_new] for is_new in (False, True))
            lost, lost_by_whole = (accuracy(before, old) - accuracy(model, old) for model in (after, whole))
            rejected = (turned_away(after, old), turned_away(after, own))
            found.append([lost, accuracy(after, own), *rejected, lost_by_whole, accuracy(whole, own)])
        added, there = np.split(np.transpose(found), [4])
        cells = (f"{values.mean():.1f} ({values.min():.1f} to {values.max():.1f})" for values in added)
        print_row(corpus, *cells, "{:.1f} and {:.1f}".format(*there.mean(1)))


def audit(bench: Bench) -> None:
    """The rival ranks by the out-of-fold probability of the given label, and gets the best of three values of C."""
    print_header("Corpus", "Planted errors in the top tenth", "By tf-idf", "Time, beside one training")
    for corpus, size in product(CORPORA, AUDITED):
        rows, chance = examples(bench, corpus, "train")[:size], random.Random(1)
        names, count = sorted({label for _, label in rows}), int(WRONG_SHARE * len(rows))
        rows[:count] = [
            (text, chance.choice([name for name in names if name != label])) for text, label in rows[:count]
        ]
        planted, start = {text for text, _ in rows[:count]}, time.process_time()
        chance.shuffle(rows)
        trained(bench, "noisy", rows)
        middle, lines = time.process_time(), run("artree", "audit", saved(bench, rows)).splitlines()
        ratio = (time.process_time() - middle) / (middle - start)
        ours = np.mean([json.loads(line)["input"]["text"] in planted for line in lines[:count]])
        features, ids = rivals.words().fit_transform(text for text, _ in rows), [names.index(row[1]) for row in rows]
        theirs = []
        for strength in (1, 10, 100):
            model = LogisticRegression(C=strength, solver="newton-cg", tol=1e-3)
            chances = cross_val_predict(model, features, ids, cv=KFold(5), method="predict_proba")
            theirs.append(
                np.mean([rows[row][0] in planted for row in chances[range(len(rows)), ids].argsort()[:count]])
            )
        print_row(f"{corpus}, {size:,} rows", f"{ours:.1%}", f"{max(theirs):.1%}", f"{ratio:.1f}")


if __name__ == "__main__":
    main(__doc__, {"correct": correct, "chain": chain, "add": add, "audit": audit})
