"""ONNX's own node tests.

A case must pass if operators.txt has all its operators and Tenon has all its types. Any other case
must be refused as unsupported, as must those that drop out at random.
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

CASES = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
OPERATORS = set(Path(__file__).with_name("operators.txt").read_text().split())
TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# Their expected results depend on NumPy's random generator.
RANDOM_CASES = re.compile(r"test_training_dropout(_default)?(_mask)?")
SAMPLED_CASES = re.compile(r"test_bernoulli.*")
# Their files hold a float32 FFT's rounding error, 1.9e-7, where the result is 0.
INEXACT_CASES = re.compile(r"test_dft_inverse.*")


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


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


def assert_passes(engine, case, model, folder):
    inputs = read_arrays(folder, "input", model.graph.input)
    expected = list(read_arrays(folder, "output", model.graph.output).values())
    if INEXACT_CASES.fullmatch(case.name):
        exact = np.fft.ifft(inputs["x"] @ [1, 1j], axis=1)
        expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
    for form, feed, optimize in [
        (model, inputs, False),
        (model, inputs, True),
        (*with_constants(model, inputs), True),
    ]:
        # The second run takes the plan that the first made.
        for actual in engine.run(form.SerializeToString(), [feed, feed], optimize=optimize):
            Runner.assert_similar_outputs(expected, actual, case.rtol, case.atol)
            for result, reference in zip(actual, expected, strict=True):
                if reference.dtype.kind in "biu":
                    np.testing.assert_array_equal(result, reference)


def assert_refused(engine, model, feed, cause):
    with pytest.raises(tenon.Error, match=cause) as refusal:
        engine.run(model.SerializeToString(), [feed])
    assert refusal.value.status == "unsupported", refusal.value


def test_the_pinned_suite_is_installed():
    assert onnx.__version__ == "1.22.0"
    assert len(CASES) > 1500


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_node(engine, case):
    model = onnx.load(Path(case.model_dir, "model.onnx"))
    folders = sorted(Path(case.model_dir).glob("test_data_set_*"))
    missing = {node.op_type for node in nodes_of(model.graph)} - OPERATORS

    if has_foreign_types(model.graph):
        assert_refused(engine, model, {}, "|".join(["type", "sequence", "optional", *missing]))
    elif missing or RANDOM_CASES.fullmatch(case.name):
        feed = read_arrays(folders[0], "input", model.graph.input)
        # If this fails because nothing was raised, add the new operator to operators.txt.
        assert_refused(engine, model, feed, "|".join(missing) or "training")
    elif SAMPLED_CASES.fullmatch(case.name):
        feed = read_arrays(folders[0], "input", model.graph.input)
        (expected,) = read_arrays(folders[0], "output", model.graph.output).values()
        ((actual,),) = engine.run(model.SerializeToString(), [feed])
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert np.isin(actual, [0, 1]).all()
    else:
        assert folders
        for folder in folders:
            assert_passes(engine, case, model, folder)
