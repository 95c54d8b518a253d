"""Train ml-VAE and its rivals with `mlvae train`, and score what they predict, encode and write on the test splits."""

import random
from pathlib import Path

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.metrics.bleu import Bleu, SelfBleu
from hf_mlvae_artree.metrics.diversity import Diversity

from .corpora import print_header, print_row, split, write
from .judges import columns, judge, topic_figures
from .runs import Bench, Figures, evaluate, main

VARIANTS = ("ml-vae-d", "flat-lm", "ml-vae-s", "flat-vae", "ml-lm", "aae", "arae")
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


def print_table(title: str, headings: dict[str, str], rows: dict[str, Figures]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(cell, value))
        return f"{value:.{3 if 0 <= value <= 1 else 1}f}" if isinstance(value, float) else str(value)

    print_header(title, *headings.values())
    for name, figures in rows.items():
        print_row(name, *(cell(figures.get(key, "")) for key in headings))


def trained(bench: Bench, name: str, corpus: Path, options: str, scoring: str) -> Figures:
    return bench.trained("mlvae", name, corpus, options, lambda model: evaluate("mlvae", corpus, model, scoring))


def first_test_rows(bench: Bench, corpus: str, count: int) -> Path:
    return write(bench.work / f"{corpus}-{count}.jsonl", split(bench.data, corpus, "test")[:count])


def abstracts(bench: Bench) -> None:
    """The starter is ml-VAE-D with the defaults."""
    model, texts = starter("abstracts"), first_test_rows(bench, "arxiv", 200)
    print_table("arxiv", LATENT, {"starter": bench.kept("abstracts", lambda: evaluate("mlvae", texts, model, "-n 0"))})
    topics = bench.kept("topics", lambda: topic_figures(LatentSpace.from_pretrained(model), bench.data, 1000))
    print_table("arxiv", {"probe": "Probe", "kept": "Topic kept", "real": "Judge on real text"}, {"starter": topics})


def reviews(bench: Bench) -> None:
    corpus = bench.part("yelp", "all", lambda rows: rows, test=300)
    print_table("yelp", LATENT, {"defaults": trained(bench, "yelp", corpus, "--epochs 0.3", "-n 0")})
    rows = bench.kept("transfer", lambda: transfer(bench, LatentSpace.from_pretrained(bench.work / "yelp")))
    print_table("Strength", {"positive": "Judged positive", "own": "Similarity", "other": "To another review"}, rows)


def transfer(bench: Bench, space: LatentSpace) -> dict[str, Figures]:
    """Negative reviews, moved toward the positive ones. Content is the cosine of tf-idf vectors with the original."""
    train, test = ([r for r in split(bench.data, "yelp", s) if r["label"] != "neutral"] for s in ("train", "test"))
    reader = judge(train)

    def texts(rows: list[Figures], label: str) -> list[str]:
        return [row["text"] for row in rows if row["label"] == label]

    def positive(written: list[str]) -> float:
        return float((reader.predict(written) == "positive").mean())

    direction = space.attribute(texts(train, "positive")[:3000], texts(train, "negative")[:3000])
    sources = texts(test, "negative")
    rows = {f"real {label} reviews": {"positive": positive(texts(test, label))} for label in ("negative", "positive")}
    for strength in (-2, -1, 0, 1, 2):
        written = space.transfer(sources, direction, strength)
        similarity = (reader[0].transform(written) @ reader[0].transform(sources).T).toarray()
        rows[str(strength)] = {"positive": positive(written), "own": similarity.diagonal().mean()}
        rows[str(strength)]["other"] = similarity.diagonal(1).mean()
    return rows


def small_review_model(bench: Bench, name: str, options: str, epochs: int) -> Figures:
    corpus = bench.part("yelp", "small", lambda rows: rows[:REVIEWS], test=1000)
    return trained(bench, name, corpus, f"{SMALL} --epochs {epochs} {options}", f"-n {WRITTEN}")


def variants(bench: Bench) -> None:
    rows = {name: small_review_model(bench, name, f"--variant {name}", epochs=3) for name in VARIANTS}
    real, references = (columns(split(bench.data, "yelp", name))[0] for name in ("validation", "test"))
    rows["real text"] = Bleu().compute(predictions=real[:WRITTEN], against=references[:1000])
    for metric in (SelfBleu(), Diversity()):
        rows["real text"] |= metric.compute(predictions=real[:WRITTEN])
    headings = {key: LATENT[key] for key in ("word_perplexity", "kl", "mutual_information", "layer_active_units")}
    print_table("yelp", headings | SAMPLES, rows)


def trade_off(bench: Bench) -> None:
    rows = {
        str(weight): small_review_model(bench, f"weight-{weight}", f"--set kl_weight={weight}", epochs=1)
        for weight in (0.3, 1, 2)
    }
    print_table("kl_weight", {key: LATENT[key] for key in ("kl", "reconstruction", "word_perplexity")} | SAMPLES, rows)


def titles(bench: Bench) -> None:
    corpus, options = bench.part("arxiv", "small", lambda rows: rows[:ABSTRACTS], test=500), f"{SMALL} --epochs 1"
    test, given = split(bench.data, "arxiv", "test")[:500], "--condition-column title"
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
    print_table("arxiv", {key: LATENT[key] for key in ("word_perplexity", "kl")}, rows)


PARTS = {"abstracts": abstracts, "reviews": reviews, "variants": variants, "trade-off": trade_off, "titles": titles}

if __name__ == "__main__":
    main(__doc__, PARTS)
