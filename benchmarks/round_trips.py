"""How much of an abstract survives the way to vectors and back, and how well the code serves a search."""

import re
from itertools import product

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from hf_mlvae_artree import LatentSpace, starter

from .claims import sentences_of
from .corpora import Corpora, print_table, split
from .judges import columns, meanings
from .runs import Bench, Figures, main

TEXTS = 1000
WORDS, NUMBERS = r"[^\W\d_]{2,}", r"\b\d+(?:[.,]\d+)*\b"
HEADINGS = {
    "found": "Finds its original",
    "reversed": "Follows a reversed outline",
    "words": "Words that survive",
    "numbers": "Numbers that survive",
}


def first_found(queries: object, targets: object) -> float:
    """The share of queries whose own target is the nearest, by the cosine."""
    similarity = normalize(queries) @ normalize(targets).T
    return float((np.asarray(similarity.argmax(1)).ravel() == np.arange(similarity.shape[0])).mean())


def surviving(pattern: str, texts: list[str], written: list[str]) -> float:
    """The share of each text's distinct matches, other than stop words, that its round trip has too."""
    old, new = (
        [set(re.findall(pattern, text.lower())) - ENGLISH_STOP_WORDS for text in own] for own in (texts, written)
    )
    return sum(len(first & second) for first, second in zip(old, new, strict=True)) / sum(map(len, old))


def figures(space: LatentSpace, data: Corpora, name: str = "test") -> Figures:
    """Round trips go through the outline if the model has one, and else through the code."""
    texts = columns(split(data, "arxiv-2025", name)[:TEXTS])[0]
    features, result = TfidfVectorizer(sublinear_tf=True).fit(texts), {}
    if space.model.config.variant.has_outlines:
        outlines = list(map(space.outline, texts))
        written, backward = space.write(outlines), space.write([outline.flip(0) for outline in outlines])

        def follows(text: str, reversal: str) -> bool:
            old, new = (features.transform(sentences_of(space, own) or [""]) for own in (text, reversal))
            similarity = (new @ old.T).toarray()
            return similarity[:, ::-1].trace() > similarity.trace()

        result["reversed"] = float(np.mean(list(map(follows, texts, backward))))
    else:
        written = space.decode(space.encode(texts), seed=range(len(texts)))
    result["found"] = first_found(features.transform(written), features.transform(texts))
    result |= {"words": surviving(WORDS, texts, written), "numbers": surviving(NUMBERS, texts, written)}
    return result


def search_figures(data: Corpora, name: str = "test") -> dict[str, Figures]:
    """LSA is fitted to the training abstracts, with the settings that do best on the validation ones."""
    train = columns(split(data, "arxiv-2025", "train"))[0]
    spaces = {own: LatentSpace.from_pretrained(starter(own)) for own in ("abstracts-outlined", "abstracts")}
    width = spaces["abstracts-outlined"].model.config.latent_size

    def found(encode: object, part: str) -> float:
        rows = split(data, "arxiv-2025", part)[:TEXTS]
        return first_found(*(np.asarray(encode([row[key] for row in rows])) for key in ("title", "text")))

    def lsa(texts: list[str], stop_words: str | None, sublinear: bool) -> object:
        features = TfidfVectorizer(stop_words=stop_words, sublinear_tf=sublinear, min_df=2)
        return make_pipeline(features, TruncatedSVD(width, random_state=0)).fit(texts).transform

    settings = list(product(("english", None), (True, False)))
    held_out, searched = (columns(split(data, "arxiv-2025", part)[:TEXTS])[0] for part in ("validation", name))
    on_train = max((lsa(train, *own) for own in settings), key=lambda encode: found(encode, "validation"))
    best = max(settings, key=lambda own: found(lsa(held_out, *own), "validation"))
    squeeze = TruncatedSVD(width, random_state=0).fit(meanings(held_out))
    ways = {f"`{own}`": space.encode for own, space in spaces.items()} | {
        "LSA of the training abstracts": on_train,
        "LSA of the searched abstracts": lsa(searched, *best),
        "MiniLM, cut to that width": lambda texts: squeeze.transform(meanings(texts)),
    }
    return {way: {"found": found(encode, name)} for way, encode in ways.items()}


def starters(bench: Bench) -> None:
    def measure(name: str) -> Figures:
        return bench.kept(f"{name}.trips", lambda: figures(LatentSpace.from_pretrained(starter(name)), bench.data))

    print_table("Starter", HEADINGS, {name: measure(name) for name in ("abstracts", "abstracts-outlined")})


def search(bench: Bench) -> None:
    rows = bench.kept("search", lambda: search_figures(bench.data))
    print_table("Vectors", {"found": "A title finds its abstract"}, rows)


if __name__ == "__main__":
    main(__doc__, {"starters": starters, "search": search})
