"""Random graphs against ONNX Runtime. TENON_SEEDS=FIRST:END tries other seeds."""

import contextlib
import os

import numpy as np
import pytest

import tenon
from measure import EXACT_TOLERANCE
from random_graphs import generate

SEEDS = range(*map(int, os.environ.get("TENON_SEEDS", "0:200").split(":")))


def rearranged(array, rng):
    """The same elements with permuted, spaced or reversed axes, and perhaps unaligned."""
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, 2, -1], array.ndim)
    shape = np.array(array.shape, int)[order] * abs(steps)
    offset = rng.choice([0, 0, 1])
    memory = np.zeros(shape.prod() * array.itemsize + offset, np.uint8)
    whole = np.ndarray(shape, array.dtype, memory, offset)
    view = whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = array
    return view


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    source, runs = generate(seed)
    rng = np.random.default_rng(seed)
    for optimize in True, False:
        model = tenon.Model(source, threads=1 + seed % 2, optimize=optimize)
        # New plans, the same ones again, and then other layouts and some of the outputs.
        for index, (feed, expected) in enumerate(runs * 3):
            names = list(expected)
            if index >= 2 * len(runs):
                feed = {name: rearranged(array, rng) for name, array in feed.items()}
                names = rng.permutation(names)[: rng.integers(len(names)) + 1].tolist()
                # Inputs from different runs seldom fit together, which must leave no trace.
                with contextlib.suppress(tenon.Error):
                    model.run({name: runs[rng.integers(len(runs))][0][name] for name in feed})
            actual = model.run(feed, names)
            for name in names:
                np.testing.assert_allclose(
                    np.asarray(actual[name]),
                    expected[name],
                    rtol=0,
                    atol=EXACT_TOLERANCE * abs(expected[name]).max(initial=1),
                    err_msg=f"output {name}, run {index}, optimize={optimize}",
                    strict=True,
                )
