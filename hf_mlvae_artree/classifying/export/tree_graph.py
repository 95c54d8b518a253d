"""The paper's AR-Tree as a graph: one loop over the words' places, and one over the trees' depths."""

from typing import Any

import numpy as np
import onnx
import torch

from ...catalogue.names import REGRESSION, SINGLE
from ...data.labels import Labels
from ...modeling.artree.evidence import SIZE_SHARE, Evidence, PhraseEvidence
from .graph import FLOAT, INTEGER, Graph, Value
from .words import INPUTS, Groups, Trees, Words, as_array, linear, with_units


@torch.no_grad()
def tree_graph(model: Any) -> onnx.ModelProto:
    """The same steps as `ARTreeEncoder`'s and the head's."""
    graph, config, tree = Graph(), model.config, model.model.encoder.tree
    words = Words.find(graph, config)
    table = graph.value(as_array(model.get_input_embeddings().weight * config.embedding_size**0.5))
    vectors = _word_means(table[words.token_ids], words, config.embedding_size).then(0.0)
    # One more text, of one word, so that no loop is ever empty.
    texts = Groups.of(words.texts.owner.then(words.texts.total), words.texts.total + 1)
    h, c = _bilstm(vectors, texts, tree.bilstm)
    trees = Trees.of(_scores(vectors, h, texts, words, tree.policy).apply("Squeeze", [1]), texts)
    roots = _composed(h, c, trees, texts, tree.cell)[:-1]
    outputs = {"logits": with_units(_head(roots, model.head), config)} | words.padded_outputs(trees.parent[:-1])
    return graph.model(INPUTS, outputs)


def _word_means(values: Value, words: Words, width: int) -> Value:
    return words.pieces.sum(values, width) / words.pieces.lengths.to(FLOAT).column()


def _bilstm(vectors: Value, texts: Groups, layer: Any) -> tuple[Value, Value]:
    """ONNX's own LSTM gives c for the last word alone, and works on padding. The longest texts come first."""
    graph, width = vectors.graph, layer.width
    rank = (texts.lengths * -1).order().inverse()[texts.owner]
    sizes = graph.full(0, texts.longest).put(texts.position, graph.full(1, texts.owner.size()), "add")
    edges = sizes.then(0).running_sum(exclusive=True)
    steps = (texts.position, texts.lengths[texts.owner] - 1 - texts.position)
    parts = (
        np.split(as_array(values), 2)
        for values in (layer.from_word.weight, layer.from_word.bias, layer.recurrent.weight)
    )
    states = []
    for step, from_word, bias, recurrent in zip(steps, *parts, strict=True):
        # With the candidate's inputs doubled, one sigmoid serves all gates: tanh(x) = 2 sigmoid(2 x) - 1.
        doubled = np.repeat([1.0, 1, 2, 1], width)
        gates = vectors[(edges[step] + rank).inverse()].apply("Gemm", from_word.T * doubled, bias * doubled)

        def advance(turn: Value, h: Value, c: Value, gates: Value = gates, weight: Any = recurrent.T * doubled) -> Any:
            start, stop = edges[turn], edges[turn + 1]
            size = stop - start
            activated = h[:size].apply("Gemm", weight, gates[start:stop]).apply("Sigmoid")
            enter, keep, candidate, leave = activated.split(4)
            c = keep * c[:size] + enter * (candidate * 2.0 - 1.0)
            h = leave * c.apply("Tanh")
            both = h.apply("Concat", c, axis=1)
            return True, h, c, both.apply("Pad", graph.vector(0, 0, texts.total - size, 0))

        zeros = graph.full(0.0, texts.total, width)
        stacked = graph.loop(texts.longest, [zeros, zeros], FLOAT, advance)[2]  # (steps, texts, h and c)
        states.append(stacked.apply("Reshape", [-1, 2 * width])[step * texts.total + rank].split(2))
    (forward_h, forward_c), (backward_h, backward_c) = states
    return forward_h.apply("Concat", backward_h, axis=1), forward_c.apply("Concat", backward_c, axis=1)


def _scores(vectors: Value, h: Value, texts: Groups, words: Words, policy: Any) -> Value:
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


def _composed(h: Value, c: Value, trees: Trees, texts: Groups, cell: Any) -> Value:
    """Each text's root. As in `schedule`, a depth is its left leaves, inner nodes and right leaves, in that order."""
    graph, count, width = h.graph, trees.parent.size(), cell.from_word.in_features
    ones, index = graph.full(1, count), graph.range(count)
    depth = (
        graph.full(0, count + 1).put(trees.start, ones, "add").put(trees.stop, ones * -1, "add").running_sum()[:-1] - 1
    )
    is_right, is_inner = (trees.parent > -1) & (trees.parent < index), trees.stop - trees.start > 1
    keys = depth * 4 + is_right.to(INTEGER) * 2 + is_inner.apply("Xor", is_right).to(INTEGER)
    deepest, nodes = depth.apply("ReduceMax", keepdims=0), keys.order()
    edges = graph.full(0, deepest * 4 + 5).put(keys, ones, "add").running_sum(exclusive=True)
    within = nodes.inverse() - edges[depth * 4]  # each node's place in its depth
    # A missing child is -1, which is a row of zeros after the depth below. The roots write to one spare row.
    children = [
        graph.full(-1, count + 1).put(side.where(trees.parent, -1), within)[nodes] for side in (~is_right, is_right)
    ]
    h, c, doubled = h[nodes], c[nodes], np.repeat([1.0, 1, 1, 1, 2, 1], width)
    inner = is_inner[nodes]
    cells_before = inner.to(INTEGER).then(0).running_sum(exclusive=True)
    from_word, from_left, from_right = (
        as_array(layer.weight).T * doubled for layer in (cell.from_word, cell.from_left, cell.from_right)
    )
    word_gates = h[inner.places()].apply("Gemm", from_word, as_array(cell.from_word.bias) * doubled)

    def rise(turn: Value, below_h: Value, below_c: Value) -> Any:
        at = (deepest - 1 - turn) * 4
        first, start, stop, last, lefts = (edges[at + offset] for offset in (0, 1, 3, 4, 6))
        lefts = lefts - last
        products = (below_h[:lefts] @ from_left).apply(
            "Concat", below_h[lefts:] @ from_right, np.zeros((1, 6 * width)), axis=0
        )
        left, right, below_c = children[0][start:stop], children[1][start:stop], below_c.then(0.0)
        gates = word_gates[cells_before[start] : cells_before[stop]] + products[left] + products[right]
        enter, keep_left, keep_word, keep_right, candidate, leave = gates.apply("Sigmoid").split(6)
        new_c = (
            enter * (candidate * 2.0 - 1.0)
            + keep_word * c[start:stop]
            + keep_left * below_c[left]
            + keep_right * below_c[right]
        )
        pairs = ((h, leave * new_c.apply("Tanh")), (c, new_c))
        return True, *(leaves[first:start].apply("Concat", new, leaves[stop:last], axis=0) for leaves, new in pairs)

    lowest = edges[deepest * 4]
    roots = graph.loop(deepest, [h[lowest:], c[lowest:]], FLOAT, rise)[0]
    return graph.full(0.0, texts.total, width).put(texts.owner[nodes[: edges[4]]], roots)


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
