"""From padded `input_ids` to flat tokens that know their sentence and paragraph."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from ..ops.segments import Segments


class Paragraphs(NamedTuple):
    """A batch without its padding."""

    token_ids: Tensor
    places: Tensor  # where each token stands in the flattened `input_ids`
    tokens: Segments  # the tokens of each paragraph
    sentence_tokens: Segments  # the tokens of each sentence
    sentences: Segments  # the sentences of each paragraph


class TokenVectors(NamedTuple):
    """The embeddings of a batch: given for all of it, or else looked up for the tokens that are needed."""

    table: nn.Module
    embeddings: Tensor | None  # (batch, tokens, embedding)

    def at(self, token_ids: Tensor, places: Tensor) -> Tensor:
        """(tokens, embedding), for these places in the flattened `input_ids`."""
        if self.embeddings is None:
            return self.table(token_ids)
        return self.embeddings.flatten(0, 1).index_select(0, places)

    def distinct(self, token_ids: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distinct embeddings, and each token's row among them.

        Two in three tokens of a batch are repeats, so a layer that reads single tokens is far cheaper on these.
        """
        if self.embeddings is not None:
            return self.at(token_ids, places), torch.arange(len(token_ids), device=token_ids.device)
        present, rows = token_ids.unique(return_inverse=True)
        return self.table(present), rows


def normalised(embeddings: Tensor) -> Tensor:
    """Our table is the output layer too, where its scale must be free to change."""
    return functional.rms_norm(embeddings, embeddings.shape[-1:], eps=1e-6)


def readable(input_ids: Tensor, attention_mask: Tensor | None, config: MLVAEConfig) -> Tensor:
    """Mark the tokens that the model reads.

    The end-of-text token is written but never read, so a prompt that was tokenized as a whole text still goes on.
    """
    mask = ~is_any(input_ids, config.pad_token_id, config.eos_token_id)
    return mask if attention_mask is None else mask & attention_mask.bool()


def some_prefixes(mask: Tensor, share: float) -> Tensor:
    """Truncate a random share of the paragraphs to a log-uniform length."""
    chosen, exponent = torch.rand(2, len(mask), 1, device=mask.device)
    exponent = torch.where(chosen < share, exponent, 1.0)
    return mask & (mask.cumsum(1) <= (mask.sum(1, keepdim=True) ** exponent) + 1)


def right_aligned(input_ids: Tensor, mask: Tensor, config: MLVAEConfig) -> Tensor:
    """The masked tokens, in order, with padding before them."""
    return input_ids.masked_fill(~mask, config.pad_token_id).gather(1, mask.argsort(dim=1, stable=True))


def split_paragraphs(input_ids: Tensor, mask: Tensor, end_ids: list[int], markers_open: bool) -> Paragraphs:
    """Pack the masked tokens.

    Args:
        input_ids: (batch, tokens).
        mask: Which of them to keep.
        end_ids: The sentence-end markers.
        markers_open: Count a marker with the sentence after it, whose first word it predicts, not the one before.
    """
    rows, columns = mask.nonzero(as_tuple=True)
    token_ids = input_ids[rows, columns]
    tokens = Segments(rows, len(input_ids))
    is_end = is_any(token_ids, *end_ids)
    is_start = (tokens.position == 0) | (is_end if markers_open else is_end.roll(1))
    places, sentences = rows * input_ids.shape[1] + columns, Segments(rows[is_start], len(input_ids))
    return Paragraphs(token_ids, places, tokens, Segments.from_starts(is_start), sentences)
