"""ONNX Runtime as the reference for whole models."""

import models
from measure import EXACT_TOLERANCE, peer_session, relative_error


def reference_runs(path, inputs):
    """Turns dicts of PyTorch tensors into feeds, and gives those with their outputs."""
    feeds = [models.as_numpy(each) for each in inputs]
    session = peer_session(path, threads=1)
    return feeds, [session.run(None, feed) for feed in feeds]


def assert_matches(actual_runs, expected_runs):
    for actual, expected in zip(actual_runs, expected_runs, strict=True):
        for result, reference in zip(actual, expected, strict=True):
            assert result.dtype == reference.dtype
            assert relative_error(result, reference) <= EXACT_TOLERANCE
