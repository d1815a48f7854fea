"""Random ONNX graphs, each with several sets of inputs and what ONNX Runtime makes of them.

A graph grows one node at a time. ONNX Runtime runs each proposed node alone, in every run that
reaches it, and the node stays only if that works. So a branch need not fit the runs that skip it.
"""

import contextlib
import itertools
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as peer

RUNS = range(4)
OPSETS = [helper.make_opsetid("", 20)]
REFUSALS = (peer.Fail, peer.InvalidArgument, peer.InvalidGraph, peer.RuntimeException)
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
    arrays: dict  # by run

    def declaration(self, shape=None):
        dtype = next(iter(self.arrays.values())).dtype
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(dtype), shape
        )


def serialize(graph):
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=10).SerializeToString()


def names_read(node):
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from names_read(inner)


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
            # Other recipes soon leave no image to convolve.
            self.recipes = self.pick(IMAGE_RECIPES, RECIPES, RECIPES)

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
        try:
            session = onnxruntime.InferenceSession(serialize(graph), OPTIONS, enable_fallback=0)
            for run in self.runs:
                arrays = session.run(None, {x.name: x.arrays[run] for x in read})
                for result, array in zip(results, arrays, strict=True):
                    require(array.size <= MAX_ELEMENTS and array.ndim <= 6)
                    require(array.dtype != np.float32 or np.all(abs(array) <= MAX_MAGNITUDE))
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


def names_defined_inside(node):
    for attribute in node.attribute:
        yield from (each.name for each in [*attribute.g.input, *attribute.g.initializer])
        for inner in attribute.g.node:
            yield from inner.output
            yield from names_defined_inside(inner)


def unary(s, x):
    return s.add(s.pick("Relu", "Sigmoid", "Tanh", "Neg", "Abs", "HardSwish", "Gelu", "Erf"), x)


def broadcasting(s, x):
    """An operand that broadcasts to x."""
    kept = [s.chance(0.6) for _ in range(s.rng.integers(s.rank(x) + 1))]
    return s.operand(
        [
            tuple(shape[i - len(kept)] if keep else 1 for i, keep in enumerate(kept))
            for shape in s.shapes(x)
        ]
    )


def binary(s, x):
    other = s.pick(*s.floats) if s.chance(0.3) else broadcasting(s, x)
    return s.add(s.pick("Add", "Add", "Sub", "Mul", "Max", "Sum"), *s.pick((x, other), (other, x)))


def epilogue(s, y):
    if s.chance(0.3):
        y = s.add(s.pick("Add", "Mul"), y, broadcasting(s, y))
    if s.chance(0.4):
        y = s.add("Add", s.operand(s.shapes(y)), y)
    return unary(s, y) if s.chance(0.5) else y


def window(s, spatial):
    kernel = [s.pick(1, 2, 3) for _ in range(spatial)]
    attributes = {"kernel_shape": kernel, "strides": [s.pick(1, 1, 2, 3) for _ in kernel]}
    if s.chance(0.2):
        # ONNX Runtime crops the input where a stride passes the window.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
        return attributes | {"auto_pad": s.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [int(s.rng.integers(size)) for size in kernel * 2]
    return attributes | {"pads": pads, "dilations": [s.pick(1, 1, 2) for _ in kernel]}


def conv(s, x):
    spatial = s.rank(x) - 2
    require(1 <= spatial <= 3 and s.filled(x))
    channels = s.size(x, 1)
    groups = s.pick(1, 1, channels, 2 - channels % 2)
    filters = groups * s.pick(1, 1, 3, 40 if groups < 3 else 2)
    attributes = window(s, spatial)
    if s.chance(0.3):
        attributes = {"kernel_shape": [3] * spatial, "pads": [1] * 2 * spatial}
    if s.chance(0.2):
        x = s.add("Pad", x, s.constant([0, 0, *s.rng.integers(0, 4, spatial)] * 2))
    transposed = s.chance(0.15)
    shape = (channels, filters // groups) if transposed else (filters, channels // groups)
    w = s.fixed(*shape, *attributes["kernel_shape"], scale=0.5 / np.sqrt(channels // groups))
    bias = s.fixed(filters) if s.chance(0.6) else None
    y = s.add("ConvTranspose" if transposed else "Conv", x, w, bias, group=groups, **attributes)
    return epilogue(s, batch_norm(s, y) if s.chance(0.2) else y)


def pool(s, x):
    spatial = s.rank(x) - 2
    require(1 <= spatial <= 3 and s.filled(x))
    if s.chance(0.2):
        return s.add(s.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    attributes = window(s, spatial)
    for axis, size in enumerate(attributes["kernel_shape"]):
        require(all(shape[2 + axis] >= 2 * size - 1 for shape in s.shapes(x)))
    if s.chance(0.5):
        return s.add("MaxPool", x, ceil_mode=s.pick(0, "pads" in attributes), **attributes)
    return s.add("AveragePool", x, count_include_pad=s.pick(0, 1), **attributes)


def matmul(s, x):
    require(s.rank(x) > 0 and s.filled(x))
    columns = s.pick((), (1,), (5,), (17,), (40,))
    stacked = columns and s.chance(0.3)
    w = s.operand(
        [(*(shape[:-2] if stacked else ()), shape[-1], *columns) for shape in s.shapes(x)], 0.3
    )
    y = s.add("MatMul", x, w)
    return epilogue(s, s.add("Add", y, s.fixed(*columns)) if s.chance(0.5) else y)


def siblings(s, x):
    s.floats.append(matmul(s, x))
    return matmul(s, x)


def gemm(s, x):
    require(s.filled(x))
    x = s.add("Flatten", x, axis=s.axis(x))
    trans_a, trans_b, columns = s.pick(0, 0, 1), s.pick(0, 1), s.pick(1, 5, 17)
    w = s.operand([(shape[1 - trans_a], columns)[:: 1 - 2 * trans_b] for shape in s.shapes(x)], 0.3)
    tail = s.pick(0, 1, 2)
    bias = s.operand([(shape[trans_a], columns)[tail:] for shape in s.shapes(x)])
    scales = s.pick({}, {}, {"alpha": 0.5}, {"beta": -2.0})
    y = s.add("Gemm", x, w, s.pick(bias, None), transA=trans_a, transB=trans_b, **scales)
    return epilogue(s, y)


def attention(s, q):
    require(s.rank(q) == 4 and s.filled(q))
    lengths = [s.pick(1, 5, 18) for _ in s.runs]
    heads = s.pick(None, None, 1)
    shapes = [
        (b, heads or h, n, d) for (b, h, _, d, *_), n in zip(s.shapes(q), lengths, strict=True)
    ]
    scores = s.add("MatMul", q, s.add("Transpose", s.operand(shapes), perm=[0, 1, 3, 2]))
    scores = s.add("Mul", scores, s.constant(0.25, np.float32))
    if s.chance(0.5):
        scores = s.add("Add", scores, broadcasting(s, scores))
    return s.add("MatMul", s.add("Softmax", scores, axis=-1), s.operand(shapes))


def batch_norm(s, x):
    require(s.rank(x) > 1 and s.filled(x))
    channels = s.size(x, 1)
    variance = s.constant(s.noise(channels) + 2, np.float32)
    return s.add("BatchNormalization", x, *(s.fixed(channels) for _ in range(3)), variance)


def normalize(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    if s.chance(0.5):
        return s.add(s.pick("Softmax", "LogSoftmax"), x, axis=axis)
    scale, bias = (s.operand([shape[axis:] for shape in s.shapes(x)]) for _ in range(2))
    return s.add("LayerNormalization", x, scale, s.pick(bias, None), axis=axis, epsilon=0.1)


def reduce(s, x):
    require(s.filled(x))
    axes = s.constant(sorted({s.axis(x) % s.rank(x) for _ in range(2)}))
    op_type = s.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2")
    return s.add(op_type, x, s.pick(axes, axes, None), keepdims=s.pick(0, 1))


def transpose(s, x):
    require(s.rank(x) > 1)
    return s.add("Transpose", x, perm=s.rng.permutation(s.rank(x)).tolist())


def some_size(s, x):
    """A vector of one small size, which follows from a shape, from an input or from data."""
    if s.chance(0.6):
        size = s.add("Gather", s.add("Shape", x), s.constant([s.axis(x)]))
        return s.add("Mod", s.add("Add", size, s.constant(s.pick(0, 1))), s.constant(4))
    if s.chance(0.5):
        return s.input({run: s.rng.integers(0, 4, 1) for run in s.runs})
    flag = s.add("Reshape", condition(s), s.constant([1]))
    return s.add("Where", flag, s.constant([1]), s.constant([3]))


def reshape(s, x):
    if s.chance(0.3):
        return s.add(s.pick("Squeeze", "Unsqueeze"), x, s.constant([s.axis(x)]))
    require(s.filled(x))
    leading = s.add("Shape", x, end=s.axis(x))
    rest = s.constant(s.pick([-1], [1, -1], [-1, 1, 1], [-1, 2]))
    return s.add("Reshape", x, s.add("Concat", leading, rest, axis=0))


def expand(s, x):
    if s.chance(0.4):
        fill = numpy_helper.from_array(s.noise(1))
        return s.add("ConstantOfShape", s.add("Shape", x), value=fill)
    shape = s.add("Concat", some_size(s, x), s.add("Shape", x), axis=0)
    return s.add("Expand", x, shape)


def slice_(s, x):
    start = some_size(s, x) if s.chance(0.4) else s.constant([s.pick(0, 1, -1)])
    step = s.pick(1, 1, 2, -1, -2)
    require(step > 0 or s.filled(x))
    end = s.pick(100, 100, -1) if step > 0 else -100
    return s.add("Slice", x, start, *(s.constant([each]) for each in (end, s.axis(x), step)))


def concat(s, x):
    return s.add("Concat", x, s.operand(s.shapes(x)), *s.pick((), (x,)), axis=s.axis(x))


def split(s, x):
    first, second = s.add("Split", x, outputs=2, axis=s.axis(x), num_outputs=2)
    s.floats.append(first)
    return second


def gather(s, x):
    if s.chance(0.6):
        indices = s.constant(s.rng.integers(-2, 2, s.pick((), (3,), (2, 2))))
        return s.add("Gather", x, indices, axis=s.axis(x))
    flags = s.input({run: s.rng.random(2) < 0.6 for run in s.runs})
    indices = s.add("Squeeze", s.add("NonZero", flags), s.constant([0]))
    return s.add("Gather", x, indices, axis=s.axis(x))


def condition(s):
    if s.chance(0.25):
        arrays = {run: np.array(s.chance(0.5)) for run in RUNS}
        return s.input(arrays) if s.chance(0.8) else s.constant(arrays[0], bool)
    x = s.some_float()
    if s.chance(0.4):
        measure = s.add("Size", x)
        return s.add("Equal", measure, s.constant(measure.arrays[s.pick(*s.runs)]))
    require(s.filled(x))
    measure = s.add("ReduceMax", x, keepdims=0)
    threshold = np.mean(list(measure.arrays.values())) - 0.02
    # Rounding must not decide it.
    require(all(abs(each - threshold) > 0.01 for each in measure.arrays.values()))
    return s.add("Greater", measure, s.constant(threshold, np.float32))


def branch(s, _):
    require(s.depth < MAX_DEPTH)
    flag = condition(s)
    results = [s.value({}) for _ in range(s.pick(1, 2))]
    graphs = {}
    for name, wanted in ("then_branch", True), ("else_branch", False):
        taken = [run for run in s.runs if flag.arrays[run] == wanted]
        inner = Scope(s.rng, s, taken or s.runs)
        outputs = [inner.add("Identity", inner.grow(s.pick(0, 2, 4))) for _ in results]
        graphs[name] = inner.graph([], outputs)
        for result, output in zip(results, outputs, strict=True):
            result.arrays |= {run: output.arrays[run] for run in taken}
    s.nodes.append(helper.make_node("If", [flag.name], [each.name for each in results], **graphs))
    s.floats.extend(results[:-1])
    return results[-1]


def loop(s, x):
    require(s.depth < MAX_DEPTH)
    trips = s.add("Squeeze", some_size(s, x))
    body = Scope(s.rng, s, s.runs)
    shape = s.pick([], [1])
    number, going = (s.value(dict.fromkeys(RUNS, np.full(shape, each))) for each in (0, True))
    carried = s.value(x.arrays)
    # Only captured values decide branches: rounding might in later iterations.
    captured = body.grow(3)
    body.floats.append(carried)
    body.depth = MAX_DEPTH
    state = body.add("Tanh", s.pick(binary, concat, transpose, unary)(body, carried))
    still_going = body.add("Less", number, body.constant(s.pick(1, 5)))
    factor = body.add("Cast", number, to=1)
    stacked = s.pick(factor, body.add("Mul", captured, factor))
    inputs = [number.declaration(shape), going.declaration(shape), carried.declaration()]
    graph = body.graph(inputs, [still_going, state, stacked])
    final, stack = s.add("Loop", trips, s.constant(True, bool), x, outputs=2, body=graph)
    # With no iteration, ONNX leaves the stack's shape open.
    if all(trips.arrays[run] > 0 for run in s.runs):
        s.floats.append(stack)
    return final


IMAGE_RECIPES = [unary, binary, conv, conv, conv, pool, batch_norm, concat, attention, branch]
RECIPES = [*IMAGE_RECIPES, binary, matmul, siblings, gemm, normalize, reduce, transpose, reshape]
RECIPES += [expand, slice_, split, gather, branch, loop]


def declared_shape(s, value):
    if s.chance(0.15) or len(set(map(len, s.shapes(value)))) > 1:
        return None
    axes = zip(*s.shapes(value), strict=True)
    return [sizes[0] if len(set(sizes)) == 1 and s.chance(0.8) else None for sizes in axes]


def generate(seed):
    """A model, and for each run its inputs and its outputs by name."""
    s = Scope(np.random.default_rng(seed))
    sizes = [
        [s.pick(1, 2, 3) for _ in RUNS],
        [s.pick(1, 3, 4, 17, 48)] * len(RUNS),
        *([s.pick(1, 2, 5, 7) for _ in RUNS] if s.chance(0.5) else [6] * len(RUNS) for _ in "dhw"),
    ]
    rank = s.pick(3, 4, 4, 4, 5) if s.recipes is IMAGE_RECIPES else s.pick(1, 2, 3, 4, 4, 5)
    s.floats.append(s.input({run: s.noise([each[run] for each in sizes[:rank]]) for run in RUNS}))
    s.grow(12)
    read = set(itertools.chain.from_iterable(map(names_read, s.nodes)))
    outputs = [x for x in s.floats if x.name not in read or x is s.floats[-1] or s.chance(0.1)]
    graph = s.graph([x.declaration(declared_shape(s, x)) for x in s.inputs], outputs)
    runs = [
        tuple({x.name: x.arrays[run] for x in values} for values in (s.inputs, outputs))
        for run in RUNS
    ]
    return serialize(graph), runs
