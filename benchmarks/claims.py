"""Put the ml-VAE paper's claims to the test: small models of each variant, on the same abstracts, with no aids."""

import random
from pathlib import Path

import numpy as np

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.configuration.decoding import DECODING_RULES
from hf_mlvae_artree.generation.sentences import sentence_spans
from hf_mlvae_artree.metrics.bleu import Bleu, SelfBleu
from hf_mlvae_artree.metrics.ngrams import ngrams, words

from .corpora import Corpora, print_table, split
from .judges import columns, meanings
from .runs import Bench, Figures, main

SIZES = {"embedding_size": 128, "hidden_size": 256, "plan_size": 128, "encoder_size": 128}
SMALL = " ".join(f"--set {name}={size}" for name, size in SIZES.items()) + " --max-steps 900"
VARIANTS = {name: f"--variant {name}" for name in ("flat-lm", "ml-lm", "flat-vae", "ml-vae-s", "ml-vae-d", "ml-vae-p")}
VARIANTS["paper"] = "--preset paper"
NO_AIDS = dict.fromkeys(DECODING_RULES, 0)
TEXTS = 300  # that are scored, and that are written
HEADINGS = {
    "word_perplexity": "Word perplexity",
    "kl": "KL",
    "repeated": "Repeated 4-grams",
    "coherence": "Coherence",
    "coherence_error": "±",
    "order": "From order",
    "bleu_2": "BLEU-2",
    "self_bleu_4": "Self-BLEU-4",
    "length": "Words",
    "minutes": "Minutes",
}


def small_model(bench: Bench, name: str, options: str) -> tuple[Path, Figures]:
    """The labels are left out, since only some variants could learn from them."""
    corpus = bench.part("arxiv", "unlabelled", lambda rows: [{"text": row["text"]} for row in rows])
    return bench.model("mlvae", f"small-{name}", corpus, f"{SMALL} {options}")


def sentences_of(space: LatentSpace, text: str) -> list[str]:
    return [
        text[start:end]
        for start, end in sentence_spans(space.tokenizer, space.model.config.sentence_end_token_ids, text)
    ]


def in_sentences(texts: list[str]) -> list[list[str]]:
    space = LatentSpace.from_pretrained(starter("abstracts"))
    return [sentences_of(space, text) for text in texts]


def text_figures(paragraphs: list[list[str]], references: list[str]) -> Figures:
    """Coherence is the cosine of neighbouring sentences. "order" is its lead over that of any two in the text."""
    texts, long = list(map(" ".join, paragraphs)), [own for own in paragraphs if len(own) > 1]
    vectors = np.split(meanings([one for own in long for one in own]), np.cumsum(list(map(len, long)))[:-1])
    near = np.array([(own @ own.T).diagonal(1).mean() for own in vectors])
    anywhere = np.array([(own @ own.T)[np.triu_indices(len(own), 1)].mean() for own in vectors])
    runs = [list(ngrams(words(text), 4)) for text in texts]
    return {
        "repeated": 1 - sum(len(set(own)) for own in runs) / sum(map(len, runs)),
        "coherence": float(near.mean()),
        "coherence_error": float(near.std() / np.sqrt(len(near))),
        "order": float((near - anywhere).mean()),
        "length": float(np.mean([len(text.split()) for text in texts])),
        **Bleu().compute(predictions=texts, against=references),
        **SelfBleu().compute(predictions=texts),
    }


def model_figures(model: str | Path, data: Corpora) -> Figures:
    space, test = LatentSpace.from_pretrained(model, **NO_AIDS), columns(split(data, "arxiv", "test"))[0]
    written = in_sentences(space.sample(TEXTS, seed=0))
    return space.evaluate(test[:TEXTS], samples=5, n=0) | text_figures(written, test[:1000])


def real_figures(data: Corpora) -> dict[str, Figures]:
    test, chance = columns(split(data, "arxiv", "test"))[0], random.Random(0)
    real = in_sentences(test[-TEXTS:])
    pool = chance.sample(every := [one for own in real for one in own], len(every))
    kinds = {
        "Real abstracts": real,
        "Their sentences shuffled": [chance.sample(own, len(own)) for own in real],
        "Sentences from any abstract": [[pool.pop() for _ in own] for own in real],
    }
    return {kind: text_figures(paragraphs, test[: min(1000, len(test) - TEXTS)]) for kind, paragraphs in kinds.items()}


def variants(bench: Bench) -> None:
    rows = {}
    for name, options in VARIANTS.items():
        folder, figures = small_model(bench, name, options)
        rows[name] = figures | bench.kept(folder.name, lambda own=folder: model_figures(own, bench.data), options)
    print_table("arxiv", HEADINGS, rows | bench.kept("real-abstracts", lambda: real_figures(bench.data)))


if __name__ == "__main__":
    main(__doc__, {"variants": variants})
