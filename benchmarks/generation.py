"""Score how well the starter `abstracts` predicts the test texts, and whether its CNN does the encoder's work."""

import torch

from hf_mlvae_artree import LatentSpace, starter

from .corpora import Corpora, print_table, split
from .judges import columns
from .runs import Bench, Figures, main

SCORED, ENCODED = 200, 1000  # texts
HEADINGS = {
    "word_perplexity": "Word perplexity",
    "kl": "KL",
    "dead": "Dead units of the CNN",
    "share": "Its share of the codes' variance",
}


def cnn_figures(space: LatentSpace, texts: list[str]) -> Figures:
    """A unit is dead if it is the same for all texts. The share is the variance that goes when all units are so."""
    norm, seen = space.model.model.encoder.norm, []
    with norm.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0])):
        codes = space.encode(texts)
    units = torch.cat(seen)
    with norm.register_forward_pre_hook(lambda module, inputs: units.mean(0).expand_as(inputs[0])):
        without = space.encode(texts)
    share = (codes - without).var(0).sum() / codes.var(0).sum()
    return {"dead": (units.std(0) == 0).float().mean().item(), "share": share.item()}


def figures(space: LatentSpace, data: Corpora, name: str = "test") -> Figures:
    texts = columns(split(data, "arxiv-2025", name))[0]
    return space.evaluate(texts[:SCORED], n=0) | cnn_figures(space, texts[:ENCODED])


def abstracts(bench: Bench) -> None:
    measured = bench.kept("abstracts", lambda: figures(LatentSpace.from_pretrained(starter("abstracts")), bench.data))
    print_table("Starter", HEADINGS, {"`abstracts`": measured})


if __name__ == "__main__":
    main(__doc__, {"abstracts": abstracts})
