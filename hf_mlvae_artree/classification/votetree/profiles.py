"""Give a vote-tree its `Novelty`, from the rows that it learned and those that were held out."""

from typing import NamedTuple

import numpy as np

from ...configuration.names import REGRESSION
from ...configuration.token_kinds import NOT_A_WORD
from ..inputs import TokenIds
from ..novelty import FEWEST_HELD_OUT, Novelty, Profile
from .folds import Rows
from .model import VoteModel
from .problem import ReadTexts
from .solving import HeldOut
from .vocabulary import word_places

# Zipf's law gives a word's frequency from its place in the vocabulary, which lists the commonest first.
_ZIPF_OFFSET = 10
_CHARACTER_PLACE = 1000  # for a token of one character


class _Texts(NamedTuple):
    """A problem's texts, as a profile takes them."""

    tokens: TokenIds
    is_public: np.ndarray
    states: np.ndarray | None
    classes: np.ndarray  # of the training rows

    @classmethod
    def of(cls, model: VoteModel, texts: ReadTexts, rows: Rows) -> "_Texts":
        targets = rows.targets_of(np.arange(len(rows.texts)))
        classes = np.ones_like(targets) if model.labels.problem_type == REGRESSION else targets
        states = None if texts.states is None else model.text_states(texts.states)
        return cls(texts.words.token_ids(), texts.is_public, states, classes)

    def to_learn(self, rows: np.ndarray) -> tuple[TokenIds, np.ndarray | None, np.ndarray]:
        is_chosen = self.is_public & np.isin(self.tokens.text, rows)
        tokens = TokenIds(self.tokens.text[is_chosen], self.tokens.ids[is_chosen])
        return tokens, None if self.states is None else self.states[rows], self.classes[rows]

    def to_score(self, rows: np.ndarray) -> tuple[TokenIds, np.ndarray | None]:
        """The rows, which are in rising order, are numbered from 0."""
        is_chosen = np.isin(self.tokens.text, rows)
        tokens = TokenIds(np.searchsorted(rows, self.tokens.text[is_chosen]), self.tokens.ids[is_chosen])
        return tokens, None if self.states is None else self.states[rows]


def new_novelty(model: VoteModel, texts: ReadTexts, rows: Rows, held_out: list[HeldOut]) -> Novelty | None:
    """None if too few texts were held out. Each of those meets the profile of the rows that its own fit learned."""
    if sum(len(part.rows) for part in held_out) < FEWEST_HELD_OUT:
        return None
    own, language, signals = _Texts.of(model, texts, rows), _language(model), []
    for part in held_out:
        if len(part.rows):
            tokens, states = own.to_score(part.rows)
            profile = Profile.of(language, *own.to_learn(part.trained_on))
            signals.append(profile.signals(model.labels, tokens, part.logits, states))
    return Novelty(Profile.of(language, *own.to_learn(np.arange(len(rows.texts)))), np.vstack(signals))


def corrected_novelty(novelty: Novelty, model: VoteModel, texts: ReadTexts, rows: Rows) -> Novelty:
    """The corrections become familiar too. They are hard cases, so the held-out texts stay those of the first run."""
    learned = _Texts.of(model, texts, rows).to_learn(np.arange(len(rows.texts)))
    return Novelty(novelty.profile.with_rows(*learned), novelty.held_out)


def _language(model: VoteModel) -> np.ndarray:
    """Each token's frequency in any text, as far as the vocabulary's order tells it."""
    places = word_places(model.tokenizer)
    frequencies = 1 / np.where(places > 0, places + _ZIPF_OFFSET, _CHARACTER_PLACE)
    frequencies[np.array(list(model.config.token_kinds)) == str(NOT_A_WORD)] = 0
    frequencies[model.constants.silent_token] = 0
    return (frequencies / frequencies.sum()).astype(np.float32)
