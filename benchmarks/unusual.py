"""Tell abstracts from texts that do not belong among them, with the starter's `score` and with tf-idf."""

import random
from collections.abc import Callable
from statistics import mean

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from hf_mlvae_artree import LatentSpace, starter

from .corpora import Corpora, print_table, split
from .judges import columns
from .runs import Bench, Figures, main

Score = Callable[[list[str]], np.ndarray]

TEXTS = 500
NEIGHBOURS = (1, 5, 25)


def odd_texts(data: Corpora, name: str) -> tuple[list[str], dict[str, list[str]]]:
    """The usual texts, and each kind of other. The openings belong: 0.5 there means that length plays no part."""
    abstracts, reviews, tweets = (columns(split(data, corpus, name))[0] for corpus in ("arxiv", "yelp", "emotion"))
    usual, others, chance = abstracts[:TEXTS], [text.split() for text in abstracts[-TEXTS:]], random.Random(0)
    return usual, {
        "Reviews": reviews[:TEXTS],
        "Shuffled words": [" ".join(chance.sample(words, len(words))) for words in others],
        "Tweets": tweets[:TEXTS],
        "An abstract's first 40 words": [" ".join(words[:40]) for words in others],
    }


def areas(score: Score, usual: list[str], odd: dict[str, list[str]]) -> Figures:
    low = score(usual)
    return {
        kind: roc_auc_score([0] * len(usual) + [1] * len(texts), np.concatenate([low, score(texts)]))
        for kind, texts in odd.items()
    }


def rivals(train: list[str]) -> dict[str, Score]:
    """Distances from the nearest training texts, and how rare a text's terms are. Unknown terms count as the rarest."""
    found: dict[str, Score] = {}
    for terms, orders in {"words": (1, 1), "words and pairs": (1, 2)}.items():
        features = TfidfVectorizer(ngram_range=orders, sublinear_tf=True)
        known = features.fit_transform(train).T.tocsr()

        def distance(
            texts: list[str], k: int, features: TfidfVectorizer = features, known: object = known
        ) -> np.ndarray:
            return -np.partition((features.transform(texts) @ known).toarray(), -k)[:, -k:].mean(1)

        def rarity(texts: list[str], features: TfidfVectorizer = features) -> np.ndarray:
            idf, analyse = np.append(features.idf_, features.idf_.max() + 1), features.build_analyzer()
            return np.array(
                [idf[[features.vocabulary_.get(t, -1) for t in analyse(text) or [""]]].mean() for text in texts]
            )

        found |= {f"tf-idf of {terms}, {k} nearest": lambda texts, k=k, own=distance: own(texts, k) for k in NEIGHBOURS}
        found[f"Mean idf of {terms}"] = rarity
    return found


def figures(space: LatentSpace, data: Corpora, name: str = "test") -> dict[str, Figures]:
    """The rival of each family is the one that does best on the validation texts."""
    candidates, tuning = rivals(columns(split(data, "arxiv", "train"))[0]), odd_texts(data, "validation")
    merit = {way: mean(list(areas(score, *tuning).values())[:3]) for way, score in candidates.items()}
    chosen = [max((way for way in merit if way.startswith(family)), key=merit.get) for family in ("tf-idf", "Mean")]
    ways = {"`score`": lambda texts: space.score(texts).numpy()} | {way: candidates[way] for way in chosen}
    return {way: areas(score, *odd_texts(data, name)) for way, score in ways.items()}


def abstracts(bench: Bench) -> None:
    rows = bench.kept("unusual", lambda: figures(LatentSpace.from_pretrained(starter("abstracts")), bench.data))
    print_table("AUC", {kind: kind for kind in rows["`score`"]}, rows)


if __name__ == "__main__":
    main(__doc__, {"abstracts": abstracts})
