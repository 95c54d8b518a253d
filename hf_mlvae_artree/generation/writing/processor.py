"""The logits processor through which an ml-VAE steers a language model that the user runs."""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor, PreTrainedTokenizerBase

from .steering import Steering
from .writer import continuations, decoded

_PLACEHOLDER = "Qzxq"  # a message that no chat template holds, to find what the template puts after one


class SteeringProcessor(LogitsProcessor):
    """Steers each row of `generate` by its prompt's code. It can serve one call after another."""

    def __init__(self, steering: Steering) -> None:
        self.steering, self.tokenizer = steering, steering.tokenizer
        added = self.tokenizer.added_tokens_decoder
        self.special_ids = {*self.tokenizer.all_special_ids, *(index for index in added if added[index].special)}
        self.reply_mark = self._after_special_tokens(_template_ending(self.tokenizer)).strip()
        self.prompts = torch.zeros(0, 0, dtype=torch.long)  # of the present call
        self.width = 0  # of its rows at the last step
        self.rows = torch.zeros(0, dtype=torch.long)  # the index of each row's code
        self.openings: list[str] = []  # the part of each prompt that belongs to its paragraph

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        ids = input_ids.cpu()
        goes_on = ids.shape[1] == self.width + 1 and torch.equal(ids[:, : self.prompts.shape[1]], self.prompts)
        if not goes_on:
            self.rows = _code_of_each_row(ids, len(self.steering.counts))
            self.prompts, self.openings = ids, [self._opening(prompt) for prompt in ids.tolist()]
        self.width = ids.shape[1]
        written = continuations(self.tokenizer, ids, self.prompts.shape[1])
        paragraphs = [opening + text for opening, text in zip(self.openings, written, strict=True)]
        return self.steering(paragraphs, self.rows, scores)

    def _opening(self, prompt: list[int]) -> str:
        """A prompt's last line, without all that a chat template has put before the reply."""
        text = self._after_special_tokens(prompt)
        if self.reply_mark:
            text = text.rpartition(self.reply_mark)[2]
        return text.rpartition("\n")[2]

    def _after_special_tokens(self, ids: list[int]) -> str:
        last = max((place for place, token in enumerate(ids) if token in self.special_ids), default=-1)
        return decoded(self.tokenizer, [ids[last + 1 :]])[0]


def _template_ending(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """The tokens that the chat template, if there is one, puts between a user's message and the reply."""
    if not tokenizer.chat_template:
        return []
    chat = [{"role": "user", "content": _PLACEHOLDER}]
    prompt = str(tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))
    return tokenizer.encode(prompt.rpartition(_PLACEHOLDER)[2], add_special_tokens=False)


def _code_of_each_row(prompts: Tensor, codes: int) -> Tensor:
    """`generate` repeats a prompt for each of its beams or samples, so equal neighbours count as one prompt."""
    if codes == 1:
        return torch.zeros(len(prompts), dtype=torch.long)
    copies = [len(list(rows)) for _, rows in groupby(prompts.tolist())]
    if len(copies) != codes or len(set(copies)) > 1:
        raise ValueError(
            f"There are {codes} codes, and this batch holds {len(copies)} different prompts, so it is unclear which "
            f"code is whose. Give all the prompts in one batch, as with batch_size={codes} in a pipeline. For prompts "
            "that are equal, make a processor for each code."
        )
    return torch.arange(codes).repeat_interleave(copies[0])
