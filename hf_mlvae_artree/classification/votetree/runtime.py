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
from .arrays import repeats, weighted_sums
from .trees import FlatTrees, path_products
from .weights import VoteWeights

_FILLED = 2048  # tokens at once
_REACH = max(map(abs, NEIGHBOURS))
_OPENS = ~continues_word(*np.divmod(np.arange(NOT_A_WORD**2), NOT_A_WORD))  # a word, by two tokens' kinds


class FlatWords(NamedTuple):
    """The words of some texts end to end, and their tokens."""

    ids: np.ndarray  # of the tokens that belong to a word
    places: np.ndarray  # where each of those stands among all tokens
    field: np.ndarray  # each one's field, among all those of the batch
    firsts: np.ndarray  # each word's first token
    lengths: np.ndarray  # each word's number of tokens
    text: np.ndarray  # each word's text
    edges: np.ndarray  # (texts + 1,): each text's first word
    token_edges: np.ndarray  # (texts + 1,): each text's first token
    all_ids: np.ndarray  # with the tokens that belong to no word


class VoteTable:
    """Whatever depends on one token alone is worked out once, and kept in a table."""

    def __init__(self, weights: VoteWeights) -> None:
        self.weights, self.config, self.labels = weights, weights.config, Labels.of_model(weights.config)
        self.constants, self.max_tokens = VoteConstants.of(self.config), weights.tokenizer.limit
        size = self.config.vocab_size
        self.kinds = np.frombuffer(self.config.token_kinds.ljust(size, "0").encode(), np.uint8).astype(int) - ord("0")
        self.is_end = np.isin(np.arange(size), self.config.sentence_end_token_ids)
        self.is_separator = np.isin(np.arange(size), self.constants.separators)
        self.has_tails, self.field_weights = TAIL in self.kinds, np.array(self.constants.field_weights)
        self.is_filled, self.is_full = np.zeros(size, bool), False
        self.may_scale = np.zeros(size, bool)
        self.taps = np.zeros((size, (TAPS + 1) * self.config.use_factors), np.float32)
        # After the last key stands one that no text holds.
        self.pair_keys = np.append(weights.arrays["votes.pair_keys"], np.iinfo(np.int64).max)
        # Each token's vote, then half of each pair's, then zeros for an unknown pair.
        self.votes = np.zeros((size + len(self.pair_keys), self.config.num_labels), np.float32)
        self.votes[size:-1] = self._in_units(weights.arrays.get("votes.pair_rows.weight", self.votes[:0])) / 2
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
        self._fill(words.ids)
        weights = self.token_weights(words)
        if self.config.use_factors:
            weights *= self.token_factors(words)
        # Each token brings two rows of the table: its own, and that of its pair with the next, which both tokens weigh.
        firsts, seconds, pairs = self._known_pairs(words)
        rows, parts = words.ids.repeat(2), np.zeros(2 * len(weights), np.float32)
        parts[::2], rows[1::2][firsts], parts[1::2][firsts] = weights, pairs, weights[firsts] + weights[seconds]
        return weighted_sums(self.votes, rows, parts, 2 * words.token_edges) + self.base

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree."""
        tokens, most = self.weights.tokenizer(texts), self.constants.most_factor
        self._fill((words := self.words(tokens)).ids)
        votes = self._word_votes(words)
        scores, factors = self._scores_and_factors(words, run := self.runs(words))
        trees, totals = FlatTrees.of(scores, run), path_products(scores, factors, run, most)
        shares, factors = votes * totals[:, None], trees.acting_factors(totals, factors, most)
        logits = weighted_sums(votes, np.arange(len(votes)), totals, words.edges) + self.base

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
        if self.weights.tokenizer.size > len(self.kinds) and tokens.ids.max(initial=0) >= len(self.kinds):
            raise ValueError("The tokenizer has more tokens than the model: call resize_token_embeddings and save.")
        places = ((kinds := self.kinds.take(tokens.ids)) != NOT_A_WORD).nonzero()[0]
        ids, kinds, text = tokens.ids[places], kinds[places], tokens.text[places]
        field = text
        if self.constants.separators:
            passed, fields = np.append(0, self.is_separator[tokens.ids].cumsum()), len(self.field_weights)
            field = text * fields + np.minimum(passed[places] - passed[tokens.edges[text]], fields - 1)
        heads = kinds[np.maximum.accumulate(np.arange(len(kinds)) * (kinds != TAIL))] if self.has_tails else kinds
        opens, token_edges = np.empty(len(ids) + 1, bool), places.searchsorted(tokens.edges)
        opens[1:-1] = _OPENS.take(heads[:-1] * NOT_A_WORD + kinds[1:])
        if len(ids) < len(tokens.ids):
            opens[1:-1] |= places[1:] - places[:-1] > 1
        opens[token_edges] = True
        firsts = (bounds := opens.nonzero()[0])[:-1]
        lengths, edges = bounds[1:] - firsts, bounds.searchsorted(token_edges)
        return FlatWords(ids, places, field, firsts, lengths, text[firsts], edges, token_edges, tokens.ids)

    def runs(self, words: FlatWords) -> np.ndarray:
        """(words,): a rising number for each word's tree, which is its sentence or a part of that."""
        is_end = self.is_end.take(words.all_ids)
        if self.config.join_sentence_ends:
            is_end[:-1] &= ~is_end[1:]
        if self.constants.separators:
            is_end |= self.is_separator[words.all_ids]
        sentence = (is_end.cumsum() - is_end)[words.places[words.firsts]] + words.text
        longest = self.constants.longest_run
        if len(late := (sentence[longest:] == sentence[:-longest]).nonzero()[0] + longest):  # past a first run
            cuts = late[(late - sentence.searchsorted(sentence[late])) % longest == 0]
            sentence += np.bincount(cuts, minlength=len(sentence)).cumsum()
        return sentence

    def token_weights(self, words: FlatWords) -> np.ndarray:
        """(tokens,): how much each token's vote counts, by its repeats, its word's length and its field's."""
        constants, pieces = self.constants, words.lengths.repeat(words.lengths)
        counts = (words.ids != constants.silent_token).astype(float)
        if constants.damping:
            counts /= 1 - constants.damping + constants.damping * repeats(words.field * PAIR_BASE + words.ids)
        lengths = np.maximum(np.bincount(words.field, counts / pieces) + constants.extra_length, 1e-6)
        counts *= self.field_weights.take(words.field % len(self.field_weights) if constants.separators else 0)
        return (counts / np.sqrt(pieces * lengths[words.field])).astype(np.float32)

    def token_factors(self, words: FlatWords) -> np.ndarray:
        """(tokens,): what the ancestors of each token's word give it together."""
        totals = np.ones(len(words.text), np.float32)
        if (may_scale := self.may_scale.take(words.ids)).any():  # only the runs that hold such a token count
            run = self.runs(words)
            chosen = np.bincount(run.repeat(words.lengths), may_scale)[run].nonzero()[0]
            some, run = words._replace(firsts=words.firsts[chosen], lengths=words.lengths[chosen]), run[chosen]
            scores, factors = self._scores_and_factors(some, run)
            totals[chosen] = path_products(scores, factors, run, self.constants.most_factor)
        return totals.repeat(words.lengths)

    def set_taps(self, ids: np.ndarray | slice, taps: np.ndarray) -> None:
        """Give some tokens their taps, with or without their trust."""
        self.taps[ids, : taps.shape[1]], self.may_scale[ids] = taps, taps[:, 1:3].any(1)

    def pairs(self, words: FlatWords) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of neighbouring tokens in a field: its first token, its second, and its key."""
        places = (words.ids != self.constants.silent_token).nonzero()[0]
        ids, field = words.ids[places], words.field[places]
        pairs = (field[:-1] == field[1:]).nonzero()[0]
        return places[pairs], places[1:][pairs], (ids[:-1] * PAIR_BASE + ids[1:])[pairs]

    def _fill(self, ids: np.ndarray) -> None:
        """The first call works out only its own tokens, so that a model starts at once. The next does all the rest."""
        if self.is_full:
            return
        is_later = bool(self.is_filled.any())
        ids = (~self.is_filled if is_later else np.bincount(ids)).nonzero()[0]
        for some in (ids[start : start + _FILLED] for start in range(0, len(ids), _FILLED)):
            self.votes[some] = self._in_units(self.weights.votes(some))
            if self.config.use_factors:
                self.set_taps(some, self.weights.taps(some))
        self.is_filled[ids], self.is_full = True, is_later

    def _known_pairs(self, words: FlatWords) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair that the model has: its first token, its second, and its row of the votes."""
        firsts, seconds, keys = self.pairs(words)
        found = self.pair_keys.searchsorted(keys := keys[order := keys.argsort()])  # far faster in order
        order = order[known := (self.pair_keys[found] == keys).nonzero()[0]]
        return firsts[order], seconds[order], found[known] + len(self.kinds)

    def _word_votes(self, words: FlatWords) -> np.ndarray:
        """(words, labels): the shares before any factor."""
        firsts, seconds, pairs = self._known_pairs(words)
        rows, votes = np.full((2, len(words.ids)), -1), self.votes.take(words.ids, 0)
        rows[0, firsts] = rows[1, seconds] = pairs
        for side in rows:
            votes += self.votes.take(side, 0)
        votes *= self.token_weights(words)[:, None]
        return _word_sums(votes, words, np.arange(len(votes)))

    def _scores_and_factors(self, words: FlatWords, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, constants = len(run), self.constants
        if not self.config.use_factors:
            return np.zeros(count, np.float32), np.ones((count, 2), np.float32)
        # Empty columns part the runs, so that a word's neighbours are the columns around it.
        sums, place = _word_sums(self.taps, words, words.ids), np.arange(count) + _REACH * run
        sums[:, TAPS] /= words.lengths
        size = place[-1] + 1 if count else 0
        spaced = np.zeros((TAPS + 1, size + 2 * _REACH), np.float32)
        own = spaced[:, _REACH:-_REACH]
        own[:, place] = sums.T
        context = np.zeros((3, size), np.float32)
        for tap, step in enumerate(NEIGHBOURS, 1):
            context += spaced[3 * tap : 3 * tap + 3, _REACH + step : _REACH + step + size]
        changes = 2 * np.tanh(own[1:3] * _sigmoid(context[1:]) * own[TAPS])
        changes *= np.abs(changes) > constants.snap
        scores = (own[0] + context[0] + constants.scaler_lift * np.abs(changes).sum(0))[place]
        return scores.clip(-constants.most_score, constants.most_score), 1 + changes.take(place, 1).T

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


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)
