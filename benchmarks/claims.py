"""Put the ml-VAE paper's claims to the test: small models of each variant, on the same texts, with no aids."""

import random
from functools import partial
from pathlib import Path

import numpy as np
import torch

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.configuration.decoding import DECODING_RULES
from hf_mlvae_artree.generation.sentences import sentence_spans
from hf_mlvae_artree.metrics.bleu import Bleu, SelfBleu
from hf_mlvae_artree.metrics.ngrams import ngrams, words

from .corpora import Corpora, print_table, split
from .judges import columns, meanings
from .runs import Bench, Figures, main

SIZES = {"embedding_size": 128, "hidden_size": 256, "plan_size": 128, "encoder_size": 128}
SMALL = " ".join(f"--set {name}={size}" for name, size in SIZES.items())
VARIANTS = {name: f"--variant {name}" for name in ("flat-lm", "ml-lm", "flat-vae", "ml-vae-s", "ml-vae-d", "ml-vae-p")}
VARIANTS |= {"aae": "--variant aae", "arae": "--variant arae", "paper": "--preset paper"}
STORY_STEPS = 1500
NO_AIDS = dict.fromkeys(DECODING_RULES, 0)
TEXTS = 300  # that are scored, and that are written
HEADINGS = {
    "word_perplexity": "Word perplexity",
    "kl": "KL",
    "repeated": "Repeated 4-grams",
    "coherence": "Coherence",
    "coherence_error": "±",
    "order": "From order",
    "prefers": "Prefers the true order",
    "bleu_2": "BLEU-2",
    "self_bleu_4": "Self-BLEU-4",
    "length": "Words",
    "minutes": "Minutes",
}


def small_model(bench: Bench, name: str, options: str) -> tuple[Path, Figures]:
    """The labels are left out, since only some variants could learn from them."""
    corpus = bench.part("arxiv-2025", "unlabelled", lambda rows: [{"text": row["text"]} for row in rows])
    return bench.model("mlvae", f"small-{name}", corpus, f"{SMALL} --max-steps 900 {options}")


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


@torch.no_grad()
def prefers_true_order(space: LatentSpace, texts: list[str]) -> float:
    """The share of texts that have a better bound than their sentences in another order."""
    chance, pairs = random.Random(0), []
    for own in (sentences_of(space, text) for text in texts):
        if (shuffled := chance.sample(own, len(own))) != own:
            pairs += [" ".join(map(str.strip, order)) for order in (own, shuffled)]
    inputs = space.tokenizer(pairs, padding=True, return_tensors="pt")
    output = space.model(
        **inputs, labels=inputs.input_ids.masked_fill(inputs.attention_mask == 0, -100), output_logits=False
    )
    true, other = (output.reconstruction + (0 if output.kl is None else output.kl)).view(-1, 2).T
    return (true < other).float().mean().item()


def model_figures(model: str | Path, data: Corpora, corpus: str = "arxiv-2025") -> Figures:
    space, test = LatentSpace.from_pretrained(model, **NO_AIDS), columns(split(data, corpus, "test"))[0]
    written = space.sample(TEXTS, seed=0)
    figures = space.evaluate(test[:TEXTS], samples=5, n=0) | text_figures(in_sentences(written), test[:1000])
    return (
        figures
        | {"texts": written[:10]}
        | ({"prefers": prefers_true_order(space, test[:1000])} if corpus == "stories" else {})
    )


def real_figures(data: Corpora, corpus: str = "arxiv-2025") -> dict[str, Figures]:
    test, chance = columns(split(data, corpus, "test"))[0], random.Random(0)
    real = in_sentences(test[-TEXTS:])
    pool = chance.sample(every := [one for own in real for one in own], len(every))
    kinds = {
        "Real texts": real,
        "Their sentences shuffled": [chance.sample(own, len(own)) for own in real],
        "Sentences from any text": [[pool.pop() for _ in own] for own in real],
    }
    return {kind: text_figures(paragraphs, test[: min(1000, len(test) - TEXTS)]) for kind, paragraphs in kinds.items()}


def report(corpus: str, rows: dict[str, Figures], bench: Bench) -> None:
    real = bench.kept(f"real-{corpus}", lambda: real_figures(bench.data, corpus))
    print_table(corpus, HEADINGS, {f"`{name}`": figures for name, figures in rows.items()} | real)
    print("", *(f"- {name}: {text}" for name, figures in rows.items() for text in figures["texts"]), sep="\n")


def abstracts(bench: Bench) -> None:
    rows = {}
    for name, options in VARIANTS.items():
        folder, figures = small_model(bench, name, options)
        rows[name] = figures | bench.kept(folder.name, partial(model_figures, folder, bench.data), options)
    report("arxiv-2025", rows, bench)


def stories(bench: Bench) -> None:
    """Five short sentences, whose order matters."""
    corpus, score = bench.data / "stories", partial(model_figures, data=bench.data, corpus="stories")
    options = {name: f"{SMALL} --max-steps {STORY_STEPS} {own}" for name, own in VARIANTS.items()}
    rows = {name: bench.trained("mlvae", f"stories-{name}", corpus, own, score) for name, own in options.items()}
    report("stories", rows, bench)


if __name__ == "__main__":
    main(__doc__, {"abstracts": abstracts, "stories": stories})
