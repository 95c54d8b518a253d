"""From a paragraph's tokens to its features."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, PreTrainedModel

from ...configuration.artree import ARTreeConfig
from ...configuration.mlvae import MLVAEConfig
from ..artree.bilstm import BiLSTM
from ..artree.cartesian import cartesian_trees
from ..artree.composition import TreeLSTM
from ..artree.words import Words, find_words
from ..base import is_any
from ..layers import Linear, resized_table, weight_and_bias
from ..ops.matmul import at_least_float32, linear
from ..ops.segments import Segments
from ..pretrained import token_states
from .paragraphs import Paragraphs, TokenVectors, normalised, readable, split_paragraphs

# The normalisation undoes this scale, so it only slows the filters' learning tenfold. At the embeddings' rate they
# would soon give all texts the same features.
_FILTER_SCALE = 10.0
_FILTER_NOISE = 0.1  # of the size of a filter's input
_CNN_SHARE = 0.1  # beside the mean path, so that what all paragraphs share does not drown it at the start


class Filters(Linear):
    """The weights of a convolution of width three, whose pooled output is normalised."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__(3 * inputs, filters)

    def initial_weight(self) -> Tensor:
        """Pass the middle vector on, with a little noise. Random filters would blur what tells texts apart."""
        filters, inputs = self.out_features, self.in_features // 3
        middle = functional.pad(torch.eye(filters, inputs), (inputs, inputs))
        noise = _FILTER_NOISE * torch.randn(filters, 3 * inputs) / math.sqrt(3 * inputs)
        return _FILTER_SCALE * (middle + noise)


class ParagraphEncoder(nn.Module):
    """The interface of every encoder. Its embeddings may belong to `model`, the `MLVAEModel` that it is a part of."""

    has_own_tokenizer: ClassVar[bool] = False  # and so embeddings of its own
    mean_path: "MeanPath | None"

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config = config
        self.mean_path = None

    @property
    def pretrained(self) -> PreTrainedModel | None:
        """The transformers model that it is built on."""
        return None

    def table(self, model: Any) -> nn.Embedding:
        """The token embeddings."""
        return model.embed_tokens

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        """Replace them."""
        model.embed_tokens = table

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None, tokens: TokenVectors) -> Tensor:
        """(paragraphs, tokens) -> (paragraphs, encoder_size)."""
        raise NotImplementedError


class TwoLevelEncoder(ParagraphEncoder):
    """A vector for each sentence, and a max-pooled CNN of width three over those."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.sentence_filters = Filters(config.encoder_size, config.encoder_size)
        self.mean_path = MeanPath(config) if config.mean_path else None
        self.norm = nn.LayerNorm(config.encoder_size)

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None, tokens: TokenVectors) -> Tensor:
        mask = readable(input_ids, attention_mask, self.config)
        text = split_paragraphs(input_ids, mask, self.config.sentence_end_token_ids, markers_open=False)
        vectors, sentences = self.sentence_vectors(text, tokens)
        features = sentences.max(at_least_float32(self.sentence_filters(sentences.windows(vectors))))
        if self.config.encoder_relu:
            features = features.relu()
        features = self.norm(features.to(self.norm.weight.dtype))
        return features if self.mean_path is None else _CNN_SHARE * features + self.mean_path(text)

    def sentence_vectors(self, text: Paragraphs, tokens: TokenVectors) -> tuple[Tensor, Segments]:
        """(sentences, encoder_size), and the sentences of each paragraph."""
        raise NotImplementedError


class ConvolutionalEncoder(TwoLevelEncoder):
    """The paper's: another such CNN over each sentence's tokens.

    A maximum is not linear, so the pools need no ReLU. Each is normalised instead, over the units of its own text.
    """

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.word_filters = Filters(config.embedding_size, config.encoder_size)

    def sentence_vectors(self, text: Paragraphs, tokens: TokenVectors) -> tuple[Tensor, Segments]:
        vectors, rows = tokens.distinct(text.token_ids, text.places)
        pooled = pooled_convolution(self.word_filters, normalised(vectors), rows, text.sentence_tokens)
        if self.config.encoder_relu:
            return pooled.relu(), text.sentences
        return functional.layer_norm(pooled, pooled.shape[1:]), text.sentences

    @torch.no_grad()
    def look_along(self, directions: Tensor) -> None:
        """Make each filter measure how far a token lies along one of (encoder_size, embedding) directions."""
        width = directions.shape[1]
        self.word_filters.weight.copy_(_FILTER_SCALE * functional.pad(directions, (width, width)))


def pooled_convolution(filters: nn.Module, vectors: Tensor, rows: Tensor, segments: Segments) -> Tensor:
    """Compute `segments.max(filters(segments.windows(vectors[rows])))`, for segments that are not empty.

    Each vector is multiplied once however often it is used, and only each filter's best window gets a gradient.
    """
    weight, bias = weight_and_bias(filters)
    by_offset = weight.unflatten(1, (3, -1)).transpose(0, 1).flatten(0, 1)  # (offsets * filters, width)
    zeros = len(vectors)  # the row of the vector that stands past a segment's ends
    products = at_least_float32(linear(functional.pad(vectors, (0, 0, 0, 1)), by_offset))
    products = products.reshape(-1, len(weight))  # (vectors * offsets, filters)
    is_first = segments.position == 0
    before, after = rows.roll(1).masked_fill(is_first, zeros), rows.masked_fill(is_first, zeros).roll(-1)
    windows = torch.stack([3 * before, 3 * rows + 1, 3 * after + 2])  # (offsets, rows): the products to add up
    with torch.no_grad():
        responses = products.index_select(0, windows[0])
        responses += products.index_select(0, windows[1])
        responses += products.index_select(0, windows[2])
        best = segments.argmax(responses)  # (segments, filters)
    return products.gather(0, windows[:, best].flatten(0, 1)).unflatten(0, (3, segments.count)).sum(0) + bias


class TreeEncoder(TwoLevelEncoder):
    """An AR-Tree over each sentence. A word's score is how far it pulls the mean path, and with it the code."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.bilstm = BiLSTM(config.embedding_size, config.encoder_size)
        self.cell = TreeLSTM(config.encoder_size)
        shared = ("pad_token_id", "bos_token_id", "eos_token_id", "sentence_end_token_ids", "token_kinds")
        self.word_config = ARTreeConfig(**{name: getattr(config, name) for name in shared})

    def sentence_vectors(self, text: Paragraphs, tokens: TokenVectors) -> tuple[Tensor, Segments]:
        words, scores = self.scored_words(text.tokens.pad(text.token_ids, self.config.pad_token_id))
        sentence_words, sentences = words.sentences()
        vectors = normalised(tokens.at(words.token_ids, text.tokens.pad(text.places, 0).flatten()[words.places]))
        h, c = self.bilstm(words.pieces.mean(vectors), sentence_words)
        return self.cell(h, c, cartesian_trees(scores, sentence_words)), sentences

    @torch.no_grad()
    def scored_words(self, input_ids: Tensor) -> tuple[Words, Tensor]:
        """The words of padded paragraphs, and their scores."""
        assert self.mean_path is not None
        words = find_words(self.word_config, input_ids, None, None, None)
        pulls = words.pieces.sum(self.mean_path.vectors(words.token_ids))
        return words, at_least_float32(pulls - pulls.mean(1, keepdim=True)).norm(dim=1)


class MeanEncoder(ParagraphEncoder):
    """The mean path alone. Its vectors are not the decoder's, so a code that was fitted for search stays so."""

    mean_path: "MeanPath"

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.mean_path = MeanPath(config)

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None, tokens: TokenVectors) -> Tensor:
        mask = readable(input_ids, attention_mask, self.config)
        return self.mean_path(split_paragraphs(input_ids, mask, [], markers_open=False))


class PretrainedEncoder(ParagraphEncoder):
    """The mean of a transformers encoder's token states."""

    has_own_tokenizer = True

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.backbone = AutoModel.from_config(config.encoder_config)
        self.project = Linear(self.backbone.config.hidden_size, config.encoder_size)

    @property
    def pretrained(self) -> PreTrainedModel:
        return self.backbone

    def table(self, model: Any) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def set_table(self, model: Any, table: nn.Embedding) -> None:
        self.backbone.set_input_embeddings(table)
        self.backbone.config.vocab_size = model.config.encoder_config.vocab_size = len(table.weight)

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None, tokens: TokenVectors) -> Tensor:
        return self.project(self.pooled(input_ids, attention_mask, tokens.embeddings))

    def pooled(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, embeddings: Tensor | None = None
    ) -> Tensor:
        """Before the projection."""
        mask = ~is_any(input_ids, self.backbone.config.pad_token_id)
        if attention_mask is not None:
            mask &= attention_mask.bool()
        inputs: dict[str, Any] = {"input_ids": input_ids} if embeddings is None else {"inputs_embeds": embeddings}
        mean = Segments(mask.nonzero()[:, 0], len(mask)).mean(token_states(self.backbone, mask, **inputs))
        return functional.layer_norm(mean, mean.shape[1:])


class MeanPath(nn.Module):
    """The mean of a vector for each distinct token of the paragraph, and its length.

    It differs by topic from the first step: it counts "the" once, and its vectors serve nothing else. The length says
    how far the mean can be trusted.
    """

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        width = 2 * config.latent_size
        self.vectors = nn.Embedding(config.vocab_size, width)
        self.norm = nn.LayerNorm(width)
        self.project = Linear(width + 1, config.encoder_size)

    def resize_vocabulary(self, size: int) -> None:
        """Keep a vector for each token."""
        self.vectors = resized_table(self.vectors, size)

    def forward(self, text: Paragraphs) -> Tensor:
        size = len(self.vectors.weight)
        present, columns = text.token_ids.clamp(max=size - 1).unique(return_inverse=True)
        vectors = self.vectors(present)
        holds = vectors.new_zeros(text.tokens.count, len(present))  # a product is faster than a sum by index
        holds[text.tokens.owner, columns] = 1
        mean = self.norm((holds @ vectors).to(vectors.dtype) / holds.sum(1, keepdim=True).clamp(min=1))
        return self.project(torch.cat([mean, text.tokens.lengths[:, None].log1p().to(mean.dtype)], dim=1))
