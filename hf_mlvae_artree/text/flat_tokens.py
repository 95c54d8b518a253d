"""Tokenize many texts into flat NumPy arrays, with `tokenizers` alone."""

import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, filterfalse, pairwise
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from .limits import check_text, naming_panics

Span = tuple[int, int]  # where something starts and stops in a text

_MOST_BYTES = 2**25  # of a cache, which then holds some 150,000 chunks
_ENTRY_BYTES = 160  # what Python needs for each chunk in a cache, beside its content
_JOINED = 256  # chunks that the tokenizer gets as one text, since a call costs more than a word
_INTEGER_BYTES = 8
_NO_LIMIT = 2**62  # transformers writes a larger number for "no limit", which no array holds
_TATWEEL = "\u0640"  # stretches an Arabic letter


class ChunkCache:
    """The bytes that a function gives for each of some chunks. Most chunks recur, so they are kept between calls."""

    def __init__(self, compute: Callable[[list[str]], Iterator[bytes]]) -> None:
        self.compute = compute
        self.kept: dict[str, bytes] = {}
        self.size = 0

    def lookup_for(self, rows: list[list[str]]) -> Callable[[str], bytes]:
        """Return a look-up that knows all these chunks."""
        kept = self.kept
        new = list(dict.fromkeys(filterfalse(kept.__contains__, chain.from_iterable(rows))))
        if new:
            computed = list(self.compute(new))
            kept.update(zip(new, computed, strict=True))
            self.size += _ENTRY_BYTES * len(new) + sum(map(len, new)) + sum(map(len, computed))
            if self.size > _MOST_BYTES:
                self.kept, self.size = {}, 0  # replaced and not cleared, since a thread may be using it
        return kept.__getitem__


class FlatTokenizer:
    """Gives the tokens that the tokenizer gives, without the special ones, and truncates texts where it would.

    If no token reaches across a space, each chunk between two spaces is tokenized once, and then looked up.
    """

    def __init__(self, tokenizer: Tokenizer, settings: Mapping[str, Any]) -> None:
        """`settings` are those of tokenizer_config.json."""
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.size = tokenizer.get_vocab_size()
        self.limit = min(settings.get("model_max_length", _NO_LIMIT), _NO_LIMIT)
        self.room = self.limit - tokenizer.num_special_tokens_to_add(is_pair=False)
        # A token that the user has added, such as "not bad", may reach across a space.
        has_added = not all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        self.by_chunks = settings.get("splits_at_spaces", False) and not has_added
        self._tokenizer = tokenizer
        self._ids = ChunkCache(self._ids_of)
        self._offsets = ChunkCache(self._offsets_of)

    @classmethod
    def of(cls, tokenizer: Any) -> "FlatTokenizer":
        """Make one from a copy of a transformers tokenizer."""
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        current = {name: getattr(tokenizer, name) for name in ("model_max_length", "split_special_tokens")}
        return cls(backend, tokenizer.init_kwargs | current)

    def __call__(self, texts: list[str]) -> "FlatTokens":
        """Tokenize the texts."""
        chunks = self._chunks(texts)
        ids_of = self._ids.lookup_for(chunks)
        rows = [b"".join(map(ids_of, row)) for row in chunks]
        most = _INTEGER_BYTES * self.room
        truncated = [len(row) > most for row in rows]
        if any(truncated):
            rows = [row[:most] for row in rows]
        return FlatTokens(self, texts, rows, truncated)

    def offsets(self, texts: list[str]) -> np.ndarray:
        """(tokens, 2): where each token starts and stops in its text."""
        rows = self._chunks(texts)
        chunks = list(chain.from_iterable(rows))
        packed = list(map(self._offsets.lookup_for(rows), chunks))
        in_chunk = np.frombuffer(b"".join(packed), np.int64).reshape(-1, 2)

        # Each of these is (chunks,).
        tokens = np.fromiter(map(len, packed), int) // (2 * _INTEGER_BYTES)
        characters = np.fromiter(map(len, chunks), int) + 1  # with the space after it
        text = np.arange(len(texts)).repeat(list(map(len, rows)))
        first_of_text = np.searchsorted(text, text)
        tokens_before = tokens.cumsum() - tokens
        characters_before = characters.cumsum() - characters
        start_in_text = characters_before - characters_before[first_of_text]

        offsets = in_chunk + start_in_text.repeat(tokens)[:, None]
        place_in_text = np.arange(len(offsets)) - tokens_before[first_of_text].repeat(tokens)
        return offsets[place_in_text < self.room]

    def _chunks(self, texts: list[str]) -> list[list[str]]:
        return [text.split(" ") if self.by_chunks else [text] for text in map(check_text, texts)]

    def _ids_of(self, chunks: list[str]) -> Iterator[bytes]:
        for encoding, _, edges in self._encodings(chunks):
            ids = array("q", encoding.ids).tobytes()
            yield from [ids[_INTEGER_BYTES * first : _INTEGER_BYTES * stop] for first, stop in pairwise(edges)]

    def _offsets_of(self, chunks: list[str]) -> Iterator[bytes]:
        for encoding, starts, edges in self._encodings(chunks):
            offsets = encoding.offsets
            for start, (first, stop) in zip(starts, pairwise(edges), strict=True):
                yield array("q", [place - start for span in offsets[first:stop] for place in span]).tobytes()

    def _encodings(self, chunks: list[str]) -> Iterator[tuple[Encoding, list[int], list[int]]]:
        """For some chunks at a time: their tokens, each one's first character, and the edges of each one's tokens."""
        step = _JOINED if self.by_chunks else 1
        for first in range(0, len(chunks), step):
            some = chunks[first : first + step]
            with naming_panics():
                encoding = self._tokenizer.encode(" ".join(some), add_special_tokens=False)
            later_starts = list(accumulate(len(chunk) + 1 for chunk in some[:-1]))
            offsets = encoding.offsets if later_starts else []
            inner_edges = [bisect_left(offsets, (start,)) for start in later_starts]
            yield encoding, [0, *later_starts], [0, *inner_edges, len(encoding)]


class FlatTokens:
    """The tokens of some texts, end to end: their `ids`, each one's `text`, and the `edges` between texts."""

    def __init__(self, tokenizer: FlatTokenizer, texts: list[str], rows: list[bytes], truncated: list[bool]) -> None:
        counts = [len(row) // _INTEGER_BYTES for row in rows]
        self.texts = texts
        self.truncated = np.array(truncated, bool)
        self.ids = np.frombuffer(b"".join(rows), np.int64)
        self.text = np.arange(len(texts)).repeat(counts)
        self.edges = np.array([0, *accumulate(counts)])
        self._tokenizer = tokenizer

    def rows(self) -> list[list[int]]:
        """Return each text's ids."""
        ids = self.ids.tolist()
        return [ids[start:stop] for start, stop in pairwise(self.edges.tolist())]

    def spelled(self, firsts: np.ndarray, lasts: np.ndarray, silent: int) -> tuple[list[str], list[Span]]:
        """Return the words that run from these tokens to those, as they were typed, and their `typed_spans`."""
        offsets = self._tokenizer.offsets(self.texts)
        token_spans = list(zip(offsets[firsts, 0].tolist(), offsets[lasts, 1].tolist(), strict=True))
        is_silent = (self.ids[firsts] == silent).tolist()
        edges = firsts.searchsorted(self.edges).tolist()
        words: list[str] = []
        spans: list[Span] = []
        for text, (first, stop) in zip(self.texts, pairwise(edges), strict=True):
            own = token_spans[first:stop]
            are_exact = self._tokenizer.by_chunks and text.isascii() and not any(is_silent[first:stop])
            if not are_exact:
                own = typed_spans(text, own, is_silent[first:stop])
            words += [text[start:end] for start, end in own]
            spans += own
        return words, spans


def typed_spans(text: str, token_spans: Sequence[Span], is_silent: Sequence[bool]) -> list[Span]:
    """Turn the spans of each word's tokens into those of the words as they were typed. No two of these overlap.

    A word loses a space that its token begins with, and gains the accents and tatweels at its end that the tokenizer
    dropped or gave to the next word. An ignored phrase is read as a silent token at its last character, so a silent
    word reaches back to the word before it.
    """
    spans = []
    taken = 0  # where the word before stops
    for word, (start, stop) in enumerate(token_spans):
        start = taken if is_silent[word] else max(start, taken)
        stop = max(stop, start)
        # The next word keeps at least one character.
        limit = token_spans[word + 1][1] - 1 if word + 1 < len(token_spans) else len(text)
        while stop < limit and (text[stop] == _TATWEEL or unicodedata.category(text[stop]).startswith("M")):
            stop += 1
        spans.append((stop - len(text[start:stop].lstrip()), stop))
        taken = stop
    return spans
