"""The encoder of an ml-VAE as a `PreTrainedModel`."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from ...configuration.mlvae import MLVAEConfig
from ..base import PackedModel, at_every_position
from ..embedded import token_ids_of
from ..internals import is_hooked
from ..layers import resized_table
from .encoder import Filters, ParagraphEncoder
from .latent import Gaussian, Latent
from .paragraphs import TokenVectors
from .parts import LATENTS, decoder_class, encoder_class


@dataclass
class MLVAEEncoderOutput(ModelOutput):
    """
    Args:
        last_hidden_state: (batch, tokens, latent): `pooler_output` at every position.
        pooler_output: (batch, latent): the posterior mean of the code that the decoder sees.
        posterior_mean: (batch, layers, latent).
        posterior_log_variance: (batch, layers, latent).
        hidden_states: With `output_hidden_states`: the token embeddings, and `last_hidden_state`.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    posterior_mean: Tensor | None = None
    posterior_log_variance: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class MLVAEModel(PackedModel):
    """The encoder of an ml-VAE: a paragraph in, its code out."""

    config: MLVAEConfig
    _keys_to_ignore_on_load_unexpected = [r"^decoder\.", r"^lm_head\.", r"^bag_of_words\."]  # noqa: RUF012

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        kind = encoder_class(config)
        self.has_latent = kind is not None
        self.has_own_tokenizer = kind is not None and kind.has_own_tokenizer
        if decoder_class(config).shares_embeddings or (self.has_latent and not self.has_own_tokenizer):
            self.embed_tokens = nn.Embedding(config.vocab_size, config.embedding_size)
        if kind is not None and config.variant.latent is not None:
            self.encoder: ParagraphEncoder = kind(config)
            self.latent: Latent = LATENTS[config.variant.latent](config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Filters):
            initialization.copy_(module.weight, module.initial_weight())

    @property
    def pretrained(self) -> PreTrainedModel | None:
        return self.encoder.pretrained if self.has_latent else None

    def get_input_embeddings(self) -> Any:
        return self.encoder.table(self) if self.has_latent else getattr(self, "embed_tokens", None)

    def set_input_embeddings(self, value: Any) -> None:
        if self.has_latent:
            self.encoder.set_table(self, value)
        else:
            self.embed_tokens = value

    def resize_vocabulary(self, size: int) -> None:
        # Beside a pretrained part, our table is not the one that `resize_token_embeddings` resizes.
        if hasattr(self, "embed_tokens"):
            self.embed_tokens = resized_table(self.embed_tokens, size)

    def posterior(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, embeddings: Tensor | None = None
    ) -> Gaussian:
        """The posterior q(z|x) of padded paragraphs: a mean and a log variance, each (batch, layers, latent)."""
        table = self._table()
        if embeddings is None and is_hooked(table):
            embeddings = table(input_ids)
        return self.latent.posterior(self.encoder(input_ids, attention_mask, TokenVectors(table, embeddings)))

    def sample_prior(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """Draw codes, (count, latent). A plain language model's are zeros, on the CPU."""
        if not self.has_latent:
            return torch.zeros(count, self.config.latent_size)
        noise = torch.randn(count, self.config.variant.layers, self.config.latent_size, generator=generator)
        return self.latent.sample_prior(noise.to(self.device))

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> MLVAEEncoderOutput:
        """Encode paragraphs, padded on either side. A pretrained encoder needs the ids of its own tokenizer.

        The other arguments are as in `MLVAEForCausalLM.forward`.
        """
        table, wants_states = self._table(), self._wants_hidden_states(output_hidden_states)
        input_ids = token_ids_of(input_ids, inputs_embeds, table.weight)
        embeddings = table(input_ids) if inputs_embeds is None and wants_states else inputs_embeds
        posterior = self.posterior(input_ids, attention_mask, embeddings)
        code = posterior.mean[:, 0]
        last = at_every_position(code, input_ids)
        states: Any = (embeddings, last) if wants_states else None
        return self._as_requested(MLVAEEncoderOutput(last, code, *posterior, states), kwargs)

    def _table(self) -> nn.Embedding:
        if not self.has_latent:
            raise ValueError(f"{self.config.vae_type} is a plain language model: it has no encoder and no codes.")
        return self.encoder.table(self)
