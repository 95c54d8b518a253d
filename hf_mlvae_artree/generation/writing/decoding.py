"""Write texts with a writer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ...modeling.mlvae.outline import MAX_SENTENCES
from ...text.limits import check_text
from ..drawing import draw_codes
from ..encoding import encoder_ids, posterior_of
from ..outlines import draw_outlines
from ..own_decoding import OwnDecoding
from ..sentence_sampler import gumbel_choice
from ..sentences import sentence_spans
from .steering import Steering, decoded
from .writer import Continuation, Writer

_PARAGRAPHS_AT_ONCE = 32
_KEYWORDS = 8
_SENTENCE_TOKENS = 256  # of the writer's: a last resort, as steering ends a sentence long before
_STEPS = 2**20  # for each seed, in the noise's counters


@dataclass(frozen=True)
class WriterDecoding(OwnDecoding):
    """Each way to write, with a writer's words. `on_text` gets them as they come, and a line break after each text."""

    writer: Writer
    on_text: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        if self.writer.is_masked:
            raise ValueError("A masked language model can only restyle. To write, give a causal one as the writer.")

    def decode(self, codes: Tensor, seeds: Tensor, sentences: int | None, prompt: str = "") -> Iterator[str]:
        codes, sentences = self.checked(codes, sentences)
        for start in range(0, len(codes), _PARAGRAPHS_AT_ONCE):
            batch = slice(start, start + _PARAGRAPHS_AT_ONCE)
            outlined = with_outlines(self, codes[batch], seeds[batch], sentences)
            yield from self._write(outlined, seeds[batch], prompt, {**self.rules, "sentences": sentences})

    def write_outlines(self, outlines: list[Tensor], seeds: Tensor) -> list[str]:
        texts = [""] * len(outlines)
        filled = [index for index, outline in enumerate(outlines) if len(outline)]
        for batch in torch.tensor(filled, dtype=torch.long).split(_PARAGRAPHS_AT_ONCE) if filled else ():
            codes = torch.zeros(len(batch), self.model.config.latent_size, device=self.model.device)
            written = self._write(_behind(codes, [outlines[index] for index in batch]), seeds[batch], "", self.rules)
            for index, text in zip(batch.tolist(), written, strict=True):
                texts[index] = text
        return texts

    def rewrite(self, sentences: list[list[int] | None], code: Tensor, seed: int) -> str:
        text, quiet = "", replace(self, on_text=None)
        for ids in sentences:
            if ids is None:
                (text,) = quiet.decode(code, torch.tensor([seed]), len(self._spans(text)) + 1, text)
            else:
                text = f"{text} {self._text([ids])}".strip()
        return text

    def continue_prompt(
        self, prompt: str, count: int, condition: str | None, sentences: int | None, seed: int | None
    ) -> Iterator[str]:
        source, read = None, prompt if condition is None else condition
        if self.model.model.has_latent and read.strip():
            source = posterior_of(
                self.model, self.encoder_tokenizer, encoder_ids(self.model, self.encoder_tokenizer, [read])
            )
        for codes, seeds in draw_codes(self.model, count, source, seed):
            yield from self.decode(codes, seeds, sentences, " ".join(check_text(prompt).split()))

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return sentence_spans(self.tokenizer, self.model.config.sentence_end_token_ids, text)

    @torch.no_grad()
    def _write(self, codes: Tensor, seeds: Tensor, prompt: str, rules: Mapping[str, Any]) -> Iterator[str]:
        """Write a batch. Each text is given as soon as it, and all before it, are finished."""
        tokenizer = self.writer.tokenizer
        steering = Steering(self.model, self.tokenizer, tokenizer, codes, rules)
        texts = Continuation(self.writer, [f"{line}\n{prompt}" for line in self._keyword_lines(codes)])
        start, wanted = texts.ids.shape[1], steering.sentences.tolist()
        steps = _SENTENCE_TOKENS * max(MAX_SENTENCES, *wanted)
        rows, finished, given, shown = torch.arange(len(codes)), {}, 0, ""
        for step in range(steps):
            # Decoded after the prompt's last token, which keeps the space before the first new word.
            before, after = (decoded(tokenizer, texts.ids[:, start - 1 : end]) for end in (start, None))
            lines = [prompt + new[len(old) :] for old, new in zip(before, after, strict=True)]
            scores = steering.steer(lines, rows, texts.logits())
            counters = (seeds[rows] * _STEPS + step).to(scores.device)
            tokens = gumbel_choice(scores, counters, self.temperature, self.top_k).cpu()
            is_over = (tokens == steering.end) | (step == steps - 1)
            for row, line, over in zip(rows.tolist(), lines, is_over.tolist(), strict=True):
                if over:
                    spans = self._spans(line)[: wanted[row] or None]
                    finished[row] = line[: max(spans[-1][1] if spans else 0, len(prompt))].strip()
                elif row == given:
                    shown = self._show(line.strip().rstrip("\ufffd"), shown)
            while given in finished:
                self._show(f"{finished[given]}\n", shown)
                yield finished.pop(given)
                given, shown = given + 1, ""
            if is_over.all():
                return
            going = (~is_over).nonzero()[:, 0]
            rows = rows[going]
            texts.extend(tokens, going)

    def _show(self, text: str, shown: str) -> str:
        """Pass on what is new in a text, and return all that has been passed on."""
        if self.on_text is not None and len(text) > len(shown):
            self.on_text(text[len(shown) :])
        return max(text, shown, key=len)

    def _keyword_lines(self, codes: Tensor) -> list[str]:
        """For each code, the start of the writer's prompt: the words that the code makes likeliest."""
        topics, codes = self.model.decoding_parts.topics, codes[:, : self.model.config.latent_size]
        if topics is None:
            return [""] * len(codes)
        weights = topics.log_probabilities(codes).exp().sqrt() * topics.lift(codes)
        lines = []
        for scores, tokens in zip(*weights.topk(min(8 * _KEYWORDS, weights.shape[1])), strict=True):
            spellings = self.tokenizer.batch_decode(tokens[scores > 0, None].tolist())
            words = [word.strip() for word in spellings if word[:1] == " " and len(word) > 4 and word[1:].isalpha()]
            lines.append(f"Keywords: {', '.join(words[:_KEYWORDS])}\n" if words else "")
        return lines


def with_outlines(own: OwnDecoding, codes: Tensor, seeds: Tensor, sentences: int | None) -> Tensor:
    """The codes, and behind those of an ml-vae-p the outlines from which its own decoder would write."""
    if own.model.outliner is None:
        return codes
    return _behind(codes, draw_outlines(own.model, codes, seeds.to(codes.device), own.temperature, sentences))


def _behind(codes: Tensor, outlines: list[Tensor]) -> Tensor:
    rows = pad_sequence([functional.pad(outline, (1, 0), value=1.0) for outline in outlines], batch_first=True)
    return torch.cat([codes, rows.flatten(1).to(codes)], dim=1)
