import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from hf_mlvae_artree.classification.estimator import ARTreeClassifier

# The others feed it numbers.
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
    "check_get_params_invariance",
    "check_set_params",
    "check_parameters_default_constructible",
    "check_estimators_unfitted",
    "check_requires_y_none",
    "check_classifiers_regression_target",
]


@pytest.fixture(scope="module")
def sample(rows):
    return [row["text"] for row in rows[:120]], np.array([row["label"] == "praise" for row in rows[:120]])


@pytest.mark.parametrize("name", CHECKS)
def test_scikit_learns_checks_pass(name):
    getattr(estimator_checks, name)("ARTreeClassifier", ARTreeClassifier())


def test_it_fits_quietly_and_survives_joblib(sample, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = sample[0], np.where(sample[1], -1, 10)  # -1 is a class here, and not a missing label
    np.random.seed(5)
    estimator = ARTreeClassifier().fit(np.array(texts), labels)
    assert np.random.random() == np.random.RandomState(5).random()
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
    assert estimator.classes_.tolist() == [-1, 10] and estimator.score(pd.Series(texts), labels) > 0.95
    chances = estimator.predict_proba([*texts, ""])
    assert estimator.classes_[chances.argmax(1)].tolist() == estimator.predict([*texts, ""]).tolist()
    np.testing.assert_allclose(chances.sum(1), 1)
    assert estimator.explain(texts[:1])[0]["shares"]
    joblib.dump(estimator, "saved")
    assert joblib.load("saved").predict_proba([*texts, ""]).tolist() == chances.tolist()
    with pytest.raises(NotFittedError):
        clone(estimator).predict(texts)


def test_a_search_over_a_pipeline_takes_fields(sample):
    frame = pd.DataFrame({"label": [None, "note"] * 60, "text": sample[0]})
    pipeline = make_pipeline(FunctionTransformer(), ARTreeClassifier())
    search = GridSearchCV(pipeline, {"artreeclassifier__seed": [3]}, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(frame, sample[1]).best_score_ > 0.9
    assert search.predict(frame).dtype == bool
    assert list(search.best_estimator_[-1].explain(frame[:1])[0]["field_shares"]) == ["label", "text"]


def test_several_labels_are_a_matrix(sample):
    marks = np.stack([sample[1], ~sample[1], sample[1]], 1).astype(int)
    estimator = ARTreeClassifier().fit(sample[0], marks)
    assert estimator.score(sample[0], marks) > 0.9
    assert estimator.predict_proba(sample[0]).shape == marks.shape


def test_two_labels_a_row_have_a_roc_auc_and_torch_keeps_its_seed(sample):
    marks, state = np.stack([sample[1], ~sample[1]], 1).astype(int), torch.get_rng_state()
    estimator = ARTreeClassifier(seed=np.int64(1), max_steps=np.int64(1)).fit(sample[0], marks)
    assert torch.equal(torch.get_rng_state(), state)
    assert get_scorer("roc_auc")(estimator, sample[0], marks) > 0.9


def test_a_column_of_another_name_is_refused(sample):
    estimator = ARTreeClassifier().fit(pd.DataFrame({"body": sample[0]}), sample[1])
    assert estimator.predict(pd.DataFrame({"body": sample[0]})).tolist() == estimator.predict(sample[0]).tolist()
    with pytest.raises(ValueError, match="'subject', and fit had 'body'"):
        estimator.predict(pd.DataFrame({"subject": sample[0]}))


def test_the_weightier_of_two_contrary_rows_wins(sample):
    texts, labels = ["", *sample[0], "zarp quonk", "zarp quonk"], [True, *sample[1], True, False]
    for last_two, wanted in (([9, 1], True), ([1, 9], False), ([0, 9], False)):
        estimator = ARTreeClassifier().fit(texts, labels, sample_weight=[1] * 121 + last_two)
        assert estimator.predict(["zarp quonk"]) == [wanted]
    with pytest.raises(ValueError, match="negative"):
        ARTreeClassifier().fit(texts, labels, sample_weight=[-1] * 123)
