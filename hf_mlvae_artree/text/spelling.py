"""The character n-grams of many tokens at once, as hashes."""

import re
import unicodedata

import numpy as np

from ..configuration.token_kinds import UNSPACED_LETTER
from .word_pieces import CONTINUES

_LONGEST = 5
_ACCENTS = re.compile("[\u0300-\u036f]")


def without_accents(text: str) -> str:
    """The text in decomposed form, without the accents of Latin, Greek and Cyrillic letters."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def character_grams(tokens: list[str], longest: int = _LONGEST) -> tuple[np.ndarray, np.ndarray]:
    """For each n-gram of each word or ##piece, the token's index and the n-gram's hash.

    A word stands between spaces, and has its n-grams of two characters and more, with its accents and without. In a
    script without spaces, single characters count too.
    """
    spellings, owners, shortest = [], [], []
    for owner, token in enumerate(tokens):
        stem = token.removeprefix(CONTINUES) or token
        is_unspaced = not stem.isascii() and UNSPACED_LETTER.match(stem) is not None
        if is_unspaced or not stem:
            spelling = stem
        elif stem == token:
            spelling = f" {stem} "
        else:
            spelling = f"{stem} "
        for version in {spelling, without_accents(spelling)}:
            spellings.append(version)
            owners.append(owner)
            shortest.append(1 if is_unspaced else 2)
    lengths = np.array(list(map(len, spellings)), np.int64)
    codes = np.frombuffer("".join(spellings).encode("utf-32-le"), np.uint32).astype(np.uint64)
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # characters from each place to its token's end
    owner_of, least = np.repeat(owners, lengths), np.repeat(shortest, lengths)
    hashes, found = np.zeros_like(codes), []
    for size in range(1, longest + 1):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + np.roll(codes, 1 - size)
        is_gram = (least <= size) & (size <= room)
        found.append((owner_of[is_gram], hashes[is_gram]))
    owner_parts, hash_parts = zip(*found, strict=True)
    return np.concatenate(owner_parts), np.concatenate(hash_parts)
