"""Let a trained classifier label the rows that have no label, and variations of the texts."""

import logging
import random
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, BatchEncoding

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...configuration.votes import VOTE_TREE
from ...data.label_cells import label_key
from ...data.labels import Labels
from ...data.rows import Row, listed
from ...modeling.batching import map_by_length
from ...modeling.devices import has_bf16
from ...modeling.hub_weights import require_safetensors
from ...text.fields import FIELD_SEPARATOR
from ...text.limits import encode_truncated, warn_of_truncation
from ...training.examples import Examples, Table
from ...training.pretrained_parts import token_limit
from ..verdicts import probabilities
from ..votetree.folds import NEVER_SCORED
from ..votetree.vocabulary import principal_components
from .model_table import ModelTable
from .sentence_encoders import CACHED_TOGETHER, cached, fingerprint

logger = logging.getLogger(__name__)

_TEMPERATURE = 2.0  # a fine-tuned model is nearly always sure, which hides what it finds doubtful
_BATCH_TOKENS = 1024
_SWAPPED_SHARE = 0.3  # of a variation's longer words
_NEIGHBOURS = 20  # of a word, among which one takes its place
_MOST_WORDS = 30_000  # of the teacher's, that may be swapped in
_VARIATIONS_A_TEXT = 20
_MOST_VARIATIONS = 65_536
_ENOUGH_WORDS = 4  # for a swapped word to have a context. Shorter texts are varied less often.
_WORD = re.compile(r"[^\W\d_]{4,}")  # shorter ones carry the grammar


def is_classifier(name: str) -> bool:
    """Whether the model in this folder or repository has a head that classifies texts."""
    return any("SequenceClassification" in kind for kind in AutoConfig.from_pretrained(name).architectures or ())


class ClassifierTeacher:
    """A trained sequence classifier, by its folder or Hub id. Its outputs are kept on disk."""

    def __init__(self, name: str, device: torch.device) -> None:
        require_safetensors(name)
        self.name, self.tokenizer = name, AutoTokenizer.from_pretrained(name)
        model = AutoModelForSequenceClassification.from_pretrained(name, use_safetensors=True)
        self.tokenizer.model_max_length = token_limit(self.tokenizer, model)
        self.identity = (fingerprint(model), self.tokenizer.model_max_length)
        self.table, self.labels = ModelTable(model, self.tokenizer), Labels.of_model(model.config)
        self.model = model.to(device, torch.bfloat16 if has_bf16(device) else torch.float32)

    def labels_for(self, rows: list[Row], saved: Any = None) -> Labels:
        """The teacher's labels in its order, spelled as in these labelled rows. Numbers from 0 may stand for them.

        If `saved` is the config of a vote-tree, it must have the same.
        """
        own = Labels(self.labels.problem_type, self.labels.names)
        if rows and own.problem_type != REGRESSION:
            found = Labels.find(rows, "multi-label" if own.problem_type == MULTI else "single-label")
            numbered = Labels(own.problem_type, tuple(map(str, range(len(own.names)))))
            if not own.covers(found) and not numbered.covers(found):
                raise ValueError(
                    f"The data has the labels {listed(found.names)}, and {self.name} has {listed(own.names)}: "
                    "use the teacher's names, or their numbers from 0."
                )
            spelled = {label_key(name): name for name in found.names}
            names = (own if own.covers(found) else numbered).names
            own = Labels(own.problem_type, tuple(spelled.get(label_key(name), name) for name in names))
        if saved is None or saved.encoder_type != VOTE_TREE:
            return own
        known = Labels.of_model(saved)
        has_same_names = list(map(label_key, known.names)) == list(map(label_key, own.names))
        if known.problem_type != own.problem_type or not (has_same_names or own.problem_type == REGRESSION):
            raise ValueError(
                f"The model of -m keeps its labels, {listed(known.names)}, and {self.name} has {listed(own.names)}: "
                "choose a teacher with the same labels in the same order, or train without -m."
            )
        return known

    def teach(self, examples: Examples, variations: int | None) -> Examples:
        """Fill in the missing labels, and add labelled variations. In training, one class becomes a distribution."""
        train = examples.without_held_out()
        validation = {name: list(rows) for name, rows in examples.validation.items()}
        if variations is None:
            variations = min(_VARIATIONS_A_TEXT * len(train["text"]), _MOST_VARIATIONS)
        if self.labels.problem_type == SINGLE:
            one_hot = np.eye(len(self.labels.names)).tolist()
            train["label"] = [None if label is None else one_hot[label] for label in train["label"]]
        for name, values in self._variations(train, variations).items():
            train[name] += values
        is_truncated = self._fill(train, lambda targets: targets)
        if None in validation["label"]:
            logger.info("Validation texts without a label are scored against the teacher's.")
        decide: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            SINGLE: lambda targets: targets.argmax(1),
            MULTI: np.round,
            REGRESSION: lambda targets: targets,
        }
        is_truncated += self._fill(validation, decide[self.labels.problem_type])
        warn_of_truncation(sum(is_truncated), len(is_truncated), self.tokenizer.model_max_length)
        # A variation is too like its source for a fold to hold out either, so only the validation texts are scored.
        rows = len(train["text"])
        taught = {"rows": rows, "train": train, "groups": [NEVER_SCORED] * rows, "held_out": [False] * rows}
        return replace(examples, **taught, validation=validation, has_validation_split=True)  # type: ignore[arg-type]

    def word_vectors(self, words: list[str], width: int) -> np.ndarray:
        """What the teacher makes of each word alone: the main directions of its last hidden states."""

        def mean_state(inputs: BatchEncoding) -> Tensor:
            mask = inputs["attention_mask"][:, :, None]
            return (self.model.base_model(**inputs)[0] * mask).sum(1) / mask.sum(1)

        def vectors() -> np.ndarray:
            logger.info(f"The teacher reads {len(words):,} tokens.")
            encodings = encode_truncated(self.tokenizer, [word or "." for word in words])[0]
            states = principal_components(self._run(encodings, mean_state), width)
            return states / np.sqrt(states.std(0)).clip(min=1e-6)  # or the label's direction would drown the others

        return cached((self.identity, words, width), vectors)

    def _variations(self, columns: dict[str, list[Any]], count: int) -> dict[str, list[Any]]:
        """Texts with some words swapped for their neighbours in the teacher's embeddings, often their opposites.

        They show the student words that its data lacks. They do not depend on the run's seed, so runs share the cache.
        """
        words = list(dict.fromkeys(word for word in self.table.words if _WORD.fullmatch(word)))[:_MOST_WORDS]
        if not count or len(words) < 2:
            return {}
        vectors = torch.from_numpy(self.table.table[[rows[0] for rows in self.table.rows(words)]])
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

    def _fill(self, columns: Table, decide: Callable[[np.ndarray], np.ndarray]) -> list[bool]:
        """Give the rows without a label what `decide` makes of the teacher's. Returns which were truncated."""
        missing = [row for row, label in enumerate(columns["label"]) if label is None]
        sides = [columns[name] for name in ("text", "text_pair") if name in columns]
        is_truncated = []
        for start in range(0, len(missing), CACHED_TOGETHER):
            logger.info(f"The teacher has labelled {start:,} of {len(missing):,} texts.")
            rows = missing[start : start + CACHED_TOGETHER]
            texts = [[side[row].replace(FIELD_SEPARATOR, "\n") for row in rows] for side in sides]
            encodings, marks = encode_truncated(self.tokenizer, *texts)
            is_truncated += marks
            run = partial(self._run, encodings, lambda inputs: self.model(**inputs).logits)
            logits = cached((self.identity, texts), run)
            is_number = self.labels.problem_type == REGRESSION
            targets = logits[:, 0] if is_number else probabilities(self.labels, logits / _TEMPERATURE)
            for row, label in zip(rows, decide(targets).tolist(), strict=True):
                columns["label"][row] = label
        return is_truncated

    @torch.no_grad()
    def _run(self, encodings: list[Any], output: Callable[[BatchEncoding], Tensor]) -> np.ndarray:
        def run(batch: list[int]) -> Tensor:
            inputs = {"input_ids": [encodings[index].ids for index in batch]}
            if "token_type_ids" in self.tokenizer.model_input_names:
                inputs["token_type_ids"] = [encodings[index].type_ids for index in batch]
            return output(self.tokenizer.pad(inputs, return_tensors="pt").to(self.model.device)).float()

        return map_by_length(run, [encoding.ids for encoding in encodings], _BATCH_TOKENS).numpy()
