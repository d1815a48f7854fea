"""A pickled model is a reference to its file."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tenon


def save_scaling(path, factor):
    """y = factor * x, with 40 KB of weights."""
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        scaling (float[1] x) => (float[10000] y) { y = Mul(x, factors) }
    """)
    factors = np.full(10_000, factor, np.float32)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(factors, "factors"))
    draft = path.with_suffix(".draft")
    draft.write_bytes(proto.SerializeToString())
    return draft.replace(path)


def test_another_process_in_another_folder_runs_it(tmp_path, monkeypatch):
    save_scaling(tmp_path / "model.onnx", 3)
    monkeypatch.chdir(tmp_path)
    model = tenon.Model(source="model.onnx")
    monkeypatch.chdir("/")
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    script = (
        "import array, pickle, sys; model = pickle.load(sys.stdin.buffer);"
        "print(memoryview(model.run({'x': array.array('f', [2])})['y'])[-1])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled) == b"6.0\n"


def test_a_process_loads_it_once_for_each_set_of_options(tmp_path):
    path = save_scaling(tmp_path / "model.onnx", 3)
    plain = pickle.dumps(tenon.Model(path))
    tuned = pickle.dumps(tenon.Model(path, tune=True))
    assert pickle.loads(plain) is pickle.loads(plain)
    assert pickle.loads(plain) is not pickle.loads(tuned)
    assert pickle.dumps(pickle.loads(tuned)) == tuned


def test_another_file_at_the_path_is_refused(tmp_path):
    path = save_scaling(tmp_path / "model.onnx", 3)
    model = tenon.Model(path)
    pickled = pickle.dumps(tenon.Model(path))
    save_scaling(path, 4)
    with pytest.raises(tenon.Error, match="has changed since"):
        pickle.dumps(model)
    with pytest.raises(tenon.Error, match="not the file of the pickled model"):
        pickle.loads(pickled)
    path.unlink()
    with pytest.raises(tenon.Error, match="No such file"):
        pickle.loads(pickled)


def test_a_model_from_bytes_has_no_file(tmp_path):
    model = tenon.Model(save_scaling(tmp_path / "model.onnx", 3).read_bytes())
    with pytest.raises(TypeError, match="load it from a path"):
        pickle.dumps(model)
