"""Train the AR-Tree paper's encoders and policies on equal terms, and score them on the test splits."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

from hf_mlvae_artree import Classifier, starter

from . import rivals
from .corpora import SPLITS, columns, print_header, print_row
from .runs import Bench, Figures, evaluate, main

ENCODERS = ("ar-tree", "ar-forest", "tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn")
POLICIES = ("evidence", "phrase-evidence", "attention", "reinforce-macro", "reinforce-micro", "gumbel")
MINUTES = 5  # that a run may train for, if its default epochs take that long
FREQUENT = 20  # words


def trained(bench: Bench, name: str, corpus: Path, options: str) -> Figures:
    return bench.trained("artree", name, corpus, options, lambda model: evaluate("artree", corpus, model))


def percent(figures: Figures, key: str) -> str:
    return f"{100 * figures[key]:.1f}"


def print_faithfulness(figures: Figures) -> None:
    print_header("Ranking", "Comprehensiveness", "Sufficiency", "ms a text")
    for method, values in figures["faithfulness"].items():
        print_row(method, *(f"{value:.3f}" for value in values.values()))


def sentiment(bench: Bench) -> None:
    print_header("Starter", "Accuracy")
    print_row("`sentiment`", percent(evaluate("artree", bench.data / "sst2-phrases", starter("sentiment")), "accuracy"))


def one_run(bench: Bench, corpus: str, encoder: str, policy: str = POLICIES[0]) -> tuple[Path, Figures]:
    name, options = f"{corpus}-{encoder}-{policy}", f"--encoder {encoder} --max-minutes {MINUTES}"
    return bench.work / name, trained(
        bench, name, bench.data / corpus, options + f" --policy {policy}" * (policy != POLICIES[0])
    )


def encoders(bench: Bench, corpus: str, names: Iterable[str] = ENCODERS) -> None:
    print_header(corpus, "Accuracy", "Macro F1", "Minutes")
    rows = {name: one_run(bench, corpus, name)[1] for name in names}
    rows["vote-tree"] = trained(bench, f"{corpus}-vote-tree", bench.data / corpus, "")
    for name, run in rows.items():
        print_row(f"`{name}`", percent(run, "accuracy"), percent(run, "f1"), f"{run['minutes']:.1f}")
    splits = [columns(bench.data / corpus, name) for name in SPLITS]
    svm, majority = rivals.tf_idf(rivals.words(), splits, "accuracy"), Counter(splits[0][1]).most_common(1)[0][0]
    print_row("SVM on words", percent(svm, "accuracy"), percent(svm, "f1"), "")
    print_row("Majority class", f"{100 * splits[2][1].count(majority) / len(splits[2][1]):.1f}", "", "")


def policies(bench: Bench) -> None:
    """A frequent word is one of the commonest in the test sentences, with the marks of punctuation."""
    print_header("Policy", "Accuracy", "A frequent word is the root", "Minutes")
    for policy in POLICIES:
        folder, run = one_run(bench, "sst2-phrases", "ar-tree", policy)
        trees = Classifier.from_pretrained(folder).explain(columns(bench.data / "sst2-phrases", "test")[0])
        texts = [[word.lower() for word in tree["words"]] for tree in trees]
        frequent = dict(Counter(word for words in texts for word in words).most_common(FREQUENT))
        share = mean(words[tree["parents"].index(-1)] in frequent for words, tree in zip(texts, trees, strict=True))
        print_row(f"`{policy}`", percent(run, "accuracy"), f"{share:.0%}", f"{run['minutes']:.1f}")
    print_row("A random word", "", f"{mean(mean(word in frequent for word in words) for words in texts):.0%}", "")


PARTS = {
    "starter": sentiment,
    "sst2-phrases": lambda bench: encoders(bench, "sst2-phrases"),
    "age": lambda bench: encoders(bench, "age"),
    "films": lambda bench: encoders(bench, "films", ["ar-forest", "bilstm"]),
    "policies": policies,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
