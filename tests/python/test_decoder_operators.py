"""The com.microsoft operators of language models, beside ONNX Runtime."""

import numpy as np
import pytest

import tenon
from measure import peer_session, relative_error
from test_microsoft import check, floats, one_node

CACHE = ["y", "present_key", "present_value"]


def tables(positions, pairs):
    angles = floats(positions, pairs)
    return [np.cos(angles), np.sin(angles)]


def attention_inputs(past, tokens, *, batch=1, heads=(6, 2), size=16, packed=False, lengths=None):
    widths = [heads[0] * size, heads[1] * size, heads[1] * size]
    whole = floats(batch, tokens, sum(widths))
    parts = [np.ascontiguousarray(x) for x in np.split(whole, np.cumsum(widths[:2]), -1)]
    return [
        *([whole, None, None] if packed else parts),
        *floats(2, batch, heads[1], past, size),
        np.int32(lengths or [past + tokens] * batch) - 1,
        np.array(past + tokens, np.int32),
    ]


def attention_model(inputs, outputs=CACHE, heads=(6, 2), **attributes):
    counts = {"num_heads": heads[0], "kv_num_heads": heads[1]}
    return one_node("GroupQueryAttention", inputs, outputs, **counts, **attributes)


def check_attention(engine, inputs, **options):
    model, feed = attention_model(inputs, **options)
    expected = peer_session(model, threads=1).run(None, feed)
    [alone], [shared] = (engine.run(model, [feed], threads=threads) for threads in (1, 3))
    for result, same, reference in zip(alone, shared, expected, strict=True):
        np.testing.assert_allclose(result, reference, rtol=1e-4, atol=2e-5, strict=True)
        np.testing.assert_array_equal(result, same)


@pytest.mark.parametrize(
    ("past", "tokens"), [(0, 1), (0, 4), (0, 300), (9, 1), (700, 1), (300, 3), (200, 70)]
)
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1, "scale": 0.4},
        {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 1.5},
        {"local_window_size": 7, "smooth_softmax": 1},
        {"local_window_size": 150},
        {"causal": 0},
    ],
    ids=str,
)
def test_attention(engine, past, tokens, attributes):
    rotary = "do_rotary" in attributes
    inputs = attention_inputs(past, tokens, packed=rotary)
    check_attention(engine, inputs + (tables(past + tokens, 8) if rotary else []), **attributes)


@pytest.mark.parametrize(("heads", "size"), [((1, 1), 8), ((4, 4), 72), ((16, 1), 128)])
@pytest.mark.parametrize("tokens", [1, 20])
def test_attention_head_sizes(engine, heads, size, tokens):
    check_attention(engine, attention_inputs(140, tokens, heads=heads, size=size), heads=heads)


@pytest.mark.parametrize(("batch", "tokens"), [(2, 1), (1, 9)])
def test_attention_with_positions_bias_and_sinks(engine, batch, tokens):
    inputs = attention_inputs(270, tokens, batch=batch, size=32)
    positions = np.arange(batch * tokens).reshape(batch, tokens) * 2 + 3
    bias = floats(1, 6, tokens, 270 + tokens)
    check_attention(engine, [*inputs, *tables(300, 8), positions, bias, floats(6)], do_rotary=1)


def test_attention_with_items_of_different_lengths(engine):
    inputs = attention_inputs(300, 1, batch=3, lengths=[301, 1, 40])
    check_attention(engine, inputs + tables(301, 8), do_rotary=1)


def test_attention_with_a_padded_prompt_and_no_present():
    model, feed = attention_model(attention_inputs(0, 6, batch=2, lengths=[6, 2]))
    expected = peer_session(model, threads=1).run(["y"], feed)[0]
    model, _ = attention_model(attention_inputs(0, 6, batch=2), ["y"])
    y = np.asarray(tenon.Model(model).run(feed)["y"])
    np.testing.assert_allclose(y[0], expected[0], atol=1e-5)
    np.testing.assert_allclose(y[1, :2], expected[1, :2], atol=1e-5)


def test_attention_normalizes_heads():
    def normalized(x, weight):
        heads = x.reshape(*x.shape[:2], -1, 16)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + 0.1) * weight).reshape(x.shape)

    inputs, weights = attention_inputs(5, 3) + tables(8, 8), floats(2, 16)
    model, feed = attention_model(
        [*inputs, *[None] * 5, *weights], do_rotary=1, qk_norm_epsilon=0.1
    )
    y = tenon.Model(model).run(feed)["y"]
    model, feed = attention_model([*map(normalized, inputs, weights), *inputs[2:]], do_rotary=1)
    assert relative_error(y, peer_session(model, threads=1).run(None, feed)[0]) < 1e-5


@pytest.mark.parametrize("tokens", [1, 30])
def test_attention_in_half_precision(tokens):
    inputs = attention_inputs(150, tokens) + tables(200, 8)
    model, feed = attention_model(inputs, do_rotary=1)
    expected = peer_session(model, threads=1).run(None, feed)
    halves = [x.astype(np.float16) if x.dtype == np.float32 else x for x in inputs]
    model, feed = attention_model(halves, do_rotary=1)
    for result, reference in zip(tenon.Model(model).run(feed).values(), expected, strict=True):
        assert result.dtype == "f16"
        assert relative_error(result, reference) < 2e-3


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, floats(1, 2, 95), "cannot split the query's 95 elements into 6 heads"),
        (1, floats(1, 3, 32), r"key is f32\[1, 3, 32\]; expected f32\[1, 2, 32\]"),
        (4, floats(1, 2, 4, 16), "past_value is"),
        (5, np.int32([7]), "seqlens_k is 7 for item 0; expected 1 to 6"),
        (5, np.int32([0]), "seqlens_k is 0"),
        (5, np.int32([6, 6]), "one element for each item"),
        (6, np.array(1, np.int32), "total_sequence_length is 1"),
        (7, floats(7, 9), "sin_cache is"),
        (9, np.array([[0, 7]]), "position 7 is not in cos_cache; expected 0 to 6"),
        (10, floats(1, 1, 2, 6), "attention_bias is"),
    ],
)
def test_attention_refuses(index, value, message):
    inputs = [*attention_inputs(5, 2), *tables(7, 8), None, None]
    inputs[index] = value
    model, feed = attention_model(inputs, do_rotary=1)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model).run(feed)


@pytest.mark.parametrize("shape", [(2, 5, 96), (2, 3, 5, 32)])
@pytest.mark.parametrize("positions", [np.array([4]), np.arange(10).reshape(2, 5)[::-1].copy()])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("partial", [False, True])
def test_rotary_embedding(shape, positions, interleaved, partial):
    attributes = {"num_heads": 3, "rotary_embedding_dim": 20} if partial else {}
    inputs = [floats(*shape), positions, *tables(10, 10 if partial else 16)]
    check("RotaryEmbedding", inputs, interleaved=interleaved, **attributes)


@pytest.mark.parametrize(
    ("first", "pairs", "message"),
    [(6, 16, "position 10 is out of range"), (-1, 16, "position -1"), (0, 7, "cannot split 96")],
)
def test_rotary_embedding_refuses(first, pairs, message):
    inputs = [floats(2, 5, 96), np.array([first]), *tables(10, pairs)]
    model, feed = one_node("RotaryEmbedding", inputs)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model).run(feed)


@pytest.mark.parametrize("bias", [None, floats(20)])
@pytest.mark.parametrize("outputs", [["y"], ["y", "", "", "sum"]])
def test_skip_simplified_layer_normalization(bias, outputs):
    inputs = [*floats(2, 2, 3, 20), floats(1, 20)[0], bias]
    check("SkipSimplifiedLayerNormalization", inputs, outputs, epsilon=0.01)
