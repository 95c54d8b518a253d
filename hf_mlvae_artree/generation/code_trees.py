"""The trees of an ml-VAE whose sentence encoder is an AR-Tree."""

from typing import Any

import torch
from transformers import PreTrainedTokenizerFast

from ..classification.word_trees import TypedText, unpad
from ..modeling.artree.cartesian import cartesian_trees
from ..modeling.mlvae.encoder import TreeEncoder
from ..modeling.mlvae.models import MLVAEForCausalLM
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
        padded = words.padded(scores, cartesian_trees(scores, words.sentences()[0]).parent, input_ids)
        (tree,) = unpad(input_ids, dict(zip(("word_ids", "importance", "parents"), padded, strict=True)))
        spellings, offsets = TypedText([text], encoding).words(tree, "right", silent=-1)
        results.append({"words": spellings, "offsets": offsets, "parents": tree.parents, "importance": tree.importance})
    return results
