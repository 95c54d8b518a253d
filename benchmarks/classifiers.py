"""`artree train` with no flags, beside the classifiers that a user would pick instead, on the test splits."""

import json
import random
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from transformers import pipeline

from hf_mlvae_artree import Classifier, load_corpus, starter

from . import rivals
from .corpora import SPLITS, columns, first_of_each, percent, print_faithfulness, print_header, print_row, split, write
from .runs import Bench, Figures, evaluate, main

LANGUAGES = ("arabic", "chinese", "german", "korean", "marathi", "russian", "spanish", "thai")
UNLABELLED = 5000
SAMPLES = 5
REPORTED = (
    "banking77",
    "emotion",
    "sst2-phrases",
    "yelp-restaurants",
    "issues",
    "goemotions",
    "films",
    "rewrites",
    "news",
    *LANGUAGES,
)
MOST_REPORTED = 10_000  # rows


def model(bench: Bench, corpus: Path, options: str = "") -> tuple[Path, Figures]:
    """One run is enough, since the seed only deals the folds."""
    return bench.model("artree", f"votes-{corpus.name}-{len(options)}", corpus, options)


def ours(bench: Bench, corpus: Path, options: str = "") -> Figures:
    folder, training = model(bench, corpus, options)
    return training | evaluate("artree", corpus, folder)


def theirs(bench: Bench, corpus: Path, by: str) -> list[str]:
    def splits() -> list[rivals.Split]:
        return [columns(corpus, name) for name in SPLITS]

    measures = {
        "words": lambda: rivals.tf_idf(rivals.words(), splits(), by),
        "characters": lambda: rivals.tf_idf(rivals.words_and_characters(), splits(), by),
    }
    return [percent(bench.kept(f"{name}-{corpus.name}", measure), by) for name, measure in measures.items()]


def race(bench: Bench, corpus: Path, by: str = "accuracy") -> None:
    run = ours(bench, corpus)
    print_header("Corpus", "No flags", "Calibration error", "Words", "With characters")
    print_row(f"{corpus.name}, {by}", percent(run, by), f"{run['calibration_error']:.3f}", *theirs(bench, corpus, by))


def languages(bench: Bench) -> None:
    print_header("Accuracy (macro F1)", "No flags", "SVM, tuned")
    found = []
    for name in LANGUAGES:
        splits = [columns(bench.data / name, part) for part in SPLITS]
        results = (ours(bench, bench.data / name), rivals.tf_idf(rivals.words_and_characters(), splits, "accuracy"))
        found.append([[100 * result["accuracy"], 100 * result["f1"]] for result in results])
        print_row(name, *("{:.1f} ({:.1f})".format(*pair) for pair in found[-1]))
    print_row("Mean", *("{:.1f} ({:.1f})".format(*pair) for pair in np.mean(found, 0)))


def fields(bench: Bench) -> None:
    """The rival has tf-idf of words and characters for each field."""
    rows = [split(bench.data, "issues", name) for name in SPLITS]
    by_field = [(name, rivals.words_and_characters(), name) for name in ("title", "text")]
    splits = [(pd.DataFrame(part), [row["label"] for row in part]) for part in rows]
    run = ours(bench, bench.data / "issues", "--text-column title,text")
    print_header("Accuracy", "Title and text as fields", "SVM by field")
    rival = rivals.tf_idf(ColumnTransformer(by_field), splits, "accuracy")
    print_row("issues", percent(run, "accuracy"), percent(rival, "accuracy"))


def several_labels(bench: Bench) -> None:
    """The rival is one balanced SVM for each label, with the C that has the best sum of both F1s on validation."""
    corpus, vectorizer = load_corpus(bench.data / "goemotions"), rivals.words_and_characters()
    vectorizer.fit(corpus["train"]["text"][:])
    train, *others = (
        (vectorizer.transform(corpus[name]["text"][:]), np.array(corpus[name]["label"][:])) for name in SPLITS
    )
    fitted = [OneVsRestClassifier(LinearSVC(C=each, class_weight="balanced")).fit(*train) for each in (0.03, 0.1, 0.3)]

    def scores(svm: Any, features: Any, true: np.ndarray) -> list[float]:
        return [
            100 * f1_score(true, svm.predict(features), average=kind, zero_division=0) for kind in ("micro", "macro")
        ]

    run, rival = ours(bench, bench.data / "goemotions"), max(fitted, key=lambda svm: sum(scores(svm, *others[0])))
    print_header("goemotions", "Micro F1", "Macro F1")
    print_row("No flags", percent(run, "micro_f1"), percent(run, "f1"))
    print_row("Balanced SVM", *(f"{value:.1f}" for value in scores(rival, *others[1])))


def grammar(bench: Bench) -> None:
    """From five samples of 1,000 rows: the mean accuracy, and the worst in brackets.

    A revised review is a test review that a person has edited so that it has the other label.
    """
    films, other = split(bench.data, "films", "test"), {"negative": "positive", "positive": "negative"}
    tests = {
        "films": {
            "films": [(row["text"], row["label"]) for row in films],
            "Their revised versions": [(row["revised"], other[row["label"]]) for row in films],
        },
        "rewrites": {"rewrites, tried on turns.jsonl": [(row["text"], row["label"]) for row in turn_rows(bench)]},
    }
    print_header("Accuracy", "No flags", "All factors at 1", "SVM, tuned")
    for name, own_tests in tests.items():
        found = defaultdict(list)
        for seed in range(SAMPLES):
            corpus = bench.part(name, f"1000-{seed}", lambda rows, seed=seed: random.Random(seed).sample(rows, 1000))
            folders = (model(bench, corpus, options)[0] for options in ("", "--set use_factors=false"))
            models = [
                *map(Classifier.from_pretrained, folders),
                rivals.best_svm(*(columns(corpus, s) for s in SPLITS[:2])),
            ]
            for title, rows in own_tests.items():
                texts, labels = map(list, zip(*rows, strict=True))
                found[title].append([100 * np.mean(np.array(one.predict(texts)) == labels) for one in models])
        for title, accuracies in found.items():
            print_row(title, *(f"{np.mean(own):.1f} ({min(own):.1f})" for own in np.transpose(accuracies)))


def reported(bench: Bench) -> None:
    """What `artree train` reports with no validation split, beside the test split's accuracy."""
    print_header("Accuracy", "Reported", "On the test split", "Gap in standard errors", "Mean confidence")
    corpora = {name: split(bench.data, name, "train") for name in REPORTED}
    corpora["banking77, 10 rows a class"] = ten_a_class(corpora["banking77"])
    corpora["news, 200 rows"] = corpora["news"][:200]
    corpora["emotion, each row thrice with a ticket number"] = with_tickets(corpora["emotion"][:1000] * 3)
    for title, rows in corpora.items():
        name = title.partition(",")[0]
        rows = random.Random(0).sample(rows, min(len(rows), MOST_REPORTED))
        options = "--task multi-label" if name == "goemotions" else ""
        folder = model(bench, write(bench.work / f"reported-{name}-{len(rows)}.jsonl", rows), options)[0]
        record = json.loads((folder / "training_run.json").read_text())
        test = split(bench.data, name, "test")
        test_file = write(bench.work / "reported-test.jsonl", with_tickets(test) if "ticket" in title else test)
        said, found = record["metrics"]["accuracy"], evaluate("artree", test_file, folder)["accuracy"]
        error = (found * (1 - found) * (1 / record["settings"]["scored_rows"] + 1 / len(test))) ** 0.5
        confidence = Classifier.from_pretrained(folder).predict_proba([row["text"] for row in test]).max(1).mean()
        shown = "" if name == "goemotions" else f"{100 * confidence:.1f}"
        print_row(title, f"{100 * said:.1f}", f"{100 * found:.1f}", f"{(said - found) / error:+.1f}", shown)


def with_tickets(rows: list[Any]) -> list[Any]:
    chance = random.Random(0)
    return [row | {"text": f"{row['text']} [ref {chance.randrange(10**8)}]"} for row in rows]


def ten_a_class(rows: list[Any], unlabelled: int = 0) -> list[Any]:
    labelled, others = first_of_each(rows, 10)
    return labelled + [row | {"label": None} for row in others[:unlabelled]]


def taught(bench: Bench) -> None:
    corpus = bench.part("banking77", "taught", partial(ten_a_class, unlabelled=UNLABELLED))
    print_header("banking77, 10 rows a class", "Accuracy")
    print_row(
        f"With {UNLABELLED:,} unlabelled rows", percent(ours(bench, corpus, f"--teacher {rivals.MINILM}"), "accuracy")
    )


def turn_rows(bench: Bench) -> list[dict[str, str]]:
    return list(map(json.loads, (bench.data / "turns.jsonl").read_text(encoding="utf-8").splitlines()))


def explanations(bench: Bench) -> None:
    corpus = bench.data / "sst2-phrases"
    folder = model(bench, corpus)[0]
    print_faithfulness(evaluate("artree", corpus, folder, "--faithfulness"))
    texts = columns(corpus, "test")[0]
    logits = pipeline("text-classification", model=folder)(texts, top_k=None, function_to_apply="none", batch_size=64)
    classifier, gaps = Classifier.from_pretrained(folder), []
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
    rows = turn_rows(bench)
    classifier = Classifier.from_pretrained(starter("sentiment-votes"))
    results = list(zip(rows, classifier.explain([row["text"] for row in rows]), strict=True))
    right = [(row, result) for row, result in results if result["label"] == row["label"]]
    turned = sum(is_turned(result, row["turning"], row["turned"]) for row, result in right)
    print_header("Starter", "SST-2", "Turns: the label is right", "And the turning word flips or shrinks the other")
    accuracy = percent(classifier.evaluate(bench.data / "sst2-phrases"), "accuracy")
    print_row("sentiment-votes", accuracy, f"{len(right)} of {len(rows)}", f"{turned} of {len(rows)}")


PARTS = {
    **{
        name: lambda bench, name=name: race(bench, bench.data / name)
        for name in ("banking77", "emotion", "sst2-phrases")
    },
    "yelp-restaurants": lambda bench: race(bench, bench.data / "yelp-restaurants", "f1"),
    "few": lambda bench: race(bench, bench.part("banking77", "ten", ten_a_class)),
    "taught": taught,
    "languages": languages,
    "fields": fields,
    "several": several_labels,
    "grammar": grammar,
    "reported": reported,
    "explanations": explanations,
    "starter": votes_starter,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
