"""Find the labels that are likely to be wrong, by asking for each row a vote-tree that has not seen it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..configuration.names import MULTI, REGRESSION
from ..configuration.votes import VOTE_TREE
from ..data.labels import Labels
from ..data.rows import Row
from ..data.source import Source
from ..text.copies import copy_key, near_copy_groups
from ..training.examples import Examples, Table
from .explanations import Explanation, top_words
from .options import ARTreeOptions
from .predictor import Predictor, Runtime
from .shares import word_weights
from .training.job import Job, check_size
from .training.settings import FitSettings
from .training.targets import Targets, find_labels
from .training.vote_trees import new_problem, solver_rows
from .verdicts import probabilities
from .votetree.folds import deal, is_alone
from .votetree.model import VoteModel
from .votetree.runtime import VoteTable
from .votetree.solving import fold_models

_FOLDS = 5  # ten find no more planted errors
_PHRASES = 10  # that are listed
_PHRASE_WORDS = 3  # at least
_LEAST_ROWS, _LEAST_SHARE = 5, 0.02  # of the rows that a phrase must stand in
_SAME_COUNT = 1.5  # the factor within which two n-grams are about equally common, and so parts of one phrase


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
    """Score every row that can be judged. The others have no score, and come last.

    Those lack a text or a label, or have a class that no other row has, so that no model could suggest it.
    """
    rows = list(source.rows(split))
    used, job = _job(source, rows, options)
    labels, train, learned = job.targets.labels, job.examples.train, solver_rows(job)
    folds = deal(labels, learned, _FOLDS, options.seed)
    if sum(len(fold.scored) for fold in folds) < 2 * _FOLDS:
        raise ValueError(f"An audit needs at least {2 * _FOLDS} different texts, and two or more for most labels.")
    problem, use_factors = new_problem(job, learned)
    is_judged = ~is_alone(learned)

    results = [_result(row) for row in rows]
    for place, label in zip(used, train["label"], strict=True):
        results[place]["label"] = _shown_label(labels, label)
    leanings: list[tuple[list[str], np.ndarray, Any]] = []
    for fold, model in zip(folds, fold_models(problem, learned, folds, use_factors, options.seed), strict=True):
        predictor = Predictor(_runtime(model, options.device))
        explanations = predictor.explain(train["text"][row] for row in fold.held_out)
        for row, found in zip(fold.held_out, explanations, strict=True):
            results[used[row]] |= _judgement(predictor, found, train["label"][row], is_judged[row])
            if found["label"] is not None:
                weights = word_weights(found, labels.values.index(found["label"]))
                leanings.append((_with_spaces(found), weights, found["label"]))
    _mark_conflicts([results[index] for index in used], train["text"])
    results.sort(key=lambda result: np.inf if result["score"] is None else -result["score"])
    return LabelAudit(results, shared_phrases(leanings))


def _job(source: Source, rows: list[Row], options: ARTreeOptions) -> tuple[list[int], Job]:
    """The places of the rows that have a text and a label, and the job of solving a vote-tree on them."""
    if rows and "text_pair" in rows[0].texts:
        raise ValueError("An audit reads no sentence pairs.")
    with_text = {place: row for place, row in enumerate(rows) if row.texts["text"].strip()}
    labels = find_labels(source.name, list(with_text.values()), options.task)
    encoded = {place: labels.encode_or_none(row) for place, row in with_text.items()}
    used = [place for place, label in encoded.items() if label is not None]
    check_size(len(used), labels)
    train: Table = {"text": [rows[place].texts["text"] for place in used], "label": [encoded[place] for place in used]}
    targets = Targets.of(labels, train["label"], {})
    if not options.task:
        targets.refuse_ids()
    groups = near_copy_groups(train["text"], options.ignore)
    examples = Examples(source, lambda row: None, options.seed, len(used), train, groups)
    return used, Job(options, FitSettings.of(options), VOTE_TREE, None, examples, targets)


def _runtime(model: VoteModel, device: str | None) -> Runtime:
    if not model.has_backbone:
        return VoteTable(model)
    from ..modeling.devices import chosen_device
    from .neural.torch_model import TorchModel

    return TorchModel.of_vote_tree(model, chosen_device(device))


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
    return [word.lower() if start == before else f" {word.lower()}" for word, (start, _), before in places]


def _grams(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)


def _common_spans(counts: list[int], least: float) -> Iterator[tuple[int, int]]:
    """The runs of words whose n-grams are all common, and about equally so."""
    start = 0
    for place, count in enumerate([*counts, 0]):
        if place > start and not counts[start] / _SAME_COUNT <= count <= _SAME_COUNT * counts[start]:
            if counts[start] >= least:
                yield start, place + _PHRASE_WORDS - 1
            start = place


def _result(row: Row) -> dict[str, Any]:
    return {"label": None, "suggested": None, "score": None, "words": [], "conflict": False, "input": row.values}


def _shown_label(labels: Labels, encoded: Any) -> Any:
    if labels.problem_type == REGRESSION:
        return encoded
    if labels.problem_type == MULTI:
        return [labels.values[index] for index in np.flatnonzero(encoded)]
    return labels.values[encoded]


def _judgement(predictor: Predictor, found: Explanation, given: Any, is_judged: np.ndarray) -> dict[str, Any]:
    """The score is the probability that the label is wrong, or for a number its distance from the prediction.

    Of several labels, only those count that `is_judged` marks.
    """
    labels, logits = predictor.labels, found.logits[None]
    chances = probabilities(labels, logits)[0]
    if labels.problem_type == REGRESSION:
        score = abs(chances[0] - given)
    elif labels.problem_type == MULTI:
        score = np.abs(chances - given)[is_judged].max(initial=0)
    else:
        score = np.delete(chances, given).sum(dtype=float)
    words = [word.phrase for word in top_words(found)]
    return {"suggested": predictor.rule.predictions(logits)[0], "score": float(score), "words": words}


def _mark_conflicts(results: list[dict[str, Any]], texts: Iterable[str]) -> None:
    """Mark the rows of which a copy has another label."""
    by_text = defaultdict(list)
    for text, result in zip(texts, results, strict=True):
        by_text[copy_key(text)].append(result)
    for copies in by_text.values():
        is_conflict = any(other["label"] != copies[0]["label"] for other in copies)
        for result in copies:
            result["conflict"] = is_conflict
