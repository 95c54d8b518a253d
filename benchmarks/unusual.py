"""Flag junk with `score`, in the model's own training file and against a clean one, beside three plain counts."""

import math
import random
import re
from collections import Counter
from itertools import chain, compress
from statistics import fmean

import numpy as np

from hf_mlvae_artree import LatentSpace

from .bad_rows import bad_rows
from .corpora import print_table, texts_of, write
from .runs import Bench, Figures, main

REAL = "Real rows"
JUNK_SHARE = 0.04  # of the dirty file
CLEAN_REAL, CLEAN_JUNK = 500, 25  # test texts, and rows of each kind, against the clean reference
COUNTED = 5000  # abstracts that the rival counts
MODEL_CHECKS = ("odd passage", "unlikely text")  # the limits of the checks that need the ml-VAE


def rival_features(text: str) -> list[list[str]]:
    """A text's words, its character trigrams, and the trigrams of its shape."""
    shape = text
    for letters, sign in (("[a-z]", "a"), ("[A-Z]", "A"), ("[0-9]", "0"), (r"[^\x00-\x7f]", "é")):
        shape = re.sub(letters, sign, shape)
    trigrams = [[spelling[at : at + 3] for at in range(len(spelling) - 2)] for spelling in (text.lower(), shape)]
    return [re.findall(r"\w+", text.lower()), *trigrams]


def rival_scores(reference: list[str], texts: list[str]) -> np.ndarray:
    """The worst of three mean surprises, each in median deviations. A text of the reference does not count itself."""
    holders, counted = [Counter[str]() for _ in range(3)], set(reference)
    for text in reference:
        for counts, features in zip(holders, rival_features(text), strict=True):
            counts.update(set(features))

    def surprises(text: str) -> list[float]:
        own = int(text in counted)
        return [
            fmean([math.log(len(reference) / (counts[feature] - own + 1)) for feature in features] or [0])
            for counts, features in zip(holders, rival_features(text), strict=True)
        ]

    ordinary = np.array([surprises(text) for text in reference[:1000]])
    median = np.median(ordinary, axis=0)
    return ((np.array([surprises(text) for text in texts]) - median) / np.median(abs(ordinary - median), axis=0)).max(1)


def figures(space: LatentSpace, reference: list[str], groups: dict[str, list[str]]) -> Figures:
    """The rival's threshold is set afterwards, so that it flags as many of the real rows as we do."""
    texts = list(chain(*groups.values()))
    kinds = np.repeat(list(groups), [len(rows) for rows in groups.values()])
    is_real, found = kinds == REAL, space.screen(texts)
    ours = np.array([result.unusual for result in found])

    for check in MODEL_CHECKS:
        space.model.config.score_limits[check][0] = math.inf
    without_model = ours.copy()
    without_model[ours] = [result.unusual for result in space.screen(list(compress(texts, ours)))]

    scores = rival_scores(reference, texts)
    rival = scores > np.quantile(scores[is_real], 1 - ours[is_real].mean())
    ways = {"`score`": ours, "Without the ml-VAE's two checks": without_model, "Three counts alone": rival}
    reasons = {kind: Counter(result.reason for result in compress(found, ours & (kinds == kind))) for kind in groups}
    return {
        "rows": {
            way: {kind: flags[kinds == kind].mean() for kind in groups} | {"All junk": flags[~is_real].mean()}
            for way, flags in ways.items()
        },
        "reasons": reasons,
    }


def report(title: str, found: Figures) -> None:
    print_table(title, {kind: kind for kind in found["rows"]["`score`"]}, found["rows"])
    for kind, reasons in found["reasons"].items():
        print(f"- {kind}: {reasons}")


def dirty(bench: Bench) -> None:
    """The model trains on one file that holds the junk, and then scores that file."""
    real = texts_of(bench.data, "news", "train")
    count = round(len(real) * JUNK_SHARE / (1 - JUNK_SHARE) / 6)
    groups = {REAL: real} | bad_rows(texts_of(bench.data, "news", "test"), count)
    texts = list(chain(*groups.values()))
    random.Random(0).shuffle(texts)
    corpus = write(bench.work / "dirty-news.jsonl", [{"text": text} for text in texts])

    def score(model: str) -> Figures:
        return figures(LatentSpace.from_pretrained(model), texts, groups)

    report("`news`, with its junk", bench.trained("mlvae", "dirty-news", corpus, "--epochs 2", score))


def clean(bench: Bench) -> None:
    """The starter has seen no junk."""
    train, test = (texts_of(bench.data, "arxiv-2025", name) for name in ("train", "test"))
    groups = {REAL: test[:CLEAN_REAL]} | bad_rows(test[CLEAN_REAL:], CLEAN_JUNK)
    found = bench.kept("unusual", lambda: figures(LatentSpace.from_pretrained("abstracts"), train[:COUNTED], groups))
    report("`arxiv-2025`, with `abstracts`", found)


if __name__ == "__main__":
    main(__doc__, {"dirty": dirty, "clean": clean})
