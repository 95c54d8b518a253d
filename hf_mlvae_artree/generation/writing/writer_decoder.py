"""Codes to texts, in the words of a writer that the ml-VAE steers."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...modeling.mlvae.codes import Codes
from ...modeling.mlvae.outline import MAX_SENTENCES
from ...text.batches import chunks
from ...text.limits import check_text
from ..decoder import Decoder
from ..drawing import Seeds, seeds_for
from ..gumbel import gumbel_choice
from ..outlines import checked_outline
from ..sentences import sentence_spans
from .steering import COMMON_TOKENS, Steering
from .writer import Continuation, Writer, continuations, decoded

_PARAGRAPHS_AT_ONCE = 32
_KEYWORDS = 12  # in the writer's prompt
_KIND_KEYWORDS = 8  # of those, at most, that say what kind of text the model knows
_KEYWORD_CANDIDATES = 256  # tokens that are looked at for those, since most tokens are no whole words
_WHOLE_WORD = re.compile(r" [^\W\d_]{4,}")
_OPENING_WORDS = 4  # of the decoder's own. Left to itself, the writer often opens on another subject.
_OPENINGS = 3  # that the writer chooses among
_OPENING_KEYWORDS = 5  # that it sees for that choice
_COOLING = 0.7  # the share of the temperature, since a mix of two models is flatter than either
_SENTENCE_TOKENS = 256  # of the writer's: a last resort, as steering ends a sentence long before
_COUNTERS_A_SEED = 2**20  # more than any text has tokens


@dataclass(frozen=True)
class WriterDecoder:
    """Has the methods of `Decoder` that write.

    Args:
        own: The ml-VAE's decoder.
        writer: A causal language model.
        reliability: From 0 to 1: how much say the decoder has in the words. At 0 it gives only the topic.
        on_text: Gets each text piece by piece as it is written, and then a line break.
    """

    own: Decoder
    writer: Writer
    reliability: float
    on_text: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        if self.writer.is_masked:
            raise ValueError("A masked language model can only restyle. To write, give a causal one as the writer.")

    def decode(self, codes: Codes, seed: Seeds, sentences: int | None, prompt: str = "") -> Iterator[str]:
        """A paragraph for each code, which starts with `prompt`."""
        codes, seeds, sentences = self.own.checked(codes, seed, sentences)
        prompt = " ".join(check_text(prompt).split())
        for batch in chunks(range(len(codes)), _PARAGRAPHS_AT_ONCE):
            steering = self._steering(*self.own.latents(codes[batch], seeds[batch], sentences, prompt))
            if self.own.model.outliner is None:
                keywords = self._keywords(codes[batch])
                openings = [prompt] * len(batch) if prompt else self._openings(codes[batch], seeds[batch], keywords)
                yield from self._write(steering, seeds[batch], keywords, openings)
            else:
                drafts = list(self.own.decode(codes[batch], seeds[batch].tolist(), sentences))
                yield from self._write_after_drafts(steering, seeds[batch], drafts, prompt)

    def write_outlines(self, given: list[Any], seed: Seeds) -> list[str]:
        """A paragraph for each outline, with a sentence for each row."""
        outlines, seeds = [checked_outline(self.own.model, rows) for rows in given], seeds_for(seed, len(given))
        texts = self.own.write_outlines(outlines, seed)
        for batch in chunks([index for index, rows in enumerate(outlines) if len(rows)], _PARAGRAPHS_AT_ONCE):
            steering = self._steering(*self.own.outline_latents([outlines[index] for index in batch]))
            written = self._write_after_drafts(steering, seeds[batch], [texts[index] for index in batch], "")
            for index, text in zip(batch, written, strict=True):
                texts[index] = text
        return texts

    def rewrite(self, text: str, keep: Collection[int], code: Codes, seed: int) -> str:
        """Keep the sentences of `text` that have these indices, and write the others."""
        result, quiet = "", replace(self, on_text=None)
        for kept in self.own.kept_sentences(text, keep):
            if kept is None:
                (longer,) = quiet.decode(code, [seed], len(self._spans(result)) + 1, result)
                sentence = longer[len(result) :]
            else:
                sentence = self.own.tokenizer.decode(kept, skip_special_tokens=True)
            result = " ".join([*result.split(), *sentence.split()])
        return result

    def _steering(self, latents: Tensor, counts: Tensor) -> Steering:
        return Steering(self.own, self.writer.tokenizer, latents, counts, self.reliability)

    @torch.no_grad()
    def _keywords(self, codes: Tensor) -> list[list[str]]:
        """For each code, the words that it makes likely, and likelier than other codes do.

        A decoder with little say cannot keep the writer to its kind of text, so then words of that kind come first.
        """
        topics = self.own.model.decoding_parts.topics
        if topics is None:
            return [[] for _ in codes]
        probabilities = topics.log_probabilities(codes).exp()
        of_kind = round(_KIND_KEYWORDS * (1 - self.reliability))
        keywords = []
        for likely, offsets in zip(probabilities, topics.logit_offsets(codes), strict=True):
            words = self._typical_words(likely)[:of_kind] if of_kind else []
            words += self._best_words(likely.sqrt() * offsets)
            keywords.append(list(dict.fromkeys(words))[:_KEYWORDS])
        return keywords

    def _best_words(self, weights: Tensor) -> dict[str, float]:
        """The whole words among the tokens of the highest weights, with their weights. Each is above 0."""
        best, ids = weights.topk(min(_KEYWORD_CANDIDATES, len(weights)))
        pairs = zip(decoded(self.own.tokenizer, ids[:, None].tolist()), best.tolist(), strict=True)
        return {word.strip(): weight for word, weight in pairs if weight > 0 and _WHOLE_WORD.fullmatch(word)}

    def _typical_words(self, probabilities: Tensor) -> list[str]:
        """Likely words, by how much likelier they are than in the writer's language.

        BPE numbers its tokens by frequency, so by Zipf's law a word's probability there is inverse to its id.
        """
        likely = self._best_words(probabilities)
        rows = self.writer.encode([f" {word}" for word in likely]) if likely else []
        ratios = {word: probability * ids[-1] for (word, probability), ids in zip(likely.items(), rows, strict=True)}
        return sorted(ratios, key=ratios.__getitem__, reverse=True)

    def _openings(self, codes: Tensor, seeds: Tensor, keywords: list[list[str]]) -> list[str]:
        """For each code, of some openings that the decoder drafts, the one that the writer finds likeliest."""
        other_seeds = torch.cat([seeds ^ (number << 24) for number in range(_OPENINGS)])
        drafts = [
            self._opening(draft) for draft in self.own.decode(codes.repeat(_OPENINGS, 1), other_seeds.tolist(), 1)
        ]
        return [
            self.writer.likeliest(_keyword_prompt(words[:_OPENING_KEYWORDS]), drafts[row :: len(codes)])
            for row, words in enumerate(keywords)
        ]

    def _opening(self, draft: str) -> str:
        """The first words of a draft, and at most half of it. A weak decoder gives half as many."""
        words = draft.split()
        count = round(_OPENING_WORDS * (1 + self.reliability) / 2)
        return " ".join(words[: min(count, len(words) // 2)])

    def _write_after_drafts(self, steering: Steering, seeds: Tensor, drafts: list[str], prompt: str) -> Iterator[str]:
        """With an ml-vae-p the words follow the rows and not the code, so the topic comes from the decoder's drafts."""
        steering.pull_toward(drafts)
        keywords = [self._uncommon_words(draft) for draft in drafts]
        return self._write(steering, seeds, keywords, [prompt or self._opening(draft) for draft in drafts])

    def _uncommon_words(self, draft: str) -> list[str]:
        """The distinct words of a draft that have an uncommon token, in order."""
        words = list(dict.fromkeys(_WHOLE_WORD.findall(f" {draft}")))
        encodings = self.own.tokenizer.backend_tokenizer.encode_batch([f"A{word}" for word in words])
        return [word.strip() for word, found in zip(words, encodings, strict=True) if max(found.ids) > COMMON_TOKENS]

    @torch.no_grad()
    def _write(
        self, steering: Steering, seeds: Tensor, keywords: list[list[str]], openings: list[str]
    ) -> Iterator[str]:
        """Write a batch. Each text comes as soon as it and all before it are finished."""
        prompts = [_keyword_prompt(words) + opening for words, opening in zip(keywords, openings, strict=True)]
        texts, counts = Continuation(self.writer, prompts), steering.counts.tolist()
        start, steps = texts.ids.shape[1], _SENTENCE_TOKENS * max(MAX_SENTENCES, *counts)
        rows, output = torch.arange(len(prompts)), _OutputInOrder(self.on_text)
        for step in range(steps):
            written = continuations(self.writer.tokenizer, texts.ids, start)
            paragraphs = [openings[row] + text for row, text in zip(rows.tolist(), written, strict=True)]
            scores = steering(paragraphs, rows, texts.logits(), is_given=step == 0)
            counters = (seeds[rows] * _COUNTERS_A_SEED + step).to(scores.device)
            tokens = gumbel_choice(scores, counters, _COOLING * self.own.temperature, self.own.top_k).cpu()
            is_over = (tokens == steering.end) | (step == steps - 1)
            for row, paragraph, has_ended in zip(rows.tolist(), paragraphs, is_over.tolist(), strict=True):
                if has_ended:
                    yield from output.finish(row, self._trimmed(paragraph, counts[row], openings[row]))
                else:
                    output.show(row, paragraph.strip().rstrip("\ufffd"))  # without a character that is half written
            if is_over.all():
                return
            going = (~is_over).nonzero()[:, 0]
            rows = rows[going]
            texts.extend(tokens, going)

    def _trimmed(self, paragraph: str, count: int, opening: str) -> str:
        """The first `count` sentences, or all if that is 0, and never less than the opening."""
        spans = self._spans(paragraph)[: count or None]
        end = spans[-1][1] if spans else 0
        return paragraph[: max(end, len(opening))].strip()

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return sentence_spans(self.own.tokenizer, self.own.model.config.sentence_end_token_ids, text)


class _OutputInOrder:
    """Hands on the texts of a batch in their order, though they finish in any, and shows the first as it grows."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.on_text = on_text
        self.waiting: dict[int, str] = {}  # finished texts, by their rows
        self.row = 0  # whose turn it is
        self.shown = 0  # characters of that row

    def show(self, row: int, text: str) -> None:
        """Pass on what is new in a text, if it is this row's turn."""
        if self.on_text is not None and row == self.row and len(text) > self.shown:
            self.on_text(text[self.shown :])
            self.shown = len(text)

    def finish(self, row: int, text: str) -> Iterator[str]:
        """Take a finished text, and give those whose turn has come."""
        self.waiting[row] = text
        while self.row in self.waiting:
            finished = self.waiting.pop(self.row)
            if self.on_text is not None:
                self.on_text(f"{finished[self.shown :]}\n")
            self.row, self.shown = self.row + 1, 0
            yield finished


def _keyword_prompt(keywords: list[str]) -> str:
    return f"Keywords: {', '.join(keywords)}\n\nText\n" if keywords else "\n"
