"""Recipes for element-wise operators, products, norms and reductions.

A recipe adds nodes that read the float32 value x to the scope s, and gives a float32 result.
"""

import numpy as np

from .scope import require

MICROSOFT = {"domain": "com.microsoft"}
ACTIVATIONS = ["Relu", "Sigmoid", "Tanh", "Neg", "Abs", "HardSwish", "Gelu", "Erf"]
RARER = ["Elu", "Selu", "Celu", "Softsign", "Softplus", "Mish", "Sin", "Cos", "Atan", "Asinh"]


def unary(s, x):
    return s.add(s.pick(*s.pick(ACTIVATIONS, ACTIVATIONS, RARER)), x)


def broadcasting(s, x):
    """An operand that broadcasts to x."""
    kept = [s.chance(0.6) for _ in range(s.rng.integers(s.rank(x) + 1))]
    return s.operand(
        [
            tuple(shape[i - len(kept)] if keep else 1 for i, keep in enumerate(kept))
            for shape in s.shapes(x)
        ]
    )


def binary(s, x):
    if s.chance(0.05):
        return s.add("PRelu", x, broadcasting(s, x))
    other = s.pick(*s.floats) if s.chance(0.3) else broadcasting(s, x)
    return s.add(
        s.pick("Add", "Add", "Sub", "Mul", "Max", "Sum", "Min"),
        *s.pick((x, other), (other, x)),
    )


def epilogue(s, y):
    if s.chance(0.3):
        y = s.add(s.pick("Add", "Mul"), y, broadcasting(s, y))
    if s.chance(0.4):
        y = s.add("Add", s.operand(s.shapes(y)), y)
    return unary(s, y) if s.chance(0.5) else y


def matmul(s, x):
    require(s.rank(x) > 0 and s.filled(x))
    columns = s.pick((), (1,), (5,), (17,), (40,))
    stacked = columns and s.chance(0.3)
    w = s.operand(
        [(*(shape[:-2] if stacked else ()), shape[-1], *columns) for shape in s.shapes(x)], 0.3
    )
    y = s.add("MatMul", x, w)
    return epilogue(s, s.add("Add", y, s.fixed(*columns)) if s.chance(0.5) else y)


def siblings(s, x):
    s.floats.append(matmul(s, x))
    return matmul(s, x)


def gemm(s, x):
    require(s.filled(x))
    x = s.add("Flatten", x, axis=s.axis(x))
    trans_a, trans_b, columns = s.pick(0, 0, 1), s.pick(0, 1), s.pick(1, 5, 17)
    w = s.operand([(shape[1 - trans_a], columns)[:: 1 - 2 * trans_b] for shape in s.shapes(x)], 0.3)
    tail = s.pick(0, 1, 2)
    bias = s.operand([(shape[trans_a], columns)[tail:] for shape in s.shapes(x)])
    scales = s.pick({}, {}, {"alpha": 0.5}, {"beta": -2.0})
    y = s.add("Gemm", x, w, s.pick(bias, None), transA=trans_a, transB=trans_b, **scales)
    return epilogue(s, y)


def attention(s, q):
    require(s.rank(q) == 4 and s.filled(q))
    lengths = [s.pick(1, 5, 18) for _ in s.runs]
    heads = s.pick(None, None, 1)
    shapes = [
        (b, heads or h, n, d) for (b, h, _, d, *_), n in zip(s.shapes(q), lengths, strict=True)
    ]
    scores = s.add("MatMul", q, s.add("Transpose", s.operand(shapes), perm=[0, 1, 3, 2]))
    scores = s.add("Mul", scores, s.constant(0.25, np.float32))
    if s.chance(0.5):
        scores = s.add("Add", scores, broadcasting(s, scores))
    return s.add("MatMul", s.add("Softmax", scores, axis=-1), s.operand(shapes))


def normalize(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    if s.chance(0.5):
        return s.add(s.pick("Softmax", "LogSoftmax"), x, axis=axis)
    scale, bias = (s.operand([shape[axis:] for shape in s.shapes(x)]) for _ in range(2))
    return s.add("LayerNormalization", x, scale, s.pick(bias, None), axis=axis, epsilon=0.1)


def reduce(s, x):
    require(s.filled(x))
    axes = s.constant(sorted({s.axis(x) % s.rank(x) for _ in range(2)}))
    op_type = s.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2")
    return s.add(op_type, x, s.pick(axes, axes, None), keepdims=s.pick(0, 1))


def quantized_matmul(s, x):
    require(s.rank(x) > 0 and s.filled(x))
    depth, columns = s.size(x, -1), s.pick(1, 5, 40)
    dtype = s.pick(np.int8, np.uint8)
    w = s.integers([(depth, columns)] * len(s.runs), 0, 60, dtype)
    per_column = s.pick((), (columns,))
    scale = s.constant(s.noise(per_column, 0.004) + 0.005, np.float32)
    zero = s.constant(s.rng.integers(20, 40, per_column), dtype)
    if s.chance(0.5):
        return epilogue(s, s.add("MatMul", x, s.add("DequantizeLinear", w, scale, zero)))
    # Quantizing x would let its rounding errors decide whole steps.
    a = s.integers(s.shapes(x), 0, 8, np.uint8)
    sums = s.add("MatMulInteger", a, w, s.pick(None, s.constant(3, np.uint8)), zero)
    return epilogue(s, s.add("Mul", s.add("Cast", sums, to=1), scale))


def halves(s, x):
    """Arithmetic in f16, on whole numbers that it holds exactly."""
    require(s.rank(x) > 0 and s.filled(x))

    def fresh(shapes):
        return s.integers(shapes, -1, 2, np.float16)

    y = fresh(s.shapes(x))
    for _ in range(s.pick(1, 3, 5)):
        step = s.pick("Add", "Mul", "Relu", "Floor", "MatMul", "Concat", "Transpose", "Cast")
        if step == "MatMul":
            y = s.add(step, y, fresh([(shape[-1], 3) for shape in s.shapes(y)]))
        elif step == "Concat":
            y = s.add(step, y, s.pick(y, fresh(s.shapes(y))), axis=s.axis(y))
        elif step == "Cast":
            y = s.add(step, s.add(step, y, to=s.pick(1, 6)), to=10)
        else:
            y = s.add(step, y, *([fresh(s.shapes(y))] if step in ("Add", "Mul") else []))
    return s.add("Cast", y, to=1)


def einsum(s, x):
    require(0 < s.rank(x) == max(map(len, s.shapes(x))) and s.filled(x))
    first = "abcdef"[: s.rank(x)]
    second = [label for label in s.rng.permutation([*first, "z"]) if s.chance(0.5)]
    sizes = [dict(zip(first, shape, strict=True), z=3) for shape in s.shapes(x)]
    other = s.operand([tuple(each[label] for label in second) for each in sizes], 0.3)
    kept = [label for label in s.rng.permutation(sorted({*first, *second})) if s.chance(0.7)]
    return s.add("Einsum", x, other, equation=f"{first},{''.join(second)}->{''.join(kept)}")


def whole_attention(s, q):
    require(s.rank(q) == 4 and s.filled(q))
    length, heads = s.pick(1, 5, 18), s.pick(None, 1)
    shapes = [(b, heads or h, length, d) for b, h, _, d, *_ in s.shapes(q)]
    mask = s.operand([(shape[2], length) for shape in s.shapes(q)]) if s.chance(0.5) else None
    return s.add("Attention", q, s.operand(shapes), s.operand(shapes), mask, is_causal=s.pick(0, 1))


def transformer_part(s, x):
    require(s.rank(x) > 0 and s.filled(x))
    weight = s.fixed(s.size(x, -1))
    op_type = s.pick("BiasGelu", "FastGelu", "SkipLayerNormalization", "RMSNormalization")
    if op_type == "RMSNormalization":
        return s.add(op_type, x, weight, epsilon=0.1)
    if op_type == "SkipLayerNormalization":
        return s.add(op_type, x, s.operand(s.shapes(x)), weight, weight, epsilon=0.1, **MICROSOFT)
    return s.add(op_type, x, weight, **MICROSOFT)


def recurrent(s, x):
    require(s.rank(x) == 3 and s.filled(x))
    op_type, gates = s.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, size = s.pick("forward", "reverse", "bidirectional"), s.pick(1, 5, 17)
    ways = 1 + (direction == "bidirectional")
    w, r = (s.fixed(ways, gates * size, depth, scale=0.2) for depth in (s.size(x, -1), size))
    bias = s.fixed(ways, 2 * gates * size) if s.chance(0.5) else None
    return s.pick(*s.add(op_type, x, w, r, bias, outputs=2, hidden_size=size, direction=direction))


def along_axis(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    if s.chance(0.4):
        return s.add("CumSum", x, s.constant(axis), exclusive=s.pick(0, 1), reverse=s.pick(0, 1))
    if s.chance(0.6):
        count = s.constant([s.pick(1, 2)])
        return s.add("TopK", x, count, outputs=2, axis=axis, largest=s.pick(0, 1))[0]
    signal = s.add("Unsqueeze", x, s.constant([-1]))
    return s.add("DFT", signal, None, s.constant(axis - (axis < 0)), onesided=s.pick(0, 1))
