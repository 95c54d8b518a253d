"""How unusual a text is to a model: the nats that it spends on a token, on average."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from ..modeling.base import is_any
from ..modeling.batching import by_length, pad
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.limits import tokenize
from .sentences import sentence_spans

_BATCH_TOKENS = 2048  # whose logits are held at once
_STEADYING_TOKENS = 5  # of the text's mean cost, added to each sentence, so that a short one cannot win by one word


class Surprise(NamedTuple):
    """A text's score, and its most surprising sentence as it was typed."""

    score: float
    sentence: str


@torch.no_grad()
def surprises(
    model: MLVAEForCausalLM,
    tokenizer: PreTrainedTokenizerFast,
    encoder_tokenizer: PreTrainedTokenizerFast,
    texts: list[str],
) -> list[Surprise]:
    """For each text, in order."""
    if model.config.conditional:
        raise ValueError("This model is conditional, so it knows a text's likelihood only given its condition.")
    rows, markers = tokenize(tokenizer, texts), model.config.sentence_end_token_ids
    encoder_rows = tokenize(encoder_tokenizer, texts) if model.model.has_own_tokenizer else None
    found: dict[int, Surprise] = {}
    for batch in by_length(rows, _BATCH_TOKENS):
        ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
        read = (
            pad([encoder_rows[index] for index in batch], encoder_tokenizer).to(model.device) if encoder_rows else None
        )
        costs, counts = _sentence_costs(model, ids, read)
        means = costs.sum(1, keepdim=True) / counts.sum(1, keepdim=True)
        steadied = ((costs + _STEADYING_TOKENS * means) / (counts + _STEADYING_TOKENS)).masked_fill(counts == 0, -1)
        for index, mean, place in zip(batch, means[:, 0].tolist(), steadied.argmax(1).tolist(), strict=True):
            spans = sentence_spans(tokenizer, markers, texts[index]) or [(0, 0)]
            found[index] = Surprise(mean, texts[index][slice(*spans[min(place, len(spans) - 1)])])
    return [found[index] for index in range(len(texts))]


def _sentence_costs(model: MLVAEForCausalLM, ids: Tensor, encoder_ids: Tensor | None) -> tuple[Tensor, Tensor]:
    """Nats and tokens, each (texts, sentences). The end counts only in an empty text, so being short costs nothing."""
    config, targets = model.config, ids[:, 1:]
    output = model(ids, encoder_input_ids=encoder_ids)
    nats = functional.cross_entropy(output.logits.flatten(0, 1).float(), ids.roll(-1, 1).flatten(), reduction="none")
    is_scored = ~is_any(targets, config.pad_token_id, config.eos_token_id)
    is_scored[:, 0] = True
    sentence = is_any(ids[:, :-1], *config.sentence_end_token_ids).cumsum(1)
    zeros = nats.new_zeros(len(ids), int(sentence.max()) + 1)
    costs = zeros.scatter_add(1, sentence, nats.view_as(ids)[:, :-1] * is_scored)
    counts = zeros.scatter_add(1, sentence, is_scored.float())
    if model.outliner is not None:  # the rows give the words away, so they must be paid for
        rows, posterior = model.read_rows(ids)
        row_costs = rows.sentences.pad(model.outliner.kl(output.latent, rows, posterior), 0)
        costs += row_costs[:, : costs.shape[1]] * (counts > 0)
    return costs, counts
