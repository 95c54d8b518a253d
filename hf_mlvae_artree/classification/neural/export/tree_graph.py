"""The paper's AR-Tree as a graph."""

from typing import Any

import onnx
import torch

from ....configuration.names import REGRESSION, SINGLE
from ....data.labels import Labels
from ....modeling.artree.evidence import SIZE_SHARE, Evidence, PhraseEvidence
from ....modeling.artree.ties import token_hashes
from .bilstm import word_states
from .composition import composed_roots
from .graph import FLOAT, Graph, Value
from .words import INPUTS, GraphSegments, GraphTrees, GraphWords, as_array, linear, with_units


@torch.no_grad()
def tree_graph(model: Any) -> onnx.ModelProto:
    """The same steps as `ARTreeEncoder`'s and the head's."""
    graph, config, tree = Graph(), model.config, model.model.encoder.tree
    words = GraphWords.find(graph, config)
    table = graph.value(as_array(model.get_input_embeddings().weight * config.embedding_size**0.5))
    vectors = _word_means(table[words.token_ids], words, config.embedding_size).then(0.0)
    # One more text, of one word, so that no loop is ever empty.
    texts = GraphSegments.of(words.texts.owner.then(words.texts.total), words.texts.total + 1)
    hashes = graph.value(as_array(token_hashes(torch.arange(config.vocab_size))))[words.token_ids]
    hashes = graph.full(0, words.pieces.total).put(words.pieces.owner, hashes, "add") / words.pieces.lengths
    distinct = graph.ops("Unique", 3, hashes.then(-1))[1:]
    h, c = word_states(vectors, texts, distinct, tree.bilstm)
    scores = _scores(vectors, h, texts, words, tree.policy).apply("Squeeze", [1])
    if isinstance(tree.policy, Evidence):  # as `with_exact_ties`
        _, firsts, copies = graph.ops("Unique", 3, distinct[1] * texts.total + texts.owner)
        scores = scores[firsts[copies]]
    trees = GraphTrees.of(scores, texts)
    roots = composed_roots(h, c, trees, texts, tree.cell)[:-1]
    outputs = {"logits": with_units(_head(roots, model.head), config)} | words.padded_outputs(trees.parent[:-1])
    return graph.model(INPUTS, outputs)


def _word_means(values: Value, words: GraphWords, width: int) -> Value:
    return words.pieces.sum(values, width) / words.pieces.lengths.to(FLOAT).column()


def _scores(vectors: Value, h: Value, texts: GraphSegments, words: GraphWords, policy: Any) -> Value:
    """(words, 1)."""
    if not isinstance(policy, Evidence):
        return _mlp(h, policy.scorer)
    problem_type, votes = Labels.of_model(policy.config).problem_type, _mlp(vectors, policy.vote)
    if problem_type == SINGLE:
        votes = votes - votes.apply("ReduceMean", [1])
    scores = votes.apply("Abs").apply("ReduceMax", [1])
    if policy.guess is not None and problem_type != REGRESSION:
        logits = linear(texts.max(h, policy.config.hidden_size), policy.guess)
        guess = logits.apply("Softmax" if problem_type == SINGLE else "Sigmoid")[texts.owner]
        scores = (votes * guess).apply("ReduceSum", [1]) + scores * SIZE_SHARE
    if isinstance(policy, PhraseEvidence):
        leans = h.graph.value(as_array(policy.leans(torch.arange(len(policy.counts), device=policy.counts.device))))
        lean = _word_means(leans[words.token_ids], words, policy.config.num_labels).then(0.0)
        scores = scores * (lean.apply("Abs").apply("ReduceMax", [1]) + policy.least_trust)
    return scores


def _head(roots: Value, head: Any) -> Value:
    if head.pairs:
        first, second = roots.apply("Reshape", [-1, head.hidden.in_features // 2]).split(2)
        roots = first.apply("Concat", second, (first - second).apply("Abs"), first * second, axis=1)
    hidden = linear(_normalised(roots, head.input_norm), head.hidden).apply("Relu")
    return linear(_normalised(hidden, head.hidden_norm), head.output)


def _normalised(values: Value, norm: Any) -> Value:
    if isinstance(norm, torch.nn.Identity):
        return values
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return values * as_array(scale) + as_array(norm.bias - scale * norm.running_mean)


def _mlp(inputs: Value, network: Any) -> Value:
    return linear(linear(inputs, network[0]).apply("Relu"), network[2])
