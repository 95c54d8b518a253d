"""Let a frozen sentence encoder learn from the labelled rows, and label the others."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ...configuration.names import REGRESSION
from ...data.labels import Labels
from ...text.fields import FIELD_SEPARATOR
from ...text.limits import encode_truncated, warn_of_truncation
from ..verdicts import probabilities
from ..votetree.solver import FINE, Loss, solve
from .sentence_encoders import cached_reading, fingerprint, open_sentence_encoder

logger = logging.getLogger(__name__)

_INVERSE_PENALTY = 30.0  # of its logistic regression on unit vectors, chosen on validation data. A ridge has 1.
_NEIGHBOURS = 10  # whose answers count for half of a text's
_COMPARED_TOGETHER = 1024  # texts, with all others


class DenseFeatures(NamedTuple):
    """The solver's `Features` for a plain matrix, whose weights are independent."""

    matrix: np.ndarray

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return self.matrix @ weights

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        return self.matrix.T @ errors

    def covariance(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients.copy()


class EncoderTeacher:
    """A sentence encoder, by its folder or Hub id, with a linear model on its vectors."""

    def __init__(self, name: str, prompt: str | None, device: torch.device) -> None:
        self.encoder, self.prompt = open_sentence_encoder(name, prompt, device)

    def vectors(self, texts: list[str]) -> np.ndarray:
        """As sentence-transformers gives them."""
        texts = [text.replace(FIELD_SEPARATOR, "\n") for text in texts]
        limit, tokenizer = self.encoder.max_seq_length, self.encoder.tokenizer
        is_truncated = encode_truncated(tokenizer, [self.prompt + text for text in texts])[1]
        warn_of_truncation(sum(is_truncated), len(texts), limit)
        later_modules = [module.get_config_dict() for module in list(self.encoder)[1:]]  # such as the pooling
        identity = (fingerprint(self.encoder), later_modules, limit, self.prompt)
        read = partial(self.encoder.encode, prompt=self.prompt, show_progress_bar=False)
        return cached_reading("teacher", identity, texts, read)

    def labeller(self, labels: Labels, texts: list[str], targets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """For rows of which some have NaN as their targets: from the rows to learn from, to the targets of all."""
        is_labelled = ~np.isnan(targets[:, 0])
        others = np.flatnonzero(~is_labelled)
        logger.info(f"The teacher learns from {is_labelled.sum():,} texts, and labels {len(others):,}.")
        units = torch.nn.functional.normalize(torch.from_numpy(self.vectors(texts)))
        units = torch.nn.functional.normalize(units - units.mean(0))
        count = min(_NEIGHBOURS, 1 + len(texts) // (4 * targets.shape[1]), len(texts))  # far fewer than a class has
        parts = units[others].split(_COMPARED_TOGETHER)
        nearest = torch.cat([(part @ units.T).topk(count).indices for part in parts]).numpy()
        vectors = np.column_stack([units.numpy(), np.ones(len(units), np.float32)])
        inverse_penalty = 1.0 if labels.problem_type == REGRESSION else _INVERSE_PENALTY

        def label(rows: np.ndarray) -> np.ndarray:
            rows = rows[is_labelled[rows]]
            loss = Loss(labels, targets[rows], np.full((len(rows), 1), inverse_penalty, np.float32))
            start = np.zeros((vectors.shape[1], targets.shape[1]), np.float32)
            answers = probabilities(labels, vectors @ solve(DenseFeatures(vectors[rows]), loss, start, FINE).weights)
            found = targets.copy()
            # Texts that lie close together mostly share their label.
            found[others] = (answers[others] + sum(answers[column] for column in nearest.T) / count) / 2
            return found

        return label
