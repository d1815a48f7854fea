"""8-bit operators and models, beside ONNX Runtime and the float originals."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import export
import quantized_models
import tenon
from measure import peer_session, relative_error
from quantized_models import Calibration, exact_peer_session
from single_node import floats, one_node

MICROSOFT = {"domain": "com.microsoft", "opset": 17}
BYTE_TYPES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])
# Two runtimes round some values to different integers, after which their noise is independent.
NOISE_MARGIN = 1.05


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    generator = np.random.default_rng([7, *shape])
    return np.asarray(generator.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def scales(size, *shape):
    return np.asarray(np.random.default_rng([3, *shape]).uniform(size, 2 * size, shape), np.float32)


def operand(dtype, *shape, scale=0.02, offset=3):
    middle = np.array(np.iinfo(dtype).min + 128 + offset, dtype)
    return [integers(dtype, *shape), scales(scale), middle]


def results(model, feed):
    for optimize in (False, True):
        outputs = tenon.Model(model, threads=2, optimize=optimize).run(feed)
        yield [np.asarray(output) for output in outputs.values()]


def check(op_type, inputs, *, steps=0, tolerance=0.0, outputs=("y",), **options):
    """Integers may be `steps` from ONNX Runtime's, and floats have that relative error."""
    peer, feed = one_node(op_type, inputs, outputs, range(1, len(inputs)), **options)
    # With signed activations its sums are exact anyway, and it has no kernels for that setting.
    session = peer_session if inputs[0].dtype == np.int8 else exact_peer_session
    expected = session(peer, threads=1).run(None, feed)
    for model in [(peer, feed), one_node(op_type, inputs, outputs, **options)]:
        for actual in results(*model):
            for result, reference in zip(actual, expected, strict=True):
                assert (result.dtype, result.shape) == (reference.dtype, reference.shape)
                if tolerance and reference.dtype.kind == "f":
                    assert relative_error(result, reference) <= tolerance
                else:
                    assert np.abs(result - reference.astype(np.float64)).max(initial=0) <= steps


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((1,), {}),
        ((3,), {"axis": 0}),
        ((37,), {}),
        ((5,), {"axis": -1}),
        ((3, 5, 5), {"block_size": 8}),
        ((3, 37, 3), {"block_size": 2, "axis": 2}),
    ],
)
def test_quantize_and_dequantize(dtype, shape, attributes):
    given = [scales(0.01, *shape), integers(dtype, *shape)]
    check("QuantizeLinear", [floats(3, 37, 5), *given], opset=21, **attributes)
    check("DequantizeLinear", [integers(dtype, 3, 37, 5), *given], opset=21, **attributes)


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("per_axis", [False, True])
def test_quantize_rounds_ties_to_even_and_saturates(engine, count, per_axis):
    x = np.tile(np.float32([0.5, 1.5, -2.5, 1e20, -1e20, np.inf, -np.inf, np.nan]), (2, count))
    shape = (2,) if per_axis else ()
    inputs = [x, np.ones(shape, np.float32), np.full(shape, 3, np.int8)]
    model, feed = one_node("QuantizeLinear", inputs, axis=0)
    expected = np.tile(np.int8([3, 5, 1, 127, -128, 127, -128, -128]), (2, count))
    np.testing.assert_array_equal(engine.run(model, [feed])[0][0], expected, strict=True)


@pytest.mark.parametrize(
    "x", [floats(70, 999), floats(5) + 9, floats(33) - 9, floats(3) * 0, floats(0)]
)
def test_dynamic_quantize(x):
    check("DynamicQuantizeLinear", [x], outputs=["y", "scale", "zero"])


@pytest.mark.parametrize(
    ("a", "b", "a_zero", "b_zero"),
    [
        ((2, 3, 7, 19), (19, 5), (), (5,)),
        ((2, 1, 7, 19), (3, 19, 5), (), ()),
        ((19,), (2, 19, 5), (1,), (5,)),
        ((7, 19), (19,), (), ()),
        ((2, 7, 19), (2, 19, 5), (2, 7, 1), (2, 1, 5)),
        ((2, 7, 0), (2, 0, 5), (), ()),
        ((0, 19), (19, 5), (), ()),
    ],
)
def test_matmul_integer_broadcasts_as_numpy_does(a, b, a_zero, b_zero):
    inputs = [integers(np.uint8, *a), integers(np.int8, *b)]
    inputs += [integers(np.uint8, *a_zero), integers(np.int8, *b_zero)]
    expected = (inputs[0].astype(np.int32) - inputs[2]) @ (inputs[1].astype(np.int32) - inputs[3])
    for constants in [(), (1, 2, 3)]:
        for (result,) in results(*one_node("MatMulInteger", inputs, constants=constants)):
            np.testing.assert_array_equal(result, expected, strict=True)


@BYTE_TYPES
def test_results_beyond_int32_saturate(dtype):
    a = [np.uint8([[255] * 4]), scales(1e4), np.array(0, np.uint8)]
    b = [np.tile(np.int8([127, -127]), (4, 20)), scales(1e4), np.array(0, np.int8)]
    expected = np.tile(dtype([np.iinfo(dtype).max, np.iinfo(dtype).min]), (1, 20))
    for (result,) in results(*one_node("QLinearMatMul", [*a, *b, *operand(dtype)[1:]])):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_scales_for_each_row():
    a = [integers(np.uint8, 6, 9), scales(0.02, 6, 1), integers(np.uint8, 6, 1)]
    inputs = [*a, *operand(np.int8, 9, 4), scales(0.1), np.array(5, np.int8)]
    model, feed = one_node("QLinearMatMul", inputs, opset=21)
    (expected,) = ReferenceEvaluator(model).run(None, feed)
    for (result,) in results(model, feed):
        np.testing.assert_array_equal(result, expected, strict=True)


@BYTE_TYPES
def test_requantized_products_match_exactly(dtype):
    y = operand(dtype, scale=0.1)[1:]
    b = [integers(np.int8, 70, 40), scales(0.01, 40), np.zeros(40, np.int8)]
    check("QLinearMatMul", [*operand(dtype, 2, 9, 70), *b, *y], opset=17)
    for shape, group in [((24, 20, 3), 1), ((20, 1, 3), 20), ((6, 10, 2, 3, 2), 2)]:
        x = operand(dtype, 2, 20, *[6] * (len(shape) - 2))
        w = [integers(np.int8, *shape), scales(0.01, shape[0]), np.zeros(shape[0], np.int8)]
        bias = integers(np.int16, shape[0]).astype(np.int32)
        check("QLinearConv", [*x, *w, *y, bias], group=group, auto_pad="SAME_UPPER")


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("bias", [(5,), (7, 1), (7, 5)])
def test_qgemm(transposed, bias):
    a = operand(np.uint8, *(7, 30)[:: -1 if transposed else 1])
    b = operand(np.uint8, *(30, 5)[:: -1 if transposed else 1])
    inputs = [*a, *b, integers(np.int16, *bias).astype(np.int32)]
    options = {"transA": transposed, "transB": transposed, "alpha": 0.5, **MICROSOFT}
    check("QGemm", inputs, tolerance=1e-6, **options)
    check("QGemm", [*inputs, *operand(np.uint8, scale=0.2)[1:]], **options)


def test_products_with_float_results():
    a, a_scale, a_zero = operand(np.uint8, 2, 7, 30)
    b, b_scale, b_zero = integers(np.uint8, 30, 12), scales(0.002, 12), integers(np.uint8, 12)
    options = {"tolerance": 1e-6, **MICROSOFT}
    check("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, floats(12)], **options)
    check("DynamicQuantizeMatMul", [floats(2, 7, 30), b, b_scale, b_zero, floats(12)], **options)
    inputs = [a, b, floats(12), a_scale, b_scale, np.int32([7, 4]), a_zero, b_zero]
    check("QAttention", inputs, num_heads=2, tolerance=1e-5, **MICROSOFT)


@BYTE_TYPES
def test_operators_between_two_conversions(dtype):
    x, y = operand(dtype, 2, 3, 6, 5), operand(dtype, scale=0.03, offset=-9)[1:]
    other = operand(dtype, 2, 3, 6, 5, scale=0.01)
    options = {"steps": 1, **MICROSOFT}
    check("QLinearAdd", [*x, *operand(dtype, 6, 1), *y], **options)
    check("QLinearMul", [*x, *other, *y], **options)
    check("QLinearWhere", [floats(6, 5) > 0, *x, *other, *y], **options)
    check("QLinearConcat", [*y, *x, *other, *x], axis=-2, **options)
    check("QLinearLeakyRelu", [*x, *y], alpha=0.3, **options)
    check("QLinearGlobalAveragePool", [*x, *y], **options)
    check("QLinearAveragePool", [*x, *y], kernel_shape=[3, 2], pads=[1, 0, 1, 1], **options)
    unit = [np.array(1 / 256, np.float32), np.array(np.iinfo(dtype).min, dtype)]
    check("QLinearSigmoid", [*x, *unit], **options)


@pytest.mark.parametrize("opset", [11, 13])
def test_qlinear_softmax(opset):
    inputs = [*operand(np.uint8, 2, 3, 4), np.array(1 / 256, np.float32), np.array(0, np.uint8)]
    given, feed = one_node("QLinearSoftmax", inputs, constants=range(1, 5), axis=1, **MICROSOFT)
    model = onnx.load_from_string(given)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    (expected,) = peer_session(model.SerializeToString(), threads=1).run(None, feed)
    for (result,) in results(model.SerializeToString(), feed):
        assert np.abs(result - expected.astype(int)).max() <= 1


def test_float_operators_with_quantized_weights():
    ids = np.int32([[1, 5, 0, 2], [3, 3, 4, 1]])
    weights = [operand(np.uint8, *shape) for shape in [(6, 8), (4, 8), (2, 8), (8,), (8,)]]
    tables, table_scales, zeros = zip(*weights, strict=True)
    inputs = [ids, ids % 2, *tables, np.int32([[1, 1, 1, 0], [1, 1, 0, 0]]), *table_scales, *zeros]
    check("QEmbedLayerNormalization", inputs, outputs=["y", "ends"], tolerance=1e-5, **MICROSOFT)

    inputs = [floats(4, 2, 6), integers(np.int8, 2, 6, 20), integers(np.int8, 2, 5, 20)]
    inputs += [floats(2, 40), None, None, None, None]
    inputs += [scales(0.002, 2, 20), np.zeros((2, 20), np.int8), scales(0.002, 2), np.int8([0, 0])]
    # ONNX Runtime rounds the input and the state to 8 bits too.
    options = {"hidden_size": 5, "direction": "bidirectional", "tolerance": 0.02, **MICROSOFT}
    check("DynamicQuantizeLSTM", inputs, outputs=["y", "h", "c"], **options)


@pytest.mark.parametrize(
    ("op_type", "given", "attributes", "message"),
    [
        ("QuantizeLinear", [scales(1, 3)], {}, r"scale is f32\[3\].*each position on axis 1"),
        ("QuantizeLinear", [scales(1, 0)], {}, r"scale is f32\[0\]"),
        ("QuantizeLinear", [scales(1, 2, 3)], {}, "with no 'block_size'"),
        ("QuantizeLinear", [scales(1, 6)], {"axis": 2}, "axis"),
        ("QuantizeLinear", [scales(1, 2, 3)], {"block_size": 4}, r"expected f32\[., 2\]"),
        ("QuantizeLinear", [scales(1, 2, 3)], {"block_size": -1}, "block_size"),
        ("QuantizeLinear", [scales(1, 6), integers(np.int8)], {}, "zero point"),
        ("QuantizeLinear", [scales(1), integers(np.int8)], {"output_dtype": 2}, "expected.*u8"),
        ("DequantizeLinear", [scales(1), integers(np.int8, 6)], {}, "zero point"),
        ("DequantizeLinear", [scales(1), integers(np.uint8)], {}, "zero point is u8; expected.*i8"),
        ("QLinearSigmoid", [scales(1, 6), None, scales(1)], MICROSOFT, "input 1|Reshape"),
        ("QLinearSigmoid", [scales(1), None, None], MICROSOFT, "a scale, is omitted"),
        ("QLinearAdd", [scales(1)], MICROSOFT, "input 3 is omitted"),
        ("QLinearConcat", [scales(1), scales(1), scales(1)], {"axis": 0, **MICROSOFT}, "input 2"),
    ],
)
def test_refuses_what_does_not_fit(op_type, given, attributes, message):
    x = floats(2, 6) if op_type == "QuantizeLinear" else integers(np.int8, 2, 6)
    for constants in [(), range(len(given) + 1)]:
        model, feed = one_node(op_type, [x, *given], constants=constants, **attributes)
        with pytest.raises(tenon.Error, match=message):
            tenon.Model(model).run(feed)


def assert_as_close_as_the_peer(original, quantized, feeds, *, optimize=True):
    """The peer is at its most accurate, with sums that do not saturate."""
    model = tenon.Model(quantized, threads=2, optimize=optimize)
    sessions = peer_session(original, threads=1), exact_peer_session(quantized, threads=1)
    runs = [
        (model.run(feed).popitem()[1], *(s.run(None, feed)[0] for s in sessions)) for feed in feeds
    ]
    actual, expected, peer = (
        np.concatenate([np.ravel(y) for y in each]) for each in zip(*runs, strict=True)
    )
    assert relative_error(actual, expected) <= NOISE_MARGIN * relative_error(peer, expected)
    return [step.op_type for step in model.profile(feeds[0])]


NETWORK = """
<ir_version: 10, opset_import: ["": 21]>
network (float[batch, 3, 12, 12] input) => (float[batch, 40] y)
<float low = {0}, float high = {6}> {
    a = Conv <pads = [1, 1, 1, 1]> (input, first, bias)
    b = Relu (a)
    c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
    d = Conv <pads = [1, 1, 1, 1], group = 16> (c, depthwise, bias2)
    e = Clip (d, low, high)
    f = Conv (e, pointwise)
    g = Add (f, c)
    h = Sigmoid (g)
    i = Mul (g, h)
    j = LeakyRelu (g)
    k = Concat <axis = 1> (i, j)
    l = AveragePool <kernel_shape = [2, 2]> (k)
    m = GlobalAveragePool (l)
    n = Flatten (m)
    o = Gemm <transB = 1> (n, dense, bias3)
    y = MatMul (o, last)
}
"""
WEIGHTS = {
    "first": (16, 3, 3, 3),
    "depthwise": (16, 1, 3, 3),
    "pointwise": (16, 16, 1, 1),
    "dense": (24, 32),
    "last": (24, 40),
    "bias": (16,),
    "bias2": (16,),
    "bias3": (24,),
}


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "activations", "weights"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8),
        (None, None, QuantType.QUInt8),
    ],
)
def test_what_the_quantization_tools_write(tmp_path, form, activations, weights, per_channel):
    network = onnx.parser.parse_model(NETWORK)
    for name, shape in WEIGHTS.items():
        network.graph.initializer.append(numpy_helper.from_array(floats(*shape) / 4, name))
    original, path = network.SerializeToString(), tmp_path / "quantized.onnx"
    feeds = [{"input": floats(64, 3, 12, 12)}]
    options = {"per_channel": per_channel, "weight_type": weights}
    if form is None:
        quantization.quantize_dynamic(network, path, **options)
    else:
        reader = Calibration(iter(feeds))
        quantization.quantize_static(
            network, path, reader, form, activation_type=activations, **options
        )
    assert_as_close_as_the_peer(original, path, feeds, optimize=False)
    steps = assert_as_close_as_the_peer(original, path, feeds)
    assert (steps.count("QuantizedConv"), steps.count("QuantizedMatMul")) == (3, 2)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("minilm", {"QuantizedMatMul": 36, "FusedAttention": 6, "DynamicQuantizeLinear": 24}),
        ("resnet50", {"QuantizedConv": 53, "QuantizedMap": 0, "QuantizeLinear": 1}),
        ("mobilenetv2", {"QuantizedConv": 52, "QuantizedMap": 0, "QuantizeLinear": 1}),
    ],
)
def test_whole_models(name, counts):
    paths = export.model_file(name), quantized_models.model_file(name)
    steps = assert_as_close_as_the_peer(*paths, quantized_models.sample_inputs(name))
    assert {op_type: steps.count(op_type) for op_type in counts} == counts
