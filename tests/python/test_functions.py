"""Model-local functions."""

import numpy as np
import onnx
import pytest
from onnx import helper

from texts import assert_fails, assert_gives, assert_like_peer, floats, parse

X = floats(2, 3, 4)
MAIN = "main (float[2, 3, 4] x) => (float[2, 3, 4] y) "
LOCAL = '<domain: "local", opset_import: ["": 20, "local": 1]> '


def leaky(x, alpha):
    return np.where(x > 0, x, np.float32(alpha) * x)


def test_attributes_come_from_the_call_a_default_or_the_operator():
    source = parse(f"""
        main (float[2, 3, 4] x) => (float[] a, float[] b, float[] c, float[] d, float[] e) {{
            a = local.Leaky <slope = 0.5> (x)
            b = local.Leaky (x)
            c = local.Outer <s = 3.0> (x)
            d = local.Outer (x)
            e = local.Plain (x)
        }}
        {LOCAL} Leaky <slope: float = 0.25> (x) => (y) {{
            y = LeakyRelu <alpha: float = @slope> (x)
        }}
        {LOCAL} Outer <s> (x) => (y) {{ y = local.Leaky <slope: float = @s> (x) }}
        {LOCAL} Plain <slope> (x) => (y) {{ y = LeakyRelu <alpha: float = @slope> (x) }}
    """)
    assert_gives(source, {"x": X}, [leaky(X, alpha) for alpha in (0.5, 0.25, 3, 0.25, 0.01)])


def test_subgraphs_constants_and_omitted_operands():
    source = parse(f"""
        main (float[2, 3, 4] x, bool c) => (float[] y, float[] z) {{
            t, "" = local.Pick <k = float {{2}}> (c, x)
            y, z = If (c) <
                then_branch = g () => (float[] p, float[] q) {{
                    p, q = local.Pick <k = float {{3}}> (c, t)
                }},
                else_branch = g () => (float[] r, float[] s) {{
                    low = Constant <value_float = 0.1> ()
                    r, s = local.Pick <k = float {{4}}> (c, t, low)
                }}>
        }}
        {LOCAL} Pick <k> (c, x, low) => (y, t) {{
            t = Clip (x, low)
            y = If (c) <
                then_branch = g () => (float[] p) {{
                    k = Constant <value: tensor = @k> ()
                    p = Mul (t, k)
                }},
                else_branch = g () => (float[] r) {{ r = Neg (t) }}>
        }}
    """)
    assert_gives(source, {"x": X, "c": np.array(True)}, [6 * X, 2 * X])
    clipped = np.maximum(-X, np.float32(0.1))
    assert_gives(source, {"x": X, "c": np.array(False)}, [-clipped, clipped])


def test_a_graph_that_is_passed_reads_the_names_of_its_caller():
    source = parse(f"""
        {MAIN} {{
            t = Abs (x)
            y = local.Twice <step = g (int64 i, bool c, float[] s) => (bool d, float[] o) {{
                d = Identity (c)
                o = local.Twice <step = h (int64 j, bool e, float[] u) => (bool f, float[] v) {{
                    f = Identity (e)
                    v = Add (u, t)
                }}> (s)
            }}> (x)
        }}
        {LOCAL} Twice <step> (x) => (y) {{
            t = Constant <value_int = 2> ()
            y = Loop <body: graph = @step> (t, "", x)
        }}
    """)
    assert_gives(source, {"x": X}, [X + 4 * abs(X)])


def test_a_function_has_its_own_opset():
    source = parse(f"""
        {MAIN} {{ y = local.Old (x) }}
        <domain: "local", opset_import: ["": 11]> Old (x) => (y) {{ y = Softmax <axis = 1> (x) }}
    """)
    assert_gives(source, {"x": X}, [np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)])


def test_overloads_and_outputs_that_are_inputs():
    model = onnx.load_from_string(
        parse(f"""
        main (float[2, 3, 4] x) => (float[] a, float[] b) {{
            a = local.F (x)
            b = local.F (x)
        }}
        {LOCAL} F (x) => (y) {{ y = Neg (x) }}
        {LOCAL} F (x) => (y) {{ y = Abs (x) }}
        {LOCAL} Unused (x) => (y) {{ y = Unheard (x) }}
    """)
    )
    assert_fails(model.SerializeToString(), {}, "invalid_model", "'F'.* two definitions")
    model.graph.node[1].overload = "other"
    model.functions[1].overload = "another"
    assert_fails(model.SerializeToString(), {}, "unsupported", "operator: local.F:other ")
    model.functions[1].overload = "other"
    assert_gives(model.SerializeToString(), {"x": X}, [-X, abs(X)])
    model.functions[0].output[0] = "x"
    assert_gives(model.SerializeToString(), {"x": X}, [X, abs(X)])


def test_nested_calls_match_the_peer():
    source = parse(f"""
        {MAIN} {{ t = local.Block (x, x)  y = local.Block (t, x) }}
        {LOCAL} Block (x, skip) => (y) {{ t = local.Swish (x)  y = Add (t, skip) }}
        {LOCAL} Swish (x) => (y) {{ t = Sigmoid (x)  y = Mul (x, t) }}
    """)
    assert_like_peer(source, {"x": X})


def chain(length, body):
    """F0 calls F1 and so on, in the way that `body` says."""
    functions = (
        f"{LOCAL} F{i} (x) => (y) {{ {body.replace('NEXT', f'local.F{i + 1}')} }}"
        for i in range(length)
    )
    last = f"{LOCAL} F{length} (x) => (y) {{ y = Neg (x) }}"
    return f"{MAIN} {{ y = local.F0 (x) }} {' '.join(functions)} {last}"


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        (chain(1, "y = local.F0 (x)"), "invalid_model", "'F0' calls itself"),
        (chain(2, "t = NEXT (x)  y = local.F0 (t)"), "invalid_model", "calls itself"),
        (chain(60, "t = NEXT (x)  y = NEXT (t)"), "limit_exceeded", "functions expand to more"),
        (chain(200, "y = NEXT (x)"), "limit_exceeded", "nest more than 100 deep"),
        (chain(1, "y = NEXT (x, x)"), "invalid_model", r"\(F0\).*\(F1\): it has 2 inputs"),
        (chain(1, "y = NEXT ()"), "invalid_model", r"\(F1\).*\(Neg\).*input 0 is omitted"),
        (chain(1, "y = Neg (z)"), "invalid_model", "function 'F0'.*value 'z'"),
        (chain(1, "t = Odd (x)  y = local.Odd (t)"), "unsupported", "operators: Odd, local.Odd"),
        (MAIN + "{ y = Elu <alpha: float = @a> (x) }", "invalid_model", "not in a function"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_functions_are_refused(text, status, cause):
    assert_fails(parse(text), {"x": X}, status, cause)


def test_a_constant_is_not_copied_without_bound():
    model = onnx.load_from_string(parse(chain(14, "t = NEXT (x)  y = NEXT (t)")))
    large = onnx.numpy_helper.from_array(floats(1 << 15))
    model.functions[-1].node.append(helper.make_node("Constant", [], ["c"], value=large))
    assert_fails(model.SerializeToString(), {"x": X}, "limit_exceeded", "functions expand to more")
