"""Texts that the decoder reads under two codes at once: one with the wanted style, and one with the opposite."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...modeling.mlvae.decoder import State
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.word_lstm import DecoderState

_TILT = 1.5
_SAMPLES, _SAMPLED_TOKENS = 32, 10


class Readings(NamedTuple):
    """Where each text stands. Rows 2i and 2i + 1 of the state are text i's."""

    model: MLVAEForCausalLM
    tilt: Tensor  # (wanted and opposite, 1, vocabulary): added to the logits
    state: State
    next: Tensor  # (texts, wanted and opposite, vocabulary): log probabilities

    @classmethod
    def start(cls, model: MLVAEForCausalLM, codes: Tensor) -> "Readings":
        """One empty text, for (2, latent) codes.

        A briefly trained decoder underrates what a word says of the style. The bag-of-words head learns that early, so
        the logits are tilted its way.
        """
        ids = torch.full((2, 1), model.config.bos_token_id, device=model.device)
        output = model(ids, latent=codes, use_cache=True)
        topics = model.bag_of_words.log_probabilities(output.latent)[:, None]
        tilt = _TILT * bool(model.config.bow_weight) * (topics - topics.mean(0))
        return cls(model, tilt, output.state, (output.logits + tilt).log_softmax(2).view(1, 2, -1))

    @classmethod
    def joined(cls, texts: Sequence[tuple["Readings", int]]) -> "Readings | None":
        """One batch of texts from several, which is read faster. A pretrained decoder's caches cannot be joined."""
        if not isinstance(texts[0][0].state, DecoderState):
            return None
        pairs = ([values[2 * row : 2 * row + 2] for values in own.state] for own, row in texts)  # type: ignore[attr-defined]
        state = DecoderState(*map(torch.cat, zip(*pairs, strict=True)))
        return texts[0][0]._replace(state=state, next=torch.stack([own.next[row] for own, row in texts]))

    def after(self, texts: Sequence[int], forms: Sequence[Sequence[int]]) -> tuple["Readings", Tensor]:
        """Some of the texts, each with further tokens, and those tokens' summed log probabilities, (texts, 2)."""
        device, pad, longest = self.next.device, self.model.config.pad_token_id, max(map(len, forms))
        ids = torch.tensor([[*form, *[pad] * (longest - len(form))] for form in forms], device=device)
        chosen = torch.tensor(texts, device=device)
        rows = (2 * chosen[:, None] + torch.arange(2, device=device)).flatten()
        output = self.model(ids.repeat_interleave(2, 0), state=self.state.select(rows))
        following = (output.logits.unflatten(0, (-1, 2)) + self.tilt).log_softmax(3)  # (texts, 2, tokens, vocabulary)
        later = following[:, :, :-1].gather(3, ids[:, None, 1:, None].expand(-1, 2, -1, 1))[..., 0]
        total = self.next[chosen, :, ids[:, 0]] + (later * (ids[:, None, 1:] != pad)).sum(2)
        return self._replace(state=output.state, next=following[:, :, -1]), total

    def divergence(self) -> float:
        """How far the two codes disagree on a token, in nats, over some short texts that are sampled from this one."""
        generator, readings, texts, total = torch.Generator().manual_seed(0), self, [0] * _SAMPLES, 0.0
        for _ in range(_SAMPLED_TOKENS):
            wanted, opposite = readings.next[texts].cpu().unbind(1)
            total += float(((wanted.exp() - opposite.exp()) * (wanted - opposite)).sum(1).mean())
            tokens = torch.multinomial(wanted.exp() + opposite.exp(), 1, generator=generator)
            readings, texts = readings.after(texts, tokens.tolist())[0], list(range(_SAMPLES))
        return total / _SAMPLED_TOKENS
