"""Fit the classifier by which `restyle` and `style` judge the labels of an ml-VAE."""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

from transformers import logging as transformers_logging

from ...classification.classifier import Classifier
from ...classification.options import ARTreeOptions
from ...classification.training.settings import ARTreeSettings
from ...classification.training.start import starting_classifier
from ...classification.training.targets import Targets
from ...classification.votetree.fitting import VoteFit
from ...configuration.artree import ARTreeConfig
from ...configuration.names import MULTI, SINGLE
from ...configuration.votes import VOTE_TREE
from ...data.corpus import GROUPS
from ...data.labels import Labels
from ...text.messages import without_progress_bars
from ...training.examples import Examples, Table
from ...training.saving import compact
from ..latent_space import LatentSpace
from ..restyling.judges import StyleClassifier
from .groups import Groups

_MOST_LABELS = 100  # more are no styles, and would make the classifier larger than the model
_WORDS_A_ROW, _MOST_WORDS = 10, 30_000  # that get a pretrained vector, which is most of its size
_MOST_CHARACTERS = 3_000_000  # that are learned from


def save_style_classifier(space: LatentSpace, examples: Examples, groups: Groups) -> None:
    """Give the space a classifier of the labels that have a direction."""
    directions = {name: own for name, own in space.model.config.attributes.items() if name in groups.names}
    if directions and len(groups.names) <= _MOST_LABELS:
        space.style_classifier = StyleClassifier(
            fit_classifier(examples.train, groups.names, examples.seed), directions
        )


def fit_classifier(table: Table, names: tuple[str, ...], seed: int) -> Classifier:
    """A vote-tree, as `artree train --balanced` would make it from a sample of the rows that have labels."""
    rows = [(text, ids) for text, ids in zip(table["text"], table[GROUPS], strict=True) if ids]
    affordable = max(len(rows) * _MOST_CHARACTERS // sum(len(text) for text, _ in rows), _MOST_LABELS)
    rows = random.Random(seed).sample(rows, min(affordable, len(rows)))
    is_single = all(len(ids) == 1 for _, ids in rows)
    encoded = [ids[0] if is_single else [float(label in ids) for label in range(len(names))] for _, ids in rows]
    train = {"text": [text for text, _ in rows], "label": encoded}

    options = ARTreeOptions(
        seed=seed, balanced=True, set={"pretrained_words": min(_WORDS_A_ROW * len(rows), _MOST_WORDS)}
    )
    settings, targets = (
        ARTreeSettings.of(options, ARTreeConfig),
        Targets.of(Labels(SINGLE if is_single else MULTI, names), encoded),
    )
    model = starting_classifier(options, settings, VOTE_TREE, train, (), targets)
    VoteFit(model, settings, train, None, seed).run()
    with TemporaryDirectory() as folder, without_progress_bars(transformers_logging):
        model.save_pretrained(Path(folder))
        compact(Path(folder))
        return Classifier.from_pretrained(folder)
