"""The trees of an ml-VAE whose sentence encoder is an AR-Tree."""

from collections.abc import Iterable
from typing import Any

import torch
from transformers import PreTrainedTokenizerFast

from ..classification.word_trees import TypedText, unpad
from ..modeling.artree.cartesian import cartesian_trees
from ..modeling.mlvae.encoder import TreeEncoder
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.limits import check_text
from ..text.truncation import count_truncated, counting_truncation, encode_truncated


@counting_truncation()
def code_trees(
    model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, texts: Iterable[str]
) -> list[dict[str, Any]]:
    """For each text, its words and their tree, with one root for each sentence."""
    encoder = getattr(model.model, "encoder", None)
    if not isinstance(encoder, TreeEncoder):
        raise ValueError("This model builds no trees: train one with --sentence-encoder ar-tree.")
    results = []
    for text in texts:
        (encoding,), truncated = encode_truncated(tokenizer, [check_text(text)])
        count_truncated(truncated, tokenizer.model_max_length)
        input_ids = torch.tensor([encoding.ids], device=model.device)
        words, scores = encoder.scored_words(input_ids)
        padded = words.padded(scores, cartesian_trees(scores, words.sentences()[0]).parent, input_ids)
        (tree,) = unpad(input_ids, dict(zip(("word_ids", "importance", "parents"), padded, strict=True)))
        spellings, offsets = TypedText([text], encoding).words(tree, "right", silent=-1)
        results.append({"words": spellings, "offsets": offsets, "parents": tree.parents, "importance": tree.importance})
    return results
