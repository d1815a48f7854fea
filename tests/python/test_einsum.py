"""Einsum beside NumPy, on chosen equations and on random ones."""

import numpy as np
import onnx
import pytest

import tenon
from single_node import one_node


def check(equation, shapes, rng):
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    expected = np.einsum(equation, *(x.astype(np.float64) for x in inputs))
    model, feed = one_node("Einsum", inputs, equation=equation)
    rankless = onnx.load_from_string(model)
    for value in rankless.graph.input:
        value.type.tensor_type.ClearField("shape")
    weighted = one_node("Einsum", inputs, constants=[rng.integers(len(inputs))], equation=equation)
    for source, given in [(model, feed), (rankless.SerializeToString(), feed), weighted]:
        actual = np.asarray(tenon.Model(source, threads=1).run(given)["y"])
        assert actual.shape == expected.shape, equation
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, err_msg=equation)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bsd, dhk -> bshk", [(2, 3, 4), (4, 5, 6)]),
        ("bshk,hkd->bsd", [(2, 3, 4, 5), (4, 5, 6)]),
        ("bhwc,hkc->bhwk", [(2, 3, 4, 5), (3, 6, 5)]),
        ("bqnc,bnchw->bqnhw", [(2, 3, 4, 5), (2, 4, 5, 2, 3)]),
        ("i...j,j...->...i", [(2, 3, 1, 4), (4, 5)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("aB,Ba,C", [(2, 3), (3, 2), (4,)]),
        ("ii", [(3, 3)]),
        (",", [(), ()]),
    ],
)
def test_equation(equation, shapes):
    check(equation, shapes, np.random.default_rng(0))


def test_random_equations():
    rng = np.random.default_rng(0)
    for _ in range(150):
        sizes = dict(zip("abcde", rng.choice(5, 5, p=[0.02, 0.18, 0.3, 0.3, 0.2]), strict=True))
        terms, shapes = [], []
        for _ in range(rng.integers(1, 4)):
            own = {label: size if rng.random() < 0.9 else 1 for label, size in sizes.items()}
            labels = list(rng.choice(list(sizes), rng.integers(5)))
            shape = [own[label] for label in labels]
            if rng.random() < 0.3:
                at = rng.integers(len(labels) + 1)
                labels.insert(at, "...")
                shape[at:at] = [2, 3][rng.integers(3) :]
            terms.append("".join(labels))
            shapes.append(shape)
        equation = ",".join(terms)
        if rng.random() < 0.8:
            kept = [label for label in sizes if label in equation and rng.random() < 0.6]
            equation += "->" + "".join(rng.permutation([*kept, "..." * ("." in equation)]))
        check(equation, shapes, rng)
