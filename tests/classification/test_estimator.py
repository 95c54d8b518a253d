import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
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
