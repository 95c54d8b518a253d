"""What a frozen backbone adds to a vote-tree: each token's state in its context, as its part of its field's mean."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from ...configuration.artree import ARTreeConfig
from ...configuration.votes import LAYER_WEIGHTS, LEAST_STATE_LENGTH, VoteConstants
from ..artree.words import Words
from ..ops.segments import Segments, shifted
from ..pretrained import token_states
from .formula import token_fields


class Context(nn.Module):
    """The backbone reads each field alone, and a long one in windows. It never sees the silent token."""

    centre: Tensor

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = AutoModel.from_config(config.backbone_config)
        # The training texts' mean state, in the middle layer and the last.
        self.register_buffer("centre", torch.zeros(len(LAYER_WEIGHTS), self.backbone.config.hidden_size))

    def forward(self, words: Words) -> tuple[Tensor, Tensor]:
        """Each token's part, (tokens, layers * width), and each text's vector, (texts, width).

        Over a field the parts add up to its mean state, centred and of unit length. A text's vector is the sum of its
        fields' mean states in the last layer.
        """
        places, fields, states = self._read(words)
        centred = states - self.centre
        lengths = fields.mean(centred).norm(dim=2, keepdim=True).clamp(min=LEAST_STATE_LENGTH)
        own_weights = VoteConstants.of(self.config).field_weights
        field_weights = centred.new_tensor(own_weights).repeat(words.texts.count)
        scales = (field_weights / fields.lengths.clamp(min=1))[:, None, None] / lengths
        parts = (centred * (scales * centred.new_tensor(LAYER_WEIGHTS)[:, None])[fields.owner]).flatten(1)
        vectors = fields.mean(states[:, -1]).unflatten(0, (words.texts.count, len(own_weights))).sum(1)
        return parts.new_zeros(words.token_ids.shape[0], parts.shape[1]).index_add(0, places, parts), vectors

    def mean_states(self, words: Words) -> Tensor:
        """(texts, fields, layers, width), with NaN for a field without a token."""
        _, fields, states = self._read(words)
        return (fields.sum(states) / fields.lengths[:, None, None]).unflatten(0, (words.texts.count, -1))

    @torch.no_grad()
    def _read(self, words: Words) -> tuple[Tensor, Segments, Tensor]:
        """The places of the tokens that are read, the fields that they form, and their (tokens, layers, width)."""
        constants = VoteConstants.of(self.config)
        places = (words.token_ids != constants.silent_token).nonzero()[:, 0]
        count = words.texts.count * len(constants.field_weights)
        fields = Segments(token_fields(constants, words)[places], count)

        # A field's windows are equally long, so that none is a stub without context.
        length = fields.lengths[fields.owner]
        window_count = (length + constants.window_tokens - 1) // constants.window_tokens
        window = fields.position * window_count // length
        windows = Segments.from_starts((fields.position == 0) | (window != shifted(window, -1, 0)))

        before, after = len(constants.window_start), len(constants.window_end)
        inner = windows.pad(words.token_ids[places], self.config.pad_token_id or 0)
        ids = functional.pad(inner, (before, after), value=self.config.pad_token_id or 0)
        columns, ends = torch.arange(ids.shape[1], device=ids.device), before + windows.lengths[:, None]
        for column, token in enumerate(constants.window_start):
            ids = torch.where(columns == column, token, ids)
        for column, token in enumerate(constants.window_end):
            ids = torch.where(columns == ends + column, token, ids)

        layers = ((self.backbone.config.num_hidden_layers + 1) // 2, -1)
        states = token_states(self.backbone.eval(), columns < ends + after, layers, input_ids=ids)
        # Among the states of all windows, each window's own tokens stand behind those that were added so far.
        own = torch.arange(places.shape[0], device=ids.device) + before + windows.owner * (before + after)
        return places, fields, states[own].unflatten(1, self.centre.shape).to(self.centre.dtype)
