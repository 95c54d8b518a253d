"""Tokenize many texts into flat NumPy arrays, with `tokenizers` alone."""

import unicodedata
from array import array
from collections.abc import Callable, Mapping
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .limits import check_text

_MOST_KEPT, _LONGEST_KEPT = 2**17, 40  # chunks, and characters in one. They bound the memory to a few dozen MB.
_WIDTH = 8  # bytes of an integer


class ChunkMemory(dict[str, bytes]):
    """The integers that a function gives for each chunk, packed. Most chunks recur, so they are kept between calls."""

    def __init__(self, find: Callable[[str], list[int]]) -> None:
        self.find = find

    def __missing__(self, chunk: str) -> bytes:
        found = array("q", self.find(chunk)).tobytes()
        if len(chunk) <= _LONGEST_KEPT:
            if len(self) >= _MOST_KEPT:
                self.clear()
            self[chunk] = found
        return found


class FlatTokenizer:
    """Gives the tokens that the tokenizer gives, without the special ones, and truncates texts where it would."""

    def __init__(self, tokenizer: Tokenizer, settings: Mapping[str, Any]) -> None:
        """`settings` are those of tokenizer_config.json."""
        limit = min(settings.get("model_max_length", 2**62), 2**62)
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.limit, self.room = limit, limit - tokenizer.num_special_tokens_to_add(is_pair=False)
        # A token that the user has added, such as "not bad", may reach across a space.
        has_added = not all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        self.by_chunks = settings.get("splits_at_spaces", False) and not has_added
        self._ids = ChunkMemory(lambda chunk: tokenizer.encode(chunk, add_special_tokens=False).ids)
        self._spans = ChunkMemory(lambda chunk: [*chain(*tokenizer.encode(chunk, add_special_tokens=False).offsets)])

    @classmethod
    def of(cls, tokenizer: Any) -> "FlatTokenizer":
        """From a copy of a transformers tokenizer."""
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        current = {name: getattr(tokenizer, name) for name in ("model_max_length", "split_special_tokens")}
        return cls(backend, tokenizer.init_kwargs | current)

    def __call__(self, texts: list[str]) -> "FlatTokens":
        """The texts' tokens."""
        ids_of, most = self._ids.__getitem__, _WIDTH * self.room
        rows = [b"".join(map(ids_of, self._chunks(check_text(text)))) for text in texts]
        truncated = [len(row) > most for row in rows]
        return FlatTokens(self, texts, [row[:most] for row in rows] if any(truncated) else rows, truncated)

    def offsets(self, texts: list[str]) -> np.ndarray:
        """(tokens, 2): where each token starts and stops in its text."""
        chunks = list(map(self._chunks, texts))
        spans = list(map(self._spans.__getitem__, chain.from_iterable(chunks)))
        sizes, lengths = (np.fromiter(map(len, parts), int) for parts in (spans, chain.from_iterable(chunks)))
        text, sizes = np.arange(len(texts)).repeat(list(map(len, chunks))), sizes // (2 * _WIDTH)
        starts, first = (lengths + 1).cumsum() - lengths - 1, np.searchsorted(text, text)
        offsets = (
            np.frombuffer(b"".join(spans), np.int64).reshape(-1, 2) + (starts - starts[first]).repeat(sizes)[:, None]
        )
        return offsets[np.arange(len(offsets)) - (sizes.cumsum() - sizes)[first].repeat(sizes) < self.room]

    def _chunks(self, text: str) -> list[str]:
        return text.split(" ") if self.by_chunks else [text]


class FlatTokens:
    """The tokens of some texts, end to end: their `ids`, each one's `text`, and which texts were `truncated`."""

    def __init__(self, tokenizer: FlatTokenizer, texts: list[str], rows: list[bytes], truncated: list[bool]) -> None:
        self._tokenizer, self.texts, self.truncated = tokenizer, texts, np.array(truncated, bool)
        self.ids, self._counts = np.frombuffer(b"".join(rows), np.int64), [len(row) // _WIDTH for row in rows]
        self.text = np.arange(len(texts)).repeat(self._counts)

    def rows(self) -> list[list[int]]:
        """Each text's ids."""
        ids = self.ids.tolist()
        return [ids[start:stop] for start, stop in pairwise(accumulate(self._counts, initial=0))]

    def spelled(self, firsts: np.ndarray, lasts: np.ndarray, silent: int) -> tuple[list[str], list[tuple[int, int]]]:
        """The words that run from these tokens to those, as they were typed, and where they start and stop.

        An ignored phrase becomes the `silent` token at its last character, so that word reaches back to the one before.
        """
        text, offsets = self.text[firsts], self._tokenizer.offsets(self.texts)
        texts = list(map(self.texts.__getitem__, text.tolist()))
        spans = list(zip(offsets[firsts, 0].tolist(), offsets[lasts, 1].tolist(), strict=True))
        words = [whole[start:stop] for whole, (start, stop) in zip(texts, spans, strict=True)]
        is_silent = self.ids[firsts] == silent
        is_plain = np.array([self._tokenizer.by_chunks and whole.isascii() for whole in self.texts], bool)
        for index in np.flatnonzero(is_silent | ~is_plain[text]).tolist():
            if is_silent[index]:
                has_before = index and text[index - 1] == text[index]
                spans[index] = (spans[index - 1][1] if has_before else 0, spans[index][1])
            words[index], spans[index] = typed_word(texts[index], *spans[index])
        return words, spans


def typed_word(text: str, start: int, stop: int) -> tuple[str, tuple[int, int]]:
    """Without a space that its token begins with, and with an accent that the tokenizer took off its end."""
    while stop < len(text) and (unicodedata.combining(text[stop]) or text[stop] == "\ufe0f"):
        stop += 1
    word = text[start:stop].lstrip()
    return word, (stop - len(word), stop)
