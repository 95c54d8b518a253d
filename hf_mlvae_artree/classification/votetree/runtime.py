"""Run a vote-tree on NumPy alone, from tables. It takes the steps of `modeling/votetree/formula.py`."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...configuration.names import SINGLE
from ...configuration.token_kinds import NOT_A_WORD, TAIL, continues_word
from ...configuration.votes import NEIGHBOURS, PAIR_BASE, TAPS, TIE_BREAK, VoteConstants
from ...data.labels import Labels
from ...text.flat_tokens import FlatTokens
from ..explanations import Explanation, add_subtree_votes
from .trees import FlatTrees
from .weights import VoteWeights

_MOST_NUMBERS = 2**24  # tokens times labels that a prediction holds at once


class FlatWords(NamedTuple):
    """The words of some texts end to end, and their tokens."""

    ids: np.ndarray  # of the tokens that belong to a word
    places: np.ndarray  # where each of those stands among all tokens
    field: np.ndarray  # each one's field, among all those of the batch
    firsts: np.ndarray  # each word's first token
    lengths: np.ndarray  # each word's number of tokens
    text: np.ndarray  # each word's text
    run: np.ndarray  # each word's tree
    edges: np.ndarray  # (texts + 1,): each text's first word


class VoteTable:
    """Whatever depends on one token alone is worked out when a text first holds that token, and kept in a table."""

    def __init__(self, weights: VoteWeights) -> None:
        self.weights, self.config, self.labels = weights, weights.config, Labels.of_model(weights.config)
        self.constants, self.max_tokens = VoteConstants.of(self.config), weights.tokenizer.limit
        size = self.config.vocab_size
        self.kinds = np.frombuffer(self.config.token_kinds.ljust(size, "0").encode(), np.uint8) - ord("0")
        self.is_end = np.isin(np.arange(size), self.config.sentence_end_token_ids)
        self.is_separator = np.isin(np.arange(size), self.constants.separators)
        self.is_known = np.zeros(size, bool)
        self.votes = np.zeros((size, self.config.num_labels), np.float32)
        self.taps = np.zeros((size, (TAPS + 1) * self.config.use_factors), np.float32)
        # After the last pair stands one that no text holds, with a row of zeros.
        self.pair_keys = np.append(weights.arrays["votes.pair_keys"], np.iinfo(np.int64).max)
        pair_rows = weights.arrays.get("votes.pair_rows.weight", self.votes[:0])
        self.pair_halves = self._in_units(np.vstack([pair_rows, self.votes[:1]])) / 2
        base = weights.arrays["votes.base.weight"][0].astype(np.float32)
        self.base = self.config.label_mean + self.config.label_std * base

    @classmethod
    def open(cls, folder: Path) -> "VoteTable | None":
        """Return None if the folder holds any other model."""
        weights = VoteWeights.open(folder)
        return weights and cls(weights)

    def text_logits(self, texts: list[str], pairs: list[str] | None = None) -> tuple[np.ndarray, ...]:
        """The logits, (texts, labels), and for each text its number of words and whether it was truncated."""
        tokens = self.weights.tokenizer(texts)
        words = self.words(tokens)
        return self.logits(words), np.diff(words.edges), tokens.truncated

    def logits(self, words: FlatWords) -> np.ndarray:
        """(texts, labels)."""
        weights = self.token_weights(words) * self.token_factors(words)
        edges = np.append(words.firsts, len(words.ids))[words.edges]
        step, pairs = max(_MOST_NUMBERS // (len(weights) + 1), 1), self._pair_rows(words)
        some_labels = (slice(start, start + step) for start in range(0, len(self.base), step))
        return np.hstack([_sums(self._votes(words, weights, pairs, some), edges) for some in some_labels]) + self.base

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree."""
        tokens, most = self.weights.tokenizer(texts, offsets=True), self.constants.most_factor
        words = self.words(tokens)
        votes = _word_sums(self._votes(words, self.token_weights(words), self._pair_rows(words)), words)
        scores, factors = self._scores_and_factors(words)
        trees = FlatTrees.of(scores, words.run)
        totals = trees.path_products(factors, most)
        shares, factors = votes * totals[:, None], trees.acting_factors(totals, factors, most)
        logits = _sums(shares, words.edges) + self.base

        # A subtree that scales nothing is ordered by the size of its shares, which changes no share.
        sizes = np.abs(shares[np.arange(len(shares)), logits.argmax(1)[words.text]]) / self.config.label_std
        largest = np.zeros(len(texts), np.float32)
        np.maximum.at(largest, words.text, sizes)
        lifted = (largest[words.text] + _sigmoid(scores / 4)) * (1 + TIE_BREAK * (trees.stop - trees.start))
        importance = np.where(trees.holds_scaler(factors), lifted, sizes)
        parents = FlatTrees.of(importance, words.run).parent
        parents = np.where(parents < 0, -1, parents - words.edges[words.text])

        ends = words.places[words.firsts], words.places[words.firsts + words.lengths - 1]
        spelled, offsets = tokens.spelled(*ends, self.constants.silent_token)
        columns = {"words": spelled, "offsets": offsets, "parents": parents.tolist(), "importance": importance.tolist()}
        columns |= {"shares": shares, "factors": factors.tolist()}
        results, base = [], self.base.tolist()
        for text, edges in enumerate(pairwise(words.edges.tolist())):
            own = slice(*edges)
            result = Explanation({name: values[own] for name, values in columns.items()}, base=base.copy())
            result.labels, result.logits, result.truncated = self.labels, logits[text], bool(tokens.truncated[text])
            if subtrees:
                add_subtree_votes(result, votes[own])
            results.append(result)
        return results

    def words(self, tokens: FlatTokens) -> FlatWords:
        """Group the tokens into words, trees and fields, as `find_words` does."""
        if tokens.ids.max(initial=0) >= len(self.kinds):
            raise ValueError("The tokenizer has more tokens than the model: call resize_token_embeddings and save.")
        is_end, places = self.is_end[tokens.ids], (self.kinds[tokens.ids] != NOT_A_WORD).nonzero()[0]
        if self.config.join_sentence_ends:
            is_end[:-1] &= ~is_end[1:]
        ids, text, fields = tokens.ids[places], tokens.text[places], len(self.constants.field_weights)
        field = text * fields
        if self.constants.separators:
            is_end |= (is_separator := self.is_separator[tokens.ids])
            passed = np.append(0, is_separator.cumsum())
            field += np.minimum(passed[places] - passed[np.searchsorted(tokens.text, text)], fields - 1)
        kinds = self.kinds[ids]
        heads = kinds[np.maximum.accumulate(np.arange(len(kinds)) * (kinds != TAIL))]
        continues = continues_word(np.roll(heads, 1), kinds) & ~_changes(places - np.arange(len(places)))
        firsts = (~continues | _changes(text)).nonzero()[0]
        text, index = text[firsts], np.arange(len(firsts))
        opens = _changes(text) | _changes((is_end.cumsum() - is_end)[places[firsts]])
        run = ((index - np.maximum.accumulate(index * opens)) % self.constants.longest_run == 0).cumsum() - 1
        edges = np.searchsorted(text, np.arange(len(tokens.texts) + 1))
        if len(new := np.unique(ids[~self.is_known[ids]])):
            self.votes[new] = self._in_units(self.weights.votes(new))
            self.taps[new] = self.weights.taps(new) if self.config.use_factors else 0
            self.is_known[new] = True
        return FlatWords(ids, places, field, firsts, np.diff(firsts, append=len(ids)), text, run, edges)

    def token_weights(self, words: FlatWords) -> np.ndarray:
        """(tokens,): how much each token's vote counts, by its repeats, its word's length and its field's."""
        constants, pieces = self.constants, np.repeat(words.lengths, words.lengths)
        counts = (words.ids != constants.silent_token).astype(float)
        if constants.damping:
            _, kind, repeats = np.unique(words.field * PAIR_BASE + words.ids, return_inverse=True, return_counts=True)
            counts /= 1 + constants.damping * (repeats[kind] - 1)
        lengths = np.bincount(words.field, counts / pieces)[words.field] + constants.extra_length
        field_weights = np.take(constants.field_weights, words.field % len(constants.field_weights))
        return (counts * field_weights / np.sqrt(pieces * np.maximum(lengths, 1e-6))).astype(np.float32)

    def token_factors(self, words: FlatWords) -> np.ndarray:
        """(tokens,): what the ancestors of each token's word give it together."""
        scores, factors = self._scores_and_factors(words)
        totals = np.ones(len(scores), np.float32)
        if (scalers := (factors != 1).any(1)).any():  # only the trees that hold one are built
            chosen = np.bincount(words.run, scalers).astype(bool)[words.run]
            trees = FlatTrees.of(scores[chosen], _changes(words.run[chosen]).cumsum() - 1)
            totals[chosen] = trees.path_products(factors[chosen], self.constants.most_factor)
        return np.repeat(totals, words.lengths)

    def pairs(self, words: FlatWords) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of neighbouring tokens in a field: its first token, its second, and its key."""
        places = (words.ids != self.constants.silent_token).nonzero()[0]
        is_pair = words.field[places[:-1]] == words.field[places[1:]]
        firsts, seconds = places[:-1][is_pair], places[1:][is_pair]
        return firsts, seconds, words.ids[firsts] * PAIR_BASE + words.ids[seconds]

    def _pair_rows(self, words: FlatWords) -> np.ndarray:
        """(2, tokens): the row of each token's pair with the next token, and with the one before."""
        firsts, seconds, keys = self.pairs(words)
        found, rows = np.searchsorted(self.pair_keys, keys), np.full((2, len(words.ids)), -1)
        rows[0, firsts] = rows[1, seconds] = np.where(self.pair_keys[found] == keys, found, -1)
        return rows

    def _votes(
        self, words: FlatWords, weights: np.ndarray, pairs: np.ndarray, labels: slice = slice(None)
    ) -> np.ndarray:
        """(tokens, labels), times the weights."""
        votes = self.votes[:, labels].take(words.ids, 0)
        for rows in pairs:
            votes += self.pair_halves[:, labels].take(rows, 0)
        votes *= weights[:, None]
        return votes

    def _scores_and_factors(self, words: FlatWords) -> tuple[np.ndarray, np.ndarray]:
        count, constants = len(words.text), self.constants
        if not self.config.use_factors:
            return np.zeros(count, np.float32), np.ones((count, 2), np.float32)
        sums, context = _word_sums(self.taps.take(words.ids, 0), words), np.zeros((count, 3), np.float32)
        for tap, step in enumerate(NEIGHBOURS, 1):
            own, other = (slice(-step), slice(step, None)) if step > 0 else (slice(-step, None), slice(step))
            context[own] += sums[other, 3 * tap : 3 * tap + 3] * (words.run[own] == words.run[other])[:, None]
        trust = sums[:, TAPS:] / words.lengths[:, None].astype(np.float32)
        changes = 2 * np.tanh(sums[:, 1:3] * _sigmoid(context[:, 1:]) * trust)
        changes *= np.abs(changes) > constants.snap
        scores = sums[:, 0] + context[:, 0] + constants.scaler_lift * (np.abs(changes[:, 0]) + np.abs(changes[:, 1]))
        return scores.clip(-constants.most_score, constants.most_score), 1 + changes

    def _in_units(self, votes: np.ndarray) -> np.ndarray:
        """Centred if one class is to be chosen, and in a regression's own units."""
        votes = self.config.label_std * votes.astype(np.float32)
        return votes - votes.mean(1, keepdims=True) if self.labels.problem_type == SINGLE else votes


def _word_sums(values: np.ndarray, words: FlatWords) -> np.ndarray:
    """Most words are one token, so only the others are added up."""
    sums, longer = values.take(words.firsts, 0), np.arange(len(words.firsts))
    for piece in range(1, words.lengths.max(initial=0)):
        longer = longer[words.lengths[longer] > piece]
        sums[longer] += values[words.firsts[longer] + piece]
    return sums


def _sums(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of the rows between each edge and the next."""
    sums, is_filled = np.zeros((len(edges) - 1, values.shape[1]), values.dtype), edges[:-1] < edges[1:]
    sums[is_filled] = np.add.reduceat(values, edges[:-1][is_filled])
    return sums


def _changes(values: np.ndarray) -> np.ndarray:
    """Whether each value is the first, or differs from the one before."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)
