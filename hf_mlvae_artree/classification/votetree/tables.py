"""Tables of pretrained vectors: the package's own two, and GloVe or word2vec text files."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors.numpy import load_file
from tokenizers import models

from ...configuration.token_kinds import UNSPACED_LETTER
from ...data.files import open_text
from ...starters import ENGLISH_TABLE, MULTILINGUAL_TABLE
from ...text.spelling import character_grams, without_accents
from ...text.word_pieces import CONTINUES, UNKNOWN, folded

_FILE_ENDINGS = (".txt", ".vec", ".gz", ".bin", ".zip")
_MOST_TABLE_TOKENS = 30_000  # of the multilingual table for one model, which is then as large as an English one
_LEAST_SCRIPT_SHARE = 0.03  # of the letters, below which a script is that of stray names and quotations
_LONGEST_COMPARED_GRAM = 4  # characters, when the table's tokens are compared with the texts' words
_MOST_WORDS = 1_000_000  # of a file, which lists the commonest words first


class PretrainedVectors(Protocol):
    """A source of pretrained vectors. It is asked in the classifier's spelling: see `word_pieces.folded`."""

    words: list[str]  # those that it knows whole, commonest first
    table: np.ndarray

    def rows(self, words: list[str]) -> list[list[int]]:
        """For each word or ##piece, the rows of `table` to average. None at all if it is unknown."""


class PackageTable:
    """Some tokens of a table that comes with the package. A word that it lacks gets the mean of its pieces."""

    def __init__(self, folder: Path, choose: Callable[[list[str]], Sequence[int]] | None = None) -> None:
        tokens = _tokens(folder)
        chosen = list(range(len(tokens)) if choose is None else choose(tokens))
        self.table = load_file(folder / "vectors.safetensors")["vectors"][chosen].astype(np.float32)
        self.index = {tokens[row]: place for place, row in enumerate(chosen)}
        # Where a script has no spaces, a word may stand anywhere in a run of letters.
        self.index |= {CONTINUES + word: row for word, row in self.index.items() if UNSPACED_LETTER.match(word)}
        self.words = list(self.index)

    def rows(self, words: list[str]) -> list[list[int]]:
        split = models.WordPiece(self.index | {UNKNOWN: len(self.table)}, unk_token=UNKNOWN).tokenize

        def pieces(word: str) -> list[int]:
            plain = unicodedata.normalize("NFC", without_accents(word))
            if plain in self.index:
                return [self.index[plain]]
            return [token.id for token in split(word.removeprefix(CONTINUES)) if token.value != UNKNOWN]

        return [[self.index[word]] if word in self.index else pieces(word) for word in words]


class VectorFile:
    """A word and its numbers on each line. word2vec's first line, which gives the counts, is passed over."""

    def __init__(self, path: Path) -> None:
        self.index: dict[str, int] = {}
        vectors: list[np.ndarray] = []
        with open_text(path) as lines:
            for number, line in enumerate(itertools.islice(lines, _MOST_WORDS), 1):
                fields = line.rstrip().replace("\t", " ").split(" ")
                if fields == [""] or (number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))):
                    continue
                width = len(vectors[0]) if vectors else len(fields) - 1
                try:  # a few of GloVe's words hold spaces, so the numbers are counted from the end
                    vector = np.array(fields[1:][-width:], dtype=np.float32).reshape(max(width, 1))
                except ValueError:
                    raise ValueError(f"{path}, line {number}: expected a word and then its numbers.") from None
                word = folded(" ".join(fields[:-width]))
                if word not in self.index:
                    self.index[word] = len(vectors)
                    vectors.append(vector)
        if not vectors:
            raise ValueError(f"{path} holds no word vectors.")
        self.words, self.table = list(self.index), np.stack(vectors)

    def rows(self, words: list[str]) -> list[list[int]]:
        return [[self.index[word]] if word in self.index else [] for word in words]


def is_vector_file(source: str) -> bool:
    """Whether --embeddings names a file, and not a model's folder or Hub id."""
    return Path(source).is_file() or Path(source).suffix.lower() in _FILE_ENDINGS


def is_english(counts: Counter[str]) -> bool:
    """Whether most letters of the longer words belong to English words."""
    known = set(_tokens(ENGLISH_TABLE))
    letters = Counter[bool]()
    for word, count in counts.items():
        if word[0].isalpha() and (len(word) > 3 or not word.isascii()):
            letters[word.isascii() and word.partition("'")[0] in known] += count * len(word)
    return letters[True] >= letters[False]


def package_table(counts: Counter[str]) -> PackageTable:
    """The English table, or the tokens of the multilingual one that are spelled most like these words."""
    if is_english(counts):
        return PackageTable(ENGLISH_TABLE)
    scripts = Counter[str]()
    for word, count in counts.items():
        scripts[_script(word[0])] += count * len(word)
    least = _LEAST_SCRIPT_SHARE * scripts.total()
    common = {script for script, count in scripts.items() if count > least} | {""}

    def choose(tokens: list[str]) -> list[int]:
        rows = [row for row, token in enumerate(tokens) if _script(token[-1]) in common or token in counts]
        owners, grams = character_grams([tokens[row] for row in rows], _LONGEST_COMPARED_GRAM)
        is_seen = np.isin(grams, np.unique(character_grams(list(counts), _LONGEST_COMPARED_GRAM)[1]))
        likeness = np.bincount(owners, is_seen, len(rows)) / np.bincount(owners, minlength=len(rows)).clip(min=1)
        is_one_letter = np.array([len(tokens[row].removeprefix(CONTINUES)) == 1 for row in rows])
        likeness[is_one_letter] += 1  # so that every word can be spelled
        return [rows[place] for place in np.sort(np.argsort(-likeness, kind="stable")[:_MOST_TABLE_TOKENS])]

    return PackageTable(MULTILINGUAL_TABLE, choose)


def polarities(tokens: list[str]) -> np.ndarray:
    """How positive each English token is, which is the first column of the English table."""
    column = load_file(ENGLISH_TABLE / "vectors.safetensors")["vectors"][:, 0].tolist()
    known = dict(zip(_tokens(ENGLISH_TABLE), column, strict=True))
    return np.array([known.get(token, 0) for token in tokens], np.float32)


def _tokens(folder: Path) -> list[str]:
    return (folder / "tokens.txt").read_text(encoding="utf-8").split()


@cache
def _script(character: str) -> str:
    """Such as "LATIN" or "CJK", and nothing for digits, marks and emoji."""
    is_letter = unicodedata.category(character)[0] in "LM"
    return unicodedata.name(character, "").partition(" ")[0] if is_letter else ""
