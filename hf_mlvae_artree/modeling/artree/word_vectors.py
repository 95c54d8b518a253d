"""Where the words' vectors come from: embeddings of our own, or a pretrained backbone."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from ...configuration.artree import ARTreeConfig
from ...configuration.votes import VOTE_TREE
from ..base import is_any
from ..pretrained import token_states
from .words import Tokens, Words


class WordVectors(NamedTuple):
    """What an encoder reads."""

    vectors: Tensor  # (words, embedding)
    words: Words
    token_states: tuple[Tensor, ...] = ()  # with `Tokens.embeddings`, each later layer's (batch, tokens, width)


class WordSource:
    """The interface of both sources. The weights belong to `model`, an `ARTreeModel`, under the name `part`."""

    part: ClassVar[str]
    has_context: ClassVar[bool]  # whether a word's vector depends on the other words

    def __init__(self, config: ARTreeConfig) -> None:
        self.config = config

    def build(self) -> nn.Module:
        """The module that holds the weights."""
        raise NotImplementedError

    def table(self, model: Any) -> nn.Embedding:
        """The token embeddings."""
        raise NotImplementedError

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        """Replace them."""
        raise NotImplementedError

    def embed(self, model: Any, token_ids: Tensor) -> Tensor:
        """Look tokens up."""
        return self.table(model)(token_ids)

    def read(self, model: Any, tokens: Tokens, words: Words) -> WordVectors:
        """A word's vector is the mean of its tokens'."""
        raise NotImplementedError


class OwnEmbeddings(WordSource):
    """A table, scaled so that a new one has unit variance."""

    part, has_context = "embed_tokens", False

    def build(self) -> nn.Module:
        return nn.Embedding(self.config.vocab_size, self.config.embedding_size)

    def table(self, model: Any) -> nn.Embedding:
        return model.embed_tokens

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        model.embed_tokens = table

    def embed(self, model: Any, token_ids: Tensor) -> Tensor:
        vectors = super().embed(model, token_ids)
        # `from_pretrained` would undo `requires_grad_(False)`.
        return vectors.detach() if self.config.freeze_embeddings and model.training else vectors

    def read(self, model: Any, tokens: Tokens, words: Words) -> WordVectors:
        if tokens.embeddings is None:
            vectors = self.embed(model, words.token_ids)
        else:
            vectors = tokens.embeddings.flatten(0, 1).index_select(0, words.places)
        if model.encoder.reads_tokens:
            return WordVectors(vectors * self.config.embedding_size**0.5, words)
        if words.pieces.count < len(vectors):
            vectors = words.pieces.mean(vectors)
        scale = model.word_dropout(vectors.new_full((len(vectors), 1), self.config.embedding_size**0.5))
        return WordVectors(vectors * scale, words)


class Backbone(WordSource):
    """A transformers encoder's last states, normalised."""

    part, has_context = "backbone", True

    def build(self) -> nn.Module:
        return AutoModel.from_config(self.config.backbone_config)

    def table(self, model: Any) -> nn.Embedding:
        return model.backbone.get_input_embeddings()

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        model.backbone.set_input_embeddings(table)
        model.backbone.config.vocab_size = model.config.backbone_config.vocab_size = len(table.weight)

    def read(self, model: Any, tokens: Tokens, words: Words) -> WordVectors:
        mask = ~is_any(tokens.ids, self.config.pad_token_id)
        if tokens.attention_mask is not None:
            mask &= tokens.attention_mask.bool()
        if self.config.freeze_backbone:
            model.backbone.eval()
        with torch.set_grad_enabled(torch.is_grad_enabled() and not (self.config.freeze_backbone and model.training)):
            states = token_states(model.backbone, mask, (), **self._inputs(model, tokens, mask))
        vectors = words.pieces.mean(states.index_select(0, mask.flatten().cumsum(0)[words.places] - 1))
        vectors = functional.layer_norm(vectors, vectors.shape[1:])
        words = words._replace(alone=self._alone(model, tokens, words, vectors.shape[1]))
        if tokens.embeddings is None:
            return WordVectors(vectors, words)
        return WordVectors(vectors, words, (states.new_zeros(*mask.shape, states.shape[1]).index_put((mask,), states),))

    def _inputs(self, model: Any, tokens: Tokens, mask: Tensor) -> dict[str, Tensor]:
        inputs = {"input_ids": tokens.ids} if tokens.embeddings is None else {"inputs_embeds": tokens.embeddings}
        if self.config.sentence_pairs and getattr(model.backbone.config, "type_vocab_size", 1) > 1:
            is_separator = (is_any(tokens.ids, self.config.eos_token_id) & mask).long()
            inputs["token_type_ids"] = (is_separator.cumsum(1) - is_separator).clamp(max=1)
        return inputs

    @torch.no_grad()
    def _alone(self, model: Any, tokens: Tokens, words: Words, width: int) -> Tensor:
        if tokens.embeddings is None:
            pieces = self.embed(model, words.token_ids)
        else:
            pieces = tokens.embeddings.flatten(0, 1)[words.places]
        alone = functional.layer_norm(words.pieces.mean(pieces), pieces.shape[1:])
        return functional.pad(alone, (0, width - alone.shape[1]))  # ALBERT's and ELECTRA's embeddings are narrower


def word_source(config: ARTreeConfig) -> WordSource:
    """The source that the config asks for."""
    if config.backbone_config is None or config.encoder_type == VOTE_TREE:  # whose backbone is in its `Context`
        return OwnEmbeddings(config)
    return Backbone(config)
