"""What each token of a writer is in the ml-VAE's vocabulary."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ...configuration.sentence_ends import END_MARKS
from ...configuration.token_kinds import UNSPACED_LETTER
from .writer import decoded

_BROKEN = "\ufffd"  # what a part of a character decodes to
_CLOSERS = "\"'”’»)]},;:.」』）"


class TokenMap(NamedTuple):
    """Each tensor has an entry for each of the writer's tokens."""

    first: Tensor  # the first of the ml-VAE's tokens that spell it
    first_at_start: Tensor  # the same where it opens a text, and so has no space
    further: Tensor  # how many more of them it takes
    is_foreign: Tensor  # a lone space or a part of a character, of which the ml-VAE can say nothing
    is_barred: Tensor  # special tokens, line breaks and control characters
    opens_word: Tensor
    joins_word: Tensor
    follows_mark: Tensor  # may stand right after an end mark without opening a sentence
    ends_sentence: Tensor


@lru_cache(maxsize=4)
def token_map(
    own: PreTrainedTokenizerFast, marker: int, other: PreTrainedTokenizerBase, size: int, device: torch.device
) -> TokenMap:
    """The map from the `size` tokens of `other`. Some models have more logits than their tokenizers have tokens."""
    spellings = _spellings(other, size)
    backend, special = own.backend_tokenizer, set(other.all_special_ids)

    def spelled(texts: list[str], skipped: int) -> list[list[int]]:
        encodings = backend.encode_batch_fast(texts, add_special_tokens=False)
        return [[token for token in found.ids[skipped:] if token != marker] or [marker] for found in encodings]

    bare = spelled([spelling.strip() for spelling in spellings], 0)
    spaced = spelled([f"A {spelling.strip()}" for spelling in spellings], 1)  # a leading space would be stripped
    pieces = [(spaced if spelling[:1] == " " else bare)[token] for token, spelling in enumerate(spellings)]

    def column(values: Iterable[int]) -> Tensor:
        return torch.tensor(list(values), device=device)

    return TokenMap(
        first=column(ids[0] for ids in pieces),
        first_at_start=column(ids[0] for ids in bare),
        further=column(len(ids) - 1 for ids in pieces),
        is_foreign=column(spelling == " " or (_BROKEN in spelling and _is_plain(spelling)) for spelling in spellings),
        is_barred=column(token in special or not _is_plain(spelling) for token, spelling in enumerate(spellings)),
        opens_word=column(spelling.startswith(" ") for spelling in spellings),
        joins_word=column(_joins_word(spelling[:1]) for spelling in spellings),
        follows_mark=column(_follows_mark(spelling) for spelling in spellings),
        ends_sentence=column(len(spelling.strip()) == 1 and spelling.strip() in END_MARKS for spelling in spellings),
    )


def _spellings(tokenizer: PreTrainedTokenizerBase, size: int) -> list[str]:
    """Each token is decoded after another, since many tokenizers drop the space before a text's first."""
    anchor = tokenizer.encode("a", add_special_tokens=False)[:1]
    pairs = [anchor, *([*anchor, token] for token in range(min(size, len(tokenizer))))]
    alone, *texts = decoded(tokenizer, pairs)
    return [text[len(alone) :] for text in texts] + [""] * (size - len(texts))


def _is_plain(spelling: str) -> bool:
    return bool(spelling) and spelling.isprintable() and "  " not in spelling


def _follows_mark(spelling: str) -> bool:
    """As the 5 of "3.5" does, the g of "e.g.", or a closing quote."""
    is_rest = spelling.isascii() and (spelling.isdigit() or (spelling.isalpha() and len(spelling) == 1))
    return is_rest or spelling.startswith(tuple(_CLOSERS))


def _joins_word(character: str) -> bool:
    if not character or UNSPACED_LETTER.match(character):
        return False
    return unicodedata.category(character)[0] in "LMN" or character == _BROKEN
