"""The fixed costs of a run and of passing a tensor, from Python and from C."""

import itertools
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import programs
import tenon
from measure import interleaved, peer_session

CALLS_PER_SAMPLE = 50

FIVE_NODES = """
    <ir_version: 8, opset_import: ["": 17]>
    five_nodes (float[1, 16] x) => (float[1, 16] y) {
        a = Add(x, x)
        b = Relu(a)
        c = Mul(b, x)
        d = Sub(c, a)
        y = Neg(d)
    }
"""


def repeat(call: Callable[[], object]) -> None:
    for _ in itertools.repeat(None, CALLS_PER_SAMPLE):
        call()


def report_python(contents: bytes, rounds: int, seconds: float) -> None:
    model, session = tenon.Model(contents, threads=1), peer_session(contents, 1)
    feed = {"x": np.linspace(-1, 1, 16, dtype=np.float32).reshape(1, 16)}
    np.testing.assert_allclose(model.run(feed)["y"], session.run(None, feed)[0], rtol=1e-6)
    calls: dict[str, Callable[[], object]] = {
        "Python: five nodes, ONNX Runtime": lambda: session.run(None, feed),
        "Python: five nodes, Tenon": lambda: model.run(feed),
        "Python: the same, then np.asarray": lambda: np.asarray(model.run(feed)["y"]),
    }
    times = interleaved([partial(repeat, call) for call in calls.values()], rounds, seconds)
    for label, sample in zip(calls, times, strict=True):
        print(f"{label:<40}{sample / CALLS_PER_SAMPLE * 1e9:>8.0f}", flush=True)


def report_c(contents: bytes) -> None:
    program = programs.build("overhead")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "five_nodes.onnx")
        path.write_bytes(contents)
        subprocess.run([program, path], check=True)


def report(rounds: int, seconds: float) -> None:
    contents = onnx.parser.parse_model(FIVE_NODES).SerializeToString()
    print(f"\n{'overhead':<40}{'ns':>8}")
    report_python(contents, rounds, seconds)
    report_c(contents)
