"""What a way to score words is given, and what it must do.

Building a tree has no gradient, so the task's loss does not reach the scores by itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import weight_and_bias
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .cartesian import Trees, cartesian_trees
from .composition import TreeLSTM
from .objectives import Objective
from .words import Words


class Nodes(NamedTuple):
    """What trees are built from: words, or in a forest's upper tree, sentences."""

    segments: Segments  # the nodes of each tree
    vectors: Tensor  # out of context
    h: Tensor
    c: Tensor
    scores: Tensor
    words: Words | None  # unless the nodes are sentences


class Task(NamedTuple):
    """What a policy may ask of the classifier."""

    objective: Objective
    predict: Callable[[Tensor], Tensor]  # one vector for each tree -> logits
    example: Tensor  # the example that each tree belongs to
    types: Callable[[], Tensor]  # each node's word type

    def examples(self, segments: Segments) -> Segments:
        """The nodes of each example."""
        return Segments(self.example[segments.owner], len(self.objective.labels))


class Policy(nn.Module):
    """The interface of every policy."""

    weight = 1.0  # of its loss, unless the config gives one
    has_loss = True  # unless the task's own loss reaches the scores
    depends_on_labels = True

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__()
        self.config = config

    def score(self, vectors: Tensor, h: Tensor, segments: Segments, words: Words | None) -> Tensor:
        """One number for each node."""
        raise NotImplementedError

    def build(self, nodes: Nodes) -> tuple[Trees, Tensor]:
        """The trees to compose, and the h of their nodes."""
        return cartesian_trees(nodes.scores, nodes.segments), nodes.h

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        """What to add to the task's loss."""
        raise NotImplementedError


def precise(network: Any, inputs: Tensor) -> Tensor:
    """Run an MLP with its last layer in float32. In bf16 many scores would tie, and ties lean the tree to the left."""
    first, _, last = network
    hidden = at_least_float32(first(inputs)).relu()
    weight, bias = weight_and_bias(last)
    assert bias is not None
    with torch.autocast(inputs.device.type, enabled=False):
        return functional.linear(hidden, weight.to(hidden.dtype), bias.to(hidden.dtype))
