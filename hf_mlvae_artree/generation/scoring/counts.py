"""Count in how many training texts each word, run of characters and phrase stands.

An ml-VAE learns the junk in its training file, and then finds it likely. Counts can leave a text's own share out.
"""

import random
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from ...configuration.token_kinds import UNSPACED
from ...text.private import without_private

_MOST_TEXTS = 10_000  # that are counted. More change little, and take longer.
_MOST_CHARACTERS = 20_000  # that are read of a text
_FEWEST_TEXTS = 3  # in which a feature must stand to be saved
_MOST_FEATURES = 60_000  # of each kind that are saved, which keeps the file under 2 MB
_PHRASE_WORDS = 5
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_HASH_BASE = np.uint32(0x01000193)  # FNV's prime


class Features(NamedTuple):
    """The hashes of all that is counted in a text, in its order. No long number or address is among them."""

    words: np.ndarray
    pairs: np.ndarray  # of words
    phrases: np.ndarray  # of five words
    characters: np.ndarray  # three in a row
    shapes: np.ndarray  # the same, but with one sign for all capitals, one for all small letters and one for all digits

    @classmethod
    def of(cls, text: str) -> "Features":
        """Of a text whose words are parted by single spaces."""
        text = text[:_MOST_CHARACTERS]
        public = without_private(text).casefold()
        words = np.array([zlib.crc32(word.encode()) for word in _WORD.findall(public)], dtype=np.uint32)
        characters = _hashed_runs(_code_points(f" {public} "), 3)
        shapes = _hashed_runs(_code_points("".join(map(_shape, f" {text} "))), 3)
        return cls(words, _hashed_runs(words, 2), _hashed_runs(words, _PHRASE_WORDS), characters, shapes)


class Counts(NamedTuple):
    """For each kind of feature, the sorted hashes of the common ones and the number of texts that hold each."""

    texts: int
    hashes: dict[str, np.ndarray]
    holders: dict[str, np.ndarray]

    @classmethod
    def of(cls, texts: Sequence[str], prepare: Callable[[str], str]) -> "Counts":
        """Count a sample of the texts, each as `prepare` gives it."""
        if not texts:
            raise ValueError("There are no training texts to count.")
        sample = random.Random(0).sample(range(len(texts)), min(len(texts), _MOST_TEXTS))
        features = [Features.of(prepare(texts[index])) for index in sample]
        hashes, holders = {}, {}
        for kind, of_each_text in zip(Features._fields, zip(*features, strict=True), strict=True):
            found, counts = np.unique(np.concatenate([np.unique(own) for own in of_each_text]), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_FEATURES]
            kept = np.sort(commonest[counts[commonest] >= _FEWEST_TEXTS])
            hashes[kind], holders[kind] = found[kept], counts[kept].astype(np.uint16)
        return cls(len(sample), hashes, holders)

    @classmethod
    def load(cls, path: Path) -> "Counts":
        """Open what `save` wrote."""
        saved = load_file(path)
        hashes = {kind: saved[f"{kind}.hashes"] for kind in Features._fields}
        holders = {kind: saved[f"{kind}.holders"] for kind in Features._fields}
        return cls(int(saved["texts"][0]), hashes, holders)

    def save(self, path: Path) -> None:
        """Write one safetensors file."""
        hashes = {f"{kind}.hashes": values for kind, values in self.hashes.items()}
        holders = {f"{kind}.holders": values for kind, values in self.holders.items()}
        save_file({"texts": np.array([self.texts])} | hashes | holders, path)

    def others(self, kind: str, features: Features) -> np.ndarray:
        """How many other texts hold each feature of this kind.

        The text may have been among the counted ones, so one is taken off, and no text can vouch for itself.
        """
        known, wanted = self.hashes[kind], getattr(features, kind)
        if not len(known):
            return np.zeros(len(wanted))
        places = known.searchsorted(wanted).clip(max=len(known) - 1)
        return np.where(known[places] == wanted, self.holders[kind][places] - 1.0, 0.0)

    def surprise(self, kind: str, features: Features) -> float:
        """The mean, over a text's features of this kind, of minus the log of the share of texts that hold each."""
        others = self.others(kind, features)
        return float(np.log(self.texts / (others + 1)).mean()) if len(others) else 0.0


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


def _hashed_runs(values: np.ndarray, length: int) -> np.ndarray:
    """A hash of each run of this many values. The products wrap around."""
    count = max(len(values) - length + 1, 0)
    hashes = np.zeros(count, dtype=np.uint32)
    for offset in range(length):
        hashes = hashes * _HASH_BASE + values[offset : offset + count]
    return hashes


@cache
def _shape(character: str) -> str:
    """An ASCII mark stands for itself. Other characters stand for their category, and for whether they are ASCII."""
    if character.isascii() and not character.isalnum():
        return character
    category = zlib.crc32(unicodedata.category(character).encode()) % 4096
    return chr(0x1000 + 2 * category + character.isascii())
