"""Texts that the decoder reads under two codes at once: one with the wanted style, and one with the opposite."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...modeling.mlvae.decoder import State
from ...modeling.mlvae.models import MLVAEForCausalLM


class Readings(NamedTuple):
    """Where each text stands. Rows 2i and 2i + 1 of the state are text i's."""

    model: MLVAEForCausalLM
    state: State
    next: Tensor  # (texts, wanted and opposite, vocabulary): log probabilities

    @classmethod
    def start(cls, model: MLVAEForCausalLM, codes: Tensor) -> "Readings":
        """One empty text, for (2, latent) codes."""
        ids = torch.full((2, 1), model.config.bos_token_id, device=model.device)
        output = model(ids, latent=codes, use_cache=True)
        return cls(model, output.state, output.logits.float().log_softmax(2).view(1, 2, -1))

    def after(self, texts: Sequence[int], forms: Sequence[Sequence[int]]) -> tuple["Readings", Tensor]:
        """Some of the texts, each with further tokens, and those tokens' summed log probabilities, (texts, 2)."""
        device, pad, longest = self.next.device, self.model.config.pad_token_id, max(map(len, forms))
        ids = torch.tensor([[*form, *[pad] * (longest - len(form))] for form in forms], device=device)
        chosen = torch.tensor(texts, device=device)
        rows = (2 * chosen[:, None] + torch.arange(2, device=device)).flatten()
        output = self.model(ids.repeat_interleave(2, 0), state=self.state.select(rows))
        following = output.logits.float().log_softmax(2).unflatten(0, (-1, 2))  # (texts, 2, tokens, vocabulary)
        later = following[:, :, :-1].gather(3, ids[:, None, 1:, None].expand(-1, 2, -1, 1))[..., 0]
        total = self.next[chosen, :, ids[:, 0]] + (later * (ids[:, None, 1:] != pad)).sum(2)
        return Readings(self.model, output.state, following[:, :, -1]), total
