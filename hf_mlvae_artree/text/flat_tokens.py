"""Tokenize many texts into flat NumPy arrays, with `tokenizers` alone."""

import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, chain, filterfalse, pairwise
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from .limits import check_text

_MOST_BYTES, _ENTRY_BYTES = 2**25, 160  # of a memory, and what Python needs for each chunk in it
_JOINED = 256  # chunks that the tokenizer gets as one text, since a call costs more than a word
_WIDTH = 8  # bytes of an integer


class ChunkMemory:
    """The bytes that a function gives for each of some chunks. Most chunks recur, so they are kept between calls."""

    def __init__(self, find: Callable[[list[str]], Iterator[bytes]]) -> None:
        self.find, self.kept, self.size = find, dict[str, bytes](), 0

    def holding(self, rows: list[list[str]]) -> Callable[[str], bytes]:
        """A look-up for all these chunks. A full memory is replaced, not cleared, since a thread may be using it."""
        kept = self.kept
        if new := list(dict.fromkeys(filterfalse(kept.__contains__, chain.from_iterable(rows)))):
            kept.update(zip(new, found := list(self.find(new)), strict=True))
            self.size += _ENTRY_BYTES * len(new) + sum(map(len, new)) + sum(map(len, found))
            if self.size > _MOST_BYTES:
                self.kept, self.size = {}, 0
        return kept.__getitem__


class FlatTokenizer:
    """Gives the tokens that the tokenizer gives, without the special ones, and truncates texts where it would."""

    def __init__(self, tokenizer: Tokenizer, settings: Mapping[str, Any]) -> None:
        """`settings` are those of tokenizer_config.json."""
        limit = min(settings.get("model_max_length", 2**62), 2**62)
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.size = tokenizer.get_vocab_size()
        self.limit, self.room = limit, limit - tokenizer.num_special_tokens_to_add(is_pair=False)
        # A token that the user has added, such as "not bad", may reach across a space.
        has_added = not all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        self.by_chunks = settings.get("splits_at_spaces", False) and not has_added
        self._tokenizer, self._ids, self._spans = tokenizer, ChunkMemory(self._find_ids), ChunkMemory(self._find_spans)

    @classmethod
    def of(cls, tokenizer: Any) -> "FlatTokenizer":
        """From a copy of a transformers tokenizer."""
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        current = {name: getattr(tokenizer, name) for name in ("model_max_length", "split_special_tokens")}
        return cls(backend, tokenizer.init_kwargs | current)

    def __call__(self, texts: list[str]) -> "FlatTokens":
        """The texts' tokens."""
        ids_of, most = self._ids.holding(chunks := self._chunks(texts)), _WIDTH * self.room
        rows = [b"".join(map(ids_of, row)) for row in chunks]
        truncated = [len(row) > most for row in rows]
        return FlatTokens(self, texts, [row[:most] for row in rows] if any(truncated) else rows, truncated)

    def offsets(self, texts: list[str]) -> np.ndarray:
        """(tokens, 2): where each token starts and stops in its text."""
        chunks = self._chunks(texts)
        spans = list(map(self._spans.holding(chunks), chain.from_iterable(chunks)))
        sizes, lengths = (np.fromiter(map(len, parts), int) for parts in (spans, chain.from_iterable(chunks)))
        text, sizes = np.arange(len(texts)).repeat(list(map(len, chunks))), sizes // (2 * _WIDTH)
        starts, first = (lengths + 1).cumsum() - lengths - 1, np.searchsorted(text, text)
        offsets = (
            np.frombuffer(b"".join(spans), np.int64).reshape(-1, 2) + (starts - starts[first]).repeat(sizes)[:, None]
        )
        return offsets[np.arange(len(offsets)) - (sizes.cumsum() - sizes)[first].repeat(sizes) < self.room]

    def _chunks(self, texts: list[str]) -> list[list[str]]:
        return [text.split(" ") if self.by_chunks else [text] for text in map(check_text, texts)]

    def _find_ids(self, chunks: list[str]) -> Iterator[bytes]:
        for encoding, _, edges in self._encodings(chunks):
            ids = array("q", encoding.ids).tobytes()
            yield from [ids[_WIDTH * first : _WIDTH * stop] for first, stop in pairwise(edges)]

    def _find_spans(self, chunks: list[str]) -> Iterator[bytes]:
        for encoding, starts, edges in self._encodings(chunks):
            offsets = encoding.offsets
            for start, (first, stop) in zip(starts, pairwise(edges), strict=True):
                yield array("q", [place - start for span in offsets[first:stop] for place in span]).tobytes()

    def _encodings(self, chunks: list[str]) -> Iterator[tuple[Encoding, list[int], list[int]]]:
        """For some chunks at a time: their tokens, each one's first character, and the edges of each one's tokens."""
        step = _JOINED if self.by_chunks else 1
        for at in range(0, len(chunks), step):
            encoding = self._tokenizer.encode(" ".join(some := chunks[at : at + step]), add_special_tokens=False)
            starts, offsets = [*accumulate(len(chunk) + 1 for chunk in some[:-1])], encoding.offsets if some[1:] else []
            yield encoding, [0, *starts], [0, *[bisect_left(offsets, (start,)) for start in starts], len(encoding)]


class FlatTokens:
    """The tokens of some texts, end to end: their `ids`, each one's `text`, and the `edges` between texts."""

    def __init__(self, tokenizer: FlatTokenizer, texts: list[str], rows: list[bytes], truncated: list[bool]) -> None:
        self._tokenizer, self.texts, self.truncated = tokenizer, texts, np.array(truncated, bool)
        self.ids, counts = np.frombuffer(b"".join(rows), np.int64), [len(row) // _WIDTH for row in rows]
        self.text, self.edges = np.arange(len(texts)).repeat(counts), np.array([0, *accumulate(counts)])

    def rows(self) -> list[list[int]]:
        """Each text's ids."""
        ids = self.ids.tolist()
        return [ids[start:stop] for start, stop in pairwise(self.edges.tolist())]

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
