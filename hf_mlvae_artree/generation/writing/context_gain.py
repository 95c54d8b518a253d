"""Measure how much of its language an ml-VAE's decoder has learned, which sets its weight beside a writer."""

import math

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...modeling.batching import by_length, pad
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...text.limits import encode_truncated
from ..decoder import Decoder
from ..encoding import Encoder

_MOST_TEXTS = 100  # that are measured, which is enough for two digits
_OWN_TEXTS = 32
_BATCH_TOKENS = 1024  # whose logits are held at once
# The context gains up to which the decoder has no say in the words, and from which it has its full say. A model
# that has had 200 steps has about 0.3, and the starters have over 0.5.
_WEAK_GAIN = 0.2
_GOOD_GAIN = 0.48


def gain_on_texts(encoder: Encoder, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> float:
    """The context gain on texts that the model was not trained on. `tokenizer` is the decoder's."""
    model, texts = encoder.model, texts[:: math.ceil(len(texts) / _MOST_TEXTS)]
    rows = [encoding.ids for encoding in encode_truncated(tokenizer, texts)[0]]
    codes = encoder.codes(texts)[0] if model.model.has_latent else torch.zeros(len(texts), model.config.latent_size)
    if model.outliner is not None:
        with torch.no_grad():
            outlines, _ = model.read_rows(pad(rows, tokenizer).to(model.device))
        codes = outlines.behind(codes.to(model.device))
    return _context_gain(model, tokenizer, rows, codes)


def gain_on_own_texts(decoder: Decoder) -> float:
    """For a model that has saved none: the context gain on texts that it writes by its own probabilities."""
    latents, rows = decoder.plain_samples(_OWN_TEXTS)
    return _context_gain(decoder.model, decoder.tokenizer, rows, latents)


@torch.no_grad()
def _context_gain(
    model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, rows: list[list[int]], latents: Tensor
) -> float:
    """The share of the nats of these tokenized texts that the decoder saves by knowing each token's context.

    It is measured against the decoder's mean prediction, which knows only how common each token is. So it is 0 for a
    decoder that has learned no more than that, in any language.
    """
    nats, vocabulary = 0.0, model.get_output_embeddings().weight.shape[0]
    predicted, counts = torch.zeros(2, vocabulary, device=model.device)
    for batch in by_length(rows, _BATCH_TOKENS):
        ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
        is_scored = ids[:, 1:] != tokenizer.pad_token_id
        targets = ids[:, 1:][is_scored]
        log_probabilities = model(ids, latent=latents[batch]).logits[:, :-1][is_scored].float().log_softmax(1)
        nats -= log_probabilities.gather(1, targets[:, None]).sum().item()
        predicted += log_probabilities.exp().sum(0)
        counts += targets.bincount(minlength=vocabulary)
    nats_without_context = -torch.xlogy(counts, predicted / counts.sum()).sum().item()
    return round(1 - nats / nats_without_context, 3)


def reliability(gain: float) -> float:
    """From 0 for a decoder whose words would only harm a writer's, to 1 for one that deserves its full weight."""
    return min(max((gain - _WEAK_GAIN) / (_GOOD_GAIN - _WEAK_GAIN), 0.0), 1.0)
