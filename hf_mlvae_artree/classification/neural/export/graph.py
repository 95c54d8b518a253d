"""Build an ONNX graph with Python's operators."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

FLOAT, INTEGER, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
_OPSET, _IR_VERSION, _END = 18, 8, 2**62
_info = helper.make_tensor_value_info


class Value:
    """A tensor of a graph. Python's numbers become float32 and int64 constants, and `x[i]` gathers rows."""

    __array_ufunc__ = None  # so that a NumPy array on the left hands the operation over

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __add__(self, other: Any) -> "Value":
        return self.graph.op("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.op("Div", self, other)

    def __matmul__(self, other: Any) -> "Value":
        return self.graph.op("MatMul", self, other)

    def __lt__(self, other: Any) -> "Value":
        return self.graph.op("Less", self, other)

    def __gt__(self, other: Any) -> "Value":
        return self.graph.op("Greater", self, other)

    def __and__(self, other: Any) -> "Value":
        return self.graph.op("And", self, other)

    def __or__(self, other: Any) -> "Value":
        return self.graph.op("Or", self, other)

    def __invert__(self) -> "Value":
        return self.graph.op("Not", self)

    def __getitem__(self, rows: Any) -> "Value":
        if isinstance(rows, slice):
            return self.cut(0 if rows.start is None else rows.start, _END if rows.stop is None else rows.stop, axis=0)
        return self.graph.op("Gather", self, rows)

    def apply(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        """Any operator, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def cut(self, start: Any, stop: Any, axis: int = 1) -> "Value":
        """A slice along one axis."""
        return self.apply("Slice", self.graph.vector(start), self.graph.vector(stop), [axis])

    def between(self, start: Any, stop: Any) -> "Value":
        """The rows between two vectors of one number, as `Graph.counted_loop` hands out."""
        return self.apply("Slice", start, stop)

    def equals(self, other: Any) -> "Value":
        """Element by element."""
        return self.apply("Equal", other)

    def where(self, yes: Any, no: Any) -> "Value":
        """Choose by this condition."""
        return self.apply("Where", yes, no)

    def to(self, kind: int) -> "Value":
        """Cast."""
        return self.apply("Cast", to=kind)

    def column(self) -> "Value":
        """(rows,) -> (rows, 1)."""
        return self.apply("Unsqueeze", [1])

    def size(self, axis: int = 0) -> "Value":
        """As a scalar."""
        return self.apply("Shape")[axis]

    def places(self) -> "Value":
        """Where a vector is true."""
        return self.apply("NonZero")[0]

    def running_sum(self, exclusive: bool = False) -> "Value":
        """Of a vector of true and false, or of whole numbers."""
        return self.to(INTEGER).apply("CumSum", 0, exclusive=int(exclusive))

    def shifted(self, step: int, fill: Any) -> "Value":
        """Each row becomes the one `step` after it, with `fill` past the ends."""
        padded = self.apply("Pad", [max(-step, 0), max(step, 0)], fill, [0])
        return padded[step:] if step > 0 else padded[:step]

    def then(self, fill: Any) -> "Value":
        """With one more row."""
        return self.apply("Pad", [0, 1], fill, [0])

    def split(self, count: int) -> list["Value"]:
        """(rows, count * width) -> count times (rows, width)."""
        return self.graph.ops("Split", count, self, axis=1, num_outputs=count)

    def order(self) -> "Value":
        """The indices that sort a vector, with equal values in their own order."""
        return self.graph.ops("TopK", 2, self, self.apply("Shape"), largest=0)[1]

    def inverse(self) -> "Value":
        """The permutation that undoes this one."""
        return self.put(self, self.graph.range(self.size()))

    def put(self, rows: "Value", values: Any, reduction: str = "none") -> "Value":
        """A copy with `values` in these rows. With the reduction "add" or "max", a row may be given many times."""
        if reduction == "none":
            return self.apply("ScatterND", rows.column(), values)
        # onnxruntime's ScatterND shares its rows out among threads, which race where a row repeats.
        places = rows.apply("Expand", values.apply("Transpose").apply("Shape")).apply("Transpose")
        return self.apply("ScatterElements", places, values, reduction=reduction)


class Graph:
    """The nodes so far. Inside a loop or a choice, new nodes go into its body."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._numbers = count()

    def value(self, content: Any) -> Value:
        """A constant, unless it is part of the graph already."""
        if isinstance(content, Value):
            return content
        array = np.asarray(content)
        array, value = array.astype(np.float32) if array.dtype.kind == "f" else array, self._new()
        # Each belongs to the graph that uses it, where the runtime can lay a weight out for its product.
        self.nodes.append(helper.make_node("Constant", [], [value.name], value=numpy_helper.from_array(array)))
        return value

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        """An operator with one output."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[Value]:
        """An operator with `count` outputs."""
        names = [self.value(item).name for item in inputs]
        outputs = [self._new() for _ in range(count)]
        self.nodes.append(helper.make_node(kind, names, [output.name for output in outputs], **attributes))
        return outputs

    def vector(self, *sizes: Any) -> Value:
        """From whole numbers and scalars."""
        parts = [size.apply("Unsqueeze", [0]) if isinstance(size, Value) else self.value([size]) for size in sizes]
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=0)

    def full(self, content: Any, *sizes: Any) -> Value:
        """A tensor of one value."""
        return self.op("Expand", content, self.vector(*sizes))

    def range(self, stop: Value) -> Value:
        """0, 1, ... up to a scalar."""
        return self.op("Range", 0, stop, 1)

    def loop(self, turns: Value, state: Sequence[Value], kind: int, body: Callable[..., Sequence[Any]]) -> list[Value]:
        """Call `body(turn, *state)` up to `turns` times. All of the state has the type `kind`.

        It returns whether to go on, the next state, and any further values, of which the loop stacks each turn's.
        """
        turn, going, *inner = (self._new() for _ in range(2 + len(state)))
        inputs = [_info(turn.name, INTEGER, []), _info(going.name, BOOL, [])]
        inputs += [_info(value.name, kind, None) for value in inner]
        nodes, (goes_on, *results) = self._apart(lambda: body(turn, *inner))
        outputs = [_info(goes_on, BOOL, []), *(_info(name, kind, None) for name in results)]
        graph = helper.make_graph(nodes, turn.name, inputs, outputs)
        return self.ops("Loop", len(results), turns, True, *state, body=graph)

    def counted_loop(
        self, numbers: Sequence[Value], state: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """A loop over floats, where each of `numbers` is (turns,). `body` takes a list of this turn's, each (1,).

        Every operator in a body is paid for at every turn, so whatever can be is worked out for all turns before.
        """
        table = self.op("Concat", *(values.column() for values in numbers), axis=1)

        def step(turn: Value, *inner: Value) -> Sequence[Any]:
            return True, *body(self.ops("Split", len(numbers), table[turn], num_outputs=len(numbers)), *inner)

        return self.loop(numbers[0].size(), state, FLOAT, step)

    def choose(self, condition: Value, yes: Callable[[], Sequence[Value]], no: Callable[[], Sequence[Value]]) -> Any:
        """The floats that one of two functions gives. The other's nodes are not run."""
        branches = {}
        for key, branch in {"then_branch": yes, "else_branch": no}.items():
            nodes, results = self._apart(branch)
            branches[key] = helper.make_graph(nodes, results[0], [], [_info(name, FLOAT, None) for name in results])
        return self.ops("If", len(results), condition, **branches)

    def model(self, inputs: Sequence[str], outputs: dict[str, tuple[Value, int, list[Any]]]) -> onnx.ModelProto:
        """`inputs` are (batch, tokens) of whole numbers, and each output has its value, type and shape."""
        self.nodes += [helper.make_node("Identity", [value.name], [name]) for name, (value, *_) in outputs.items()]
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [_info(name, INTEGER, ["batch", "tokens"]) for name in inputs],
            [_info(name, kind, shape) for name, (_, kind, shape) in outputs.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)

    def _apart(self, build: Callable[[], Sequence[Any]]) -> tuple[list[onnx.NodeProto], list[str]]:
        """The nodes of an inner graph, and the names of its results, each of which an operator in it must give."""
        outer, self.nodes = self.nodes, []
        results = [self.value(result) for result in build()]
        made = {name for node in self.nodes if node.op_type != "Constant" for name in node.output}
        names = [(result if result.name in made else result.apply("Identity")).name for result in results]
        nodes, self.nodes = self.nodes, outer
        return nodes, names

    def _new(self) -> Value:
        return Value(self, f"v{next(self._numbers)}")
