"""Write the text of codes, with all the sentences of a paragraph at once where they are independent."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..modeling.mlvae.decoder import State
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import MAX_SENTENCES
from ..modeling.mlvae.rules.chosen import rules_for
from ..modeling.mlvae.rules.paragraph_ban import repeats_earlier
from ..modeling.mlvae.rules.rule import Step
from ..modeling.mlvae.sampling import write

Paragraph = list[list[int]]  # the token ids of each sentence

_WAVE = 4  # sentences of each paragraph written side by side
_SENTENCE_TOKENS = 160


@dataclass(frozen=True)
class SentenceSampler:
    """Samples by the Gumbel-max trick, with noise that depends only on the seed and the place in the paragraph.

    So a text is a function of its code and seed, whatever else is in the batch, and near codes get near texts.
    """

    model: MLVAEForCausalLM
    temperature: float
    top_k: int
    rules: Mapping[str, Any]  # the setting of each decoding rule

    @property
    def sentences(self) -> int | None:
        """How many to write, unless each paragraph is to end by itself."""
        return self.rules.get("sentences") or None

    def __call__(self, codes: Tensor, seeds: Tensor, kept: Mapping[int, list[int]]) -> list[Paragraph]:
        """Write a paragraph for each code, a wave of sentences at a time.

        `kept` gives sentences, by their place and with their markers, to stand in for those that would be written.
        """
        paragraphs: list[Paragraph] = [[] for _ in codes]
        going, state = list(range(len(codes))), self.model.decoder.start(codes)
        for places in self._waves():
            written, state = self._write_wave(state, places, seeds[going], kept, [paragraphs[text] for text in going])
            rest = [row for row, text in enumerate(going) if self._extend(paragraphs[text], written[row :: len(going)])]
            if not rest:
                break
            going, state = [going[row] for row in rest], state.select(torch.tensor(rest, device=codes.device))
        return paragraphs

    def _waves(self) -> list[range]:
        """The places of the sentences that are written side by side."""
        limit = self.sentences or MAX_SENTENCES
        width = (self.sentences or _WAVE) if self.model.decoder.restarts else 1
        return [range(first, min(first + width, limit)) for first in range(0, limit, width)]

    def _write_wave(
        self, state: State, places: range, seeds: Tensor, kept: Mapping[int, list[int]], before: list[Paragraph]
    ) -> tuple[list[list[int]], State]:
        """The sentences, by place and then by paragraph, and each paragraph's state after them."""
        decoder, count = self.model.decoder, len(seeds)
        starts, after = decoder.sentence_starts(state, len(places)) if decoder.restarts else (state, None)
        slots = torch.tensor(places, device=seeds.device).repeat_interleave(count)
        seeds, earlier = seeds.repeat(len(places)), [list(chain(*paragraph)) for paragraph in before]

        def write_again(chosen: list[int], seen: list[list[int]]) -> list[list[int]]:
            rows = torch.tensor(chosen, device=seeds.device)
            return self.write_sentences(starts.select(rows), slots[rows], seeds[rows], seen)

        written = self.write_sentences(starts, slots, seeds, earlier * len(places))
        written = [kept.get(places[index // count], ids) for index, ids in enumerate(written)]
        owners = [range(text, len(written), count) for text in range(count)]
        fixed = {row for row in range(len(written)) if places[row // count] in kept}
        self.rewrite_repeats(written, owners, earlier, fixed, write_again)
        return written, self._read(starts, slots, written) if after is None else after

    def rewrite_repeats(
        self,
        written: list[list[int]],
        paragraphs: list[range],
        before: list[list[int]],
        fixed: Container[int],
        write_again: Callable[[list[int], list[list[int]]], list[list[int]]],
    ) -> None:
        """Apply `paragraph_ban` to sentences that were written side by side, and so did not see each other.

        Args:
            written: The sentences. One that repeats an earlier one of its paragraph is replaced in this list.
            paragraphs: The indices of each paragraph's sentences, in order.
            before: Each paragraph's tokens from before these sentences.
            fixed: The indices of sentences that must stay.
            write_again: From indices, and the tokens that each may not repeat, to new sentences.
        """
        size, marker = self.rules.get("paragraph_ban", 0), self.model.config.sentence_end_token_ids[0]
        for place in range(1, max(map(len, paragraphs)) if size else 0):
            earlier = {
                own[place]: [*start, *chain.from_iterable(written[index] for index in own[:place])]
                for own, start in zip(paragraphs, before, strict=True)
                if place < len(own) and own[place] not in fixed and written[own[place - 1]][-1] == marker
            }
            again = [index for index, ids in earlier.items() if repeats_earlier([marker, *written[index]], ids, size)]
            if again:
                for index, ids in zip(again, write_again(again, [earlier[index] for index in again]), strict=True):
                    written[index] = ids

    def _extend(self, paragraph: Paragraph, sentences: list[list[int]]) -> bool:
        """Add the sentences up to the paragraph's end. Returns whether it goes on.

        Unless their number is fixed, one that ran on without end is left out, and ends the paragraph.
        """
        config = self.model.config
        for ids in sentences:
            if ids[-1] == config.eos_token_id:
                paragraph.extend([ids[:-1]] if ids[:-1] else [])
                return False
            if ids[-1] not in config.sentence_end_token_ids and self.sentences is None:
                paragraph.extend([] if paragraph else [ids])
                return False
            paragraph.append(ids)
        return True

    def _openers(self, slots: Tensor) -> Tensor:
        config = self.model.config
        return torch.where(slots == 0, config.bos_token_id, config.sentence_end_token_ids[0])[:, None]

    def write_sentences(
        self, state: State, slots: Tensor, seeds: Tensor, earlier: list[list[int]] | None = None
    ) -> list[list[int]]:
        """A sentence for each row of the state, given its place in its paragraph and the tokens not to repeat."""
        config, rules = self.model.config, rules_for(self.rules, self.model.decoding_parts, state.latent)
        banned = self._padded(earlier, slots.device) if earlier and self.rules.get("paragraph_ban") else None
        streams = (seeds * MAX_SENTENCES + slots) * _SENTENCE_TOKENS

        def choose(rows: Tensor, so_far: Tensor, logits: Tensor) -> Tensor:
            step = Step(rows, so_far, slots[rows], None if banned is None else banned[rows])
            for rule in rules:
                rule(logits, step)
            return gumbel_choice(logits, streams[rows] + so_far.shape[1] - 1, self.temperature, self.top_k)

        stops = [config.eos_token_id, *config.sentence_end_token_ids]
        ids = write(self.model, self._openers(slots), None, state, choose, stops, _SENTENCE_TOKENS, config.pad_token_id)
        pad = config.pad_token_id
        return [[token for token in row if token != pad] or [pad] for row in ids[:, 1:].tolist()]

    def _read(self, state: State, slots: Tensor, written: list[list[int]]) -> State:
        """Read the sentences up to their markers, which open the next ones."""
        ids = torch.cat([self._openers(slots), self._padded([ids[:-1] for ids in written], slots.device)], dim=1)
        return self.model(ids, state=state, logits_to_keep=1).state

    def _padded(self, rows: list[list[int]], device: torch.device) -> Tensor:
        tensors = [torch.tensor(ids, dtype=torch.long) for ids in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=self.model.config.pad_token_id).to(device)


def gumbel_choice(logits: Tensor, counters: Tensor, temperature: float, top_k: int) -> Tensor:
    """Sample a token for each row, with noise that depends on the row's counter alone."""
    scores, candidates = logits.topk(min(top_k or logits.shape[1], logits.shape[1]))
    noise = _gumbel_noise(counters[:, None] * logits.shape[1] + candidates)
    return candidates.gather(1, (scores + temperature * noise).argmax(1, keepdim=True))[:, 0]


def _gumbel_noise(counters: Tensor) -> Tensor:
    """Standard Gumbel noise as a hash of each counter, by the SplitMix64 mixer. The products wrap around."""
    mixed = counters * (0x9E3779B97F4A7C15 - 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64)):
        mixed = (mixed ^ ((mixed >> shift) & (2 ** (64 - shift) - 1))) * multiplier
    uniform = (((mixed >> 41) & (2**23 - 1)) + 0.5) / 2**23
    return -(-uniform.log()).log()
