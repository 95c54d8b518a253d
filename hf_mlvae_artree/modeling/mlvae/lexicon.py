"""The words of the training texts, as a trie over tokens. It keeps a small model from inventing words."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...configuration.token_kinds import continues_word

_TOKEN_BITS, _HASH_BITS = 20, 40  # a key is the hash of a word's first tokens, and then the token that may follow
_WHOLE = 2**_TOKEN_BITS - 1  # in that token's place: the word may end here
_MOST_PIECES = 24  # of a word
_MOST_WORDS = 20_000  # of several tokens
_LEAST_COVERAGE = 0.6  # Below this share of tokens in words that recur, the script has no spaces or the texts are few.
_WEIGHTS = [pow(0x9E3779B97F, place + 1, 2**_HASH_BITS) for place in range(_MOST_PIECES + 1)]


class NextTokens(NamedTuple):
    """What may follow each row's last word."""

    tokens: Tensor  # (rows, vocabulary): true where allowed
    is_unfinished: Tensor  # (rows,)


class Lexicon(nn.Module):
    """The trie's edges, as sorted keys."""

    keys: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(size, dtype=torch.long))

    def after(self, ids: Tensor, kinds: Tensor) -> NextTokens:
        """What may follow (rows, tokens) texts. A word that the trie lacks, as in a prompt, may end at any point."""
        ids = ids[:, -_MOST_PIECES:]
        hashes = _prefixes(ids, kinds)[0][:, -1]
        follows = self._edges(torch.cat([hashes, hashes.new_zeros(1)]), len(kinds))
        inside, starts, is_whole = follows[:-1, :-1], follows[-1:, :-1], follows[:-1, -1]
        is_unfinished = ~is_whole & inside.any(1)
        new_word = starts & ~continues_word(kinds[ids[:, -1:]], kinds[None])
        return NextTokens(inside | (new_word & ~is_unfinished[:, None]), is_unfinished)

    def _edges(self, hashes: Tensor, vocabulary: int) -> Tensor:
        """(hashes, vocabulary + 1), with the word's end in the last column."""
        first, last = torch.searchsorted(self.keys, torch.stack([hashes, hashes + 1]) << _TOKEN_BITS)
        rows = torch.repeat_interleave(last - first)
        places = torch.arange(len(rows), device=rows.device) + (last - (last - first).cumsum(0))[rows]
        edges = torch.zeros(len(hashes), vocabulary + 1, dtype=torch.bool, device=hashes.device)
        edges[rows, (self.keys[places] & _WHOLE).clamp(max=vocabulary)] = True
        return edges


def lexicon_keys(ids: Tensor, kinds: Tensor) -> Tensor:
    """The trie of the commonest words of (tokens,) texts, laid end to end. It is empty if too few words recur."""
    hashes, pieces = (values[0] for values in _prefixes(ids[None], kinds))
    ends = (pieces.roll(-1) == 0).nonzero()[:, 0]
    _, words, counts = hashes[ends].unique(return_inverse=True, return_counts=True)
    lengths = pieces[ends] + 1
    if lengths[counts[words] > 1].sum() < _LEAST_COVERAGE * len(ids) or len(kinds) >= _WHOLE:
        return ids.new_zeros(0)
    is_long = torch.zeros_like(counts, dtype=torch.bool).index_fill_(0, words[lengths > 1], True)
    ranks = (counts * is_long).argsort(descending=True, stable=True).argsort()
    is_kept = (~is_long | (ranks < _MOST_WORDS))[words] & (lengths < _MOST_PIECES)
    edges = (hashes.roll(1) * (pieces > 0)) << _TOKEN_BITS | ids
    return torch.cat(
        [edges[is_kept.repeat_interleave(lengths)], hashes[ends[is_kept]] << _TOKEN_BITS | _WHOLE]
    ).unique()


def _prefixes(ids: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
    """At each of (rows, tokens): the hash of its word up to there, and how many of the word's tokens came before."""
    places = torch.arange(ids.shape[1], device=ids.device)
    starts = (places * ~continues_word(kinds[ids].roll(1, 1), kinds[ids])).cummax(1).values
    pieces = places - starts
    terms = (ids + 1) * ids.new_tensor(_WEIGHTS)[pieces.clamp(max=_MOST_PIECES)]
    sums = terms.cumsum(1)  # which may wrap around
    return (sums - (sums - terms).gather(1, starts)) & (2**_HASH_BITS - 1), pieces
