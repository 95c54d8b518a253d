"""Write texts with the ml-VAE's own decoder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..configuration.decoding import DECODING_RULES
from ..modeling.mlvae.codes import checked_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import MAX_SENTENCES
from ..modeling.mlvae.rules.chosen import default_settings
from ..text.batches import chunks
from ..text.limits import tokenize
from .outlines import draw_outlines, write_outlines
from .sentence_sampler import Paragraph, SentenceSampler

_PARAGRAPHS_AT_ONCE = 64
_NEW_TOKENS = 1024  # after a prompt
_PROMPT_TOKENS_AT_ONCE = 32_768


@dataclass(frozen=True)
class OwnDecoding:
    """Each way to write, with the settings of a `LatentSpace`. `rules` holds only those that the user chose."""

    model: MLVAEForCausalLM
    tokenizer: PreTrainedTokenizerFast
    encoder_tokenizer: PreTrainedTokenizerFast
    temperature: float
    top_k: int
    rules: Mapping[str, Any]

    def checked(self, codes: Tensor, sentences: int | None) -> tuple[Tensor, int | None]:
        """A caller's codes on the model's device, and the number of sentences to write, if that is fixed."""
        sentences = (self.rules.get("sentences") or None) if sentences is None else sentences
        if sentences is not None and not 1 <= sentences <= MAX_SENTENCES:
            raise ValueError(f"sentences is {sentences}, but must be from 1 to {MAX_SENTENCES}.")
        shape = (len(codes), self.model.config.latent_size)
        codes = checked_codes(codes, shape, self.model.get_output_embeddings().weight)
        if not codes.isfinite().all():
            raise ValueError("The codes must be finite numbers.")
        return codes, sentences

    @torch.no_grad()
    def decode(self, codes: Tensor, seeds: Tensor, sentences: int | None) -> Iterator[str]:
        """A paragraph for each code."""
        codes, sentences = self.checked(codes, sentences)
        for start in range(0, len(codes), _PARAGRAPHS_AT_ONCE):
            batch = slice(start, start + _PARAGRAPHS_AT_ONCE)
            yield from map(self._text, self._paragraphs(codes[batch], seeds[batch], sentences, {}))

    @torch.no_grad()
    def write_outlines(self, outlines: list[Tensor], seeds: Tensor) -> list[str]:
        """A paragraph for each outline, with a sentence for each row."""
        codes = torch.zeros(len(outlines), self.model.config.latent_size, device=self.model.device)
        sampler = self._sampler(None, topic_pull=0, paragraph_ban=self.rules.get("paragraph_ban", 0))
        return list(map(self._text, write_outlines(sampler, outlines, codes, seeds.to(codes.device))))

    @torch.no_grad()
    def rewrite(self, sentences: list[list[int] | None], code: Tensor, seed: int) -> str:
        """A paragraph of the sentences that are given as token ids, and of new ones in place of each None."""
        kept = {place: ids for place, ids in enumerate(sentences) if ids is not None}
        code, count = self.checked(code, len(sentences))
        return self._text(self._paragraphs(code, torch.tensor([seed]), count, kept)[0])

    def continue_prompt(
        self, prompt: str, count: int, condition: str | None, sentences: int | None, seed: int | None
    ) -> Iterator[str]:
        """`count` paragraphs that start with `prompt`. Each code is drawn given the condition, or else the prompt.

        The rules are those that the user chose, then the defaults that follow prompts, then the generation config's.
        """
        defaults = default_settings(self.model.decoding_parts, is_greedy=not self.temperature)
        settings = {name: defaults[name] for name, rule in DECODING_RULES.items() if rule.follows_prompts}
        settings |= {"max_new_tokens": _NEW_TOKENS, "do_sample": bool(self.temperature), **self.rules}
        settings["sentences"] = self.checked(torch.zeros(0, self.model.config.latent_size), sentences)[1]
        if self.temperature:
            settings |= {"temperature": self.temperature, "top_k": self.top_k}
        if condition is not None or (prompt.strip() and self.model.model.has_own_tokenizer):
            read = prompt if condition is None else condition
            settings["encoder_input_ids"] = torch.tensor(tokenize(self.encoder_tokenizer, [read]))
        input_ids, device = torch.tensor(tokenize(self.tokenizer, [prompt])), self.model.device
        longest = max(input_ids.shape[1], settings.get("encoder_input_ids", input_ids).shape[1])
        for batch in chunks(range(count), min(_PARAGRAPHS_AT_ONCE, max(_PROMPT_TOKENS_AT_ONCE // longest, 1))):
            # `generate` draws from torch's global generator, which a seed must leave as the caller had it.
            with torch.random.fork_rng([device] * (device.type == "cuda"), enabled=seed is not None):
                if seed is not None:
                    torch.manual_seed(seed + batch[0] * 1_000_003)
                ids = self.model.generate(input_ids, num_return_sequences=len(batch), **settings)
            yield from self.tokenizer.batch_decode(ids, skip_special_tokens=True)

    def _sampler(self, sentences: int | None, **changes: Any) -> SentenceSampler:
        defaults = default_settings(self.model.decoding_parts, is_greedy=not self.temperature)
        settings = {**defaults, **self.rules, **changes, "sentences": sentences}
        return SentenceSampler(self.model, self.temperature, self.top_k, settings)

    def _paragraphs(
        self, codes: Tensor, seeds: Tensor, sentences: int | None, kept: Mapping[int, list[int]]
    ) -> list[Paragraph]:
        seeds = seeds.to(codes.device)
        if self.model.outliner is None:
            return self._sampler(sentences)(codes, seeds, kept)
        outlines = draw_outlines(self.model, codes, seeds, self.temperature, sentences)
        written = write_outlines(self._sampler(None), outlines, codes, seeds)
        return [[kept.get(place, ids) for place, ids in enumerate(paragraph)] for paragraph in written]

    def _text(self, paragraph: Paragraph) -> str:
        """Join the sentences. One from an outline lacks its leading space if its row came from a text's opening."""
        parts = [list(chain(*paragraph))] if self.model.outliner is None else paragraph
        return " ".join(word for ids in parts for word in self.tokenizer.decode(ids, skip_special_tokens=True).split())
