"""ml-VAE's `PreTrainedModel`s."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import GenerationMixin
from transformers.utils import ModelOutput

from ...catalogue.names import SENTENCE_ENCODERS, model_part
from ...configuration.mlvae import MLVAEConfig
from ..base import PackedModel, at_every_position
from ..layers import Linear
from ..ops.matmul import at_least_float32, linear
from .bag_of_words import BagOfWords
from .decoder import Decoder, DecoderState
from .encoder import PretrainedEncoder
from .generation import LatentGeneration
from .latent import Gaussian, Latent
from .paragraphs import Paragraphs, readable, split_paragraphs
from .pretrained_decoder import CachedState, PretrainedDecoder
from .vocabulary_loss import vocabulary_loss

IGNORED_LABEL = -100
_OPENING_TOKENS = 32

State = DecoderState | CachedState


@dataclass
class MLVAEEncoderOutput(ModelOutput):
    """
    Args:
        last_hidden_state: (batch, tokens, latent): `pooler_output` at every position.
        pooler_output: (batch, latent): the posterior mean of the code that the decoder sees.
        posterior_mean: (batch, layers, latent).
        posterior_log_variance: (batch, layers, latent).
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    posterior_mean: Tensor | None = None
    posterior_log_variance: Tensor | None = None


@dataclass
class MLVAEOutput(ModelOutput):
    """
    Args:
        loss: The mean over paragraphs. In evaluation mode it is reconstruction + KL, the true bound.
        logits: (batch, tokens, vocabulary). Left out when training on labels, unless `output_logits` is set.
        reconstruction: (batch,): -log p(x|z), in nats.
        kl: (batch,): the KL of all layers, in nats.
        layer_kl: (batch, layers).
        posterior_mean: (batch, layers, latent).
        latent: (batch, latent): the code that the decoder saw.
        state: With `use_cache`, what to pass as `state` with the next tokens.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    reconstruction: Tensor | None = None
    kl: Tensor | None = None
    layer_kl: Tensor | None = None
    posterior_mean: Tensor | None = None
    latent: Tensor | None = None
    state: State | None = None


class MLVAEModel(PackedModel):
    """The encoder of an ml-VAE: a paragraph in, its code out."""

    config: MLVAEConfig
    _keys_to_ignore_on_load_unexpected = [r"^decoder\.", r"^lm_head\.", r"^bag_of_words\."]  # noqa: RUF012

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.has_latent = config.variant.latent is not None
        if config.decoder_config is None or (self.has_latent and config.encoder_config is None):
            self.embed_tokens = nn.Embedding(config.vocab_size, config.embedding_size)
        if config.variant.latent is not None:
            kind = (
                model_part(SENTENCE_ENCODERS[config.sentence_encoder])
                if config.encoder_config is None
                else PretrainedEncoder
            )
            self.encoder: Any = kind(config)
            self.latent: Latent = model_part(config.variant.latent)(config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.embed_tokens if self.config.encoder_config is None else self.encoder.backbone.get_input_embeddings()

    def embed(self, token_ids: Tensor) -> Tensor:
        """Normalised, since the same table is the output layer, where its scale must be free to change."""
        return functional.rms_norm(self.embed_tokens(token_ids), [self.config.embedding_size], eps=1e-6)

    def posterior(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Gaussian:
        """q(z|x) for each layer."""
        if not self.has_latent:
            raise ValueError(f"{self.config.vae_type} is a plain language model: it has no encoder and no codes.")
        return self.latent.posterior(self.encoder(input_ids, attention_mask, self.embed))

    def sample_prior(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """Draw codes, (count, latent). A plain language model's are zeros."""
        if not self.has_latent:
            return torch.zeros(count, self.config.latent_size, device=self.device)
        noise = torch.randn(count, self.config.variant.layers, self.config.latent_size, generator=generator)
        return self.latent.sample_prior(noise.to(self.device))

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **kwargs: Any) -> MLVAEEncoderOutput:
        """Encode paragraphs, padded on either side. A pretrained encoder needs the ids of its own tokenizer."""
        posterior = self.posterior(input_ids, attention_mask)
        code = posterior.mean[:, 0]
        output = MLVAEEncoderOutput(at_every_position(code, input_ids), code, *posterior)
        return self._as_requested(output, kwargs)


class MLVAEForCausalLM(LatentGeneration, PackedModel, GenerationMixin):
    """An ml-VAE: the encoder, the latent and the decoder."""

    config: MLVAEConfig
    _tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}  # noqa: RUF012

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.model = MLVAEModel(config)
        self.decoder: Any = Decoder(config) if config.decoder_config is None else PretrainedDecoder(config)
        if config.decoder_config is None:
            self.lm_head = Linear(config.embedding_size, config.vocab_size)
        else:
            self._tied_weights_keys = {}
        if self.model.has_latent:
            self.bag_of_words = BagOfWords(config)
        self._set_generation_defaults()
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        if self.config.decoder_config is None:
            return self.model.embed_tokens
        return self.decoder.language_model.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Linear:
        return (
            self.lm_head if self.config.decoder_config is None else self.decoder.language_model.get_output_embeddings()
        )

    def embed(self, token_ids: Tensor) -> Tensor:
        """For the decoder."""
        return (self.model if self.config.decoder_config is None else self.decoder).embed(token_ids)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        latent: Tensor | None = None,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        state: State | None = None,
        use_cache: bool | None = None,
        output_logits: bool | None = None,
        kl_scale: float = 1.0,
        **kwargs: Any,
    ) -> MLVAEOutput:
        """Predict each next token.

        Args:
            input_ids: (batch, tokens), padded on either side.
            attention_mask: Zero on padding.
            labels: The same ids, with -100 where nothing is to be scored. They are shifted here.
            latent: (batch, latent): codes to use. Without it they come from `encoder_input_ids`, or else from
                `input_ids`, and then the logits see the whole text through the code.
            encoder_input_ids: What the encoder reads, such as titles.
            encoder_attention_mask: Zero on its padding.
            state: From an earlier call with `use_cache`. `input_ids` then holds the new tokens alone.
            use_cache: Without labels, read one token at a time and return `state`. This has no gradients.
            output_logits: Whether to return logits beside the loss. By default, only in evaluation mode.
            kl_scale: Multiplies the KL's weight in training, for annealing.
        """
        mask = readable(input_ids, attention_mask, self.config)
        posterior = sample = layer_kl = None
        if state is not None:
            latent = state.latent
        elif latent is not None:
            latent = self.checked_latent(latent, len(input_ids))
        elif not self.model.has_latent:
            latent = self.model.sample_prior(len(input_ids))
        else:
            encoder_mask = self._some_prefixes(mask) if self.training and self.config.prefix_rate else mask
            posterior = self._posterior(input_ids, encoder_mask, encoder_input_ids, encoder_attention_mask)
            sample = posterior.draw(self._noise(posterior.mean, input_ids * mask, scoring=labels is not None))
            latent, layer_kl = sample[:, 0], self.model.latent.kl(posterior, sample)

        loss = logits = reconstruction = None
        if state is not None or (use_cache and labels is None):
            if labels is not None:
                raise ValueError("labels cannot be scored from a state: pass the whole text.")
            state = self.decoder.start(latent) if state is None else state
            features, state = self.decoder.read(self.embed(input_ids), input_ids, mask, state)
            logits = self._logits(features.flatten(0, 1)).unflatten(0, input_ids.shape)
        else:
            wants_logits = labels is None or (not self.training if output_logits is None else output_logits)
            read = (
                self._some_openings(mask) if self.training and self.config.opening_rate and not wants_logits else mask
            )
            text = split_paragraphs(input_ids, read, self.config.sentence_end_token_ids, markers_open=True)
            features = self.decoder(self.embed(text.token_ids), text, latent)
            if labels is not None:
                targets = functional.pad(labels[:, 1:], (0, 1), value=IGNORED_LABEL)
                total, reconstruction = self._reconstruction(features, text, targets[read])
                loss = total / len(latent)
                if sample is not None and self.training:
                    loss = loss + self.model.latent.penalty(sample, layer_kl, kl_scale)
                    owners, places = (mask & (targets != IGNORED_LABEL)).nonzero().unbind(1)
                    loss = loss + self.config.bow_weight * self.bag_of_words(latent, owners, targets[owners, places])
                elif layer_kl is not None:
                    loss = loss + layer_kl.sum(1).mean()
            if wants_logits:
                logits = self._padded_logits(features, mask, text)
        output = MLVAEOutput(
            loss=loss,
            logits=logits,
            reconstruction=reconstruction,
            kl=None if layer_kl is None else layer_kl.sum(1),
            layer_kl=layer_kl,
            posterior_mean=None if posterior is None else posterior.mean,
            latent=latent,
            state=state,
        )
        return self._as_requested(output, kwargs)

    def _reconstruction(self, features: Tensor, text: Paragraphs, targets: Tensor) -> tuple[Tensor, Tensor]:
        """-log p of the scored targets: the batch's sum, which has a gradient, and each paragraph's."""
        scored = (targets != IGNORED_LABEL).nonzero()[:, 0]
        total, each = vocabulary_loss(features.index_select(0, scored), self.get_output_embeddings(), targets[scored])
        return total, each.new_zeros(text.tokens.count).index_add_(0, text.tokens.owner[scored], each)

    def _posterior(
        self, input_ids: Tensor, mask: Tensor | None, encoder_ids: Tensor | None, encoder_mask: Tensor | None
    ) -> Gaussian:
        if encoder_ids is not None:
            return self.model.posterior(encoder_ids, encoder_mask)
        if self.config.conditional:
            raise ValueError("This model is conditional: pass the condition as encoder_input_ids, or pass a latent.")
        if self.config.encoder_config is not None:
            raise ValueError(
                "This model's encoder has its own tokenizer, in the folder encoder_tokenizer: pass its ids as "
                "encoder_input_ids, or pass a latent."
            )
        return self.model.posterior(input_ids, mask)

    def checked_latent(self, latent: Tensor, rows: int) -> Tensor:
        """A caller's codes, on the model's device."""
        if latent.shape != (rows, self.config.latent_size):
            raise ValueError(f"latent has shape {tuple(latent.shape)}, but must be {(rows, self.config.latent_size)}.")
        return at_least_float32(latent.to(self.device, self.dtype))

    def _some_prefixes(self, mask: Tensor) -> Tensor:
        """Cut a share of the paragraphs to a log-uniform length."""
        chosen, exponent = torch.rand(2, len(mask), 1, device=mask.device)
        exponent = torch.where(chosen < self.config.prefix_rate, exponent, 1.0)
        return mask & (mask.cumsum(1) <= (mask.sum(1, keepdim=True) ** exponent) + 1)

    def _some_openings(self, mask: Tensor) -> Tensor:
        is_whole = torch.rand(len(mask), 1, device=mask.device) >= self.config.opening_rate
        return mask & (is_whole | (mask.cumsum(1) <= _OPENING_TOKENS))

    def _noise(self, like: Tensor, token_ids: Tensor, scoring: bool) -> Tensor:
        if self.training:
            return torch.randn_like(like)
        if not scoring:
            return torch.zeros_like(like)
        # The bound needs a sample. Seeding it by the text makes the result the same in any batch, on any device.
        seeds = (token_ids * (token_ids != 0).cumsum(1)).sum(1).tolist()
        rows = [torch.randn(like.shape[1:], generator=torch.Generator().manual_seed(seed)) for seed in seeds]
        return torch.stack(rows).to(like)

    def _logits(self, features: Tensor) -> Tensor:
        head = self.get_output_embeddings()
        return linear(features, head.weight, head.bias)

    def _padded_logits(self, features: Tensor, mask: Tensor, text: Paragraphs) -> Tensor:
        """A position that is not read repeats the logits of the last one that was."""
        read_so_far = mask.cumsum(1)
        rows = (read_so_far + text.tokens.starts[:, None]) * (read_so_far > 0)
        return self._logits(functional.pad(features, (0, 0, 1, 0))[rows.flatten()]).unflatten(0, mask.shape)
