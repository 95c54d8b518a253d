"""Run a vote-tree on NumPy alone. It gives what `modeling/artree/vote_tree.py` gives."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..configuration.names import SINGLE
from ..configuration.token_kinds import IS_OPEN, JOINS, NOT_A_WORD, TAIL
from ..configuration.votes import LONGEST_RUN, MOST_SCORE, NEIGHBOURS, PAIR_BASE, SCALER_LIFT, SNAP, TIE_BREAK
from ..data.labels import Labels
from ..text.flat_tokens import FlatTokens
from .explanations import Explanation, add_subtree_votes
from .flat_trees import FlatTrees
from .verdicts import verdicts
from .vote_weights import VoteWeights


class FlatWords(NamedTuple):
    """The words of some texts, end to end."""

    places: np.ndarray  # of their tokens, among all tokens
    firsts: np.ndarray  # each word's first token, among those
    lengths: np.ndarray  # each word's tokens
    text: np.ndarray
    run: np.ndarray  # each word's tree
    edges: np.ndarray  # (texts + 1,): each text's first word


class VoteTable:
    """Whatever depends on one token alone is worked out when a text first holds that token, and kept in a table."""

    takes_pairs = False

    def __init__(self, weights: VoteWeights) -> None:
        self.weights, self.config, self.labels = weights, weights.config, Labels.of_model(weights.config)
        size, count = self.config.vocab_size, self.config.num_labels
        self.kinds = np.frombuffer(self.config.token_kinds.ljust(size, "0").encode(), np.uint8) - ord("0")
        self.is_end = np.isin(np.arange(size), self.config.sentence_end_token_ids)
        self.is_known = np.zeros(size, bool)
        self.votes = np.zeros((size, count), np.float32)
        self.taps = np.zeros((size, 3 * (1 + len(NEIGHBOURS)) * self.config.use_factors), np.float32)
        # After the last pair stands one that no text holds, with a row of zeros.
        self.pair_keys = np.append(weights.arrays["votes.pair_keys"], np.iinfo(np.int64).max)
        pair_rows = weights.arrays.get("votes.pair_rows.weight", self.votes[:0])
        self.pair_halves = self._in_units(np.vstack([pair_rows, self.votes[:1]])) / 2
        base = weights.arrays["votes.base.weight"][0].astype(np.float32)
        self.base = self.config.label_mean + self.config.label_std * base

    def text_logits(self, texts: list[str], pairs: list[str] | None = None) -> np.ndarray:
        """(texts, labels)."""
        tokens = self.weights.tokenizer.reporting(texts)
        words = self._words(tokens)
        shares = self._votes(tokens, words)
        if self.config.use_factors:
            scores, factors = self._scores_and_factors(tokens, words)
            shares *= FlatTrees.of(scores, words.run).path_products(factors)[:, None]
        return _sums(shares, words.edges) + self.base

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """One for each text."""
        tokens = self.weights.tokenizer.reporting(texts, offsets=True)
        words = self._words(tokens)
        votes, (scores, factors) = self._votes(tokens, words), self._scores_and_factors(tokens, words)
        trees = FlatTrees.of(scores, words.run)
        totals = trees.path_products(factors)
        shares, factors = votes * totals[:, None], trees.effective_factors(totals, factors)
        logits = _sums(shares, words.edges) + self.base

        # A subtree that scales nothing is ordered by the size of its shares, which changes no share.
        sizes = np.abs(shares[np.arange(len(shares)), logits.argmax(1)[words.text]]) / self.config.label_std
        largest = np.zeros(len(texts), np.float32)
        np.maximum.at(largest, words.text, sizes)
        lifted = (largest[words.text] + _sigmoid(scores / 4)) * (1 + TIE_BREAK * (trees.stop - trees.start))
        importance = np.where(trees.holds_scaler(factors), lifted, sizes)
        parents = FlatTrees.of(importance, words.run).parent
        parents = np.where(parents < 0, -1, parents - words.edges[words.text])

        spelled, offsets = tokens.spelled(words.places[words.firsts], words.places[words.firsts + words.lengths - 1])
        columns = {"words": spelled, "offsets": offsets, "parents": parents.tolist(), "importance": importance.tolist()}
        columns |= {"shares": shares.tolist(), "factors": factors.tolist()}
        results, base = [], self.base.tolist()
        for label, score, edges in zip(*verdicts(self.labels, logits), pairwise(words.edges.tolist()), strict=True):
            own = slice(*edges)
            result = Explanation(label=label, score=score, **{name: values[own] for name, values in columns.items()})
            result["base"], result.labels = base.copy(), self.labels
            if subtrees:
                add_subtree_votes(result, votes[own])
            results.append(result)
        return results

    def _words(self, tokens: FlatTokens) -> FlatWords:
        """As `find_words` groups them."""
        if tokens.ids.max(initial=0) >= len(self.kinds):
            raise ValueError("The tokenizer has more tokens than the model: call resize_token_embeddings and save.")
        is_end, places = self.is_end[tokens.ids], (self.kinds[tokens.ids] != NOT_A_WORD).nonzero()[0]
        if self.config.join_sentence_ends:
            is_end[:-1] &= ~is_end[1:]
        kinds, text = self.kinds[tokens.ids[places]], tokens.text[places]
        is_tail = kinds == TAIL
        is_open = kinds[np.maximum.accumulate(np.arange(len(kinds)) * ~is_tail)] & IS_OPEN > 0
        continues = (is_tail | ((kinds & JOINS > 0) & np.roll(is_open, 1))) & (np.diff(places, prepend=-2) == 1)
        firsts = (~continues | _changes(text)).nonzero()[0]
        text, index = text[firsts], np.arange(len(firsts))
        opens = _changes(text) | _changes((is_end.cumsum() - is_end)[places[firsts]])
        run = ((index - np.maximum.accumulate(index * opens)) % LONGEST_RUN == 0).cumsum() - 1
        edges = np.searchsorted(text, np.arange(len(tokens.texts) + 1))
        return FlatWords(places, firsts, np.diff(firsts, append=len(places)), text, run, edges)

    def _votes(self, tokens: FlatTokens, words: FlatWords) -> np.ndarray:
        """(words, labels), over the root of the text's length."""
        ids, text = tokens.ids[words.places], tokens.text[words.places]
        if len(new := np.unique(ids[~self.is_known[ids]])):
            votes, self.taps[new] = self.weights.token_values(new)
            self.votes[new], self.is_known[new] = self._in_units(votes), True
        keys = ids[:-1] * PAIR_BASE + ids[1:]
        rows = np.searchsorted(self.pair_keys, keys)
        halves = self.pair_halves.take(np.where((self.pair_keys[rows] == keys) & (text[:-1] == text[1:]), rows, -1), 0)
        votes = self.votes.take(ids, 0)
        votes[:-1] += halves
        votes[1:] += halves
        votes = _word_sums(votes, words)
        votes *= ((words.lengths * np.diff(words.edges)[words.text]) ** -0.5).astype(np.float32)[:, None]
        return votes

    def _scores_and_factors(self, tokens: FlatTokens, words: FlatWords) -> tuple[np.ndarray, np.ndarray]:
        count, ids = len(words.text), tokens.ids[words.places]
        if not self.config.use_factors:
            return np.zeros(count, np.float32), np.ones((count, 2), np.float32)
        taps = _word_sums(self.taps.take(ids, 0), words).reshape(count, 1 + len(NEIGHBOURS), 3)
        context = np.zeros((count, 3), np.float32)
        for tap, step in enumerate(NEIGHBOURS, 1):
            is_near = np.pad(words.run, 2, constant_values=-1)[2 + step :][:count] == words.run
            context += np.roll(taps[:, tap], -step, 0) * is_near[:, None]
        trust = _word_sums(self.weights.arrays["scaler.trust"][ids].astype(np.float32), words) / words.lengths
        changes = 2 * np.tanh(taps[:, 0, 1:] * _sigmoid(context[:, 1:]) * trust[:, None].astype(np.float32))
        changes *= np.abs(changes) > SNAP
        scores = taps[:, 0, 0] + context[:, 0] + SCALER_LIFT * np.abs(changes).sum(1)
        return scores.clip(-MOST_SCORE, MOST_SCORE), 1 + changes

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
    return np.diff(values, prepend=-1) != 0


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)
