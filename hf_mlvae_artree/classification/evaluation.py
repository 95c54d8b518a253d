"""What `artree evaluate` gives on request: an audit of explanations, the commonest roots, a report and mistakes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..configuration.names import REGRESSION, SINGLE
from ..data.tables import write_table
from ..text.limits import tokenize
from .classifier import Classifier
from .explanations import Explanation, word_ranking
from .faithfulness import Audit
from .labelling import NEW_COLUMNS, as_turned, row_batches, table_results
from .pictures.report import report_page
from .pictures.tree_view import TreeView
from .scoring import ScoredSplit
from .torch_model import TorchModel

_STRONGEST_WORDS, _MISTAKES_SHOWN, _MOST_EXPLAINED = 8, 20, 20_000


def faithfulness(model: TorchModel, scored: ScoredSplit) -> dict[str, dict[str, float]]:
    """Test the model's ranking of words beside four other methods."""
    _need_classes(scored)
    texts = [row.texts for row in scored.rows]
    pairs = [text["text_pair"] for text in texts] if model.takes_pairs else None
    return Audit(model, tokenize(model.tokenizer, [text["text"] for text in texts], pairs)).report()


def root_words(classifier: Classifier, scored: ScoredSplit, count: int) -> dict[str, dict[str, int]]:
    """The commonest roots for each predicted class."""
    _need_classes(scored)
    roots: dict[str, Counter[str]] = {name: Counter() for name in classifier.labels}
    for result in _explanations(classifier, scored, len(scored.rows)):
        words = zip(result["words"], result["parents"], strict=True)
        roots[result["label"]].update(word.lower() for word, parent in words if parent < 0)
    return {name: dict(counts.most_common(count)) for name, counts in roots.items()}


def strongest_words(classifier: Classifier, scored: ScoredSplit) -> dict[str, list[str]]:
    """For each label, the words whose shares add up to most in the texts that get it, or that most often rank first."""
    is_number = scored.labels.problem_type == REGRESSION
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in _explanations(classifier, scored, _MOST_EXPLAINED):
        column = scored.labels.names.index(result["label"])
        for place, word in enumerate(word_ranking(result, scored.labels.names)[:3]):
            share = result["shares"][word][column] if "shares" in result else 1 / (1 + place)
            label = ("higher" if share > 0 else "lower") if is_number and "shares" in result else result["label"]
            totals[label][as_turned(result, word).lower()] += abs(share) if is_number else share
    ranked = {label: sorted(words, key=words.__getitem__, reverse=True) for label, words in totals.items()}
    names = sorted(ranked) if is_number and ranked else classifier.labels
    return {name: ranked.get(name, [])[:_STRONGEST_WORDS] for name in names}


def save_report(classifier: Classifier, scored: ScoredSplit, figures: dict[str, Any], title: str, path: Path) -> None:
    """One page. Each mistake is shown as the predicted label against the true one."""
    wrong, mistakes = scored.mistakes()[:_MISTAKES_SHOWN], []
    for row, result in zip(wrong, classifier.explain([scored.rows[row].texts for row in wrong], True), strict=True):
        true = scored.true_names(row)
        against = true[0] if scored.labels.problem_type == SINGLE and "shares" in result else None
        mistakes.append((TreeView(result, scored.labels, against), ", ".join(true) or "none"))
    path.write_text(report_page(title, figures, strongest_words(classifier, scored), mistakes), encoding="utf-8")


def save_mistakes(classifier: Classifier, scored: ScoredSplit, path: Path) -> int:
    """Write the wrong rows as `predict -o` would, the most confident first. Returns how many."""
    results = table_results(classifier, (scored.rows[row] for row in scored.mistakes()))
    return write_table(path, results, list(NEW_COLUMNS))


def _explanations(classifier: Classifier, scored: ScoredSplit, most: int) -> Iterator[Explanation]:
    for _, texts in row_batches(scored.rows[:: 1 + (len(scored.rows) - 1) // most], 512):
        yield from classifier.explain(texts)


def _need_classes(scored: ScoredSplit) -> None:
    if scored.labels.problem_type == REGRESSION:
        raise ValueError("Faithfulness and root words are about a predicted class, and this model predicts a number.")
