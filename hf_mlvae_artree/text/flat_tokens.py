"""Tokenize many texts into flat NumPy arrays, with `tokenizers` alone."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .limits import check_text


class FlatTokenizer:
    """Gives the tokens that the tokenizer gives, without the special ones, and truncates texts where it would."""

    def __init__(self, tokenizer: Tokenizer, settings: Mapping[str, Any]) -> None:
        """`settings` are those of tokenizer_config.json."""
        limit = min(settings.get("model_max_length", 2**62), 2**62)
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer, self.limit = tokenizer, limit
        self.room = limit - tokenizer.num_special_tokens_to_add(is_pair=False)
        # A token that the user has added, such as "not bad", may reach across a space.
        has_added = not all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        self.by_chunks = settings.get("splits_at_spaces", False) and not has_added

    @classmethod
    def of(cls, tokenizer: Any) -> "FlatTokenizer":
        """From a copy of a transformers tokenizer."""
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        current = {name: getattr(tokenizer, name) for name in ("model_max_length", "split_special_tokens")}
        return cls(backend, tokenizer.init_kwargs | current)

    def __call__(self, texts: list[str], offsets: bool = False) -> "FlatTokens":
        """Most chunks between spaces recur, so each different one is tokenized once, where the tokenizer allows."""
        chunks = [text.split(" ") if self.by_chunks else [text] for text in map(check_text, texts)]
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        chunk_numbers = np.array(list(map(numbers.__getitem__, chain.from_iterable(chunks))), dtype=np.int64)
        encode = self.tokenizer.encode_batch if offsets else self.tokenizer.encode_batch_fast
        return FlatTokens(texts, chunks, chunk_numbers, encode(list(numbers), add_special_tokens=False), self.room)


class FlatTokens:
    """The tokens of some texts, end to end: their `ids`, each one's `text`, and which texts were `truncated`."""

    def __init__(
        self, texts: list[str], chunks: list[list[str]], chunk_numbers: np.ndarray, encodings: list, room: int
    ) -> None:
        self.texts, self._chunks, self._encodings = texts, chunks, encodings
        rows = [encoding.ids for encoding in encodings]
        sizes = np.array(list(map(len, rows)), dtype=np.int64)
        lengths = sizes[chunk_numbers]
        chunk = np.repeat(np.arange(len(lengths)), lengths)
        # Where each token stands among those of the different chunks.
        source = np.arange(len(chunk)) + ((sizes.cumsum() - sizes)[chunk_numbers] - (lengths.cumsum() - lengths))[chunk]
        text = np.repeat(np.arange(len(texts)), list(map(len, chunks)))[chunk]
        counts = np.bincount(text, minlength=len(texts))
        self.truncated = counts > room
        if self.truncated.any():
            kept = np.arange(len(text)) - (counts.cumsum() - counts)[text] < room
            chunk, source, text = chunk[kept], source[kept], text[kept]
        self._chunk, self._source, self.text = chunk, source, text
        self.ids = np.fromiter(chain.from_iterable(rows), np.int64)[source]

    def rows(self) -> list[list[int]]:
        """Each text's ids."""
        ids, edges = self.ids.tolist(), np.searchsorted(self.text, np.arange(len(self.texts) + 1)).tolist()
        return [ids[start:stop] for start, stop in pairwise(edges)]

    def spelled(self, firsts: np.ndarray, lasts: np.ndarray, silent: int) -> tuple[list[str], list[tuple[int, int]]]:
        """The words that run from these tokens to those, as they were typed, and where they start and stop.

        An ignored phrase becomes the `silent` token at its last character, so that word reaches back to the one before.
        """
        texts = list(map(self.texts.__getitem__, self.text[firsts].tolist()))
        spans = list(zip(self._offsets[firsts, 0].tolist(), self._offsets[lasts, 1].tolist(), strict=True))
        words = [text[start:stop] for text, (start, stop) in zip(texts, spans, strict=True)]
        is_silent = (self.ids[firsts] == silent).tolist()
        for index, (text, word) in enumerate(zip(texts, words, strict=True)):
            if is_silent[index]:
                has_before = index and self.text[firsts[index - 1]] == self.text[firsts[index]]
                spans[index] = (spans[index - 1][1] if has_before else 0, spans[index][1])
            if is_silent[index] or not text.isascii() or word[:1].isspace():
                words[index], spans[index] = typed_word(text, *spans[index])
        return words, spans

    @cached_property
    def _offsets(self) -> np.ndarray:
        starts = []
        for text, chunks in zip(self.texts, self._chunks, strict=True):
            place = 0
            for chunk in chunks:
                starts.append(place := text.find(chunk, place))
                place += len(chunk)
        within = np.fromiter(chain.from_iterable(chain.from_iterable(e.offsets for e in self._encodings)), np.int64)
        return within.reshape(-1, 2)[self._source] + np.array(starts, dtype=np.int64)[self._chunk, None]


def typed_word(text: str, start: int, stop: int) -> tuple[str, tuple[int, int]]:
    """Without a space that its token begins with, and with an accent that the tokenizer took off its end."""
    while stop < len(text) and (unicodedata.combining(text[stop]) or text[stop] == "\ufe0f"):
        stop += 1
    word = text[start:stop].lstrip()
    return word, (stop - len(word), stop)
