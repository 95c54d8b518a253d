"""The AR-Tree paper's tables: its own settings at full width, and all encoders and policies at a small one."""

import random
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median

from scipy.stats import rankdata

from hf_mlvae_artree import Classifier, starter

from . import rivals
from .corpora import SPLITS, columns, percent, print_header, print_row
from .runs import Bench, Figures, evaluate, main

ENCODERS = ("ar-tree", "ar-forest", "tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn")
POLICIES = ("evidence", "phrase-evidence", "attention", "reinforce-macro", "reinforce-micro", "gumbel")
MINUTES = 5  # that a run may train for, if its default epochs take that long
PAPER_MINUTES = 90  # that a run with the paper's settings may train for, unless its validation accuracy stalls
VECTORS = "vectors.300d.txt.gz"  # in the folder of corpora, in GloVe's format
PAPER = {  # its test accuracy
    "sst2": {"ar-tree": 90.4, "tfidf-tree": 88.9, "bilstm": 87.5},
    "sst5": {"ar-tree": 52.7},
}
FREQUENT = 20  # words
SEEDS = 3  # for REINFORCE, whose roots differ from run to run


def trained(bench: Bench, name: str, corpus: Path, options: str) -> Figures:
    return bench.trained("artree", name, corpus, options, lambda model: evaluate("artree", corpus, model))


def paper(bench: Bench, task: str) -> None:
    """The presets use no table of ours, so nothing here has seen the treebank's labels before."""
    vectors, minutes = shlex.quote(str(bench.data / VECTORS)), bench.minutes or PAPER_MINUTES
    common = f"--preset paper-{task} --embeddings {vectors} --max-minutes {minutes}"
    options = bench.chosen({name: f"{common} --encoder {name}" for name in PAPER[task]})
    runs = {
        name: trained(bench, f"paper-{task}-{name}", bench.data / f"{task}-phrases", own)
        for name, own in options.items()
    }
    print_header(f"`paper-{task}`", "Accuracy", "The paper", "Minutes")
    for name, run in runs.items():
        print_row(f"`{name}`", percent(run, "accuracy"), PAPER[task][name], f"{run['minutes']:.0f}")


def sentiment(bench: Bench) -> None:
    print_header("Starter", "Accuracy")
    print_row("`sentiment`", percent(evaluate("artree", bench.data / "sst2-phrases", starter("sentiment")), "accuracy"))


def one_run(bench: Bench, corpus: str, encoder: str, policy: str = POLICIES[0], seed: int = 0) -> tuple[Path, Figures]:
    name, options = f"{corpus}-{encoder}-{policy}-{seed}", f"--encoder {encoder} --max-minutes {MINUTES} --seed {seed}"
    if policy != POLICIES[0]:
        options += f" --policy {policy}"
    return bench.work / name, trained(bench, name, bench.data / corpus, options)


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
    """A word's rank is by its count in the test sentences, with the marks of punctuation. Equal counts share a rank."""
    sentences = columns(bench.data / "sst2-phrases", "test")[0]

    def row(name: str, accuracy: str, ranks: list[float]) -> None:
        print_row(name, accuracy, f"{mean(rank <= FREQUENT for rank in ranks):.0%}", f"{median(ranks):,.0f}")

    print_header("Policy, and seed", "Accuracy", "A frequent word is the root", "The root's median rank")
    for policy, seed in ((name, seed) for name in POLICIES for seed in range(SEEDS if "reinforce" in name else 1)):
        folder, run = one_run(bench, "sst2-phrases", "ar-tree", policy, seed)
        trees = Classifier.from_pretrained(folder).explain(sentences)
        texts = [[word.lower() for word in tree["words"]] for tree in trees]
        counts = Counter(word for words in texts for word in words)
        rank = dict(zip(counts, rankdata([-count for count in counts.values()]).tolist(), strict=True))
        roots = (words[tree["parents"].index(-1)] for words, tree in zip(texts, trees, strict=True))
        row(f"`{policy}`, {seed}", percent(run, "accuracy"), [rank[root] for root in roots])
    chance = random.Random(0)
    row("A random word", "", [rank[chance.choice(words)] for words in texts])


PARTS = {
    "paper-sst2": lambda bench: paper(bench, "sst2"),
    "paper-sst5": lambda bench: paper(bench, "sst5"),
    "starter": sentiment,
    "sst2-phrases": lambda bench: encoders(bench, "sst2-phrases"),
    "age": lambda bench: encoders(bench, "age"),
    "films": lambda bench: encoders(bench, "films", ["ar-forest", "bilstm"]),
    "policies": policies,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
