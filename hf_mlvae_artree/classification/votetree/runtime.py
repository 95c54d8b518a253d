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
_CONTINUES = continues_word(np.arange(NOT_A_WORD)[:, None], np.arange(NOT_A_WORD))  # by two tokens' kinds


class FlatWords(NamedTuple):
    """The words of some texts end to end, and their tokens."""

    ids: np.ndarray  # of the tokens that belong to a word
    places: np.ndarray  # where each of those stands among all tokens
    field: np.ndarray  # each one's field, among all those of the batch
    firsts: np.ndarray  # each word's first token
    lengths: np.ndarray  # each word's number of tokens
    text: np.ndarray  # each word's text
    edges: np.ndarray  # (texts + 1,): each text's first word
    all_ids: np.ndarray  # with the tokens that belong to no word


class VoteTable:
    """Whatever depends on one token alone is worked out when a text first holds that token, and kept in a table."""

    def __init__(self, weights: VoteWeights) -> None:
        self.weights, self.config, self.labels = weights, weights.config, Labels.of_model(weights.config)
        self.constants, self.max_tokens = VoteConstants.of(self.config), weights.tokenizer.limit
        size = self.config.vocab_size
        self.kinds = np.frombuffer(self.config.token_kinds.ljust(size, "0").encode(), np.uint8) - ord("0")
        self.is_end = np.isin(np.arange(size), self.config.sentence_end_token_ids)
        self.is_separator = np.isin(np.arange(size), self.constants.separators)
        self.has_tails, self.field_weights = TAIL in self.kinds, np.array(self.constants.field_weights)
        self.is_known = np.zeros(size + 1, bool)  # the last stands for any token past the model's
        self.may_scale = np.zeros(size, bool)
        self.votes = np.zeros((size, self.config.num_labels), np.float32)
        self.taps = np.zeros((size, (TAPS + 1) * self.config.use_factors), np.float32)
        # After the last key stands one that no text holds. The rows begin with one of zeros, for an unknown pair.
        self.pair_keys = np.append(weights.arrays["votes.pair_keys"], np.iinfo(np.int64).max)
        pair_rows = weights.arrays.get("votes.pair_rows.weight", self.votes[:0])
        self.pair_halves = self._in_units(np.vstack([self.votes[:1], pair_rows])) / 2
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
        return self.logits(words), words.edges[1:] - words.edges[:-1], tokens.truncated

    def logits(self, words: FlatWords) -> np.ndarray:
        """(texts, labels)."""
        weights = self.token_weights(words)
        if self.config.use_factors:
            weights *= self.token_factors(words)
        edges = np.concatenate([words.firsts, [len(words.ids)]])[words.edges]
        step, pairs = max(_MOST_NUMBERS // (len(weights) + 1), 1), self._pair_rows(words)
        some_labels = (slice(start, start + step) for start in range(0, len(self.base), step))
        sums = [_sums(self._votes(words, weights, pairs, some), edges) for some in some_labels]
        return np.concatenate(sums, 1) + self.base

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree."""
        tokens, most = self.weights.tokenizer(texts), self.constants.most_factor
        words = self.words(tokens)
        votes = self._votes(words, self.token_weights(words), self._pair_rows(words))
        votes = _word_sums(votes, words, np.arange(len(votes)))
        scores, factors = self._scores_and_factors(words, run := self.runs(words))
        trees = FlatTrees.of(scores, run)
        totals = trees.path_products(factors, most)
        shares, factors = votes * totals[:, None], trees.acting_factors(totals, factors, most)
        logits = _sums(shares, words.edges) + self.base

        # A subtree that scales nothing is ordered by the size of its shares, which changes no share.
        sizes = np.abs(shares[np.arange(len(shares)), logits.argmax(1)[words.text]]) / self.config.label_std
        largest = np.zeros(len(texts), np.float32)
        np.maximum.at(largest, words.text, sizes)
        lifted = (largest[words.text] + _sigmoid(scores / 4)) * (1 + TIE_BREAK * (trees.stop - trees.start))
        importance = np.where(trees.holds_scaler(factors), lifted, sizes)
        parents = FlatTrees.of(importance, run).parent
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
        """Group the tokens into words and fields, as `find_words` does."""
        if not (is_known := self.is_known.take(tokens.ids, mode="clip")).all():
            self._learn(np.unique(tokens.ids[~is_known]))
        places = ((kinds := self.kinds.take(tokens.ids)) != NOT_A_WORD).nonzero()[0]
        ids, kinds, text = tokens.ids[places], kinds[places], tokens.text[places]
        field = text * (fields := len(self.field_weights))
        if self.constants.separators:
            passed = np.append(0, self.is_separator[tokens.ids].cumsum())
            field += np.minimum(passed[places] - passed[np.searchsorted(tokens.text, text)], fields - 1)
        heads = kinds[np.maximum.accumulate(np.arange(len(kinds)) * (kinds != TAIL))] if self.has_tails else kinds
        spread, continues = places + text, np.zeros(len(ids) + 1, bool)  # a word goes on only within its text
        continues[1:-1] = _CONTINUES[heads[:-1], kinds[1:]] & (spread[1:] - spread[:-1] == 1)
        bounds = (~continues).nonzero()[0]
        edges = (text := text[bounds[:-1]]).searchsorted(np.arange(len(tokens.texts) + 1))
        return FlatWords(ids, places, field, bounds[:-1], bounds[1:] - bounds[:-1], text, edges, tokens.ids)

    def runs(self, words: FlatWords) -> np.ndarray:
        """(words,): each word's tree, which is its sentence or a part of that."""
        is_end = self.is_end.take(words.all_ids)
        if self.config.join_sentence_ends:
            is_end[:-1] &= ~is_end[1:]
        if self.constants.separators:
            is_end |= self.is_separator[words.all_ids]
        opens, index = (
            _changes((is_end.cumsum() - is_end)[words.places[words.firsts]] + words.text),
            np.arange(len(words.text)),
        )
        return ((index - np.maximum.accumulate(index * opens)) % self.constants.longest_run == 0).cumsum() - 1

    def token_weights(self, words: FlatWords) -> np.ndarray:
        """(tokens,): how much each token's vote counts, by its repeats, its word's length and its field's."""
        constants, pieces = self.constants, words.lengths.repeat(words.lengths)
        counts = words.ids != constants.silent_token
        if constants.damping:
            counts = counts / (
                1 - constants.damping + constants.damping * _repeats(words.field * PAIR_BASE + words.ids)
            )
        lengths = np.maximum(np.bincount(words.field, counts / pieces) + constants.extra_length, 1e-6)[words.field]
        field_weights = self.field_weights.take(words.field % len(self.field_weights) if constants.separators else 0)
        return (counts * field_weights / np.sqrt(pieces * lengths)).astype(np.float32)

    def token_factors(self, words: FlatWords) -> np.ndarray:
        """(tokens,): what the ancestors of each token's word give it together."""
        totals = np.ones(len(words.text), np.float32)
        if (may_scale := self.may_scale.take(words.ids)).any():  # only the trees that hold such a token are built
            run = self.runs(words)
            chosen = np.bincount(run.repeat(words.lengths), may_scale)[run].nonzero()[0]
            some, run = words._replace(firsts=words.firsts[chosen], lengths=words.lengths[chosen]), run[chosen]
            scores, factors = self._scores_and_factors(some, run)
            totals[chosen] = FlatTrees.of(scores, run).path_products(factors, self.constants.most_factor)
        return totals.repeat(words.lengths)

    def set_taps(self, ids: np.ndarray | slice, taps: np.ndarray) -> None:
        """Give some tokens their taps, with or without their trust."""
        self.taps[ids, : taps.shape[1]], self.may_scale[ids] = taps, taps[:, 1:3].any(1)

    def pairs(self, words: FlatWords) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of neighbouring tokens in a field: its first token, its second, and its key."""
        places = (words.ids != self.constants.silent_token).nonzero()[0]
        is_pair = (field := words.field[places])[:-1] == field[1:]
        firsts, seconds = places[:-1][is_pair], places[1:][is_pair]
        return firsts, seconds, words.ids[firsts] * PAIR_BASE + words.ids[seconds]

    def _learn(self, ids: np.ndarray) -> None:
        if ids.max() >= len(self.kinds):
            raise ValueError("The tokenizer has more tokens than the model: call resize_token_embeddings and save.")
        self.votes[ids] = self._in_units(self.weights.votes(ids))
        if self.config.use_factors:
            self.set_taps(ids, self.weights.taps(ids))
        self.is_known[ids] = True

    def _pair_rows(self, words: FlatWords) -> np.ndarray:
        """(2, tokens): the row of each token's pair with the next token, and with the one before."""
        firsts, seconds, keys = self.pairs(words)
        found, rows = self.pair_keys.searchsorted(keys), np.zeros((2, len(words.ids)), np.intp)
        rows[0][firsts] = rows[1][seconds] = (found + 1) * (self.pair_keys[found] == keys)
        return rows

    def _votes(
        self, words: FlatWords, weights: np.ndarray, pairs: np.ndarray, labels: slice = slice(None)
    ) -> np.ndarray:
        """(tokens, labels), times the weights."""
        votes, halves = self.votes[:, labels].take(words.ids, 0), self.pair_halves[:, labels]
        votes += halves.take(pairs[0], 0)
        votes += halves.take(pairs[1], 0)
        votes *= weights[:, None]
        return votes

    def _scores_and_factors(self, words: FlatWords, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, constants = len(run), self.constants
        if not self.config.use_factors:
            return np.zeros(count, np.float32), np.ones((count, 2), np.float32)
        sums, context = _word_sums(self.taps, words, words.ids), np.zeros((count, 3), np.float32)
        for tap, step in enumerate(NEIGHBOURS, 1):
            own, other = (slice(-step), slice(step, None)) if step > 0 else (slice(-step, None), slice(step))
            context[own] += sums[other, 3 * tap : 3 * tap + 3] * (run[own] == run[other])[:, None]
        trust = sums[:, TAPS:] / words.lengths[:, None].astype(np.float32)
        changes = 2 * np.tanh(sums[:, 1:3] * _sigmoid(context[:, 1:]) * trust)
        changes *= np.abs(changes) > constants.snap
        scores = sums[:, 0] + context[:, 0] + constants.scaler_lift * (np.abs(changes[:, 0]) + np.abs(changes[:, 1]))
        return scores.clip(-constants.most_score, constants.most_score), 1 + changes

    def _in_units(self, votes: np.ndarray) -> np.ndarray:
        """Centred if one class is to be chosen, and in a regression's own units."""
        votes = self.config.label_std * votes.astype(np.float32)
        return votes - votes.mean(1, keepdims=True) if self.labels.problem_type == SINGLE else votes


def _word_sums(table: np.ndarray, words: FlatWords, rows: np.ndarray) -> np.ndarray:
    """Add up the table's row for each token of a word. Most words are one token, so only the others take a loop."""
    sums, longer, piece = table.take(rows[words.firsts], 0), (words.lengths > 1).nonzero()[0], 1
    while len(longer):
        sums[longer] += table[rows[words.firsts[longer] + piece]]
        longer = longer[words.lengths[longer] > (piece := piece + 1)]
    return sums


def _sums(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of the rows between each edge and the next."""
    sums, filled = np.zeros((len(edges) - 1, values.shape[1]), values.dtype), (edges[:-1] < edges[1:]).nonzero()[0]
    sums[filled] = np.add.reduceat(values, edges[filled])
    return sums


def _repeats(keys: np.ndarray) -> np.ndarray:
    """How often each key stands among them."""
    order, repeats = keys.argsort(), np.empty_like(keys)
    kind = _changes(keys[order]).cumsum()
    repeats[order] = np.bincount(kind)[kind]
    return repeats


def _changes(values: np.ndarray) -> np.ndarray:
    """Whether each value is the first, or differs from the one before."""
    changes = np.empty(len(values), bool)
    changes[:1], changes[1:] = True, values[1:] != values[:-1]
    return changes


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)
