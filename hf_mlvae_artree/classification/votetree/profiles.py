"""Give a vote-tree its `Novelty`, from the rows that it learned and those that were held out."""

from dataclasses import replace

import numpy as np

from ...configuration.names import REGRESSION
from ...configuration.token_kinds import NOT_A_WORD
from ..inputs import TokenIds
from ..novelty import FEWEST_HELD_OUT, Novelty, Profile, Seen, StateProfile, WordProfile, signals
from .folds import Rows
from .model import VoteModel
from .problem import ReadTexts
from .solving import HeldOut
from .vocabulary import word_places

# Zipf's law gives a word's frequency from its place in the vocabulary, which lists the commonest first.
_ZIPF_OFFSET = 10
_CHARACTER_PLACE = 1000  # for a token of one character


def new_novelty(model: VoteModel, texts: ReadTexts, rows: Rows, held_out: list[HeldOut]) -> Novelty | None:
    """None if too few texts were held out. Each of those meets the profile of the rows that its own fit learned."""
    if sum(len(part.rows) for part in held_out) < FEWEST_HELD_OUT:
        return None
    empty: Profile
    if texts.states is None:
        language = _language(model)
        empty = WordProfile(language, np.zeros(len(language), int))
    else:
        empty = StateProfile(np.zeros((0, texts.states.shape[-1]), np.float32))
    classes, count, found = _classes(model, rows), model.config.num_labels, []
    for part in held_out:
        profile = empty.with_rows(_seen(texts, part.trained_on, texts.is_public), classes[part.trained_on])
        found.append(signals(profile, model.labels, count, _seen(texts, part.rows), part.logits))
    profile = empty.with_rows(_seen(texts, np.arange(len(classes)), texts.is_public), classes)
    return Novelty(profile, np.vstack(found), count)


def corrected_novelty(novelty: Novelty, model: VoteModel, texts: ReadTexts, rows: Rows) -> Novelty:
    """The corrections become familiar too. They are hard cases, so the held-out texts stay those of the first run."""
    seen = _seen(texts, np.arange(len(rows.texts)), texts.is_public)
    return replace(novelty, profile=novelty.profile.with_rows(seen, _classes(model, rows)))


def _seen(texts: ReadTexts, rows: np.ndarray, is_counted: np.ndarray | bool = True) -> Seen:
    """These rows, which are in rising order, numbered from 0. Their states are as `Context` gives a text's."""
    text, ids = texts.words.token_ids()
    is_chosen = np.isin(text, rows) & is_counted
    states = None if texts.states is None else np.nansum(texts.states[rows, :, -1], axis=1)
    return Seen(TokenIds(np.searchsorted(rows, text[is_chosen]), ids[is_chosen]), states)


def _classes(model: VoteModel, rows: Rows) -> np.ndarray:
    """(rows, classes). Those of a regression are all of one."""
    targets = rows.targets_of(np.arange(len(rows.texts)))
    return np.ones_like(targets) if model.labels.problem_type == REGRESSION else targets


def _language(model: VoteModel) -> np.ndarray:
    """Each token's frequency in any text, as far as the vocabulary's order tells it."""
    places = word_places(model.tokenizer)
    frequencies = 1 / np.where(places > 0, places + _ZIPF_OFFSET, _CHARACTER_PLACE)
    frequencies[np.array(list(model.config.token_kinds)) == str(NOT_A_WORD)] = 0
    frequencies[model.constants.silent_token] = 0
    return (frequencies / frequencies.sum()).astype(np.float32)
