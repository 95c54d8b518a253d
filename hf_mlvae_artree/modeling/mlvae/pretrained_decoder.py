"""A causal language model in the word LSTM's place, steered by the code and by each sentence's plan."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, Cache, DynamicCache, PreTrainedModel

from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from ..internals import cache_argument, forked
from ..layers import Silent
from ..pretrained import token_states
from .decoder import Decoder
from .paragraphs import Paragraphs, TokenVectors
from .vocabulary_loss import LogitScale

_INPUT_SHARE = 0.1  # token embeddings are about that much smaller than last hidden states
_TOPIC_INPUT, _TOPIC_OUTPUT = 0.15, 0.3  # shares of an embedding's size, and of a topic model's logits
_RIDGE = 1e-3


class CachedState(NamedTuple):
    """A `State` around the language model's cache."""

    latent: Tensor
    plan: Tensor
    plan_c: Tensor
    seen: Tensor  # (paragraphs, cached positions): which of them are not padding
    features: Tensor  # after the last token read
    cache: Cache

    def select(self, rows: Tensor) -> "CachedState":
        """Keep, repeat or reorder paragraphs."""
        cache = forked(self.cache)
        cache.reorder_cache(rows)
        latent, plan, plan_c, seen, features = (values.index_select(0, rows) for values in self[:5])
        return CachedState(latent, plan, plan_c, seen, features, cache)


class PretrainedDecoder(Decoder):
    """Adds a map of [code; plan] to each token's embedding, as Optimus does with its code, and to its last state.

    Both maps start at zero, which leaves the language model as it is, until `follow_topics` or training moves them.
    """

    shares_embeddings = False
    topic_pull = 0.8  # it drifts off the topic by itself

    def __init__(self, config: MLVAEConfig, planner: Callable[[MLVAEConfig], Any]) -> None:
        super().__init__(config)
        self.language_model = AutoModelForCausalLM.from_config(config.decoder_config)
        self._cache_argument = cache_argument(self.language_model.base_model)
        self.logit_scale = _logit_scale(self.language_model) if config.scale_logits else LogitScale()
        self.planner = planner(config)
        inputs = config.latent_size + config.plan_size
        self.steer_input = Silent(inputs, self.language_model.get_input_embeddings().embedding_dim)
        self.steer_output = Silent(inputs, self.language_model.get_output_embeddings().in_features)

    @property
    def pretrained(self) -> PreTrainedModel:
        return self.language_model

    def table(self, model: Any) -> nn.Embedding:
        return self.language_model.get_input_embeddings()

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        self.language_model.set_input_embeddings(table)
        self.language_model.config.vocab_size = model.config.decoder_config.vocab_size = len(table.weight)

    def head(self, model: Any) -> nn.Linear:
        return self.language_model.get_output_embeddings()

    def set_head(self, model: Any, head: nn.Linear) -> None:
        self.language_model.set_output_embeddings(head)

    @property
    def start_token_id(self) -> int:
        """Our start token must differ from the end token. The language model reads the one that it knows."""
        own = self.language_model.config.bos_token_id
        return self.config.eos_token_id if own is None else own

    def _with_own_start(self, embeddings: Tensor, token_ids: Tensor) -> Tensor:
        # Not through `__call__`: a hook on the table expects one call, for the whole batch.
        start = self.language_model.get_input_embeddings().forward(token_ids.new_full((1,), self.start_token_id))
        return torch.where((token_ids == self.config.bos_token_id)[..., None], start, embeddings)

    @torch.no_grad()
    def follow_topics(self, weight: Tensor, frequencies: Tensor, codes: Tensor) -> None:
        """Point the code's part of both maps at the tokens that the topic model expects.

        A few texts a step give these maps gradients that are mostly noise, so they would take long to get there.
        """
        size, shares = self.config.latent_size, frequencies.sqrt()  # so that "the" does not outweigh the topics' words
        table = self.language_model.get_input_embeddings().weight
        directions = _fit_logits(table, weight, shares)
        scale = _TOPIC_INPUT / _INPUT_SHARE * table.std() / (codes @ directions.T).std()
        self.steer_input.weight[:, :size] = scale * directions
        table = self.language_model.get_output_embeddings().weight
        self.steer_output.weight[:, :size] = (
            _TOPIC_OUTPUT / self.logit_scale.factor * _fit_logits(table, weight, shares)
        )

    def forward(self, tokens: TokenVectors, text: Paragraphs, latent: Tensor) -> Tensor:
        embeddings = self._with_own_start(tokens.at(text.token_ids, text.places), text.token_ids)
        steering = torch.cat([latent[text.sentences.owner], self.planner(latent, text.sentences)], dim=1)
        sentence = text.sentence_tokens.owner
        inputs = text.tokens.pad(embeddings + _INPUT_SHARE * self.steer_input(steering)[sentence], 0)
        mask = torch.arange(inputs.shape[1], device=inputs.device) < text.tokens.lengths[:, None]
        states = token_states(self.language_model.base_model, mask, inputs_embeds=inputs)
        return states + self.steer_output(steering)[sentence]

    def start(self, latent: Tensor) -> CachedState:
        plan = self.planner.start(latent)
        seen = latent.new_zeros(len(latent), 0, dtype=torch.bool)
        features = self.steer_output.weight.new_zeros(len(latent), self.steer_output.out_features)
        return CachedState(
            latent, plan, torch.zeros_like(plan), seen, features, DynamicCache(config=self.language_model.config)
        )

    @torch.no_grad()
    def read(
        self, embeddings: Tensor, token_ids: Tensor, mask: Tensor, state: CachedState
    ) -> tuple[Tensor, CachedState]:
        embeddings = self._with_own_start(embeddings, token_ids)
        seen = torch.cat([state.seen, mask], dim=1)
        positions = seen.cumsum(1)[:, state.seen.shape[1] :] - 1
        opens = mask & (is_any(token_ids, *self.config.sentence_end_token_ids) | (positions == 0))
        plan, plan_c, plans = state.plan, state.plan_c, []
        for is_new in opens[:, :, None].unbind(1):
            next_plan, next_c = self.planner.step(state.latent, plan, plan_c)
            plan, plan_c = torch.where(is_new, next_plan, plan), torch.where(is_new, next_c, plan_c)
            plans.append(torch.cat([state.latent, plan], dim=1))
        steering = torch.stack(plans, dim=1).flatten(0, 1)
        cache = forked(state.cache)
        output = self.language_model.base_model(
            inputs_embeds=embeddings + _INPUT_SHARE * self.steer_input(steering).view_as(embeddings),
            attention_mask=seen.long(),
            position_ids=positions.clamp(0, getattr(self.language_model.config, "max_position_embeddings", 2**31) - 1),
            use_cache=True,
            **{self._cache_argument: cache},
        )
        features = output.last_hidden_state + self.steer_output(steering).unflatten(0, mask.shape)
        # A position that is not read repeats the last one that was.
        last_read = (mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)).cummax(1).values
        features = torch.cat([state.features[:, None], features], dim=1).take_along_dim(last_read[:, :, None], dim=1)
        return features, CachedState(state.latent, plan, plan_c, seen, features[:, -1], cache)


def _logit_scale(model: PreTrainedModel) -> LogitScale:
    """Each family names these its own way. Before training, the result is checked against the model's own logits."""
    config = model.config
    factor = getattr(model, "logit_scale", 1.0) / getattr(config, "logits_scaling", 1.0)  # Cohere's; Granite's
    return LogitScale(factor, getattr(config, "final_logit_softcapping", None))


def _fit_logits(table: Tensor, wanted: Tensor, shares: Tensor) -> Tensor:
    """The map for which `table @ map` is nearest to `wanted`, up to a shift, with rows weighted by `shares`."""
    shares = shares / shares.sum()
    table = table - shares @ table
    weighted = table.T * shares
    covariance = weighted @ table
    covariance.diagonal().add_(_RIDGE * covariance.diagonal().mean())
    return torch.linalg.solve(covariance.cpu(), (weighted @ wanted).cpu()).to(table.device)  # older MPS has no solver
