"""How `generate` gets a code, and carries the decoder's state from token to token."""

from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin
from transformers.utils import ModelOutput

from ..base import is_any
from .sampling import sample_quickly

# Arguments of `generate` that need transformers' own loop.
_STOCK_LOOP_ARGUMENTS = ("custom_generate", "streamer", "synced_gpus")


class LatentGeneration:
    """The overrides of `GenerationMixin` for `MLVAEForCausalLM`."""

    _is_stateful = True  # the state cannot be rolled back, so assisted generation is refused

    def _set_generation_defaults(self: Any) -> None:
        # Greedy search repeats itself, the more so when each sentence starts afresh from a similar plan.
        self.generation_config.update(do_sample=True, temperature=0.7, top_k=50, max_length=1024)

    @torch.no_grad()
    def generate(
        self: Any,
        inputs: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        *args: Any,
        latent: Tensor | None = None,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        """`GenerationMixin.generate`, for a code.

        The code is `latent`, (batch, latent). Without it, it is drawn from q(z | `encoder_input_ids`), or else from
        q(z | prompt), or else from the prior: for an empty prompt, or an encoder with another tokenizer. Each returned
        sample draws its own; beams share one.
        """

        def setting(name: str) -> int:
            sources = (kwargs.get(name), getattr(generation_config, name, None), getattr(self.generation_config, name))
            return next((value for value in sources if value is not None), 1)

        prompts, mask = kwargs.pop("input_ids", inputs), kwargs.pop("attention_mask", None)
        if latent is not None:
            latent = torch.atleast_2d(torch.as_tensor(latent))
        if prompts is None or not prompts.shape[1]:
            prompts, mask = torch.full((1, 1), self.config.bos_token_id, device=self.device), None
        given = [prompts, mask, latent, encoder_input_ids, encoder_attention_mask]
        sizes = {len(values) for values in given if values is not None}
        if len(sizes - {1}) > 1:
            raise ValueError(f"The prompts, latent and encoder_input_ids have {sorted(sizes)} rows: give one or all.")
        if kwargs.get("max_new_tokens") is not None:
            kwargs.setdefault("max_length", None)  # or transformers warns of a clash with our default
        copies = 1
        if setting("num_beams") == 1:
            if (copies := setting("num_return_sequences")) > 1:
                kwargs["num_return_sequences"] = 1
            if not args and all(kwargs.get(name) is None for name in _STOCK_LOOP_ARGUMENTS):
                kwargs["custom_generate"] = sample_quickly
        prompts, mask, latent, encoder_input_ids, encoder_attention_mask = (
            None if values is None else values.expand(max(sizes), -1).repeat_interleave(copies, 0).to(self.device)
            for values in given
        )
        if mask is None:
            mask = (prompts != self.config.pad_token_id).long()
        if latent is None:
            latent = self._draw_latent(prompts, mask, encoder_input_ids, encoder_attention_mask)
        latent = self.checked_latent(latent, copies * max(sizes))
        return GenerationMixin.generate(
            self, prompts, generation_config, *args, attention_mask=mask, latent=latent, **kwargs
        )

    def _draw_latent(
        self: Any, prompts: Tensor, mask: Tensor, encoder_ids: Tensor | None, encoder_mask: Tensor | None
    ) -> Tensor:
        from_prior = self.model.sample_prior(len(prompts))
        cannot_read_prompts = self.config.encoder_config is not None and not self.config.conditional
        if encoder_ids is None and (cannot_read_prompts or not self.model.has_latent):
            return from_prior
        posterior = self._posterior(prompts, mask, encoder_ids, encoder_mask)
        from_text = posterior.draw(torch.randn_like(posterior.mean))[:, 0]
        if encoder_ids is not None:
            return from_text
        is_word = mask.bool() & ~is_any(prompts, self.config.bos_token_id, self.config.eos_token_id)
        return torch.where(is_word.any(1, keepdim=True), from_text, from_prior)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def prepare_inputs_for_generation(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        latent: Tensor | None = None,
        state: Any = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Always step from the state, whatever `use_cache` says: Trainer saves it as False."""
        if state is None:
            return {"input_ids": input_ids, "attention_mask": attention_mask, "latent": latent, "use_cache": True}
        return {"input_ids": input_ids[:, -1:], "state": state}

    def _update_model_kwargs_for_generation(
        self, outputs: ModelOutput, model_kwargs: dict[str, Any], *args: Any, **kwargs: Any
    ) -> dict[str, Any]:
        return {**model_kwargs, "state": outputs["state"]}

    def _reorder_cache(self, state: Any, beam_idx: Tensor) -> Any:
        return state.select(beam_idx)
