"""The files that Tenon's writer makes, judged by ONNX's checker and by ONNX Runtime."""

import fcntl
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon

ROOT = Path(__file__).parents[2]
RUNNABLE = ["attributes", "external", "names", "no_opset", "opset_7", "opset_13", "opset_21"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The folder in which tests/c/onnx_writer.c has left its files. TENON_C_BUILD may name a
    finished build of the C suites."""
    folder = tmp_path_factory.mktemp("saved")
    build = Path(os.environ.get("TENON_C_BUILD", ROOT / "build" / "saved-graphs"))
    if "TENON_C_BUILD" not in os.environ:
        build.mkdir(parents=True, exist_ok=True)
        with (build / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Several of pytest's processes may come here.
            options = ["-DTENON_TESTS=ON", "-DCMAKE_BUILD_TYPE=Debug"]
            subprocess.run(["cmake", "-S", ROOT / "c", "-B", build, *options], check=True)
            subprocess.run(["cmake", "--build", build, "--target", "test_onnx_writer"], check=True)
    subprocess.run([build / "tests" / "test_onnx_writer", folder], check=True)
    return folder


def test_the_checker_accepts_every_file(saved):
    paths = sorted(saved.glob("*.onnx"))
    assert {path.stem for path in paths} >= {*RUNNABLE, "branches"}
    for path in paths:
        onnx.checker.check_model(path, full_check=True)


@pytest.mark.parametrize("opset", range(9, 27))
def test_the_ir_version_goes_with_the_opset(saved, opset):
    model = onnx.load(saved / f"opset_{opset}.onnx")
    expected = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    assert model.ir_version == expected


@pytest.mark.parametrize("name", RUNNABLE)
def test_onnx_runtime_agrees(saved, name):
    path = saved / f"{name}.onnx"
    session = onnxruntime.InferenceSession(path)
    (declared,) = session.get_inputs()
    shape = [size or 3 for size in declared.shape]
    inputs = {"x": np.random.default_rng(0).standard_normal(shape).astype(np.float32)}
    actual = tenon.Model(path).run(inputs)
    assert list(actual) == [output.name for output in session.get_outputs()]
    for tensor, expected in zip(actual.values(), session.run(None, inputs), strict=True):
        np.testing.assert_allclose(np.asarray(tensor), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(("condition", "expected"), [(True, [2, 3]), (False, [1, 2])])
def test_subgraphs_capture_outer_values(saved, condition, expected):
    session = onnxruntime.InferenceSession(saved / "branches.onnx")
    (y,) = session.run(None, {"condition": np.array(condition), "x": np.float32([1, 2])})
    assert y.tolist() == expected
