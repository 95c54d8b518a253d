"""Fit the code for search: a passage's code is to find its own text's, among many, by the cosine."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.encoder import MeanPath

Encode = Callable[[list[np.ndarray]], Tensor]

BATCH = 512  # more texts make a passage's own harder to find, and teach more
_TEMPERATURE, _SCALE = 0.05, 8
_TABLE_RATE, _LAYER_RATE = 0.01, 5e-4
_PASSAGE_TOKENS = (10, 32)
_RECASED_SHARE = 0.3  # of the passages. A capital gives a word other tokens, and headings and queries have many.


@torch.no_grad()
def prepare(path: MeanPath, model: Any) -> list[dict[str, Any]]:
    """Make a new `MLVAEModel` pass the mean token vector straight to its code, and return the optimiser's groups.

    Through random layers, or fast-moving ones, a few broad topics would take up the whole code.
    """
    posterior, size = model.latent.posteriors[0], model.config.latent_size
    nn.init.normal_(path.vectors.weight, std=0.02)
    path.project.weight.copy_(nn.init.orthogonal_(torch.empty(path.project.weight.shape)))  # older MPS has no QR
    path.project.weight[:, -1] = 0
    posterior.weight[:size] = path.project.weight[:, :size].T
    layers = [*path.norm.parameters(), *path.project.parameters(), *posterior.parameters()]
    return [{"params": [path.vectors.weight], "lr": _TABLE_RATE}, {"params": layers, "lr": _LAYER_RATE}]


def search_loss(texts: list[np.ndarray], encode: Encode, tokenizer: PreTrainedTokenizerFast) -> Tensor:
    """The mean over tokenized texts. Each passage is cut out of its text, so its very words cannot give it away."""
    passages, rests = map(list, zip(*map(_cut, texts, torch.rand(len(texts), 2).tolist()), strict=True))
    backend, recased = tokenizer.backend_tokenizer, int(_RECASED_SHARE * len(texts))
    headings = [text.title() for text in backend.decode_batch([ids.tolist() for ids in passages[:recased]])]
    passages[:recased] = [np.array(encoding.ids) for encoding in backend.encode_batch_fast(headings)]
    logits = functional.normalize(encode(passages)) @ functional.normalize(encode(rests)).T / _TEMPERATURE
    return _SCALE * functional.cross_entropy(logits, torch.arange(len(logits), device=logits.device))


def _cut(ids: np.ndarray, chances: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """More often near the start, where a text tends to say what it is about. Both parts keep the start token."""
    length = min(round(np.interp(chances[0], (0, 1), _PASSAGE_TOKENS)), len(ids) // 2)
    start = 1 + int(chances[1] ** 2 * (len(ids) - 1 - length))
    return np.concatenate([ids[:1], ids[start : start + length]]), np.concatenate([ids[:start], ids[start + length :]])
