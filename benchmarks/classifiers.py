"""`artree train` with no flags, beside the classifiers that a user would pick instead, on the test splits."""

import json
import random
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from transformers import pipeline

from hf_mlvae_artree import Classifier, starter

from . import rivals
from .accuracy import SEEDS, percent, print_faithfulness
from .corpora import columns, print_header, print_row, split, write
from .runs import Bench, Figures, evaluate, main

SPLITS = ("train", "validation", "test")
MINILM_ROWS = {"yelp": 4000}  # of the train split, where reading all of it would take one thread an hour
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщэ")


def ours(bench: Bench, corpus: Path, options: str = "") -> list[Figures]:
    def score(model: str) -> Figures:
        return evaluate("artree", corpus, model)

    name = f"votes-{corpus.name}{options.replace(' ', '')}"
    return [bench.trained("artree", f"{name}-{seed}", corpus, f"{options} --seed {seed}", score) for seed in SEEDS]


def theirs(bench: Bench, corpus: Path, by: str, with_minilm: bool = True) -> list[str]:
    def splits() -> list[rivals.Split]:
        return [columns(corpus, name) for name in SPLITS]

    def minilm() -> Figures:
        (texts, labels), *others = splits()
        rows = MINILM_ROWS.get(corpus.name)
        return rivals.frozen_minilm([(texts[:rows], labels[:rows]), *others], by, bench.work)

    measures = {
        "words": lambda: rivals.tf_idf(rivals.words(), splits(), by),
        "characters": lambda: rivals.tf_idf(rivals.words_and_characters(), splits(), by),
    } | ({"minilm": minilm} if with_minilm else {})
    return [percent([bench.kept(f"{name}-{corpus.name}", measure)], by) for name, measure in measures.items()]


def race(bench: Bench, corpus: Path, by: str = "accuracy", with_minilm: bool = True) -> None:
    runs = ours(bench, corpus)
    print_header("Corpus", "No flags", "Calibration error", "Minutes", "Words", "With characters", "Frozen MiniLM")
    error, minutes = (mean(run[key] for run in runs) for key in ("calibration_error", "minutes"))
    print_row(
        f"{corpus.name}, {by}",
        percent(runs, by),
        f"{error:.3f}",
        f"{minutes:.1f}",
        *theirs(bench, corpus, by, with_minilm),
    )


def few_rows(bench: Bench) -> None:
    def ten_a_class(rows: list[Any]) -> list[Any]:
        counts: Counter[str] = Counter()
        shuffled = random.Random(0).sample(rows, len(rows))
        return [row for row in shuffled if counts.update([row["label"]]) or counts[row["label"]] <= 10]

    race(bench, bench.part("banking77", "ten", ten_a_class))


def other_script(bench: Bench) -> None:
    """With each letter replaced, a corpus is as hard as before for tf-idf, and the English table is of no use."""
    folder = bench.work / "emotion-cyrillic.data"
    for name in SPLITS:
        rows = split(bench.data, "emotion", name)
        write(folder / f"{name}.jsonl", [row | {"text": row["text"].lower().translate(CYRILLIC)} for row in rows])
    race(bench, folder, with_minilm=False)


def factors(bench: Bench) -> None:
    corpus = bench.data / "sst2"
    print_header("SST-2", "Accuracy")
    print_row("No flags", percent(ours(bench, corpus), "accuracy"))
    print_row("All factors at 1", percent(ours(bench, corpus, "--set use_factors=false"), "accuracy"))


def explanations(bench: Bench) -> None:
    corpus = bench.data / "sst2"
    ours(bench, corpus)
    models = [bench.work / f"votes-sst2-{seed}" for seed in SEEDS]
    audit = partial(evaluate, "artree", corpus, options="--faithfulness")
    print_faithfulness([bench.kept(f"{model.name}.audit", partial(audit, model)) for model in models])
    texts = columns(corpus, "test")[0]
    logits = pipeline("text-classification", model=models[0])(
        texts, top_k=None, function_to_apply="none", batch_size=64
    )
    classifier, gaps = Classifier.from_pretrained(models[0]), []
    for result, found in zip(classifier.explain(texts), logits, strict=True):
        total = np.sum([result["base"], *result["shares"]], axis=0)
        gaps += [abs(total[classifier.labels.index(item["label"])] - item["score"]) for item in found]
    print(f"\nThe largest gap between the shares with the base, in NumPy, and the logits, in torch: {max(gaps):.1e}")


def is_turned(result: dict[str, Any], turning: str, turned: str) -> bool:
    """Whether the first word stands above the second, and flips or shrinks its share."""
    above, word = result["words"].index(turning), result["words"].index(turned)
    while result["parents"][word] not in (above, -1):
        word = result["parents"][word]
    return result["parents"][word] == above and result["factors"][above][word > above] < 1


def votes_starter(bench: Bench) -> None:
    rows = list(map(json.loads, (bench.data / "turns.jsonl").read_text(encoding="utf-8").splitlines()))
    classifier = Classifier.from_pretrained(starter("sentiment-votes"))
    results = list(zip(rows, classifier.explain([row["text"] for row in rows]), strict=True))
    right = [(row, result) for row, result in results if result["label"] == row["label"]]
    turned = sum(is_turned(result, row["turning"], row["turned"]) for row, result in right)
    print_header("Starter", "SST-2", "Turns: the label is right", "And the turning word flips or shrinks the other")
    accuracy = percent([classifier.evaluate(bench.data / "sst2")], "accuracy")
    print_row("sentiment-votes", accuracy, f"{len(right)} of {len(rows)}", f"{turned} of {len(rows)}")


PARTS = {
    **{name: lambda bench, name=name: race(bench, bench.data / name) for name in ("banking77", "emotion", "sst2")},
    "yelp": lambda bench: race(bench, bench.data / "yelp", "f1"),
    "few": few_rows,
    "script": other_script,
    "factors": factors,
    "explanations": explanations,
    "starter": votes_starter,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
