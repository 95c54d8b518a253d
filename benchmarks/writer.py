"""Write with and without a writer, beside that writer alone after a prompt. The judges are distilgpt2 and MiniLM."""

from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import pipeline

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.generation.sentences import sentence_spans
from hf_mlvae_artree.metrics.ngrams import ngrams, words

from .corpora import Corpora, print_table, split, texts_of
from .judges import meanings, perplexity
from .runs import Bench, Figures, main

WRITER = "HuggingFaceTB/SmolLM2-135M"
ABSTRACTS, REVIEWS, PROMPTED = 32, 16, 16  # texts that are written. The prompted model, which is slow, gets the first.
PROMPTED_TOKENS = 140
SHOWN = 5
PAIRS, STEPS = 4, 5  # of `interpolate`
# As `LatentSpace` samples with a writer, so that neither side gains by being cooler.
SAMPLING = {"do_sample": True, "temperature": 0.49, "top_k": 50, "no_repeat_ngram_size": 4}
HEADINGS = {
    "texts": "Texts",
    "perplexity": "Perplexity",
    "coherence": "Coherence",
    "repeated": "Repeated 4-grams",
    "nearness": "Nearness",
}


@cache
def _starter() -> LatentSpace:
    return LatentSpace.from_pretrained("abstracts")


@cache
def _language_model() -> Any:
    write = pipeline("text-generation", WRITER, device="cpu", dtype=torch.float32)
    write.tokenizer.pad_token, write.tokenizer.padding_side = write.tokenizer.eos_token, "left"
    return write


def sentences_of(text: str) -> list[str]:
    spans = sentence_spans(_starter().tokenizer, _starter().model.config.sentence_end_token_ids, text)
    return [text[start:end] for start, end in spans]


def prompted(examples: list[list[str]], tokens: int = PROMPTED_TOKENS) -> list[str]:
    """What the language model writes on the next line after each list of real texts, without an unfinished end."""
    write = _language_model()
    prompts = ["".join(f"Text: {' '.join(text.split())}\n" for text in own) + "Text:" for own in examples]
    ends = [write.tokenizer.eos_token_id, *write.tokenizer.encode("\n")]
    torch.manual_seed(0)
    results = write(prompts, batch_size=8, max_new_tokens=tokens, eos_token_id=ends, return_full_text=False, **SAMPLING)
    lines = [result["generated_text"].strip().partition("\n")[0] for (result,) in results]
    return [line if line.endswith((".", "!", "?")) else " ".join(sentences_of(line)[:-1]) or line for line in lines]


def quality(written: list[str], real: list[str]) -> Figures:
    """Coherence is the cosine of neighbouring sentences, and nearness that of a text to the real one behind it."""
    paragraphs = [meanings(sentences) for sentences in map(sentences_of, written) if len(sentences) > 1]
    runs = [list(ngrams(words(text), 4)) for text in written]
    return {
        "texts": len(written),
        "perplexity": perplexity(written),
        "coherence": float(np.mean([(vectors[1:] * vectors[:-1]).sum(1).mean() for vectors in paragraphs])),
        "repeated": 1 - sum(len(set(own)) for own in runs) / sum(map(len, runs)),
        "nearness": float((meanings(written) * meanings(real[: len(written)])).sum(1).mean()),
        "shown": written[:SHOWN],
    }


def our_rows(model: str, real: list[str]) -> Figures:
    own, steered = LatentSpace.from_pretrained(model), LatentSpace.from_pretrained(model, writer=WRITER)
    codes, seeds = own.encode(real), range(len(real))
    return {
        "With the writer": quality(steered.decode(codes, seed=seeds), real) | {"gain": own.model.config.context_gain},
        "The ml-VAE alone": quality(own.decode(codes, seed=seeds), real),
    }


def rival_rows(real: list[str], train: list[str]) -> Figures:
    """The prompt is two training texts, and then the text that the ml-VAE encodes."""
    examples = [[*train[2 * index : 2 * index + 2], text] for index, text in enumerate(real[:PROMPTED])]
    return {"The prompted model": quality(prompted(examples), real), "Real texts": quality(real, real)}


def report(title: str, rows: Figures) -> None:
    print_table(title, HEADINGS, rows)
    print(f"\nThe decoder's context gain is {rows['With the writer']['gain']}.")
    for name in ("With the writer", "The prompted model"):
        print("", f"{name}:", *(f"- {text}" for text in rows[name]["shown"]), sep="\n")


def abstracts(bench: Bench) -> None:
    real, train = texts_of(bench.data, "arxiv-2025", "test")[:ABSTRACTS], texts_of(bench.data, "arxiv-2025", "train")
    ours = bench.kept("writer", lambda: our_rows("abstracts", real))
    report("`abstracts`", ours | bench.kept("prompted-abstracts", lambda: rival_rows(real, train)))


def brief(bench: Bench) -> None:
    """With an ml-VAE that has had only 200 steps."""
    real, train = (texts_of(bench.data, "yelp-restaurants", name) for name in ("test", "train"))
    model, _ = bench.model("mlvae", "brief", bench.data / "yelp-restaurants", "--max-steps 200")
    ours = bench.kept("writer-brief", lambda: our_rows(str(model), real[:REVIEWS]))
    report("After 200 steps", ours | bench.kept("prompted-reviews", lambda: rival_rows(real[:REVIEWS], train)))


def pairs_of(data: Corpora) -> list[tuple[str, str]]:
    """The first two sentences of an abstract on language and of one on galaxies."""
    rows = split(data, "arxiv-2025", "test")
    sides = ([row["text"] for row in rows if row["label"] == label][:PAIRS] for label in ("cs.CL", "astro-ph.GA"))
    return [(" ".join(sentences_of(a)[:2]), " ".join(sentences_of(b)[:2])) for a, b in zip(*sides, strict=True)]


def path_figures(written: list[str], pairs: list[tuple[str, str]]) -> Figures:
    """At each step, the cosine to the second end minus that to the first. `written` has each pair's steps in turn."""
    vectors = meanings(written).reshape(len(pairs), STEPS, -1)
    first, second = ((vectors * meanings(list(ends))[:, None]).sum(2) for ends in zip(*pairs, strict=True))
    return {
        "lean": (second - first).mean(0).tolist(),
        "rises": float((np.diff(second - first) > 0).mean()),
        "both": float(np.minimum(first, second)[:, STEPS // 2].mean()),
        "shown": written[:STEPS],
    }


def our_paths(pairs: list[tuple[str, str]]) -> Figures:
    space = LatentSpace.from_pretrained("abstracts", writer=WRITER)
    return path_figures([text for pair in pairs for text in space.interpolate(*pair, STEPS, sentences=2)], pairs)


def prompted_paths(pairs: list[tuple[str, str]]) -> Figures:
    """A prompt has no dial, so it holds the two ends four times in all, with one more of the second at each step."""
    examples = [[first] * (STEPS - 1 - step) + [second] * step for first, second in pairs for step in range(STEPS)]
    return path_figures(prompted(examples, tokens=70), pairs)


def interpolate(bench: Bench) -> None:
    pairs = pairs_of(bench.data)
    rows = {
        "`interpolate`": bench.kept("paths", lambda: our_paths(pairs)),
        "The prompted model": bench.kept("prompted-paths", lambda: prompted_paths(pairs)),
    }
    headings = {
        "lean": "Lean at each step",
        "rises": "Steps that move on",
        "both": "Midway, nearness to the farther end",
    }
    print_table("From language to galaxies", headings, rows)
    for name, figures in rows.items():
        print("", f"{name}:", *(f"- {text}" for text in figures["shown"]), sep="\n")


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (abstracts, brief, interpolate)})
