import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from hf_mlvae_artree.classification.calibration import best_scale
from hf_mlvae_artree.classification.neural.encoder_teacher import DenseFeatures
from hf_mlvae_artree.classification.verdicts import probabilities
from hf_mlvae_artree.classification.votetree import solver
from hf_mlvae_artree.classification.votetree.folds import Rows, deal
from hf_mlvae_artree.configuration.names import MULTI, REGRESSION, SINGLE
from hf_mlvae_artree.data.labels import Labels


def labels_of(task, count):
    return Labels(task, tuple(map(str, range(count))))


def unit_vectors(seed, classes, width=32):
    """Around a centre for each class, with a constant feature."""
    chance = np.random.default_rng(seed)
    rows = chance.normal(size=(classes.max() + 1, width))[classes] + chance.normal(size=(len(classes), width))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return np.column_stack([rows, np.ones(len(rows))]).astype(np.float32)


def solved(task, rows, targets, weights, start=None):
    labels = labels_of(task, targets.shape[1])
    loss = solver.Loss(labels, targets.astype(np.float32), np.float32(weights) * np.ones((len(rows), 1), np.float32))
    start = np.zeros((rows.shape[1], targets.shape[1]), np.float32) if start is None else start
    return probabilities(labels, rows @ solver.solve(DenseFeatures(rows), loss, start, solver.FINE).weights)


@settings(max_examples=12)
@given(st.integers(0, 99), st.integers(3, 40), st.integers(1, 8), st.sampled_from([1, 30, 300]), st.booleans())
@example(0, 64, 10, 30, True)
@example(1, 77, 1, 30, True)
@example(2, 200, 5, 30, True)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_classes_get_the_optimum_of_scikit_learn(seed, count, each, inverse_penalty, is_balanced):
    classes = np.arange(count).repeat(each if is_balanced else np.random.default_rng(seed).integers(1, 3 * each, count))
    rows = unit_vectors(seed, classes)
    plain = LogisticRegression(C=inverse_penalty, fit_intercept=False, solver="newton-cg", tol=1e-8)
    expected = plain.fit(rows.astype(float), classes).predict_proba(rows)
    np.testing.assert_allclose(solved(SINGLE, rows, np.eye(count)[classes], inverse_penalty), expected, atol=0.02)


def test_weighted_yes_or_no_and_numbers_get_it_too_from_any_start():
    classes, chance = np.arange(120) % 2, np.random.default_rng(0)
    rows, weights, start = unit_vectors(0, classes), chance.random(120) * 4, np.full((33, 1), 9, np.float32)
    plain = LogisticRegression(fit_intercept=False, tol=1e-8).fit(rows, classes, weights).predict_proba(rows)[:, 1:]
    np.testing.assert_allclose(solved(MULTI, rows, classes[:, None], weights[:, None], start), plain, atol=0.01)
    plain = Ridge(fit_intercept=False).fit(rows, classes, weights).predict(rows)[:, None]
    np.testing.assert_allclose(solved(REGRESSION, rows, classes[:, None], weights[:, None], start), plain, atol=0.01)


def test_a_fit_that_has_not_converged_is_an_error(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_NEWTON_STEPS", 2)
    classes = np.arange(64).repeat(10)
    with pytest.raises(FloatingPointError, match="did not converge"):
        solved(SINGLE, unit_vectors(0, classes), np.eye(64)[classes], 30)


@pytest.mark.parametrize("task", [SINGLE, MULTI])
@pytest.mark.parametrize("error", [0.3, 3])
def test_calibration_undoes_too_much_or_too_little_confidence(task, error):
    chance, labels = np.random.default_rng(0), labels_of(task, 3)
    logits = 2 * chance.normal(size=(4000, 3))
    drawn = np.eye(3)[(logits + chance.gumbel(size=logits.shape)).argmax(1)]
    targets = drawn if task == SINGLE else (chance.random(logits.shape) < probabilities(labels, logits)).astype(float)
    assert best_scale(labels, error * logits, targets) == pytest.approx(1 / error, rel=0.08)


def folds_of(targets, groups):
    rows = Rows([""] * len(groups), targets, np.array(groups), np.ones(len(groups)), [], targets[:0])
    return deal(labels_of(SINGLE, targets.shape[1]), rows, parts=3, seed=0)


def test_copies_share_a_fold_and_are_scored_once_and_lone_or_unlabelled_rows_never():
    targets = np.vstack([np.eye(3)[np.arange(26) // 12], [[np.nan] * 3]])
    folds = folds_of(targets, np.arange(27) // 2)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(0, 24, 2))
    for fold in folds:
        assert fold.held_out.tolist() == sorted([*fold.scored, *fold.scored + 1])
        assert sorted([*fold.train, *fold.held_out]) == list(range(27))
        assert targets[fold.scored].sum(0).tolist() == [2, 2, 0]


def test_a_few_rows_that_could_be_scored_do_not_stand_for_many_that_cannot():
    assert folds_of(np.eye(6)[[0, 0, 1, 2, 3, 4, 5]], range(7)) == []
