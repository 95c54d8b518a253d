"""The nats that a model spends on each sentence of a text."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...modeling.base import is_any
from ...modeling.mlvae.models import MLVAEForCausalLM


class SentenceCosts(NamedTuple):
    """Of one text. Each array has a number for each sentence."""

    tokens: np.ndarray
    nats: np.ndarray
    context_gain: np.ndarray  # the nats saved by reading the tokens in order, and not as a bag of words


@torch.no_grad()
def sentence_costs(model: MLVAEForCausalLM, ids: Tensor, encoder_ids: Tensor | None) -> list[SentenceCosts]:
    """For a padded batch. Ending after a whole sentence is free, so that a short text costs no more than a long one."""
    config, targets = model.config, ids[:, 1:]
    output = model(ids, encoder_input_ids=encoder_ids)
    nats = functional.cross_entropy(output.logits.flatten(0, 1).float(), ids.roll(-1, 1).flatten(), reduction="none")
    nats = nats.view_as(ids)[:, :-1]
    opens = is_any(ids[:, :-1], *config.sentence_end_token_ids)
    is_scored = (targets != config.pad_token_id) & ~(opens & (targets == config.eos_token_id))
    gains = torch.zeros_like(nats)
    if model.model.has_latent and config.bow_weight and model.outliner is None:
        gains = -model.bag_of_words.log_probabilities(output.latent).gather(1, targets) - nats
    sentence = opens.cumsum(1)
    zeros = nats.new_zeros(len(ids), int(sentence.max()) + 1)
    tokens, nats, gains = (zeros.scatter_add(1, sentence, values * is_scored) for values in (1.0, nats, gains))
    if model.outliner is not None:  # the rows give the words away, so they must be paid for
        rows, posterior = model.read_rows(ids)
        nats += rows.sentences.pad(model.outliner.kl(output.latent, rows, posterior), 0)[:, : nats.shape[1]]
    return [SentenceCosts(*own[:, own[0] > 0]) for own in torch.stack([tokens, nats, gains], 1).cpu().numpy()]
