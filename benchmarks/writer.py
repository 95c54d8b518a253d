"""Decode test abstracts with and without a writer, and time it. The judges are distilgpt2 and MiniLM."""

import time
from collections.abc import Callable
from functools import partial

import torch

from hf_mlvae_artree import LatentSpace

from .claims import sentences_of, text_figures
from .corpora import Corpora, print_table, split
from .judges import columns, judge, meanings, perplexity
from .runs import Bench, Figures, main

WRITER = "HuggingFaceTB/SmolLM2-135M"
TEXTS, SHOWN, TIMED = 100, 10, 3
HEADINGS = {
    "perplexity": "Perplexity",
    "coherence": "Coherence",
    "repeated": "Repeated 4-grams",
    "nearness": "Nearness",
    "kept": "Topic kept",
    "length": "Words",
}


def quality(space: LatentSpace, written: list[str], real: list[str]) -> Figures:
    """Nearness is the cosine of a written text to the one that was encoded."""
    nearness = float((meanings(written) * meanings(real)).sum(1).mean())
    found = text_figures([sentences_of(space, text) for text in written], real)
    return found | {"perplexity": perplexity(written), "nearness": nearness, "texts": written[:SHOWN]}


def seconds_a_token(space: LatentSpace, write: Callable[[], object]) -> float:
    """Processor time for each call of the writer."""
    calls = []
    with space.writer.model.register_forward_hook(lambda *_: calls.append(None)):
        start = time.process_time()
        write()
    return (time.process_time() - start) / len(calls)


def times(space: LatentSpace, real: list[str]) -> Figures:
    """One text at a time, in turn with the writer's own `generate` after a prompt of 40 tokens."""
    model, tokenizer = space.writer
    space.sample(sentences=1)  # which maps the two vocabularies, once
    steered = alone = 0.0
    for text in real:
        steered += seconds_a_token(space, partial(space.decode, space.encode(text), sentences=3))
        prompt = torch.tensor([tokenizer.encode(text)[:40]], device=model.device)
        settings = {"min_new_tokens": 80, "max_new_tokens": 80, "do_sample": True, "pad_token_id": 0}
        alone += seconds_a_token(space, partial(model.generate, prompt, attention_mask=prompt >= 0, **settings))
    return {"steered": 1000 * steered / len(real), "alone": 1000 * alone / len(real), "ratio": steered / alone}


def figures(model: str, data: Corpora, name: str = "test") -> dict[str, Figures]:
    (real, labels), reader = (
        columns(split(data, "arxiv-2025", name)[:TEXTS]),
        judge(split(data, "arxiv-2025", "train")[:10_000]),
    )
    own, steered = LatentSpace.from_pretrained(model), LatentSpace.from_pretrained(model, writer=WRITER)
    codes, seeds = own.encode(real), range(len(real))
    kinds = {"With the writer": steered.decode(codes, seed=seeds), "Without": own.decode(codes, seed=seeds)}
    rows = {
        kind: quality(own, written, real) | {"kept": reader.score(written, labels)}
        for kind, written in (kinds | {"Real abstracts": real}).items()
    }
    return {"rows": rows, "times": times(steered, real[:TIMED])}


def abstracts(bench: Bench) -> None:
    found = bench.kept("writer", lambda: figures("abstracts", bench.data))
    rows = found["rows"]
    print_table(f"{TEXTS} abstracts", HEADINGS, rows)
    print(
        f"Nearness beside that with no writer: {rows['With the writer']['nearness'] / rows['Without']['nearness']:.0%}"
    )
    headings = {"steered": "Steered, ms", "alone": "The writer alone, ms", "ratio": "Ratio"}
    print_table("Time for each token", headings, {WRITER: found["times"]})
    for text in rows["With the writer"]["texts"]:
        print(f"- {text}")


if __name__ == "__main__":
    main(__doc__, {"abstracts": abstracts})
