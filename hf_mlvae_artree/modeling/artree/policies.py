"""The ways to score words, and to train the scores.

Building a tree has no gradient, so the task's loss does not reach the scores by itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import Linear, mlp
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .cartesian import Trees, cartesian_trees, sample_trees, with_gumbel_noise
from .composition import TreeLSTM
from .objectives import Objective
from .spans import span_softmax

_TYPICAL_LENGTH = 4
_SIZE_SHARE = 0.1


class Nodes(NamedTuple):
    """What trees are built from: words, or in a forest's upper tree, sentences."""

    segments: Segments  # the nodes of each tree
    vectors: Tensor  # out of context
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

    def score(self, vectors: Tensor, h: Tensor, segments: Segments) -> Tensor:
        """One number for each node."""
        raise NotImplementedError

    def build(self, nodes: Nodes) -> tuple[Trees, Tensor]:
        """The trees to compose, and the h of their nodes."""
        return cartesian_trees(nodes.scores, nodes.segments), nodes.h

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        """What to add to the task's loss."""
        return nodes.scores.new_zeros(())


class Evidence(Policy):
    """Score a word by how strongly it speaks for the text's likely label.

    Two small helpers learn the task beside the model. One adds up a vote from each word. A vote is made from the
    word's own vector, so it cannot borrow from its neighbours. The other guesses the label from the BiLSTM, before
    there is a tree. A word's score is its vote for that guess, plus a share of its vote's size, which decides when
    the guess is unsure. Where there is no guess, for numbers and pairs, the size is the score.
    """

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.vote = mlp(inputs, config.scorer_size, config.num_labels)
        self.base_rate = nn.Embedding(1, config.num_labels)  # so that neutral words need not vote for the commonest
        has_guess = not config.sentence_pairs and config.num_labels > 1
        self.guess = Linear(config.hidden_size, config.num_labels) if has_guess else None

    @torch.no_grad()
    def score(self, vectors: Tensor, h: Tensor, segments: Segments) -> Tensor:
        votes = _precise(self.vote, vectors)
        is_choice = self.config.num_labels > 1 and self.config.problem_type in (None, "single_label_classification")
        if is_choice:
            votes = votes - votes.mean(1, keepdim=True)
        size = votes.abs().amax(1)
        if self.guess is None or self.config.problem_type == "regression":
            return size
        logits = at_least_float32(self.guess(segments.max(h)))
        guess = logits.softmax(1) if is_choice else logits.sigmoid()
        return (votes * guess.index_select(0, segments.owner)).sum(1) + _SIZE_SHARE * size

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        examples = task.examples(nodes.segments)
        lengths = examples.lengths.clamp(min=1)
        logits = examples.sum(_precise(self.vote, nodes.vectors)) / lengths.sqrt()[:, None] + self.base_rate.weight
        # The label of a short text says more about each of its words.
        loss = task.objective.loss(logits) * _TYPICAL_LENGTH / lengths
        if self.guess is not None:
            guesses = at_least_float32(self.guess(nodes.segments.max(nodes.h)))
            loss = loss + task.objective.loss(Segments(task.example, examples.count).mean(guesses))
        return loss.mean()


class LearnedScores(Policy):
    """The paper's scorer, an MLP on each word's h. The subclasses are ways to train it."""

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.scorer = mlp(config.hidden_size, config.scorer_size, 1)

    def score(self, vectors: Tensor, h: Tensor, segments: Segments) -> Tensor:
        return _precise(self.scorer, h)[:, 0]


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

    def build(self, nodes: Nodes) -> tuple[Trees, Tensor]:
        if not self.training:
            return super().build(nodes)
        scores = with_gumbel_noise(nodes.scores)
        trees = cartesian_trees(scores, nodes.segments)
        _, soft = span_softmax(scores, trees, nodes.h.detach())
        return trees, nodes.h + (soft - soft.detach())


def _precise(network: Any, inputs: Tensor) -> Tensor:
    """Run an MLP with its last layer in float32. In bf16 many scores would tie, and ties lean the tree to the left."""
    first, _, last = network
    hidden = at_least_float32(first(inputs)).relu()
    with torch.autocast(inputs.device.type, enabled=False):
        return functional.linear(hidden, last.weight.to(hidden.dtype), last.bias.to(hidden.dtype))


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
