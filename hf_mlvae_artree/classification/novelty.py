"""How strange a text is to a vote-tree, as the share of the model's own held-out texts that looked more familiar.

Three signals say how familiar a text is. Confidence finds a text that lies between the labels. Word frequencies, and
a backbone's states, find one from elsewhere. Each is ranked among the held-out texts, and the ranks are multiplied.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ..configuration.names import REGRESSION
from ..configuration.votes import LAYER_WEIGHTS, PAIR_BASE
from ..data.labels import Labels
from ..training.model_files import NOVELTY, naming_damage
from .inputs import TokenIds
from .verdicts import probabilities

FEWEST_HELD_OUT = 40  # texts, of which two lie past a cut at 0.95
NO_NOVELTY = (
    "This model cannot tell how novel a text is. That takes a vote-tree from `artree train` of version 0.4 or later, "
    f"with {FEWEST_HELD_OUT} or more different texts and at least two for each label, that no other tool has trained "
    "further. Train it again that way."
)

# Both were chosen on validation data.
_UNSEEN_SHARE = 0.2  # of a new text's words, which are taken to follow the language and not the training rows
_SHRINKAGE = 0.3  # of the states' covariance, toward a sphere

_BASE = "model.encoder.votes.base.weight"


class Profile(NamedTuple):
    """What the training rows are like. It holds no row."""

    language: np.ndarray  # (tokens,): each one's frequency in any text, or 0 for one that does not count
    token_counts: np.ndarray  # (tokens,): the rows that hold each, outside of what is ignored or private
    first_labels: np.ndarray  # how many the model had before any correction
    class_sizes: np.ndarray | None = None  # these three only with a backbone
    class_means: np.ndarray | None = None  # (classes, width), of its last layer's states
    whitening: np.ndarray | None = None  # (width, width), under which a class's states spread alike in all directions

    @classmethod
    def of(cls, language: np.ndarray, tokens: TokenIds, states: np.ndarray | None, classes: np.ndarray) -> "Profile":
        """From the rows' tokens, their `text_states` if there are any, and their (rows, classes) of 0s and 1s."""
        profile = cls(language, np.zeros(len(language), int), np.array(classes.shape[1]))
        if states is None:
            return profile.with_rows(tokens, None, classes)
        last = _last_layer(states)
        profile = profile._replace(class_sizes=np.zeros(0), class_means=np.zeros((0, last.shape[1])))
        profile = profile.with_rows(tokens, states, classes)
        residuals = last - classes @ profile.class_means / classes.sum(1, keepdims=True).clip(min=1)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(last))
        variances = (1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean() + 1e-9
        return profile._replace(whitening=(axes / np.sqrt(variances)).astype(np.float32))

    def with_rows(self, tokens: TokenIds, states: np.ndarray | None, classes: np.ndarray) -> "Profile":
        """With further rows, which may be of further classes. The spread within a class stays."""
        counts = self.token_counts + np.bincount(self._distinct(tokens).ids, minlength=len(self.language))
        if states is None or self.class_sizes is None or self.class_means is None:
            return self._replace(token_counts=counts)
        sizes, sums = classes.sum(0), classes.T @ _last_layer(states)
        known = len(self.class_sizes)
        sizes[:known] += self.class_sizes
        sums[:known] += self.class_sizes[:, None] * self.class_means
        return self._replace(token_counts=counts, class_sizes=sizes, class_means=sums / sizes.clip(min=1)[:, None])

    def signals(self, labels: Labels, tokens: TokenIds, logits: np.ndarray, states: np.ndarray | None) -> np.ndarray:
        """(texts, signals). Higher is more familiar. A number to predict has no confidence."""
        signals = [self._word_signal(tokens, len(logits))]
        if labels.problem_type != REGRESSION:
            # An added class takes a little probability from every text, which the held-out texts did not lose.
            both = (logits, logits[:, : self.first_labels.item()])
            signals.append(np.maximum(*(probabilities(labels, own.astype(float)).max(1) for own in both)))
        if states is not None:
            signals.append(self._state_signal(states))
        return np.column_stack(signals)

    def _word_signal(self, tokens: TokenIds, texts: int) -> np.ndarray:
        """How much commoner a text's words are in the training rows than in the language."""
        text, ids = self._distinct(tokens)
        in_the_rows = self.token_counts[ids] / max(self.token_counts.sum(), 1)
        log_ratios = np.log((1 - _UNSEEN_SHARE) * in_the_rows / self.language[ids] + _UNSEEN_SHARE)
        lengths = np.bincount(text, minlength=texts)
        return np.where(lengths > 0, np.bincount(text, log_ratios, texts) / np.sqrt(lengths + 1), -np.inf)

    def _state_signal(self, states: np.ndarray) -> np.ndarray:
        """Minus the squared Mahalanobis distance to the nearest class."""
        assert self.class_sizes is not None and self.class_means is not None and self.whitening is not None
        texts, means = _last_layer(states) @ self.whitening, self.class_means[self.class_sizes > 0] @ self.whitening
        return (2 * texts @ means.T - np.square(means).sum(1)).max(1) - np.square(texts).sum(1)

    def _distinct(self, tokens: TokenIds) -> TokenIds:
        """Each text's different tokens, of those that count."""
        counts = np.append(self.language, 0).take(tokens.ids, mode="clip") > 0
        return TokenIds(*np.divmod(np.unique(tokens.text[counts] * PAIR_BASE + tokens.ids[counts]), PAIR_BASE))


@dataclass(frozen=True)
class Novelty:
    """What a model saves to tell how novel a text is."""

    profile: Profile
    held_out: np.ndarray  # (texts, signals), of texts that neither their model nor their profile had seen

    @classmethod
    def open(cls, folder: Path) -> "Novelty | None":
        """None if there is none, or if the weights beside it have changed since, as under the stock `Trainer`."""
        if not (folder / NOVELTY).is_file():
            return None
        with naming_damage(folder, [NOVELTY]):
            arrays = load_file(folder / NOVELTY)
        if not np.array_equal(arrays.pop("base"), _saved_base(folder)):
            return None
        held_out = arrays.pop("held_out")
        return cls(Profile(**arrays), held_out)

    def save(self, folder: Path) -> None:
        """Beside the weights that it belongs to, which must be there already."""
        arrays = self.profile._asdict() | {"held_out": self.held_out, "base": _saved_base(folder)}
        arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items() if values is not None}
        save_file(arrays, folder / NOVELTY)

    def of_texts(self, labels: Labels, tokens: TokenIds, logits: np.ndarray, states: np.ndarray | None) -> np.ndarray:
        """(texts,), from 0 to 1. A text without a word that the model could know has 1."""
        signals = self.profile.signals(labels, tokens, logits, states)
        less_familiar = np.searchsorted(self._held_out_familiarities, self._familiarities(signals), side="right")
        return np.where(np.isneginf(signals[:, 0]), 1.0, 1 - less_familiar / len(self.held_out))

    def _familiarities(self, signals: np.ndarray) -> np.ndarray:
        """The sum of the logs of the ranks. Past the held-out texts' lowest, a rank counts as a half."""
        ranks = [np.searchsorted(own, new, side="right") for own, new in zip(self._sorted, signals.T, strict=True)]
        return np.log(np.add(ranks, 0.5)).sum(0)

    @cached_property
    def _sorted(self) -> np.ndarray:
        return np.sort(self.held_out.T, axis=1)

    @cached_property
    def _held_out_familiarities(self) -> np.ndarray:
        """Each is ranked among the others, as a new text is."""
        ranks = [
            np.searchsorted(own, new, side="right") for own, new in zip(self._sorted, self.held_out.T, strict=True)
        ]
        return np.sort(np.log(np.add(ranks, -0.5)).sum(0))


def turned_away(novelty: np.ndarray, reject: float) -> np.ndarray:
    """Mark the texts that are more novel than all but the share `reject` of the model's own."""
    if not 0 < reject < 1:
        raise ValueError(f"The share to reject is {reject}, but must be between 0 and 1, such as 0.05.")
    return np.asarray(novelty) > 1 - reject


def _last_layer(states: np.ndarray) -> np.ndarray:
    return np.split(states, len(LAYER_WEIGHTS), axis=1)[-1]


def _saved_base(folder: Path) -> np.ndarray:
    """Any training moves the base, so it tells these weights from others. In float16, since --compact rounds it."""
    if not (folder / "model.safetensors").is_file():
        return np.zeros(0, np.float16)
    with safe_open(folder / "model.safetensors", "np") as weights:
        if _BASE not in weights.keys() or weights.get_slice(_BASE).get_dtype() not in ("F32", "F16"):  # noqa: SIM118
            return np.zeros(0, np.float16)
        return weights.get_tensor(_BASE).astype(np.float16)
