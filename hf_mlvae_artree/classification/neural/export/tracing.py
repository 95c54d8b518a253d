"""Trace a torch module of `input_ids` and `attention_mask` into an ONNX graph, for any batch size and length."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnxscript import opset18 as op

INPUTS = ("input_ids", "attention_mask")
_OPSET = 18


def traced_graph(module: torch.nn.Module, outputs: Sequence[str], vocab_size: int) -> onnx.ModelProto:
    """The module must be in float32 on the CPU, and return these outputs in order."""
    ids = torch.arange(15).view(3, 5) % vocab_size
    example = (ids, torch.ones_like(ids))
    shape = {0: "batch", 1: "tokens"}
    for name in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        module.eval()(*example)  # so that the trace finds the table of token kinds in its cache
        program = torch.onnx.export(
            module,
            example,
            input_names=INPUTS,
            output_names=outputs,
            dynamic_shapes=(shape, shape),
            custom_translation_table={
                torch.ops.aten.index_add.default: _index_add,
                torch.ops.aten.searchsorted.Tensor: _searchsorted,
            },
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exports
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
