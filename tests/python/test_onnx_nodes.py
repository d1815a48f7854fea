"""ONNX's own node tests.

A case whose inputs and outputs are all tensors of Tenon's types must pass, unless refused_nodes.txt
lists it. That one, and any case with other types, must be refused as unsupported.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tenon
from engines import run_here

CASES = {case.name: case for case in load_model_tests(kind="node")}
REFUSED = dict(
    line.split(maxsplit=1)
    for line in Path(__file__).with_name("refused_nodes.txt").read_text().splitlines()
    if line and not line.startswith("#")
)
TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# Their expected results depend on NumPy's random generator.
SAMPLED_CASES = re.compile(r"test_bernoulli.*")
# Their files hold a float32 FFT's rounding error, 1.9e-7, where the result is 0.
INEXACT_CASES = re.compile(r"test_dft_inverse.*")


def has_foreign_types(graph):
    """A sequence or an optional has no element type here, so it counts too."""
    return any(v.type.tensor_type.elem_type not in TYPES for v in [*graph.input, *graph.output])


def read_arrays(folder, prefix, values):
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{index}.pb"))
        for index, value in enumerate(values)
    }


def with_constants(model, inputs):
    """Makes all inputs but the first constant, as weights, axes and shapes are in real models."""
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    del frozen.graph.input[1:]
    items = list(inputs.items())
    frozen.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in items[1:])
    return frozen, dict(items[:1])


def results_of(engines, model, inputs):
    """The lists of outputs from each engine, each form of the model and two runs of it."""
    source = model.SerializeToString()
    frozen, first = with_constants(model, inputs)
    # The second run takes the plan that the first made.
    jobs = [(source, [inputs] * 2, {"optimize": optimize}) for optimize in (False, True)]
    if len(inputs) > 1:
        jobs.append((frozen.SerializeToString(), [first] * 2, {}))
    results = (run for engine in engines.values() for job in engine.run_each(jobs) for run in job)
    # Most are the same to the bit, and comparing takes longer than running.
    return {tuple((x.dtype, x.shape, x.tobytes()) for x in run): run for run in results}.values()


def assert_matches(case, inputs, expected, actual):
    if SAMPLED_CASES.fullmatch(case.name):
        assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
        assert np.isin(actual, [0, 1]).all()
        return
    if INEXACT_CASES.fullmatch(case.name):
        exact = np.fft.ifft(inputs["x"] @ [1, 1j], axis=1)
        expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
    Runner.assert_similar_outputs(expected, actual, case.rtol, case.atol)
    for result, reference in zip(actual, expected, strict=True):
        if reference.dtype.kind in "biu":
            np.testing.assert_array_equal(result, reference)


def assert_refused(model, feed, cause):
    with pytest.raises(tenon.Error, match=cause) as refusal:
        run_here(model.SerializeToString(), [feed], {})
    assert refusal.value.status == "unsupported", refusal.value


def load(case):
    return onnx.load_from_string(Path(case.model_dir, "model.onnx").read_bytes())


def test_the_pinned_suite_is_installed():
    assert onnx.__version__ == "1.22.0"
    counted = {name for name, case in CASES.items() if not has_foreign_types(load(case).graph)}
    assert len(counted) == 1546
    assert counted >= set(REFUSED)
    assert len(counted) - len(REFUSED) >= 1470


@pytest.mark.parametrize("name", sorted(CASES), ids=lambda name: name.removeprefix("test_"))
def test_node(engines, name):
    case = CASES[name]
    model = load(case)
    if has_foreign_types(model.graph):
        assert_refused(model, {}, "type|sequence|optional|does not support")
        return
    (folder,) = Path(case.model_dir).glob("test_data_set_*")
    inputs = read_arrays(folder, "input", model.graph.input)
    if name in REFUSED:
        assert_refused(model, inputs, re.escape(REFUSED[name]))
        return
    expected = list(read_arrays(folder, "output", model.graph.output).values())
    for actual in results_of(engines, model, inputs):
        assert_matches(case, inputs, expected, actual)
