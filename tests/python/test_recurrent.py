"""RNN, GRU and LSTM with each direction and option, beside ONNX Runtime."""

import numpy as np
import pytest

from measure import peer_session, relative_error
from single_node import one_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def activations(names, alpha, beta):
    return {"activations": names.split(), "activation_alpha": alpha, "activation_beta": beta}


CELLS = [
    ("RNN", {}),
    ("RNN", {"clip": 0.7, "activations": ["Softsign"]}),
    ("RNN", activations("Affine", [0.3], [0.1])),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("GRU", {"clip": 0.7}),
    ("GRU", activations("HardSigmoid ScaledTanh", [0.3, 0.9], [0.4, 1.2])),
    ("LSTM", {}),
    ("LSTM", {"clip": 0.7}),
    ("LSTM", {"input_forget": 1}),
    ("LSTM", activations("HardSigmoid Relu Tanh", [0.3], [0.4])),
    ("LSTM", activations("HardSigmoid Elu LeakyRelu", [0.3, 0.8, 0.1], [0.4])),
]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("op_type", "options"), CELLS)
def test_cell(engine, op_type, options, direction):
    rng = np.random.default_rng(0)
    ways, steps, batch, width, size = 1 + (direction == "bidirectional"), 5, 3, 7, 19
    rows = GATES[op_type] * size
    shapes = [(steps, batch, width), (ways, rows, width), (ways, rows, size), (ways, 2 * rows)]
    shapes += [(ways, batch, size)] * 2 + [(ways, 3 * size)]
    # Each value is exact in f16.
    inputs = [rng.uniform(-0.5, 0.5, shape).astype("e").astype("f") for shape in shapes]
    inputs.insert(4, np.array([5, 2, 4], np.int32))
    inputs, outputs = (inputs, "yhc") if op_type == "LSTM" else (inputs[:6], "yh")
    options = {key: v * ways if isinstance(v, list) else v for key, v in options.items()}

    def build(dtype):
        typed = [x.astype(dtype) if x.dtype.kind == "f" else x for x in inputs]
        weights = range(1, len(inputs))
        return one_node(
            op_type, typed, outputs, weights, direction=direction, hidden_size=size, **options
        )

    model, feed = build("f")
    expected = peer_session(model, threads=1).run(None, feed)
    for dtype, tolerance in [("f", 1e-5), ("d", 1e-5), ("e", 1e-3)]:
        model, feed = build(dtype)
        (actual,) = engine.run(model, [feed])
        for result, reference in zip(actual, expected, strict=True):
            assert result.dtype == dtype
            assert relative_error(result, reference) <= tolerance
