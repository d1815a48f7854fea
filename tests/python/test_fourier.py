"""DFT beside NumPy, at lengths that take each radix and Bluestein's algorithm."""

import numpy as np
import pytest

import tenon
from measure import relative_error
from single_node import one_node

LENGTHS = [*range(1, 76), 400, 31 * 31, 1021, 4096, 2 * 10007]


@pytest.mark.parametrize(
    ("attributes", "parts", "transform"),
    [
        ({}, 2, np.fft.fft),
        ({"inverse": 1}, 2, np.fft.ifft),
        ({"onesided": 1}, 1, np.fft.rfft),
        ({"onesided": 1, "inverse": 1}, 2, np.fft.irfft),
    ],
)
def test_every_length(attributes, parts, transform):
    rng = np.random.default_rng(0)
    for length in LENGTHS:
        # Some signals are cut, and some are padded.
        x = rng.normal(size=(2, length + length % 3 - 1 or 1, 2, parts))
        source, feed = one_node("DFT", [x, np.array(length)], opset=17, **attributes)
        y = np.asarray(tenon.Model(source, threads=2).run(feed)["y"])
        expected = transform(x @ [1, 1j] if parts == 2 else x[..., 0], length, axis=1)
        expected = np.stack([expected.real, expected.imag][: 1 + np.iscomplexobj(expected)], -1)
        assert relative_error(y, expected) < 1e-14, length
