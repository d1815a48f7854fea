"""Initializers that are also inputs."""

import numpy as np
import pytest

import tenon
from texts import floats, parse, steps_of

TEXT = """
    main (float[2, 2] x, float[2, N] w, float[1] b) => (float[] y)
    <float[2, 1] w = {1, 2}, float[1] b = {3}, float[1] c = {4}> {
        shift = Mul (b, c)
        product = MatMul (x, w)
        y = Add (product, shift)
    }
"""
SOURCE = parse(TEXT)
X = floats(2, 2)


def test_they_are_constants_unless_they_are_named():
    model = tenon.Model(SOURCE)
    assert [each.name for each in model.inputs] == ["x"]
    assert steps_of(SOURCE, {"x": X}) == ["FusedMatMul"]
    with pytest.raises(tenon.Error, match=r"'w' has an initializer.*name it as overridable"):
        model.run({"x": X, "w": X})


def test_a_run_gives_or_omits_one_that_is_named():
    model = tenon.Model(SOURCE, overridable=["w"])
    assert [each.name for each in model.inputs] == ["x", "w"]
    for feed in {}, {"w": floats(2, 5)}, {}:
        expected = X @ feed.get("w", [[1], [2]]) + 12
        np.testing.assert_allclose(model.run({"x": X} | feed)["y"], expected, rtol=1e-6)
    assert "Mul" not in steps_of(SOURCE, {"x": X}, overridable=["w"])
    with pytest.raises(tenon.Error, match="input 'w' has the wrong size"):
        model.run({"x": X, "w": floats(3, 1)})


@pytest.mark.parametrize("name", ["x", "c", "absent"])
def test_other_names_are_refused(name):
    with pytest.raises(tenon.Error, match=f"'{name}' cannot be overridden.*: 'w', 'b'$"):
        tenon.Model(SOURCE, overridable=[name])


def test_the_initializer_must_fit_its_input():
    source = parse(TEXT.replace("float[2, N] w", "float[2, 3] w"))
    with pytest.raises(tenon.Error, match=r"'w' is f32\[2, 1\], but its input is f32\[2, 3\]"):
        tenon.Model(source, overridable=["w"])


def test_one_string_is_no_list_of_names():
    with pytest.raises(TypeError, match="list of names"):
        tenon.Model(SOURCE, overridable="w")
