"""From padded `input_ids` to flat tokens that know their sentence and paragraph."""

from typing import NamedTuple

from torch import Tensor

from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from ..ops.segments import Segments


class Paragraphs(NamedTuple):
    """A batch without its padding."""

    token_ids: Tensor
    tokens: Segments  # the tokens of each paragraph
    sentence_tokens: Segments  # the tokens of each sentence
    sentences: Segments  # the sentences of each paragraph


def readable(input_ids: Tensor, attention_mask: Tensor | None, config: MLVAEConfig) -> Tensor:
    """Mark the tokens that the model reads.

    The end-of-text token is written but never read, so a prompt that was tokenized as a whole text still goes on.
    """
    mask = ~is_any(input_ids, config.pad_token_id, config.eos_token_id)
    return mask if attention_mask is None else mask & attention_mask.bool()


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
    return Paragraphs(token_ids, tokens, Segments.from_starts(is_start), Segments(rows[is_start], len(input_ids)))
