"""Correct a vote-tree: the same solver adds a small change to its saved logits.

The model stores no rows. So that the change stays where the corrections are, it meanwhile rehearses its own answers on
texts that are made up from its pairs.
"""

import logging
from typing import NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...configuration.votes import PAIR_BASE
from ...data.labels import Labels
from ...data.rows import listed
from ..calibration import validation_metrics
from ..verdicts import DecisionRule, losses, probabilities
from .features import Sizes
from .folds import Rows, enough_folds
from .model import VoteModel
from .problem import Choices, Problem, ReadTexts, StatesOf, TrainingSet, read_texts, with_recurring_pairs
from .runtime import VoteTable
from .search import Search
from .solver import FINE
from .words import WordReader

logger = logging.getLogger(__name__)

_INVERSE_PENALTY = 5.0  # the least at which corrections came out right on validation data. More breaks other texts.
_REHEARSED = 1500  # texts, each of which weighs 1
_FEW_CORRECTIONS = 20  # from which each weighs 1 too. Fewer weigh more, or one rehearsed text could undo them.
_REHEARSED_TOKENS = (4, 200)  # the range of their lengths
_MANY_CORRECTIONS = 500  # from which they are training rows like any others, and can choose their own penalty

_UNLIKELY = 5.0  # by which the logit of an added label starts below the others
_NEW_CLASS_OFFSETS = np.arange(0, 6, 0.25)  # to try on its logit
_FEWEST_OLD_ROWS = 10  # without which nothing shows how much of an offset is too much
_NEW_CLASS_WEIGHT = 0.6  # in that choice, beside 1 for an old class, since users rely on what the model knew


class Corrected(NamedTuple):
    """What correcting came to."""

    model: VoteModel
    texts: ReadTexts  # the corrections first
    metrics: dict[str, float]  # on the validation split, if there is one
    outcome: dict[str, float]  # on the corrections


def with_labels(model: VoteModel, labels: Labels) -> VoteModel:
    """With the further labels that these have at their end. No word speaks for those yet, and their base is low."""
    known = model.labels.names
    added = len(labels.names) - len(known)
    if not added:
        return model
    logger.info(f"The model keeps its labels, and gains {listed(labels.names[len(known) :])}.")
    arrays = {}
    for name, values in model.arrays.items():
        if name.startswith("votes.") and name != "votes.pair_keys":
            axis = 0 if name.startswith(("votes.output.", "votes.context.")) else 1
            new = values.mean(axis, keepdims=True, dtype=np.float32)  # which favours no class
            if labels.problem_type == MULTI:
                new[:] = 0
            if name == "votes.base.weight":
                new -= _UNLIKELY
            arrays[name] = np.concatenate([values, *[new] * added], axis)
    model = model.with_arrays(arrays).with_config(id2label=dict(enumerate(labels.names)), num_labels=len(labels.names))
    if model.constants.polarity:
        model = model.with_constants(polarity=[*model.constants.polarity, *[0.0] * added])
    thresholds = getattr(model.config, "thresholds", None)
    if thresholds:
        model = model.with_config(thresholds=thresholds + [sum(thresholds) / len(thresholds)] * added)
    return model


def correct(
    model: VoteModel, rows: Rows, added: int, most_pairs: int | None, states_of: StatesOf, seed: int
) -> Corrected:
    """Learn the rows. The model has all their labels, of which the last `added` are new to it."""
    labels, corrections = model.labels, np.arange(len(rows.texts))
    made_up = _made_up_texts(model, rows.texts, seed)
    texts = read_texts(model, rows.texts, rows.validation_texts + made_up, states_of)
    model = with_recurring_pairs(model, texts, most_pairs)
    before = _standardised_logits(model, texts)
    problem, rehearsed = Problem(model, texts, before), np.arange(len(before) - len(made_up), len(before))
    emphasis = max(_FEW_CORRECTIONS / len(corrections), 1) ** 0.5

    def training_set(own: np.ndarray) -> TrainingSet:
        targets = np.vstack([rows.targets_of(own), probabilities(labels, before[rehearsed])])
        weights = np.append(emphasis * rows.weights[own], np.ones(len(rehearsed)))
        return problem.training_set(np.append(own, rehearsed), targets, weights, model.config.class_weights)

    choices, offset = Choices(model, _INVERSE_PENALTY, Sizes()), np.zeros(len(labels.names), np.float32)
    has_many, has_new_class = len(corrections) >= _MANY_CORRECTIONS, added and labels.problem_type == SINGLE
    folds = enough_folds(labels, rows, seed) if has_many or has_new_class else []
    if folds:
        targets = rows.targets[np.concatenate([fold.scored for fold in folds])]
        sets = [(training_set(fold.train), fold.scored) for fold in folds]
        search = Search(problem, sets, lambda logits: losses(labels, logits, targets).sum(1))
        trial = search.trial(choices)
        if has_many:
            trial = search.with_best_penalty(trial, may_weaken=True)
        choices = trial.choices
        if has_new_class:
            offset[-added:] = _new_class_offset(labels, trial.logits, targets, added)

    fit = problem.fit(training_set(corrections), choices, FINE, None, "the correction")
    corrected = fit.model().plus({"votes.base.weight": offset})
    after = problem.logits(fit, np.append(corrections, rows.validation)) + offset
    _log_recalls(corrected, before[rows.validation], after[rows.validation], rows.validation_targets)
    metrics = validation_metrics(corrected.config, after[rows.validation], rows.validation_targets)
    given = corrections[rows.is_labelled]
    return Corrected(corrected, texts, metrics, _outcome(corrected, before[given], after[given], rows.targets[given]))


def _standardised_logits(model: VoteModel, texts: ReadTexts) -> np.ndarray:
    logits = (VoteTable(model).logits(texts.words) - model.config.label_mean) / model.config.label_std
    if texts.states is not None:
        logits += model.text_states(texts.states) @ model.arrays["votes.context.weight"].T
    return logits.astype(np.float32)


def _made_up_texts(model: VoteModel, like: list[str], seed: int) -> list[str]:
    """Runs of the model's pairs, or without any of its tokens, which are about as long as the corrections."""
    chance, keys = np.random.default_rng(seed), model.arrays["votes.pair_keys"]
    pairs = np.column_stack(np.divmod(keys, PAIR_BASE)) if len(keys) else np.arange(model.config.vocab_size)[:, None]
    lengths = np.diff(WordReader(model).read(like[:_REHEARSED]).token_edges).clip(*_REHEARSED_TOKENS)
    lengths = chance.choice(lengths, min(len(pairs), _REHEARSED))
    return model.tokenizer.decode_batch([chance.choice(pairs, length // 2).ravel().tolist() for length in lengths])


def _new_class_offset(labels: Labels, logits: np.ndarray, targets: np.ndarray, added: int) -> float:
    """What to add to the new classes' logits, so that they compete fairly with those that had more rows."""
    is_new = np.arange(len(labels.names)) >= len(labels.names) - added
    if targets[:, ~is_new].sum() < _FEWEST_OLD_ROWS or not targets[:, is_new].any():
        return 0.0
    weights = targets @ (np.where(is_new, _NEW_CLASS_WEIGHT, 1) / targets.sum(0).clip(min=1))
    return min(_NEW_CLASS_OFFSETS, key=lambda offset: weights @ losses(labels, logits + offset * is_new, targets)[:, 0])


def _outcome(model: VoteModel, before: np.ndarray, after: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """How many corrections the model gets right, or for a number how far it is off, before and after."""
    outcome: dict[str, float] = {"corrections": len(targets)}
    if not len(targets):
        return outcome
    for when, logits in (("before", before), ("after", after)):
        if model.labels.problem_type == REGRESSION:
            outcome[f"mae_{when}"] = model.config.label_std * float(np.abs(logits - targets).mean())
        else:
            marks = DecisionRule.of_model(model.config).marks(logits)
            outcome[f"right_{when}"] = int((marks == (targets > 0.5)).all(1).sum())
    if "right_after" in outcome:
        right = "{right_after:,} of {corrections:,} corrections now come out right. Before, {right_before:,} did."
        logger.info(right.format(**outcome))
    return outcome


def _log_recalls(model: VoteModel, before: np.ndarray, after: np.ndarray, targets: np.ndarray) -> None:
    """Say how well each label of the validation split is found, before the correction and after it."""
    if model.labels.problem_type == REGRESSION or not len(targets):
        return
    is_true, rule = targets > 0.5, DecisionRule.of_model(model.config)
    counts = is_true.sum(0)
    old, new = ((rule.marks(logits) & is_true).sum(0) / counts.clip(min=1) for logits in (before, after))
    lines = [
        f"  {name!r}: {old[label]:.3f} before, {new[label]:.3f} after ({counts[label]:,} texts)"
        for label, name in enumerate(model.labels.names)
        if counts[label]
    ]
    logger.info("\n".join(["Recall of each label on validation:", *lines]))
