"""The first steps of the graph: from padded ids to flat words, and from their scores to trees."""

from typing import Any, NamedTuple

import numpy as np

from ....configuration.token_kinds import IS_OPEN, JOINS, NOT_A_WORD, TAIL
from .graph import BOOL, FLOAT, INTEGER, Graph, Value

INPUTS = ("input_ids", "attention_mask")


class GraphSegments(NamedTuple):
    """Rows that belong together, as `Segments`. A group may be empty."""

    owner: Value
    total: Value  # of the groups
    lengths: Value
    starts: Value
    position: Value
    longest: Value

    @classmethod
    def of(cls, owner: Value, count: Value) -> "GraphSegments":
        """From each row's group, in rising order."""
        graph = owner.graph
        lengths = graph.full(0, count).put(owner, graph.full(1, owner.size()), "add")
        starts = lengths.running_sum(exclusive=True)
        longest = lengths.then(0).apply("ReduceMax", keepdims=0)
        return cls(owner, count, lengths, starts, graph.range(owner.size()) - starts[owner], longest)

    @classmethod
    def from_starts(cls, is_start: Value) -> "GraphSegments":
        """A new group begins at each marked row."""
        return cls.of(is_start.running_sum() - 1, is_start.places().size())

    def sum(self, values: Value, width: int) -> Value:
        """(rows, width) -> (groups, width)."""
        return values.graph.full(0.0, self.total, width).put(self.owner, values, "add")

    def max(self, values: Value, width: int) -> Value:
        """(rows, width) -> (groups, width), for values of -1 and above."""
        return values.graph.full(-1.0, self.total, width).put(self.owner, values, "max")

    def padded(self, values: Value, fill: Any, *width: int) -> Value:
        """(rows, ...) -> (groups, longest, ...)."""
        graph = values.graph
        flat = graph.full(fill, self.total * self.longest, *width).put(
            self.owner * self.longest + self.position, values
        )
        return flat.apply("Reshape", graph.vector(self.total, self.longest, *width), allowzero=1)


class GraphWords(NamedTuple):
    """The words of a batch, end to end, as the torch model's `Words`."""

    texts: GraphSegments  # the words of each text
    pieces: GraphSegments  # the tokens of each word
    token_ids: Value
    places: Value  # of those tokens, in the flattened input
    rows: GraphSegments  # the words of each row of the input, which for a pair are those of two texts

    @classmethod
    def find(cls, graph: Graph, config: Any) -> "GraphWords":
        """Group the graph's input tokens into words, as `find_words` does."""
        input_ids, mask = (Value(graph, name) for name in INPUTS)
        kinds = np.array([*map(int, token_kinds(config))])
        ids = input_ids.apply("Reshape", [-1])
        places = (graph.value(kinds != NOT_A_WORD)[ids] & (mask.apply("Reshape", [-1]) > 0)).places()
        ids, row = ids[places], places / input_ids.size(1).apply("Max", 1)
        text, batch = row, input_ids.size(0)
        if config.sentence_pairs:
            ends = (input_ids.equals(config.eos_token_id) & (mask > 0)).to(INTEGER).apply("CumSum", 1)
            text = row * 2 + ends.apply("Reshape", [-1])[places].apply("Min", 1)
        is_tail, joins, is_open = (
            graph.value(marks)[ids] for marks in (kinds == TAIL, kinds & JOINS > 0, kinds & IS_OPEN > 0)
        )
        if (kinds == TAIL).any():  # the tail of a character is as open as its head
            is_head = ~is_tail | graph.range(ids.size()).equals(0)
            is_open = is_open[is_head.places()][is_head.running_sum() - 1]
        continues = is_tail | (joins & (is_open.to(INTEGER).shifted(-1, 0) > 0))
        is_start = ~(continues & (places + text).equals((places + text).shifted(-1, -2) + 1))
        texts = rows = GraphSegments.of(row[is_start.places()], batch)
        if config.sentence_pairs:
            texts = GraphSegments.of(text[is_start.places()], batch * 2)
        return cls(texts, GraphSegments.from_starts(is_start), ids, places, rows)

    def padded_outputs(self, parents: Value) -> dict[str, tuple[Value, int, list[Any]]]:
        """`parents` and `word_ids`, with the words numbered within each row."""
        graph, position = parents.graph, self.rows.position
        input_ids = Value(graph, INPUTS[0])
        word_ids = graph.full(-1, input_ids.apply("Size")).put(self.places, position[self.pieces.owner])
        return {
            "parents": (self.rows.padded((parents < 0).where(-1, position[parents]), -2), INTEGER, ["batch", "words"]),
            "word_ids": (
                word_ids.apply("Reshape", input_ids.apply("Shape"), allowzero=1),
                INTEGER,
                ["batch", "tokens"],
            ),
        }


class GraphTrees(NamedTuple):
    """Each word's span and parent, as the torch model's `Trees`."""

    start: Value
    stop: Value
    parent: Value

    @classmethod
    def of(cls, scores: Value, groups: GraphSegments) -> "GraphTrees":
        """The Cartesian trees. Each word points at a neighbour, and then past all that the neighbour is found to beat.

        That takes as many turns as the tree is deep at most, and usually far fewer, so the loop runs until none moves.
        """
        graph, walls = scores.graph, groups.owner + 1
        place, size = graph.range(scores.size()) + walls, scores.size() + groups.total + 1
        # The top score has the rank 0, and ties go left. A wall of -1 stands before each group and after the last.
        rank = graph.full(-1, size).put(place, (scores * -1.0).order().inverse())
        every, step = graph.range(size), (rank > -1).to(INTEGER)
        # One vector holds the pointers to the left, and then those to the right.
        ranks, pointers = (
            rank.apply("Concat", rank, axis=0),
            (every - step).apply("Concat", every + step + size, axis=0),
        )

        def jump(turn: Value, at: Value) -> tuple[Value, Value]:
            goes = ranks[at] > ranks
            return goes.to(INTEGER).apply("ReduceMax", keepdims=0).to(BOOL), goes.where(at[at], at)

        (found,) = graph.loop(groups.longest, [pointers], INTEGER, jump)
        left, right = found[place], found[place + size] - size
        parent = (rank[left] > rank[right]).where(left, right)
        return cls(left + 1 - walls, right - walls, (rank[parent] > -1).where(parent - walls, -1))


def token_kinds(config: Any) -> str:
    """A digit for every token. A config without the table makes each token a word, but for the special ones."""
    if config.token_kinds is not None:
        return config.token_kinds.ljust(config.vocab_size, "0")
    special = {config.pad_token_id, config.bos_token_id, config.eos_token_id, *config.sentence_end_token_ids}
    return "".join(str(NOT_A_WORD * (token in special)) for token in range(config.vocab_size))


def as_array(values: Any) -> np.ndarray:
    """A torch tensor's numbers."""
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()


def linear(inputs: Value, layer: Any) -> Value:
    """Apply a torch layer."""
    product = inputs @ as_array(layer.weight).T
    return product if layer.bias is None else product + as_array(layer.bias)


def with_units(outputs: Value, config: Any) -> tuple[Value, int, list[Any]]:
    """The graph's `logits`, from the last layer's outputs."""
    return outputs * float(config.label_std) + float(config.label_mean), FLOAT, ["batch", config.num_labels]
