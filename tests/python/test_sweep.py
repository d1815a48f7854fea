"""The operator sweep's cases, and the loops that exist for its sake."""

import numpy as np
import pytest

import sweep
import sweep_cases
from single_node import floats, one_node


def test_every_operator_has_a_case():
    assert {"Abs", "Reshape", "Xor", "com.microsoft.Gelu"} < sweep.registered_operators()
    assert sweep.operators_without_a_case() == set()


def test_small_cases_agree_with_the_peer():
    differing = [case for case in sweep_cases.cases("small") if not sweep.load(case, 1).agrees]
    assert differing == []


def run(engine, op_type, *inputs, **attributes):
    model, feed = one_node(op_type, inputs, **attributes)
    return engine.run(model, [feed], threads=1)[0][0]


def of_every_magnitude(dtype):
    edges = np.array([0, -0.0, 1, 3, 20, np.inf, -np.inf, np.nan, 1e-40])
    return np.concatenate([floats(300) * np.logspace(-30, 30, 300), floats(299) * 5, edges]).astype(
        dtype
    )


def test_tanh_of_doubles(engine):
    x = of_every_magnitude(np.float64)
    np.testing.assert_allclose(run(engine, "Tanh", x), np.tanh(x), rtol=1e-15)


def test_remainders_of_floats_are_exact(engine):
    x = of_every_magnitude(np.float32)
    with np.errstate(invalid="ignore"):
        expected = np.fmod(x[:, None], x)
    actual = run(engine, "Mod", x[:, None], x, fmod=1)
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("axis", [0, 1])
def test_log_sum_exp_of_long_lines(engine, axis):
    x = floats(11, 1500) * 30
    x[0], x[1, 5], x[2, 1400], x[3, :9] = -np.inf, np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(x.astype(float), 1)
    lines = x if axis == 1 else x.T.copy()
    actual = run(engine, "ReduceLogSumExp", lines, np.array([axis]), keepdims=0)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
