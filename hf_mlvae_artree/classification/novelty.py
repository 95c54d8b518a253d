"""How strange a text is to a vote-tree, as the share of the model's own held-out texts that looked more familiar.

Two signals say how familiar a text is. Confidence finds a text that lies between the labels. Word frequencies, or a
backbone's states, find one from elsewhere. Each is ranked among the held-out texts, and the ranks are multiplied.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ..configuration.names import REGRESSION
from ..configuration.votes import PAIR_BASE
from ..data.labels import Labels
from ..saved.model_files import NOVELTY, naming_damage
from .inputs import TokenIds
from .verdicts import probabilities

FEWEST_HELD_OUT = 40  # texts, of which two lie past a cut at 0.95
NO_NOVELTY = (
    "This model cannot tell how novel a text is. That takes a vote-tree from `artree train` of version 0.4 or later, "
    f"with {FEWEST_HELD_OUT} or more different texts and at least two for each label, that no other tool has trained "
    "further. Train it again that way."
)

# Of a new text's words, which are taken to follow the language and not the training rows. Chosen on validation data.
_UNSEEN_SHARE = 0.2

_BASE = "model.encoder.votes.base.weight"


class Seen(NamedTuple):
    """What a profile is told of some texts."""

    tokens: TokenIds
    states: np.ndarray | None  # (texts, width), as a model with a backbone gives them


class WordProfile(NamedTuple):
    """What the training rows are like, for a model without a backbone."""

    language: np.ndarray  # (tokens,): each one's frequency in any text, or 0 for one that does not count
    token_counts: np.ndarray  # (tokens,): the rows that hold each, outside of what is ignored or private

    def with_rows(self, rows: Seen, classes: np.ndarray) -> "WordProfile":
        """With these further rows."""
        counts = np.bincount(self._distinct(rows.tokens).ids, minlength=len(self.language))
        return self._replace(token_counts=self.token_counts + counts)

    def closeness(self, texts: Seen, count: int) -> np.ndarray:
        """How much commoner each text's words are in the training rows than in the language."""
        text, ids = self._distinct(texts.tokens)
        in_the_rows = self.token_counts[ids] / max(self.token_counts.sum(), 1)
        log_ratios = np.log((1 - _UNSEEN_SHARE) * in_the_rows / self.language[ids] + _UNSEEN_SHARE)
        lengths = np.bincount(text, minlength=count)
        return np.where(lengths > 0, np.bincount(text, log_ratios, count) / np.sqrt(lengths + 1), -np.inf)

    def _distinct(self, tokens: TokenIds) -> TokenIds:
        """Each text's different tokens, of those that count."""
        counts = np.append(self.language, 0).take(tokens.ids, mode="clip") > 0
        return TokenIds(*np.divmod(np.unique(tokens.text[counts] * PAIR_BASE + tokens.ids[counts]), PAIR_BASE))


class StateProfile(NamedTuple):
    """The same for a model with one. Beside its states, the words' frequencies found no more on validation data."""

    class_sums: np.ndarray  # (classes, width), of the rows' states at unit length

    def with_rows(self, rows: Seen, classes: np.ndarray) -> "StateProfile":
        """With these further rows and their (rows, classes) of 0s and 1s, which may have further classes."""
        sums = classes.T @ _units(rows.states)
        sums[: len(self.class_sums)] += self.class_sums
        return StateProfile(sums)

    def closeness(self, texts: Seen, count: int) -> np.ndarray:
        """The cosine of each text's state to the nearest class's mean."""
        units = _units(texts.states)
        return np.where(units.any(1), (units @ _units(self.class_sums).T).max(1), -np.inf)


Profile = WordProfile | StateProfile


def signals(profile: Profile, labels: Labels, first_labels: int, texts: Seen, logits: np.ndarray) -> np.ndarray:
    """(texts, signals). Higher is more familiar. A number to predict has no confidence."""
    closeness = profile.closeness(texts, len(logits))
    if labels.problem_type == REGRESSION:
        return closeness[:, None]
    # An added class takes a little probability from every text, which the held-out texts did not lose.
    confidences = (probabilities(labels, own.astype(float)).max(1) for own in (logits, logits[:, :first_labels]))
    return np.column_stack([closeness, np.maximum(*confidences)])


@dataclass(frozen=True)
class Novelty:
    """What a model saves to tell how novel a text is. It holds no row."""

    profile: Profile
    held_out: np.ndarray  # (texts, signals), of texts that neither their model nor their profile had seen
    first_labels: int  # how many the model had then, before any correction

    @classmethod
    def open(cls, folder: Path) -> "Novelty | None":
        """None if there is none, or if the weights beside it have changed since, as under the stock `Trainer`."""
        if not (folder / NOVELTY).is_file():
            return None
        with naming_damage(folder, [NOVELTY]):
            arrays = load_file(folder / NOVELTY)
        if not np.array_equal(arrays.pop("base"), _saved_base(folder)):
            return None
        held_out, first_labels = arrays.pop("held_out"), arrays.pop("first_labels").item()
        return cls(StateProfile(**arrays) if "class_sums" in arrays else WordProfile(**arrays), held_out, first_labels)

    def save(self, folder: Path) -> None:
        """Beside the weights that it belongs to, which must be there already."""
        arrays = self.profile._asdict() | {"held_out": self.held_out, "first_labels": self.first_labels}
        arrays["base"] = _saved_base(folder)
        save_file({name: np.ascontiguousarray(values) for name, values in arrays.items()}, folder / NOVELTY)

    def of_texts(self, labels: Labels, texts: Seen, logits: np.ndarray) -> np.ndarray:
        """(texts,), from 0 to 1. A text without a word that the model could know has 1."""
        own = signals(self.profile, labels, self.first_labels, texts, logits)
        less_familiar = np.searchsorted(self._held_out_familiarities, self._familiarities(own), side="right")
        return np.where(np.isneginf(own[:, 0]), 1.0, 1 - less_familiar / len(self.held_out))

    def _ranks(self, found: np.ndarray) -> np.ndarray:
        """(signals, texts): how many held-out texts are no higher."""
        return np.array([np.searchsorted(own, new, "right") for own, new in zip(self._sorted, found.T, strict=True)])

    def _familiarities(self, found: np.ndarray) -> np.ndarray:
        """The sum of the logs of the ranks. Past the held-out texts' lowest, a rank counts as a half."""
        return np.log(self._ranks(found) + 0.5).sum(0)

    @cached_property
    def _sorted(self) -> np.ndarray:
        return np.sort(self.held_out.T, axis=1)

    @cached_property
    def _held_out_familiarities(self) -> np.ndarray:
        """Each is ranked among the others, as a new text is."""
        return np.sort(np.log(self._ranks(self.held_out) - 0.5).sum(0))


def turned_away(novelty: np.ndarray, reject: float) -> np.ndarray:
    """Mark the texts that are more novel than all but the share `reject` of the model's own."""
    if not 0 < reject < 1:
        raise ValueError(f"The share to reject is {reject}, but must be between 0 and 1, such as 0.05.")
    return np.asarray(novelty) > 1 - reject


def _units(vectors: Any) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)


def _saved_base(folder: Path) -> np.ndarray:
    """Any training moves the base, so it tells these weights from others. In float16, since --compact rounds it."""
    if not (folder / "model.safetensors").is_file():
        return np.zeros(0, np.float16)
    with safe_open(folder / "model.safetensors", "np") as weights:
        if _BASE not in weights.keys() or weights.get_slice(_BASE).get_dtype() not in ("F32", "F16"):  # noqa: SIM118
            return np.zeros(0, np.float16)
        return weights.get_tensor(_BASE).astype(np.float16)
