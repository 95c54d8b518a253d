"""Keep the ml-VAE's decoder in step with texts that another model is writing."""

from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.decoder import State
from ...modeling.mlvae.models import MLVAEForCausalLM

_MOST_UNSETTLED = 6  # tokens that are read again at each step, which bounds the work in a script without spaces


class Expectation(NamedTuple):
    """What the decoder makes of each text so far."""

    ids: Tensor  # (texts, tokens), padded on the left
    log_probabilities: Tensor  # (texts, vocabulary), of the next token


class Follower:
    """Reads only what is new in each text since the last call, even if beams have changed places.

    A text's last word may yet grow, and get other tokens. So the state is kept from before that word.
    """

    def __init__(self, model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, codes: Tensor) -> None:
        self.model, self.backend, self.codes = model, tokenizer.backend_tokenizer, codes
        self.state: State | None = None
        # For each row of the state: the index of its code, and the tokens that it has read.
        self.settled: list[tuple[int, list[int]]] = []

    def __call__(self, texts: list[str], owners: list[int]) -> Expectation:
        """Follow the texts. `owners` gives the index of each one's code."""
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        rows = [[self.model.config.bos_token_id, *encoding.ids] for encoding in encodings]
        state, already_read = self._resumed(rows, owners)
        counts = [
            max(_settled_count(text, encoding.offsets), read)
            for text, encoding, read in zip(texts, encodings, already_read, strict=True)
        ]
        if counts != already_read:
            new = [ids[start:end] for ids, start, end in zip(rows, already_read, counts, strict=True)]
            state = self.model(self._padded(new), state=state, logits_to_keep=1).state
        self.state = state
        self.settled = [(owner, ids[:count]) for owner, ids, count in zip(owners, rows, counts, strict=True)]
        unsettled = self._padded([ids[count:] for ids, count in zip(rows, counts, strict=True)])
        logits = self.model(unsettled, state=state, logits_to_keep=1).logits[:, -1]
        return Expectation(self._padded(rows), logits.float().log_softmax(1))

    def _resumed(self, rows: list[list[int]], owners: list[int]) -> tuple[State, list[int]]:
        """A state from which each row can go on, and how many of the row's tokens it has read."""
        parents = [self._parent(owner, ids[:-1]) for owner, ids in zip(owners, rows, strict=True)]
        found = [parent for parent in parents if parent is not None]
        if self.state is None or len(found) < len(rows):
            return self.model.decoder.start(self.codes[owners]), [0] * len(rows)
        state = self.state.select(torch.tensor(found, device=self.codes.device))
        return state, [len(self.settled[parent][1]) for parent in found]

    def _parent(self, owner: int, ids: list[int]) -> int | None:
        """The row of the state that has read most of these tokens, and no others."""
        fitting = [row for row, (own, read) in enumerate(self.settled) if own == owner and ids[: len(read)] == read]
        return max(fitting, key=lambda row: len(self.settled[row][1]), default=None)

    def _padded(self, rows: list[list[int]]) -> Tensor:
        width, pad = max(map(len, rows)), self.model.config.pad_token_id
        return torch.tensor([[pad] * (width - len(ids)) + ids for ids in rows], device=self.codes.device)


def _settled_count(text: str, offsets: list[tuple[int, int]]) -> int:
    """How many tokens, with the start token, stand before the text's last word."""
    last_word = text.rstrip().rfind(" ")
    unsettled = sum(end > last_word for _, end in offsets[-_MOST_UNSETTLED:])
    return len(offsets) + 1 - max(unsettled, 1)
