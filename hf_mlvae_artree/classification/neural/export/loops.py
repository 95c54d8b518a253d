"""The loops of an `ar-tree` in onnxscript. Their number of turns depends on the texts, so they cannot be traced.

Each function's body is compiled to ONNX, and is never run as Python. Every operator in a loop is paid for at every
turn, so whatever can be is worked out for all turns before. That goes for numbers too, which would be cast each time.
"""

from onnxscript import BOOL, FLOAT, INT64, script
from onnxscript import opset18 as op
from onnxscript.onnx_types import TensorType
from onnxscript.values import Opset

OURS = Opset("artree", 1)
_POWERS_OF_TWO = [2**power for power in range(32)]


@script(OURS)
def _counts(values: INT64, size: INT64) -> INT64:
    """How often each number below `size`, (1,), stands among the values."""
    return op.ScatterElements(op.Expand(0, size), values, op.Expand(1, op.Shape(values)), reduction="add")


@script(OURS)
def _sorting(values: TensorType) -> tuple[INT64, INT64]:
    """The indices that sort a vector, with equal values in their own order, and each value's place after that."""
    _, order = op.TopK(values, op.Shape(values), largest=0)
    return order, op.ScatterElements(order, order, op.Range(0, op.Size(values), 1))


@script(OURS)
def _memory_update(vectors: FLOAT, h: FLOAT, from_word: FLOAT, recurrent: FLOAT, bias: FLOAT) -> tuple[FLOAT, FLOAT]:
    """From the h before each word: the part of c that it keeps, and what it adds."""
    gates = op.Gemm(h, recurrent, op.Gemm(vectors, from_word, bias, transB=1), transB=1)
    enter, _, keep, candidate = op.Split(gates, axis=1, num_outputs=4)
    return op.Sigmoid(keep), op.Sigmoid(enter) * op.Tanh(candidate)


@script(OURS)
def _one_text_states(
    vectors: FLOAT, from_word: FLOAT, recurrent: FLOAT, bias: FLOAT, width: int
) -> tuple[FLOAT, FLOAT]:
    """ONNX's LSTM gives every h, but only the last c. The gates follow from the h all at once, and c from the gates."""
    both_biases = op.Concat(bias, bias - bias, axis=1)  # ONNX has a second one, for the recurrent product
    each_h, _, _ = op.LSTM(
        op.Unsqueeze(vectors, [1]), from_word, recurrent, both_biases, direction="bidirectional", hidden_size=width
    )
    h = op.Flatten(each_h)
    forward_h, backward_h = op.Split(h, axis=1, num_outputs=2)
    before = op.Pad(forward_h, [1, 0, -1, 0])
    after = op.Pad(backward_h, [-1, 0, 1, 0])
    forward_keep, forward_new = _memory_update(vectors, before, from_word[0], recurrent[0], bias[0])
    backward_keep, backward_new = _memory_update(vectors, after, from_word[1], recurrent[1], bias[1])

    # Each turn doubles the stretch of words that c has taken in. The backward direction is mirrored to run forward.
    count = op.Gather(op.Shape(vectors), 0)
    mirror = op.Range(count - 1, -1, -1)
    keep = op.Concat(forward_keep, op.Gather(backward_keep, mirror), axis=1)
    c = op.Concat(forward_new, op.Gather(backward_new, mirror), axis=1)
    reaches = op.Constant(value_ints=_POWERS_OF_TWO)
    shifts = op.Unsqueeze(op.Compress(reaches, reaches < count), [1]) * [1, 0, -1, 0]
    for turn in range(op.Gather(op.Shape(shifts), 0)):
        shift = op.Gather(shifts, turn)
        c = c + keep * op.Pad(c, shift)
        keep = keep * op.Pad(keep, shift)
    forward_c, mirrored_c = op.Split(c, axis=1, num_outputs=2)
    return h, op.Concat(forward_c, op.Gather(mirrored_c, mirror), axis=1)


@script(OURS)
def _read_in_order(gates: FLOAT, rows: INT64, slots: INT64, steps: INT64, recurrent: FLOAT) -> tuple[FLOAT, FLOAT]:
    """Run one direction over many texts. Each word has its row of `gates` and its slot in the order of reading.

    `steps` are (steps, 3): each step's first slot, its last plus one, and its number of texts.
    """
    row_of_slot = op.ScatterElements(rows, slots, rows)
    h = op.Expand(0.0, op.Concat(steps[0, 2:], op.Shape(recurrent, start=1), axis=0))
    c = op.Identity(h)
    top = op.Constant(value_ints=[0])
    each_h = op.SequenceEmpty()
    each_c = op.SequenceEmpty()
    for turn in range(op.Gather(op.Shape(steps), 0)):
        start, stop, size = op.Split(op.Gather(steps, turn), num_outputs=3)
        own_gates = op.Gather(gates, op.Slice(row_of_slot, start, stop))
        summed = op.Gemm(op.Slice(h, top, size), recurrent, own_gates, transB=1)
        enter, leave, keep, candidate = op.Split(summed, axis=1, num_outputs=4)
        c = op.Sigmoid(keep) * op.Slice(c, top, size) + op.Sigmoid(enter) * op.Tanh(candidate)
        h = op.Sigmoid(leave) * op.Tanh(c)
        each_h = op.SequenceInsert(each_h, h)
        each_c = op.SequenceInsert(each_c, c)
    all_h = op.ConcatFromSequence(each_h, axis=0)
    all_c = op.ConcatFromSequence(each_c, axis=0)
    return op.Gather(all_h, slots), op.Gather(all_c, slots)


@script(OURS)
def _many_texts_states(
    vectors: FLOAT, hashes: INT64, text: INT64, lengths: INT64, from_word: FLOAT, recurrent: FLOAT, bias: FLOAT
) -> tuple[FLOAT, FLOAT]:
    """A turn for each place, with no work on padding: the longest texts come first, and the others drop out."""
    position = op.Range(0, op.Size(text), 1) - op.Gather(op.CumSum(lengths, 0, exclusive=1), text)
    from_end = op.Gather(lengths, text) - 1 - position
    _, text_ranks = _sorting(-lengths)
    rank = op.Gather(text_ranks, text)
    sizes = _counts(position, op.ReduceMax(lengths))
    starts = op.CumSum(sizes, 0, exclusive=1)
    steps = op.Transpose(op.Reshape(op.Concat(starts, starts + sizes, sizes, axis=0), [3, -1]))

    _, first_copies, rows, _ = op.Unique(hashes)  # the copies of a word share their part of the gates
    distinct = op.Gather(vectors, first_copies)
    forward_gates = op.Gemm(distinct, from_word[0], bias[0], transB=1)
    backward_gates = op.Gemm(distinct, from_word[1], bias[1], transB=1)
    forward_h, forward_c = _read_in_order(forward_gates, rows, op.Gather(starts, position) + rank, steps, recurrent[0])
    backward_h, backward_c = _read_in_order(
        backward_gates, rows, op.Gather(starts, from_end) + rank, steps, recurrent[1]
    )
    return op.Concat(forward_h, backward_h, axis=1), op.Concat(forward_c, backward_c, axis=1)


@script(OURS)
def word_states(
    vectors: FLOAT,
    hashes: INT64,
    text: INT64,
    lengths: INT64,
    from_word: FLOAT,
    recurrent: FLOAT,
    bias: FLOAT,
    width: int,
) -> tuple[FLOAT, FLOAT]:
    """The BiLSTM's h and c for each word. The weights are as ONNX's LSTM takes them, and `width` is one direction's."""
    if op.Size(text) == 0:
        half = op.Shape(recurrent, start=2)
        h = op.Expand(0.0, op.Concat(op.Shape(text), half + half, axis=0))
        c = op.Identity(h)
    elif op.Size(lengths) == 1:
        h, c = _one_text_states(vectors, from_word, recurrent, bias, width=width)
    else:
        h, c = _many_texts_states(vectors, hashes, text, lengths, from_word, recurrent, bias)
    return h, c


@script(OURS)
def tree_spans(scores: FLOAT, text: INT64, lengths: INT64) -> tuple[INT64, INT64, INT64]:
    """Each word's start, stop and parent, as `cartesian_trees` gives them.

    Each word points at a neighbour, and then past all that the neighbour is found to beat, until no pointer moves.
    A trace of `cartesian_trees` would have a fixed number of rounds, which bounds a text's length and is slower.
    """
    walls = text + 1  # one stands before each text, and one after the last
    place = op.Range(0, op.Size(text), 1) + walls
    size = op.Size(text) + op.Size(lengths) + 1
    _, word_ranks = _sorting(-scores)  # the top score has the rank 0, ties go left, and a wall has -1
    rank = op.ScatterElements(op.Expand(-1, op.Unsqueeze(size, [0])), place, word_ranks)
    # One vector holds the pointers to the left, and then those to the right.
    every = op.Range(0, size, 1)
    step = op.Min(rank + 1, 1)
    ranks = op.Concat(rank, rank, axis=0)
    pointers = op.Concat(every - step, every + step + size, axis=0)
    moves = op.Size(text) > 0
    while moves:
        beats = op.Gather(ranks, pointers) > ranks
        pointers = op.Where(beats, op.Gather(pointers, pointers), pointers)
        moves = op.Cast(op.ReduceMax(op.Cast(beats, to=INT64.dtype), keepdims=0), to=BOOL.dtype)
    left = op.Gather(pointers, place)
    right = op.Gather(pointers, place + size) - size
    parent = op.Where(op.Gather(rank, left) > op.Gather(rank, right), left, right)
    return left + 1 - walls, right - walls, op.Where(op.Gather(rank, parent) > -1, parent - walls, -1)


@script(OURS)
def _composed_roots(
    word_h: FLOAT,
    word_c: FLOAT,
    start: INT64,
    stop: INT64,
    parent: INT64,
    from_word: FLOAT,
    bias: FLOAT,
    from_left: FLOAT,
    from_right: FLOAT,
) -> tuple[FLOAT, INT64]:
    """The roots' h, and their words. As in `schedule`, a depth is its left leaves, inner nodes and right leaves."""
    with_spare = op.Shape(parent) + 1
    depth = op.CumSum(_counts(start, with_spare) - _counts(stop, with_spare), 0)[:-1] - 1
    deepest = op.ReduceMax(depth, keepdims=0)
    is_right = op.And(parent > -1, parent < op.Range(0, op.Size(parent), 1))
    is_inner = stop - start > 1
    group = op.Where(is_right, op.Where(is_inner, 2, 3), op.Cast(is_inner, to=INT64.dtype))
    nodes, place = _sorting(4 * depth + group)
    edges = op.CumSum(_counts(4 * depth + group, op.Unsqueeze(4 * deepest + 5, [0])), 0, exclusive=1)

    # From here the nodes are in the order of their places. A missing child is -1, which is a row of zeros after the
    # depth below, and a word that is no child on some side writes to the spare row.
    in_depth = place - op.Gather(edges, 4 * depth)
    no_children = op.Expand(-1, with_spare)
    left_child = op.Gather(op.ScatterElements(no_children, op.Where(is_right, -1, parent), in_depth), nodes)
    right_child = op.Gather(op.ScatterElements(no_children, op.Where(is_right, parent, -1), in_depth), nodes)
    among_inner = place - op.Gather(edges, 4 * depth + 1)
    parent_cell = op.Unsqueeze(op.Gather(among_inner, op.Gather(parent, nodes)), [1])
    h = op.Gather(word_h, nodes)
    c = op.Gather(word_c, nodes)
    has_cell = op.Gather(is_inner, nodes)
    word_gates = op.Gemm(op.Compress(h, has_cell, axis=0), from_word, bias, transB=1)
    cells_before = op.CumSum(op.Pad(op.Cast(has_cell, to=INT64.dtype), [0, 1]), 0, exclusive=1)

    # A row for each depth that has inner nodes, from the deepest up.
    groups = op.Unsqueeze(op.Range(4 * deepest - 4, -1, -4), [1])
    bounds = op.Gather(edges, op.Add(groups, [0, 1, 3, 4, 6, 8]))
    cells = op.Gather(cells_before, bounds[:, 1:3])
    levels = op.Concat(bounds, bounds[:, 4:5] - bounds[:, 3:4], cells, axis=1)

    zeros = op.Expand(0.0, op.Concat([1], op.Shape(h, start=1), axis=0))
    lowest = op.Unsqueeze(op.Gather(edges, 4 * deepest), [0])
    below_h = op.Slice(h, lowest, with_spare)
    below_c = op.Concat(op.Slice(c, lowest, with_spare), zeros, axis=0)
    top = op.Constant(value_ints=[0])
    one = op.Constant(value_float=1.0)
    for turn in range(deepest):
        level = op.Gather(levels, turn)
        first, inner, leaves, below, rights, end, lefts, first_cell, last_cell = op.Split(level, num_outputs=9)
        # A parent has one child on each side, so no row repeats, for which ScatterND's threads would race.
        gates = op.Slice(word_gates, first_cell, last_cell)
        of_lefts = op.Slice(below_h, top, lefts) @ op.Transpose(from_left)
        gates = op.ScatterND(gates, op.Slice(parent_cell, below, rights), of_lefts, reduction="add")
        of_rights = op.Slice(below_h, lefts, with_spare) @ op.Transpose(from_right)
        gates = op.ScatterND(gates, op.Slice(parent_cell, rights, end), of_rights, reduction="add")
        enter, keep_left, keep_word, keep_right, candidate, leave = op.Split(op.Sigmoid(gates), axis=1, num_outputs=6)
        new_c = op.Sum(
            enter * (candidate + candidate - one),
            keep_word * op.Slice(c, inner, leaves),
            keep_left * op.Gather(below_c, op.Slice(left_child, inner, leaves)),
            keep_right * op.Gather(below_c, op.Slice(right_child, inner, leaves)),
        )
        new_h = leave * op.Tanh(new_c)
        below_h = op.Concat(op.Slice(h, first, inner), new_h, op.Slice(h, leaves, below), axis=0)
        below_c = op.Concat(op.Slice(c, first, inner), new_c, op.Slice(c, leaves, below), zeros, axis=0)
    return below_h, op.Slice(nodes, [0], edges[4:5])


@script(OURS)
def text_vectors(
    h: FLOAT,
    c: FLOAT,
    start: INT64,
    stop: INT64,
    parent: INT64,
    text: INT64,
    lengths: INT64,
    from_word: FLOAT,
    bias: FLOAT,
    from_left: FLOAT,
    from_right: FLOAT,
) -> FLOAT:
    """The Tree-LSTM's h at each text's root, and zeros for an empty text.

    The candidate's rows of the weights are doubled, so that one sigmoid serves all gates: tanh(x) = 2 sigmoid(2 x) - 1.
    """
    zeros = op.Expand(0.0, op.Concat(op.Shape(lengths), op.Shape(h, start=1), axis=0))
    if op.Size(text) == 0:
        vectors = op.Identity(zeros)
    else:
        roots, words = _composed_roots(h, c, start, stop, parent, from_word, bias, from_left, from_right)
        vectors = op.ScatterND(zeros, op.Unsqueeze(op.Gather(text, words), [1]), roots)
    return vectors


FUNCTIONS = [
    _counts,
    _sorting,
    _memory_update,
    _one_text_states,
    _read_in_order,
    _many_texts_states,
    word_states,
    tree_spans,
    _composed_roots,
    text_vectors,
]
