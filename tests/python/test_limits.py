"""Small files that ask for too much. Each runs in a process with little memory and little time."""

import re
import resource
import subprocess
import sys

import pytest
from onnx import TensorProto, helper, parser

import tenon

MEMORY_BYTES = 1 << 30
CPU_SECONDS = 10
SCRIPT = """
import sys, tenon
try:
    tenon.Model(sys.stdin.buffer.read(), threads=1, **eval(sys.argv[1])).run({}, timeout=0.05)
except tenon.Error as error:
    print(error.status, error)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def model_of(body):
    return parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 20]> g () => (float[] y) {{{body}}}'
    )


def filled(name, *shape):
    sizes = ", ".join(map(str, shape))
    return (
        f"{name}_shape = Constant<value_ints = [{sizes}]>() {name} = ConstantOfShape({name}_shape) "
    )


def repeated(step, count):
    steps = " ".join(step.format(old=f"v{i}", new=f"v{i + 1}") for i in range(count))
    return f"{steps} y = Identity(v{count})"


def nested(depth):
    """Put together as bytes, since the protobuf package has a limit of its own."""

    def field(number, payload):
        size, head = len(payload), bytearray([number << 3 | 2])
        while size > 127:
            head.append(size & 127 | 128)
            size >>= 7
        return bytes([*head, size]) + payload

    graph = b""
    for _ in range(depth):
        attribute = field(1, b"then_branch") + field(6, graph) + b"\xa0\x01\x05"  # its type
        graph = field(1, field(4, b"If") + field(5, attribute))
    return field(7, graph) + field(8, b"\x10\x14")


def many_nodes():
    model = model_of("y = Constant<value_float = 1.0>()")
    model.graph.MergeFromString(b"\x0a\x00" * 1_100_000)
    return model


def claimed_weight():
    model = model_of("y = Identity(w)")
    model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, dims=[1 << 40], raw_data=b"1234"
    )
    return model


def high_rank():
    model = model_of("y = Identity(x)")
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [1] * 9))
    return model


ENDLESS = """
    go = Constant<value = bool {1}>()
    x = Constant<value_float = 1.0>()
    y = Loop("", go, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
        d = Identity(c) w = Neg(v)
    }>
"""
CROP = """
    roi = Constant<value_floats = [-1.0, 2.0]>()
    sizes = Constant<value_ints = [1099511627776]>()
    y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(x, roi, "", sizes)
"""
SMALL = {"memory_limit": 1 << 26}
CASES = {
    "terabytes": (
        lambda: model_of(filled("y", 1 << 21, 1 << 21)),
        {},
        "limit_exceeded.*memory limit",
    ),
    "beyond_any_tensor": (
        lambda: model_of(filled("y", 1 << 40, 1 << 40)),
        {},
        "limit_exceeded.*too large",
    ),
    "doubling": (
        lambda: model_of(filled("v0", 1) + repeated("{new} = Concat<axis = 0>({old}, {old})", 42)),
        {},
        "limit_exceeded.*memory limit",
    ),
    "wide_crop": (lambda: model_of(filled("x", 3) + CROP), {}, "limit_exceeded.*memory limit"),
    "past_a_cap": (lambda: model_of(filled("y", 1 << 25)), SMALL, "limit_exceeded.*memory limit"),
    "endless_folding": (
        lambda: model_of(filled("v0", 500, 500) + repeated("{new} = MatMul({old}, {old})", 20000)),
        {},
        "deadline_exceeded",
    ),
    "endless_loop": (lambda: model_of(ENDLESS), {}, "deadline_exceeded"),
    "nesting": (lambda: nested(3000), {}, "limit_exceeded.*nest"),
    "nodes": (many_nodes, {}, "limit_exceeded.*nodes"),
    "rank": (high_rank, {}, "limit_exceeded.*rank 9"),
    "claimed_weight": (claimed_weight, {}, "invalid_model.*'w'"),
}


@pytest.mark.parametrize("name", CASES)
def test_refusal(name):
    make, options, expected = CASES[name]
    model = make()
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, repr(options)],
        input=model if isinstance(model, bytes) else model.SerializeToString(),
        preexec_fn=cap,
    )
    assert re.match(expected, printed.decode()), printed


def test_a_model_outlives_its_refusals():
    model = tenon.Model(model_of(ENDLESS).SerializeToString())
    for timeout, status in [(-1, "invalid_argument"), (1e-4, "deadline_exceeded")] * 2:
        with pytest.raises(tenon.Error) as refusal:
            model.run({}, timeout=timeout)
        assert refusal.value.status == status
        model.trim()
