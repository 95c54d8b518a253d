"""Find the labels that are likely to be wrong, by asking for each row a vote-tree that has not seen it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..configuration.artree import ARTreeConfig
from ..configuration.names import MULTI, REGRESSION
from ..configuration.votes import VOTE_TREE
from ..data.rows import Row
from ..data.source import Source
from ..text.copies import copy_key
from ..training.examples import Table
from .explanations import Explanation, top_words, word_weights
from .options import ARTreeOptions
from .predictor import Predictor
from .training.settings import ARTreeSettings
from .training.start import starting_classifier
from .training.targets import Targets, find_labels
from .verdicts import probabilities
from .votetree.fitting import VoteFit

_FOLDS, _PHRASES = 5, 10
_PHRASE_WORDS, _LEAST_ROWS, _LEAST_SHARE = 3, 5, 0.02  # that a phrase must have, and stand in


class SharedPhrase(NamedTuple):
    """Words that many rows have in common, such as a form's, and how the model leans on them."""

    words: str
    rows: int
    label: Any  # that most of those rows are given
    share: float  # of that prediction's logit, in the mean


class LabelAudit(NamedTuple):
    """What `artree audit` reports."""

    rows: list[dict[str, Any]]  # the most doubtful first
    phrases: list[SharedPhrase]


def audit_labels(source: Source, split: str, options: ARTreeOptions) -> LabelAudit:
    """Score every row. One that lacks a text or a label has no score, and comes last."""
    rows = list(source.rows(split))
    labels = find_labels(source.name, [row for row in rows if row.texts["text"].strip()], options.task)
    given = [labels.encode_or_none(row) if row.texts["text"].strip() else None for row in rows]
    used = [index for index, label in enumerate(given) if label is not None]
    texts = [rows[index].texts["text"] for index in used]
    if any("text_pair" in row.texts for row in rows[:1]) or len(set(map(copy_key, texts))) < 2 * _FOLDS:
        raise ValueError(f"An audit needs at least {2 * _FOLDS} different labelled texts, and reads no sentence pairs.")
    train: Table = {"text": texts, "label": [given[index] for index in used]}
    settings = ARTreeSettings.of(options, ARTreeConfig)
    targets = Targets.of(labels, train["label"])
    if not options.task:
        targets.refuse_ids()
    classifier = starting_classifier(options, settings, VOTE_TREE, train, source.fields, targets)
    fit = VoteFit(classifier, settings, train, None, options.seed)

    results = [_result(row) for row in rows]
    leanings: list[tuple[list[str], np.ndarray, Any]] = []
    for held_out, table in fit.out_of_fold(_FOLDS):
        predictor = Predictor(table)
        for place, found in zip(held_out, predictor.explain(texts[place] for place in held_out), strict=True):
            results[used[place]] |= _verdict(predictor, found, train["label"][place])
            if found["label"] is not None:
                weights = word_weights(found, labels.values.index(found["label"]))
                leanings.append((_with_spaces(found), weights, found["label"]))
    _mark_conflicts([results[index] for index in used], texts)
    results.sort(key=lambda result: np.inf if result["score"] is None else -result["score"])
    return LabelAudit(results, shared_phrases(leanings))


def shared_phrases(texts: list[tuple[list[str], np.ndarray, Any]]) -> list[SharedPhrase]:
    """The common phrases that weigh most, from each text's spaced words, their shares of its prediction, and that."""
    counts = Counter(gram for words, _, _ in texts for gram in set(_grams(words)))
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(texts))
    found: defaultdict[str, list[tuple[Any, float]]] = defaultdict(list)
    for words, weights, label in texts:
        own: defaultdict[str, float] = defaultdict(float)
        for start, stop in _common_spans([counts[gram] for gram in _grams(words)], least):
            own["".join(words[start:stop]).strip()] += float(weights[start:stop].sum())
        for phrase, share in own.items():
            found[phrase].append((label, share))
    phrases = []
    for phrase, places in found.items():
        label = Counter(label for label, _ in places).most_common(1)[0][0]
        if len(places) >= least and any(map(str.isalpha, phrase)):
            shares = [share for own_label, share in places if own_label == label]
            phrases.append(SharedPhrase(phrase, len(places), label, sum(shares) / len(shares)))
    return sorted(phrases, key=lambda phrase: -phrase.rows * abs(phrase.share))[:_PHRASES]


def _with_spaces(found: Explanation) -> list[str]:
    """The words in lower case, each with the space before it, so that `--ignore` takes a phrase as it is printed."""
    stops = [-1, *(stop for _, stop in found["offsets"])]
    places = zip(found["words"], found["offsets"], stops, strict=False)
    return [" " * (start != before) + word.lower() for word, (start, _), before in places]


def _grams(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)


def _common_spans(counts: list[int], least: float) -> Iterator[tuple[int, int]]:
    """The runs of words whose n-grams are all common, and about equally so."""
    start = 0
    for place, count in enumerate([*counts, 0]):
        if place > start and not counts[start] / 1.5 <= count <= 1.5 * counts[start]:
            if counts[start] >= least:
                yield start, place + _PHRASE_WORDS - 1
            start = place


def _result(row: Row) -> dict[str, Any]:
    return {"label": None, "suggested": None, "score": None, "words": [], "conflict": False, "input": row.values}


def _verdict(predictor: Predictor, found: Explanation, given: Any) -> dict[str, Any]:
    """The score is the probability that the label is wrong, or for a number its distance from the prediction."""
    labels, logits = predictor.labels, found.logits[None]
    chances = probabilities(labels, logits)[0]
    if labels.problem_type == REGRESSION:
        label, score = given, abs(chances[0] - given)
    elif labels.problem_type == MULTI:
        label, score = [labels.values[index] for index in np.flatnonzero(given)], np.abs(chances - given).max()
    else:
        label, score = labels.values[given], np.delete(chances, given).sum(dtype=float)
    words = [word.phrase for word in top_words(found)]
    return {"label": label, "suggested": predictor.rule.predictions(logits)[0], "score": float(score), "words": words}


def _mark_conflicts(results: list[dict[str, Any]], texts: Iterable[str]) -> None:
    """Mark the rows of which a copy has another label."""
    keyed = sorted(zip(map(copy_key, texts), results, strict=True), key=lambda pair: pair[0])
    for _, group in groupby(keyed, key=lambda pair: pair[0]):
        copies = [result for _, result in group]
        for result in copies if any(other["label"] != copies[0]["label"] for other in copies) else ():
            result["conflict"] = True
