import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from hf_mlvae_artree.classification.training.calibration import best_scale
from hf_mlvae_artree.classification.votetree.fitting import Folds
from hf_mlvae_artree.classification.votetree.solver import Loss, predicted, solve
from hf_mlvae_artree.configuration.names import MULTI, REGRESSION, SINGLE


@pytest.mark.parametrize("task, labels", [(SINGLE, 3), (SINGLE, 12), (MULTI, 1), (REGRESSION, 1)])
def test_each_fold_equals_scikit_learn_on_its_own_rows(task, labels):
    chance = np.random.default_rng(0)
    rows, classes = chance.normal(size=(120, 9)).astype(np.float32), np.arange(120) % max(labels, 2)
    rows[:, 0] += classes
    targets = (np.eye(labels)[classes] if task == SINGLE else classes[:, None]).astype(np.float32)
    trains, zeros = chance.random((120, 3)) < 0.7, np.zeros((120, 3, labels), np.float32)
    loss = Loss(task, targets[:, None], np.float32(2) * trains[:, :, None])
    logits = solve(lambda values: np.tensordot(rows @ rows.T, values, 1), loss, zeros, zeros, 1e-8)[1]
    for fold, kept in enumerate(trains.T):
        if task == REGRESSION:
            expected = Ridge(0.5, fit_intercept=False).fit(rows[kept], classes[kept]).predict(rows)[:, None]
        else:
            plain = LogisticRegression(C=2, fit_intercept=False, tol=1e-8, max_iter=999).fit(rows[kept], classes[kept])
            expected = plain.predict_proba(rows)[:, -labels:]
        np.testing.assert_allclose(predicted(task, logits[:, fold]), expected, atol=5e-3)


@pytest.mark.parametrize("task", [SINGLE, MULTI])
@pytest.mark.parametrize("error", [0.3, 3])
def test_calibration_undoes_too_much_or_too_little_confidence(task, error):
    chance = np.random.default_rng(0)
    logits = 2 * chance.normal(size=(4000, 3))
    drawn = np.eye(3)[(logits + chance.gumbel(size=logits.shape)).argmax(1)]
    targets = drawn if task == SINGLE else (chance.random(logits.shape) < predicted(task, logits)).astype(float)
    assert best_scale(task, error * logits, targets) == pytest.approx(1 / error, rel=0.08)


def test_copies_share_a_fold_and_are_scored_once_and_unlabelled_rows_never():
    texts = [spelled(f"text {number}") for number in range(12) for spelled in (str.lower, str.upper)]
    targets = np.vstack([np.eye(2)[np.arange(24) // 12], [[np.nan, np.nan]]])
    folds = Folds.deal([*texts, "other"], targets, seed=0, parts=3, used=3)
    assert (folds.trains[0:24:2] == folds.trains[1:24:2]).all() and folds.trains[24].all()
    assert folds.scored.tolist() == list(range(0, 24, 2))
    assert not folds.trains[folds.scored, folds.scored_by].any()
    assert np.bincount(folds.scored_by[:6]).tolist() == [2, 2, 2]
