"""Move sentences toward the other label, beside two published systems and a swap of one word."""

import gzip
import json
import random
import time
from statistics import mean

import numpy as np
from nltk.translate.bleu_score import corpus_bleu
from sklearn.pipeline import Pipeline

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.metrics.ngrams import words

from .corpora import Corpora, print_table, split
from .judges import judge, perplexity, sentiments
from .runs import Bench, Figures, main

STEP = 3  # every third test sentence is moved
WRITER, WRITER_STEP = "distilbert/distilroberta-base", 4  # and every fourth of those with a writer
SHOWN = 30
SYSTEMS = ("dual-rl", "unsupervised-mt")  # the published ones with the best balance, and that turns most
OPPOSITE = {"negative": "positive", "positive": "negative"}
PLAIN_WORD = {"positive": "great", "negative": "horrible"}
HEADINGS = {
    "texts": "Texts",
    "turned": "Turned by both judges",
    "bleu": "BLEU",
    "kept": "Words kept",
    "perplexity": "Perplexity",
}


def common_length(first: list[str], second: list[str]) -> int:
    """Of the longest common subsequence."""
    row = [0] * (len(second) + 1)
    for word in first:
        above, row = row, [0]
        for place, other in enumerate(second):
            row.append(above[place] + 1 if word == other else max(row[-1], above[place + 1]))
    return row[-1]


def rewrites_rows(data: Corpora) -> list[Figures]:
    """With `rewrites/outputs.jsonl.gz`, the test rows have people's rewrites and those of published systems."""
    path = data / "rewrites" / "outputs.jsonl.gz"
    if not path.exists():
        return split(data, "rewrites", "test")[::STEP]
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines][::STEP]


def judged(rows: list[Figures], results: list[str], by_words: Pipeline) -> Figures:
    wanted = np.array([OPPOSITE[row["label"]] for row in rows])
    pairs = [(words(row["text"]), words(result)) for row, result in zip(rows, results, strict=True)]
    figures = {
        "texts": len(rows),
        "turned": float(((by_words.predict(results) == wanted) & (sentiments(results) == wanted)).mean()),
        "kept": mean(common_length(old, new) / max(len(old), len(new)) for old, new in pairs),
        "perplexity": perplexity(results),
    }
    if "references" in rows[0]:
        references = [[words(reference) for reference in row["references"]] for row in rows]
        figures["bleu"] = 100 * corpus_bleu(references, [new for _, new in pairs])
    return figures


def done_rows(space: LatentSpace, rows: list[Figures]) -> tuple[list[Figures], list[str], float]:
    """The rows whose results are `done`, those results, and the processor seconds for each of all the rows."""
    start, done, texts = time.process_time(), [], []
    for label, wanted in OPPOSITE.items():
        own = [row for row in rows if row["label"] == label]
        for row, result in zip(own, space.restylings([row["text"] for row in own], wanted), strict=True):
            if result.done:
                done.append(row)
                texts.append(result.text)
    return done, texts, (time.process_time() - start) / len(rows)


def swapped(space: LatentSpace, row: Figures) -> str:
    """The plainest rival: the word that our own judge blames most gives way to "great" or "horrible"."""
    wanted, parts = OPPOSITE[row["label"]], words(row["text"])
    return row["text"].replace(parts[int(space.style(parts, wanted).argmin())], PLAIN_WORD[wanted], 1)


def figures(model: str, data: Corpora) -> Figures:
    """The rivals are judged on the sentences that `restyle` calls done, which are the easier ones."""
    space, rows = LatentSpace.from_pretrained(model), rewrites_rows(data)
    by_words = judge(split(data, "rewrites", "train"))
    done, texts, seconds = done_rows(space, rows)
    ways = {"`restyle`": texts, "Swapping one word": [swapped(space, row) for row in done]}
    if "systems" in rows[0]:
        ways |= {name: [row["systems"][name] for row in done] for name in SYSTEMS}
    ways["The input, unchanged"] = [row["text"] for row in done]
    table = {name: judged(done, results, by_words) for name, results in ways.items()}
    table["`restyle`"] |= {"done": len(done) / len(rows), "seconds": seconds}

    some = rows[::WRITER_STEP]
    with_writer, written, seconds = done_rows(LatentSpace.from_pretrained(model, writer=WRITER), some)
    timing = {"done": len(with_writer) / len(some), "seconds": seconds}
    table["`restyle` with a masked writer"] = judged(with_writer, written, by_words) | timing
    shown = random.Random(0).sample(range(len(done)), min(SHOWN, len(done)))
    return {"rows": table, "unpicked": [[done[index]["text"], texts[index]] for index in shown]}


def sentences(bench: Bench) -> None:
    found = bench.trained("mlvae", "rewrites", bench.data / "rewrites", "", lambda model: figures(model, bench.data))
    print_table("rewrites", {"done": "Done"} | HEADINGS | {"seconds": "Seconds a text"}, found["rows"])
    print("", *(f"{old}\n{new}\n" for old, new in found["unpicked"]), sep="\n")


if __name__ == "__main__":
    main(__doc__, {"sentences": sentences})
