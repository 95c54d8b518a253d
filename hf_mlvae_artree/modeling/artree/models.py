"""AR-Tree's `PreTrainedModel`s."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from ...catalogue.names import ENCODERS, model_part
from ...configuration.artree import ARTreeConfig
from ..base import PackedModel, at_every_position, is_any
from ..layers import Dropout
from ..pretrained import token_states
from .cartesian import cartesian_trees
from .encoding import Encoding
from .evidence import PhraseEvidence
from .head import Head
from .objectives import in_label_units, make_objective
from .policy import Task
from .tree_encoders import TfidfTreeEncoder
from .words import Words, find_words


@dataclass
class ARTreeEncoderOutput(ModelOutput):
    """
    Args:
        last_hidden_state: (batch, tokens, hidden): `pooler_output` at every position.
        pooler_output: (batch, hidden): the sentence vector. For a pair, the two side by side.
        word_ids: With `output_tree`, (batch, tokens): each token's word, or -1.
        importance: With `output_tree`, (batch, words): each word's score, padded with -inf.
        parents: With `output_tree`, (batch, words): each word's parent. -1 is a root, and -2 is padding.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    word_ids: Tensor | None = None
    importance: Tensor | None = None
    parents: Tensor | None = None


@dataclass
class ARTreeClassifierOutput(ModelOutput):
    """
    Args:
        loss: The task's mean loss. In training mode, with the tree policy's added.
        logits: (batch, labels).
        word_ids: As in `ARTreeEncoderOutput`.
        importance: As in `ARTreeEncoderOutput`.
        parents: As in `ARTreeEncoderOutput`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    word_ids: Tensor | None = None
    importance: Tensor | None = None
    parents: Tensor | None = None


class ARTreePreTrainedModel(PackedModel):
    """The base of both AR-Tree models."""

    config: ARTreeConfig

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, TfidfTreeEncoder | PhraseEvidence):
            for counts in module.buffers(recurse=False):
                init.zeros_(counts)
        else:
            super()._init_weights(module)


class ARTreeModel(ARTreePreTrainedModel):
    """The sentence encoder."""

    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        if config.backbone_config is None:
            self.embed_tokens = nn.Embedding(config.vocab_size, config.embedding_size)
        else:
            self.backbone = AutoModel.from_config(config.backbone_config)
        self.dropout, self.word_dropout = Dropout(config.dropout), Dropout(config.word_dropout)
        self.encoder = model_part(ENCODERS[config.encoder_type])(config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embed_tokens if self.config.backbone_config is None else self.backbone.get_input_embeddings()

    def encode(self, words: Words, input_ids: Tensor, attention_mask: Tensor | None) -> Encoding:
        """A word's vector is the mean of its tokens', scaled so that new embeddings have unit variance."""
        if self.config.backbone_config is not None:
            with torch.set_grad_enabled(
                torch.is_grad_enabled() and not (self.config.freeze_backbone and self.training)
            ):
                vectors = words.pieces.mean(self._backbone_states(input_ids, attention_mask, words.places))
            table = self.get_input_embeddings().weight.detach()
            alone = functional.layer_norm(words.pieces.mean(table[words.token_ids]), table.shape[1:])
            alone = functional.pad(alone, (0, vectors.shape[1] - alone.shape[1]))  # as in ALBERT and ELECTRA
            return self.encoder(
                self.dropout(functional.layer_norm(vectors, vectors.shape[1:])), words._replace(alone=alone)
            )
        vectors = self.embed_tokens(words.token_ids)
        if self.config.freeze_embeddings and self.training:  # `from_pretrained` would undo `requires_grad_(False)`
            vectors = vectors.detach()
        if words.pieces.count < len(vectors):
            vectors = words.pieces.mean(vectors)
        scale = self.word_dropout(vectors.new_full((len(vectors), 1), self.config.embedding_size**0.5))
        return self.encoder(self.dropout(vectors * scale), words)

    def _backbone_states(self, input_ids: Tensor, attention_mask: Tensor | None, places: Tensor) -> Tensor:
        mask = ~is_any(input_ids, self.config.pad_token_id)
        if attention_mask is not None:
            mask &= attention_mask.bool()
        inputs = {"input_ids": input_ids}
        if self.config.sentence_pairs and getattr(self.backbone.config, "type_vocab_size", 1) > 1:
            is_separator = (is_any(input_ids, self.config.eos_token_id) & mask).long()
            inputs["token_type_ids"] = (is_separator.cumsum(1) - is_separator).clamp(max=1)
        if self.config.freeze_backbone:
            self.backbone.eval()
        return token_states(self.backbone, mask, **inputs).index_select(0, mask.flatten().cumsum(0)[places] - 1)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        output_tree: bool = False,
        **kwargs: Any,
    ) -> ARTreeEncoderOutput:
        """Encode texts. The arguments are those of `ARTreeForSequenceClassification.forward`."""
        words = find_words(self.config, input_ids, attention_mask, token_type_ids, word_ids)
        encoding = self.encode(words, input_ids, attention_mask)
        vectors = encoding.vectors.reshape(len(input_ids), -1)
        tree = _padded_tree(words, encoding, input_ids) if output_tree else ()
        return self._as_requested(ARTreeEncoderOutput(at_every_position(vectors, input_ids), vectors, *tree), kwargs)


class ARTreeForSequenceClassification(ARTreePreTrainedModel):
    """The encoder with a head, for one label, several labels or regression, on texts or pairs."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.model = ARTreeModel(config)
        self.head = Head(config)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_tree: bool = False,
        **kwargs: Any,
    ) -> ARTreeClassifierOutput:
        """Classify texts.

        Args:
            input_ids: (batch, tokens), padded on either side.
            attention_mask: Zero on padding.
            token_type_ids: For pairs, 1 on the second text. Without it, that starts after the first end token.
            word_ids: (batch, tokens): your own grouping of tokens into words, with -1 for none.
            labels: (batch,) class ids or numbers, or (batch, labels) for distributions, several labels or numbers.
            output_tree: Return `word_ids`, `importance` and `parents` too.
        """
        words = find_words(self.config, input_ids, attention_mask, token_type_ids, word_ids)
        encoding = self.model.encode(words, input_ids, attention_mask)
        logits = self.head(encoding.vectors)
        loss = None
        if labels is not None:
            objective = make_objective(self.config, labels, logits)
            loss = objective.loss(logits).mean()
            if self.training and encoding.loss is not None:
                example = torch.arange(words.texts.count, device=logits.device) // (1 + self.config.sentence_pairs)
                loss = loss + encoding.loss(Task(objective, self.head.without_noise, example, words.types))
        tree = _padded_tree(words, encoding, input_ids) if output_tree else ()
        return self._as_requested(ARTreeClassifierOutput(loss, in_label_units(self.config, logits), *tree), kwargs)


def _padded_tree(words: Words, encoding: Encoding, input_ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    importance = encoding.importance()
    parents = encoding.parents() if encoding.parents else cartesian_trees(importance, words.texts).parent
    return words.padded(importance, parents, input_ids)
