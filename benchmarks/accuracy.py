"""Train AR-Tree and its rivals with `artree train`, and score their accuracy and explanations on the test splits.

Each run's figures are kept in the work folder, so the command can be stopped and started again, or run once for
each core with other `--only` parts.
"""

import argparse
import json
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from transformers import pipeline

from hf_mlvae_artree import starter

from .corpora import print_header, print_row, read, run, split, write

SEEDS = (0, 1, 2)
RIVAL_ENCODERS = ("tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn")
RIVAL_POLICIES = ("attention", "reinforce-macro", "reinforce-micro", "gumbel")
# The same passes over the same texts for every row of a corpus.
TABLE_OPTIONS = {"sst2": ["--epochs", "1"], "snli": ["--epochs", "3"], "yelp": ["--epochs", "1"]}


@dataclass(frozen=True)
class Bench:
    """Where the corpora are, and where the runs go."""

    data: Path
    work: Path

    def trained(self, name: str, corpus: Path, options: list[str], audit: bool = False) -> dict[str, Any]:
        """The test figures of a run, which is made unless it has been."""
        kept, folder = self.work / f"{name}.json", self.work / name
        if not kept.exists():
            start = time.perf_counter()
            run("artree", "train", corpus, "-o", folder, "--overwrite", *options)
            minutes = (time.perf_counter() - start) / 60
            kept.write_text(json.dumps(self.scored(str(folder), corpus, audit) | {"minutes": minutes}))
        return json.loads(kept.read_text())

    def scored(self, model: str, corpus: Path, audit: bool) -> dict[str, Any]:
        figures = json.loads(run("artree", "evaluate", corpus, "-m", model, "--json", *["--faithfulness"] * audit))
        if corpus.name.startswith("sst2"):
            texts = [row["text"] for row in split(self.data, "sst2", "test")]
            trees = pipeline("tree-explanation", model=model)(texts, batch_size=64)
            figures["hit_rate"] = self.hit_rate(tree["words"][tree["parents"].index(-1)] for tree in trees)
        return figures

    def hit_rate(self, roots: Iterable[str]) -> float:
        """The share of roots that the treebank's annotators rated as not neutral."""
        rated = {row["word"] for row in read(self.data / "sst-words.jsonl.gz") if row["label"] != "neutral"}
        return mean(root.lower() in rated for root in roots)

    def seeds(self, name: str, corpus: Path, options: list[str], audit: bool = False) -> list[dict[str, Any]]:
        return [self.trained(f"{name}-{seed}", corpus, [*options, "--seed", str(seed)], audit) for seed in SEEDS]


def starter_options() -> list[str]:
    """The options of the command in the starter's card."""
    card = (Path(starter("sentiment")) / "README.md").read_text(encoding="utf-8")
    return shlex.split(re.search(r"artree train \S+ -o \S+ (.*)", card)[1])


def percent(runs: list[dict[str, Any]], key: str) -> str:
    values = [100 * figures[key] for figures in runs]
    return f"{mean(values):.1f}" + (f" ({', '.join(f'{value:.1f}' for value in values)})" if len(values) > 1 else "")


def sentiment(bench: Bench) -> None:
    runs = bench.seeds("starter", bench.data / "sst2", starter_options(), audit=True)
    shipped = [bench.scored(starter("sentiment"), bench.data / "sst2", audit=False)]
    print_header("SST-2", "Accuracy", "Root hit rate")
    for name, figures in {"The starter's command": runs, "The starter as shipped": shipped}.items():
        print_row(name, percent(figures, "accuracy"), percent(figures, "hit_rate"))
    print_header("Ranking", "Comprehensiveness", "Sufficiency", "ms a text")
    for method, keys in runs[0]["faithfulness"].items():
        print_row(method, *(f"{mean(figures['faithfulness'][method][key] for figures in runs):.3f}" for key in keys))


def whole_sentences(bench: Bench) -> None:
    corpus = bench.work / "sst2-whole"
    for name in ("train", "validation", "test"):
        write(corpus / f"{name}.jsonl", [row for row in split(bench.data, "sst2", name) if row.get("sentence", True)])
    options = [*starter_options(), "--epochs", "4"]
    print_header("SST-2, whole sentences only", "Accuracy", "Root hit rate")
    rows = {
        "ar-tree": bench.seeds("whole", corpus, options),
        "tfidf-tree": [bench.trained("whole-tfidf", corpus, [*options, "--encoder", "tfidf-tree"])],
    }
    for name, runs in rows.items():
        print_row(name, percent(runs, "accuracy"), percent(runs, "hit_rate"))


def five_classes(bench: Bench) -> None:
    print_header("SST-5", "Accuracy")
    runs = bench.seeds("sst5", bench.data / "sst5", [*starter_options(), "--epochs", "2"])
    print_row("The starter's command, 2 epochs", percent(runs, "accuracy"))


def comparison(bench: Bench, corpus: str, encoders: Iterable[str], policies: Iterable[str] = ()) -> None:
    rows = {name: ["--encoder", name] for name in encoders} | {
        f"ar-tree, {name}": ["--policy", name] for name in policies
    }
    print_header(corpus, "Accuracy", "Macro F1", "Root hit rate", "Minutes")
    for name, options in rows.items():
        options = [*starter_options(), *TABLE_OPTIONS[corpus], *options]
        runs = [bench.trained(f"{corpus}-{name.replace(', ', '-')}", bench.data / corpus, options)]
        hit_rate = percent(runs, "hit_rate") if corpus == "sst2" else ""
        print_row(name, percent(runs, "accuracy"), percent(runs, "f1"), hit_rate, f"{runs[0]['minutes']:.1f}")
    for name, (accuracy, f1) in baselines(bench, corpus).items():
        print_row(name, f"{100 * accuracy:.1f}", f"{100 * f1:.1f}", "", "")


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
    "whole": whole_sentences,
    "sst5": five_classes,
    "sst2": lambda bench: comparison(bench, "sst2", ["ar-tree", "ar-forest", *RIVAL_ENCODERS], RIVAL_POLICIES),
    "snli": lambda bench: comparison(bench, "snli", ["ar-tree", "tfidf-tree", "gumbel-tree", "bilstm"]),
    "yelp": lambda bench: comparison(bench, "yelp", ["ar-forest", "bilstm"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--work", type=Path, default="runs", help="where the runs are kept")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        PARTS[part](Bench(arguments.data, arguments.work))


if __name__ == "__main__":
    main()
