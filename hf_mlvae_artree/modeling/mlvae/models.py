"""The whole ml-VAE as a `PreTrainedModel`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput

from ...configuration.mlvae import MLVAEConfig
from ..base import IGNORED_LABEL
from ..embedded import token_ids_of
from ..internals import is_hooked
from ..layers import Linear, refuse_gradient
from ..ops.matmul import linear
from .bag_of_words import BagOfWords
from .codes import Codes
from .decoder import State
from .encoder_model import MLVAEModel
from .generation import LatentGeneration
from .lexicon import Lexicon
from .outline import Outliner, sign_pattern
from .paragraphs import Paragraphs, TokenVectors, readable, some_prefixes, split_paragraphs
from .parts import new_decoder
from .vocabulary_loss import vocabulary_loss

__all__ = ["MLVAEForCausalLM", "MLVAEModel"]

_WITHOUT_KL = (
    "The model was given no labels, so this loss leaves out the KL, and it would learn to copy each text through its "
    "code. With compute_loss_func or label_smoothing_factor the Trainer withholds them. Pass labels, with "
    "output_logits=True if you need logits, and add your term to outputs.loss."
)
_NOT_SHIFTED = (
    "This loss scores the logits against the tokens that the model has just read, so it would learn to copy. Set "
    "label_smoothing_factor to 0, or shift the labels by one."
)


@dataclass
class MLVAEOutput(ModelOutput):
    """
    Args:
        loss: The mean over paragraphs. In evaluation mode it is reconstruction + KL, the true bound.
        logits: (batch, tokens, vocabulary). Left out when training on labels, unless `output_logits` is set.
        reconstruction: (batch,): -log p(x|z), in nats.
        kl: (batch,): the KL of all layers, in nats.
        layer_kl: (batch, layers). In ml-vae-p a last column holds that of all the sentences' latents.
        posterior_mean: (batch, layers, latent).
        latent: (batch, latent): the code that the decoder saw.
        state: With `use_cache`, what to pass as `state` with the next tokens.
        hidden_states: With `output_hidden_states`, each (batch, tokens, width): the token embeddings, and the features
            that the output layer reads.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    reconstruction: Tensor | None = None
    kl: Tensor | None = None
    layer_kl: Tensor | None = None
    posterior_mean: Tensor | None = None
    latent: Tensor | None = None
    state: State | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class Batch(NamedTuple):
    """What the decoder is to read. Each tensor is (batch, tokens, ...)."""

    ids: Tensor
    mask: Tensor
    embeddings: Tensor | None  # without them, only the tokens that are needed are looked up


class Code(NamedTuple):
    """The code that the decoder sees and, if the encoder gave it, how it was drawn."""

    latent: Tensor
    posterior_mean: Tensor | None = None
    sample: Tensor | None = None  # of every layer
    layer_kl: Tensor | None = None


class Decoded(NamedTuple):
    """What the decoder made of a batch."""

    features: Tensor | None = None  # (batch, tokens, features)
    loss: Tensor | None = None
    reconstruction: Tensor | None = None
    state: State | None = None
    outline_kl: Tensor | None = None


class MLVAEForCausalLM(LatentGeneration):
    """An ml-VAE: the encoder, the latent and the decoder."""

    config: MLVAEConfig
    _tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}  # noqa: RUF012

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.model = MLVAEModel(config)
        self.decoder = new_decoder(config)
        if self.decoder.shares_embeddings:
            self.lm_head = Linear(config.embedding_size, config.vocab_size)
        else:
            self._tied_weights_keys = {}
        if self.model.has_latent:
            self.bag_of_words = BagOfWords(config)
        self.outliner = Outliner(config) if config.variant.has_outlines else None
        self.lexicon = Lexicon(config.lexicon_size) if config.lexicon_size else None
        self._set_generation_defaults()
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.decoder.table(self)

    def set_input_embeddings(self, value: Any) -> None:
        self.decoder.set_table(self, value)

    def get_output_embeddings(self) -> nn.Linear:
        return self.decoder.head(self)

    def set_output_embeddings(self, new_embeddings: nn.Linear) -> None:
        self.decoder.set_head(self, new_embeddings)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        latent: Codes | None = None,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        state: State | None = None,
        use_cache: bool | None = None,
        output_logits: bool | None = None,
        kl_scale: float = 1.0,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        logits_to_keep: int = 0,
        softmax_stride: int = 1,
        **kwargs: Any,
    ) -> MLVAEOutput:
        """Predict each next token.

        Args:
            input_ids: (batch, tokens), padded on either side.
            attention_mask: Zero on padding.
            labels: The same ids, with -100 where nothing is to be scored. They are shifted here.
            latent: (batch, latent): codes to use. Without it they come from `encoder_input_ids`, or else from
                `input_ids`, and then the logits see the whole text through the code. ml-vae-p reads its outline from
                `input_ids` too, unless it has a code and no labels: then it takes the likeliest.
            encoder_input_ids: What the encoder reads, such as titles.
            encoder_attention_mask: Zero on its padding.
            state: From an earlier call with `use_cache`. `input_ids` then holds the new tokens alone.
            use_cache: Without labels, read one token at a time and return `state`. This has no gradients.
            output_logits: Whether to return logits beside the loss. By default, only in evaluation mode.
            kl_scale: Multiplies the KL's weight in training, for annealing.
            inputs_embeds: (batch, tokens, embedding), in place of the looked-up embeddings. The sentences are found in
                `input_ids` if those are given too, or else in the tokens whose embeddings are nearest.
            output_hidden_states: Return `hidden_states` too.
            logits_to_keep: If above 0, give logits for this many last positions alone.
            softmax_stride: In training, score one in this many of the tokens that the batch lacks, which is faster.
        """
        is_stepwise = state is not None or bool(use_cache and labels is None)
        wants_states = self._wants_hidden_states(output_hidden_states)
        wants_logits = labels is None or (not self.training if output_logits is None else output_logits)
        batch = self._batch(input_ids, attention_mask, inputs_embeds, embed_all=is_stepwise or wants_states)
        if state is None:
            code = self._code(batch, latent, encoder_input_ids, encoder_attention_mask, scoring=labels is not None)
        else:
            code = Code(state.latent)

        if is_stepwise:
            decoded = self._read_on(batch, state or self.decoder.start(self._outlined(code.latent)), labels)
        else:
            stride = softmax_stride if self.training else 1
            decoded = self._read_whole(batch, code, labels, kl_scale, stride, wants_logits or wants_states)
        kls = [kl for kl in (code.layer_kl, decoded.outline_kl) if kl is not None]
        layer_kl = torch.cat(kls, dim=1) if kls else None
        features: Any = decoded.features
        states: Any = (batch.embeddings, features) if wants_states else None
        logits = self._logits(features[:, -logits_to_keep:]) if wants_logits else None
        if self.training and labels is None and logits is not None:
            self._guard_against_withheld_labels(logits, batch.ids[:, -logits_to_keep:], code)
        output = MLVAEOutput(
            loss=decoded.loss,
            logits=logits,
            reconstruction=decoded.reconstruction,
            kl=None if layer_kl is None else layer_kl.sum(1),
            layer_kl=layer_kl,
            posterior_mean=code.posterior_mean,
            latent=code.latent[:, : self.config.latent_size],
            state=decoded.state,
            hidden_states=states,
        )
        return self._as_requested(output, kwargs)

    def _batch(
        self, input_ids: Tensor | None, attention_mask: Tensor | None, embeddings: Tensor | None, embed_all: bool
    ) -> Batch:
        """Whoever looks at the embeddings gets them as (batch, tokens, width)."""
        table = self.get_input_embeddings()
        input_ids = token_ids_of(input_ids, embeddings, table.weight)
        if embeddings is None and (embed_all or is_hooked(table)):
            embeddings = table(input_ids)
        return Batch(input_ids, readable(input_ids, attention_mask, self.config), embeddings)

    def _code(
        self, batch: Batch, given: Codes | None, encoder_ids: Tensor | None, encoder_mask: Tensor | None, scoring: bool
    ) -> Code:
        if given is not None:
            codes = self.checked_latent(given, len(batch.ids))
            return Code(codes if scoring else self._outlined(codes))
        if not self.model.has_latent:
            return Code(torch.zeros(len(batch.ids), self.config.latent_size, device=batch.ids.device))
        mask = batch.mask
        if self.training and self.config.prefix_rate:
            mask = some_prefixes(mask, self.config.prefix_rate)
        embeddings = batch.embeddings if self.decoder.shares_embeddings else None
        posterior = self._posterior(batch.ids, mask, encoder_ids, encoder_mask, embeddings)
        sample = posterior.draw(self._noise(posterior.mean, batch.ids * batch.mask, scoring))
        return Code(sample[:, 0], posterior.mean, sample, self.model.latent.kl(posterior, sample))

    def _read_on(self, batch: Batch, state: State, labels: Tensor | None) -> Decoded:
        if labels is not None:
            raise ValueError("labels cannot be scored from a state: pass the whole text.")
        assert batch.embeddings is not None
        features, state = self.decoder.read(batch.embeddings, batch.ids, batch.mask, state)
        return Decoded(features, state=state)

    def _read_whole(
        self, batch: Batch, code: Code, labels: Tensor | None, kl_scale: float, stride: int, wants_features: bool
    ) -> Decoded:
        text = split_paragraphs(batch.ids, batch.mask, self.config.sentence_end_token_ids, markers_open=True)
        tokens = TokenVectors(self.get_input_embeddings(), batch.embeddings)
        steering, outline_kl = self._with_outlines(code.latent, tokens, text, scoring=labels is not None)
        features = self.decoder(tokens, text, steering)
        padded = _at_every_position(features, batch.mask, text) if wants_features else None
        if labels is None:
            return Decoded(padded)
        targets = functional.pad(labels[:, 1:], (0, 1), value=IGNORED_LABEL)
        total, reconstruction = self._reconstruction(features, text, targets[batch.mask], stride)
        loss = self._loss(total / len(targets), code, batch.mask, targets, kl_scale)
        if outline_kl is not None:
            loss = loss + (kl_scale * self.config.outline_kl_weight if self.training else 1) * outline_kl.mean()
        return Decoded(padded, loss, reconstruction, outline_kl=outline_kl)

    def _with_outlines(
        self, codes: Tensor, tokens: TokenVectors, text: Paragraphs, scoring: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Append the sentences' latents to codes that lack them. Also returns their KL, (batch, 1)."""
        if self.outliner is None or codes.shape[1] > self.config.latent_size:
            return codes, None
        like = codes.new_empty(text.sentence_tokens.count, self.config.outline_size)
        ids = functional.pad(text.sentence_tokens.pad(text.token_ids, 0), (1, 0))
        ids[:, 0] = 1 + sign_pattern(codes)[text.sentences.owner]  # so that each code tried for a text gets other rows
        noise = self._noise(like, ids, scoring)
        rows, posterior = self.outliner.read(tokens, text, noise)
        return rows.behind(codes), rows.sentences.sum(self.outliner.kl(codes, rows, posterior))[:, None]

    def _guard_against_withheld_labels(self, logits: Tensor, input_ids: Tensor, code: Code) -> None:
        """Refuse the two ways in which a loss that is computed outside the model would teach it to copy its input."""
        if code.sample is not None:
            refuse_gradient(logits, _WITHOUT_KL)
        else:  # nothing follows the end of a text, so only labels that were not shifted score it
            refuse_gradient(logits, _NOT_SHIFTED, where=input_ids == self.config.eos_token_id)

    def _loss(self, reconstruction: Tensor, code: Code, mask: Tensor, targets: Tensor, kl_scale: float) -> Tensor:
        """In training, with the defences against collapse. Otherwise the true bound."""
        if code.sample is None or not self.training:
            return reconstruction if code.layer_kl is None else reconstruction + code.layer_kl.sum(1).mean()
        loss = reconstruction + self.model.latent.penalty(code.sample, code.layer_kl, kl_scale)
        owners, places = (mask & (targets != IGNORED_LABEL)).nonzero().unbind(1)
        return loss + self.config.bow_weight * self.bag_of_words(code.latent, owners, targets[owners, places])

    def _reconstruction(
        self, features: Tensor, text: Paragraphs, targets: Tensor, stride: int
    ) -> tuple[Tensor, Tensor]:
        """-log p of the scored targets: the batch's sum, which has a gradient, and each paragraph's."""
        scored = (targets != IGNORED_LABEL).nonzero()[:, 0]
        head, scale = self.get_output_embeddings(), self.decoder.logit_scale
        total, each = vocabulary_loss(features.index_select(0, scored), head, targets[scored], scale, stride)
        return total, each.new_zeros(text.tokens.count).index_add_(0, text.tokens.owner[scored], each)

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
        head, rows = self.get_output_embeddings(), features.flatten(0, 1)
        is_plain = isinstance(head, nn.Linear)  # and not wrapped in an adapter
        logits = linear(rows, head.weight, head.bias) if is_plain else head(rows.to(head.weight.dtype))
        return self.decoder.logit_scale(logits).unflatten(0, features.shape[:2])


def _at_every_position(features: Tensor, mask: Tensor, text: Paragraphs) -> Tensor:
    """(tokens, features) -> (batch, tokens, features). A position that is not read repeats the last one that was."""
    read_so_far = mask.cumsum(1)
    return functional.pad(features, (0, 0, 1, 0))[(read_so_far + text.tokens.starts[:, None]) * (read_so_far > 0)]
