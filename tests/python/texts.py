"""Small models in ONNX's text format, run beside ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest

import tenon
from measure import peer_session


def parse(text, opset=20):
    """Calls may use the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def assert_gives(source, feed, expected):
    """With and without rewrites, and again on the same plans."""
    for optimize in True, False:
        model = tenon.Model(source, threads=1, optimize=optimize)
        for _ in range(2):
            for result, reference in zip(model.run(feed).values(), expected, strict=True):
                np.testing.assert_allclose(result, reference, 1e-5, 1e-6, strict=True)


def assert_like_peer(source, *feeds):
    session = peer_session(source, threads=1)
    for feed in feeds:
        assert_gives(source, feed, session.run(None, feed))


def assert_fails(source, feed, status, cause):
    for optimize in True, False:
        with pytest.raises(tenon.Error, match=cause) as refusal:
            tenon.Model(source, threads=1, optimize=optimize).run(feed)
        assert status in (None, refusal.value.status), refusal.value


def steps_of(source, feed, **options):
    return [step.op_type for step in tenon.Model(source, threads=1, **options).profile(feed)]
