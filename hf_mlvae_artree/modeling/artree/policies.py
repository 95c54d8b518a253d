"""The ways to train the paper's scorer."""

import torch
from torch import Tensor

from ...configuration.artree import ARTreeConfig
from ..layers import Linear, mlp
from ..ops.segments import Segments
from .cartesian import Trees, cartesian_trees, sample_trees, with_gumbel_noise
from .composition import TreeLSTM
from .policy import Nodes, Policy, Task, precise
from .spans import span_softmax
from .words import Words


class LearnedScores(Policy):
    """The paper's scorer, an MLP on each word's h. The subclasses are ways to train it."""

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.scorer = mlp(config.hidden_size, config.scorer_size, 1)

    def score(self, vectors: Tensor, h: Tensor, segments: Segments, words: Words | None) -> Tensor:
        return precise(self.scorer, h)[:, 0]


class Attention(LearnedScores):
    """A helper predicts the label from the word vectors, weighted by the softmax of the scores."""

    weight = 0.3

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.vote = Linear(inputs, config.num_labels)

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        weights = nodes.segments.log_softmax(nodes.scores).exp()[:, None]
        logits = task.examples(nodes.segments).sum(weights * self.vote(nodes.vectors))
        return task.objective.loss(logits).mean()


class MicroReinforce(LearnedScores):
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


class StraightThroughGumbel(LearnedScores):
    """A node's word state is the sampled root's going forward, and the softmax over its span going backward."""

    has_loss = False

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
