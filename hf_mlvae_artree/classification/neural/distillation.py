"""Learn from a teacher: any Hub classifier labels the rows that have no label, and variations of the texts."""

import logging
import random
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import AutoModelForSequenceClassification

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...data.label_cells import label_key
from ...data.labels import Labels
from ...data.rows import Row
from ...text.truncation import counting_truncation
from ...training.examples import Examples
from ..training.embeddings import ModelTable, principal_components
from .teachers import CACHED_TOGETHER, Teacher

logger = logging.getLogger(__name__)

_TEMPERATURE = 2.0  # a fine-tuned model is nearly always sure, which hides what it finds doubtful
_SWAPPED_SHARE, _NEIGHBOURS, _MOST_WORDS = 0.3, 20, 30_000
_VARIATIONS_A_TEXT, _MOST_VARIATIONS = 20, 65_536
_ENOUGH_WORDS = 4
_WORD = re.compile(r"[^\W\d_]{4,}")  # shorter ones carry the grammar


class ClassifierTeacher(Teacher):
    """A trained sequence classifier, by its folder or Hub id."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name, AutoModelForSequenceClassification, device)
        self.table, self.labels = ModelTable(self.model, self.tokenizer), Labels.of_model(self.model.config)

    def labels_for(self, rows: list[Row]) -> Labels:
        """The teacher's labels in its order, spelled as in these labelled rows. Numbers from 0 may stand for them."""
        own = self.labels
        if rows and own.problem_type != REGRESSION:
            found = Labels.find(rows, "multi-label" if own.problem_type == MULTI else "single-label")
            numbered = Labels(own.problem_type, tuple(map(str, range(len(own.names)))))
            if not own.covers(found) and not numbered.covers(found):
                raise ValueError(
                    f"The data has the labels {', '.join(map(repr, found.names[:20]))}, and {self.name} has "
                    f"{', '.join(map(repr, own.names[:20]))}: use the teacher's names, or their numbers from 0."
                )
            spelled = {label_key(name): name for name in found.names}
            names = (own if own.covers(found) else numbered).names
            return Labels(own.problem_type, tuple(spelled.get(label_key(name), name) for name in names))
        return Labels(own.problem_type, own.names)

    def teach(self, examples: Examples, variations: int | None) -> Examples:
        """Fill in the missing labels, and add labelled variations. In training, one class becomes a distribution."""
        train, validation = examples.without_held_out(), {name: [*rows] for name, rows in examples.validation.items()}
        if variations is None:
            variations = min(_VARIATIONS_A_TEXT * len(train["text"]), _MOST_VARIATIONS)
        is_choice = self.labels.problem_type == SINGLE
        if is_choice:
            one_hot = np.eye(len(self.labels.names)).tolist()
            train["label"] = [None if label is None else one_hot[label] for label in train["label"]]
        for name, values in self._variations(train, variations).items():
            train[name] += values
        self._fill(train, lambda targets: targets)
        if None in validation["label"]:
            logger.info("Validation texts without a label are scored against the teacher's.")
        decide = {SINGLE: lambda targets: targets.argmax(1), MULTI: torch.round, REGRESSION: lambda targets: targets}
        self._fill(validation, decide[self.labels.problem_type])
        rows = len(train["text"])
        return replace(examples, rows=rows, train=train, held_out=[False] * rows, validation=validation)

    def word_vectors(self, words: list[str], width: int) -> Tensor:
        """What the teacher makes of each word alone: the main directions of its last hidden states."""

        def vectors() -> Tensor:
            logger.info(f"The teacher reads {len(words):,} tokens.")
            states = principal_components(self.run([[word or "." for word in words]], self.mean_state), width)
            return states / states.std(0).sqrt().clamp(min=1e-6)  # or the label's direction would drown the others

        return self.cached([words, width], vectors)

    def _variations(self, columns: dict[str, list[Any]], count: int) -> dict[str, list[Any]]:
        """Texts with some words swapped for their neighbours in the teacher's embeddings, often their opposites.

        They show the student words that its data lacks. They do not depend on the run's seed, so runs share the cache.
        """
        words = list(dict.fromkeys(word for word in self.table.words if _WORD.fullmatch(word)))[:_MOST_WORDS]
        if not count or len(words) < 2:
            return {}
        vectors = self.table.table[[rows[0] for rows in self.table.rows(words)]]
        vectors = torch.nn.functional.normalize(vectors - vectors.mean(0))
        nearest = [(part @ vectors.T).topk(min(_NEIGHBOURS + 1, len(words))).indices for part in vectors.split(1024)]
        neighbours = dict(zip(words, torch.cat(nearest)[:, 1:].tolist(), strict=True))
        chance = random.Random(0)

        def vary(text: str) -> str:
            known = [
                match for match in _WORD.finditer(text) if match[0] in neighbours or match[0].lower() in neighbours
            ]
            chosen = chance.sample(known, min(max(round(_SWAPPED_SHARE * len(known)), 1), len(known)))
            for match in sorted(chosen, key=lambda match: -match.start()):
                word = words[chance.choice(neighbours.get(match[0]) or neighbours[match[0].lower()])]
                text = text[: match.start()] + word + text[match.end() :]
            return text

        varied: dict[str, list[Any]] = {name: [] for name in columns}
        # Out of context, a swapped word would get a sure label even if it means little.
        weights = [min(text.count(" ") + 1, _ENOUGH_WORDS) ** 2 for text in columns["text"]]
        for row in chance.choices(range(len(weights)), weights, k=count):
            for name, values in columns.items():
                varied[name].append(None if name == "label" else vary(values[row]))
        return varied

    @counting_truncation()
    def _fill(self, columns: dict[str, list[Any]], decide: Any) -> None:
        missing = [row for row, label in enumerate(columns["label"]) if label is None]
        starts = range(0, len(missing), CACHED_TOGETHER)
        for start in tqdm(starts, desc=f"The teacher labels {len(missing):,} texts", disable=None if missing else True):
            rows = missing[start : start + CACHED_TOGETHER]
            texts = [[columns[name][row] for row in rows] for name in columns if name != "label"]
            logits = self.cached(texts, partial(self.run, texts, lambda inputs: self.model(**inputs).logits))
            soft = logits / _TEMPERATURE
            targets = {SINGLE: soft.softmax(1), MULTI: soft.sigmoid(), REGRESSION: logits[:, 0]}
            for row, label in zip(rows, decide(targets[self.labels.problem_type]).tolist(), strict=True):
                columns["label"][row] = label
