"""Keep the ml-VAE's decoder in step with texts that another model is writing."""

from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...modeling.mlvae.decoder import State
from ...modeling.mlvae.models import MLVAEForCausalLM

_MOST_UNSETTLED = 6  # tokens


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
        config = self.model.config
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        rows = [[config.bos_token_id, *encoding.ids] for encoding in encodings]
        counts = [
            self._settled_count(text, found.offsets, found.ids) for text, found in zip(texts, encodings, strict=True)
        ]
        parents = [self._parent(owner, ids[:-1]) for owner, ids in zip(owners, rows, strict=True)]
        if self.state is None or None in parents:
            state, done = self.model.decoder.start(self.codes[owners]), [0] * len(rows)
        else:
            found = [parent or 0 for parent in parents]
            state = self.state.select(torch.tensor(found, device=self.codes.device))
            done = [len(self.settled[parent][1]) for parent in found]
        counts = list(map(max, counts, done))
        if counts != done:
            new = [ids[start:end] for ids, start, end in zip(rows, done, counts, strict=True)]
            state = self.model(self._padded(new), state=state, logits_to_keep=1).state
        self.state = state
        self.settled = [(owner, ids[:count]) for owner, ids, count in zip(owners, rows, counts, strict=True)]
        last = self._padded([ids[count:] for ids, count in zip(rows, counts, strict=True)])
        logits = self.model(last, state=state, logits_to_keep=1).logits[:, -1]
        return Expectation(self._padded(rows), logits.float().log_softmax(1))

    def _settled_count(self, text: str, offsets: list[tuple[int, int]], ids: list[int]) -> int:
        """How many tokens, with the start token, stand before the text's last word."""
        last_word = text.rstrip().rfind(" ")
        unsettled = sum(end > last_word for _, end in offsets[-_MOST_UNSETTLED:])
        return len(ids) + 1 - max(unsettled, 1)

    def _parent(self, owner: int, ids: list[int]) -> int | None:
        """The row of the state that has read most of these tokens, and no others."""
        fitting = [row for row, (own, read) in enumerate(self.settled) if own == owner and ids[: len(read)] == read]
        return max(fitting, key=lambda row: len(self.settled[row][1]), default=None)

    def _padded(self, rows: list[list[int]]) -> Tensor:
        width, pad = max(map(len, rows)), self.model.config.pad_token_id
        return torch.tensor([[pad] * (width - len(ids)) + ids for ids in rows], device=self.codes.device)
