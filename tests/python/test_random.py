"""The random operators: their distributions, and what a seed promises."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from onnx import parser

import tenon
from engines import run_here
from single_node import one_node

COUNT = 20001
CHANCES = np.array([0.5, 0, 0.125, 0.375, 0])
with np.errstate(divide="ignore"):
    LOGITS = np.log(CHANCES).astype(np.float32)[None] + 100
LIKE = np.full(COUNT, 0.25, np.float32)
NODES = {
    "RandomNormal": ([], {"shape": [COUNT], "mean": 2.0, "scale": 3.0}),
    "RandomNormalLike": ([LIKE], {"mean": 2.0, "scale": 3.0}),
    "RandomUniform": ([], {"shape": [COUNT], "low": -1.0, "high": 3.0}),
    "RandomUniformLike": ([LIKE], {"low": -1.0, "high": 3.0}),
    "Bernoulli": ([LIKE], {}),
    "Multinomial": ([LOGITS], {"sample_size": COUNT}),
}
# Points of each distribution function.
NORMAL = {-4: 0.02275, -1: 0.15866, 2: 0.5, 5: 0.84134, 8: 0.97725}
POINTS = {
    "RandomNormal": NORMAL,
    "RandomUniform": {-1.001: 0, 0: 0.25, 1: 0.5, 2.6: 0.9, 3: 1},
    "Bernoulli": {-0.5: 0, 0: 0.75, 1: 1},
    "Multinomial": {-1: 0, **dict(enumerate(CHANCES.cumsum()))},
}


def draws(op_type, threads=1, **seed):
    """The results of two runs of a newly loaded model."""
    inputs, attributes = NODES[op_type]
    model, feed = one_node(op_type, inputs, constants=range(len(inputs)), **attributes, **seed)
    return np.array(run_here(model, [feed, feed], {"threads": threads})).reshape(2, COUNT)


@pytest.mark.parametrize("op_type", NODES)
def test_distribution(op_type):
    first, second = draws(op_type, seed=1.0)
    for point, share in POINTS[op_type.removesuffix("Like")].items():
        assert abs(np.mean(first <= point) - share) <= 4 * np.sqrt(share * (1 - share) / COUNT)
    for other in (second, np.roll(first, 1), np.roll(first, 256)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / np.sqrt(COUNT)


@pytest.mark.parametrize("op_type", NODES)
def test_only_a_seed_repeats_a_sequence(op_type):
    sequence = draws(op_type, seed=0.25)
    assert np.array_equal(sequence, draws(op_type, threads=3, seed=0.25))
    others = [*sequence, *draws(op_type, seed=0.5), *draws(op_type), *draws(op_type)]
    assert len({each.tobytes() for each in others}) == len(others)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
def test_uniform_stays_below_one(dtype):
    model, feed = one_node("RandomUniformLike", [np.zeros(COUNT, dtype)], opset=22, seed=0.0)
    ((y,),) = run_here(model, [feed], {"threads": 1})
    assert y.dtype == dtype
    assert 0 <= y.min() < 0.01 < 0.99 < y.max() < 1


def test_equal_nodes_and_turns_of_a_loop_differ():
    model = parser.parse_model("""
        <ir_version: 10, opset_import: ["": 22]>
        noise (int64 turns) => (float[N, 2, 4] y) {
            y = Loop (turns, "") <body = turn (int64 i, bool go) => (bool on, float[2, 4] z) {
                on = Identity (go)
                a = RandomNormal <shape = [1, 4]> ()
                b = RandomNormal <shape = [1, 4]> ()
                c = RandomNormal <shape = [1, 4], seed = 1.0> ()
                d = Sub (a, b)
                z = Concat <axis = 0> (c, d)
            }>
        }""")
    y = np.asarray(tenon.Model(model.SerializeToString()).run({"turns": np.array(3)})["y"])
    assert len(np.unique(y)) == y.size == 24
