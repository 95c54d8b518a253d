"""A new classifier's tokenizer, and the embeddings that its tokens start from."""

import itertools
import logging
import unicodedata
from collections import Counter
from functools import lru_cache

import numpy as np
from scipy import sparse
from tokenizers import Tokenizer

from ...text import word_pieces
from ...text.word_pieces import CONTINUES, ENDINGS
from .tables import PackageTable, PretrainedVectors

logger = logging.getLogger(__name__)

_RANDOM_SCALE = 0.1  # of a token without a vector. A rare one keeps its start, which is then noise to learn by heart.
_PRETRAINED_WORDS = 20_000  # of a user's table that get a token by default
_WORD_STARTS = ("▁", "Ġ")  # as SentencePiece and byte-level BPE mark them


def new_tokenizer(
    counts: Counter[str], vectors: PretrainedVectors | None, known: int | None, learned: int
) -> Tokenizer:
    """With up to `known` tokens that have a vector, and up to `learned` more for the counted words."""
    tokens = [] if vectors is None else _known_tokens(counts, vectors, known)
    return word_pieces.word_piece_tokenizer([*tokens, *word_pieces.learn_tokens(counts, tokens, learned)])


def _known_tokens(counts: Counter[str], vectors: PretrainedVectors, most: int | None) -> list[str]:
    """With a vector to start from, a word is worth a token even if training meets it seldom or never."""
    if isinstance(vectors, PackageTable):
        words, default = vectors.words, len(vectors.words)
    else:
        words = [word_pieces.folded(word) for word in vectors.words if word.isalpha() and len(word) > 1]
        default = _PRETRAINED_WORDS
    most = default if most is None else most
    if most >= len(words):
        return words
    whole = set(words)
    seen = (word for word, _ in counts.most_common() if word in whole)
    return list(dict.fromkeys([*seen, *words]))[:most]


def new_embeddings(
    tokenizer: Tokenizer, width: int, vectors: PretrainedVectors | None, seed: int, taught: np.ndarray | None = None
) -> np.ndarray:
    """(tokens, width): the pretrained vectors, reduced to fit, and small random ones for the other tokens.

    The columns of `taught`, (tokens, some), which come from a teacher, take the last places.
    """
    words = meanings(tokenizer)
    embeddings = np.random.default_rng(seed).standard_normal((len(words), width), np.float32)
    embeddings *= _RANDOM_SCALE * width**-0.5
    spare = 0 if taught is None else taught.shape[1]
    if vectors is not None:
        found = {token: rows for token, rows in enumerate(vectors.rows(words)) if rows}
        if len(found) < 2:
            raise ValueError("The pretrained vectors have no words in common with the training texts.")
        known = principal_components(_means(vectors.table, list(found.values())), width - spare)
        embeddings[list(found), : known.shape[1]] = _like_new(known, width)
        logger.info(f"{len(found):,} of {len(words):,} tokens start from pretrained vectors.")
    if taught is not None and spare:
        embeddings[:, -spare:] = _like_new(taught, width)
    return embeddings


@lru_cache(maxsize=1)  # a run asks several times, and a large vocabulary takes a second
def spellings(tokenizer: Tokenizer) -> list[str]:
    """The word or ##piece that each token stands for, in lower case. It is empty for the special ones."""
    vocabulary = tokenizer.get_vocab()
    special = {token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special}
    marks_pieces = getattr(tokenizer.model, "continuing_subword_prefix", None) == CONTINUES
    found = [""] * (max(vocabulary.values()) + 1)
    for token, token_id in vocabulary.items():
        if token in special:
            continue
        if not marks_pieces:
            token = token[1:] if token.startswith(_WORD_STARTS) else CONTINUES + token
        found[token_id] = token.strip().lower()
    return found


def meanings(tokenizer: Tokenizer) -> list[str]:
    """The same, with the word that a contraction's ending stands for."""
    endings = {CONTINUES + ending: word for ending, word in ENDINGS.items()}
    return [endings.get(token, token) for token in spellings(tokenizer)]


def word_places(tokenizer: Tokenizer) -> np.ndarray:
    """Each token's place from 1 among those of several characters, which a vocabulary lists the commonest first.

    The others get 0, since single characters are listed by their code points.
    """
    is_word = np.array([len(token.removeprefix(CONTINUES)) > 1 for token in spellings(tokenizer)])
    return np.where(is_word, is_word.cumsum(), 0)


def as_text(spelling: str) -> str:
    """As another model's tokenizer would meet it."""
    return unicodedata.normalize("NFC", spelling.removeprefix(CONTINUES))


def principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """Centre the vectors, and reduce them by PCA if they are wider than `width`."""
    vectors = vectors - vectors.mean(0)
    if vectors.shape[1] <= width:
        return vectors
    return vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, vectors.shape[1] - width :]


def _means(table: np.ndarray, rows: list[list[int]]) -> np.ndarray:
    lengths = np.array(list(map(len, rows)))
    columns, starts = list(itertools.chain.from_iterable(rows)), np.append(0, lengths.cumsum())
    weights = (1 / lengths).astype(np.float32).repeat(lengths)
    return sparse.csr_array((weights, columns, starts), shape=(len(rows), len(table))) @ table


def _like_new(vectors: np.ndarray, width: int) -> np.ndarray:
    """Scale them to the size of new embeddings of that width, so that one learning rate suits both."""
    return vectors / np.sqrt(width * np.square(vectors).mean())
