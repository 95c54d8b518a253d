"""Write texts with a writer."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ...modeling.mlvae.outline import MAX_SENTENCES
from ...text.batches import chunks
from ...text.limits import check_text
from ..drawing import draw_codes
from ..encoding import encoder_ids, posterior_of
from ..outlines import draw_outlines
from ..own_decoding import OwnDecoding
from ..sentence_sampler import gumbel_choice
from ..sentences import sentence_spans
from .steering import COMMON_TOKENS, Steering
from .writer import Continuation, Writer, decoded, likeliest

_PARAGRAPHS_AT_ONCE = 32
_KEYWORDS, _OPENING_WORDS = 12, 4
_OPENINGS, _OPENING_KEYWORDS = 3, 5  # that the writer chooses among, and the keywords that it sees for that
_WHOLE_WORD = re.compile(r" [^\W\d_]{4,}")
_COOLING = 0.7  # the share of the temperature, since a mix of two models is flatter than either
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
            if self.model.outliner is None:
                drafts = [""] * len(outlined) if prompt else self._first_sentences(codes[batch], seeds[batch])
            else:
                drafts = list(super().decode(codes[batch], seeds[batch], sentences))
            yield from self._write(outlined, seeds[batch], drafts, prompt, sentences)

    def write_outlines(self, outlines: list[Tensor], seeds: Tensor) -> list[str]:
        texts, drafts = [""] * len(outlines), super().write_outlines(outlines, seeds)
        for batch in chunks([index for index, outline in enumerate(outlines) if len(outline)], _PARAGRAPHS_AT_ONCE):
            codes = torch.zeros(len(batch), self.model.config.latent_size, device=self.model.device)
            outlined = _behind(codes, [outlines[index] for index in batch])
            written = self._write(outlined, seeds[batch], [drafts[index] for index in batch], "", None)
            for index, text in zip(batch, written, strict=True):
                texts[index] = text
        return texts

    def rewrite(self, sentences: list[list[int] | None], code: Tensor, seed: int) -> str:
        text, quiet = "", replace(self, on_text=None)
        for ids in sentences:
            if ids is None:
                (longer,) = quiet.decode(code, torch.tensor([seed]), len(self._spans(text)) + 1, text)
            sentence = longer[len(text) :].strip() if ids is None else self._text([ids])
            text = f"{text} {sentence}".strip()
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

    def _first_sentences(self, codes: Tensor, seeds: Tensor) -> list[str]:
        """For each code, of some that the decoder drafts, the one whose opening the writer likes best."""
        many = torch.cat([seeds ^ (number << 24) for number in range(_OPENINGS)])
        drafts, chosen = list(super().decode(codes.repeat(_OPENINGS, 1), many, 1)), []
        for row, words in enumerate(self._keywords(codes)):
            by_opening = {_opening(draft): draft for draft in drafts[row :: len(codes)]}
            chosen.append(by_opening[likeliest(self.writer, _prompt(words[:_OPENING_KEYWORDS]), list(by_opening))])
        return chosen

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return sentence_spans(self.tokenizer, self.model.config.sentence_end_token_ids, text)

    @torch.no_grad()
    def _write(
        self, codes: Tensor, seeds: Tensor, drafts: list[str], prompt: str, sentences: int | None
    ) -> Iterator[str]:
        """Write a batch, given the decoder's own drafts. Each text comes as soon as it and all before it are done."""
        tokenizer = self.writer.tokenizer
        steering = Steering(self.model, self.tokenizer, tokenizer, codes, {**self.rules, "sentences": sentences})
        if self.model.outliner is None:
            keywords = self._keywords(codes)
        else:  # whose words follow the rows, and not the code
            keywords = list(map(self._uncommon_words, drafts))
            steering.lean_toward(drafts)
        openings = [prompt or _opening(draft) for draft in drafts]
        prompts = [_prompt(words) + opening for words, opening in zip(keywords, openings, strict=True)]
        texts = Continuation(self.writer, prompts)
        start, wanted = texts.ids.shape[1], steering.sentences.tolist()
        steps = _SENTENCE_TOKENS * max(MAX_SENTENCES, *wanted)
        rows, finished, given, shown = torch.arange(len(codes)), {}, 0, ""
        for step in range(steps):
            # Decoded after the prompt's last token, which keeps the space before the first new word.
            before, after = (decoded(tokenizer, texts.ids[:, start - 1 : end].tolist()) for end in (start, None))
            lines = [
                openings[row] + new[len(old) :] for row, old, new in zip(rows.tolist(), before, after, strict=True)
            ]
            scores = steering.steer(lines, rows, texts.logits(), is_given=not step)
            counters = (seeds[rows] * _STEPS + step).to(scores.device)
            tokens = gumbel_choice(scores, counters, _COOLING * self.temperature, self.top_k).cpu()
            is_over = (tokens == steering.end) | (step == steps - 1)
            for row, line, over in zip(rows.tolist(), lines, is_over.tolist(), strict=True):
                if over:
                    spans = self._spans(line)[: wanted[row] or None]
                    finished[row] = line[: max(spans[-1][1] if spans else 0, len(openings[row]))].strip()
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

    def _keywords(self, codes: Tensor) -> list[list[str]]:
        """For each code, the words that it makes likely, and likelier than other codes do."""
        topics = self.model.decoding_parts.topics
        if topics is None:
            return [[] for _ in codes]
        with torch.no_grad():
            weights = topics.log_probabilities(codes).exp().sqrt() * topics.lift(codes)
        best = weights.topk(min(8 * _KEYWORDS, weights.shape[1]))
        spellings = (decoded(self.tokenizer, ids[scores > 0, None].tolist()) for scores, ids in zip(*best, strict=True))
        return [[word[1:] for word in words if _WHOLE_WORD.fullmatch(word)][:_KEYWORDS] for words in spellings]

    def _uncommon_words(self, draft: str) -> list[str]:
        """The distinct words of a draft that have an uncommon token, in order."""
        words = list(dict.fromkeys(_WHOLE_WORD.findall(f" {draft}")))
        encodings = self.tokenizer.backend_tokenizer.encode_batch([f"A{word}" for word in words])
        return [word[1:] for word, found in zip(words, encodings, strict=True) if max(found.ids) > COMMON_TOKENS]


def _prompt(keywords: list[str]) -> str:
    return f"Keywords: {', '.join(keywords)}\n\nText\n" if keywords else "\n"


def _opening(draft: str) -> str:
    """The first words of the decoder's own text. Left to itself, the writer often opens on another subject."""
    words = draft.split()
    return " ".join(words[: min(_OPENING_WORDS, len(words) // 2)])


def with_outlines(own: OwnDecoding, codes: Tensor, seeds: Tensor, sentences: int | None) -> Tensor:
    """The codes, and behind those of an ml-vae-p the outlines from which its own decoder would write."""
    if own.model.outliner is None:
        return codes
    return _behind(codes, draw_outlines(own.model, codes, seeds.to(codes.device), own.temperature, sentences))


def _behind(codes: Tensor, outlines: list[Tensor]) -> Tensor:
    rows = pad_sequence([functional.pad(outline, (1, 0), value=1.0) for outline in outlines], batch_first=True)
    return torch.cat([codes, rows.flatten(1).to(codes)], dim=1)
