"""The word LSTM, over a whole batch for training and one token at a time for writing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import GradientCheckpointingLayer

from ...configuration.mlvae import MLVAEConfig
from ..base import is_any
from ..layers import Dropout, Gates, Linear, weight_of
from ..ops.lstm import packed_lstm
from ..ops.matmul import at_least_float32
from .decoder import Decoder
from .paragraphs import Paragraphs, TokenVectors, normalised
from .planner import lstm_step


class DecoderState(NamedTuple):
    """The word LSTM's `State`. Each tensor has one row for each paragraph."""

    latent: Tensor
    started: Tensor  # whether any token has been read
    plan: Tensor  # the planner's h
    plan_c: Tensor
    plan_gates: Tensor  # the plan's share of the word LSTM's gates, which is the same all through a sentence
    h: Tensor
    c: Tensor

    def select(self, rows: Tensor) -> "DecoderState":
        """Keep, repeat or reorder paragraphs."""
        return DecoderState(*(values.index_select(0, rows) for values in self))

    def update(self, where: Tensor, change: Callable[["DecoderState"], "DecoderState"]) -> "DecoderState":
        """Apply `change` to the marked paragraphs."""
        if not where.is_cpu:  # finding the rows would make the host wait for the device at every token
            pairs = zip(change(self), self, strict=True)
            return DecoderState(*(torch.where(where[:, None], new, old) for new, old in pairs))
        rows = where.nonzero()[:, 0]
        if not len(rows):
            return self
        pairs = zip(change(self.select(rows)), self, strict=True)
        return DecoderState(*(old.index_copy(0, rows, new) for new, old in pairs))


class WordLSTM(Decoder, GradientCheckpointingLayer):
    """Reads [plan; previous token] and gives the features from which the next token is predicted."""

    shares_embeddings = True

    def __init__(self, config: MLVAEConfig, planner: Callable[[MLVAEConfig], Any]) -> None:
        super().__init__(config)
        self.planner = planner(config)
        self.restarts = config.variant.plans_sentences and not config.carry_state
        self.first = Linear(config.plan_size, config.hidden_size)
        self.from_plan = Gates(config.plan_size, config.hidden_size)
        self.from_token = Linear(config.embedding_size, 4 * config.hidden_size, bias=False)
        self.recurrent = Linear(config.hidden_size, 4 * config.hidden_size, bias=False)
        self.project = Linear(config.hidden_size, config.embedding_size)
        self.skip = Linear(config.plan_size, config.embedding_size, bias=False) if config.plan_skip else None
        self.norm = nn.LayerNorm(config.embedding_size)
        self.dropout = Dropout(config.dropout)

    def table(self, model: Any) -> nn.Embedding:
        return model.model.embed_tokens

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        model.model.embed_tokens = table

    def head(self, model: Any) -> nn.Linear:
        return model.lm_head

    def set_head(self, model: Any, head: nn.Linear) -> None:
        model.lm_head = head

    def forward(self, tokens: TokenVectors, text: Paragraphs, latent: Tensor) -> Tensor:
        plans = self.planner(latent, text.sentences)
        runs = text.sentence_tokens if self.restarts else text.tokens
        order = runs.by_time
        sentence = text.sentence_tokens.owner[order.rows]  # of each slot
        gates = self._token_gates(tokens, text, order.rows)
        gates += self.from_plan(plans).index_select(0, sentence)
        start = self._first_h(plans.index_select(0, sentence[: len(order.segments)]))
        h, _ = packed_lstm(gates[None], weight_of(self.recurrent)[None], order.sizes, start[None])
        return self._features(self.dropout(h.squeeze(0)), plans, sentence).index_select(0, order.slots)

    def start(self, latent: Tensor) -> DecoderState:
        plan = self.planner.start(latent)
        h = plan.new_zeros(len(latent), self.config.hidden_size)
        started = latent.new_zeros(len(latent), 1, dtype=torch.bool)
        return DecoderState(latent, started, plan, torch.zeros_like(plan), h.repeat(1, 4), h, h)

    def next_sentence(self, state: DecoderState) -> DecoderState:
        """Move on to the next plan."""
        plan, plan_c = self.planner.step(state.latent, state.plan, state.plan_c)
        keep = state.started & (not self.restarts)
        h, c = torch.where(keep, state.h, self._first_h(plan)), state.c * keep
        gates = at_least_float32(self.from_plan(plan))
        return DecoderState(state.latent, torch.ones_like(keep), plan, plan_c, gates, h, c)

    @torch.no_grad()
    def read(
        self, embeddings: Tensor, token_ids: Tensor, mask: Tensor, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        features = []
        for step in zip(normalised(embeddings).unbind(1), token_ids.unbind(1), mask.unbind(1), strict=True):
            state = self._step(step[0], step[1], step[2], state)
            features.append(self._features(state.h, state.plan, None) * state.started)
        return torch.stack(features, dim=1), state

    def _step(self, embeddings: Tensor, token_ids: Tensor, mask: Tensor, state: DecoderState) -> DecoderState:
        opens = is_any(token_ids, *self.config.sentence_end_token_ids) | ~state.started[:, 0]
        state = state.update(opens & mask, self.next_sentence)
        gates = self.from_token(self._visible(embeddings, opens)) + state.plan_gates
        h, c = lstm_step(gates, self.recurrent, state.h, state.c)
        return state._replace(h=torch.where(mask[:, None], h, state.h), c=torch.where(mask[:, None], c, state.c))

    def _token_gates(self, tokens: TokenVectors, text: Paragraphs, rows: Tensor) -> Tensor:
        """The share of the gates that comes from the tokens at these rows of the text."""
        token_ids, places = text.token_ids[rows], text.places[rows]
        if self.training and self.config.dropout:  # which makes each use of a token differ
            gates = self.from_token(self.dropout(normalised(tokens.at(token_ids, places))))
        else:
            vectors, uses = tokens.distinct(token_ids, places)
            gates = self.from_token(normalised(vectors)).index_select(0, uses)
        return self._visible(gates, text.sentence_tokens.position[rows] == 0)

    def _visible(self, vectors: Tensor, opens: Tensor) -> Tensor:
        """With outlines, not the token that opens a sentence, which would say whether it is the first."""
        return vectors * ~opens[:, None] if self.config.variant.has_outlines else vectors

    def _first_h(self, plans: Tensor) -> Tensor:
        return at_least_float32(self.first(plans)).tanh()

    def _features(self, h: Tensor, plans: Tensor, plan_of_row: Tensor | None) -> Tensor:
        features = self.project(h)
        if self.skip is not None:
            skip = self.skip(plans)
            features = features + (skip if plan_of_row is None else skip.index_select(0, plan_of_row))
        return self.norm(features.to(self.norm.weight.dtype))
