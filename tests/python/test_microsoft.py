"""The com.microsoft operators of optimized BERT files, beside ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import single_node
import tenon
from measure import peer_session
from single_node import floats

BATCH, LENGTH, PAST, HEADS, DEPTH = 2, 5, 3, 3, 4
WIDTH = HEADS * DEPTH


def ints(limit, *shape):
    return np.random.default_rng(shape).integers(limit, size=shape, dtype=np.int32)


one_node = partial(single_node.one_node, opset=17, domain="com.microsoft")


def check(*arguments, **options):
    model, feed = one_node(*arguments, **options)
    expected = peer_session(model, threads=1).run(None, feed)
    for optimize in (False, True):
        actual = tenon.Model(model, threads=1, optimize=optimize).run(feed).values()
        for result, reference in zip(actual, expected, strict=True):
            np.testing.assert_allclose(result, reference, rtol=1e-4, atol=2e-5, strict=True)


def raw_mask(*shape):
    mask = ints(2, *shape)
    mask[..., 0] = 1
    return mask


MASKS = {
    "none": lambda length, total: None,
    "ends": lambda length, total: np.array([total, total - 2], np.int32),
    "keys": lambda length, total: raw_mask(BATCH, total),
    "pairs": lambda length, total: raw_mask(BATCH, length, total),
}
PROJECTION = [floats(BATCH, LENGTH, 7), floats(7, 3 * WIDTH) / 3, floats(3 * WIDTH)]


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(("length", "past"), [(LENGTH, 0), (LENGTH, PAST), (1, PAST)])
@pytest.mark.parametrize("mask", MASKS)
class TestMasksAndPast:
    def test_attention(self, mask, length, past, unidirectional):
        inputs = [floats(BATCH, length, 7), *PROJECTION[1:], MASKS[mask](length, length + past)]
        inputs.append(floats(2, BATCH, HEADS, past, DEPTH) if past else None)
        options = {"num_heads": HEADS, "unidirectional": unidirectional}
        check("Attention", inputs, ["y", "present"], constants=[1, 2], **options)

    def test_multi_head_attention(self, mask, length, past, unidirectional):
        inputs = [*floats(3, BATCH, length, WIDTH), floats(3 * WIDTH)]
        inputs += [MASKS[mask](length, length + past), floats(1, HEADS, length, length + past)]
        inputs += list(floats(2, BATCH, HEADS, past, DEPTH)) if past else []
        options = {"num_heads": HEADS, "unidirectional": unidirectional}
        check("MultiHeadAttention", inputs, ["y", "keys", "values"], constants=[3], **options)


@pytest.mark.parametrize(
    ("more", "attributes"),
    [
        ([np.array([5, 4, 1, 2], np.int32)], {}),  # ends, then starts
        ([raw_mask(BATCH, LENGTH)], {"mask_filter_value": -2.0}),
        ([None, None, floats(BATCH, 1, LENGTH, LENGTH)], {"scale": 0.3}),
        ([], {"qkv_hidden_sizes": [9, 9, 18], "scale": 0.0}),
    ],
)
def test_attention_options(more, attributes):
    check("Attention", PROJECTION + more, num_heads=HEADS, **attributes)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("length", [1, LENGTH])
def test_cross_attention(length, unidirectional):
    query = floats(BATCH, length, WIDTH)
    options = {"num_heads": HEADS, "unidirectional": unidirectional}
    wider = [floats(BATCH, 7, WIDTH), floats(BATCH, 7, 2 * WIDTH), floats(4 * WIDTH)]
    check("MultiHeadAttention", [query, *wider, raw_mask(BATCH, 7)], **options)
    cached = [*floats(2, BATCH, HEADS, 7, DEPTH), floats(3 * WIDTH)]
    check("MultiHeadAttention", [query, *cached, raw_mask(BATCH, 7)], **options)


@pytest.mark.parametrize("skip", [(BATCH, LENGTH), (1, LENGTH), (LENGTH,)])
@pytest.mark.parametrize("count", [3, 4, 5])
def test_skip_layer_normalization(skip, count):
    inputs = [floats(BATCH, LENGTH, WIDTH), floats(*skip, WIDTH) + 1, *floats(3, WIDTH)]
    check("SkipLayerNormalization", inputs[:count], ["y", "", "", "sum"], epsilon=0.1)
    check("SkipLayerNormalization", inputs[:count], constants=range(2, count))


@pytest.mark.parametrize("positions", [None, ints(9, 1, LENGTH), ints(9, BATCH, LENGTH)])
@pytest.mark.parametrize("mask", [None, np.array([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]], np.int32)])
@pytest.mark.parametrize("segmented", [False, True])
def test_embed_layer_normalization(segmented, mask, positions):
    inputs = [ints(20, BATCH, LENGTH), ints(2, BATCH, LENGTH) if segmented else None]
    inputs += [floats(20, WIDTH), floats(9, WIDTH), floats(2, WIDTH) if segmented else None]
    inputs += [*floats(2, WIDTH), mask, positions]
    weights = [index for index in range(2, 7) if inputs[index] is not None]
    check("EmbedLayerNormalization", inputs, ["y", "index", "sum"], weights, epsilon=0.1)


@pytest.mark.parametrize(
    ("op_type", "count", "attributes"),
    [
        ("Gelu", 1, {}),
        ("BiasGelu", 2, {}),
        ("FastGelu", 1, {}),
        ("FastGelu", 2, {}),
        ("QuickGelu", 1, {}),
        ("QuickGelu", 1, {"alpha": 0.7}),
    ],
)
def test_gelu(op_type, count, attributes):
    check(op_type, [3 * floats(BATCH, LENGTH, WIDTH), floats(WIDTH)][:count], **attributes)


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul(flags):
    names = ["transA", "transB", "transBatchA", "transBatchB"]
    attributes = {name: flags >> bit & 1 for bit, name in enumerate(names)}
    check("FusedMatMul", list(floats(2, 3, 3, 3, 3)), alpha=0.5, **attributes)


@pytest.mark.parametrize(("a", "b"), [((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 3, 4), (4, 5))])
def test_fused_matmul_of_other_ranks(a, b):
    check("FusedMatMul", [floats(*a), floats(*b)], constants=[1])


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", None),
        ("Sigmoid", None),
        ("Tanh", None),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-0.5, 1.0]),
    ],
)
def test_fused_conv(activation, parameters, count):
    inputs = [floats(2, 4, 7, 7), floats(6, 2, 3, 3), floats(6), floats(2, 6, 4, 4)][:count]
    window = {"group": 2, "pads": [1] * 4, "strides": [2, 2]}
    check("FusedConv", inputs, activation=activation, activation_params=parameters, **window)


def test_fused_gemm():
    inputs = [floats(3, 4), floats(5, 4), floats(5)]
    check("FusedGemm", inputs, transB=1, beta=0.5, activation="LeakyRelu", activation_alpha=0.2)


def test_layer_normalization_before_its_opset():
    check("LayerNormalization", [floats(LENGTH, WIDTH), *floats(2, WIDTH)], domain="", opset=11)


SEPARATE = list(floats(3, BATCH, LENGTH, WIDTH))
ZERO = np.zeros(1, np.int32)


@pytest.mark.parametrize(
    ("op_type", "inputs", "options", "message"),
    [
        ("Attention", PROJECTION, {"do_rotary": 1}, "do_rotary is not supported"),
        ("Attention", PROJECTION, {"past_present_share_buffer": 1}, "share_buffer.*not supported"),
        ("Attention", [*PROJECTION, ints(2, BATCH, 1, 8, 8)], {}, "rank 4 is not supported"),
        ("Attention", [*PROJECTION, ints(2, 3 * BATCH + 2)], {}, "Reshape"),
        ("Attention", PROJECTION, {"num_heads": 0}, "num_heads is 0"),
        ("Attention", PROJECTION, {"num_heads": 5}, "Reshape"),
        ("Attention", PROJECTION, {"qkv_hidden_sizes": [36]}, "expected 3"),
        ("MultiHeadAttention", [floats(BATCH, LENGTH, HEADS, 3, DEPTH)], {}, "packed"),
        ("MultiHeadAttention", [*SEPARATE, *[None] * 5, ZERO], {}, "past_sequence_length"),
        ("MultiHeadAttention", SEPARATE, {"outputs": ["y", "", "", "qk"]}, "qk is not supported"),
    ],
)
def test_attention_refusals(op_type, inputs, options, message):
    model, feed = one_node(op_type, inputs, **{"num_heads": HEADS} | options)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model).run(feed)


@pytest.mark.parametrize(
    ("activation", "message"), [("Mish", "'Mish' is not supported"), ("Clip", "expected 2")]
)
def test_activation_refusals(activation, message):
    model, _ = one_node("FusedConv", list(floats(2, 1, 1, 3, 3)), activation=activation)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model)
