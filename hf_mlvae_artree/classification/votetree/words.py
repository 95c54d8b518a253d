"""From texts to words, and how much each token counts. It takes the steps of `modeling/votetree/formula.py`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...configuration.token_kinds import NOT_A_WORD, TAIL, continues_word
from ...configuration.votes import NEIGHBOURS, PAIR_BASE, TAPS
from ...text.flat_tokens import FlatTokenizer, FlatTokens
from ..inputs import TokenIds
from .arrays import repeats, sigmoid
from .model import VoteModel
from .trees import path_products

_FILLED_TOGETHER = 2048  # tokens, which bounds the memory that filling a table takes
_REACH = max(map(abs, NEIGHBOURS))
# Whether a token begins a word, by the kind of the token before it times NOT_A_WORD, plus its own kind.
_BEGINS_WORD = ~continues_word(*np.divmod(np.arange(NOT_A_WORD**2), NOT_A_WORD))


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

    def token_ids(self) -> TokenIds:
        """With each one's text."""
        return TokenIds(self.text.repeat(self.lengths), self.ids)

    def sums(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each word, the sum of its tokens' rows of the table. Only words of several tokens take the loop."""
        sums = table.take(rows[self.firsts], 0)
        longer, piece = (self.lengths > 1).nonzero()[0], 1
        while len(longer):
            sums[longer] += table[rows[self.firsts[longer] + piece]]
            piece += 1
            longer = longer[self.lengths[longer] > piece]
        return sums


class Pairs(NamedTuple):
    """Pairs of neighbouring tokens within a field. The silent token is passed over."""

    firsts: np.ndarray  # places among `FlatWords.ids`
    seconds: np.ndarray
    keys: np.ndarray  # or, of known pairs, their rows


class TokenTable:
    """A row for each token, worked out when it is first needed.

    The first call fills only its own tokens, so that a model starts at once. The next fills all the rest.
    """

    def __init__(self, rows: np.ndarray, size: int, compute: Callable[[np.ndarray], np.ndarray]) -> None:
        """`compute` fills the first `size` of the `rows`."""
        self._rows, self._compute = rows, compute
        self._is_filled, self._is_full = np.zeros(size, bool), False

    def having(self, ids: np.ndarray) -> np.ndarray:
        """The table, with at least the rows of these tokens."""
        if not self._is_full:
            is_later_call = bool(self._is_filled.any())
            missing = (~self._is_filled).nonzero()[0] if is_later_call else np.bincount(ids).nonzero()[0]
            for start in range(0, len(missing), _FILLED_TOGETHER):
                some = missing[start : start + _FILLED_TOGETHER]
                self._rows[some] = self._compute(some)
            self._is_filled[missing] = True
            self._is_full = is_later_call
        return self._rows


class WordReader:
    """All of a vote-tree's formula that does not depend on its votes."""

    def __init__(self, model: VoteModel) -> None:
        self.config, self.constants = model.config, model.constants
        self.tokenizer = FlatTokenizer(model.tokenizer, model.tokenizer_config)
        size = self.config.vocab_size
        digits = np.frombuffer(self.config.token_kinds.ljust(size, "0").encode(), np.uint8)
        self._kinds = digits.astype(int) - ord("0")
        self._has_tails = TAIL in self._kinds
        self._is_end = np.isin(np.arange(size), self.config.sentence_end_token_ids)
        self._is_separator = np.isin(np.arange(size), self.constants.separators)
        self._field_weights = np.array(self.constants.field_weights)
        # After the last key stands one that no text holds.
        self._pair_keys = np.append(model.arrays["votes.pair_keys"], np.iinfo(np.int64).max)
        if self.config.use_factors:
            self._taps = TokenTable(np.zeros((size, TAPS + 1), np.float32), size, model.taps)
            self._may_scale = TokenTable(
                np.zeros(size, bool), size, lambda ids: np.abs(model.taps(ids)[:, 1:3]).sum(1) > 0
            )

    def read(self, texts: list[str]) -> FlatWords:
        """The words of these texts."""
        return self.words(self.tokenizer(texts))

    def words(self, tokens: FlatTokens) -> FlatWords:
        """Group the tokens into words and fields, as `find_words` does."""
        if self.tokenizer.size > len(self._kinds) and tokens.ids.max(initial=0) >= len(self._kinds):
            raise ValueError("The tokenizer has more tokens than the model: call resize_token_embeddings and save.")
        all_kinds = self._kinds.take(tokens.ids)
        places = (all_kinds != NOT_A_WORD).nonzero()[0]
        ids, kinds, text = tokens.ids[places], all_kinds[places], tokens.text[places]
        token_edges = places.searchsorted(tokens.edges)

        field = text
        if self.constants.separators:
            fields = len(self._field_weights)
            passed = np.append(0, self._is_separator[tokens.ids].cumsum())
            field = text * fields + np.minimum(passed[places] - passed[tokens.edges[text]], fields - 1)

        heads = kinds
        if self._has_tails:  # the tail of a character is as open as its head
            heads = kinds[np.maximum.accumulate(np.where(kinds == TAIL, 0, np.arange(len(kinds))))]
        begins = np.empty(len(ids) + 1, bool)
        begins[1:-1] = _BEGINS_WORD.take(heads[:-1] * NOT_A_WORD + kinds[1:])
        if len(ids) < len(tokens.ids):
            begins[1:-1] |= places[1:] - places[:-1] > 1
        begins[token_edges] = True
        bounds = begins.nonzero()[0]
        firsts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
        edges = bounds.searchsorted(token_edges)
        return FlatWords(ids, places, field, firsts, lengths, text[firsts], edges, token_edges, tokens.ids)

    def runs(self, words: FlatWords) -> np.ndarray:
        """(words,): a rising number for each word's tree, which is its sentence or a part of that."""
        is_end = self._is_end.take(words.all_ids)
        if self.config.join_sentence_ends:
            is_end[:-1] &= ~is_end[1:]
        if self.constants.separators:
            is_end |= self._is_separator[words.all_ids]
        sentence = (is_end.cumsum() - is_end)[words.places[words.firsts]] + words.text
        longest = self.constants.longest_run
        past_first_run = (sentence[longest:] == sentence[:-longest]).nonzero()[0] + longest
        if len(past_first_run):
            position = past_first_run - sentence.searchsorted(sentence[past_first_run])
            sentence += np.bincount(past_first_run[position % longest == 0], minlength=len(sentence)).cumsum()
        return sentence

    def token_weights(self, words: FlatWords) -> np.ndarray:
        """(tokens,): how much each token's vote counts, by its repeats, its word's length and its field's."""
        constants, pieces = self.constants, words.lengths.repeat(words.lengths)
        counts = (words.ids != constants.silent_token).astype(float)
        if constants.damping:
            counts /= 1 - constants.damping + constants.damping * repeats(words.field * PAIR_BASE + words.ids)
        lengths = np.maximum(np.bincount(words.field, counts / pieces) + constants.extra_length, 1e-6)
        if constants.separators:
            counts *= self._field_weights.take(words.field % len(self._field_weights))
        else:
            counts *= self._field_weights[0]
        return (counts / np.sqrt(pieces * lengths[words.field])).astype(np.float32)

    def token_factors(self, words: FlatWords) -> np.ndarray:
        """(tokens,): what the ancestors of each token's word give it together."""
        totals = np.ones(len(words.text), np.float32)
        if self.config.use_factors:
            may_scale = self._may_scale.having(words.ids).take(words.ids)
            if may_scale.any():  # only the runs that hold such a token need scores
                run = self.runs(words)
                chosen = np.bincount(run.repeat(words.lengths), may_scale)[run].nonzero()[0]
                some = words._replace(firsts=words.firsts[chosen], lengths=words.lengths[chosen])
                scores, factors = self.scores_and_factors(some, run[chosen])
                totals[chosen] = path_products(scores, factors, run[chosen], self.constants.most_factor)
        return totals.repeat(words.lengths)

    def scores_and_factors(self, words: FlatWords, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(words,): the scores that build the trees, and (words, left and right): the factors."""
        count, constants = len(run), self.constants
        if not (self.config.use_factors and count):
            return np.zeros(count, np.float32), np.ones((count, 2), np.float32)
        sums = words.sums(self._taps.having(words.ids), words.ids)
        sums[:, TAPS] /= words.lengths

        # Each word gets a column. Empty columns part the runs, so that a word's neighbours are the columns around it.
        column = np.arange(count) + _REACH * run
        size = column[-1] + 1
        padded = np.zeros((TAPS + 1, size + 2 * _REACH), np.float32)
        own = padded[:, _REACH:-_REACH]
        own[:, column] = sums.T
        context = np.zeros((3, size), np.float32)  # (score and two factors, columns)
        for tap, step in enumerate(NEIGHBOURS, 1):
            context += padded[3 * tap : 3 * tap + 3, _REACH + step : _REACH + step + size]

        changes = 2 * np.tanh(own[1:3] * sigmoid(context[1:]) * own[TAPS])
        changes[np.abs(changes) <= constants.snap] = 0
        scores = (own[0] + context[0] + constants.scaler_lift * np.abs(changes).sum(0))[column]
        return scores.clip(-constants.most_score, constants.most_score), 1 + changes.take(column, 1).T

    def pairs(self, words: FlatWords) -> Pairs:
        """All pairs, with their keys."""
        places = (words.ids != self.constants.silent_token).nonzero()[0]
        ids, field = words.ids[places], words.field[places]
        firsts = (field[:-1] == field[1:]).nonzero()[0]
        return Pairs(places[firsts], places[1:][firsts], (ids[:-1] * PAIR_BASE + ids[1:])[firsts])

    def known_pairs(self, words: FlatWords) -> Pairs:
        """Those that the model has, with their rows."""
        firsts, seconds, keys = self.pairs(words)
        order = keys.argsort()  # the search is far faster in order
        ordered = keys[order]
        rows = self._pair_keys.searchsorted(ordered)
        known = (self._pair_keys[rows] == ordered).nonzero()[0]
        chosen = order[known]
        return Pairs(firsts[chosen], seconds[chosen], rows[known])
