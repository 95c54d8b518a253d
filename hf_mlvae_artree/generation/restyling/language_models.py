"""The language models of restyling: they say which words fit a gap in a sentence, and what a sentence costs."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ...configuration.token_kinds import UNSPACED
from ...modeling.batching import by_length
from .words import is_word

_BATCH_TOKENS = 512  # whose logits are held at once
_WHOLE_WORD = re.compile(rf" \S+| ?[{UNSPACED}]{{1,4}}")
_LETTERS = re.compile(r"[^\W\d_]+")
_ENGLISH_TOKENS = {" the", "The", " and", " you", " this"}
_COMMONEST_TOKENS = 1000  # among which a tokenizer of English has one of those


class Gap(NamedTuple):
    """A place in a sentence where a word may go."""

    before: str
    old: str  # what stood there
    after: str


class Reading(NamedTuple):
    """What the decoder makes of a text."""

    ends: list[int]  # where in the text each token ends
    nats: list[float]  # of each token
    logits: Tensor  # (1 + tokens, vocabulary): before the first token, and after each

    def nats_between(self, places: list[int]) -> np.ndarray:
        """The nats up to the first place, from each place to the next, and after the last.

        A token that spans a place shares its cost between the two sides.
        """
        so_far = np.interp(places, [0, *self.ends], np.cumsum([0, *self.nats]))
        return np.diff(so_far, prepend=0, append=sum(self.nats))

    def after(self, place: int) -> Tensor:
        """The probabilities of the token that follows the text up to a place."""
        return self.logits[bisect_right(self.ends, place)].softmax(0)


class Vocabulary(NamedTuple):
    """What a tokenizer shows of its language."""

    words: dict[str, int]  # the lower-case words that have a token of their own
    spellings: frozenset[str]  # of all tokens, without their spaces
    is_cased: bool
    is_english: bool

    def spelled(self, text: str) -> str:
        """The text as the training texts would have had it."""
        text = text.replace("’", "'")
        return _LETTERS.sub(self._in_known_case, text) if self.is_cased else text.lower()

    def _in_known_case(self, found: re.Match[str]) -> str:
        """A shouted word would fall into pieces that the decoder has never met."""
        typed = found[0]
        usual = typed.capitalize() if found.start() == 0 and typed != typed.lower() else typed.lower()
        return usual if typed not in self.spellings and typed.lower() in self.words else typed


@lru_cache(maxsize=4)
def vocabulary_of(tokenizer: PreTrainedTokenizerFast) -> Vocabulary:
    """Each token is decoded after a letter, since some decoders strip a text's first space."""
    letter = tokenizer.encode("a", add_special_tokens=False)[:1]
    decoded = tokenizer.backend_tokenizer.decode_batch([[*letter, token] for token in range(len(tokenizer))])
    spellings = [text[1:] for text in decoded]
    words = {
        spelling.strip(): token
        for token, spelling in enumerate(spellings)
        if _WHOLE_WORD.fullmatch(spelling) and spelling == spelling.lower() and is_word(spelling.strip())
    }
    is_cased = any(len(spelling.strip()) > 1 and spelling != spelling.lower() for spelling in spellings)
    is_english = not _ENGLISH_TOKENS.isdisjoint(spellings[:_COMMONEST_TOKENS])
    return Vocabulary(words, frozenset(map(str.strip, spellings)), is_cased, is_english)


class Proposer:
    """A language model that rates each word of its vocabulary for a gap."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerFast) -> None:
        self.model, self.tokenizer, self.vocabulary = model, tokenizer, vocabulary_of(tokenizer)
        self.word_ids = list(self.vocabulary.words.values())

    def log_probabilities(self, gaps: Sequence[Gap]) -> Tensor:
        """(gaps, words)."""
        rows, places = self._rows(gaps)
        result = torch.empty(len(gaps), len(self.word_ids))
        for index, logits in self._logits(rows):
            result[index] = logits[places[index]].log_softmax(0)[self.word_ids]
        return result

    @torch.no_grad()
    def similarities(self, gaps: Sequence[Gap]) -> Tensor:
        """(gaps, words): each word's cosine to what stood there. Opposites are similar in this sense."""
        table = self.model.get_input_embeddings().weight.float()
        centre = table.mean(0)
        rows = self.tokenizer([f" {gap.old.lower()}".rstrip() for gap in gaps], add_special_tokens=False)["input_ids"]
        old = torch.stack([functional.normalize(table[row] - centre).sum(0) for row in rows])
        return (functional.normalize(old) @ functional.normalize(table[self.word_ids] - centre).T).cpu()

    def _rows(self, gaps: Sequence[Gap]) -> tuple[list[list[int]], list[int]]:
        """The ids to read for each gap, and the place whose logits are those of the gap."""
        raise NotImplementedError

    def _further_inputs(self, batch_size: int) -> dict[str, Any]:
        return {}

    @torch.no_grad()
    def _logits(self, rows: list[list[int]]) -> Iterator[tuple[int, Tensor]]:
        """Each row's index and logits, in the order of the batches."""
        for batch in by_length(rows, _BATCH_TOKENS):
            ids = pad_sequence([torch.tensor(rows[index]) for index in batch], True, -1).to(self.model.device)
            output = self.model(ids.clamp(min=0), attention_mask=(ids >= 0).long(), **self._further_inputs(len(batch)))
            yield from zip(batch, output.logits.float(), strict=True)


class MaskedModel(Proposer):
    """A masked writer, which sees both sides of a gap."""

    def _rows(self, gaps: Sequence[Gap]) -> tuple[list[list[int]], list[int]]:
        # Each side by itself, since a user's text may spell the mask.
        befores = self.tokenizer([gap.before for gap in gaps], split_special_tokens=True)["input_ids"]
        afters = self.tokenizer([gap.after for gap in gaps], split_special_tokens=True)["input_ids"]
        mask = self.tokenizer.mask_token_id
        rows = [[*before[:-1], mask, *after[1:]] for before, after in zip(befores, afters, strict=True)]
        return rows, [len(before) - 1 for before in befores]


class OwnModel(Proposer):
    """The ml-VAE's decoder, which reads under one code, (1, latent)."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerFast, code: Tensor) -> None:
        super().__init__(model, tokenizer)
        self.code = code

    def read(self, texts: Sequence[str]) -> list[Reading]:
        """The end of a text that has no end mark counts as one more token."""
        rows, ends = self._encoded(texts)
        for text, row, token_ends in zip(texts, rows, ends, strict=True):
            if text[-1:].isalnum():
                row.append(self.tokenizer.eos_token_id)
                token_ends.append(len(text) + 1)
        readings = {}
        for index, logits in self._logits(rows):
            targets = torch.tensor(rows[index][1:], dtype=torch.long, device=logits.device)
            nats = functional.cross_entropy(logits[: len(targets)], targets, reduction="none")
            readings[index] = Reading(ends[index], nats.tolist(), logits)
        return [readings[index] for index in range(len(rows))]

    def _rows(self, gaps: Sequence[Gap]) -> tuple[list[list[int]], list[int]]:
        rows, _ = self._encoded([gap.before for gap in gaps])
        return rows, [len(row) - 1 for row in rows]

    def _further_inputs(self, batch_size: int) -> dict[str, Any]:
        return {"latent": self.code.expand(batch_size, -1), "use_cache": False}

    def _encoded(self, texts: Sequence[str]) -> tuple[list[list[int]], list[list[int]]]:
        """The ids after a start token, and where in the text each of them ends."""
        spelled = [self.vocabulary.spelled(text) for text in texts]
        encoded = self.tokenizer(spelled, add_special_tokens=False, return_offsets_mapping=True)
        ends = [[end for _, end in offsets] for offsets in encoded["offset_mapping"]]
        return [[self.model.config.bos_token_id, *row] for row in encoded["input_ids"]], ends
