"""The trees of an ml-VAE whose sentence encoder is an AR-Tree."""

from typing import Any

import torch
from transformers import PreTrainedTokenizerFast

from ..modeling.artree.cartesian import cartesian_trees
from ..modeling.mlvae.encoder import TreeEncoder
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.flat_tokens import Span, typed_spans
from ..text.limits import encode_truncated, warn_of_truncation


def code_trees(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> list[dict[str, Any]]:
    """For each text, its words and their tree, with one root for each sentence."""
    encoder = getattr(model.model, "encoder", None)
    if not isinstance(encoder, TreeEncoder):
        raise ValueError("This model builds no trees: train one with --sentence-encoder ar-tree.")
    encodings, is_truncated = encode_truncated(tokenizer, texts)
    warn_of_truncation(sum(is_truncated), len(texts), tokenizer.model_max_length)
    results = []
    for text, encoding in zip(texts, encodings, strict=True):
        input_ids = torch.tensor([encoding.ids], device=model.device)
        words, scores = encoder.scored_words(input_ids)
        trees = cartesian_trees(scores, words.sentences()[0])
        padded = words.padded(scores, trees.parent, input_ids)
        word_ids, importance, parents = (values[0].tolist() for values in padded)
        offsets = _word_spans(text, encoding.offsets, word_ids)
        count = len(offsets)
        spellings = [text[start:stop] for start, stop in offsets]
        results.append(
            {"words": spellings, "offsets": offsets, "parents": parents[:count], "importance": importance[:count]}
        )
    return results


def _word_spans(text: str, token_spans: list[Span], word_ids: list[int]) -> list[Span]:
    """Where each word stands in the text. A token that belongs to no word has the id -1."""
    spans: dict[int, Span] = {}
    for (start, stop), word in zip(token_spans, word_ids, strict=True):
        if word >= 0:
            spans[word] = (spans[word][0] if word in spans else start, stop)
    return list(typed_spans(text, list(spans.values()), [False] * len(spans)))
