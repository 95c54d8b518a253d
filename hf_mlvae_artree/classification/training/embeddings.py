"""Start AR-Tree's embeddings from one of the package's tables, a GloVe or word2vec text file, or a Hub model."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import models
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ...configuration.token_kinds import UNSPACED
from ...data.files import open_text
from ...starters import ENGLISH_TABLE, MULTILINGUAL_TABLE
from ...text.spelling import character_grams, without_accents
from ...text.word_pieces import CONTINUES, ENDINGS, UNKNOWN, folded

_FILE_ENDINGS = (".txt", ".vec", ".gz", ".bin", ".zip")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_MOST_TABLE_TOKENS, _LEAST_SCRIPT_SHARE = 30_000, 0.03  # of the multilingual table, for one model
_MOST_WORDS = 1_000_000  # such files list the commonest words first


class PretrainedVectors(Protocol):
    """A source of pretrained vectors. It is asked in the classifier's spelling: see `word_pieces.folded`."""

    words: list[str]  # those that it knows whole, commonest first
    table: Tensor

    def rows(self, words: list[str]) -> list[list[int]]:
        """For each word or ##piece, the rows of `table` to average. None at all if it is unknown."""


class PackageTable:
    """Some tokens of a table that comes with the package. A word that it lacks gets the mean of its pieces."""

    def __init__(self, folder: Path, choose: Callable[[list[str]], Sequence[int]] | None = None) -> None:
        tokens = (folder / "tokens.txt").read_text(encoding="utf-8").split()
        chosen = list(range(len(tokens)) if choose is None else choose(tokens))
        self.words = [tokens[row] for row in chosen]
        self.table = load_file(folder / "vectors.safetensors")["vectors"][chosen].float()
        self.index = {word: row for row, word in enumerate(self.words)}
        # Where a script has no spaces, a word may stand anywhere in a run of letters.
        self.index |= {CONTINUES + word: row for word, row in self.index.items() if _UNSPACED.match(word)}
        self.words = list(self.index)

    def rows(self, words: list[str]) -> list[list[int]]:
        split = models.WordPiece(self.index | {UNKNOWN: len(self.table)}, unk_token=UNKNOWN).tokenize

        def pieces(word: str) -> list[int]:
            plain = unicodedata.normalize("NFC", without_accents(word))
            if plain in self.index:
                return [self.index[plain]]
            return [token.id for token in split(word.removeprefix(CONTINUES)) if token.value != UNKNOWN]

        return [[self.index[word]] if word in self.index else pieces(word) for word in words]


def is_english(counts: Counter[str]) -> bool:
    """Whether most letters of the longer words belong to English words."""
    known = set((ENGLISH_TABLE / "tokens.txt").read_text(encoding="utf-8").split())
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
    common = {script for script, count in scripts.items() if count > _LEAST_SCRIPT_SHARE * scripts.total()} | {""}

    def choose(tokens: list[str]) -> list[int]:
        rows = [row for row, token in enumerate(tokens) if _script(token[-1]) in common or token in counts]
        owners, grams = character_grams([tokens[row] for row in rows], 4)
        is_seen = np.isin(grams, np.unique(character_grams(list(counts), 4)[1]))
        likeness = np.bincount(owners, is_seen, len(rows)) / np.bincount(owners, minlength=len(rows)).clip(min=1)
        likeness += [len(tokens[row].removeprefix(CONTINUES)) == 1 for row in rows]
        return [rows[place] for place in np.sort(np.argsort(-likeness, kind="stable")[:_MOST_TABLE_TOKENS])]

    return PackageTable(MULTILINGUAL_TABLE, choose)


@cache
def _script(character: str) -> str:
    """Such as "LATIN" or "CJK", and nothing for digits, marks and emoji."""
    is_letter = unicodedata.category(character)[0] in "LM"
    return unicodedata.name(character, "").partition(" ")[0] if is_letter else ""


def polarities(tokens: list[str]) -> np.ndarray:
    """How positive each English token is, which is the first column of the English table."""
    english = PackageTable(ENGLISH_TABLE)
    return np.append(english.table[:, 0].numpy(), 0)[[english.index.get(token, -1) for token in tokens]]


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
                if self.index.setdefault(folded(" ".join(fields[:-width])), len(vectors)) == len(vectors):
                    vectors.append(vector)
        if not vectors:
            raise ValueError(f"{path} holds no word vectors.")
        self.words, self.table = list(self.index), torch.from_numpy(np.stack(vectors))

    def rows(self, words: list[str]) -> list[list[int]]:
        return [[self.index[word]] if word in self.index else [] for word in words]


class ModelTable:
    """The input embeddings of a transformers model. A word that its tokenizer splits gets the mean of the pieces."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        self.table = model.get_input_embeddings().weight.detach().float().cpu()
        spellings = [text.strip() for text in self.tokenizer.batch_decode([[i] for i in range(len(self.tokenizer))])]
        self.words = [word for word, ids in zip(spellings, self._pieces(spellings), strict=True) if len(ids) == 1]
        # A word that the model knows only with a capital or an accent is looked up that way.
        self._spellings = {folded(word): word for word in reversed(self.words)} | {word: word for word in self.words}

    def rows(self, words: list[str]) -> list[list[int]]:
        vocabulary = self.tokenizer.get_vocab()
        found = self._pieces([self._spellings.get(word) or as_text(word) for word in words])
        pieces = [[vocabulary[word]] if word.startswith(CONTINUES) and word in vocabulary else [] for word in words]
        return [piece or ids for piece, ids in zip(pieces, found, strict=True)]

    def _pieces(self, words: list[str]) -> list[list[int]]:
        pieces = self.tokenizer([f" {word}" if word else "" for word in words], add_special_tokens=False)["input_ids"]
        return [[] if self.tokenizer.unk_token_id in ids else ids for ids in pieces]


def load_word_vectors(source: str) -> PretrainedVectors:
    """Read a file, or else a model's folder or Hub id."""
    path = Path(source)
    if path.is_file() or path.suffix.lower() in _FILE_ENDINGS:
        return VectorFile(path)
    return ModelTable(AutoModel.from_pretrained(source, use_safetensors=True), AutoTokenizer.from_pretrained(source))


def spellings(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """The word or ##piece that each token stands for, which is empty for the special ones."""
    tokens, special = [""] * len(tokenizer), set(tokenizer.all_special_tokens)
    for token, token_id in tokenizer.get_vocab().items():
        tokens[token_id] = "" if token in special else token.strip()
    return tokens


def meanings(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """The same, with the word that a contraction's ending stands for."""
    endings = {CONTINUES + ending: word for ending, word in ENDINGS.items()}
    return [endings.get(token, token) for token in spellings(tokenizer)]


def as_text(spelling: str) -> str:
    """As another model's tokenizer would meet it."""
    return unicodedata.normalize("NFC", spelling.removeprefix(CONTINUES))


def principal_components(vectors: Tensor, width: int) -> Tensor:
    """Centre the vectors, and reduce them by PCA if they are wider than `width`."""
    vectors = vectors - vectors.mean(0)
    if vectors.shape[1] <= width:
        return vectors
    return vectors @ torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]


def like_new(vectors: Tensor, width: int) -> Tensor:
    """Scale them to the size of new embeddings of that width, so one learning rate suits both."""
    return vectors / vectors.square().mean().sqrt() * width**-0.5


def fill_embeddings(
    weight: Tensor, tokenizer: PreTrainedTokenizerBase, vectors: PretrainedVectors, spare: int = 0
) -> int:
    """Overwrite the rows of the tokens that `vectors` knows, but for the last `spare` columns. Returns their number."""
    found = {index: rows for index, rows in enumerate(vectors.rows(meanings(tokenizer))) if rows}
    if len(found) < 2:
        raise ValueError("The pretrained vectors have no words in common with the training texts.")
    starts = torch.tensor([0, *itertools.accumulate(map(len, found.values()))][:-1])
    rows = torch.tensor(list(itertools.chain.from_iterable(found.values())))
    known = torch.nn.functional.embedding_bag(rows, vectors.table, starts)
    known = principal_components(known, weight.shape[1] - spare)
    with torch.no_grad():
        weight[list(found), : known.shape[1]] = like_new(known, weight.shape[1])
    return len(found)
