"""Run a vote-tree on NumPy alone, from tables. It takes the steps of `modeling/votetree/formula.py`."""

from itertools import pairwise

import numpy as np

from ...configuration.names import SINGLE
from ...configuration.votes import TIE_BREAK
from ..explanations import Explanation, add_subtree_votes
from ..inputs import Outputs, TokenIds
from ..novelty import Novelty
from .arrays import scaled_votes, sigmoid, weighted_sums
from .model import VoteModel
from .trees import FlatTrees, path_products
from .words import FlatWords, TokenTable, WordReader


class VoteTable:
    """A `Runtime`. Whatever depends on one token alone is worked out once, and kept in a table."""

    def __init__(self, model: VoteModel, novelty: Novelty | None = None) -> None:
        self.novelty = novelty
        self.model, self.config, self.labels = model, model.config, model.labels
        self.reader = WordReader(model)
        self.constants, self.max_tokens = self.reader.constants, self.reader.tokenizer.limit
        size = self.config.vocab_size
        # Each token's vote, then half of each pair's, then zeros for an unknown pair.
        rows = np.zeros((size + len(model.pair_rows) + 1, self.config.num_labels), np.float32)
        rows[size:-1] = self._in_units(model.pair_rows) / 2
        self._votes = TokenTable(rows, size, lambda ids: self._in_units(model.votes(ids)))
        base = model.arrays["votes.base.weight"][0].astype(np.float32)
        self.base = self.config.label_mean + self.config.label_std * base

    def outputs(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        """The texts' logits."""
        tokens = self.reader.tokenizer(texts)
        words = self.reader.words(tokens)
        return Outputs(self.logits(words), words.edges[1:] - words.edges[:-1], tokens.truncated)

    def token_ids(self, texts: list[str]) -> TokenIds:
        """The texts' tokens."""
        return self.reader.read(texts).token_ids()

    def logits(self, words: FlatWords) -> np.ndarray:
        """(texts, labels)."""
        weights = self.reader.token_weights(words)
        if not self.config.use_factors:
            return self._sums(words, weights) + self.base
        weights *= self.reader.token_factors(words)
        signed = self._sums(words, weights)
        if not (self.constants.polarity and (weights < 0).any()):
            return signed + self.base
        # As in `scaled_votes`: a factor's sign counts only along the axis of polarity.
        unsigned, axis = self._sums(words, np.abs(weights)), np.array(self.constants.polarity, np.float32)
        return unsigned + np.outer((signed - unsigned) @ axis, axis) + self.base

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """For each text its words and tree."""
        tokens = self.reader.tokenizer(texts)
        words = self.reader.words(tokens)
        run, most = self.reader.runs(words), self.constants.most_factor
        scores, factors = self.reader.scores_and_factors(words, run)
        trees, totals = FlatTrees.of(scores, run), path_products(scores, factors, run, most)
        factors = trees.acting_factors(totals, factors, most)
        votes = self._word_votes(words)
        shares = self._scaled(votes, totals)
        each_word = np.arange(len(shares))
        logits = weighted_sums(shares, each_word, np.ones_like(totals), words.edges) + self.base

        # A subtree that scales nothing is ordered by the size of its shares, which changes no share.
        sizes = np.abs(shares[each_word, logits.argmax(1)[words.text]]) / self.config.label_std
        largest = np.zeros(len(texts), np.float32)
        np.maximum.at(largest, words.text, sizes)
        raised = (largest[words.text] + sigmoid(scores / 4)) * (1 + TIE_BREAK * (trees.stop - trees.start))
        importance = np.where(trees.holds_scaler(factors), raised, sizes)
        parents = FlatTrees.of(importance, run).parent
        parents = np.where(parents < 0, -1, parents - words.edges[words.text])

        firsts, lasts = words.places[words.firsts], words.places[words.firsts + words.lengths - 1]
        spelled, offsets = tokens.spelled(firsts, lasts, self.constants.silent_token)
        columns = {
            "words": spelled,
            "offsets": offsets,
            "parents": parents.tolist(),
            "importance": importance.tolist(),
            "shares": shares,
            "factors": factors.tolist(),
        }
        results, base = [], self.base.tolist()
        for text, (start, stop) in enumerate(pairwise(words.edges.tolist())):
            result = Explanation({name: values[start:stop] for name, values in columns.items()}, base=base.copy())
            result.labels, result.logits, result.truncated = self.labels, logits[text], bool(tokens.truncated[text])
            if subtrees:
                add_subtree_votes(result, votes[start:stop], self._scaled)
            results.append(result)
        return results

    def _sums(self, words: FlatWords, weights: np.ndarray) -> np.ndarray:
        """Each token brings two rows of the table: its own, and that of its pair with the next, which both weigh."""
        firsts, seconds, pairs = self.reader.known_pairs(words)
        rows, parts = words.ids.repeat(2), np.zeros(2 * len(weights), np.float32)
        parts[::2] = weights
        rows[1::2][firsts] = pairs + self.config.vocab_size
        parts[1::2][firsts] = weights[firsts] + weights[seconds]
        return weighted_sums(self._votes.having(words.ids), rows, parts, 2 * words.token_edges)

    def _word_votes(self, words: FlatWords) -> np.ndarray:
        """(words, labels): the shares before any factor."""
        table = self._votes.having(words.ids)
        firsts, seconds, pairs = self.reader.known_pairs(words)
        votes = table.take(words.ids, 0)
        for side in (firsts, seconds):
            rows = np.full(len(words.ids), -1)
            rows[side] = pairs + self.config.vocab_size
            votes += table.take(rows, 0)
        votes *= self.reader.token_weights(words)[:, None]
        return words.sums(votes, np.arange(len(votes)))

    def _scaled(self, votes: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return scaled_votes(votes, factors, self.constants.polarity)

    def _in_units(self, votes: np.ndarray) -> np.ndarray:
        """Centred if one class is to be chosen, and in a regression's own units."""
        votes = self.config.label_std * votes.astype(np.float32)
        return votes - votes.mean(1, keepdims=True) if self.labels.problem_type == SINGLE else votes
