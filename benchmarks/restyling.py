"""Restyle sentences and paragraphs, beside published systems, `transfer` and a trick."""

import gzip
import json
import random
import time
from collections.abc import Callable
from statistics import mean

import numpy as np
from nltk.translate.bleu_score import corpus_bleu
from sklearn.pipeline import Pipeline

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.metrics.ngrams import words

from .corpora import Corpora, print_table, split
from .judges import columns, judge, perplexity, sentiments
from .runs import Bench, Figures, main

PARAGRAPHS = 100
OPPOSITE = {"negative": "positive", "positive": "negative"}
TRICK = {"positive": "delicious great! ", "negative": "worst bland! "}
HEADINGS = {
    "words": "Turned: words",
    "reader": "Turned: reader",
    "bleu": "BLEU",
    "kept": "Words kept",
    "perplexity": "Perplexity",
    "only_added": "Only add words",
    "seconds": "Seconds a text",
}


def common_length(first: list[str], second: list[str]) -> int:
    """Of the longest common subsequence."""
    row = [0] * (len(second) + 1)
    for word in first:
        above, row = row, [0]
        for place, other in enumerate(second):
            row.append(above[place] + 1 if word == other else max(row[-1], above[place + 1]))
    return row[-1]


def kept_figures(sources: list[str], results: list[str]) -> Figures:
    pairs = [(words(source), words(result)) for source, result in zip(sources, results, strict=True)]
    sizes = [(common_length(old, new), len(old), len(new)) for old, new in pairs]
    return {
        "kept": mean(common / max(old, new) for common, old, new in sizes),
        "only_added": mean(float(common == old < new) for common, old, new in sizes),
    }


def judged(rows: list[Figures], results: list[str], by_words: Pipeline) -> Figures:
    wanted = np.array([OPPOSITE[row["label"]] for row in rows])
    figures = {"words": by_words.score(results, wanted), "reader": (sentiments(results) == wanted).mean()}
    if "references" in rows[0]:
        references = [list(map(words, row["references"])) for row in rows]
        figures["bleu"] = 100 * corpus_bleu(references, list(map(words, results)))
    return figures | kept_figures(columns(rows)[0], results) | {"perplexity": perplexity(results)}


def turned(rows: list[Figures], change: Callable[[str, str], list[str]]) -> tuple[list[str], Figures]:
    """Each text moved toward the other label, one at a time."""
    start = time.process_time()
    results = [change(row["text"], OPPOSITE[row["label"]])[0] for row in rows]
    return results, {"seconds": (time.process_time() - start) / len(rows)}


def polar(data: Corpora, corpus: str, name: str) -> list[Figures]:
    return [row for row in split(data, corpus, name) if row["label"] in OPPOSITE]


def sentence_figures(space: LatentSpace, data: Corpora) -> Figures:
    """With `rewrites/outputs.jsonl.gz`, the rows have people's rewrites and those of published systems."""
    rows, by_words = polar(data, "rewrites", "test"), judge(polar(data, "rewrites", "train"))
    if (path := data / "rewrites" / "outputs.jsonl.gz").exists():
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            rows = list(map(json.loads, lines))
    ways = {
        "`restyle`": space.restyle,
        "`transfer`": space.transfer,
        "The input, unchanged": lambda text, _: [text],
        "The trick": lambda text, label: [TRICK[label] + text],
    }
    results = {name: turned(rows, change) for name, change in ways.items()}
    results |= {name: ([row["systems"][name] for row in rows], {}) for name in rows[0].get("systems", ())}
    shown = random.Random(0).sample(range(len(rows)), 10)
    return {
        "rows": {name: judged(rows, texts, by_words) | timing for name, (texts, timing) in results.items()},
        "unpicked": [[rows[index]["text"], results["`restyle`"][0][index]] for index in shown],
    }


def paragraph_figures(space: LatentSpace, data: Corpora, name: str = "test") -> dict[str, Figures]:
    rows = [row for row in split(data, "yelp", name) if row["label"] == "negative"][:PARAGRAPHS]
    by_words = judge(polar(data, "yelp", "train"))
    ways = {"`restyle`": space.restyle, "`transfer`": space.transfer, "The input, unchanged": lambda text, _: [text]}
    results = {way: turned(rows, change) for way, change in ways.items()}
    return {way: judged(rows, texts, by_words) | timing for way, (texts, timing) in results.items()}


def field_figures(space: LatentSpace, data: Corpora, name: str = "test") -> dict[str, Figures]:
    """A style that is no sentiment: abstracts on language, moved toward computer vision."""
    train, texts = split(data, "arxiv", "train")[:10_000], split(data, "arxiv", name)
    texts, by_words = [row["text"] for row in texts if row["label"] == "cs.CL"][:20], judge(train)
    direction = space.attribute(*([r["text"] for r in train[:3000] if r["label"] == end] for end in ("cs.CV", "cs.CL")))
    ways = {"`restyle`": space.restyle(texts, direction), "The input, unchanged": texts}
    return {
        way: {"words": by_words.score(results, ["cs.CV"] * len(texts)), "perplexity": perplexity(results)}
        | kept_figures(texts, results)
        for way, results in ways.items()
    }


def sentences(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return sentence_figures(LatentSpace.from_pretrained(model), bench.data)

    figures = bench.trained("mlvae", "rewrites", bench.data / "rewrites", "", score)
    print_table("rewrites", HEADINGS, figures["rows"])
    print("", *(f"{old}\n{new}\n" for old, new in figures["unpicked"]), sep="\n")


def paragraphs(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return {"rows": paragraph_figures(LatentSpace.from_pretrained(model), bench.data)}

    figures = bench.trained("mlvae", "yelp", bench.data / "yelp", "--max-minutes 10", score)
    print_table("Negative reviews", HEADINGS, figures["rows"])


def fields(bench: Bench) -> None:
    rows = bench.kept("fields", lambda: field_figures(LatentSpace.from_pretrained(starter("abstracts")), bench.data))
    print_table("cs.CL to cs.CV", {key: HEADINGS[key] for key in ("words", "kept", "perplexity")}, rows)


if __name__ == "__main__":
    main(__doc__, {"sentences": sentences, "paragraphs": paragraphs, "fields": fields})
