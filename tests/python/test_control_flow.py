"""Silero VAD, which has nested branches and carries a state, and LSTM, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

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


LSTM_OPTIONS = [
    {},
    {"clip": 0.7},
    {"input_forget": 1},
    {"activations": ["HardSigmoid", "Relu", "Tanh"], "activation_alpha": [0.3]},
]


@pytest.mark.parametrize(
    ("direction", "options"),
    list(itertools.product(["forward", "reverse", "bidirectional"], LSTM_OPTIONS)),
)
def test_lstm(engine, direction, options):
    rng = np.random.default_rng(0)
    ways, steps, batch, width, size = 1 + (direction == "bidirectional"), 5, 3, 7, 19
    options = {
        key: value * ways if isinstance(value, list) else value for key, value in options.items()
    }
    if "activations" in options:
        options["activation_beta"] = [0.4] * ways
    shapes = {
        "w": (ways, 4 * size, width),
        "r": (ways, 4 * size, size),
        "b": (ways, 8 * size),
        "h": (ways, batch, size),
        "c": (ways, batch, size),
        "p": (ways, 3 * size),
    }
    weights = {name: rng.uniform(-0.5, 0.5, shape).astype("f") for name, shape in shapes.items()}
    weights["lengths"] = np.array([5, 2, 4], np.int32)
    inputs, outputs = ["x", "w", "r", "b", "lengths", "h", "c", "p"], ["y", "y_h", "y_c"]
    graph = helper.make_graph(
        [
            helper.make_node(
                "LSTM", inputs, outputs, direction=direction, hidden_size=size, **options
            )
        ],
        "lstm",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [steps, batch, width])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    feed = {"x": rng.normal(size=(steps, batch, width)).astype("f")}
    expected = peer_session(model.SerializeToString(), threads=1).run(None, feed)
    (actual,) = engine.run(model.SerializeToString(), [feed])
    for result, reference in zip(actual, expected, strict=True):
        assert relative_error(result, reference) <= 1e-5
