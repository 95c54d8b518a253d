"""Flag bad rows among ordinary ones, with `score` and with tf-idf."""

import random
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from hf_mlvae_artree import LatentSpace

from .bad_rows import bad_rows
from .corpora import Corpora, print_table, split
from .runs import Bench, Figures, main

ORDINARY, BAD = 500, 50  # texts, and texts of each bad kind
FALSE_ALARMS = 0.02
LANGUAGES = ("arabic", "chinese", "german", "russian", "spanish")
REVIEWS = 10_000  # that a model is trained on


def texts_of(data: Corpora, corpus: str, name: str) -> list[str]:
    """In a random order."""
    texts = [row["text"] for row in split(data, corpus, name)]
    return random.Random(0).sample(texts, len(texts))


def mean_idf(train: list[str]) -> Callable[[list[str]], np.ndarray]:
    """The rival: how rare a text's words and pairs are. Unknown ones count as the rarest."""
    features = TfidfVectorizer(ngram_range=(1, 2)).fit(train)
    idf, analyse = np.append(features.idf_, features.idf_.max() + 1), features.build_analyzer()
    return lambda texts: np.array(
        [idf[[features.vocabulary_.get(term, -1) for term in analyse(text) or [""]]].mean() for text in texts]
    )


def flagged(scores: dict[str, np.ndarray], flags: dict[str, np.ndarray] | None = None) -> Figures:
    """The share of each kind that is flagged: by default, above all but 2% of the ordinary texts."""
    ordinary = scores["Ordinary"]
    flags = flags or {kind: own > np.quantile(ordinary, 1 - FALSE_ALARMS) for kind, own in scores.items()}
    shares, kinds = {kind: own.mean() for kind, own in flags.items()}, list(scores)[1:7]
    areas = [roc_auc_score([0] * len(ordinary) + [1] * BAD, [*ordinary, *scores[kind]]) for kind in kinds]
    return shares | {"All six": mean(shares[kind] for kind in kinds), "Least AUC": min(areas)}


def figures(space: LatentSpace, data: Corpora, corpus: str, name: str = "test") -> Figures:
    """Beside the six kinds there is a stray sentence, for which no rule can be written."""
    texts = texts_of(data, corpus, name)
    foreign = [text for language in LANGUAGES for text in texts_of(data, language, name)[:BAD]]
    groups = {"Ordinary": texts[:ORDINARY]} | bad_rows(texts[-BAD:], foreign)
    strays = texts_of(data, "banking77", name)
    groups["A stray sentence"] = [f"{text} {stray}" for text, stray in zip(texts[-BAD:], strays, strict=False)]
    found = {kind: space.screen(own) for kind, own in groups.items()}
    scores = {kind: np.array([result.score for result in own]) for kind, own in found.items()}
    flags = {kind: np.array([result.unusual for result in own]) for kind, own in found.items()}
    rival, chance = mean_idf(texts_of(data, corpus, "train")[:REVIEWS]), random.Random(0)
    shown = [(kind, chance.randrange(BAD)) for kind in ["Ordinary", "Ordinary", *groups]]
    return {
        "rows": {
            "`unusual`, by the saved threshold": flagged(scores, flags),
            "`score`, at 2% false alarms": flagged(scores),
            "Mean idf, at 2% false alarms": flagged({kind: rival(own) for kind, own in groups.items()}),
        },
        "unpicked": [[kind, found[kind][index].reason, groups[kind][index][-100:]] for kind, index in shown],
    }


def report(corpus: str, found: Figures) -> None:
    print_table(corpus, {kind: kind for kind in next(iter(found["rows"].values()))}, found["rows"])
    print("", *(f"{kind}, flagged as {reason}: {end!r}" for kind, reason, end in found["unpicked"]), sep="\n")


def few_reviews(bench: Bench) -> Path:
    return bench.part("yelp-restaurants", "few", lambda rows: rows[:REVIEWS])


def abstracts(bench: Bench) -> None:
    report(
        "arxiv-2025",
        bench.kept("unusual", lambda: figures(LatentSpace.from_pretrained("abstracts"), bench.data, "arxiv-2025")),
    )


def reviews(bench: Bench) -> None:
    model, _ = bench.model("mlvae", "yelp-restaurants", few_reviews(bench), "--epochs 1")
    report(
        "yelp-restaurants",
        bench.kept("unusual-yelp", lambda: figures(LatentSpace.from_pretrained(model), bench.data, "yelp-restaurants")),
    )


def sentences(bench: Bench) -> None:
    model, _ = bench.model("mlvae", "rewrites", bench.data / "rewrites")
    space = LatentSpace.from_pretrained(model)
    report("rewrites", bench.kept("unusual-rewrites", lambda: figures(space, bench.data, "rewrites")))


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (abstracts, reviews, sentences)})
