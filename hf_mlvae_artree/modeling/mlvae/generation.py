"""How `generate` gets a code, and follows the decoding rules."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, StoppingCriteriaList

from ...configuration.decoding import DECODING_RULES
from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from ..internals import CarriesState
from .bag_of_words import BagOfWords
from .codes import Codes, as_codes, checked_codes
from .decoder import Decoder, State
from .encoder_model import MLVAEModel
from .latent import Gaussian
from .lexicon import Lexicon
from .outline import Outliner, OutlineRows
from .paragraphs import TokenVectors, readable, split_paragraphs
from .rules.chosen import RulesProcessor, rules_for
from .rules.rule import DecodingParts
from .sampling import sample_quickly
from .saved_beside import SavedBesideWeights
from .stop_strings import StopAcrossSentences

_POSITIONAL = list(inspect.signature(GenerationMixin.generate).parameters)[3:]  # those after `generation_config`
# Settings that need transformers' own loop. It gives a custom loop no tokenizer, which the last two need.
_STOCK_LOOP_SETTINGS = ("custom_generate", "streamer", "synced_gpus", "stop_strings", "token_healing")


class LatentGeneration(CarriesState, SavedBesideWeights, GenerationMixin):
    """The part of `MLVAEForCausalLM` that writes."""

    config: MLVAEConfig
    model: MLVAEModel
    decoder: Decoder
    bag_of_words: BagOfWords
    outliner: Outliner | None
    lexicon: Lexicon | None

    def _set_generation_defaults(self) -> None:
        self.generation_config.update(max_length=1024)
        if not self.config.plain_decoding:
            # Greedy search repeats itself, the more so when each sentence starts afresh from a similar plan.
            self.generation_config.update(do_sample=True, temperature=0.7, top_k=50)

    @property
    def decoding_parts(self) -> DecodingParts:
        """What the decoding rules are given."""
        self.forget_if_trained()
        topics = self.bag_of_words if self.model.has_latent and self.config.bow_weight > 0 else None
        return DecodingParts(self.config, self.decoder, topics, None if self.config.lexicon_is_stale else self.lexicon)

    def checked_latent(self, latent: Codes, rows: int) -> Tensor:
        """A caller's codes, on the model's device. Those of ml-vae-p may have their outlines behind them."""
        width = self.config.latent_size
        extra = np.shape(latent)[-1] - width if np.ndim(latent) else 0
        if self.outliner is not None and extra > 0 and not extra % (self.config.outline_size + 1):
            width += extra
        return checked_codes(latent, (rows, width), self.decoder.head(self).weight)

    def _outlined(self, codes: Tensor) -> Tensor:
        """Append the likeliest sentences' latents to codes that lack them, if the model needs them."""
        return codes if self.outliner is None or codes.shape[1] > self.config.latent_size else self.outliner.draw(codes)

    def required_outliner(self) -> Outliner:
        """The outliner, or an error for a variant that has none."""
        if self.outliner is None:
            raise ValueError(f"{self.config.vae_type} has no outlines: train a model with --variant ml-vae-p.")
        return self.outliner

    def read_rows(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> tuple[OutlineRows, Gaussian]:
        """The sentences' posteriors, and their means. A text that ends with a marker has zeros as its last row."""
        mask = readable(input_ids, attention_mask, self.config)
        text = split_paragraphs(input_ids, mask, self.config.sentence_end_token_ids, markers_open=True)
        return self.required_outliner().read(TokenVectors(self.get_input_embeddings(), None), text)

    @torch.no_grad()
    def generate(
        self,
        inputs: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        *args: Any,
        latent: Codes | None = None,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        """`GenerationMixin.generate`, for a code.

        The code is `latent`, (batch, latent). Without it, it is drawn from q(z | `encoder_input_ids`), or else from
        q(z | prompt), or else from the prior: for an empty prompt, or an encoder with another tokenizer. Each returned
        sample draws its own; beams share one.

        It also takes the decoding rules of `LatentSpace`, such as `topic_pull`, `repeat_ban` and `sentences`, as
        arguments or in a generation config. `mlvae train` saves those that stop loops and invented words.
        """

        def setting(name: str) -> Any:
            configured = (getattr(config, name, None) for config in (generation_config, self.generation_config))
            return next((value for value in (kwargs.get(name), *configured) if value is not None), None)

        parts = self.decoding_parts
        rule_settings = {name: setting(name) for name in DECODING_RULES}
        copies = _choose_loop(setting, kwargs, has_positional_arguments=bool(args))
        prompts, mask = kwargs.pop("input_ids", inputs), kwargs.pop("attention_mask", None)
        if prompts is None or not prompts.shape[1]:
            prompts, mask = torch.full((1, 1), self.config.bos_token_id, device=self.device), None
        if mask is None:
            mask = (prompts != self.config.pad_token_id).long()
        if latent is not None:
            latent = as_codes(latent)
            latent = self.checked_latent(latent, len(latent))
        given = [prompts, mask, latent, encoder_input_ids, encoder_attention_mask]
        prompts, mask, codes, *encoder_inputs = _in_equal_rows(given, copies, self.device)
        if codes is None:
            codes = self.checked_latent(self._draw_latent(prompts, mask, *encoder_inputs), len(prompts))
        if self.outliner is not None and codes.shape[1] == self.config.latent_size:
            temperature = (setting("temperature") or 1.0) if setting("do_sample") else 0.0
            codes = self._outline_prompts(
                codes, prompts, mask, latent is None, temperature, rule_settings["sentences"] or 1
            )

        kwargs = {name: value for name, value in kwargs.items() if name not in DECODING_RULES}
        kwargs |= dict(zip(_POSITIONAL, args, strict=False))
        rules = rules_for(rule_settings, parts, codes)
        if rules:
            processor = RulesProcessor(rules, self.config, len(codes))
            kwargs["logits_processor"] = LogitsProcessorList([*(kwargs.get("logits_processor") or ()), processor])
        if setting("stop_strings") and kwargs.get("tokenizer") is not None:
            criterion = StopAcrossSentences(self.config, kwargs["tokenizer"], setting("stop_strings"))
            kwargs["stopping_criteria"] = StoppingCriteriaList([*(kwargs.get("stopping_criteria") or ()), criterion])
        if kwargs.get("max_new_tokens") is not None:
            kwargs.setdefault("max_length", None)  # or transformers warns of a clash with our default
        return GenerationMixin.generate(self, prompts, generation_config, attention_mask=mask, latent=codes, **kwargs)

    def _posterior(
        self,
        input_ids: Tensor,
        mask: Tensor,
        encoder_ids: Tensor | None,
        encoder_mask: Tensor | None,
        embeddings: Tensor | None = None,
    ) -> Gaussian:
        """q(z|x), from the encoder's ids, or else from the decoder's if the encoder can read those."""
        if encoder_ids is not None:
            return self.model.posterior(encoder_ids, encoder_mask)
        if self.config.conditional:
            raise ValueError("This model is conditional: pass the condition as encoder_input_ids, or pass a latent.")
        if self.model.has_own_tokenizer:
            raise ValueError(
                "This model's encoder has its own tokenizer, in the folder encoder_tokenizer: pass its ids as "
                "encoder_input_ids, or pass a latent."
            )
        return self.model.posterior(input_ids, mask, embeddings)

    def _draw_latent(
        self, prompts: Tensor, mask: Tensor, encoder_ids: Tensor | None, encoder_mask: Tensor | None
    ) -> Tensor:
        from_prior = self.model.sample_prior(len(prompts))
        cannot_read_prompts = self.model.has_own_tokenizer and not self.config.conditional
        if encoder_ids is None and (cannot_read_prompts or not self.model.has_latent):
            return from_prior
        posterior = self._posterior(prompts, mask, encoder_ids, encoder_mask)
        from_text = posterior.draw(torch.randn_like(posterior.mean))[:, 0]
        if encoder_ids is not None:
            return from_text
        is_word = mask.bool() & ~is_any(prompts, self.config.bos_token_id, self.config.eos_token_id)
        return torch.where(is_word.any(1, keepdim=True), from_text, from_prior)

    def _outline_prompts(
        self, codes: Tensor, prompts: Tensor, mask: Tensor, keeps_prompt: bool, temperature: float, fewest: int
    ) -> Tensor:
        """Outlines that last as long as the prompts, and if `keeps_prompt` start with their finished sentences."""
        assert self.outliner is not None
        values, sentences = self.read_rows(prompts, mask)[0]
        begun = sentences.sum(values[:, 0]).long()
        is_finished = sentences.position < sentences.lengths[sentences.owner] - 1
        given = OutlineRows(values * (is_finished & keeps_prompt)[:, None], sentences)
        noise = self.outliner.draw_noise(len(codes), temperature) if temperature else None
        return self.outliner.draw(codes, noise, begun.clamp(min=fewest), given)

    def prepare_inputs_for_generation(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        latent: Tensor | None = None,
        state: State | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Always step from the state, whatever `use_cache` says: Trainer saves it as False."""
        inputs = {"logits_to_keep": 1, "output_hidden_states": kwargs.get("output_hidden_states")}
        if state is None:
            return inputs | {
                "input_ids": input_ids,
                "attention_mask": attention_mask,
                "latent": latent,
                "use_cache": True,
            }
        return inputs | {"input_ids": input_ids[:, -1:], "state": state}


def _choose_loop(setting: Callable[[str], Any], kwargs: dict[str, Any], has_positional_arguments: bool) -> int:
    """Put the quick loop into `kwargs` if it will do. Returns how many samples of each row need a code of their own."""
    if setting("num_beams") not in (None, 1):
        return 1
    if not (has_positional_arguments or any(map(setting, _STOCK_LOOP_SETTINGS))):
        kwargs["custom_generate"] = sample_quickly
    copies = setting("num_return_sequences") or 1
    if copies > 1:
        kwargs["num_return_sequences"] = 1
    return copies


def _in_equal_rows(given: list[Any], copies: int, device: torch.device) -> list[Any]:
    """Repeat each tensor that has one row to match the others, and then each row `copies` times."""
    sizes = {len(values) for values in given if values is not None}
    if len(sizes - {1}) > 1:
        raise ValueError(f"The prompts, latent and encoder_input_ids have {sorted(sizes)} rows: give one or all.")
    return [
        None if values is None else values.expand(max(sizes), -1).repeat_interleave(copies, 0).to(device)
        for values in given
    ]
