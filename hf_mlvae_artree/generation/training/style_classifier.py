"""Train the classifier by which `restyle` and `style` judge the labels of an ml-VAE."""

import logging
import random
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from datasets import Dataset

from ...classification.training.entry import train_artree
from ...data.corpus import GROUPS
from ...training.examples import Examples
from ...training.run import process_count
from ..latent_space import LatentSpace
from ..restyling.judges import StyleClassifier
from .groups import Groups

_MOST_LABELS = 100  # more are no styles, and would make the classifier larger than the model
_MOST_CHARACTERS = 3_000_000  # that are learned from


def save_style_classifier(space: LatentSpace, examples: Examples, groups: Groups) -> None:
    """Give the space a classifier of the labels that have a direction."""
    directions = {name: own for name, own in space.model.config.attributes.items() if name in groups.names}
    if not 2 <= len(directions) <= _MOST_LABELS or process_count() > 1:
        return
    rows = [(text, ids) for text, ids in zip(examples.train["text"], examples.train[GROUPS], strict=True) if ids]
    count = len(rows) * _MOST_CHARACTERS // sum(len(text) for text, _ in rows)
    rows = random.Random(examples.seed).sample(rows, min(count, len(rows)))
    labels = [[groups.names[label] for label in ids] for _, ids in rows]
    is_single = all(len(own) == 1 for own in labels)
    data = Dataset.from_dict(
        {"text": [text for text, _ in rows], "label": [own[0] if is_single else own for own in labels]}
    )
    with TemporaryDirectory() as folder, ExitStack() as undoing:
        progress = logging.getLogger("hf_mlvae_artree")
        undoing.callback(progress.setLevel, progress.level)
        progress.setLevel(logging.ERROR)
        classifier = train_artree(data, folder)
    known = {name: own for name, own in directions.items() if name in classifier.runtime.labels.names}
    space.style_classifier = StyleClassifier(classifier, known)
