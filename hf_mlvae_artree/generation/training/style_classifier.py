"""Fit the classifier by which `restyle` and `style` judge the labels of an ml-VAE."""

import logging
import random
from tempfile import TemporaryDirectory

from accelerate.utils import patch_environment

from ...classification.classifier import Classifier
from ...classification.training.entry import train_artree
from ...data.corpus import GROUPS
from ...text.messages import only_errors
from ...training.examples import Examples, Table
from ..latent_space import LatentSpace
from ..restyling.judges import StyleClassifier
from .groups import Groups

logger = logging.getLogger(__name__)

LabelledTexts = list[tuple[str, list[str]]]  # each text with the names of its labels

_MOST_LABELS = 100  # more are no styles, and would make the classifier larger than the model
_MOST_CHARACTERS = 3_000_000  # that are learned from, which keeps the fit far shorter than the model's
_WORDS_A_ROW = 10  # that get a pretrained vector. Those vectors are most of the classifier's size.
_MOST_WORDS = 30_000  # that get one, however many rows there are


def save_style_classifier(space: LatentSpace, examples: Examples, groups: Groups) -> None:
    """Give the space a classifier of the labels that have a direction, and measure it on the validation texts."""
    rows = _sample(_labelled(examples.without_held_out(), groups), examples.seed)
    learned = {label for _, labels in rows for label in labels}
    directions = {label: direction for label, direction in space.model.config.attributes.items() if label in learned}
    if not directions or not 2 <= len(learned) <= _MOST_LABELS:
        return
    logger.info("Fitting the judge of styles.")
    judge = StyleClassifier(_fit(rows, examples.seed), directions, accuracies={})
    judge = judge.measured_on(_labelled(examples.validation, groups))
    judge.warn_if_poor(list(directions))
    space.style_classifier = judge


def _labelled(table: Table, groups: Groups) -> LabelledTexts:
    rows = zip(table["text"], table[GROUPS], strict=True)
    return [(text, [groups.names[index] for index in indices]) for text, indices in rows if indices]


def _sample(rows: LabelledTexts, seed: int) -> LabelledTexts:
    characters = sum(len(text) for text, _ in rows)
    if characters <= _MOST_CHARACTERS:
        return rows
    count = max(len(rows) * _MOST_CHARACTERS // characters, _MOST_LABELS)
    return random.Random(seed).sample(rows, min(count, len(rows)))


def _fit(rows: LabelledTexts, seed: int) -> Classifier:
    """A vote-tree, as `artree train --balanced --compact` makes it."""
    is_single = all(len(labels) == 1 for _, labels in rows)
    task = "single-label" if is_single else "multi-label"
    data = [{"text": text, "label": labels[0] if is_single else labels} for text, labels in rows]
    settings = {"pretrained_words": min(_WORDS_A_ROW * len(rows), _MOST_WORDS)}
    # Of several processes the first alone gets here, so the run must not wait for the others.
    # Its messages would name a folder and options that the user never gave.
    with TemporaryDirectory() as folder, patch_environment(world_size=1), only_errors():
        return train_artree(data, folder, task=task, balanced=True, compact=True, seed=seed, set=settings)
