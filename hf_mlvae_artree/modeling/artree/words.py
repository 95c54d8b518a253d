"""From padded token ids to the flat words that become nodes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ...configuration.token_kinds import NOT_A_WORD, TAIL, continues_word
from ...configuration.votes import VoteConstants
from ..base import is_any, kinds_table
from ..ops.segments import Segments, shifted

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
    sentence: Tensor  # (words,): how many ends of sentences or fields come before each word in its row
    field: Tensor  # (words,): each word's field within its text
    alone: Tensor | None = None  # (words, embedding): with a backbone, each word's vector out of context

    def types(self) -> Tensor:
        """Number the words from 0, so that words with the same tokens have the same number."""
        hashes = self.pieces.sum((self.token_ids + 1) * _HASH_MULTIPLIER ** self.pieces.position.clamp(max=8))
        return hashes.unique(return_inverse=True)[1]

    def sentences(self) -> tuple[Segments, Segments]:
        """The words of each sentence, and the sentences of each text."""
        is_start = (self.texts.position == 0) | (self.sentence != shifted(self.sentence, -1, -1))
        return Segments.from_starts(is_start), Segments(self.texts.owner[is_start], self.texts.count)

    def padded(self, importance: Tensor, parents: Tensor, input_ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`word_ids`, `importance` and `parents` as the models return them, with words numbered within each row."""
        rows = self.texts
        if self.texts.count != input_ids.shape[0]:
            rows = Segments(self.texts.owner // 2, input_ids.shape[0])
        word_ids = torch.full_like(input_ids, -1).flatten().scatter(0, self.places, rows.position[self.pieces.owner])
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
        kinds = table[input_ids.clamp(max=table.shape[0] - 1)]
    is_word = kinds != NOT_A_WORD if word_ids is None else (kinds != NOT_A_WORD) & (word_ids >= 0)
    if attention_mask is not None:
        is_word = is_word & attention_mask.bool()
    places = is_word.flatten().nonzero()[:, 0]

    text = places // torch.sym_max(input_ids.shape[1], 1)
    if config.sentence_pairs:
        if token_type_ids is None:
            is_separator = is_any(input_ids, config.eos_token_id)
            token_type_ids = (is_separator if attention_mask is None else is_separator * attention_mask).cumsum(1)
        text = 2 * text + (token_type_ids.flatten()[places] > 0)

    if word_ids is None:
        continues = _continues(kinds.flatten()[places]) & (places == shifted(places, -1, -2) + 1)
    else:
        given = word_ids.flatten()[places]
        continues = given == given.roll(1)
    is_start = ~continues | (text != shifted(text, -1, -1))
    firsts = is_start.nonzero()[:, 0]
    if config.join_sentence_ends:
        is_end = is_end & ~functional.pad(is_end, (0, 1))[:, 1:]
    constants, field = VoteConstants.of(config), torch.zeros_like(firsts)
    if constants.separators:
        is_separator = is_any(input_ids, *constants.separators)
        is_separator = is_separator if attention_mask is None else is_separator & attention_mask.bool()
        field, is_end = is_separator.cumsum(1).flatten()[places[firsts]], is_end | is_separator
    return Words(
        texts=Segments(text[firsts], input_ids.shape[0] * (1 + config.sentence_pairs)),
        pieces=Segments(is_start.cumsum(0) - 1, firsts.shape[0]),
        token_ids=input_ids.flatten()[places],
        places=places,
        sentence=(is_end.cumsum(1) - is_end.long()).flatten()[places[firsts]],
        field=field.clamp(max=len(constants.field_weights) - 1),
    )


def _is_sentence_end(input_ids: Tensor, end_ids: list[int]) -> Tensor:
    return torch.isin(input_ids, input_ids.new_tensor(end_ids)) if len(end_ids) > 1 else is_any(input_ids, *end_ids)


def _continues(kinds: Tensor) -> Tensor:
    is_head = kinds != TAIL  # the tail of a character is as open as its head
    heads = functional.pad(kinds[is_head.nonzero()[:, 0]], (1, 0))[is_head.cumsum(0)]
    return continues_word(shifted(heads, -1, 0), kinds)
