"""Batch inference on a local Ray cluster of two nodes."""

import os
import signal
import subprocess
import sys
import tempfile

# Ray reads these on import. The second keeps its nodes on the loopback address.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
from ray.data.extensions import ArrowTensorArray

import tenon
import tenon.ray

ROWS = 2000
RNG = np.random.default_rng(0)
X = RNG.integers(-9, 9, (ROWS, 2, 6)).astype(np.float32)
WEIGHTS = RNG.integers(-9, 9, (6, 3)).astype(np.float32)
# NumPy would turn this column into floats, and lose its low bits.
TAGS = [None if row % 7 == 0 else 2**60 + row for row in range(ROWS)]
TABLE = pa.table(
    {
        "row": range(ROWS),
        "tag": TAGS,
        "x": pa.array(X.tolist(), pa.list_(pa.list_(pa.float32()))),
    }
)


@pytest.fixture
def model_path(tmp_path):
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        product (float[rows, 2, 6] x) => (float[rows, 2, 3] y) { y = MatMul(x, weights) }
    """)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "weights"))
    onnx.save(proto, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def cluster(monkeypatch):
    # Even with the dashboard and statistics off, this server would ask clouds' metadata addresses
    # where it runs, and report to Ray's makers.
    monkeypatch.setattr(Node, "start_api_server", lambda *_, **__: None)
    # A short path, for the sake of Unix sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.setenv("RAY_worker_niceness", "0")
        monkeypatch.setenv("RAY_DATA_PARQUET_FOOTER_NUM_ACTORS", "1")
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
            cluster.add_node(num_cpus=2)
            cluster.connect()
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def assert_every_row_once(table):
    table = table.sort_by("row")
    assert table["row"].to_pylist() == list(range(ROWS))
    assert table["tag"].to_pylist() == TAGS
    assert table["y"].to_pylist() == (X @ WEIGHTS).tolist()


def dying_predictor(log):
    class Dying(tenon.ray.Predictor):
        """The first worker to finish its third batch is killed. Each logs its start."""

        def __init__(self, reference):
            super().__init__(reference)
            self.batches = 0
            (log / f"{ray.get_runtime_context().get_node_id()}-{os.getpid()}.started").touch()

        def __call__(self, batch):
            result = super().__call__(batch)
            self.batches += 1
            if self.batches == 3:
                try:
                    (log / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            return result

    return Dying


def test_every_row_comes_out_once_on_a_cluster(cluster, model_path, tmp_path, monkeypatch):
    source = tmp_path / "input"
    source.mkdir()
    for first in range(0, ROWS, 250):
        pq.write_table(TABLE.slice(first, 250), source / f"{first}.parquet")

    monkeypatch.setattr(tenon.ray, "Predictor", dying_predictor(tmp_path))
    model = tenon.Model(model_path)
    rows = ray.data.read_parquet(str(source))
    with pytest.raises(tenon.Error, match="no column feeds input 'x'"):
        tenon.ray.predict(ray.data.from_arrow(TABLE.drop_columns("x")), model)
    results = tenon.ray.predict(rows, model, batch_size=12, workers=2)
    results.write_parquet(str(tmp_path / "killed_output"))
    assert (tmp_path / "killed").exists()
    starts = [path.name.split("-")[0] for path in tmp_path.glob("*.started")]
    assert len(starts) == 3
    assert len(set(starts)) == 2
    assert_every_row_once(pq.read_table(tmp_path / "killed_output"))

    output = tmp_path / "output"
    arguments = [model_path, source, output, "--drop-inputs", "--address", cluster.address]
    arguments = [*map(str, arguments), "--workers", "1"]
    subprocess.run([sys.executable, "-m", "tenon.ray", *arguments], check=True, timeout=600)
    monkeypatch.setattr(sys, "argv", ["tenon.ray", *arguments])
    with pytest.raises(SystemExit, match="already exists"):
        tenon.ray.main()
    assert pq.read_table(output).column_names == ["row", "tag", "y"]
    assert_every_row_once(pq.read_table(output))


@pytest.mark.parametrize(
    "column",
    [
        TABLE["x"],
        TABLE["x"].cast(pa.large_list(pa.list_(pa.float32(), 6))),
        pa.chunked_array([pa.FixedShapeTensorArray.from_numpy_ndarray(X)]),
        pa.chunked_array([ArrowTensorArray.from_numpy(X)]),
    ],
    ids=["lists", "fixed_lists", "arrow_tensors", "ray_tensors"],
)
def test_each_form_of_column_gives_the_same(column):
    chunks = pa.chunked_array([*column[3:5].chunks, *column[5:9].chunks])
    np.testing.assert_array_equal(tenon.ray.to_array("x", chunks), X[3:9], strict=True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[1], None], "has nulls"),
        ([[1.0], [None]], "has nulls"),
        ([[1, 2, 3], [4]], "lists of 3 and of 1 items"),
        (["a"], "holds string"),
    ],
)
def test_columns_that_are_no_tensor_are_refused(values, cause):
    with pytest.raises(tenon.Error, match=cause):
        tenon.ray.to_array("x", pa.chunked_array([values]))


def test_an_output_without_rows_is_refused():
    with pytest.raises(tenon.Error, match="first axis to be the rows"):
        tenon.ray.to_column("y", np.zeros((2, 3)), 3)
