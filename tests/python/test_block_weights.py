"""MatMulNBits and GatherBlockQuantized, beside a float64 formula and ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from measure import peer_session, relative_error
from test_microsoft import floats, one_node


def pack(elements, bits):
    """Along the last axis, lowest bits first."""
    each = 8 // bits
    padded = np.pad(elements, [(0, 0)] * (elements.ndim - 1) + [(0, -elements.shape[-1] % each)])
    groups = padded.reshape(*elements.shape[:-1], -1, each)
    return (groups << (bits * np.arange(each))).sum(-1).astype(np.uint8)


class Weights:
    def __init__(self, depth, columns, bits=4, block_size=32, zero_points=None):
        rng = np.random.default_rng([depth, columns, bits])
        blocks = -(-depth // block_size)
        self.elements = rng.integers(2**bits, size=(columns, blocks, block_size))
        self.scales = (rng.uniform(0.5, 2, (columns, blocks)) / 2**bits).astype(np.float32)
        self.scales[::3] *= -1
        self.zeros, self.given_zeros = np.full((columns, blocks), 2 ** (bits - 1)), None
        if zero_points == "packed":
            self.zeros = rng.integers(2**bits, size=(columns, blocks))
            self.given_zeros = pack(self.zeros, bits)
        elif zero_points == "float":
            self.zeros = rng.uniform(0, 2**bits, (columns, blocks)).astype(np.float32)
            self.given_zeros = self.zeros
        self.attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block_size}

    def inputs(self):
        return [pack(self.elements, self.attributes["bits"]), self.scales, self.given_zeros]

    def matrix(self):
        blocks = (self.elements - self.zeros[..., None]) * self.scales[..., None].astype(float)
        return blocks.reshape(len(blocks), -1)[:, : self.attributes["K"]].T

    def model(self, a, bias=None, constant=True, **attributes):
        inputs = [a, *self.inputs(), None, bias]
        constants = [i for i in range(1, 6) if constant and inputs[i] is not None]
        return one_node("MatMulNBits", inputs, constants=constants, **self.attributes | attributes)


FORMATS = [
    (depth, columns, bits, block_size, zero_points)
    for bits in (2, 4, 8)
    for depth, columns, block_size, zero_points in [
        (96, 64, 32, None),
        (83, 21, 16, "packed"),
        (300, 75, 128, "packed"),
        (37, 130, 256, "float"),
        (1100, 9, 64, None),
    ]
]
ROWS = [1, 2, 3, 4, 5, 6, 7, 40]


def rounded(a, step):
    """To 8 bits, with a scale for each `step` elements."""
    steps = np.pad(a, [(0, 0), (0, 0), (0, -a.shape[-1] % step)]).reshape(*a.shape[:2], -1, step)
    scales = np.abs(steps).max(-1, keepdims=True) * np.float32(1 / 127)
    return (np.rint(steps * (1 / scales)) * scales).reshape(*a.shape[:2], -1)[..., : a.shape[-1]]


@pytest.mark.parametrize("form", FORMATS, ids=str)
@pytest.mark.parametrize(
    ("level", "precision", "tolerance"), [(0, "exact", 2e-6), (0, "fast", 5e-5), (4, "exact", 2e-6)]
)
def test_product(engine, form, level, precision, tolerance):
    weights = Weights(*form)
    bias = floats(form[1])
    model, _ = weights.model(floats(1, 1, form[0]), bias, accuracy_level=level)
    feeds = [{"x0": floats(1, rows, form[0])} for rows in ROWS]
    runs = engine.run(model, feeds, threads=2, precision=precision)
    # A GPU leaves this operator to the CPU.
    isa = tenon.instruction_set() if engine.instruction_set == "cuda" else engine.instruction_set
    rounds = level == 4 and isa.startswith("avx")
    for feed, [y] in zip(feeds, runs, strict=True):
        a = rounded(feed["x0"], min(form[3], 32)) if rounds else feed["x0"]
        assert relative_error(y, a @ weights.matrix() + bias) < tolerance


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("level", [0, 4])
def test_product_is_as_close_as_onnx_runtime(bits, zero_points, level):
    weights = Weights(160, 48, bits, 32, zero_points)
    a = floats(2, 9, 160)
    model, feed = weights.model(a, accuracy_level=level)
    [peer] = peer_session(model, threads=1).run(None, feed)
    error = relative_error(tenon.Model(model, threads=1).run(feed)["y"], a @ weights.matrix())
    assert relative_error(peer, a @ weights.matrix()) < 2e-2
    assert error <= max(1.05 * relative_error(peer, a @ weights.matrix()), 1e-6)


@pytest.mark.parametrize("bits", [4, 8])
def test_integer_sums_never_saturate(engine, bits):
    weights = Weights(64, 16, bits)
    weights.elements[:] = 2**bits - 1
    weights.scales[:] = 1
    a = np.full((2, 64), 127, np.float32) * np.float32([[1], [-1]])
    model, feed = weights.model(a, accuracy_level=4)
    np.testing.assert_array_equal(engine.run(model, [feed])[0][0], a @ weights.matrix())


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("rows", [1, 150])
def test_threads_and_weights_that_are_inputs_change_no_bit(level, rows):
    weights = Weights(200, 700, zero_points="packed")
    model, feed = weights.model(floats(rows, 200), accuracy_level=level)
    expected = tenon.Model(model, threads=1).run(feed)["y"]
    np.testing.assert_array_equal(tenon.Model(model, threads=3).run(feed)["y"], expected)
    model, feed = weights.model(floats(rows, 200), constant=False, accuracy_level=level)
    np.testing.assert_array_equal(tenon.Model(model, threads=2).run(feed)["y"], expected)


@pytest.mark.parametrize("level", [0, 4])
def test_extreme_rows(engine, level):
    weights = Weights(64, 20)
    a = floats(5, 64) * np.float32([[0], [1e-25], [1e25], [1], [1]])
    a[3, 40], a[4, 7] = np.nan, np.inf
    model, feed = weights.model(a, accuracy_level=level)
    [[y]] = engine.run(model, [feed])
    assert not y[0].any()
    for row in (1, 2):
        assert relative_error(y[row], a[row] @ weights.matrix()) < 1e-2
    assert not np.isfinite(y[3:]).any()


def test_fast_precision_survives_a_huge_value_that_no_weight_reads():
    weights = Weights(64, 20)
    weights.elements[:, 0, 5] = 8
    a = floats(8, 64)
    a[:, 5] = 1e5
    model, feed = weights.model(a)
    y = tenon.Model(model, precision="fast").run(feed)["y"]
    assert relative_error(y, a @ weights.matrix()) < 3e-4


def test_half_precision():
    weights = Weights(96, 40)
    weights.scales = weights.scales.astype(np.float16)
    a, bias = floats(3, 96).astype(np.float16), floats(40).astype(np.float16)
    model, feed = weights.model(a, bias)
    y = np.asarray(tenon.Model(model).run(feed)["y"])
    assert y.dtype == np.float16
    assert relative_error(y, a @ weights.matrix() + bias) < 1e-3


def with_nodes(model, nodes, output, **weights):
    """Adds nodes to a model of one, and makes `output` its only output."""
    model = onnx.load_from_string(model)
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    model.graph.output[0].name = output
    return model


@pytest.mark.parametrize(("residual", "steps"), [((7, 64), 1), ((2, 7, 64), 1 + 3)])
def test_bias_residual_and_activation_are_fused(residual, steps):
    weights = Weights(64, 64)
    model, feed = weights.model(floats(*residual)[..., :1, :].repeat(7, -2))
    feed["skip"] = floats(7, 64).reshape([1] * (len(residual) - 2) + [7, 64])
    nodes = [
        helper.make_node("Add", ["y", "bias"], ["biased"]),
        helper.make_node("Add", ["skip", "biased"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["z"]),
    ]
    model = with_nodes(model, nodes, "z", bias=floats(64))
    shape = [None] * len(residual)
    model.graph.input.append(helper.make_tensor_value_info("skip", TensorProto.FLOAT, shape))
    compiled = tenon.Model(model.SerializeToString())
    expected = np.maximum(feed["x0"] @ weights.matrix() + floats(64) + feed["skip"], 0)
    assert relative_error(compiled.run(feed)["z"], expected) < 2e-6
    assert len(compiled.profile(feed)) == steps


def gated(level, up, up_input="x0", outputs=(), zero_points="packed"):
    """Swish of one product, times another."""
    model, _ = Weights(83, 70, zero_points=zero_points).model(
        floats(1, 83), floats(70), accuracy_level=level
    )
    given = zip(["b", "scales", "zeros"], up.inputs(), strict=True)
    weights = {name: array for name, array in given if array is not None}
    attributes = {"domain": "com.microsoft", "accuracy_level": level, **up.attributes}
    nodes = [
        helper.make_node("Neg", ["x0"], ["other"]),
        helper.make_node("MatMulNBits", [up_input, *weights], ["up"], **attributes),
        helper.make_node("Sigmoid", ["y"], ["sigmoid"]),
        helper.make_node("Mul", ["y", "sigmoid"], ["gate"]),
        helper.make_node("Mul", ["up", "gate"], ["z"]),
    ]
    model = with_nodes(model, nodes, "z", **weights)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    return model.SerializeToString()


def other_weights(*arguments, **options):
    weights = Weights(83, *arguments, **options)
    weights.elements = weights.elements[::-1]
    return weights


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
def test_gated_products(engine, level, precision, zero_points):
    model = gated(level, other_weights(70, zero_points=zero_points), zero_points=zero_points)
    feeds = [{"x0": floats(rows, 83)} for rows in (1, 3, 7, 150)]
    plain = engine.run(model, feeds, threads=1, precision=precision, optimize=False)
    fused = engine.run(model, feeds, threads=3, precision=precision)
    for [y], [expected] in zip(fused, plain, strict=True):
        assert relative_error(y, expected) < 2e-6


@pytest.mark.parametrize(
    ("up", "options", "fuses"),
    [
        (other_weights(70, zero_points="packed"), {}, True),
        (other_weights(70), {}, False),
        (other_weights(1, zero_points="packed"), {}, False),
        (other_weights(70, 8, zero_points="packed"), {}, False),
        (other_weights(70, 4, 16, zero_points="packed"), {}, False),
        (other_weights(70, zero_points="packed"), {"up_input": "other"}, False),
        (other_weights(70, zero_points="packed"), {"outputs": ["up"]}, False),
    ],
)
def test_only_gates_that_are_alike_are_fused(up, options, fuses):
    model, feed = gated(0, up, **options), {"x0": floats(5, 83)}
    compiled = tenon.Model(model, device="cpu")
    expected = tenon.Model(model, optimize=False).run(feed)["z"]
    assert relative_error(compiled.run(feed)["z"], expected) < 2e-6
    assert ("GatedMatMulNBits" in [step.op_type for step in compiled.profile(feed)]) == fuses


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"block_size": 24}, "block_size is 24; expected a power of two"),
        ({"block_size": 8}, "block_size"),
        ({"block_size": 16}, r"input scales is f32\[8, 2\]; expected 4 elements for each of N = 8"),
        ({"bits": 3}, "bits is 3; expected 2, 4 or 8"),
        ({"bits": 8}, r"input B is u8\[8, 2, 16\]; expected 64 elements"),
        ({"N": 9}, "input B"),
        ({"K": 63}, "A has 64 columns; expected K = 63"),
        ({"accuracy_level": 5}, "accuracy_level"),
        ({"zeros": np.zeros((8, 2), np.uint8)}, "input zero_points .* expected 1 elements"),
        ({"bias": floats(7)}, "input bias"),
    ],
)
def test_product_refuses(change, message):
    weights, change = Weights(64, 8), dict(change)
    weights.given_zeros = change.pop("zeros", None)
    model, feed = weights.model(floats(2, 64), **change)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model).run(feed)


def gather_model(kind, shape, zero_points, indices, **attributes):
    rng = np.random.default_rng(shape)
    bits = attributes.get("bits", 4)
    blocks = list(shape)
    blocks[attributes["quantize_axis"]] = -(-blocks[attributes["quantize_axis"]] // 16)

    def draw(sizes):
        elements = rng.integers(2**bits, size=sizes)
        if kind == np.uint8:
            return pack(elements, bits)
        return (elements - (8 if kind == ml_dtypes.int4 else 0)).astype(kind)

    inputs = [draw(shape), indices, floats(*blocks), draw(blocks) if zero_points else None]
    constants = [0, 2, 3] if zero_points else [0, 2]
    return one_node(
        "GatherBlockQuantized", inputs, constants=constants, block_size=16, **attributes
    )


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "attributes"),
    [
        *[(np.uint8, (5, 48), {"bits": bits, "quantize_axis": 1}) for bits in (2, 4, 8)],
        (ml_dtypes.int4, (5, 37), {"quantize_axis": -1}),
        (ml_dtypes.uint4, (3, 5, 601), {"quantize_axis": 2, "gather_axis": 1}),
        (ml_dtypes.int4, (35, 5, 3), {"quantize_axis": 0, "gather_axis": 1}),
    ],
)
def test_gather(kind, shape, attributes, zero_points):
    indices = np.array([[4, 0], [-2, 4]])
    model, feed = gather_model(kind, shape, zero_points, indices, **attributes)
    [expected] = peer_session(model, threads=1).run(None, feed)
    np.testing.assert_array_equal(tenon.Model(model).run(feed)["y"], expected, strict=True)


def test_gather_refuses():
    model, feed = gather_model(ml_dtypes.int4, (5, 32), False, np.array([5]), quantize_axis=1)
    with pytest.raises(tenon.Error, match="index 5 is out of range"):
        tenon.Model(model).run(feed)
    other_axis = onnx.load_from_string(model)
    other_axis.graph.node[0].attribute[1].i = 0
    with pytest.raises(tenon.Error, match=r"scales' tensor is f32\[5, 2\]; expected f32\[1, 32\]"):
        tenon.Model(other_axis.SerializeToString())
    for nodes, output in [([helper.make_node("Identity", ["x0"], ["z"])], "z"), ([], "x0")]:
        with pytest.raises(tenon.Error, match="i4 is supported only for"):
            tenon.Model(with_nodes(model, nodes, output).SerializeToString())


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("same_scales", [True, False])
def test_tied_embedding_reads_the_packed_weights(bits, zero_points, same_scales):
    weights = Weights(96, 37, bits, 32, zero_points)
    model, feed = weights.model(floats(4, 96))
    inputs = ["table", "ids", "x2" if same_scales else "doubled", "x3" if zero_points else ""]
    attributes = {"domain": "com.microsoft", "bits": bits, "block_size": 32}
    nodes = [
        helper.make_node("Reshape", ["x1", "shape"], ["table"]),
        helper.make_node("GatherBlockQuantized", inputs, ["rows"], **attributes),
    ]
    model = with_nodes(model, nodes, "y", shape=np.array([37, -1]), doubled=2 * weights.scales)
    model.graph.input.append(helper.make_tensor_value_info("ids", TensorProto.INT64, [None]))
    model.graph.output.append(helper.make_empty_tensor_value_info("rows"))
    feed["ids"] = np.array([36, 0, -20])
    compiled = tenon.Model(model.SerializeToString())
    expected = weights.matrix().T[feed["ids"]] * (1 if same_scales else 2)
    np.testing.assert_array_equal(compiled.run(feed)["rows"], expected.astype(np.float32))
    assert ("GatherNBits" in [step.op_type for step in compiled.profile(feed)]) == same_scales
