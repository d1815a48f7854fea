"""Models of one node, for tests and benchmarks."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import helper, numpy_helper

Array = npt.NDArray[Any]


def floats(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def one_node(
    op_type: str,
    inputs: Sequence[Array | None],
    outputs: Sequence[str] = ("y",),
    constants: Collection[int] = (),
    opset: int = 22,
    domain: str = "",
    **attributes: object,
) -> tuple[bytes, dict[str, Array]]:
    """A model and its feed. None omits an input, and no size of an input is declared.

    An attribute that has the name of an argument here takes a trailing underscore.
    """
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feed = {name: array for name, array in zip(names, inputs, strict=True) if array is not None}
    weights = [numpy_helper.from_array(feed.pop(names[i]), names[i]) for i in constants if names[i]]
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
        )
        for name, array in feed.items()
    ]
    attributes = {name.removesuffix("_"): value for name, value in attributes.items()}
    node = helper.make_node(op_type, names, outputs, None, None, domain, None, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    graph = helper.make_graph([node], op_type, declared, results, weights)
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), feed
