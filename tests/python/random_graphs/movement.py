"""Recipes that move elements."""

import numpy as np
from onnx import numpy_helper

from .decisions import some_size
from .scope import require


def transpose(s, x):
    require(s.rank(x) > 1)
    return s.add("Transpose", x, perm=s.rng.permutation(s.rank(x)).tolist())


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


def scatter(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    sizes = np.array([shape[axis] for shape in s.shapes(x)])
    # Updates that meet have no order, so they must add up.
    reduction = s.pick("add", "max")
    if s.chance(0.4):
        rows = [shape[0] for shape in s.shapes(x)]
        indices = s.integers([(3, 1)] * len(s.runs), 0, rows)
        picked = s.add("GatherND", x, indices)
        return s.add("ScatterND", x, indices, s.add("Sin", picked), reduction=reduction)
    indices = s.integers(s.shapes(x), -sizes, sizes)
    if s.chance(0.5):
        return s.add("GatherElements", x, indices, axis=axis)
    updates = s.operand(s.shapes(x))
    return s.add("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)


def extend(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    if s.chance(0.4):
        return s.add("Tile", x, s.constant(s.rng.integers(1, 3, s.rank(x))))
    pads = s.rng.integers(0, min(shape[axis] for shape in s.shapes(x)), 2)
    mode = s.pick("constant", "edge", "reflect", "wrap")
    return s.add("Pad", x, s.constant(pads), None, s.constant([axis]), mode=mode)


def select(s, x):
    require(s.filled(x))
    if s.chance(0.3):
        return s.add("Trilu", x, s.constant(s.pick(-1, 0, 2)), upper=s.pick(0, 1))
    if s.chance(0.5):
        return s.add("Where", s.integers(s.shapes(x), 0, 2, bool), x, s.operand(s.shapes(x)))
    axis = s.axis(x)
    flags = s.integers([(shape[axis],) for shape in s.shapes(x)], 0, 2, bool)
    return s.add("Compress", x, flags, axis=axis)
