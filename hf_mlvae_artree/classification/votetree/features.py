"""A vote-tree as a linear model. Given the factors, its logits are linear in each token's vote and each pair's.

A token's vote is a sum over its character n-grams, so that words which are spelled alike learn together, plus a linear
map of its hidden vector, so that words which mean alike do. Both are in the prior's covariance. With a backbone, the
texts' mean states are features too.
"""

import string
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...text.spelling import character_grams
from .model import VoteModel
from .vocabulary import spellings, word_places
from .words import FlatWords, WordReader

# "not" stands mostly in complaints, so it would learn a vote of its own that outweighs what it turns in "not bad".
_NEGATOR_SPREAD = 0.3  # of its vote and its pairs', beside 1 for other tokens
_NEGATING = -0.5  # the factor below which a word is such a negator
_COMMON_WORDS = 300  # at the head of a vocabulary, whose embeddings count less
_CENTRE_TOKENS = 1000  # that it takes to find the hidden vector of a usual token
_ZIPF_SHIFT = 10  # a word's frequency is about 1 / (its place in the vocabulary + this)
_LEAST_RELEVANCE = 0.2  # of an n-gram or pair that is equally common under all labels
_MEASURED_TEXTS = 2000  # are enough to find the mean size of the hidden features


class Sizes(NamedTuple):
    """The spread of each kind of feature's vote in the mean text, before the fit, beside 1 for the n-grams."""

    hidden: float = 0.6
    pairs: float = 0.7
    middle_layer: float = 1.1  # of a backbone. These two are on top of `LAYER_WEIGHTS`.
    last_layer: float = 1.5

    @classmethod
    def for_rows(cls, rows_a_class: float, tokens_a_text: float) -> "Sizes":
        """Few rows must lean on what the embeddings and the backbone know, and many or long ones can teach pairs.

        The curves follow the best sizes on the validation splits of 17 tasks, from 10 rows a class to 15,000.
        The mean state of hundreds of tokens blurs what they say, so in such texts the backbone counts less.
        """
        amount = rows_a_class / 25
        length = np.clip((tokens_a_text / 25) ** 0.25, 0.8, 2.0)
        blur = float(np.clip((tokens_a_text / 128) ** 0.5, 1, 2))
        return cls(
            hidden=float(np.clip(1.3 * amount**-0.33, 0.4, 2.0)),
            pairs=float(length * np.clip(0.35 * amount**0.2, 0.35, 0.8)),
            middle_layer=cls().middle_layer / blur,
            last_layer=float(np.clip(2.3 * amount**-0.33, 1.0, 3.0)) / blur,
        )


class Counts(NamedTuple):
    """How much each feature counts in each text. The columns are the tokens, then the pairs, then the base."""

    unsigned: sparse.csr_array  # as if no factor were negative
    mirrored: sparse.csr_array | None  # what the negative factors add along `polarity`
    polarity: np.ndarray  # (labels,)
    states: np.ndarray | None  # (texts, width), which are further columns
    spreads: np.ndarray  # (tokens and pairs, 1): factors on the prior's standard deviations

    def of_rows(self, rows: np.ndarray) -> "Counts":
        """Those of some texts."""
        mirrored = None if self.mirrored is None else self.mirrored[rows]
        states = None if self.states is None else self.states[rows]
        return self._replace(unsigned=self.unsigned[rows], mirrored=mirrored, states=states)

    @property
    def width(self) -> int:
        """The number of features."""
        return self.unsigned.shape[1] + (0 if self.states is None else self.states.shape[1])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """(features, labels) -> (texts, labels)."""
        of_words, of_states = np.split(weights, [self.unsigned.shape[1]])
        logits = self.unsigned @ of_words
        if self.mirrored is not None:
            logits += np.outer(self.mirrored @ (of_words @ self.polarity), self.polarity)
        if self.states is not None:
            logits += self.states @ of_states
        return logits

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        """(texts, labels) -> (features, labels)."""
        gradient = self.unsigned.T @ errors
        if self.mirrored is not None:
            gradient += np.outer(self.mirrored.T @ (errors @ self.polarity), self.polarity)
        return gradient if self.states is None else np.vstack([gradient, self.states.T @ errors])


class TextFeatures:
    """The tokens, pairs and n-grams of some texts. `states` are a backbone's, (texts, fields, width)."""

    def __init__(self, model: VoteModel, words: FlatWords, states: np.ndarray | None) -> None:
        self.words, self.states, self.texts = words, states, len(words.edges) - 1
        places = word_places(model.tokenizer)
        meaningful = _meaningful(model, places)
        self.tokens = np.union1d(words.ids, np.flatnonzero(meaningful < 1))  # which need a row even if no text has them
        self._token_columns = np.searchsorted(self.tokens, words.ids)
        self.pairs = model.config.num_pairs
        self._known_pairs = WordReader(model).known_pairs(words)
        self.holds = _ones(self._matrix(np.ones(len(words.ids), np.float32)))

        owners, hashes = character_grams(spellings(model.tokenizer))
        seen = np.unique(hashes[np.isin(owners, self.tokens, kind="table")])
        columns = np.searchsorted(seen, hashes)
        is_seen = np.append(seen, np.uint64(0))[columns] == hashes
        shape = (model.config.vocab_size, len(seen))
        self.all_grams = _ones(_sparse(np.ones(is_seen.sum(), np.float32), owners[is_seen], columns[is_seen], shape))
        self.grams = self.all_grams[self.tokens]

        documents, hidden = self.holds.sum(0)[: len(self.tokens)], model.hidden(self.tokens)
        self.centre = _centre(model, places, documents, hidden)
        # A common word's meaning counts less. It is 1 for a token that no text holds.
        rarity = np.sqrt(1 - np.log1p(documents) / (1 + np.log1p(self.texts, dtype=np.float32)))
        rarity = np.minimum(rarity, meaningful[self.tokens])
        self.centred = hidden - self.centre
        self.hidden = self.centred * rarity[:, None]

    def counts(self, model: VoteModel) -> Counts:
        """Under the factors and field weights of this model."""
        reader = WordReader(model)
        weights = reader.token_weights(self.words) * reader.token_factors(self.words)
        polarity = np.array(model.constants.polarity, np.float32)
        states = None if self.states is None else model.text_states(self.states)
        spreads = self._spreads(reader)
        if not len(polarity):
            return Counts(self._matrix(weights), None, polarity, states, spreads)
        unsigned = self._matrix(np.abs(weights))
        return Counts(unsigned, self._matrix(weights) - unsigned, polarity, states, spreads)

    def freedoms(self, rows: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The relative variances of the n-grams' votes and of the pairs', from these rows and their (rows, classes).

        As in tf-idf a rare feature is freer, and as in naive Bayes so is one whose frequency differs between classes.
        """
        by_class = self.holds[rows].T @ classes
        of_tokens, of_pairs = by_class[: len(self.tokens)], by_class[len(self.tokens) : -1]
        return _freedom(self.grams.T @ of_tokens, classes.sum()), _freedom(of_pairs, classes.sum())

    def _spreads(self, reader: WordReader) -> np.ndarray:
        """Smaller for a token or pair that stands mostly in negators."""
        factors = reader.scores_and_factors(self.words, reader.runs(self.words))[1]
        is_negator = (factors[:, 1] < _NEGATING).repeat(self.words.lengths)
        spreads = np.ones((len(self.tokens) + self.pairs, 1), np.float32)
        if is_negator.any():
            in_negators, in_others = (
                self._matrix(marks.astype(np.float32)).sum(0) for marks in (is_negator, ~is_negator)
            )
            spreads[((in_negators >= in_others) & (in_negators > 0))[:-1]] = _NEGATOR_SPREAD
        return spreads

    def _matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """From a weight for the token at each place. A pair has the mean of its two."""
        firsts, seconds, pair_rows = self._known_pairs
        text, base = self.words.text.repeat(self.words.lengths), len(self.tokens) + self.pairs
        values = [weights, (weights[firsts] + weights[seconds]) / 2, np.ones(self.texts, np.float32)]
        rows = [text, text[firsts], np.arange(self.texts)]
        columns = [self._token_columns, len(self.tokens) + pair_rows, np.full(self.texts, base)]
        return _sparse(np.concatenate(values), np.concatenate(rows), np.concatenate(columns), (self.texts, base + 1))


class LinearModel:
    """The solver's `Features` for some rows. Each kind of feature is scaled to a set size in the mean text."""

    def __init__(
        self, features: TextFeatures, counts: Counts, freedoms: tuple[np.ndarray, np.ndarray], sizes: Sizes
    ) -> None:
        self.features, self.logits, self.gradient = features, counts.logits, counts.gradient
        self._token_spreads, pair_spreads = np.split(counts.spreads, [len(features.tokens)])
        self._edges = np.cumsum([len(features.tokens), features.pairs, 1])
        # For an n-gram, this leaves out what two tokens of one text share.
        token_squares, pair_squares, *_ = np.split(counts.unsigned.power(2).mean(0), self._edges)
        self._gram_variances = _with_size(freedoms[0], features.grams.T @ token_squares, 1.0)
        self._pair_variances = _with_size(freedoms[1], pair_squares, sizes.pairs) * pair_spreads**2
        layers = np.array([sizes.middle_layer, sizes.last_layer], np.float32)
        self._state_variances = np.square(layers).repeat((counts.width - self._edges[-1]) // len(layers))[:, None]
        sample = counts.unsigned[:: 1 + counts.unsigned.shape[0] // _MEASURED_TEXTS][:, : len(features.tokens)]
        self._hidden_variance = sizes.hidden**2 / (float(np.square(sample @ features.hidden).sum(1).mean()) + 1e-9)

    def covariance(self, coefficients: np.ndarray) -> np.ndarray:
        """(features, labels) -> the weights, of the same shape."""
        of_tokens, of_pairs, of_base, of_states = np.split(coefficients, self._edges)
        of_tokens = self._token_spreads * of_tokens
        votes = self.features.grams @ self._gram_votes(of_tokens) + self.features.hidden @ self._output(of_tokens)
        votes *= self._token_spreads
        return np.vstack([votes, self._pair_variances * of_pairs, of_base, self._state_variances * of_states])

    def changes(self, coefficients: np.ndarray) -> dict[str, np.ndarray]:
        """What a solution adds to the model's weights. Through its n-grams, a token that no row holds gets a vote."""
        features, of_tokens = self.features, self._token_spreads * coefficients[: self._edges[0]]
        votes, pair_rows, base, context = np.split(self.covariance(coefficients), self._edges)
        output = self._output(of_tokens)
        token_rows = features.all_grams @ self._gram_votes(of_tokens)
        # The model adds each token's hidden vector through `output`, at its full size.
        token_rows[features.tokens] = votes - features.centred @ output
        changes = {
            "votes.token_rows.weight": token_rows,
            "votes.pair_rows.weight": pair_rows,
            "votes.output.weight": output.T,
            "votes.output.bias": -features.centre @ output,
            "votes.base.weight": base,
        }
        return changes | ({"votes.context.weight": context.T} if len(context) else {})

    def _gram_votes(self, of_tokens: np.ndarray) -> np.ndarray:
        votes = self.features.grams.T @ of_tokens
        votes *= self._gram_variances
        return votes

    def _output(self, of_tokens: np.ndarray) -> np.ndarray:
        return self._hidden_variance * (self.features.hidden.T @ of_tokens)


def _centre(model: VoteModel, places: np.ndarray, documents: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The mean of the texts' hidden vectors, which gets no vote.

    Too few tokens are made up for by the vocabulary's words, as often as Zipf's law has them. Otherwise all ordinary
    words would lie to one side of a few labels' names, and would vote for the same label.
    """
    total, missing = documents @ hidden, _CENTRE_TOKENS - documents.sum()
    if missing <= 0 or not places.any():
        return total / max(documents.sum(), 1)
    words = np.flatnonzero(places)
    frequencies = 1 / (places[words].astype(np.float32) + _ZIPF_SHIFT)
    return (total + missing * frequencies @ model.hidden(words) / frequencies.sum()) / _CENTRE_TOKENS


def _meaningful(model: VoteModel, places: np.ndarray) -> np.ndarray:
    """(tokens,), up to 1: how far each one's embedding counts. Few rows cannot show that "my" or "?" says little."""
    meaningful = np.where(places > 0, np.sqrt(np.minimum(places / _COMMON_WORDS, 1)), 1).astype(np.float32)
    characters = map(model.tokenizer.token_to_id, string.ascii_lowercase + string.punctuation)
    meaningful[[token for token in characters if token is not None]] = 0
    return meaningful


def _freedom(counts: np.ndarray, total: float) -> np.ndarray:
    """From (features, classes), which it overwrites, since with a thousand classes that is large."""
    rarity = 1 + np.log((1 + total) / (1 + np.minimum(counts.sum(1), total)))
    counts += 0.5
    counts /= counts.sum(0)
    return np.square(rarity * (_LEAST_RELEVANCE + np.log(counts, out=counts).std(1)))


def _with_size(freedoms: np.ndarray, mean_squares: np.ndarray, size: float) -> np.ndarray:
    """(features, 1): variances in these proportions, under which a text's sum of such votes has that spread."""
    return (size**2 * freedoms / (mean_squares @ freedoms + 1e-9)).astype(np.float32)[:, None]


def _sparse(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def _ones(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.data[:] = 1
    return matrix
