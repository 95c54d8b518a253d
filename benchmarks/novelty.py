"""How many strange texts `--reject 0.05` catches, and how many of the model's own test texts it turns away.

The rivals turn away the 5% of the model's own test texts that they are least sure of, so their cut is exact.
"""

import random
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from hf_mlvae_artree import Classifier

from . import rivals
from .corpora import first_of_each, print_header, print_row, split, write
from .runs import Bench, main

REJECT, SCORED = 0.05, 1000  # and at most so many texts of each kind
RIVAL_C = 10  # the usual choice on validation, for such tasks

Rows = list[dict[str, Any]]


class Case(NamedTuple):
    name: str
    train: Rows
    own: Rows
    strange: Rows


def some_of_each(rows: Rows, count: int) -> Rows:
    return [{"text": row["text"], "label": row["label"]} for row in first_of_each(rows, count)[0]]


def cases(bench: Bench) -> list[Case]:
    def rows(corpus: str, name: str = "test") -> Rows:
        return split(bench.data, corpus, name)

    left_out = set(sorted({row["label"] for row in rows("banking77")})[::4])
    train, own = (
        [row for row in rows("banking77", name) if row["label"] not in left_out] for name in ("train", "test")
    )
    strange = [row for row in rows("banking77") if row["label"] in left_out]
    return [
        Case("banking77-other-intents", some_of_each(train, 25), own, strange),
        Case("news-stories", some_of_each(rows("news", "train"), 400), rows("news"), rows("stories")),
        Case("emotion-banking77", some_of_each(rows("emotion", "train"), 400), rows("emotion"), rows("banking77")),
    ]


def caught_by_confidence(own: np.ndarray, strange: np.ndarray) -> float:
    return float(np.mean(strange.max(1) < np.quantile(own.max(1), REJECT)))


def measure(bench: Bench, case: Case) -> dict[str, float]:
    own, strange = (
        [row["text"] for row in random.Random(0).sample(rows, min(len(rows), SCORED))]
        for rows in (case.own, case.strange)
    )
    data, found = write(bench.work / f"{case.name}.jsonl", case.train), {}
    for name, options in (("plain", ""), ("backbone", f"--backbone {rivals.MINILM}")):
        classifier = Classifier.from_pretrained(bench.model("artree", f"{case.name}-{name}", data, options)[0])
        found[name] = float(np.mean(classifier.novelty(strange) > 1 - REJECT))
        found[f"{name}, own"] = float(np.mean(classifier.novelty(own) > 1 - REJECT))
        if not options:
            found["confidence"] = caught_by_confidence(*map(classifier.predict_proba, (own, strange)))
    train, *scored = (
        rivals.encoded(rivals.MINILM, texts, bench.work)[0]
        for texts in ([row["text"] for row in case.train], own, strange)
    )
    rival = LogisticRegression(C=RIVAL_C, max_iter=500).fit(train, [row["label"] for row in case.train])
    return found | {"rival": caught_by_confidence(*map(rival.predict_proba, scored))}


def strange_texts(bench: Bench) -> None:
    headings = {
        "plain": "No flags",
        "backbone": "With MiniLM as the backbone",
        "confidence": "Our confidence alone",
        "rival": "Frozen MiniLM's confidence",
        "plain, own": "Own texts turned away: no flags",
        "backbone, own": "With the backbone",
    }
    print_header("Caught", *headings.values())
    rows = []
    for case in cases(bench):
        found = bench.kept(case.name, lambda case=case: measure(bench, case))
        rows.append([found[key] for key in headings])
        print_row(case.name, *(f"{share:.1%}" for share in rows[-1]))
    print_row("Mean", *(f"{share:.1%}" for share in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main(__doc__, {"strange": strange_texts})
