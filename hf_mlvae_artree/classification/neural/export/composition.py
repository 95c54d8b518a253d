"""The Tree-LSTM in a graph: one turn for each depth of all the trees, from the deepest up."""

from typing import Any

import numpy as np

from .graph import INTEGER, Value
from .words import GraphSegments, GraphTrees, as_array


def composed_roots(h: Value, c: Value, trees: GraphTrees, texts: GraphSegments, cell: Any) -> Value:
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
    place = nodes.inverse()
    within = place - edges[depth * 4]  # each node's place in its depth
    # A missing child is -1, which is a row of zeros after the depth below. The roots write to one spare row.
    children = [
        graph.full(-1, count + 1).put(side.where(trees.parent, -1), within)[nodes] for side in (~is_right, is_right)
    ]
    above = (place - edges[depth * 4 + 1])[trees.parent][nodes].column()  # the parent's place among its inner nodes
    h, c, doubled = h[nodes], c[nodes], np.repeat([1.0, 1, 1, 1, 2, 1], width)
    inner = is_inner[nodes]
    cells_before = inner.to(INTEGER).then(0).running_sum(exclusive=True)
    from_word, from_left, from_right = (
        as_array(layer.weight).T * doubled for layer in (cell.from_word, cell.from_left, cell.from_right)
    )
    word_gates = h[inner.places()].apply("Gemm", from_word, as_array(cell.from_word.bias) * doubled)

    def rise(numbers: list[Value], below_h: Value, below_c: Value) -> list[Value]:
        first, start, stop, last, middle, end, lefts, first_cell, last_cell = numbers
        gates = word_gates.between(first_cell, last_cell)  # a parent has one child on each side, so no row repeats
        gates = gates.apply(
            "ScatterND", above.between(last, middle), below_h.between([0], lefts) @ from_left, reduction="add"
        )
        gates = gates.apply(
            "ScatterND", above.between(middle, end), below_h.between(lefts, [2**62]) @ from_right, reduction="add"
        )
        enter, keep_left, keep_word, keep_right, candidate, leave = gates.apply("Sigmoid").split(6)
        left, right = (below_c[side.between(start, stop)] for side in children)
        new_c = graph.op(
            "Sum",
            enter * (candidate * 2.0 - 1.0),
            keep_word * c.between(start, stop),
            keep_left * left,
            keep_right * right,
        )
        new_h = leave * new_c.apply("Tanh")
        return [
            graph.op("Concat", h.between(first, start), new_h, h.between(stop, last), axis=0),
            graph.op("Concat", c.between(first, start), new_c, c.between(stop, last), np.zeros((1, width)), axis=0),
        ]

    at = graph.op("Range", deepest * 4 - 4, -1, -4)
    first, start, stop, last, middle, end = (edges[at + offset] for offset in (0, 1, 3, 4, 6, 8))
    numbers = [first, start, stop, last, middle, end, middle - last, cells_before[start], cells_before[stop]]
    lowest = edges[deepest * 4]
    roots = graph.counted_loop(numbers, [h[lowest:], c[lowest:].then(0.0)], rise)[0]
    return graph.full(0.0, texts.total, width).put(texts.owner[nodes[: edges[4]]], roots)
