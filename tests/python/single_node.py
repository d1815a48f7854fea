"""Models of one node."""

from onnx import helper, numpy_helper


def one_node(op_type, inputs, outputs=("y",), constants=(), opset=17, domain="", **attributes):
    """A model and its feed. None omits an input, and no size of an input is declared."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    feed = {name: array for name, array in zip(names, inputs, strict=True) if name}
    weights = [numpy_helper.from_array(feed.pop(names[i]), names[i]) for i in constants]
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
        )
        for name, array in feed.items()
    ]
    node = helper.make_node(op_type, names, outputs, domain=domain, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    graph = helper.make_graph([node], op_type, declared, results, weights)
    opsets = [helper.make_opsetid("", opset), *[helper.make_opsetid(domain, 1)] * bool(domain)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString(), feed
