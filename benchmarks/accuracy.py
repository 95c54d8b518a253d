"""Train the paper's AR-Tree and the encoders that it is compared with, and score them on the test splits."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

from hf_mlvae_artree import starter

from .corpora import print_header, print_row, split
from .runs import Bench, Figures, evaluate, main

SEEDS = (0, 1, 2)
RIVAL_ENCODERS = ("tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn")
RIVAL_POLICIES = ("phrase-evidence", "attention", "reinforce-macro", "reinforce-micro", "gumbel")
EMBEDDINGS = "--embeddings sentence-transformers/all-MiniLM-L6-v2 --set embedding_size=176"
TABLE_EPOCHS = {"sst2": 1, "snli": 2, "yelp": 0.5}  # the same passes over the same texts for every row of a corpus


def scored(model: str, corpus: Path, audit: bool) -> Figures:
    return evaluate("artree", corpus, model, "--faithfulness" * audit)


def trained(bench: Bench, name: str, corpus: Path, options: str, audit: bool = False) -> Figures:
    return bench.trained("artree", name, corpus, options, lambda model: scored(model, corpus, audit))


def seeds(bench: Bench, name: str, corpus: Path, options: str) -> list[Figures]:
    return [trained(bench, f"{name}-{seed}", corpus, f"{options} --seed {seed}") for seed in SEEDS]


def percent(runs: list[Figures], key: str) -> str:
    values = [100 * figures[key] for figures in runs]
    return f"{mean(values):.1f}" + (f" ({', '.join(f'{value:.1f}' for value in values)})" if len(values) > 1 else "")


def print_faithfulness(runs: list[Figures]) -> None:
    print_header("Ranking", "Comprehensiveness", "Sufficiency", "ms a text")
    for method, keys in runs[0]["faithfulness"].items():
        print_row(method, *(f"{mean(figures['faithfulness'][method][key] for figures in runs):.3f}" for key in keys))


def sentiment(bench: Bench) -> None:
    """The starter is seed 0. The command in its card is run again for the other seeds."""
    card, corpus = (Path(starter("sentiment")) / "README.md").read_text(encoding="utf-8"), bench.data / "sst2"
    options = re.search(r"artree train \S+ -o \S+ (.*)", card)[1]
    runs = [bench.kept("starter", lambda: scored(starter("sentiment"), corpus, audit=True))]
    runs += [trained(bench, f"starter-{seed}", corpus, f"{options} --seed {seed}", audit=True) for seed in SEEDS[1:]]
    print_header("SST-2", "Accuracy")
    print_row("The starter's command", percent(runs, "accuracy"))
    print_faithfulness(runs)


def five_classes(bench: Bench) -> None:
    print_header("SST-5", "Accuracy")
    print_row(
        "ar-tree",
        percent(seeds(bench, "sst5", bench.data / "sst5", f"--encoder ar-tree {EMBEDDINGS} --epochs 1"), "accuracy"),
    )


def comparison(bench: Bench, corpus: str, encoders: Iterable[str], policies: Iterable[str] = ()) -> None:
    rows = {name: f"--encoder {name}" for name in encoders}
    rows |= {f"ar-tree, {name}": f"--policy {name}" for name in policies}
    print_header(corpus, "Accuracy", "Macro F1", "Minutes")
    for name, options in rows.items():
        options = f"{EMBEDDINGS} --epochs {TABLE_EPOCHS[corpus]} {options}"
        runs = [trained(bench, f"{corpus}-{name.replace(', ', '-')}", bench.data / corpus, options)]
        print_row(name, percent(runs, "accuracy"), percent(runs, "f1"), f"{runs[0]['minutes']:.1f}")
    for name, (accuracy, f1) in bench.kept(f"{corpus}-baselines", lambda: baselines(bench, corpus)).items():
        print_row(name, f"{100 * accuracy:.1f}", f"{100 * f1:.1f}", "")


def baselines(bench: Bench, corpus: str) -> dict[str, tuple[float, float]]:
    """Logistic regression on tf-idf of words and word pairs, with C chosen on validation, and the majority class."""
    splits = [split(bench.data, corpus, name) for name in ("train", "validation", "test")]
    columns = ["premise", "hypothesis"] if corpus == "snli" else ["text"]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    vectorizer.fit(row[column] for row in splits[0] for column in columns)
    train, validation, test = (
        (
            hstack([vectorizer.transform(row[column] for row in rows) for column in columns]).tocsr(),
            [row["label"] for row in rows],
        )
        for rows in splits
    )
    models = [LogisticRegression(C=strength, max_iter=200).fit(*train) for strength in (1, 4, 16)]
    predictions = {
        "tf-idf logistic regression": max(models, key=lambda model: model.score(*validation)).predict(test[0]),
        "majority class": [Counter(train[1]).most_common(1)[0][0]] * len(test[1]),
    }
    return {
        name: (accuracy_score(test[1], predicted), f1_score(test[1], predicted, average="macro"))
        for name, predicted in predictions.items()
    }


PARTS = {
    "starter": sentiment,
    "sst5": five_classes,
    "sst2": lambda bench: comparison(bench, "sst2", ["ar-tree", "ar-forest", *RIVAL_ENCODERS], RIVAL_POLICIES),
    "snli": lambda bench: comparison(bench, "snli", ["ar-tree", "tfidf-tree", "gumbel-tree", "bilstm"]),
    "yelp": lambda bench: comparison(bench, "yelp", ["ar-forest", "bilstm"]),
}

if __name__ == "__main__":
    main(__doc__, PARTS)
