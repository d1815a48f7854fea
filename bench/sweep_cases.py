"""What sweep.py times: at least one case for each operator, each in a small and a large size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy import float16, float32, int8, int32, int64, uint8

from measure import EXACT_TOLERANCE
from single_node import Array, floats, one_node

Options = dict[str, Any]
Problem = tuple[bytes, dict[str, Array]]


@dataclass(frozen=True)
class Case:
    name: str  # the operator's, after its domain if it has one
    note: str
    make: Callable[[], Problem]
    tolerance: float | None = EXACT_TOLERANCE  # None where the results are random


def case(op_type: str, *inputs: Array | None, note: str = "", **options: Any) -> Case:  # noqa: ANN401
    """Unless `constants` says otherwise, all inputs but the first are weights."""
    options = {"constants": range(1, len(inputs)), "opset": 24, **options}
    name = f"{options['domain']}.{op_type}" if "domain" in options else op_type
    tolerance = options.pop("tolerance", EXACT_TOLERANCE)
    return Case(name, note, partial(one_node, op_type, inputs, **options), tolerance)


def dynamic(op_type: str, *inputs: Array | None, **options: Any) -> Case:  # noqa: ANN401
    return case(op_type, *inputs, constants=(), **options)


def graph(op_type: str, body: str, x: Array, output: str = "float[]") -> Case:
    """For an operator that needs others around it. The text computes y from the matrix x."""
    header = f'<ir_version: 10, opset_import: ["": 22]> g (float[R, C] x) => ({output} y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    return Case(op_type, "in a graph", lambda: (model.SerializeToString(), {"x": x}))


def ints(*values: int) -> Array:
    return np.array(values, int64)


def reals(*values: float) -> Array:
    return np.array(values, float32)


def below(limit: int, *shape: int, dtype: type = int64) -> Array:
    return np.random.default_rng(shape).integers(limit, size=shape).astype(dtype)


MICROSOFT: Options = {"domain": "com.microsoft", "opset": 21}
RANDOM: Options = {"tolerance": None, "opset": 21}
# The runtimes round 8-bit and 16-bit results at different steps.
COARSE: Options = {"tolerance": 1e-2}

OF_ANY_REAL = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    Identity IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
    Softplus Softsign Swish Tan Tanh ThresholdedRelu Dropout Flatten Shape Size"""
OF_FRACTIONS = "Acos Asin Atanh Log Sqrt"
ARITHMETIC = "Add Sub Mul Div Min Max Equal Less LessOrEqual Greater GreaterOrEqual"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def elementwise(n: int) -> Iterator[Case]:
    x, other = floats(2, n, n)
    fractions, whole, flags = 1 / (1.01 + x * x), below(99, n, n) + 1, x > 0
    yield from (case(name, x) for name in OF_ANY_REAL.split())
    yield from (case(name, fractions) for name in OF_FRACTIONS.split())
    yield case("Acosh", 1 / fractions)
    yield case("Gelu", x, approximate="tanh", note="tanh")
    yield case("Clip", x, np.array(0, float32), np.array(1, float32))
    yield case("PRelu", x, other[0])
    for name in ARITHMETIC.split():
        yield dynamic(name, x, other)
        yield dynamic(name, whole, whole[::-1].copy(), note="i64")
    for dtype in (float16, np.float64, int32):
        yield dynamic("Add", x.astype(dtype), other.astype(dtype), note=np.dtype(dtype).name)
    for name in ("Exp", "Log", "Relu", "Sigmoid", "Sin", "Sqrt", "Tanh"):
        yield case(name, fractions.astype(np.float64), note="f64")
    yield case("Add", x, other[0], note="row")
    yield case("Mul", x, other[:, :1].copy(), note="column")
    yield from (dynamic(name, x, other, x) for name in ("Sum", "Mean"))
    yield dynamic("Pow", fractions, other)
    yield from (case("Pow", fractions, reals(power), note=str(power)) for power in (2, 0.5, -1.5))
    yield dynamic("Mod", x, other, fmod=1)
    yield case("Mod", whole, ints(7), note="i64")
    yield from (dynamic(name, flags, other > 0) for name in ("And", "Or", "Xor"))
    yield case("Not", flags)
    yield dynamic("Where", flags, x, other)
    yield dynamic("Where", flags, whole, -whole, note="i64")
    yield case("Where", flags, np.array(0, float32), np.array(-1e4, float32), note="scalars")
    words = whole.astype(np.uint32)
    yield from (dynamic(f"Bitwise{name}", words, words) for name in ("And", "Or", "Xor"))
    yield case("BitwiseNot", words)
    yield dynamic("BitShift", words, words % 20, direction="LEFT")
    yield case("BitCast", x, to=onnx.TensorProto.INT32, opset=26)
    for source, target in [(x, float16), (x, int64), (whole, float32), (flags, float32), (x, bool)]:
        to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
        yield case("Cast", source, to=to, note=f"{source.dtype} to {np.dtype(target)}")
    yield case("CastLike", x.astype(float16), reals(0))


def along_axes(n: int) -> Iterator[Case]:
    x, scale, whole = floats(n, n), floats(n), below(99, n, n)
    for axis in (0, 1):
        note = f"axis {axis}"
        for name in REDUCTIONS.split():
            yield case(f"Reduce{name}", 1 + x / 100, ints(axis), note=note)
        for name in ("ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization"):
            yield case(name, x, axis=axis, note=note)
        yield case("CumSum", x, np.array(axis), note=note)
        yield case("CumProd", 1 + x / 100, np.array(axis), note=note, opset=26)
        yield case("TopK", x, ints(5), outputs="vi", axis=axis, note=f"5 on {note}")
    yield case("ReduceSum", x, note="all")
    yield case("ReduceMean", x.reshape(-1, 4), ints(1), note="short rows")
    yield from (case(name, whole, ints(1), note="i64") for name in ("ReduceSum", "ReduceMax"))
    yield case("ReduceSum", whole, ints(0), note="i64, axis 0")
    yield case("ArgMax", whole, axis=1, note="i64")
    yield case("CumSum", whole, np.array(1), note="i64")
    yield case("Softmax", x.reshape(-1, 4), note="short rows")
    yield from (
        case("TopK", x, ints(k), outputs="vi", note=note)
        for k, note in [(1, "1"), (n // 2, "half")]
    )
    yield case("LayerNormalization", x, scale, scale)
    for dtype, options in [(float16, {"note": "f16", **COARSE}), (np.float64, {"note": "f64"})]:
        yield case("LayerNormalization", x.astype(dtype), *[scale.astype(dtype)] * 2, **options)
        yield case("Softmax", x.astype(dtype), **options)
        yield case("ReduceSum", x.astype(dtype), ints(1), **options)
    yield case("RMSNormalization", x, scale)
    yield case("SimplifiedLayerNormalization", x, scale, opset=17)
    yield dynamic("NegativeLogLikelihoodLoss", x, below(n, n))
    yield dynamic("SoftmaxCrossEntropyLoss", x, below(n, n))
    yield case("Unique", whole.ravel()[: 64 * n], outputs="yijc")
    yield case("NonZero", x > 0)
    yield case("Det", floats(n, 8, 8))


def movement(n: int) -> Iterator[Case]:
    x, image = floats(n, n), floats(1, 16, n // 4, n // 4)
    rows, order = below(n, n), np.argsort(x, 1)
    pairs = np.column_stack(np.unravel_index(np.argsort(x[: n // 4], None), x.shape))
    yield case("Reshape", x, ints(-1))
    yield case("Squeeze", image, ints(0))
    yield case("Unsqueeze", x, ints(0))
    yield case("Transpose", x)
    yield case("Transpose", image, perm=[0, 2, 3, 1], note="to channels-last")
    yield case("Transpose", image, perm=[0, 2, 1, 3], note="rows")
    yield case("Slice", x, ints(1, 1), ints(-1, -1))
    yield case("Slice", x, ints(0), ints(n), ints(1), ints(2), note="step 2")
    yield case("Split", x, outputs="ab", axis=1, num_outputs=2)
    yield dynamic("Concat", x, x, axis=1)
    yield dynamic("Concat", *[x.reshape(-1, 1)] * 2, axis=1, note="columns")
    yield case("Expand", x[:1], ints(n, n))
    yield case("Expand", x[:, :1].copy(), ints(n, n), note="column")
    yield case("Tile", x[: n // 2, : n // 2].copy(), ints(2, 2))
    for mode in ("constant", "reflect", "edge"):
        yield case("Pad", image, ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode, note=mode)
    yield case("CenterCropPad", x, ints(n - 3, n + 3))
    yield case("DepthToSpace", image, blocksize=2, mode="CRD")
    yield case("SpaceToDepth", image, blocksize=2)
    yield case("Trilu", x)
    yield case("ReverseSequence", x.reshape(n, 4, -1), below(n, 4) + 1)
    yield from (dynamic("Gather", x, rows, axis=axis, note=f"axis {axis}") for axis in (0, 1))
    yield dynamic("GatherElements", x, order, axis=1)
    yield dynamic("GatherND", x, pairs)
    yield dynamic("GatherND", x, rows[:, None], note="rows")
    yield dynamic("Scatter", x, order, x, axis=1, opset=9)
    yield dynamic("ScatterElements", x, order, x, axis=1)
    yield dynamic("ScatterElements", x, order, x, axis=1, reduction="add", note="add")
    yield dynamic("ScatterND", x, pairs, floats(len(pairs)))
    yield dynamic("ScatterND", x, order[0, :, None], x, note="rows")
    yield dynamic("TensorScatter", image, image[:, :, :1].copy(), ints(1))
    yield dynamic("Compress", x, x[0] > 0, axis=0)
    yield dynamic("Compress", x, x.ravel() > 0, note="elements")
    yield case("OneHot", rows, np.array(n), reals(0, 1))
    lengths: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1}
    pool: dict[str, Any] = {
        "pool_int64s": [*range(n), *(token for i in range(n) for token in (i, n - 1 - i))],
        "ngram_counts": [0, n],
    }
    places: dict[str, Any] = {
        "ngram_indexes": list(range(2 * n)),
        "weights": [i / n for i in range(2 * n)],
    }
    yield case("TfIdfVectorizer", below(n, n // 4, n), mode="TFIDF", **lengths, **pool, **places)


def generators(n: int) -> Iterator[Case]:
    x = floats(n, n)
    yield case("Constant", value=onnx.numpy_helper.from_array(x))
    yield case("ConstantOfShape", ints(n, n))
    yield case("Range", np.array(0), np.array(n * n), np.array(1))
    yield case("EyeLike", x)
    for name in ("RandomNormal", "RandomUniform"):
        yield case(name, shape=[n, n], **RANDOM)
        yield case(f"{name}Like", x, **RANDOM)
    yield case("Bernoulli", 1 / (1 + x * x), **RANDOM)
    yield case("Multinomial", x, sample_size=4, **RANDOM)
    yield from (case(f"{name}Window", np.array(4 * n)) for name in ("Blackman", "Hamming", "Hann"))
    numbers = [np.array(v) for v in (n // 8, 2 * n, 16000, float32(0), float32(8000))]
    yield case("MelWeightMatrix", *numbers)


def images(n: int) -> Iterator[Case]:
    side = n // 8
    x, photo, vector = floats(1, 64, side, side), floats(1, 3, n // 2, n // 2), floats(64)
    pool: Options = {"kernel_shape": [2, 2], "strides": [2, 2]}
    padded: Options = {"pads": [1] * 4}
    for name in ("MaxPool", "AveragePool", "LpPool"):
        yield case(name, x, **pool)
        yield case(name, x, kernel_shape=[3, 3], **padded, note="3 x 3")
    yield case("MaxPool", x, outputs="yi", **pool, note="indices")
    yield case("MaxPool", x.reshape(1, 1, -1), kernel_shape=[3], note="one channel")
    yield from (case(f"Global{name}Pool", x, opset=21) for name in ("Average", "Max", "Lp"))
    yield dynamic("MaxUnpool", x, 4 * np.arange(x.size).reshape(x.shape), **pool)
    yield case("BatchNormalization", x, vector, vector, vector, vector**2)
    yield case("InstanceNormalization", x, vector, vector)
    yield case("GroupNormalization", x, vector, vector, num_groups=8)
    yield case("MeanVarianceNormalization", x)
    yield case("LRN", x, size=5)
    for mode in ("nearest", "linear", "cubic"):
        yield case("Resize", photo, None, reals(1, 1, 2, 2), mode=mode, note=f"{mode} up")
        yield case("Resize", x, None, reals(1, 1, 0.4, 0.4), mode=mode, note=f"{mode} down")
        grid = np.tanh(floats(1, side, side, 2))
        yield dynamic("GridSample", x, grid, mode=mode, note=mode)
    options = {"mode": "linear", "note": "u8 pixels", **COARSE}
    yield case(
        "Resize", below(256, 1, n, n, 3, dtype=uint8), None, reals(1, 0.4, 0.4, 1), **options
    )
    options = {"mode": "linear", "antialias": 1, "note": "antialias"}
    yield case("Resize", photo, None, reals(1, 1, 0.3, 0.3), **options)
    yield case("Upsample", x, reals(1, 1, 2, 2), opset=9)
    yield dynamic("GridSample", photo, np.tanh(floats(1, n // 2, n // 2, 2)), note="3 channels")
    yield case("AffineGrid", floats(1, 2, 3), ints(1, 1, n // 2, n // 2))
    corners = np.sort(below(side, side, 2, 2, dtype=float32), 1).reshape(-1, 4)
    yield dynamic("RoiAlign", x, corners, below(1, side), output_height=7, output_width=7, opset=21)
    yield dynamic("MaxRoiPool", x, np.pad(corners, [(0, 0), (1, 0)]), pooled_shape=[7, 7], opset=21)
    boxes = np.abs(floats(1, 8 * n, 4)) * reals(10, 10, 1, 1)
    limits = ints(100), reals(0.5), reals(1)
    yield dynamic("NonMaxSuppression", boxes, floats(1, 8, 8 * n), *limits, center_point_box=1)
    yield case("Col2Im", floats(1, 72, side * side), ints(side, side), ints(3, 3), **padded)
    w = floats(32, 64, 3, 3)
    yield case("Conv", x, w, **padded)
    yield case("Conv", x, w[:, :, :1, :1].copy(), note="1 x 1")
    yield case("Conv", x, floats(64, 1, 3, 3), group=64, **padded, note="depthwise")
    yield case("Conv", x.reshape(1, 64, -1), floats(32, 64, 5), note="1-D")
    yield case("ConvTranspose", x, floats(64, 16, 4, 4), strides=[2, 2], **padded)
    yield case("ConvTranspose", x.reshape(1, 64, -1), floats(64, 8, 16), strides=[8], note="1-D")
    yield case("DeformConv", x, w, floats(1, 18, side, side), constants=[1], **padded)
    yield case("FusedConv", x, w, activation="Relu", **padded, **MICROSOFT)


def products(n: int) -> Iterator[Case]:
    a, b = floats(n // 4, n), floats(n, n)
    yield case("MatMul", a, b)
    yield case("MatMul", a[:1], b, note="one row")
    yield dynamic(
        "MatMul", a.reshape(4, -1, n // 4), b[: n // 4].reshape(4, n // 4, -1), note="batch"
    )
    for dtype in (np.float64, int32):
        small = (b[: n // 4, : n // 4] * 9).astype(dtype)
        yield case("MatMul", small, small, note=np.dtype(dtype).name)
    yield case("Gemm", a, b, b[0], transB=1)
    yield dynamic("Einsum", a, b, equation="ij,kj->ik")
    yield case("FusedMatMul", a, b, alpha=0.5, **MICROSOFT)
    yield case("FusedGemm", a, b, b[0], activation="Relu", **MICROSOFT)
    hidden = n // 4
    for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        w, r = floats(2, 1, gates * hidden, hidden) / n
        yield case(name, floats(n // 16, 1, hidden), w, r, hidden_size=hidden)
    yield case("DFT", floats(n // 8, n, 2))
    yield case("DFT", floats(n // 8, n // 4 + 9, 1), onesided=1, note="odd length")
    yield case("STFT", floats(1, 32 * n, 1), np.array(n // 4), floats(n // 2))


def transformers(n: int) -> Iterator[Case]:
    length, heads, depth = n // 4, 4, max(n // 16, 8)
    width = heads * depth
    x, q, vector = floats(1, length, width), floats(1, heads, length, depth), floats(width)
    cache, positions = floats(length, depth // 2), np.arange(length)[None]
    yield dynamic("Attention", q, q, q, is_causal=1)
    yield case("RotaryEmbedding", q, cache, cache, positions)
    yield case("RotaryEmbedding", q, positions, cache, cache, **MICROSOFT)
    weights = floats(width, 3 * width) / n, floats(3 * width)
    yield case("Attention", x, *weights, num_heads=heads, **MICROSOFT)
    yield dynamic("MultiHeadAttention", x, x, x, num_heads=heads, **MICROSOFT)
    lengths = np.array([length - 1], int32), np.array(length, int32)
    options = {"num_heads": heads, "kv_num_heads": heads, "outputs": "ykv", **MICROSOFT}
    yield dynamic("GroupQueryAttention", x, x, x, None, None, *lengths, **options)
    yield from (case(name, x, **MICROSOFT) for name in ("Gelu", "QuickGelu"))
    yield from (case(name, x, vector, **MICROSOFT) for name in ("BiasGelu", "FastGelu"))
    yield dynamic("SkipLayerNormalization", x, x, vector, vector, **MICROSOFT)
    yield dynamic("SkipSimplifiedLayerNormalization", x, x, vector, **MICROSOFT)
    tokens = below(length, 1, length, dtype=int32)
    inputs = tokens, None, x[0], x[0], None, vector, vector
    yield case("EmbedLayerNormalization", *inputs, outputs="ym", **MICROSOFT)
    yield case("CausalConvWithState", x, floats(length, 1, 4), outputs="ys", opset=27)
    options = {"q_num_heads": heads, "kv_num_heads": heads, "update_rule": "linear"}
    yield dynamic("LinearAttention", x, x, x, outputs="ys", opset=27, **options)


def quantized(n: int) -> Iterator[Case]:
    x, a, b = floats(n, n), below(128, n // 4, n, dtype=uint8), below(64, n, n, dtype=int8)
    image, w = below(128, 1, 64, n // 8, n // 8, dtype=uint8), below(64, 64, 64, 3, 3, dtype=int8)
    scale, zero, signed_zero = np.array(0.05, float32), np.array(3, uint8), np.array(0, int8)
    of_result = np.array(4.0 * n, float32), zero
    for domain in ({}, MICROSOFT):
        yield case("QuantizeLinear", x, scale, zero, **domain)
        yield case("DequantizeLinear", b, scale, signed_zero, **domain)
    yield case("DynamicQuantizeMatMul", x[: n // 4], b, scale, **MICROSOFT)
    yield case("MatMulIntegerToFloat", a, b, scale, scale, zero, **MICROSOFT)
    yield case("QGemm", a, scale, zero, b, scale, signed_zero, **MICROSOFT)
    yield case("DynamicQuantizeLinear", x, outputs="ysz")
    yield case("MatMulInteger", a, b, zero)
    yield case("ConvInteger", image, w.astype(uint8), zero)
    yield case("QLinearMatMul", a, scale, zero, b, scale, signed_zero, scale * n, zero, opset=21)
    yield case("QLinearConv", image, scale, zero, w, scale, signed_zero, *of_result)
    blocks, scales = below(256, n, n // 32, 16, dtype=uint8), floats(n, n // 32)
    options = {"K": n, "N": n, "bits": 4, "block_size": 32, **MICROSOFT}
    yield case("MatMulNBits", x[: n // 4], blocks, scales, **options)
    yield case("MatMulNBits", x[:1], blocks, scales, note="one row", **options)
    inputs = blocks.reshape(n, -1), below(n, n // 4), scales
    yield case("GatherBlockQuantized", *inputs, constants=[0, 2], block_size=32, **MICROSOFT)


def quantized_layers(n: int) -> Iterator[Case]:
    x, image = below(256, n, n, dtype=uint8), below(256, 1, 64, n // 8, n // 8, dtype=uint8)
    scale, zero = np.array(0.05, float32), np.array(128, uint8)
    unit, options = (scale, zero), {**MICROSOFT, **COARSE}
    fractions = np.array(1 / 256, float32), np.array(0, uint8)
    for name in ("QLinearAdd", "QLinearMul"):
        yield case(
            name, x, *unit, x, *unit, scale * 4, zero, constants=[1, 2, 4, 5, 6, 7], **options
        )
    yield case("QLinearLeakyRelu", x, *unit, *unit, **options)
    yield case("QLinearSigmoid", x, *unit, *fractions, **options)
    yield case("QLinearSoftmax", x.reshape(-1, 32), *unit, *fractions, opset_=13, **options)
    yield case("QLinearReduceMean", x, *unit, *unit, axes=[1], keepdims=1, **options)
    yield case("QLinearGlobalAveragePool", image, *unit, *unit, **options)
    yield case(
        "QLinearAveragePool", image, *unit, *unit, kernel_shape=[2, 2], strides=[2, 2], **options
    )
    inputs: tuple[Any, ...] = *unit, x, *unit, x, scale / 2, zero
    yield case("QLinearConcat", *inputs, axis=1, constants=[0, 1, 3, 4, 6, 7], **options)
    inputs = x > 99, x, *unit, x, scale / 2, zero, *unit
    yield case("QLinearWhere", *inputs, constants=[2, 3, 5, 6, 7, 8], **options)
    width, signed_zero = n // 4, np.array(0, int8)
    tokens, vector = x[None, :width, :width].copy(), floats(3 * width)
    w = below(64, width, 3 * width, dtype=int8) - 32
    inputs = tokens, w, vector, scale, scale / n, None, zero, signed_zero
    yield case("QAttention", *inputs, num_heads=4, **options)
    ids, table, row = below(width, 1, width, dtype=int32), tokens[0], tokens[0, 0]
    inputs = ids, None, table, table, None, row, row, None, scale, scale, None, scale, scale
    inputs += zero, zero, None, zero, zero
    yield case("QEmbedLayerNormalization", *inputs, outputs="ym", **options)
    w, units = below(64, 1, width, 4 * width, dtype=int8) - 32, [reals(0.1 / n), signed_zero[None]]
    inputs = floats(n // 16, 1, width), w, w, *[None] * 5, *units, *units
    yield case("DynamicQuantizeLSTM", *inputs, hidden_size=width, **options)


SPLIT = "s = SplitToSequence(x)"
JOIN = "y = ConcatFromSequence<axis = 0>(t)"
NEGATE = "g () => (float[] r) { r = Neg(x) }"
GRAPHS = {
    "If": f"""m = ReduceMax<keepdims = 0>(x) c = Cast<to = 9>(m)
        y = If<then_branch = {NEGATE}, else_branch = {NEGATE}>(c)""",
    "Loop": """n = Constant<value_int = 16>() y = Loop<body = b (int64 i, bool c, float[R, C] v)
        => (bool d, float[R, C] w) { d = Identity(c) w = Neg(v) }>(n, "", x)""",
    "Scan": """y = Scan<num_scan_inputs = 1, body = b (float[C] v) => (float[C] w)
        { w = Neg(v) }>(x)""",
    "SequenceConstruct": f"t = SequenceConstruct(x, x) {JOIN}",
    "SequenceEmpty": f"s = SequenceEmpty() t = SequenceInsert(s, x) {JOIN}",
    "SequenceInsert": f"{SPLIT} t = SequenceInsert(s, x) {JOIN}",
    "SequenceErase": f"{SPLIT} t = SequenceErase(s) {JOIN}",
    "SequenceAt": f"{SPLIT} i = Constant<value_int = 1>() y = SequenceAt(s, i)",
    "SequenceLength": f"{SPLIT} n = SequenceLength(s) y = Cast<to = 1>(n)",
    "SequenceMap": f"""{SPLIT} t = SequenceMap<body = b (float[] v) => (float[] w)
        {{ w = Neg(v) }}>(s) {JOIN}""",
    "SplitToSequence": f"t = SplitToSequence<axis = 1>(x) {JOIN}",
    "ConcatFromSequence": f"t = SplitToSequence(x) {JOIN}",
    "Optional": "o = Optional(x) y = OptionalGetElement(o)",
    "OptionalGetElement": "y = OptionalGetElement(x)",
    "OptionalHasElement": "o = Optional(x) h = OptionalHasElement(o) y = Cast<to = 1>(h)",
}


def containers(n: int) -> Iterator[Case]:
    x = floats(n // 4, n)
    yield from (graph(name, text, x) for name, text in GRAPHS.items())


FAMILIES: Sequence[Callable[[int], Iterator[Case]]] = [
    elementwise,
    along_axes,
    movement,
    generators,
    images,
    products,
    transformers,
    quantized,
    quantized_layers,
    containers,
]

# Most inputs have the square of this many elements.
SIZES = {"small": 32, "large": 1024}


def cases(size: str) -> Iterator[Case]:
    for family in FAMILIES:
        yield from family(SIZES[size])
