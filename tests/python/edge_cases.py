"""The table of test_edge_values.py: how to call each operator, and what it must refuse."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto


@dataclass
class Row:
    op_type: str
    inputs: Callable  # of a Draw
    attributes: dict = field(default_factory=dict)
    opsets: range = range(7, 28)
    outputs: int = 1
    typed: int = 0  # the input whose types are tried
    without: str = ""  # a pattern of the cases, as in "opset 13, int8, nan", that no peer settles


ROWS = []


def add(op_types, inputs, since=7, until=27, outputs=1, typed=0, without="", **attributes):
    for op_type in op_types.split():
        opsets = range(since, until + 1)
        ROWS.append(Row(op_type, inputs, attributes, opsets, outputs, typed, without))


def ints(*values):
    return np.array(values, np.int64)


def one(value, dtype=np.int64):
    return np.array(value, dtype)


def unary(t):
    return [t()]


def binary(t):
    return [t(), t()]


def block(t):
    return [t("n", "k", 3)]


def image(t):
    return [t("n", 2, 5, 4)]


INFINITE, EXTREME = "infinite", "extreme"
SPECIAL = "infinite|nan|extreme"

add("Abs Neg Sign Relu Not BitwiseNot Identity Shape Size IsNaN IsInf Floor Ceil Round", unary)
add("Sqrt Reciprocal Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", unary)
add("Sigmoid HardSigmoid Softplus Elu Selu Celu LeakyRelu ThresholdedRelu Dropout", unary)
add("Mish Gelu Swish HardSwish", unary, without=INFINITE)
add("Softsign", unary, without="infinite|float64, scalar")
add("Erf", unary, without="int")
add("Celu Elu Selu ThresholdedRelu", unary, alpha=0.5)
add("Shrink", unary, without="64, extreme", lambd=1.5, bias=1.0)
add("Clip", unary, until=10, min=-1.0, max=2.0)
add("Clip", lambda t: [t(), t.of(1), t.of(3)], since=11)
add("Clip", lambda t: [t(), None, t.of(3)], since=11, without=INFINITE)
add("Add Sub Mul Min Max Sum Mean PRelu And Or Xor BitwiseAnd BitwiseOr BitwiseXor", binary)
add("Equal Less LessOrEqual Greater GreaterOrEqual", binary)
add("Add Max Equal BitwiseXor And", lambda t: [t("n", 1, 3), t("k", 1)], since=8)
add("Min Max Sum Mean", lambda t: [t(), t(), t()])
add("Div", lambda t: [t(), t.positive()])
add("Mod", lambda t: [t(), t.positive()], fmod=1, without=EXTREME)
add("Mod", lambda t: [t(), t.positive() * t.of(-1)], without="float")
add("Pow", lambda t: [t(), t.of(2)], without=EXTREME)
add("Pow", lambda t: [t(), one(3, np.int32)], since=12, without=EXTREME)
add("BitShift", lambda t: [t(), t.positive()], direction="LEFT")
add("BitShift", lambda t: [t(), t.positive()], direction="RIGHT")
add("Where", lambda t: [t.positive(np.int8) > 2, t(), t()], typed=1)
add("Cast", unary, to=TensorProto.DOUBLE)
add("Cast", unary, to=TensorProto.BOOL)
add("Cast", lambda t: [t.positive()], to=TensorProto.UINT8)
add("CastLike", lambda t: [t(), one(0, np.float64)])

REDUCTIONS = "ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceSumSquare"
UNSETTLED = "extreme|uint32|uint64, no_k"
add(f"{REDUCTIONS} ReduceSum", block, until=12, without=UNSETTLED, axes=[-2])
add("ReduceMax ReduceMin", block, until=17, axes=[-2, 0], keepdims=0)
add(REDUCTIONS, lambda t: [*block(t), ints(-2)], since=18, without=UNSETTLED)
add("ReduceMax ReduceMin ReduceSum", lambda t: [*block(t), ints(-2)], 18, without="bool, no_k")
add("ReduceMax ReduceMin ReduceSum", unary, without="bool, no_n", keepdims=0)
add("ReduceSum", block, since=13, noop_with_empty_axes=1)
add(
    "ReduceLogSum ReduceLogSumExp",
    lambda t: [t.positive(None, "n", "k", 3), ints(-2)],
    since=18,
    without="int",
)
add("ArgMax ArgMin", lambda t: [t("n", 4, 3)], axis=-2)
add("ArgMax ArgMin", lambda t: [t("n", 4, 3)], since=12, axis=-1, select_last_index=1, keepdims=0)
add("CumSum CumProd", lambda t: [*block(t), one(-2)])
add("CumSum CumProd", lambda t: [t("k", "n", 9), one(0, np.int32)], exclusive=1, reverse=1)
add("Softmax LogSoftmax", block, axis=-2)
add("Softmax LogSoftmax", block)
add("Hardmax", block, without="(7|11), float32, nan", axis=-2)
add("Hardmax", block, without="(7|11), float32, nan")

add("Reshape", lambda t: [t("n", 4), ints(0, 2, 2)])
add("Reshape", lambda t: [t(), ints(-1)])
add("Flatten", block, since=11, axis=-1)
add("Squeeze", lambda t: [t("n", 1, 2)], until=12, axes=[-2])
add("Squeeze", lambda t: [t("n", 1, 2), ints(-2)], since=13)
add("Unsqueeze", unary, until=12, axes=[0])
add("Unsqueeze", lambda t: [t(), ints(-1, 0)], since=13)
add("Transpose", unary)
add("Expand", lambda t: [t(), ints(2, 1, 1)])
add("Tile", lambda t: [*block(t), ints(2, 1, 2)])
add("Concat", lambda t: [t("n", "k", 3), t("n", 2, 3)], axis=-2)
add("Split", lambda t: [t("n", 5)], until=12, outputs=3, axis=-1, split=[2, 0, 3])
add("Split", lambda t: [t("n", 5), ints(2, 0, 3)], since=13, outputs=3, axis=-1)
add("Split", lambda t: [t("n", 5)], since=18, outputs=2, axis=-1, num_outputs=2)
add("Slice", block, until=9, starts=[-3], ends=[2**62], axes=[1])
add("Slice", lambda t: [*block(t), ints(2**63 - 1), ints(-(2**63)), ints(-2), ints(-2)], since=10)
add("Pad", lambda t: [t("n", 3)], until=10, pads=[1, 0, 0, 2], value=2.0)
add("Pad", lambda t: [t("n", 3), ints(1, 0, 0, 2), t.of(1)], since=11)
add("Pad", lambda t: [t("n", 3), ints(2, 1), None, ints(-1)], since=18, mode="reflect")
add("Trilu", lambda t: [*block(t), one(-1)])
add("EyeLike", lambda t: [t("n", "k")], k=-1)
add("Range", lambda t: [t.of(9), t.of(-2), t.of(-3)])
add("Range", lambda t: [t.of(9), t.of(2), t.of(3)])
add("ConstantOfShape", lambda t: [ints(t.size("n"), 2)])
add(
    "OneHot",
    lambda t: [ints(0, -1, -4, 3), one(4), t(2)],
    since=11,
    typed=2,
    without="bool|64, (inf|nan)",
    axis=-2,
)
add("OneHot", lambda t: [t.positive(), t.of(5), one([2, 7], np.float32)])
add("NonZero", lambda t: [t("n", "k", 3)])
add("Compress", lambda t: [t("n", 4), one([0, 1, 1], bool)], axis=-1)
add("Compress", lambda t: [t(2, 4), one([0, 1, 0, 0, 1][: 2 * t.size("n")], bool)])
add("Unique", unary, outputs=4)
add("Unique", lambda t: [t(2, "k", 2)[:, ::-1].repeat(2, 1)], outputs=4, axis=-2, without="nan")
add("Unique", lambda t: [t("k").repeat(2)], outputs=4, sorted=0)
add("ReverseSequence", lambda t: [t(3, "n", 2), ints(3, 1, 2)[: t.size("n")]])
add("ReverseSequence", lambda t: [t(2, 3), ints(2, 3)], batch_axis=0, time_axis=1)

add("Gather", lambda t: [t("n", 4), ints(-1, 0, -4, 2)[: t.size("k")]], axis=-1)
add("Gather", lambda t: [t(4, "n"), one(-2, np.int32)])
add("GatherElements", lambda t: [t("n", 4), t.indices(4, "n", "k")], axis=-1)
add("GatherND", lambda t: [t(4, 4, "k"), t.indices(4, "n", 2)])
add("Scatter", lambda t: [t("n", 4), t.indices(4, "n", 1), t("n", 1)], until=10, axis=-1)
for reduction in ("none", "add", "mul", "max", "min"):
    options = {"since": 18, "reduction": reduction} if reduction != "none" else {}
    add(
        "ScatterElements",
        lambda t: [t(2, "n"), t.indices(2, "k", "n"), t("k", "n")],
        without="nan" * (reduction in ("max", "min")),
        axis=-2,
        **options,
    )
    add("ScatterND", lambda t: [t(2, "n"), t.indices(2, "k", 1), t("k", "n")], **options)
add("ScatterND", lambda t: [t(4, 4), t.indices(4, "n", 2), t("n")])
add("TensorScatter", lambda t: [t(2, 6, "n"), t(2, "k", "n"), ints(2, 0)])
add("TensorScatter", lambda t: [t(2, 5, "n"), t(2, "k", "n"), ints(8, -1)], mode="circular")

add("MatMul", lambda t: [t(2, "n", "k"), t("k", 3)])
add("MatMul", lambda t: [t("k"), t("k")])
add("Gemm", lambda t: [t("k", "n"), t("k", 3), t(3)], without=EXTREME, transA=1)
add("Einsum", lambda t: [t(2, "n", "k"), t("k", 3)], equation="...ij,jk")
add("Det", lambda t: [t("n", "k", "k")], without=SPECIAL)
add("Det", lambda t: [t(11, 11) / t.of(2)], without=SPECIAL)
add("Conv", lambda t: [*image(t), t(3, 2, 2, 2), t(3)], without="64, no_n")
add(
    "ConvTranspose",
    lambda t: [*image(t), t(2, 3, 2, 2)],
    without=f"{SPECIAL}|64, no_n",
    strides=[2, 1],
)
add("MaxPool AveragePool", image, kernel_shape=[2, 2], pads=[1, 0, 0, 1], without="nan")
add("GlobalAveragePool GlobalMaxPool", image, without="64, no_n")
add(
    "BatchNormalization",
    lambda t: [*image(t), t(2), t(2), t(2), t.positive(None, 2)],
    without="7, float32, inf",
)
add("LayerNormalization", lambda t: [t("n", 4, 3), t(4, 3), t(4, 3)], without=SPECIAL, axis=-2)
add("Attention", lambda t: [t("n", 2, 3, 4), t("n", 2, 5, 4), t("n", 2, 5, 3)], without=SPECIAL)

for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
    add(name, lambda t: [t(3, 4), t.indices(4, 3) % 4], reduction="sum")
    add(name, lambda t: [t("n", 4, "k"), t.indices(4, "n", "k") % 4], reduction="none")
    add(name, lambda t: [t(3, 4), ints(-1, 3, 0), t.positive(None, 4)], ignore_index=-1)
add("DFT", lambda t: [t("n", 6, 2)], without=SPECIAL, inverse=1)
add("DFT", lambda t: [t(5, "n", 1), one(8), one(-3)], since=20, without=SPECIAL, onesided=1)
add("DFT", lambda t: [t(2, 5, 2), one(7)], without=SPECIAL, onesided=1, inverse=1)
add("STFT", lambda t: [t("n", 13, 1), one(3), t(6)], without=SPECIAL)
add("STFT", lambda t: [t(2, 13, 2), one(2), None, one(5)], without=SPECIAL, onesided=0)
add("HannWindow HammingWindow BlackmanWindow", lambda t: [t.of(2 * t.size("k"))], periodic=0)
add(
    "MelWeightMatrix",
    lambda t: [t.of(2 * t.size("k")), t.of(64), t.of(8000), one(20, "f"), one(4000, "f")],
)


def recurrent(gates):
    def inputs(t):
        shapes = [(1, 2 * gates, 3), (1, 2 * gates, 2), (1, 4 * gates)]
        return [t(3, "n", 3), *(t(*shape) / t.of(4) for shape in shapes), None, t(1, "n", 2)]

    return inputs


add("RNN", recurrent(1), outputs=2, without=SPECIAL, hidden_size=2)
add("GRU", recurrent(3), outputs=2, without=SPECIAL, hidden_size=2)
add("LSTM", recurrent(4), outputs=2, without=SPECIAL, hidden_size=2)
add("CausalConvWithState", lambda t: [t(3, 2, "k"), t(2, 1, 3), t(2), t(3, 2, 2)], outputs=2)
add(
    "LinearAttention",
    lambda t: [
        *(t("n", "k", width) / t.of(4) for width in (12, 6, 74)),
        t("n", 2, 3, 37),
        -t.positive(None, "n", "k", 6),
        t.positive(None, "n", "k", 2) / t.of(8),
    ],
    outputs=2,
    without=SPECIAL,
    q_num_heads=4,
    kv_num_heads=2,
)


def zeros(*shape):
    return np.zeros(shape, np.float32)


def floats(*values):
    return np.array(values, np.float32)


BIG, NAN, INF = 2**53 + 1, np.nan, np.inf

# What the standard, or else docs/numerics.md, says where the peers do not agree with it.
SETTLED = [
    ("Pow", [ints(3, -3, BIG), ints(39, 39, 1)], {}, ints(3**39, -(3**39), BIG)),
    ("Pow", [ints(BIG), floats(1)], {}, ints(BIG - 1)),
    ("Mod", [ints(BIG, -BIG), ints(10, 10)], {"fmod": 1}, ints(3, -3)),
    ("Div", [ints(1, -(2**63), -7), ints(0, -1, 2)], {}, ints(0, -(2**63), -3)),
    ("Range", [one(BIG), one(BIG + 5), one(2)], {}, ints(BIG, BIG + 2, BIG + 4)),
    ("Range", [one(-(2**63)), one(2**63 - 1), one(2**63 - 1)], {}, ints(-(2**63), -1, 2**63 - 2)),
    ("ReduceMean", [ints(BIG, BIG + 4)], {}, ints(BIG + 2)),
    ("ReduceMean", [ints(2**63 - 1, 2**63 - 3)], {}, ints(2**63 - 2)),
    ("ReduceMean", [ints(-(2**63), 3 - 2**63)], {}, ints(2 - 2**63)),
    ("ReduceMean", [one([2**64 - 1, 2**64 - 2], "Q")], {}, one([2**64 - 2], "Q")),
    ("ReduceMean", [one([2**31 - 1] * 2, "i")], {}, one([2**31 - 1], "i")),
    ("ReduceMean", [one([], "Q")], {}, one([0], "Q")),
    ("ReduceProd", [ints(BIG, -3)], {}, ints(-3 * BIG)),
    ("ReduceL1", [ints(-BIG, 2)], {}, ints(BIG + 2)),
    ("ReduceL2", [ints(3 << 40, 4 << 40)], {}, ints(5 << 40)),
    ("ReduceSumSquare", [ints(2**30 + 1)], {}, ints((2**30 + 1) ** 2)),
    ("ReduceSumSquare", [one([3, 4], "I")], {}, one([25], "I")),
    ("ReduceLogSumExp", [floats(-INF, -INF)], {}, floats(-INF)),
    ("ReduceLogSumExp", [floats(1, INF)], {}, floats(INF)),
    ("ReduceMax", [one([], bool)], {}, one([False], bool)),
    ("Gemm", [ints([BIG]), ints([3]), ints(2)], {}, ints([3 * BIG + 2])),
    ("Shrink", [ints(BIG, -BIG, 1)], {"lambd": 1.5}, ints(BIG, -BIG, 0)),
    ("Shrink", [ints(BIG, -BIG, 2)], {"bias": 2.5}, ints(BIG - 3, 3 - BIG, 0)),
    ("Cast", [floats(NAN, INF, -INF, -1.9)], {"to": 7}, ints(0, 2**63 - 1, -(2**63), -1)),
    ("Cast", [ints(2**60 + 2**36 + 1)], {"to": 1}, floats(2**60 + 2**37)),
    ("BitCast", [one([0, 2], "B")], {"to": TensorProto.BOOL}, one([0, 1], bool)),
    *(
        (
            "BitShift",
            [one([start] * 72, code), one([bits - 1, bits, 200] * 24, code)],
            {"direction": direction},
            one([end, 0, 0] * 24, code),
        )
        for code, bits in zip("BHIQ", [8, 16, 32, 64], strict=True)
        for direction, start, end in [("LEFT", 1, 2 ** (bits - 1)), ("RIGHT", 2 ** (bits - 1), 1)]
    ),
    ("Softsign", [floats(INF, -INF)], {}, floats(1, -1)),
    ("Gelu", [floats(INF, -INF)], {}, floats(INF, 0)),
    ("Mish", [floats(INF, -INF)], {}, floats(INF, 0)),
    ("Swish", [floats(INF, -INF)], {}, floats(INF, 0)),
    ("HardSwish", [floats(INF, NAN)], {}, floats(INF, NAN)),
    ("Clip", [floats(-INF, INF), None, one(1, "f")], {}, floats(-INF, 1)),
    (
        "OneHot",
        [floats(2, -3, NAN, -1.5), one(2), ints(0, 1) > 0],
        {},
        ints(*[[0, 0]] * 3, [0, 1]) > 0,
    ),
    (
        "ScatterElements",
        [floats(1, NAN), ints(0, 1), floats(NAN, 2)],
        {"reduction": "max"},
        floats(NAN, NAN),
    ),
    ("Unique", [floats(NAN, 0, -0.0, NAN, -INF)], {}, floats(-INF, 0, NAN)),
    ("MaxPool", [floats([[1, NAN, 2, 3]])], {"kernel_shape": [2]}, floats([[NAN, NAN, 3]])),
    ("Det", [np.diag([1e200, 1e200, 2e-300])], {}, one(2e100, "d")),
    ("Det", [floats([0, 1], [NAN, 1])], {}, one(NAN, "f")),
    ("Det", [floats([0, 1], [0, 2])], {}, one(0, "f")),
    ("EyeLike", [zeros(2, 2)], {"k": -(2**63)}, zeros(2, 2)),
    ("SoftmaxCrossEntropyLoss", [zeros(0, 4), ints()], {"reduction": "sum"}, zeros()),
    (
        "NegativeLogLikelihoodLoss",
        [floats([-INF]), ints(0)],
        {"ignore_index": 0, "reduction": "sum"},
        zeros(),
    ),
    ("Conv", [np.zeros((0, 1, 3)), np.zeros((2, 1, 2))], {}, np.zeros((0, 2, 2))),
    ("Conv", [zeros(1, 0, 3), zeros(1, 0, 2), floats(5)], {}, floats([[5, 5]])),
    ("ConvTranspose", [zeros(1, 0, 1), zeros(0, 1, 2), floats(5)], {}, floats([[5, 5]])),
    ("GlobalAveragePool", [np.zeros((0, 1, 3))], {}, np.zeros((0, 1, 1))),
    (
        "LayerNormalization",
        [floats([INF, 1], [1, 1]), floats(1, 1)],
        {},
        floats([NAN, NAN], [0, 0]),
    ),
    ("LayerNormalization", [zeros(2, 0), zeros(0)], {}, zeros(2, 0)),
    ("CausalConvWithState", [zeros(0, 2, 3), zeros(2, 1, 2)], {}, zeros(0, 2, 3)),
    ("RNN", [zeros(1, 1, 0), zeros(1, 1, 0), zeros(1, 1, 1), floats([50, 0])], {}, floats([[[1]]])),
    ("STFT", [floats([1, 2, 3]), one(2**40), None, one(2)], {}, floats([[[3, 0], [-1, 0]]])),
]

# The operator, its inputs, its attributes, and what the error says.
REFUSALS = [
    ("Gather", [zeros(3), ints(3)], {}, "index 3 is out of range for axis 0, which has size 3"),
    ("Gather", [zeros(0, 2), ints(0)], {}, "index 0 is out of range"),
    ("GatherElements", [zeros(3), ints(-4)], {}, "index -4 is out of range"),
    ("GatherND", [zeros(3, 2), ints([0, 2**53 + 1])], {}, "index 9007199254740993 is out of"),
    ("ScatterElements", [zeros(3), ints(-(2**63)), zeros(1)], {}, "out of range for axis 0"),
    ("ScatterElements", [zeros(3), ints(0), zeros(2)], {}, r"'updates' is f32\[2\]; expected"),
    ("ScatterND", [zeros(3, 2), ints([1, 2]), zeros(1)], {}, "index 2 is out of range for axis 1"),
    ("ScatterND", [zeros(3), ints([0]), zeros(1)], {"reduction": "sum"}, "expected none, add"),
    ("TensorScatter", [zeros(1, 4, 1), zeros(1, 2, 1), ints(3)], {}, "write index 3 is out of"),
    ("Compress", [zeros(2), one([0, 0, 1], bool)], {}, "index 2 is out of range"),
    ("ReverseSequence", [zeros(2, 1), ints(3)], {}, "has the length 3; expected 0 to 2"),
    ("NegativeLogLikelihoodLoss", [zeros(1, 2), ints(-1)], {}, "index -1 is out of range"),
    ("SoftmaxCrossEntropyLoss", [zeros(1, 2), ints(2)], {}, "index 2 is out of range"),
    ("OneHot", [ints(0), one(np.nan, "f"), zeros(2)], {}, "'depth' is nan"),
    ("OneHot", [ints(0), one(2), zeros(2)], {"axis": -3}, "axis -3 is out of range"),
    ("CumProd", [zeros(2), one(1)], {}, "axis 1 is out of range"),
    ("Hardmax", [zeros()], {}, "axis -1 is out of range for rank 0"),
    ("Unique", [zeros(2)], {"axis": 1}, "axis 1 is out of range"),
    ("ArgMax", [zeros(0, 2)], {}, "axis 0 is empty"),
    ("Det", [zeros(2, 3)], {}, "expected square"),
    ("BitCast", [zeros(2)], {"to": TensorProto.INT64}, "as wide as"),
    ("BitShift", [one(1, "B"), one(1, "B")], {"direction": "UP"}, "expected LEFT or RIGHT"),
    ("DFT", [zeros(4, 3)], {}, "the last axis has size 3"),
    ("DFT", [zeros(4, 1), one(0)], {}, "'dft_length' is 0"),
    ("DFT", [zeros(4, 1), None, one(-1)], {}, "expected an earlier one"),
    ("STFT", [zeros(1, 4, 1), one(0)], {}, "'frame_step' is 0"),
    ("STFT", [zeros(1, 4, 1), one(1), zeros(5)], {}, "a frame has 5 samples"),
    ("HannWindow", [one(-1)], {}, "'size' is -1"),
    ("MelWeightMatrix", [one(4), one(16), one(80), one(0, "f"), one(70, "f")], {}, "half the"),
    ("Multinomial", [zeros(1, 2) - np.inf], {}, "row 0 is no distribution"),
    ("Multinomial", [zeros(1, 0)], {}, "row 0 is no distribution"),
    ("RandomNormal", [], {"shape": [-1]}, "'shape' has the size -1"),
    ("Einsum", [zeros(2)], {"equation": "i,j"}, "has 2 terms; expected 1"),
    ("Einsum", [zeros(2)], {"equation": "i.->i"}, "malformed at character 1"),
    ("Einsum", [zeros(2)], {"equation": "i->j"}, "no input has it"),
    ("Einsum", [zeros(2)], {"equation": "ij->i"}, "has rank 1; expected 2"),
    ("Einsum", [zeros(2, 3)], {"equation": "ii"}, "a diagonal"),
    ("Einsum", [zeros(2, 3, 1), zeros(3, 2, 2)], {"equation": "ija,ijb->ab"}, "do not broadcast"),
    ("GRU", [zeros(2, 1, 1), *[zeros(1, 3, 1)] * 2, None, one([3], "i")], {}, "the length 3"),
]
