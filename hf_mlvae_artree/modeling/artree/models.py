"""AR-Tree's `PreTrainedModel`s."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init
from transformers.utils import ModelOutput

from ...configuration.artree import ARTreeConfig
from ..base import PackedModel, at_every_position
from ..embedded import token_ids_of
from ..internals import is_hooked, is_replica, save_with_adapters
from ..layers import Dropout, refuse_gradient
from ..votetree.context import Context
from ..votetree.encoder import Scaler, Votes, VoteTreeEncoder, ZeroTable
from .baselines.gumbel_tree import GumbelTreeEncoder
from .baselines.pooled import BiLSTMEncoder, CNNEncoder, SelfAttentiveEncoder
from .baselines.tfidf_tree import TfidfTreeEncoder
from .cartesian import cartesian_trees
from .encoding import Encoding
from .evidence import PhraseEvidence
from .head import Head
from .objectives import in_label_units, make_objective
from .policy import Task
from .tree_encoders import ARForestEncoder, ARTreeEncoder
from .word_vectors import word_source
from .words import Tokens, Words, find_words

ENCODER_CLASSES: dict[str, Any] = {
    "ar-tree": ARTreeEncoder,
    "tfidf-tree": TfidfTreeEncoder,
    "gumbel-tree": GumbelTreeEncoder,
    "self-attentive": SelfAttentiveEncoder,
    "bilstm": BiLSTMEncoder,
    "cnn": CNNEncoder,
    "ar-forest": ARForestEncoder,
    "vote-tree": VoteTreeEncoder,
}

_NEEDS_LABELS = (
    "has a loss of its own, which is computed only when it is given labels, and with label_smoothing_factor or "
    "compute_loss_func the Trainer withholds them. Set label_smoothing or class_weights in the model's config, or pass "
    "the labels and add your term to outputs.loss."
)


@dataclass
class ARTreeEncoderOutput(ModelOutput):
    """
    Args:
        last_hidden_state: (batch, tokens, hidden): `pooler_output` at every position.
        pooler_output: (batch, hidden): the sentence vector. For a pair, the two side by side.
        word_ids: With `output_tree`, (batch, tokens): each token's word, or -1.
        importance: With `output_tree`, (batch, words): each word's score, padded with -inf.
        parents: With `output_tree`, (batch, words): each word's parent. -1 is a root, and -2 is padding.
        hidden_states: With `output_hidden_states`, each (batch, tokens, width): the token embeddings, a backbone's
            last states if there is one, and `last_hidden_state`.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    word_ids: Tensor | None = None
    importance: Tensor | None = None
    parents: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


@dataclass
class ARTreeClassifierOutput(ModelOutput):
    """
    Args:
        loss: The task's mean loss. In training mode, with the tree policy's added.
        logits: (batch, labels).
        word_ids: As in `ARTreeEncoderOutput`.
        importance: As in `ARTreeEncoderOutput`.
        parents: As in `ARTreeEncoderOutput`.
        hidden_states: As in `ARTreeEncoderOutput`.
        shares: With `output_tree`, of a vote-tree, (batch, words, labels): each word's part of the logits.
        base: (batch, labels): the rest of the logits.
        votes: (batch, words, labels): the shares before any factor.
        factors: (batch, words, 2): by how much each word scales its left and its right subtree.
        text_states: Of a vote-tree on a backbone, (batch, width): its mean last state, summed over the fields.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    word_ids: Tensor | None = None
    importance: Tensor | None = None
    parents: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    shares: Tensor | None = None
    base: Tensor | None = None
    votes: Tensor | None = None
    factors: Tensor | None = None
    text_states: Tensor | None = None


class Reading(NamedTuple):
    """A batch, and what the encoder made of it."""

    tokens: Tokens
    words: Words
    encoding: Encoding
    token_states: tuple[Tensor, ...]

    @property
    def pooled(self) -> Tensor:
        """(batch, hidden). For a pair, the two vectors side by side."""
        return self.encoding.vectors.reshape(len(self.tokens.ids), -1)


class ARTreePreTrainedModel(PackedModel):
    """The base of both AR-Tree models."""

    config: ARTreeConfig

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, ZeroTable):
            init.zeros_(module.weight)
        elif isinstance(module, Scaler):
            init.ones_(module.trust)
            if module.grammar is not None:
                init.zeros_(module.grammar)
        elif isinstance(module, TfidfTreeEncoder | PhraseEvidence | Votes | Context):
            for counts in module.buffers(recurse=False):
                init.zeros_(counts)
        else:
            super()._init_weights(module)

    def _details(self, reading: Reading, output_tree: bool, output_hidden_states: bool) -> dict[str, Any]:
        """The outputs that both models give on request."""
        tokens, words, encoding, token_states = reading
        details: dict[str, Any] = {}
        if output_tree:
            importance = encoding.importance()
            parents = encoding.parents() if encoding.parents else cartesian_trees(importance, words.texts).parent
            word_ids, importance, parents = words.padded(importance, parents, tokens.ids)
            if is_replica(self):  # the replicas' outputs are joined, so they must be equally wide
                missing = (0, tokens.ids.shape[1] - parents.shape[1])
                importance = functional.pad(importance, missing, value=-torch.inf)
                parents = functional.pad(parents, missing, value=-2)
            details |= {"word_ids": word_ids, "importance": importance, "parents": parents}
        if output_hidden_states:
            details["hidden_states"] = (tokens.embeddings, *token_states, at_every_position(reading.pooled, tokens.ids))
        return details


class ARTreeModel(ARTreePreTrainedModel):
    """The sentence encoder."""

    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.source = word_source(config)
        self.add_module(self.source.part, self.source.build())
        self.dropout, self.word_dropout = Dropout(config.dropout), Dropout(config.word_dropout)
        self.encoder = ENCODER_CLASSES[config.encoder_type](config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.source.table(self)

    def set_input_embeddings(self, value: Any) -> None:
        self.source.set_table(self, value)

    def tokens(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        token_type_ids: Tensor | None,
        word_ids: Tensor | None,
        inputs_embeds: Tensor | None,
        output_hidden_states: bool,
    ) -> Tokens:
        """Gather `forward`'s arguments. Whoever looks at the embeddings gets them as (batch, tokens, width)."""
        table = self.get_input_embeddings()
        input_ids = token_ids_of(input_ids, inputs_embeds, table.weight)
        if inputs_embeds is None and (output_hidden_states or is_hooked(table)):
            inputs_embeds = self.source.embed(self, input_ids)
        return Tokens(input_ids, attention_mask, token_type_ids, word_ids, inputs_embeds)

    def read(self, tokens: Tokens) -> Reading:
        """Find the words, give each a vector, and encode those."""
        words = find_words(self.config, tokens.ids, tokens.attention_mask, tokens.token_type_ids, tokens.word_ids)
        vectors, words, token_states = self.source.read(self, tokens, words)
        vectors = vectors if self.encoder.reads_tokens else self.dropout(vectors)
        return Reading(tokens, words, self.encoder(vectors, words), token_states)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        output_tree: bool = False,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> ARTreeEncoderOutput:
        """Encode texts. The arguments are those of `ARTreeForSequenceClassification.forward`."""
        wants_states = self._wants_hidden_states(output_hidden_states)
        tokens = self.tokens(input_ids, attention_mask, token_type_ids, word_ids, inputs_embeds, wants_states)
        reading = self.read(tokens)
        pooled, details = reading.pooled, self._details(reading, output_tree, wants_states)
        return self._as_requested(ARTreeEncoderOutput(at_every_position(pooled, tokens.ids), pooled, **details), kwargs)


class ARTreeForSequenceClassification(ARTreePreTrainedModel):
    """The encoder with a head, for one label, several labels or regression, on texts or pairs."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.model = ARTreeModel(config)
        self.head: Any = None if self.model.encoder.gives_logits else Head(config)
        self.post_init()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "peft_config":
            parts = [name for name, part in self.named_modules() if getattr(part, "depends_on_labels", False)]
            save_with_adapters(self, [part for part in parts if part.rpartition(".")[0] not in parts], value)
        super().__setattr__(name, value)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.model.get_input_embeddings()

    def set_input_embeddings(self, value: Any) -> None:
        self.model.set_input_embeddings(value)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_tree: bool = False,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> ARTreeClassifierOutput:
        """Classify texts.

        Args:
            input_ids: (batch, tokens), padded on either side.
            attention_mask: Zero on padding.
            token_type_ids: For pairs, 1 on the second text. Without it, that starts after the first end token.
            word_ids: (batch, tokens): your own grouping of tokens into words, with -1 for none.
            labels: (batch,) class ids or numbers, or (batch, labels) for distributions, several labels or numbers.
                A class of -100 is not scored.
            output_tree: Return `word_ids`, `importance` and `parents` too, and of a vote-tree its shares.
            inputs_embeds: (batch, tokens, embedding), in place of the looked-up embeddings. The words are found in
                `input_ids` if those are given too, or else in the tokens whose embeddings are nearest.
            output_hidden_states: Return `hidden_states` too.
        """
        wants_states = self._wants_hidden_states(output_hidden_states)
        tokens = self.model.tokens(input_ids, attention_mask, token_type_ids, word_ids, inputs_embeds, wants_states)
        reading = self.model.read(tokens)
        logits = self._logits(reading.encoding)
        if labels is None and self.training and reading.encoding.loss is not None:
            refuse_gradient(logits, f"{self.config.encoder_type} {_NEEDS_LABELS}")
        loss = None if labels is None else self._loss(reading, logits, labels)
        details = self._details(reading, output_tree, wants_states)
        if output_tree and reading.encoding.shares is not None:
            details |= self._shares(reading, details["parents"].shape[1])
        if self.head is None and self.config.backbone_config is not None:
            details["text_states"] = reading.pooled
        return self._as_requested(ARTreeClassifierOutput(loss, in_label_units(self.config, logits), **details), kwargs)

    def _logits(self, encoding: Encoding) -> Tensor:
        return self.head(encoding.vectors) if encoding.logits is None else encoding.logits

    def _shares(self, reading: Reading, width: int) -> dict[str, Tensor]:
        """In the labels' units, and padded to `width` words."""
        assert reading.encoding.shares is not None
        found, texts, scale = reading.encoding.shares(), reading.words.texts, self.config.label_std

        def padded(values: Tensor, fill: float) -> Tensor:
            return functional.pad(texts.pad(values, fill), (0, 0, 0, width - texts.longest), value=fill)

        return {
            "shares": padded(scale * found.shares, 0),
            "base": in_label_units(self.config, found.base).expand(texts.count, -1),
            "votes": padded(scale * found.votes, 0),
            "factors": padded(found.factors, 1),
        }

    def _loss(self, reading: Reading, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean over the rows that have a label. In training, the encoder's own loss is added."""
        objective = make_objective(self.config, labels, logits)
        is_labelled, own_loss = objective.is_labelled(), reading.encoding.loss if self.training else None
        loss = (objective.loss(logits) * is_labelled).sum() / is_labelled.sum().clamp(min=1)
        if own_loss is None:
            return loss
        if is_labelled.all():
            example = torch.arange(reading.words.texts.count, device=logits.device) // (1 + self.config.sentence_pairs)
            return loss + own_loss(
                Task(objective, lambda roots: self.head.without_noise(roots), example, reading.words.types)
            )
        if not is_labelled.any():
            return loss
        # The labelled rows are read again by themselves, so that no encoder's loss has to know of the others.
        reading = self.model.read(reading.tokens.select(is_labelled))
        return self._loss(reading, self._logits(reading.encoding), labels[is_labelled])
