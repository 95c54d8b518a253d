"""The ml-VAE paper's tables, with its figures beside ours. No model here sees a label."""

import json
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_val_score

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.configuration.decoding import DECODING_RULES
from hf_mlvae_artree.generation.sentences import sentence_spans
from hf_mlvae_artree.metrics.bleu import Bleu, SelfBleu
from hf_mlvae_artree.metrics.diversity import Diversity
from hf_mlvae_artree.saved.model_files import RECORD

from .corpora import SPLITS, Corpora, print_table, split, write
from .judges import columns, judge
from .runs import Bench, Figures, main, run

MINUTES = 25  # for each model
ONE_EPOCH = "--epochs 1"  # for rows that are to take the same steps, however dear those are
SENTENCES = 3  # of each review, which is about the paper's 42 tokens. A cut by words would make their number telling.
SCORED, WRITTEN, PROMPTED = 2000, 1000, 500  # texts
PROMPT = 12  # tokens
SIZES = {"vocab_size": 4000, "embedding_size": 128, "hidden_size": 256, "plan_size": 128, "encoder_size": 128}
SMALL = " ".join(f"--set {name}={size}" for name, size in SIZES.items())
PAPER = "--preset paper"
MODELS = {  # Tables share a model, which is trained again if they spell its options differently.
    "flat-lm": f"{PAPER} --variant flat-lm",
    "flat-vae": f"{PAPER} --variant flat-vae",
    "ml-lm": f"{PAPER} --variant ml-lm",
    "ml-lm-carry": f"{PAPER} --variant ml-lm --set carry_state=true",
    "ml-vae-s": f"{PAPER} --variant ml-vae-s",
    "ml-vae-d": PAPER,
    "aae": f"{PAPER} --variant aae",
    "arae": f"{PAPER} --variant arae",
    "default": "",
}
REMEDIES = {  # against collapse
    "cycles": "--set kl_cycles=4",
    "remedies": "--set kl_cycles=4 --set learning_rate=0.001 --set encoder_steps=5",
}
ADDITIONS = {
    "all": "",
    "no-bow": "--set bow_weight=0",
    "no-topic-steps": "--set topic_steps=0",
    "no-free-bits": "--set free_bits=0",
    "no-plan-skip": "--set plan_skip=false",
    "no-prefixes": "--set prefix_rate=0",
    "with-mean-path": "--set mean_path=true",
}
THEIRS = {  # on Yelp
    "flat-lm": {"their_perplexity": 48.0},
    "flat-vae": {"their_perplexity": 49.2, "their_kl": 0.01, "their_bleu": 0.515, "their_self_bleu": 0.617},
    "ml-lm": {"their_perplexity": 47.9},
    "ml-vae-s": {"their_perplexity": 46.6, "their_kl": 3.6, "their_bleu": 0.531, "their_self_bleu": 0.591},
    "ml-vae-d": {
        "their_perplexity": 45.8,
        "their_kl": 6.8,
        "their_bleu": 0.549,
        "their_self_bleu": 0.579,
        "their_turned": 0.834,
    },
    "aae": {"their_bleu": 0.383, "their_self_bleu": 0.483},
    "arae": {"their_bleu": 0.350, "their_self_bleu": 0.402},
}
BOUNDS = {
    "bound": "Bound",
    "kl": "KL",
    "their_kl": "The paper's",
    "top_kl": "KL of the top layer",
    "token_perplexity": "Perplexity",
    "their_perplexity": "The paper's",
    "shuffled": "Cost of another's code",
    "prompted": "Cost of a prompt's code",
    "stars": "Stars from the code",
    "length": "Length from the code",
    "steps": "Steps",
    "minutes": "Minutes",
}
SAMPLES = {
    "bleu_4": "BLEU-4",
    "their_bleu": "The paper's",
    "self_bleu_4": "Self-BLEU-4",
    "their_self_bleu": "The paper's",
    "unique_4grams": "Unique 4-grams",
    "entropy_4grams": "Entropy",
}
TURNED = {"unmoved": "Decoded as positive", "turned": "With the attribute vector", "their_turned": "The paper's"}


def sentences_of(space: LatentSpace, text: str) -> list[str]:
    return [
        text[start:end]
        for start, end in sentence_spans(space.tokenizer, space.model.config.sentence_end_token_ids, text)
    ]


@cache
def openings(data: Corpora, name: str) -> list[Figures]:
    """Return one split of the reviews, each cut to its first sentences."""
    space = LatentSpace.from_pretrained(starter("abstracts"))  # for its tokenizer
    rows = split(data, "yelp-restaurants", name)
    return [row | {"text": " ".join(sentences_of(space, row["text"])[:SENTENCES])} for row in rows]


def unlabelled(folder: Path, rows_of: Callable[[str], list[Figures]]) -> Path:
    for name in SPLITS:
        write(
            folder / f"{name}.jsonl",
            [{key: row[key] for key in ("text", "title") if key in row} for row in rows_of(name)],
        )
    return folder


def trained(bench: Bench, name: str, corpus: Path, options: str) -> tuple[Path, Figures]:
    """A row gets the whole time unless its `options` end it sooner, and keeps its best checkpoint on validation."""
    folder, figures = bench.model(
        "mlvae", name, corpus, f"{SMALL} --epochs 20 --max-minutes {bench.minutes or MINUTES} {options}"
    )
    return folder, figures | {"steps": json.loads((folder / RECORD).read_text())["step"]}


def review_table(bench: Bench, rows: dict[str, str], measure: Callable[[LatentSpace], Figures], kind: str) -> Figures:
    corpus, table = unlabelled(bench.work / "openings.data", partial(openings, bench.data)), {}
    for name, options in bench.chosen(rows).items():
        folder, figures = trained(bench, f"openings-{name}", corpus, options)
        measured = bench.kept(
            f"{folder.name}.{kind}", lambda own=folder: measure(LatentSpace.from_pretrained(own)), [options, figures]
        )
        table[f"`{name}`"] = figures | measured | THEIRS.get(name, {})
    return table


def bound_figures(space: LatentSpace, rows: list[Figures]) -> Figures:
    """With one sample the perplexity is the ELBO's, as in the paper.

    What the code carries is read by a linear probe, from a sample of it, as the decoder gets. The stars are scored by
    the mean recall of their classes, and the length by the share of its variance.
    """
    texts = [row["text"] for row in rows[:SCORED]]
    figures = space.evaluate(texts, samples=1, n=0)
    if "elbo" not in figures:
        tokens = sum(len(ids) - 1 for ids in space.tokenizer(texts, truncation=True)["input_ids"])
        return figures | {"bound": float(np.log(figures["token_perplexity"])) * tokens / len(texts)}
    inputs = space.tokenizer(texts, truncation=True, padding=True, return_tensors="pt")
    with torch.no_grad():
        posterior = space.model.model.posterior(inputs["input_ids"].to(space.model.device))
    noise = torch.randn(posterior.mean.shape, generator=torch.Generator().manual_seed(0))
    codes = posterior.draw(noise.to(posterior.mean))[:, 0].cpu().numpy()
    stars, probe = (
        [row.get("stars", row["label"]) for row in rows[:SCORED]],
        LogisticRegression(class_weight="balanced"),
    )
    return figures | {
        "bound": -figures["elbo"],
        "shuffled": figures["reconstruction_with_shuffled_codes"] - figures["reconstruction"],
        "top_kl": figures["layer_kl"][-1],
        "prompted": prompt_cost(space, inputs["input_ids"][:PROMPTED].to(space.model.device)),
        "stars": cross_val_score(probe, codes, stars, scoring="balanced_accuracy").mean(),
        "length": cross_val_score(RidgeCV(), codes, [len(text.split()) for text in texts]).mean(),
    }


@torch.no_grad()
def prompt_cost(space: LatentSpace, ids: torch.Tensor) -> float:
    """Return the nats that a text loses when its code is read from its first tokens alone."""
    labels = ids.masked_fill(ids == space.tokenizer.pad_token_id, -100)
    codes = (space.model.model.posterior(read).mean[:, 0] for read in (ids[:, :PROMPT], ids))
    from_start, from_all = (space.model(ids, labels=labels, latent=own, output_logits=False) for own in codes)
    return (from_start.reconstruction - from_all.reconstruction).mean().item()


def greedy(space: LatentSpace) -> LatentSpace:
    """Return the model with the paper's way to decode."""
    return LatentSpace(space.model, space.tokenizer, temperature=0, **dict.fromkeys(DECODING_RULES, 0))


def sample_figures(space: LatentSpace, data: Corpora) -> Figures:
    return greedy(space).evaluate(columns(openings(data, "test"))[0][:WRITTEN], samples=1, n=WRITTEN)


def attribute_figures(space: LatentSpace, data: Corpora) -> Figures:
    """The attribute vector leads from the first label, in sorted order, to the last.

    A model that ignores its code may always write praise, so the texts are also decoded without the vector.
    """
    train, test = openings(data, "train"), openings(data, "test")
    negative, *_, positive = sorted({row["label"] for row in train})
    polar = [row for row in train if row["label"] in (negative, positive)]
    ends = ([row["text"] for row in polar if row["label"] == label][:SCORED] for label in (positive, negative))
    texts = [row["text"] for row in test if row["label"] == negative][:WRITTEN]
    move, reader = partial(greedy(space).transfer, texts, space.attribute(*ends)), judge(polar)
    strengths = {"unmoved": 0.0, "turned": 1.0}
    return {name: float(np.mean(reader.predict(move(strength)) == positive)) for name, strength in strengths.items()}


def print_bounds(bench: Bench, title: str, rows: dict[str, str], name: str) -> None:
    measure = partial(bound_figures, rows=openings(bench.data, name))
    print_table(f"{title}, on the {name} split", BOUNDS, review_table(bench, rows, measure, name))


def models(*names: str) -> dict[str, str]:
    return {name: MODELS[name] for name in names}


def bounds(bench: Bench) -> None:
    rows = models("flat-lm", "flat-vae", "ml-lm", "ml-lm-carry", "ml-vae-s", "ml-vae-d", "default")
    print_bounds(bench, "Reviews", rows, "test")


def collapse(bench: Bench) -> None:
    """The flat VAE gets the same care as the paper's model."""
    rows = models("ml-vae-d")
    for variant in ("ml-vae-d", "flat-vae"):
        rows |= {f"{variant}-{name}": f"{MODELS[variant]} {options}" for name, options in REMEDIES.items()}
    print_bounds(bench, "Against collapse", rows, "validation")


def additions(bench: Bench) -> None:
    rows = {name: f"{ONE_EPOCH} {options}" for name, options in ADDITIONS.items()}
    print_bounds(bench, "Our additions", rows, "validation")


def samples(bench: Bench) -> None:
    rows = models("flat-vae", "ml-vae-s", "ml-vae-d", "aae", "arae", "default")
    table = review_table(bench, rows, partial(sample_figures, data=bench.data), "samples")
    references = columns(openings(bench.data, "test"))[0][:WRITTEN]
    real = columns(openings(bench.data, "validation"))[0][:WRITTEN]
    figures = Bleu().compute(predictions=real, against=references) | SelfBleu().compute(predictions=real)
    print_table("Samples", SAMPLES, table | {"Real texts": figures | Diversity().compute(predictions=real)})


def attribute(bench: Bench) -> None:
    rows = models("ml-vae-d", "default")
    table = review_table(bench, rows, partial(attribute_figures, data=bench.data), "attribute")
    print_table("Negative reviews", TURNED, table)


def titles(bench: Bench) -> None:
    corpus = unlabelled(bench.work / "abstracts.data", partial(split, bench.data, "arxiv-2025"))
    test, given = split(bench.data, "arxiv-2025", "test")[:WRITTEN], "--condition-column title"
    options = {"ml-lm": f"{PAPER} --variant ml-lm", "ml-vae-d": f"{PAPER} {given}", "default": given}
    theirs = {"ml-lm": {"their_perplexity": 58.1}, "ml-vae-d": {"their_perplexity": 55.7, "their_kl": 2.6}}

    def measure(folder: Path) -> Figures:
        space, own_titles = LatentSpace.from_pretrained(folder), [row["title"] for row in test]
        if not space.model.config.conditional:
            return space.evaluate(columns(test)[0], n=0)
        others = random.Random(0).sample(own_titles, len(own_titles))
        shuffled = space.evaluate(columns(test)[0], others, samples=1, n=0)["token_perplexity"]
        return space.evaluate(columns(test)[0], own_titles, samples=1, n=0) | {"other_title": shuffled}

    table = {}
    for name, own in bench.chosen(options).items():
        folder, figures = trained(bench, f"titles-{name}", corpus, f"{ONE_EPOCH} {own}")
        table[f"`{name}`"] = figures | bench.kept(folder.name, partial(measure, folder), figures) | theirs.get(name, {})
    shown = ("kl", "their_kl", "token_perplexity", "their_perplexity", "steps", "minutes")
    print_table("Title to abstract", {key: BOUNDS[key] for key in shown} | {"other_title": "With another title"}, table)


def draw_map(bench: Bench) -> None:
    """The starter was trained with `label_weight=0`, so the colours played no part in its codes."""
    path = bench.work / "map.png"
    run("mlvae", "plot", bench.data / "arxiv-2025", "--split", "test", "-m", "abstracts", "-o", path, "--overwrite")
    print(f"\nThe map is {path}.")


PARTS = {
    "bounds": bounds,
    "collapse": collapse,
    "additions": additions,
    "samples": samples,
    "attribute": attribute,
    "titles": titles,
    "map": draw_map,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
