"""A graph in the making, whose values are known in each run.

A graph grows one node at a time. ONNX Runtime runs each proposed node alone, in every run that
reaches it, and the node stays only if that works. So a branch need not fit the runs that skip it.
"""

import contextlib
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as peer

RUNS = range(4)
OPSETS = [helper.make_opsetid(*each) for each in [("", 23), ("com.microsoft", 1), ("local", 1)]]
REFUSALS = (
    peer.Fail,
    peer.InvalidArgument,
    peer.InvalidGraph,
    peer.RuntimeException,
    peer.NotImplemented,
)
MAX_ELEMENTS = 50000
MAX_MAGNITUDE = 50  # so that rounding errors stay small beside 1
MAX_DEPTH = 3

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = 1
OPTIONS.log_severity_level = 4


class UnfitError(Exception):
    """The proposal does not suit the values at hand."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Value:
    name: str
    arrays: dict  # by run; for a sequence, which is of float32, lists of them

    def declaration(self, shape=None):
        some = next(iter(self.arrays.values()))
        if isinstance(some, list):
            return helper.make_tensor_sequence_value_info(self.name, TensorProto.FLOAT, None)
        element = helper.np_dtype_to_tensor_dtype(some.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


def serialize(graph, functions=()):
    model = helper.make_model(graph, opset_imports=OPSETS, functions=functions, ir_version=11)
    return model.SerializeToString()


def names_read(node):
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from names_read(inner)


def names_defined_inside(node):
    for attribute in node.attribute:
        yield from (each.name for each in [*attribute.g.input, *attribute.g.initializer])
        for inner in attribute.g.node:
            yield from inner.output
            yield from names_defined_inside(inner)


def is_modest(array):
    small = array.dtype.kind != "f" or np.all(abs(array) <= MAX_MAGNITUDE)
    return small and array.size <= MAX_ELEMENTS and array.ndim <= 6


class Scope:
    """A graph or a subgraph in the making, and the runs that reach it."""

    def __init__(self, rng, parent=None, runs=RUNS):
        self.rng, self.runs = rng, runs
        self.root = parent.root if parent else self
        self.depth = parent.depth + 1 if parent else 0
        self.floats = list(parent.floats) if parent else []
        self.nodes, self.initializers = [], []
        if not parent:
            self.values, self.inputs = {}, []
            self.recipes, self.functions = [], []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def value(self, arrays):
        value = Value(f"v{len(self.root.values)}", arrays)
        self.root.values[value.name] = value
        return value

    def constant(self, array, dtype=np.int64):
        array = np.asarray(array, dtype)
        value = self.value(dict.fromkeys(RUNS, array))
        owner = self.pick(self, self.root)
        owner.initializers.append(numpy_helper.from_array(array, value.name))
        return value

    def input(self, arrays):
        """Runs that do not reach this scope get another shape."""
        some = next(iter(arrays.values()))
        other = np.ones(self.rng.integers(1, 4, some.ndim), some.dtype)
        self.root.inputs.append(self.value({run: arrays.get(run, other) for run in RUNS}))
        return self.root.inputs[-1]

    def noise(self, shape, scale=1):
        require(np.prod(shape) <= MAX_ELEMENTS)
        return np.asarray(self.rng.uniform(-scale, scale, shape), np.float32)

    def operand(self, shapes, scale=1):
        """An earlier value, a weight or a new input, with a shape for each run."""
        fitting = [value for value in self.floats if self.shapes(value) == shapes]
        if fitting and self.chance(0.5):
            return self.pick(*fitting)
        if len(set(shapes)) == 1 and self.chance(0.75):
            weight = self.constant(self.noise(shapes[0], scale), np.float32)
            self.floats.insert(0, weight)
            return weight
        return self.input(
            {run: self.noise(shape, scale) for run, shape in zip(self.runs, shapes, strict=True)}
        )

    def integers(self, shapes, low, high, dtype=np.int64):
        """A weight or a new input. The bounds are numbers, or have one for each run."""
        bounds = np.broadcast_arrays(low, high, self.runs)
        require(np.all(bounds[0] < bounds[1]))
        arrays = {
            run: np.asarray(self.rng.integers(least, end, shape), dtype)
            for shape, least, end, run in zip(shapes, *bounds, strict=True)
        }
        if len(set(zip(shapes, *bounds[:2], strict=True))) == 1 and self.chance(0.5):
            return self.constant(arrays[self.runs[0]], dtype)
        return self.input(arrays)

    def fixed(self, *shape, scale=1):
        return self.operand([shape] * len(self.runs), scale)

    def shapes(self, value):
        return [value.arrays[run].shape for run in self.runs]

    def rank(self, x):
        return min(map(len, self.shapes(x)))

    def axis(self, x):
        require(self.rank(x) > 0)
        return int(self.rng.integers(-self.rank(x), self.rank(x)))

    def size(self, x, axis):
        sizes = {shape[axis] for shape in self.shapes(x)}
        require(len(sizes) == 1)
        return sizes.pop()

    def filled(self, x):
        return all(x.arrays[run].size for run in self.runs)

    def add(self, op_type, *inputs, outputs=1, **attributes):
        results = [self.value({}) for _ in range(outputs)]
        names = [result.name for result in results]
        node = helper.make_node(op_type, [x.name if x else "" for x in inputs], names, **attributes)
        free = set(names_read(node)) - {"", *names_defined_inside(node)}
        read = [self.root.values[name] for name in sorted(free)]
        graph = helper.make_graph(
            [node],
            "node",
            [x.declaration() for x in read],
            [helper.make_empty_tensor_value_info(name) for name in names],
        )
        # Only subgraphs call functions.
        source = serialize(graph, self.root.functions if "body" in attributes else ())
        try:
            session = onnxruntime.InferenceSession(source, OPTIONS, enable_fallback=0)
            for run in self.runs:
                arrays = session.run(None, {x.name: x.arrays[run] for x in read})
                for result, array in zip(results, arrays, strict=True):
                    require(all(map(is_modest, array if isinstance(array, list) else [array])))
                    result.arrays[run] = array
        except REFUSALS as error:
            raise UnfitError from error
        self.nodes.append(node)
        return results if outputs > 1 else results[0]

    def some_float(self):
        return self.floats[-1] if self.chance(0.6) else self.pick(*self.floats)

    def grow(self, count):
        for _ in range(count):
            with contextlib.suppress(UnfitError):
                self.floats.append(self.pick(*self.root.recipes)(self, self.some_float()))
        return self.floats[-1]

    def graph(self, inputs, outputs):
        outputs = [value.declaration() for value in outputs]
        return helper.make_graph(self.nodes, "graph", inputs, outputs, self.initializers)
