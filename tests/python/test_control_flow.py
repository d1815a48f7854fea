"""Silero VAD, which has nested branches and carries a state, against ONNX Runtime."""

import numpy as np
import pytest

import silero
import tenon
from measure import EXACT_TOLERANCE, peer_session, relative_error


@pytest.mark.parametrize(("rate", "batch", "seconds"), [(16000, 1, 60), (8000, 3, 5)])
@pytest.mark.parametrize("version", silero.VERSIONS)
def test_silero_streams_audio(version, rate, batch, seconds):
    path = silero.model_file(version)
    steps = list(silero.chunks(silero.audio(seconds * batch, rate).reshape(batch, -1), rate))
    model, session = tenon.Model(path, threads=1), peer_session(path, threads=1)
    speech, state = silero.stream(lambda feed: list(model.run(feed).values()), steps, rate)
    expected, expected_state = silero.stream(lambda feed: session.run(None, feed), steps, rate)
    assert np.min(expected) < 0.1 < 0.5 < np.max(expected)
    assert relative_error([np.asarray(each) for each in speech], expected) <= EXACT_TOLERANCE
    assert relative_error(state, expected_state) <= EXACT_TOLERANCE
