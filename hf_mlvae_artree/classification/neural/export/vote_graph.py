"""A vote-tree as an ONNX graph: a trace of the torch formula, over tables of what each token says alone."""

import logging
import warnings
from typing import Any

import onnx
import torch
from onnxscript import opset18 as op
from torch import Tensor, nn

from ....modeling.artree.objectives import in_label_units
from ....modeling.artree.words import find_words


class FrozenVoteTree(nn.Module):
    """The model with its embeddings and layers frozen into one row of votes, and one of taps, for each token."""

    votes: Tensor
    taps: Tensor | None

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.config, self.encoder, table = model.config, model.model.encoder, model.get_input_embeddings().weight
        _, votes, taps = self.encoder.token_values(table * table.shape[1] ** 0.5, torch.arange(len(table)))
        self.register_buffer("votes", votes)
        self.register_buffer("taps", taps)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        """The logits, parents, shares and word ids, as the model gives them."""
        words = find_words(self.config, input_ids, attention_mask, None, None)
        taps = None if self.taps is None else self.taps[words.token_ids]
        found = self.encoder.compose(self.votes[words.token_ids], taps, words)
        word_ids, _, parents = words.padded(found.importance(), found.parents(), input_ids)
        shares = words.texts.pad(self.config.label_std * found.shares().shares, 0.0)
        return in_label_units(self.config, found.logits), parents, shares, word_ids


def vote_graph(model: Any) -> onnx.ModelProto:
    """The graph of a float32 model on the CPU."""
    ids, shape = torch.arange(15).view(3, 5) % model.config.vocab_size, {0: "batch", 1: "tokens"}
    frozen = FrozenVoteTree(model).eval()
    frozen(ids, torch.ones_like(ids))  # so that the trace finds the table of token kinds in its cache
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            frozen,
            (ids, torch.ones_like(ids)),
            input_names=["input_ids", "attention_mask"],
            output_names=["logits", "parents", "shares", "word_ids"],
            dynamic_shapes=(shape, shape),
            custom_translation_table={
                torch.ops.aten.index_add.default: _index_add,
                torch.ops.aten.searchsorted.Tensor: _searchsorted,
            },
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this machine
    graph.graph.ClearField("metadata_props")
    return graph


def _index_add(target: Any, dim: int, index: Any, source: Any) -> Any:
    """The stock translation is ScatterND, which races on several threads where an index repeats."""
    index = op.Unsqueeze(index, list(range(1, len(source.shape)))) if len(source.shape) > 1 else index
    return op.ScatterElements(target, op.Expand(index, op.Shape(source)), source, axis=dim, reduction="add")


def _searchsorted(known: Any, keys: Any) -> Any:
    """A binary search, which ONNX lacks."""
    count, places = known.shape[0], op.Sub(keys, keys)
    for level in reversed(range(count.bit_length())):
        further = op.Min(op.Add(places, 2**level), count)
        places = op.Where(op.Less(op.Gather(known, op.Sub(further, 1)), keys), further, places)
    return places
