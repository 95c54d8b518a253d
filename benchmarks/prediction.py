"""Time `predict` beside fastText, and `explain` beside `predict`, on one thread and with the tokenizers included.

Each round takes texts that neither side has seen. The figures are medians of the rounds, after one that warms up.
"""

import random
import time
from collections.abc import Callable
from statistics import median

import fasttext

from hf_mlvae_artree import Classifier

from .corpora import columns, print_header, print_row
from .runs import Bench, main

ROUNDS, FASTTEXT_ROWS = 6, 10_000
MARKS = {mark: f" {mark} " for mark in ".!?,'/()"} | {"\n": " "}

Side = Callable[[list[str]], object]


def prepared(text: str) -> str:
    """As fastText's tutorial prepares a text: in lower case, and with spaces around the marks."""
    for mark, spaced in MARKS.items():
        text = text.replace(mark, spaced)
    return text.lower()


def fast_text(bench: Bench, texts: list[str], labels: list[str]) -> Side:
    """With word pairs, and its default width of 100."""
    lines = (f"__label__{label} {prepared(text)}\n" for text, label in zip(texts, labels, strict=True))
    (path := bench.work / "fasttext.txt").write_text("".join(lines), encoding="utf-8")
    # Training on few threads can end in NaN. Prediction always takes one.
    model = fasttext.train_supervised(str(path), wordNgrams=2, lr=0.5, bucket=200_000, thread=12, verbose=0)
    return lambda batch: model.predict(list(map(prepared, batch)))


def singly(side: Side) -> Side:
    return lambda batch: [side([text]) for text in batch]


def race(work: str, texts: list[str], ours: Side, name: str, rival: Side) -> None:
    rounds = []
    for part in (texts[start :: ROUNDS + 1] for start in range(ROUNDS + 1)):
        rounds.append([])
        for side in (ours, rival):
            start = time.process_time()
            side(part)
            rounds[-1].append(1e6 * (time.process_time() - start) / len(part))
    own, other = map(median, zip(*rounds[1:], strict=True))
    print_row(work, f"{own:.1f}", name, f"{other:.1f}", f"{own / other:.1f}")


def timings(bench: Bench) -> None:
    banking = bench.model("artree", "timed-banking", bench.data / "banking77")[0]
    print_header("Work", "Microseconds a text", "Rival", "Its microseconds", "Ratio")
    for corpus, model in (("banking77", banking), ("yelp-restaurants", "sentiment-votes")):
        texts, labels = columns(bench.data / corpus, "train")
        rival = fast_text(bench, texts[:FASTTEXT_ROWS], labels[:FASTTEXT_ROWS])
        unseen = columns(bench.data / corpus, "test")[0] + texts[FASTTEXT_ROWS : 2 * FASTTEXT_ROWS]
        random.Random(0).shuffle(unseen)
        batched, single, explaining, predicting = (Classifier.from_pretrained(model) for _ in range(4))
        race(f"`predict` on `{corpus}`, in batches", unseen, batched.predict, "fastText", rival)
        race("One text at a time", unseen, singly(single.predict), "fastText", singly(rival))
        race("`explain`, in batches", unseen, explaining.explain, "`predict`", predicting.predict)


if __name__ == "__main__":
    main(__doc__, {"timings": timings})
