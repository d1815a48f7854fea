"""Sizes and conditions that differ from run to run."""

import numpy as np

from .scope import RUNS, require


def some_size(s, x):
    """A vector of one small size, which follows from a shape, from an input or from data."""
    if s.chance(0.6):
        size = s.add("Gather", s.add("Shape", x), s.constant([s.axis(x)]))
        return s.add("Mod", s.add("Add", size, s.constant(s.pick(0, 1))), s.constant(4))
    if s.chance(0.5):
        return s.input({run: s.rng.integers(0, 4, 1) for run in s.runs})
    flag = s.add("Reshape", condition(s), s.constant([1]))
    return s.add("Where", flag, s.constant([1]), s.constant([3]))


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
