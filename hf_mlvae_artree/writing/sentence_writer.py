"""Write the text of codes, with all the sentences of a paragraph at once where they are independent."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..modeling.mlvae.decoder import DecoderState
from ..modeling.mlvae.models import MLVAEForCausalLM, State
from ..modeling.mlvae.sampling import write

Paragraph = list[list[int]]  # the token ids of each sentence

_WAVE = 4  # sentences of each paragraph written side by side
MAX_SENTENCES = 64
_SENTENCE_TOKENS = 160


@dataclass(frozen=True)
class SentenceWriter:
    """Samples by the Gumbel-max trick, with noise that depends only on the seed and the place in the paragraph.

    So a text is a function of its code and seed, whatever else is in the batch, and near codes get near texts.
    """

    model: MLVAEForCausalLM
    temperature: float
    top_k: int
    topic_pull: float = 0.0

    def __call__(
        self, codes: Tensor, seeds: Tensor, sentences: int | None, kept: Mapping[int, list[int]]
    ) -> list[Paragraph]:
        """Write until each paragraph ends by itself, or else exactly `sentences` sentences.

        `kept` gives sentences, by their place and with their markers, to stand in for those that would be written.
        """
        decoder = self.model.decoder
        paragraphs: list[Paragraph] = [[] for _ in codes]
        going, state, slot = list(range(len(codes))), decoder.start(codes), 0
        limit = sentences or MAX_SENTENCES
        while going and slot < limit:
            width = min(sentences or _WAVE, limit - slot) if decoder.restarts else 1
            states = [state]
            for _ in range(width - 1):
                states.append(decoder.next_sentence(states[-1]))
            slots = torch.arange(slot, slot + width, device=codes.device).repeat_interleave(len(going))
            starts = DecoderState(*map(torch.cat, zip(*states, strict=True))) if width > 1 else state
            written = self._sentences(starts, slots, seeds[going].repeat(width), may_end=sentences is None)
            written = [kept.get(slot + index // len(going), ids) for index, ids in enumerate(written)]
            ended = set()
            for index, ids in enumerate(written):
                row = index % len(going)
                if row not in ended and self._add(paragraphs[going[row]], ids, keep_unfinished=sentences is not None):
                    ended.add(row)
            rest = [row for row in range(len(going)) if row not in ended]
            state = decoder.next_sentence(states[-1]) if decoder.restarts else self._after(starts, slots, written)
            state = state.select(torch.tensor(rest, dtype=torch.long, device=codes.device))
            going, slot = [going[row] for row in rest], slot + width
        return paragraphs

    def _add(self, paragraph: Paragraph, ids: list[int], keep_unfinished: bool) -> bool:
        """Add a sentence, unless it ran on without end. Returns whether the paragraph is over."""
        config = self.model.config
        if ids[-1] == config.eos_token_id:
            paragraph.extend([ids[:-1]] if ids[:-1] else [])
            return True
        is_whole = ids[-1] in config.sentence_end_token_ids
        if is_whole or keep_unfinished or not paragraph:
            paragraph.append(ids)
        return not (is_whole or keep_unfinished)

    def _openers(self, slots: Tensor) -> Tensor:
        config = self.model.config
        return torch.where(slots == 0, config.bos_token_id, config.sentence_end_token_ids[0])[:, None]

    def _sentences(self, state: State, slots: Tensor, seeds: Tensor, may_end: bool) -> list[list[int]]:
        config = self.model.config
        streams = (seeds * MAX_SENTENCES + slots) * _SENTENCE_TOKENS
        can_end = (slots > 0) & may_end
        pull = self.topic_pull * self.model.bag_of_words.lift(state.latent) if self.topic_pull else None

        def choose(rows: Tensor, so_far: Tensor, logits: Tensor) -> Tensor:
            step = so_far.shape[1] - 1
            if pull is not None:
                # Only toward tokens that the sentence lacks, or it would say its topic's words over and over.
                logits += functional.pad(pull[rows], (0, logits.shape[1] - pull.shape[1])).scatter_(1, so_far, 0.0)
            logits[:, [config.pad_token_id, config.bos_token_id]] = -torch.inf
            if not (step and may_end):
                logits[:, config.eos_token_id].masked_fill_(~can_end[rows], -torch.inf)
            _ban_repeats(so_far, logits)
            scores, candidates = logits.topk(min(self.top_k or logits.shape[1], logits.shape[1]))
            noise = _gumbel_noise((streams[rows, None] + step) * logits.shape[1] + candidates)
            return candidates.gather(1, (scores + self.temperature * noise).argmax(1, keepdim=True))[:, 0]

        stops = [config.eos_token_id, *config.sentence_end_token_ids]
        ids = write(self.model, self._openers(slots), None, state, choose, stops, _SENTENCE_TOKENS, config.pad_token_id)
        return [[token for token in row if token != config.pad_token_id] for row in ids[:, 1:].tolist()]

    def _after(self, state: State, slots: Tensor, written: list[list[int]]) -> State:
        """Read the sentences up to their markers, which open the next ones."""
        rows = [torch.tensor(ids[:-1], dtype=torch.long) for ids in written]
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=self.model.config.pad_token_id)
        ids = torch.cat([self._openers(slots), padded.to(slots.device)], dim=1)
        return self.model.decoder.read(self.model.embed(ids), ids, ids != self.model.config.pad_token_id, state)[1]


def _ban_repeats(so_far: Tensor, logits: Tensor) -> None:
    """Forbid the token that would repeat three tokens of the sentence, which is how a loop starts."""
    if so_far.shape[1] > 2:
        repeats = (so_far[:, :-2] == so_far[:, -2:-1]) & (so_far[:, 1:-1] == so_far[:, -1:])
        logits.scatter_add_(1, so_far[:, 2:], torch.where(repeats, -torch.inf, 0.0))


def _gumbel_noise(counters: Tensor) -> Tensor:
    """Standard Gumbel noise as a hash of each counter, by the SplitMix64 mixer. The products wrap around."""
    mixed = counters * (0x9E3779B97F4A7C15 - 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64)):
        mixed = (mixed ^ ((mixed >> shift) & (2 ** (64 - shift) - 1))) * multiplier
    uniform = (((mixed >> 41) & (2**23 - 1)) + 0.5) / 2**23
    return -(-uniform.log()).log()
