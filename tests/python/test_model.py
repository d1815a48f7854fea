"""tenon.Model: loading, running, and what bad arguments get."""

import array
import importlib.metadata
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper

import tenon
from test_exchange import NUMPY_LAYOUTS, TYPES, OldProducer, grid

WEIGHTS = np.arange(18, dtype=np.float32).reshape(6, 3)
PROTO = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17]>
    pair (float[rows, 6] x) => (float[rows, 3] product, float[rows, 6] negated) {
        [multiply] product = MatMul(x, weights)
        [negate] negated = Neg(x)
    }
""")
PROTO.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "weights"))


@pytest.fixture(scope="module")
def model():
    return tenon.Model(PROTO.SerializeToString())


def assert_works(model, x=None):
    outputs = model.run({"x": grid() if x is None else x})
    assert list(outputs) == ["product", "negated"]
    np.testing.assert_array_equal(outputs["product"], grid() @ WEIGHTS, strict=True)
    np.testing.assert_array_equal(outputs["negated"], -grid(), strict=True)


def one_node(op_type, x, arity=1):
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    values = [[helper.make_tensor_value_info(name, element, x.shape)] for name in "xy"]
    graph = helper.make_graph([helper.make_node(op_type, ["x"] * arity, ["y"])], "one", *values)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def test_version():
    assert tenon.__version__ == importlib.metadata.version("tenon")


def test_inputs_and_outputs(model):
    assert model.inputs == (("x", "f32", ("rows", 6)),)
    assert [(o.name, o.dtype, o.shape[1]) for o in model.outputs] == [
        ("product", "f32", 3),
        ("negated", "f32", 6),
    ]


def test_a_model_outlives_its_source(tmp_path):
    path = tmp_path / "modèle.onnx"
    onnx.save(PROTO, path)
    contents = bytearray(path.read_bytes())
    models = [
        tenon.Model(path, threads=2, device="cpu", precision="exact", optimize=False),
        tenon.Model(str(path), threads=1),
        tenon.Model(contents),
    ]
    contents[:] = bytes(len(contents))
    path.write_bytes(b"")
    for model in models:
        assert_works(model)


def test_external_data_for_bytes(tmp_path):
    path = tmp_path / "model.onnx"
    copy = onnx.load_from_string(PROTO.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert_works(tenon.Model(path.read_bytes(), external_data_folder=tmp_path))
    with pytest.raises(tenon.Error, match="external"):
        tenon.Model(path.read_bytes())


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        torch.from_numpy,
        tenon.from_dlpack,
        OldProducer,
        lambda x: memoryview(array.array("f", x.flat)).cast("B").cast("f", x.shape),
    ],
    ids=["fortran", "torch", "tenon", "old_dlpack", "memoryview"],
)
def test_kinds_of_input(model, convert):
    assert_works(model, convert(grid()))


@pytest.mark.parametrize("layout", NUMPY_LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
def test_any_buffer_is_read_and_never_returned(dtype, layout):
    x = NUMPY_LAYOUTS[layout](grid(TYPES[dtype]))
    y = np.asarray(tenon.Model(one_node("Identity", x)).run({"x": x})["y"])
    np.testing.assert_array_equal(y, x, strict=True)
    assert not np.shares_memory(y, x)


def test_some_outputs(model):
    inputs = types.MappingProxyType({"x": grid()})
    assert list(model.run(inputs, outputs=("negated", "product"))) == ["negated", "product"]
    (negated,) = model.run(inputs, ["negated"]).values()
    np.testing.assert_array_equal(negated, -grid())


@pytest.mark.parametrize("convert", [lambda x: x, torch.from_numpy, OldProducer])
def test_inputs_are_let_go_and_outputs_outlive_the_model(convert):
    model = tenon.Model(PROTO.SerializeToString())
    x = grid()
    reference = weakref.ref(x)
    with pytest.raises(TypeError):
        model.run({"x": convert(x), "y": None})
    negated = model.run({"x": convert(x)})["negated"]
    model.run({"x": convert(x + 1)})
    del x, model
    assert reference() is None
    np.testing.assert_array_equal(negated, -grid())


@pytest.mark.parametrize(
    ("inputs", "outputs", "status", "cause"),
    [
        ({}, None, "invalid_argument", "x"),
        ({"z": grid()}, None, "invalid_argument", "z"),
        ({"x\0": grid()}, None, "invalid_argument", "null character"),
        ({"x": grid()}, ["sum"], "invalid_argument", "sum"),
        ({"x": grid("float64")}, None, "type_mismatch", "f64"),
        ({"x": grid("complex64")}, None, "type_mismatch", "format"),
        ({"x": grid(np.dtype("float32").newbyteorder())}, None, "type_mismatch", "byte order"),
        ({"x": grid().T}, None, "shape_mismatch", "6"),
        ({"x": grid()[0]}, None, "shape_mismatch", "x"),
        ({"x": np.ones((1,) * 9, np.float32)}, None, "limit_exceeded", "rank 9"),
        ({"x": np.ones((4, 6), "f4,u1")["f0"]}, None, "unsupported", "contiguous copy"),
    ],
)
def test_bad_runs(model, inputs, outputs, status, cause):
    with pytest.raises(tenon.Error, match=cause) as refusal:
        model.run(inputs, outputs)
    assert refusal.value.status == status
    assert_works(model)


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [
        ([grid()], None, "map names"),
        ({0: grid()}, None, "must be a str"),
        ({"x": grid().tolist()}, None, "'x' must be an array"),
        ({"x": grid()}, "product", "list of names"),
        ({"x": grid()}, [0], "must be a str"),
    ],
)
def test_arguments_of_the_wrong_type(model, inputs, outputs, cause):
    with pytest.raises(TypeError, match=cause):
        model.run(inputs, outputs)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("absent.onnx", {}, "absent.onnx"),
        (b"<!DOCTYPE html><html></html>", {}, "HTML"),
        (one_node("Abacus", grid()), {}, "Abacus"),
        (PROTO.SerializeToString(), {"threads": -1}, "threads"),
        (PROTO.SerializeToString(), {"device": "abacus"}, "abacus"),
        (PROTO.SerializeToString(), {"precision": "rough"}, "'exact' or 'fast'"),
    ],
    ids=["absent", "html", "operator", "threads", "device", "precision"],
)
def test_bad_loads(source, options, cause):
    with pytest.raises(tenon.Error, match=cause):
        tenon.Model(source, **options)


def test_profile(model):
    (step,) = model.profile({"x": grid()}, ["negated"])
    assert (step.node, step.op_type, step.device) == ("negate", "Neg", "cpu")
    assert step.input_shapes == step.output_shapes == ((4, 6),)
    first, *_, last = model.profile({"x": grid()})
    assert first.start_ns + first.duration_ns <= last.start_ns


def test_threads_share_a_model(model):
    def run(rows):
        x = np.full((rows, 6), rows, np.float32)
        np.testing.assert_array_equal(model.run({"x": x})["product"], x @ WEIGHTS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(200)))


def test_a_run_releases_the_gil():
    x = np.ones((256, 256), np.float32)
    model = tenon.Model(one_node("MatMul", x, arity=2), threads=1)
    started, finished = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: started.wait() and finished.set())
    interval = sys.getswitchinterval()
    # With no forced switches, the other thread can get on only while the model runs.
    sys.setswitchinterval(1000)
    try:
        other.start()
        started.set()
        assert any(model.run({"x": x}) and finished.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_an_absent_output_is_left_out():
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17, "tenon": 1]>
        signs (float x) => (float negative, float other) <float[1] zero = {0}> {
            below, above = tenon.CondPredicate <mode = "piecewise"> (x, zero)
            negative = tenon.CondMark(below, x)
            other = tenon.CondMark(above, x)
        }
    """)
    model = tenon.Model(proto.SerializeToString())
    for x, name in [(-2, "negative"), (3, "other")]:
        outputs = model.run({"x": np.array(x, np.float32)})
        assert {key: np.asarray(value) for key, value in outputs.items()} == {name: x}
    assert model.run({"x": np.array(3, np.float32)}, ["negative"]) == {}


def test_tuning(tmp_path):
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        sums (float[1, 32, 16, 16] x) => (float[1, 32, 14, 14] y) { y = Conv(x, w) }
    """)
    proto.graph.initializer.append(numpy_helper.from_array(np.ones((32, 32, 3, 3), "f"), "w"))
    cache = tmp_path / "winners"
    for options in [{"tune": True}, {"tuning_cache": cache}]:
        model = tenon.Model(proto.SerializeToString(), **options)
        y = model.run({"x": np.ones((1, 32, 16, 16), "f")})["y"]
        np.testing.assert_allclose(np.asarray(y), 32 * 9, rtol=1e-5)
        assert cache.exists() == ("tuning_cache" in options)
