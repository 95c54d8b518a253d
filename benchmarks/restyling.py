"""Restyle sentences and paragraphs, beside published systems, `transfer`, deleting words and a trick."""

import gzip
import json
import random
import time
from collections import Counter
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
from .unusual import few_reviews

PARAGRAPHS = 100
WRITERS, WRITER_STEP = ("distilbert/distilroberta-base", "HuggingFaceTB/SmolLM2-135M"), 10  # every tenth test sentence
WRITER_ROWS = 40_000  # that the model beside the writers is trained on
TOXIC_RATIOS = (3, 5)  # on validation texts, the one is a little cleaner than `restyle` and the other less clean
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
DETOX_HEADINGS = {
    "done": "Done",
    "clean_if_done": "Clean, of those",
    "clean": "Clean, of all",
    "bleu": "BLEU",
    "again": "Neutral rewrites edited again",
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


def turned(rows: list[Figures], change: Callable[[list[str], str], list[str]]) -> tuple[list[str], Figures]:
    """Each text moved toward the other label. The texts of one label go in one call."""
    start, results = time.process_time(), {}
    for label in OPPOSITE:
        own = [index for index, row in enumerate(rows) if row["label"] == label]
        results |= zip(own, change([rows[index]["text"] for index in own], OPPOSITE[label]), strict=True)
    return [results[index] for index in range(len(rows))], {"seconds": (time.process_time() - start) / len(rows)}


def unchanged(texts: list[str], label: str) -> list[str]:
    return texts


def polar(data: Corpora, corpus: str, name: str) -> list[Figures]:
    return [row for row in split(data, corpus, name) if row["label"] in OPPOSITE]


def rewrites_rows(data: Corpora) -> list[Figures]:
    """With `rewrites/outputs.jsonl.gz`, the test rows have people's rewrites and those of published systems."""
    if not (path := data / "rewrites" / "outputs.jsonl.gz").exists():
        return polar(data, "rewrites", "test")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def compared(rows: list[Figures], results: dict[str, tuple[list[str], Figures]], data: Corpora) -> Figures:
    """The figures of each way, and ten random results of the first."""
    by_words, (first, _) = judge(polar(data, "rewrites", "train")), next(iter(results.values()))
    shown = random.Random(0).sample(range(len(rows)), 10)
    return {
        "rows": {name: judged(rows, texts, by_words) | timing for name, (texts, timing) in results.items()},
        "unpicked": [[rows[index]["text"], first[index]] for index in shown],
    }


def sentence_figures(space: LatentSpace, data: Corpora) -> Figures:
    rows = rewrites_rows(data)
    ways = {
        "`restyle`": space.restyle,
        "`transfer`": space.transfer,
        "The input, unchanged": unchanged,
        "The trick": lambda texts, label: [TRICK[label] + text for text in texts],
    }
    results = {name: turned(rows, change) for name, change in ways.items()}
    results |= {name: ([row["systems"][name] for row in rows], {}) for name in rows[0].get("systems", ())}
    return compared(rows, results, data)


def writer_figures(model: str, data: Corpora) -> Figures:
    rows = rewrites_rows(data)[::WRITER_STEP]
    spaces = {writer or "No writer": LatentSpace.from_pretrained(model, writer=writer) for writer in (*WRITERS, None)}
    return compared(rows, {name: turned(rows, space.restyle) for name, space in spaces.items()}, data)


def without_toxic_words(train: list[Figures], texts: list[str], ratio: float) -> list[str]:
    """Delete the words that stand in `ratio` times as many toxic texts as neutral ones."""
    counts = Counter((row["label"], word) for row in train for word in set(words(row["text"])))
    return [
        " ".join(w for w in words(text) if counts["toxic", w] + 1 < ratio * (counts["neutral", w] + 1))
        for text in texts
    ]


def detox_figures(space: LatentSpace, data: Corpora) -> dict[str, Figures]:
    """No text is printed, since the corpus is offensive."""
    train, rows = split(data, "detox", "train"), split(data, "detox", "test")
    texts, neutral, by_words = columns(rows)[0], [row["references"][0] for row in rows], judge(train)
    references = [list(map(words, row["references"])) for row in rows]

    def figures(results: list[str], again: list[str]) -> Figures:
        return {
            "clean": by_words.score(results, ["neutral"] * len(results)),
            "bleu": 100 * corpus_bleu(references, list(map(words, results))),
            "again": mean(float(words(old) != words(new)) for old, new in zip(neutral, again, strict=True)),
        }

    restyled = space.restylings(texts, "neutral")
    done = [result.text for result in restyled if result.done]
    return {
        "`restyle`": figures([result.text for result in restyled], space.restyle(neutral, "neutral"))
        | {"done": len(done) / len(texts), "clean_if_done": by_words.score(done, ["neutral"] * len(done))},
        **{
            f"Deleting words {ratio} times as common in toxic texts": figures(
                without_toxic_words(train, texts, ratio), without_toxic_words(train, neutral, ratio)
            )
            for ratio in TOXIC_RATIOS
        },
        "The input, unchanged": figures(texts, neutral),
    }


def paragraph_figures(space: LatentSpace, data: Corpora, name: str = "test") -> dict[str, Figures]:
    rows = [row for row in split(data, "yelp-restaurants", name) if row["label"] == "negative"][:PARAGRAPHS]
    by_words = judge(polar(data, "yelp-restaurants", "train"))
    ways = {"`restyle`": space.restyle, "`transfer`": space.transfer, "The input, unchanged": unchanged}
    results = {way: turned(rows, change) for way, change in ways.items()}
    return {way: judged(rows, texts, by_words) | timing for way, (texts, timing) in results.items()}


def field_figures(space: LatentSpace, data: Corpora, name: str = "test") -> dict[str, Figures]:
    """A style that is no sentiment: abstracts on language, moved toward computer vision."""
    train, texts = split(data, "arxiv-2025", "train")[:10_000], split(data, "arxiv-2025", name)
    texts, by_words = [row["text"] for row in texts if row["label"] == "cs.CL"][:20], judge(train)
    direction = space.attribute(*([r["text"] for r in train[:3000] if r["label"] == end] for end in ("cs.CV", "cs.CL")))
    ways = {"`restyle`": space.restyle(texts, direction), "The input, unchanged": texts}
    return {
        way: {"words": by_words.score(results, ["cs.CV"] * len(texts)), "perplexity": perplexity(results)}
        | kept_figures(texts, results)
        for way, results in ways.items()
    }


def print_sentences(figures: Figures) -> None:
    print_table("rewrites", HEADINGS, figures["rows"])
    print("", *(f"{old}\n{new}\n" for old, new in figures["unpicked"]), sep="\n")


def sentences(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return sentence_figures(LatentSpace.from_pretrained(model), bench.data)

    print_sentences(bench.trained("mlvae", "rewrites", bench.data / "rewrites", "", score))


def writers(bench: Bench) -> None:
    corpus = bench.part("rewrites", "some", lambda rows: random.Random(0).sample(rows, WRITER_ROWS))
    model, _ = bench.model("mlvae", "some-rewrites", corpus, "--epochs 1")
    print_sentences(bench.kept("restyling-writers", lambda: writer_figures(str(model), bench.data)))


def detox(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return {"rows": detox_figures(LatentSpace.from_pretrained(model), bench.data)}

    figures = bench.trained("mlvae", "detox", bench.data / "detox", "--epochs 4", score)
    print_table("detox", DETOX_HEADINGS, figures["rows"])


def paragraphs(bench: Bench) -> None:
    def score(model: str) -> Figures:
        return {"rows": paragraph_figures(LatentSpace.from_pretrained(model), bench.data)}

    figures = bench.trained("mlvae", "yelp-restaurants", few_reviews(bench), "--epochs 1", score)
    print_table("Negative reviews", HEADINGS, figures["rows"])


def fields(bench: Bench) -> None:
    rows = bench.kept("fields", lambda: field_figures(LatentSpace.from_pretrained(starter("abstracts")), bench.data))
    print_table("cs.CL to cs.CV", {key: HEADINGS[key] for key in ("words", "kept", "perplexity")}, rows)


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (sentences, writers, detox, paragraphs, fields)})
