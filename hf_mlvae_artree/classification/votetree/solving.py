"""Solve a new vote-tree: choose its settings by cross-validation, fit it to all rows, and calibrate it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.labels import Labels
from ..calibration import best_scale, best_thresholds, validation_metrics
from ..verdicts import losses
from .features import Sizes
from .folds import Fold, Rows, enough_folds, first_folds
from .grammar import with_grammar
from .model import VoteModel
from .problem import Choices, Problem, TrainingSet
from .search import Search, Trial, is_better
from .solver import FINE, ROUGH
from .tables import polarities
from .vocabulary import spellings

_INVERSE_PENALTY = {SINGLE: 2.0, MULTI: 2.0, REGRESSION: 0.5}  # where the search begins
_PENALTY_POWER = 0.6  # of the number of classes, with which the best inverse penalty grows on validation data
_BALANCE = 0.3  # a class weighs its rarity to this power, where --balanced has the power 1
_ENOUGH_VALIDATION = 200  # rows of a validation split, to calibrate on those alone
_MANY_ROWS = 20_000  # from which such a validation split also chooses alone, since each fold costs a long fit

_ABOUT_SENTIMENT = 0.3  # the correlation of a label with its texts' polarity. Topics stay under 0.2.
_BEYOND_CHANCE = 1.3  # standard errors, past the largest correlation that so many labels have by chance
_SURE_CORRELATION = 0.7  # which with two labels is enough from any number of rows
_SURE = 2.0  # standard errors by which validation must favour the other choice on the grammar
_WORTH_OF_GRAMMAR = 0.03  # nats a row. It also serves texts that the rows do not show, so a small loss is borne.
_PRIOR_ROWS = 5  # that pull a rare label's polarity toward 0


class HeldOut(NamedTuple):
    """Rows, and the logits that a fit gave them which had seen neither them nor a near copy."""

    trained_on: np.ndarray
    rows: np.ndarray
    logits: np.ndarray


class Solved(NamedTuple):
    """What solving came to."""

    model: VoteModel
    metrics: dict[str, float]  # on the validation split, or without one on the rows that the folds held out
    scored: np.ndarray  # the targets of those rows
    held_out: list[HeldOut]  # with calibrated logits
    record: dict[str, Any]  # the choices


def solve(problem: Problem, rows: Rows, use_factors: bool | None, calibrate: bool, seed: int) -> Solved:
    """Fit a new model to the rows. If `use_factors` is None, they decide whether it gets the grammar."""
    labels, everything = problem.labels, np.arange(len(rows.texts))
    has_enough_validation = len(rows.validation) >= _ENOUGH_VALIDATION
    folds = [] if has_enough_validation and len(rows.texts) >= _MANY_ROWS else enough_folds(labels, rows, seed)
    choices, trial = _choose(problem, rows, folds, use_factors, seed)
    train = _training_set(problem, rows, everything)
    final = problem.fit(train, choices, FINE, trial.fits[0] if trial else None, "the final model")

    by_folds = _held_out(problem, trial, folds) if trial else []
    fold_logits, fold_targets = _joined(by_folds, rows)
    given = HeldOut(everything, rows.validation, problem.logits(final, rows.validation))
    logits, targets = np.vstack([fold_logits, given.logits]), np.vstack([fold_targets, rows.validation_targets])

    scale, thresholds = 1.0, {}
    if calibrate:
        # A validation split may differ from the training rows, and then it shows better what the model will meet.
        fitted = (given.logits, rows.validation_targets) if has_enough_validation else (logits, targets)
        scale = best_scale(labels, *fitted)
        thresholds = best_thresholds(labels, scale * logits, targets, rows.targets[rows.is_labelled])
    model = final.model(scale).with_config(**thresholds)

    if len(given.rows):
        logits, targets = given.logits, rows.validation_targets
    held_out = [part._replace(logits=scale * part.logits) for part in (*by_folds, given)]
    record = {"inverse_penalty": choices.inverse_penalty, "use_factors": model.config.use_factors, "scale": scale}
    record |= {"field_weights": list(model.constants.field_weights), "scored_rows": len(targets)}
    record["feature_sizes"] = choices.sizes._asdict()
    return Solved(model, validation_metrics(model.config, scale * logits, targets), targets, held_out, record)


def fold_models(
    problem: Problem, rows: Rows, folds: list[Fold], use_factors: bool | None, seed: int
) -> Iterator[VoteModel]:
    """For each fold, a calibrated model that has learned from the other rows."""
    choosing = first_folds(folds)
    choices, trial = _choose(problem, rows, choosing, use_factors, seed)
    assert trial is not None
    logits, targets = _joined(_held_out(problem, trial, choosing), rows)
    scale = best_scale(problem.labels, logits, targets)
    thresholds = best_thresholds(problem.labels, scale * logits, targets, rows.targets)
    for number, fold in enumerate(folds):
        if number < len(trial.fits):
            fit = trial.fits[number]
        else:
            name = f"fold {number + 1} of {len(folds)}"
            fit = problem.fit(_training_set(problem, rows, fold.train), choices, ROUGH, None, name)
        yield fit.model(scale).with_config(**thresholds)


def _choose(
    problem: Problem, rows: Rows, folds: list[Fold], use_factors: bool | None, seed: int
) -> tuple[Choices, Trial | None]:
    """The best choices and their trial. With no row to score, the defaults and None."""
    labels, plain = problem.labels, problem.model
    inverse_penalty = _INVERSE_PENALTY[labels.problem_type]
    if labels.problem_type == SINGLE:
        inverse_penalty *= (len(labels.names) / 2) ** _PENALTY_POWER
    sizes = Sizes.for_rows(len(rows.texts) / max(len(labels.names), 2), np.diff(problem.texts.words.token_edges).mean())
    models = _candidates(problem, rows, plain, use_factors, seed)
    first, *other = (Choices(model, inverse_penalty, sizes) for model in models)
    if not (folds or len(rows.validation)):
        return first, None

    # The first fold also scores the validation rows. Without folds, a fit to all rows does.
    trains = [fold.train for fold in folds] or [np.arange(len(rows.texts))]
    own = [fold.scored for fold in folds] or [np.zeros(0, int)]
    scored = [np.append(own[0], rows.validation), *own[1:]]
    targets = np.vstack([rows.targets[own[0]], rows.validation_targets, *(rows.targets[part] for part in own[1:])])

    def calibrated_losses(logits: np.ndarray) -> np.ndarray:
        """So that a choice gains nothing by mere confidence."""
        return losses(labels, best_scale(labels, logits, targets) * logits, targets).sum(1)

    sets = [_training_set(problem, rows, train) for train in trains]
    search = Search(problem, list(zip(sets, scored, strict=True)), calibrated_losses)
    best = search.trial(first)
    for choices in other:
        trial = search.trial(choices, best)
        if is_better(trial, best, _SURE, _WORTH_OF_GRAMMAR if first.model.config.use_factors else 0):
            best = trial
    if len(rows.texts) >= _MANY_ROWS:  # on fewer, this search did no better than `Sizes.for_rows`, in twice the time
        best = search.with_best_sizes(best)
    # Noisy classes want a stronger penalty. None wanted a weaker one on validation data, since they are calibrated.
    best = search.with_best_penalty(best, may_weaken=labels.problem_type == REGRESSION)
    best = search.with_best_field_weights(best)
    return best.choices, best


def _candidates(problem: Problem, rows: Rows, plain: VoteModel, use_factors: bool | None, seed: int) -> list[VoteModel]:
    """The model with the grammar, or without it, or both with the likelier first.

    Negation turns a verdict over, but not a topic. So the grammar is likelier where the labels go with sentiment.
    """
    if use_factors is False:
        return [plain]
    labels, tokens = problem.labels, problem.features.tokens
    labelled = np.flatnonzero(rows.is_labelled)
    counts = problem.features.counts(with_grammar(plain, [], seed)).unsigned[labelled][:, : len(tokens)]
    spelled = spellings(plain.tokenizer)
    polarity = counts @ polarities([spelled[token] for token in tokens])
    polarity -= polarity.mean()
    targets = rows.targets[labelled]
    with_factors = with_grammar(plain, _polarity_axis(labels, polarity, targets), seed)
    if use_factors:
        return [with_factors]
    correlations = polarity @ targets / (len(targets) * polarity.std() * targets.std(0) + 1e-9)
    by_chance = (_BEYOND_CHANCE + np.sqrt(2 * np.log(max(len(labels.names), 2)))) / np.sqrt(len(targets))
    if len(labels.names) <= 2:
        by_chance = min(by_chance, _SURE_CORRELATION)
    is_about_sentiment = np.abs(correlations).max() > max(_ABOUT_SENTIMENT, by_chance)
    return [with_factors, plain] if is_about_sentiment else [plain, with_factors]


def _polarity_axis(labels: Labels, polarity: np.ndarray, targets: np.ndarray) -> list[float]:
    """The mean polarity of each label's texts, as a unit vector. Two classes or a number have only one direction."""
    if labels.problem_type == REGRESSION or (labels.problem_type == SINGLE and len(labels.names) == 2):
        return []
    means = polarity @ targets / (targets.sum(0) + _PRIOR_ROWS)
    if labels.problem_type == SINGLE:
        means -= means.mean()
    return (means / (np.linalg.norm(means) + 1e-9)).tolist()


def _training_set(problem: Problem, rows: Rows, train: np.ndarray) -> TrainingSet:
    """Unless the user has weighed the classes, the rare ones weigh a little more."""
    targets, config = rows.targets_of(train), problem.model.config
    class_weights = config.class_weights
    if class_weights is None and config.problem_type == SINGLE:
        counts = rows.targets[train[rows.is_labelled[train]]].sum(0).clip(min=1)
        class_weights = (counts.mean() / counts) ** _BALANCE
    return problem.training_set(train, targets, rows.weights[train], class_weights)


def _held_out(problem: Problem, trial: Trial, folds: list[Fold]) -> list[HeldOut]:
    fitted = zip(folds, trial.fits, strict=False)  # without folds, the one fit is for the validation rows
    return [HeldOut(fold.train, fold.scored, problem.logits(fit, fold.scored)) for fold, fit in fitted]


def _joined(parts: list[HeldOut], rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The logits and the targets of these training rows."""
    none = rows.targets[:0]
    logits = np.vstack([none, *(part.logits for part in parts)])
    return logits, np.vstack([none, *(rows.targets[part.rows] for part in parts)])
