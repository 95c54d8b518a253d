"""Codes to texts, with the ml-VAE's own decoder. Every way to write goes through one loop, `Decoder._sample`."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..modeling.base import is_any
from ..modeling.mlvae.codes import Codes, as_codes, checked_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import MAX_SENTENCES, rows_of, sign_pattern
from ..modeling.mlvae.rules.chosen import RulesProcessor, default_settings, rules_for
from ..modeling.mlvae.sampling import write
from ..text.batches import chunks
from ..text.limits import tokenize
from .drawing import Seeds, seeds_for
from .gumbel import gumbel_choice
from .outlines import checked_outline, draw_outlines, with_outlines
from .sentences import sentence_ids

_PARAGRAPHS_AT_ONCE = 128
_PROMPT_TOKENS_AT_ONCE = 32_768  # over a batch, whose states a pretrained decoder keeps in memory
_SENTENCE_TOKENS = 160  # with the token that opens it. A sentence that gets so long is caught in a loop.
_OUTLINE_COOLING = 0.8  # the words' share of the temperature, since a row has already chosen what its sentence says
_PLAIN_TOKENS = 80  # of a text that stands in for a real one


@dataclass(frozen=True)
class Decoder:
    """Writes with the settings of a `LatentSpace`. `rules` holds only the decoding rules that the user chose.

    The noise of a token depends on the seed and on the token's place alone. So a text is a function of its code and
    seed, whatever else is in the batch, and near codes get near texts.
    """

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    temperature: float
    top_k: int
    rules: Mapping[str, Any]

    def decode(self, codes: Codes, seed: Seeds, sentences: int | None, prompt: str = "") -> Iterator[str]:
        """A paragraph for each code, which starts with `prompt`."""
        codes, seeds, sentences = self.checked(codes, seed, sentences)
        start = tokenize(self.tokenizer, [prompt])[0][:-1]  # without the end token
        # A prompt says what the text is about, and greedy search after one loops unless the bans hold.
        rules = self._rules(is_greedy=False, topic_pull=0) if prompt else self._rules(not self.temperature)
        batch_size = min(max(_PROMPT_TOKENS_AT_ONCE // len(start), 1), _PARAGRAPHS_AT_ONCE)
        for batch in chunks(range(len(codes)), batch_size):
            latents, counts = self.latents(codes[batch], seeds[batch], sentences, prompt)
            for ids in self._sample(latents, seeds[batch], counts, start, rules):
                text = self._text(ids)
                yield text if prompt else " ".join(text.split())

    def write_outlines(self, given: list[Any], seed: Seeds) -> list[str]:
        """A paragraph for each outline, with a sentence for each row."""
        outlines, seeds = [checked_outline(self.model, rows) for rows in given], seeds_for(seed, len(given))
        # There is no code to lean toward, and a row is to give the same sentence wherever it stands.
        rules = self._rules(not self.temperature, paragraph_ban=0) | {"topic_pull": 0}
        texts = [""] * len(outlines)
        for batch in chunks([index for index, rows in enumerate(outlines) if len(rows)], _PARAGRAPHS_AT_ONCE):
            latents, counts = self.outline_latents([outlines[index] for index in batch])
            written = self._sample(latents, seeds[batch], counts, [self.model.config.bos_token_id], rules)
            for index, ids in zip(batch, written, strict=True):
                texts[index] = " ".join(self._text(ids).split())
        return texts

    def rewrite(self, text: str, keep: Collection[int], code: Codes, seed: int) -> str:
        """Keep the sentences of `text` that have these indices, and write the others from the code's plans."""
        sentences = self.kept_sentences(text, keep)
        code, seeds, _ = self.checked(code, [seed], len(sentences))
        latent, _ = self.latents(code, seeds, len(sentences))
        ids, rules = [self.model.config.bos_token_id], self._rules(not self.temperature)
        for place, kept in enumerate(sentences):
            if kept is None:
                (ids,) = self._sample(latent, seeds, torch.tensor([place + 1]), ids, rules)
            else:
                ids += kept
        return " ".join(self._text(ids).split())

    def plan(self, codes: Codes, seed: Seeds, sentences: int | None) -> list[Tensor]:
        """With an ml-vae-p: for each code, the outline from which `decode` writes."""
        self.model.required_outliner()
        codes, seeds, sentences = self.checked(codes, seed, sentences)
        outlines = draw_outlines(self.model, codes, seeds, self.temperature, sentences or 1)
        return [rows[:sentences] for rows in outlines]

    def plain_samples(self, count: int) -> tuple[Tensor, list[list[int]]]:
        """Latents from the prior, and the starts of texts that follow the model's own probabilities for them.

        They stand in for real texts where a model has saved no measurement of those.
        """
        plain, seeds = replace(self, temperature=1.0, top_k=0), torch.arange(count)
        with torch.no_grad():
            codes = self.model.model.sample_prior(count, torch.Generator().manual_seed(0))
        latents, counts = plain.latents(codes, seeds, None)
        start = [self.model.config.bos_token_id]
        return latents, plain._sample(latents, seeds, counts, start, {"well_formed": True}, _PLAIN_TOKENS)

    def checked(self, codes: Codes, seed: Seeds, sentences: int | None) -> tuple[Tensor, Tensor, int | None]:
        """A caller's codes on the model's device, a seed for each, and the number of sentences if that is fixed."""
        codes = as_codes(codes)
        seeds = seeds_for(seed, len(codes))
        if sentences is None:
            sentences = self.rules.get("sentences") or None
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        shape = (len(codes), self.model.config.latent_size)
        codes = checked_codes(codes, shape, self.model.get_output_embeddings().weight)
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        return codes, seeds, sentences

    def latents(self, codes: Tensor, seeds: Tensor, sentences: int | None, prompt: str = "") -> tuple[Tensor, Tensor]:
        """What the decoder reads for each code, and how many sentences it is to write, or 0 if that is left to it."""
        if self.model.outliner is None:
            return codes, torch.full((len(codes),), sentences or 0)
        begun = 1 + self.tokenizer(prompt, verbose=False)["input_ids"].count(self._marker)
        outlines = draw_outlines(self.model, codes, seeds, self.temperature, sentences or begun)
        outlines = [rows[:sentences] for rows in outlines]
        return with_outlines(codes, outlines), torch.tensor([len(rows) for rows in outlines])

    def outline_latents(self, outlines: list[Tensor]) -> tuple[Tensor, Tensor]:
        """As `latents`, for outlines that have no code."""
        codes = torch.zeros(len(outlines), self.model.config.latent_size, device=self.model.device)
        return with_outlines(codes, outlines), torch.tensor([len(rows) for rows in outlines])

    def kept_sentences(self, text: str, keep: Collection[int]) -> list[list[int] | None]:
        """For each sentence of the text, its token ids if it is kept, or else None."""
        sentences = sentence_ids(tokenize(self.tokenizer, [text])[0], self._marker)
        count = len(sentences)
        if count > MAX_SENTENCES:
            raise ValueError(f"The text has {count:,} sentences, and at most {MAX_SENTENCES} can be rewritten.")
        if any(not -count <= place < count for place in keep):
            raise ValueError(f"keep is {sorted(keep)}, but the text has {count} sentences, numbered from 0.")
        kept = {place % count for place in keep}
        return [ids if place in kept else None for place, ids in enumerate(sentences)]

    @property
    def _marker(self) -> int:
        return self.model.config.sentence_end_token_ids[0]

    def _rules(self, is_greedy: bool, **other_defaults: Any) -> dict[str, Any]:
        """Every rule's setting. The sentences are counted in `_sample`, since each row may have its own number."""
        defaults = default_settings(self.model.decoding_parts, is_greedy)
        return {**defaults, **other_defaults, **self.rules, "sentences": 0}

    @torch.no_grad()
    def _sample(
        self,
        latents: Tensor,
        seeds: Tensor,
        counts: Tensor,
        start: list[int],
        settings: Mapping[str, Any],
        most_tokens: int = MAX_SENTENCES * _SENTENCE_TOKENS,
    ) -> list[list[int]]:
        """For each latent, `start` and the tokens that follow it, until the paragraph has its count of sentences."""
        model, config, marker, end = self.model, self.model.config, self._marker, self.model.config.eos_token_id
        has_outlines = model.outliner is not None
        temperature = _OUTLINE_COOLING * self.temperature if has_outlines else self.temperature
        rules = RulesProcessor(rules_for(settings, model.decoding_parts, latents), config, len(latents))
        seeds, counts = seeds.to(latents.device), counts.to(latents.device)
        is_counted = counts > 0
        last_places = torch.where(is_counted, counts, start.count(marker) + MAX_SENTENCES)

        def choose(rows: Tensor, so_far: Tensor, logits: Tensor) -> Tensor:
            markers = is_any(so_far, *config.sentence_end_token_ids).cumsum(1)
            place = markers[:, -1]  # of the sentence in its paragraph
            position = (markers == place[:, None]).sum(1) - 1  # of the next token in its sentence
            runs_on = position.clamp(max=so_far.shape[1] - len(start)) == _SENTENCE_TOKENS - 1  # after any prompt
            rules.rows = rows
            logits = rules(so_far, logits)
            # A row that was read from a text's last sentence may end without a mark, and so with the end token.
            may_end = (position > 0) if has_outlines else ~is_counted[rows]
            logits[:, end].masked_fill_(~may_end, -torch.inf)
            counters = self._noise_streams(latents[rows], seeds[rows], place) * _SENTENCE_TOKENS + position
            tokens = gumbel_choice(logits, counters, temperature, self.top_k)
            tokens = tokens.masked_fill(runs_on, end)
            tokens = tokens.masked_fill((tokens == end) & is_counted[rows], marker)
            return tokens.masked_fill(place >= last_places[rows], end)

        prompts = torch.tensor([start], device=latents.device).expand(len(latents), -1)
        state, pad = model.decoder.start(latents), config.pad_token_id
        written = write(model, prompts, None, state, choose, [end], len(start) + most_tokens, pad)[:, len(start) :]
        rows = [[token for token in row if token not in (pad, end)] for row in written.tolist()]
        return [start + self._without_run_on(ids) for ids in rows]

    def _noise_streams(self, latents: Tensor, seeds: Tensor, places: Tensor) -> Tensor:
        """A number for each sentence: from its seed and its place, or from its seed and its row of the outline."""
        if self.model.outliner is None:
            return seeds * MAX_SENTENCES + places
        outlines = rows_of(latents, self.model.config)  # (paragraphs, sentences, 1 + width)
        rows = outlines[torch.arange(len(latents), device=latents.device), places.clamp(max=outlines.shape[1] - 1), 1:]
        return (seeds * 2**30 + sign_pattern(rows)) * MAX_SENTENCES

    def _without_run_on(self, ids: list[int]) -> list[int]:
        """Leave out a last sentence that never ended, unless it is the only one."""
        unfinished = ids[::-1].index(self._marker) if self._marker in ids else 0
        return ids[:-unfinished] if unfinished == _SENTENCE_TOKENS - 1 else ids

    def _text(self, ids: list[int]) -> str:
        if self.model.outliner is None:
            return self.tokenizer.decode(ids, skip_special_tokens=True)
        # A sentence lacks its leading space if its row came from a text's opening.
        sentences = sentence_ids([*ids, self.model.config.eos_token_id], self._marker)
        return " ".join(self.tokenizer.decode(sentence, skip_special_tokens=True).strip() for sentence in sentences)
