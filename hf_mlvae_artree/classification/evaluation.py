"""What `artree evaluate` gives on request: a test of the explanations, the commonest roots, and a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..configuration.names import MULTI, REGRESSION, SINGLE
from ..data.atomic import write_file
from ..metrics.breakdown import coverage
from .explanations import Explanation, top_words
from .labelling import row_input
from .pictures.report import Mistake, report_page
from .pictures.tree_view import TreeView
from .scoring import ScoredSplit

if TYPE_CHECKING:
    from .neural.torch_model import TorchModel

_STRONGEST_WORDS, _MOST_EXPLAINED = 8, 20_000
_MOST_MISTAKES, _OF_EACH_CONFUSION = 1000, 20  # in a report
_TRIAL_TOKENS = 1024  # leaving out each word in turn costs the square of a text's length


def faithfulness(model: "TorchModel", scored: ScoredSplit) -> dict[str, dict[str, float]]:
    """Test the model's ranking of words beside four other methods, on the beginning of each text."""
    from .neural.faithfulness import RankingTrial

    _need_classes(scored)
    texts = [row.texts for row in scored.rows]
    pairs = [text["text_pair"] for text in texts] if model.takes_pairs else None
    model.tokenizer.model_max_length = min(model.max_tokens, _TRIAL_TOKENS)
    typed = model.typed([text["text"] for text in texts], pairs)
    return RankingTrial(model, [text.token_ids for text in typed]).report()


def root_words(scored: ScoredSplit, count: int) -> dict[str, dict[str, int]]:
    """The commonest roots for each predicted class."""
    _need_classes(scored)
    labels = scored.predictor.labels
    roots: dict[Any, Counter[str]] = {label: Counter() for label in labels.values}
    for result in _explanations(scored, range(len(scored.rows))):
        words = zip(result["words"], result["parents"], strict=True)
        roots[result["label"]].update(word.lower() for word, parent in words if parent < 0)
    return {name: dict(roots[label].most_common(count)) for name, label in zip(labels.names, roots, strict=True)}


def strongest_words(scored: ScoredSplit) -> dict[str, list[str]]:
    """For each label, the words that weigh most in the texts that get it. For a number, those that move it each way."""
    labels, count = scored.predictor.labels, len(scored.rows)
    is_number = labels.problem_type == REGRESSION
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in _explanations(scored, range(0, count, 1 + (count - 1) // _MOST_EXPLAINED)):
        name = labels.names[labels.values.index(result["label"])]
        for word in (top := top_words(result)):
            side = ("higher" if word.weight > 0 else "lower") if is_number and "shares" in result else name
            totals[side][word.phrase.lower()] += abs(word.weight / (top[0].weight or 1))  # no one text outvotes many
    ranked = {name: sorted(words, key=words.__getitem__, reverse=True) for name, words in totals.items()}
    return {name: ranked.get(name, [])[:_STRONGEST_WORDS] for name in (sorted(ranked) if is_number else labels.names)}


def save_report(scored: ScoredSplit, metrics: dict[str, Any], title: str, path: Path) -> None:
    """One page. Each mistake is shown as the predicted label against the true one."""
    wrong, curve = scored.mistakes(), []
    if "coverage" in metrics:
        curve = coverage(scored.confidence, scored.is_right, np.linspace(1, 0.1, 46).tolist())
    # Each of the listed confusions keeps some rows, however many other mistakes come before them.
    room = {(pair["predicted"], pair["true"]): _OF_EACH_CONFUSION for pair in metrics.get("confusions", ())}
    shown = []
    for place, row in enumerate(wrong):
        predicted, true = scored.label_names(row)
        pair = (", ".join(predicted), ", ".join(true))
        room[pair] = room.get(pair, 0) - 1
        if place < _MOST_MISTAKES or room[pair] >= 0:
            shown.append(row)
    mistakes = (_mistake(scored, *both) for both in zip(shown, _explanations(scored, shown), strict=True))
    write_file(path, report_page(title, metrics, curve, strongest_words(scored), mistakes, len(wrong)))


def _mistake(scored: ScoredSplit, row: int, result: Explanation) -> Mistake:
    labels, (predicted, true) = scored.predictor.labels, scored.label_names(row)
    view = TreeView(result, labels)
    if "shares" in result and labels.problem_type == SINGLE:
        view = TreeView(result, labels, against=labels.names.index(true[0]))
    elif "shares" in result and labels.problem_type == MULTI:
        view = TreeView(result, labels, chosen=scored.worst_label(row))
    return Mistake(view, predicted, true, Path(scored.rows[row].where).name)  # a report is passed on


def _explanations(scored: ScoredSplit, rows: Iterable[int]) -> Iterator[Explanation]:
    return scored.predictor.explain(row_input(scored.rows[row]) for row in rows)


def _need_classes(scored: ScoredSplit) -> None:
    if scored.predictor.labels.problem_type == REGRESSION:
        raise ValueError("Faithfulness and root words are about a predicted class, and this model predicts a number.")
