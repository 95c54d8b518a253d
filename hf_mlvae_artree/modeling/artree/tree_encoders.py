"""The encoders that put the top-scoring word at the root."""

from functools import partial

import torch
from torch import Tensor, nn

from ...configuration.artree import ARTreeConfig
from ..ops.segments import Segments
from .bilstm import BiLSTM, word_states
from .cartesian import cartesian_trees
from .composition import TreeLSTM
from .encoding import Encoder, Encoding
from .evidence import Evidence, PhraseEvidence
from .policies import Attention, MacroReinforce, MicroReinforce, StraightThroughGumbel
from .policy import Nodes, Policy, Task
from .ties import with_exact_ties
from .words import Words

POLICY_CLASSES: dict[str, type[Policy]] = {
    "evidence": Evidence,
    "phrase-evidence": PhraseEvidence,
    "attention": Attention,
    "reinforce-macro": MacroReinforce,
    "reinforce-micro": MicroReinforce,
    "gumbel": StraightThroughGumbel,
}


class ScoredTree(nn.Module):
    """BiLSTM, scores, tree, composition."""

    def __init__(self, config: ARTreeConfig, inputs: int, bilstm: nn.Module) -> None:
        super().__init__()
        self.bilstm = bilstm
        self.cell = TreeLSTM(config.hidden_size)
        self.policy = POLICY_CLASSES[config.tree_policy](config, inputs)
        self.loss_weight = self.policy.weight if config.tree_loss_weight is None else config.tree_loss_weight

    def forward(self, vectors: Tensor, segments: Segments, words: Words | None = None) -> tuple[Tensor, Nodes]:
        """Each segment's root vector, and the nodes below. Without `words`, the nodes are sentences."""
        h, c = self.bilstm(vectors, segments)
        alone = vectors if words is None or words.alone is None else words.alone
        scores = self.policy.score(alone, h, segments, words)
        if isinstance(self.policy, Evidence) and words is not None and not self.training:
            scores = with_exact_ties(scores, alone, segments, words)
        nodes = Nodes(segments, alone, h, c, scores, words)
        trees, h = self.policy.build(nodes)
        return self.cell(h, c, trees), nodes

    def loss(self, nodes: Nodes, task: Task) -> Tensor:
        """The policy's weighted loss."""
        return self.loss_weight * self.policy.loss(nodes, self.cell, task)


class ARTreeEncoder(Encoder):
    """One tree over each text."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.tree = ScoredTree(config, config.embedding_size, word_states(config))

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        roots, nodes = self.tree(vectors, words.texts, words)
        loss = partial(self.tree.loss, nodes) if self.tree.policy.has_loss else None
        return Encoding(roots, lambda: nodes.scores, loss=loss)


class ARForestEncoder(Encoder):
    """A tree over each sentence's words, then a tree over the sentences."""

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__(config)
        self.word_tree = ScoredTree(config, config.embedding_size, word_states(config))
        self.sentence_tree = ScoredTree(config, config.hidden_size, BiLSTM(config.hidden_size, config.hidden_size))

    def forward(self, vectors: Tensor, words: Words) -> Encoding:
        sentence_words, sentences = words.sentences()
        sentence_vectors, word_nodes = self.word_tree(vectors, sentence_words, words)
        roots, sentence_nodes = self.sentence_tree(sentence_vectors, sentences)

        def parents() -> Tensor:
            """Each sentence's root word hangs from the root word of the sentence above."""
            parent = cartesian_trees(word_nodes.scores, sentence_words).parent
            above = cartesian_trees(sentence_nodes.scores, sentences).parent
            root_words = (parent < 0).nonzero()[:, 0]
            return parent.index_copy(0, root_words, torch.where(above < 0, -1, root_words[above]))

        def loss(task: Task) -> Tensor:
            word_task = task._replace(
                predict=lambda sampled: task.predict(self.sentence_tree(sampled, sentences)[0]),
                example=task.example[sentences.owner],
            )
            sentence_task = task._replace(types=lambda: torch.arange(sentence_words.count, device=roots.device))
            return self.word_tree.loss(word_nodes, word_task) + self.sentence_tree.loss(sentence_nodes, sentence_task)

        return Encoding(roots, lambda: word_nodes.scores, parents, loss if self.word_tree.policy.has_loss else None)
