"""The figures of `artree evaluate`."""

from collections import Counter
from typing import Any

import numpy as np

from ..catalogue.names import REGRESSION, SINGLE
from ..classifying.pipeline import explain_all
from ..classifying.torch_model import Classifier
from ..data.corpus import to_dataset
from ..data.source import Source
from ..metrics.classification import score
from ..text.limits import tokenize
from .faithfulness import Audit


def evaluate_classifier(
    classifier: Classifier, source: Source, split: str | None, faithfulness: bool = False, root_words: int = 0
) -> dict[str, Any]:
    """Score a split. On request, audit the explanations, and list the commonest roots for each predicted class."""
    labels = classifier.labels
    if labels.problem_type == REGRESSION and (faithfulness or root_words):
        raise ValueError("Faithfulness and root words are about a predicted class, and this model predicts a number.")
    dataset = to_dataset(source, source.choose_split(split, labelled=True), labels)
    columns = dataset[:]
    classifier.check_pairs("text_pair" in columns)
    rows = tokenize(classifier.tokenizer, columns["text"], columns.get("text_pair"))
    figures = {"texts": len(rows)} | score(
        labels.problem_type, classifier.logits(rows).numpy(), np.array(columns["label"])
    )
    if labels.problem_type == SINGLE:
        figures["labels"] = list(labels.names)
    if faithfulness:
        figures["faithfulness"] = Audit(classifier, rows).report()
    if root_words:
        roots: dict[str, Counter[str]] = {name: Counter() for name in labels.names}
        for result in explain_all(classifier, dataset):
            words = zip(result["words"], result["parents"], strict=True)
            roots[result["label"]].update(word.lower() for word, parent in words if parent < 0)
        figures["root_words"] = {name: dict(counts.most_common(root_words)) for name, counts in roots.items()}
    return figures
