"""The policies that score a word by its vote."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import Linear, mlp, with_rows
from ..ops.matmul import at_least_float32
from ..ops.segments import Segments
from .composition import TreeLSTM
from .objectives import RegressionObjective
from .policy import Nodes, Policy, Task, precise
from .words import Words

_TYPICAL_LENGTH = 4
SIZE_SHARE = 0.1
_LENGTH_POWER = 4  # a label of two words counts a sixteenth of one word's
_MOST_WEIGHT = 1000.0  # which float16 can hold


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
    def score(self, vectors: Tensor, h: Tensor, segments: Segments, words: Words | None) -> Tensor:
        votes = precise(self.vote, vectors)
        is_choice = self.config.num_labels > 1 and self.config.problem_type in (None, "single_label_classification")
        if is_choice:
            votes = votes - votes.mean(1, keepdim=True)
        size = votes.abs().amax(1)
        if self.guess is None or self.config.problem_type == "regression":
            return size
        logits = at_least_float32(self.guess(segments.max(h)))
        guess = logits.softmax(1) if is_choice else logits.sigmoid()
        return (votes * guess.index_select(0, segments.owner)).sum(1) + SIZE_SHARE * size

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        examples = task.examples(nodes.segments)
        lengths = examples.lengths.clamp(min=1)
        base_rate = self.base_rate(lengths.new_zeros(1))
        logits = examples.sum(precise(self.vote, nodes.vectors)) / lengths.sqrt()[:, None] + base_rate
        # The label of a short text says more about each of its words.
        loss = task.objective.loss(logits) * _TYPICAL_LENGTH / lengths
        if self.guess is not None:
            guesses = at_least_float32(self.guess(nodes.segments.max(nodes.h)))
            loss = loss + task.objective.loss(Segments(task.example, examples.count).mean(guesses))
        return loss.mean()


class PhraseEvidence(Evidence):
    """For data that labels short phrases, as a treebank does: a vote counts more if such phrases agree on its word.

    Long texts lend a vote to any word that keeps company with a label, such as an actor's name. Here each token's
    labels are counted while training, as batch norm counts its statistics, with nearly all weight on the shortest
    texts. Where there are none, every word is trusted alike, and the trees are those of `Evidence`.
    """

    least_trust = 0.05
    label_counts: Tensor
    counts: Tensor

    def __init__(self, config: ARTreeConfig, inputs: int) -> None:
        super().__init__(config, inputs)
        self.register_buffer("label_counts", torch.zeros(config.vocab_size, config.num_labels))
        self.register_buffer("counts", torch.zeros(config.vocab_size, 1))

    def resize_vocabulary(self, size: int) -> None:
        """A new token has been seen with no label."""
        self.label_counts, self.counts = with_rows(self.label_counts, size), with_rows(self.counts, size)

    def score(self, vectors: Tensor, h: Tensor, segments: Segments, words: Words | None) -> Tensor:
        scores = super().score(vectors, h, segments, words)
        if words is None:
            return scores
        leans = self.leans(words.token_ids.clamp(max=len(self.counts) - 1))
        return scores * (self.least_trust + words.pieces.mean(leans).abs().amax(1))

    def leans(self, token_ids: Tensor) -> Tensor:
        """(tokens, labels): how far each token's labels differ from those of all texts."""
        counts, base_rate = self.counts[token_ids], self.label_counts.sum(0) / self.counts.sum().clamp(min=1)
        return (self.label_counts[token_ids] - counts * base_rate) / (counts + 1)

    def loss(self, nodes: Nodes, cell: TreeLSTM, task: Task) -> Tensor:
        if nodes.words is not None and not isinstance(task.objective, RegressionObjective):
            self._count(nodes.words, task.examples(nodes.segments), task.objective.labels)
        return super().loss(nodes, cell, task)

    @torch.no_grad()
    def _count(self, words: Words, examples: Segments, labels: Tensor) -> None:
        labels = functional.one_hot(labels, self.config.num_labels) if labels.dim() == 1 else labels.clamp(min=0)
        example, token_ids = examples.owner[words.pieces.owner], words.token_ids.clamp(max=len(self.counts) - 1)
        weights = examples.lengths[example, None].to(self.counts.dtype) ** -_LENGTH_POWER
        self.label_counts.index_add_(0, token_ids, weights * labels[example].to(weights.dtype))
        self.counts.index_add_(0, token_ids, weights)
        self.label_counts.mul_((_MOST_WEIGHT / self.counts).clamp(max=1))
        self.counts.clamp_(max=_MOST_WEIGHT)
