"""The classifiers that a user would pick instead of ours, each with its `C` chosen on the validation split."""

import hashlib
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SVM_STRENGTHS, LOGISTIC_STRENGTHS = (0.03, 0.1, 0.3, 1, 3), (0.3, 1, 3, 10, 30, 100)

Split = tuple[list[str], list[Any]]  # texts and labels


def words() -> Any:
    """tf-idf of words and word pairs."""
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def words_and_characters() -> Any:
    """The same, beside tf-idf of character 2- to 5-grams."""
    return make_union(words(), TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))


def encoded(encoder: str, texts: list[str], work: Path) -> tuple[np.ndarray, float]:
    """Frozen sentence vectors, and the processor seconds that they took. They are kept in `work`, under a hash."""
    path = work / f"vectors-{hashlib.sha256(repr((encoder, texts)).encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        model, start = _opened(encoder), time.process_time()
        np.savez(path, vectors=model.encode(texts, show_progress_bar=False), seconds=time.process_time() - start)
    saved = np.load(path)
    return saved["vectors"], float(saved["seconds"])


@lru_cache(maxsize=1)
def _opened(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(encoder, device="cpu")


def tuned(
    make: Callable[..., Any], strengths: tuple[float, ...], features: list[Any], splits: list[Split], by: str
) -> dict[str, Any]:
    """Test figures of the model that is best on validation. For F1, balanced class weights are tried too."""
    (train, validation, test), labels = features, [split[1] for split in splits]

    def figures(model: Any, rows: Any, true: list[Any]) -> dict[str, float]:
        predicted = model.predict(rows)
        return {"accuracy": accuracy_score(true, predicted), "f1": f1_score(true, predicted, average="macro")}

    weights = (None, "balanced") if by == "f1" else (None,)
    models = (
        make(C=strength, class_weight=weight).fit(train, labels[0]) for strength in strengths for weight in weights
    )
    best = max(models, key=lambda model: figures(model, validation, labels[1])[by])
    return figures(best, test, labels[2]) | {"C": best.C, "class_weight": best.class_weight}


def tf_idf(vectorizer: Any, splits: list[Split], by: str) -> dict[str, Any]:
    """A linear SVM."""
    features = [vectorizer.fit_transform(splits[0][0]), *(vectorizer.transform(texts) for texts, _ in splits[1:])]
    return tuned(LinearSVC, SVM_STRENGTHS, features, splits, by)


def best_svm(train: Split, validation: Split) -> Any:
    """The SVM on words and characters that is best on validation, as a pipeline."""
    vectorizer = words_and_characters()
    features, held_out = vectorizer.fit_transform(train[0]), vectorizer.transform(validation[0])
    svms = (LinearSVC(C=strength).fit(features, train[1]) for strength in SVM_STRENGTHS)
    return make_pipeline(vectorizer, max(svms, key=lambda svm: svm.score(held_out, validation[1])))


def frozen_encoder(encoder: str, splits: list[Split], by: str, work: Path) -> dict[str, Any]:
    """Logistic regression on unit vectors. "seconds" are those of encoding each split."""
    vectors, seconds = zip(*(encoded(encoder, texts, work) for texts, _ in splits), strict=True)
    logistic = partial(LogisticRegression, max_iter=500)
    return tuned(logistic, LOGISTIC_STRENGTHS, list(map(normalize, vectors)), splits, by) | {"seconds": seconds}
