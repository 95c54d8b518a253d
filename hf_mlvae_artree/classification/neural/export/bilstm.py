"""The BiLSTM in a graph: every word's h and c. ONNX's own LSTM gives c for the last word alone."""

from typing import Any, NamedTuple

import numpy as np

from .graph import FLOAT, Value
from .words import GraphSegments, as_array


class Direction(NamedTuple):
    """Its weights, whose columns are the gates enter, keep, candidate and leave."""

    from_word: np.ndarray
    bias: np.ndarray
    recurrent: np.ndarray


def word_states(vectors: Value, texts: GraphSegments, distinct: list[Value], layer: Any) -> list[Value]:
    """h and c, each (words, hidden). `vectors` and `texts` end in a spare text of one word.

    `distinct` are the place of each different word's first copy, and each word's number among those.
    """
    weights = (layer.from_word.weight.T, layer.from_word.bias, layer.recurrent.weight.T)
    directions = list(map(Direction, *(np.split(as_array(values), 2, axis=-1) for values in weights)))
    is_alone = texts.total.equals(2) & (vectors.size() > 1)
    return vectors.graph.choose(
        is_alone, lambda: _one_text(vectors, directions), lambda: _many_texts(vectors, texts, distinct, directions)
    )


def _one_text(vectors: Value, directions: list[Direction]) -> list[Value]:
    """One text's time goes on the number of operators, not on arithmetic, so this takes no turn for each word.

    ONNX's LSTM gives every h. From those the gates follow all at once, and c by doubling, in log(words) turns.
    """
    graph, width, inputs = vectors.graph, len(directions[0].recurrent), vectors[:-1]
    in_onnx_order = np.arange(4 * width).reshape(4, width)[[0, 3, 1, 2]].ravel()
    from_word, bias, recurrent = (
        np.stack([part.T[in_onnx_order] for part in parts]) for parts in zip(*directions, strict=True)
    )
    biases = np.hstack([bias, np.zeros_like(bias)])  # ONNX has a second one, for the recurrent product
    h = inputs.column().apply("LSTM", from_word, recurrent, biases, direction="bidirectional", hidden_size=width)
    h = h.apply("Reshape", [-1, 2 * width]).then(0.0)

    # From here each word has a row for each direction. The spare word's stay zeros, and stand before the text.
    index = graph.range(inputs.size()).column()
    before = index * 2 + [-2, 3]
    earlier = h.apply("Reshape", [-1, width])[before].apply("Reshape", [-1, 2 * width]).split(2)
    gates = [
        inputs.apply("Concat", own, axis=1).apply(
            "Gemm", np.vstack([weights.from_word, weights.recurrent])[:, : 3 * width], weights.bias[: 3 * width]
        )
        for own, weights in zip(earlier, directions, strict=True)
    ]
    enter, keep, candidate = graph.op("Concat", *gates, axis=1).apply("Reshape", [-1, 3 * width]).split(3)

    def double(turn: Value, c: Value, kept: Value) -> tuple[bool, Value, Value]:
        rows = sources[turn]
        return True, c + kept * c[rows], kept * kept[rows]

    turns = ((graph.value(2 ** np.arange(32)) < inputs.size()).places()).size()
    steps = graph.value(2 ** np.arange(32)[:, None, None] * np.array([-1, 1]))[:turns]
    sources = ((graph.range(vectors.size()).column() + steps).apply("Clip", -1, inputs.size()) * 2 + [0, 1]).apply(
        "Flatten"
    )
    state = [enter.apply("Sigmoid") * candidate.apply("Tanh"), keep.apply("Sigmoid")]
    state = [values.apply("Pad", [0, 0, 2, 0]) for values in state]
    return [h, graph.loop(turns, state, FLOAT, double)[0].apply("Reshape", [-1, 2 * width])]


def _many_texts(
    vectors: Value, texts: GraphSegments, distinct: list[Value], directions: list[Direction]
) -> list[Value]:
    """A turn for each place, with no work on padding: the longest texts come first, and the others drop out."""
    graph, width = vectors.graph, len(directions[0].recurrent)
    rank = (texts.lengths * -1).order().inverse()[texts.owner]
    sizes = graph.full(0, texts.longest).put(texts.position, graph.full(1, texts.owner.size()), "add")
    starts = sizes.running_sum(exclusive=True)
    inputs, kind = vectors[distinct[0]], distinct[1]
    # With the candidate's inputs doubled, one sigmoid serves all gates: tanh(x) = 2 sigmoid(2 x) - 1.
    doubled = np.repeat([1.0, 1, 2, 1], width)

    def read(step: Value, weights: Direction) -> list[Value]:
        gates = inputs.apply("Gemm", weights.from_word * doubled, weights.bias * doubled)
        rows = kind.put(starts[step] + rank, kind)

        def advance(numbers: list[Value], h: Value, c: Value) -> list[Value]:
            start, stop, size, ended = numbers
            summed = h.between([0], size).apply("Gemm", weights.recurrent * doubled, gates[rows.between(start, stop)])
            enter, keep, candidate, leave = summed.apply("Sigmoid").split(4)
            c = keep * c.between([0], size) + enter * (candidate * 2.0 - 1.0)
            h = leave * c.apply("Tanh")
            return [h, c, h.apply("Concat", c, axis=1).apply("Pad", ended * [0, 0, 1, 0])]

        zeros, numbers = graph.full(0.0, texts.total, width), [starts, starts + sizes, sizes, texts.total - sizes]
        stacked = graph.counted_loop(numbers, [zeros, zeros], advance)[2]  # (steps, texts, h and c)
        return stacked.apply("Reshape", [-1, 2 * width])[step * texts.total + rank].split(2)

    steps = (texts.position, texts.lengths[texts.owner] - 1 - texts.position)
    return [graph.op("Concat", *both, axis=1) for both in zip(*map(read, steps, directions), strict=True)]
