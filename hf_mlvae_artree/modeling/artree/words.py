"""From padded token ids to the flat words that become nodes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ...configuration.token_kinds import IS_OPEN, JOINS, NOT_A_WORD, TAIL
from ..base import is_any, kinds_table
from ..ops.segments import Segments

_HASH_MULTIPLIER = 1_000_003


class Tokens(NamedTuple):
    """A padded batch, as `forward` is given it. Each tensor is (batch, tokens, ...)."""

    ids: Tensor
    attention_mask: Tensor | None = None
    token_type_ids: Tensor | None = None
    word_ids: Tensor | None = None
    embeddings: Tensor | None = None  # without them, only the tokens that are needed are looked up

    def select(self, rows: Tensor) -> "Tokens":
        """Keep some rows."""
        return Tokens(self.ids[rows], *(None if values is None else values[rows] for values in self[1:]))


class Words(NamedTuple):
    """The words of a batch. A pair counts as two texts, next to each other."""

    texts: Segments  # the words of each text
    pieces: Segments  # the tokens of each word
    token_ids: Tensor  # (pieces,)
    places: Tensor  # (pieces,): where each token stands in the flattened `input_ids`
    sentence: Tensor  # (words,): how many sentence ends come before each word in its row
    alone: Tensor | None = None  # (words, embedding): with a backbone, each word's vector out of context

    def types(self) -> Tensor:
        """Number the words from 0, so that words with the same tokens have the same number."""
        hashes = self.pieces.sum((self.token_ids + 1) * _HASH_MULTIPLIER ** self.pieces.position.clamp(max=8))
        return hashes.unique(return_inverse=True)[1]

    def sentences(self) -> tuple[Segments, Segments]:
        """The words of each sentence, and the sentences of each text."""
        is_start = (self.texts.position == 0) | (self.sentence != self.sentence.roll(1))
        return Segments.from_starts(is_start), Segments(self.texts.owner[is_start], self.texts.count)

    def padded(self, importance: Tensor, parents: Tensor, input_ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`word_ids`, `importance` and `parents` as the models return them, with words numbered within each row."""
        rows = Segments(self.texts.owner // (self.texts.count // len(input_ids)), len(input_ids))
        word_ids = input_ids.new_full((input_ids.numel(),), -1)
        word_ids[self.places] = rows.position[self.pieces.owner]
        parents = torch.where(parents < 0, -1, rows.position[parents])
        return word_ids.view_as(input_ids), rows.pad(importance, -torch.inf), rows.pad(parents, -2)


def find_words(
    config: ARTreeConfig,
    input_ids: Tensor,
    attention_mask: Tensor | None,
    token_type_ids: Tensor | None,
    word_ids: Tensor | None,
) -> Words:
    """Group the tokens by `word_ids`, where a negative id is no word, or else by the config's table."""
    special = (config.pad_token_id, config.bos_token_id, config.eos_token_id)
    is_end = _is_sentence_end(input_ids, config.sentence_end_token_ids)
    if config.token_kinds is None:
        kinds = (is_any(input_ids, *special) | is_end) * NOT_A_WORD
    else:
        table = kinds_table(config.token_kinds, input_ids.device)
        kinds = table[input_ids.clamp(max=len(table) - 1)]
    is_word = kinds != NOT_A_WORD if word_ids is None else (kinds != NOT_A_WORD) & (word_ids >= 0)
    if attention_mask is not None:
        is_word &= attention_mask.bool()
    places = is_word.flatten().nonzero()[:, 0]

    text = places // max(input_ids.shape[1], 1)
    if config.sentence_pairs:
        if token_type_ids is None:
            is_separator = is_any(input_ids, config.eos_token_id)
            token_type_ids = (is_separator if attention_mask is None else is_separator * attention_mask).cumsum(1)
        text = 2 * text + (token_type_ids.flatten()[places] > 0)

    if word_ids is None:
        continues = _continues(kinds.flatten()[places]) & (places == places.roll(1) + 1)
    else:
        given = word_ids.flatten()[places]
        continues = given == given.roll(1)
    is_start = ~continues | (text != text.roll(1))
    is_start[:1] = True
    firsts = is_start.nonzero()[:, 0]
    if config.join_sentence_ends:
        is_end = is_end & ~functional.pad(is_end, (0, 1))[:, 1:]
    return Words(
        texts=Segments(text[firsts], len(input_ids) * (1 + config.sentence_pairs)),
        pieces=Segments(is_start.cumsum(0) - 1, len(firsts)),
        token_ids=input_ids.flatten()[places],
        places=places,
        sentence=(is_end.cumsum(1) - is_end.long()).flatten()[places[firsts]],
    )


def _is_sentence_end(input_ids: Tensor, end_ids: list[int]) -> Tensor:
    return torch.isin(input_ids, input_ids.new_tensor(end_ids)) if len(end_ids) > 1 else is_any(input_ids, *end_ids)


def _continues(kinds: Tensor) -> Tensor:
    is_tail = kinds == TAIL
    # The tail of a character is as open as its head.
    head = (torch.arange(len(kinds), device=kinds.device) * ~is_tail).cummax(0).values
    return is_tail | ((kinds & JOINS).bool() & (kinds[head] & IS_OPEN).bool().roll(1))
