"""Sequences and optionals inside a graph, and the lengths of an old Scan."""

import numpy as np
import pytest

from texts import assert_fails, assert_gives, assert_like_peer, floats, parse, steps_of

X = floats(5, 3)


def model(body, inputs="float[N, 3] x, int64 p", outputs="float[] y"):
    return parse(f"main ({inputs}) => ({outputs}) {{ {body} }}")


def feeds(*positions):
    return [{"x": X, "p": np.array(position)} for position in positions]


@pytest.mark.parametrize("rows", ["N", "5"])
@pytest.mark.parametrize("position", ["Identity (p)", "Constant <value_int = -2> ()"])
@pytest.mark.parametrize(
    "split",
    [
        "s = SplitToSequence (x)",
        "k = Constant <value_int = 2> ()  s = SplitToSequence (x, k)",
        "k = Constant <value_ints = [1, 0, 4]> ()  s = SplitToSequence <axis = -2> (x, k)",
        "n = Neg (x)  s = SequenceConstruct (x, n, x)",
    ],
)
def test_editing(split, position, rows):
    source = model(
        f"""{split}
        q = {position}
        a = SequenceAt (s, q)
        longer = SequenceInsert (s, x)
        other = SequenceInsert (s, a)
        inserted = SequenceInsert (longer, a, q)
        erased = SequenceErase (inserted, q)
        same = Identity (erased)
        shorter = SequenceErase (other)
        y = ConcatFromSequence <axis = 0> (same)
        z = ConcatFromSequence <axis = 0> (shorter)
        w = ConcatFromSequence <axis = 0> (other)
        length = SequenceLength (inserted)""",
        f"float[{rows}, 3] x, int64 p",
        "float[] a, float[] y, float[] z, float[] w, int64 length",
    )
    assert_like_peer(source, *feeds(0, 2, -3))


@pytest.mark.parametrize("rows", ["N", "5"])
def test_unbind_and_stack(rows):
    body = """s = SplitToSequence <keepdims = 0> (x)
              y = ConcatFromSequence <axis = -1, new_axis = 1> (s)"""
    source = model(body, f"float[{rows}, 3] x")
    assert_gives(source, {"x": X}, [X.T])
    assert ("SplitToSequence" in steps_of(source, {"x": X})) == (rows == "N")


APPENDING = """
    empty = SequenceEmpty ()
    s, last = Loop (p, "", empty, empty) <body = g
            (int64 i, bool c, seq(float[]) old, seq(float[]) unused)
            => (bool d, seq(float[]) new, seq(float[]) parts) {
        d = Identity (c)
        f = Cast <to = 1> (i)
        scaled = Mul (x, f)
        parts = SplitToSequence (scaled)
        two = Constant <value_int = 2> ()
        rest = Mod (i, two)
        odd = Cast <to = 9> (rest)
        new = If (odd) <
            then_branch = t () => (seq(float[]) a) {
                row = SequenceAt (parts, rest)
                a = SequenceInsert (old, row)
            },
            else_branch = e () => (seq(float[]) b) { b = Identity (old) }>
    }>
    all = SequenceInsert (s, x)
    y = ConcatFromSequence <axis = 0> (all)
    n = SequenceLength (last)
"""


def test_loops_and_branches():
    source = model(APPENDING, outputs="float[] y, int64 n")
    assert_like_peer(source, *feeds(0, 1, 7))
    steps = np.arange(1, 20000, 2, dtype=np.float32)
    assert_gives(source, feeds(20000)[0], [np.vstack([np.outer(steps, X[1]), X]), np.array(5)])


def test_map():
    source = model(
        """s = SplitToSequence (x, p)
        bias = Cast <to = 1> (p)
        sums, shapes = SequenceMap (s, x, s) <body = g (float[] a, float[] whole, float[] b)
                => (float[] sum, int64[] shape) {
            inner = SplitToSequence (whole)
            row = SequenceAt (inner, p)
            sum = Sum (a, b, row, bias)
            shape = Shape (a)
        }>
        y = ConcatFromSequence <axis = 0> (sums)
        z = ConcatFromSequence <axis = 0> (shapes)""",
        outputs="float[] y, int64[] z",
    )
    assert_gives(source, feeds(2)[0], [2 * X + X[2] + 2, np.array([2, 3, 2, 3, 1, 3])])


@pytest.mark.parametrize(
    ("kind", "wrap", "unwrap"),
    [
        ("float[]", "Identity (x)", "Neg (held)"),
        ("seq(float[])", "SplitToSequence (x)", "ConcatFromSequence <axis = 1> (held)"),
    ],
)
def test_optionals(kind, wrap, unwrap):
    maybe = f"""
        flag = Cast <to = 9> (p)
        made = If (flag) <
            then_branch = t () => (optional({kind}) a) {{ v = {wrap}  a = Optional (v) }},
            else_branch = e () => (optional({kind}) b) {{ b = Optional <type = {kind}> () }}>
        three = Constant <value_int = 3> ()
        o = Loop (three, "", made) <body = g (int64 i, bool c, optional({kind}) old)
            => (bool d, optional({kind}) new) {{ d = Identity (c)  new = Identity (old) }}>"""
    source = model(f"""{maybe}
        has = OptionalHasElement (o)
        y = If (has) <
            then_branch = t () => (float[] r) {{ held = OptionalGetElement (o)  r = {unwrap} }},
            else_branch = e () => (float[] s) {{ s = Abs (x) }}>""")
    assert_gives(source, feeds(0)[0], [abs(X)])
    assert_gives(source, feeds(1)[0], [-X if kind == "float[]" else X.reshape(1, -1)])
    unchecked = model(f"{maybe}  held = OptionalGetElement (o)  y = {unwrap}")
    assert_fails(unchecked, feeds(0)[0], "invalid_argument", "the optional is empty")


SPLIT = "s = SplitToSequence (x) "
JOIN = " y = ConcatFromSequence <axis = 0> (t)"
MAP = "<body = g (float[] a, float[] b) => (float[] c) { c = Add (a, b) }>"


@pytest.mark.parametrize(
    ("body", "position", "status", "cause"),
    [
        (SPLIT + "y = SequenceAt (s, p)", 5, "invalid_argument", "position 5 .* -5 to 4"),
        (SPLIT + "t = SequenceInsert (s, x, p)" + JOIN, -6, "invalid_argument", "-5 to 5"),
        ("s = SequenceEmpty ()  t = SequenceErase (s)" + JOIN, 0, "invalid_argument", "is empty"),
        ("t = SequenceEmpty ()" + JOIN, 0, "invalid_argument", "is empty"),
        ("t = SplitToSequence (x, p)" + JOIN, 0, "invalid_argument", "split is 0"),
        (
            "k = Constant <value_ints = [7, -2]> ()  t = SplitToSequence (x, k)" + JOIN,
            0,
            None,
            "split",
        ),
        ("z = Transpose (x)  t = SequenceConstruct (x, z)" + JOIN, 0, "shape_mismatch", "differ"),
        (
            f"{SPLIT} r = SequenceErase (s)  t = SequenceMap (s, r) {MAP} {JOIN}",
            0,
            "shape_mismatch",
            "input 1 has 4 tensors; expected 5",
        ),
        (SPLIT + "t = SequenceInsert (s, p)" + JOIN, 0, "type_mismatch", "i64"),
        (SPLIT + "y = Neg (s)", 0, "type_mismatch", "is a sequence of f32; expected a tensor"),
        ("y = SequenceAt (p, p)", 0, "type_mismatch", "is i64; expected a sequence"),
        ("y = SplitToSequence (x)", 0, "unsupported", "output 'y' is a sequence of f32"),
        ("y = Optional (x)", 0, "unsupported", "output 'y' is an optional f32"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_faults(body, position, status, cause):
    assert_fails(model(body), feeds(position)[0], status, cause)


def test_a_sequence_is_no_input_of_a_model():
    source = model("y = SequenceAt (s, p)", "seq(float[]) s, int64 p")
    assert_fails(source, {}, "unsupported", "input 's': it is a sequence")


@pytest.mark.parametrize("direction", [0, 1])
def test_scan_with_sequence_lens(direction):
    source = parse(
        f"""main (int64[3] lengths, float[3, 2] start, float[3, 4, 2] x, float[2] w)
                => (float[3, 2] y, float[3, 4, 2] sums) {{
            y, sums = Scan (lengths, start, x) <num_scan_inputs = 1, directions = [{direction}],
                body = g (float[2] sum, float[2] next) => (float[2] new, float[2] each) {{
                    new = Sum (sum, next, w)
                    each = Identity (new)
                }}>
        }}""",
        opset=8,
    )
    feed = {"lengths": np.array([4, 1, 3]), "start": floats(3, 2), "x": floats(3, 4, 2)}
    feed["w"] = floats(2)
    assert_like_peer(source, feed)
    too_long = feed | {"lengths": np.array([4, 5, 3])}
    assert_fails(source, too_long, "invalid_argument", "length 5; expected 0 to 4")
