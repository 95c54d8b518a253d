"""The ways to train the scores. Building a tree has no gradient, so the task's loss does not reach them by itself."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import Linear
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .cartesian import Trees, cartesian_trees, sample_trees, with_gumbel_noise
from .composition import TreeLSTM
from .objectives import Objective
from .spans import span_softmax


class Nodes(NamedTuple):
    """What trees are built from: words, or in a forest's upper tree, sentences."""

    segments: Segments  # the nodes of each tree
    vectors: Tensor  # before the BiLSTM
    h: Tensor
    c: Tensor
    scores: Tensor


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

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__()
        self.config = config

    def build(self, nodes: Nodes) -> tuple[Trees, Tensor]:
        """The trees to compose, and the h of their nodes."""
        return cartesian_trees(nodes.scores, nodes.segments), nodes.h

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        """What to add to the task's loss."""
        return nodes.scores.new_zeros(())


class Evidence(Policy):
    """Score each word by how much it speaks for the label.

    A helper predicts the label from a sum of one vote for each word. A vote is made from the word's own vector, so
    it cannot borrow from its neighbours. The scores learn to rank the words as their votes for the label do.
    """

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.vote = Linear(inputs, config.num_labels)

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        examples = task.examples(nodes.segments)
        votes = at_least_float32(self.vote(nodes.vectors))
        logits = examples.sum(votes) / examples.lengths.clamp(min=1).sqrt()[:, None]
        support = task.objective.select(examples.owner).support(votes.detach())
        ranking = examples.mean(functional.smooth_l1_loss(nodes.scores, support, reduction="none"))
        return (task.objective.loss(logits) + ranking).mean()


class Attention(Policy):
    """A helper predicts the label from the word vectors, weighted by the softmax of the scores."""

    weight = 0.3

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.vote = Linear(inputs, config.num_labels)

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        weights = nodes.segments.log_softmax(nodes.scores).exp()[:, None]
        logits = task.examples(nodes.segments).sum(weights * self.vote(nodes.vectors))
        return task.objective.loss(logits).mean()


class MicroReinforce(Policy):
    """REINFORCE on K sampled trees. A node's reward is its span's length, signed by whether its tree was right."""

    weight = 0.1

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        count = self.config.num_sampled_trees
        with torch.no_grad():
            trees = sample_trees(nodes.scores, nodes.segments, count)
            samples = cell(nodes.h, nodes.c, trees).chunk(count)
            rewards = torch.cat([task.objective.reward(task.predict(roots))[task.example] for roots in samples])
        terms = reinforce_terms(nodes.scores.repeat(count), trees, rewards)
        return self.average(terms.view(count, len(nodes.scores)).mean(0), task)

    def average(self, terms: Tensor, task: Task) -> Tensor:
        """Over all nodes alike, which lets frequent words rise."""
        return terms.sum() / max(len(terms), 1)


class MacroReinforce(MicroReinforce):
    """The paper's policy."""

    def average(self, terms: Tensor, task: Task) -> Tensor:
        """Within each word type, and then over the batch's types."""
        types = task.types()
        counts = torch.bincount(types)
        return (terms / counts[types]).sum() / max(len(counts), 1)


class StraightThroughGumbel(Policy):
    """A node's word state is the sampled root's going forward, and the softmax over its span going backward."""

    def build(self, nodes: Nodes) -> tuple[Trees, Tensor]:
        if not self.training:
            return super().build(nodes)
        scores = with_gumbel_noise(nodes.scores)
        trees = cartesian_trees(scores, nodes.segments)
        _, soft = span_softmax(scores, trees, nodes.h.detach())
        return trees, nodes.h + (soft - soft.detach())


def reinforce_terms(scores: Tensor, trees: Trees, rewards: Tensor) -> Tensor:
    """For each node, minus its reward times the log-probability that it was chosen from its span."""
    log_probabilities = scores - span_softmax(scores, trees)[0]
    return -rewards[trees.segments.owner] * (trees.stop - trees.start) * log_probabilities


POLICIES: dict[str, type[Policy]] = {
    "evidence": Evidence,
    "attention": Attention,
    "reinforce-macro": MacroReinforce,
    "reinforce-micro": MicroReinforce,
    "gumbel": StraightThroughGumbel,
}
