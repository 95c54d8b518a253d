"""Score what ml-VAE predicts, encodes and writes, on the test splits."""

import random
import re
from collections import Counter
from pathlib import Path
from statistics import mean

from hf_mlvae_artree import LatentSpace, starter

from .corpora import Corpora, print_table, split, write
from .judges import columns, repeating, topic_figures
from .runs import Bench, Figures, evaluate, main

_LETTERS = re.compile(r"[^\W\d_]+")
SIZES = {"vocab_size": 3000, "embedding_size": 96, "hidden_size": 128, "plan_size": 64, "encoder_size": 64}
SMALL = " ".join(f"--set {name}={size}" for name, size in SIZES.items())  # so that a row takes minutes on one core
REVIEWS, ABSTRACTS = 10_000, 12_000  # that the small models train on
WRITTEN = 500
LATENT = {
    "word_perplexity": "Word perplexity",
    "kl": "KL",
    "layer_kl": "By layer",
    "mutual_information": "Mutual information",
    "layer_active_units": "Active units",
    "reconstruction": "Reconstruction",
    "reconstruction_with_shuffled_codes": "With shuffled codes",
}
SAMPLES = {
    "bleu_2": "BLEU-2",
    "bleu_4": "BLEU-4",
    "self_bleu_4": "Self-BLEU-4",
    "unique_4grams": "Unique 4-grams",
    "entropy_4grams": "Entropy",
}


def trained(bench: Bench, name: str, corpus: Path, options: str, scoring: str) -> Figures:
    return bench.trained("mlvae", name, corpus, options, lambda model: evaluate("mlvae", corpus, model, scoring))


def first_test_rows(bench: Bench, corpus: str, count: int) -> Path:
    return write(bench.work / f"{corpus}-{count}.jsonl", split(bench.data, corpus, "test")[:count])


def abstracts(bench: Bench) -> None:
    """The starter is ml-VAE-D with the defaults."""
    model, texts = starter("abstracts"), first_test_rows(bench, "arxiv-2025", 200)
    print_table(
        "arxiv-2025", LATENT, {"starter": bench.kept("abstracts", lambda: evaluate("mlvae", texts, model, "-n 0"))}
    )
    topics = bench.kept("topics", lambda: topic_figures(LatentSpace.from_pretrained(model), bench.data, 1000))
    print_table(
        "arxiv-2025", {"probe": "Probe", "kept": "Topic kept", "real": "Judge on real text"}, {"starter": topics}
    )


def writing_figures(texts: list[str], known: set[str]) -> Figures:
    """A word is invented if no training text has it, in any case."""
    openings = Counter(tuple(text.split()[:2]) for text in texts)
    return {
        "opening": max(openings.values()) / len(texts),
        "invented": mean(float(not known.issuperset(_LETTERS.findall(text.lower()))) for text in texts),
        "repeating": repeating(texts),
    }


def writing_rows(
    model: str | Path, data: Corpora, corpus: str = "arxiv-2025", name: str = "test"
) -> dict[str, Figures]:
    known = {word for row in split(data, corpus, "train") for word in _LETTERS.findall(row["text"].lower())}
    space = LatentSpace.from_pretrained(model)
    plain = LatentSpace.from_pretrained(model, known_words=False, paragraph_ban=0)
    codes = space.encode(real := columns(split(data, corpus, name)[:WRITTEN])[0])
    kinds = {
        "Samples": space.sample(WRITTEN, seed=0),
        "Samples without `known_words` and `paragraph_ban`": plain.sample(WRITTEN, seed=0),
        "Decoded, with a seed for each": space.decode(codes, seed=range(len(codes))),
        "Decoded, with one seed": space.decode(codes),
        "Real texts": real,
    }
    return {kind: writing_figures(texts, known) for kind, texts in kinds.items()}


def writing(bench: Bench) -> None:
    headings = {"opening": "Commonest opening", "invented": "With an unknown word", "repeating": "Repeat a 4-gram"}
    for name in ("abstracts", "abstracts-outlined"):
        print_table(
            name, headings, bench.kept(f"{name}.writing", lambda own=name: writing_rows(starter(own), bench.data))
        )


def small_review_model(bench: Bench, name: str, options: str, epochs: int) -> Figures:
    corpus = bench.part("yelp-restaurants", "small", lambda rows: rows[:REVIEWS], test=1000)
    return trained(bench, name, corpus, f"{SMALL} --epochs {epochs} {options}", f"-n {WRITTEN}")


def trade_off(bench: Bench) -> None:
    rows = {
        str(weight): small_review_model(bench, f"weight-{weight}", f"--set kl_weight={weight}", epochs=1)
        for weight in (0.3, 1, 2)
    }
    print_table("kl_weight", {key: LATENT[key] for key in ("kl", "reconstruction", "word_perplexity")} | SAMPLES, rows)


def titles(bench: Bench) -> None:
    corpus, options = bench.part("arxiv-2025", "small", lambda rows: rows[:ABSTRACTS], test=500), f"{SMALL} --epochs 1"
    test, given = split(bench.data, "arxiv-2025", "test")[:500], "--condition-column title"
    others = random.Random(0).sample(test, len(test))
    mixed = [row | {"title": other["title"]} for row, other in zip(test, others, strict=True)]
    shuffled = write(bench.work / "shuffled-titles.jsonl", mixed)
    rows = {
        "ml-vae-d, given the title": trained(bench, "titles", corpus, f"{options} {given}", f"-n 0 {given}"),
        "given another's title": bench.kept(
            "shuffled-titles", lambda: evaluate("mlvae", shuffled, bench.work / "titles", f"-n 0 {given}")
        ),
        "ml-lm": trained(bench, "no-titles", corpus, f"{options} --variant ml-lm", "-n 0"),
    }
    print_table("arxiv-2025", {key: LATENT[key] for key in ("word_perplexity", "kl")}, rows)


PARTS = {"abstracts": abstracts, "writing": writing, "trade-off": trade_off, "titles": titles}

if __name__ == "__main__":
    main(__doc__, PARTS)
