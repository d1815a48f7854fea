"""How the time and the memory to a first result grow with the size of a graph."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

import runtimes
import startup

SIZES = (10_000, 100_000)
WIDTH = 4
Nodes = Iterator[NodeProto]


def node(op_type: str, inputs: list[str], output: str, **attributes: object) -> NodeProto:
    return helper.make_node(op_type, inputs, [output], **attributes)  # type: ignore[arg-type]


def weight(name: str, seed: int) -> NodeProto:
    values = np.eye(WIDTH, dtype=np.float32) * np.float32(1 + seed * 1e-7)
    return node("Constant", [], name, value=numpy_helper.from_array(values))


def chain(count: int) -> Nodes:
    for i in range(count):
        yield node(("Neg", "Tanh")[i % 2], [f"v{i}"], f"v{i + 1}")


def layers(count: int) -> Nodes:
    for i in range(count // 3):
        yield weight(f"w{i}", i)
        yield node("MatMul", [f"v{i}", f"w{i}"], f"p{i}")
        yield node("Relu", [f"p{i}"], f"v{i + 1}")


def fan(count: int) -> Nodes:
    """Every node reads the input, and all their results are alive at once."""
    for i in range(count):
        yield node("LeakyRelu", ["v0"], f"p{i}", alpha=i / count)
    yield node("Concat", [f"p{i}" for i in range(count)], "y", axis=0)


def folding(count: int) -> Nodes:
    yield weight("w0", 0)
    for i in range(count):
        yield node("Neg", [f"w{i}"], f"w{i + 1}")
    yield node("MatMul", ["v0", f"w{count}"], "y")


def dynamic(count: int) -> Nodes:
    """Each Unique ends a planned segment."""
    for i in range(count // 2):
        yield node("Unique", [f"v{i}"], f"p{i}", axis=0)
        yield node("Neg", [f"p{i}"], f"v{i + 1}")


def branches(count: int) -> Nodes:
    for i in range(count // 5):
        bodies = {}
        for name, op_type in (("then_branch", "Neg"), ("else_branch", "Tanh")):
            result = helper.make_tensor_value_info(f"{name}{i}", TensorProto.FLOAT, None)
            step = node(op_type, [f"v{i}"], result.name)
            bodies[name] = helper.make_graph([step], name, [], [result])
        yield node("ReduceMax", [f"v{i}"], f"m{i}", keepdims=0)
        yield node("Cast", [f"m{i}"], f"c{i}", to=TensorProto.BOOL)
        yield node("If", [f"c{i}"], f"v{i + 1}", **bodies)


def write_model(make: Callable[[int], Nodes], count: int, path: Path) -> None:
    nodes = list(make(count))
    x = helper.make_tensor_value_info("v0", TensorProto.FLOAT, ["rows", WIDTH])
    y = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, make.__name__, [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)


def main() -> None:
    print("| Graph | " + " | ".join(f"{size:,} nodes" for size in SIZES) + " |")
    print("| --- |" + " ---: |" * len(SIZES))
    with tempfile.TemporaryDirectory() as folder:
        model, inputs = Path(folder, "model.onnx"), Path(folder, "inputs.npz")
        np.savez(inputs, v0=np.eye(WIDTH, dtype=np.float32)[:2])
        for make in (chain, layers, fan, folding, dynamic, branches):
            cells = []
            for size in SIZES:
                write_model(make, size, model)
                command = [sys.executable, startup.__file__, runtimes.EXACT, model, "1", inputs]
                seconds, peak = json.loads(subprocess.check_output(list(map(str, command))))
                cells.append(f"{seconds * 1e3:.0f} ms, {peak / 2**20:.0f} MB")
            print(f"| {make.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
