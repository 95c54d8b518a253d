"""Classifiers that know nothing of our models, to say what a written text is about."""

from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from hf_mlvae_artree import LatentSpace

from .corpora import split
from .runs import Figures


def columns(rows: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The texts and the labels."""
    return [row["text"] for row in rows], [row["label"] for row in rows]


def judge(rows: list[dict[str, Any]]) -> Pipeline:
    """Logistic regression on tf-idf, in which each class weighs the same."""
    classifier = LogisticRegression(C=4, class_weight="balanced", max_iter=200)
    return make_pipeline(TfidfVectorizer(min_df=3, sublinear_tf=True), classifier).fit(*columns(rows))


def topic_figures(space: LatentSpace, data: Path, count: int) -> Figures:
    """On `count` test abstracts: the topic from a linear probe on the code, and from the text that the code gives."""
    train, (texts, labels) = split(data, "arxiv", "train"), columns(split(data, "arxiv", "test")[:count])
    known_texts, known_labels = columns(train[:2000])
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    probe.fit(space.encode(known_texts).numpy(), known_labels)
    codes, reader = space.encode(texts), judge(train[:10_000])
    return {
        "probe": probe.score(codes.numpy(), labels),
        "kept": reader.score(space.decode(codes), labels),
        "real": reader.score(texts, labels),
    }
