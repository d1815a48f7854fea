"""Recipes for branches, loops, sequences and functions."""

import numpy as np
from onnx import AttributeProto, helper

from .decisions import condition, some_size
from .dense import binary, unary
from .movement import concat, transpose
from .scope import MAX_DEPTH, OPSETS, RUNS, Scope, names_defined_inside, names_read, require


def branch(s, _):
    require(s.depth < MAX_DEPTH)
    flag = condition(s)
    results = [s.value({}) for _ in range(s.pick(1, 2))]
    graphs = {}
    for name, wanted in ("then_branch", True), ("else_branch", False):
        taken = [run for run in s.runs if flag.arrays[run] == wanted]
        inner = Scope(s.rng, s, taken or s.runs)
        outputs = [inner.add("Identity", inner.grow(s.pick(0, 2, 4))) for _ in results]
        graphs[name] = inner.graph([], outputs)
        for result, output in zip(results, outputs, strict=True):
            result.arrays |= {run: output.arrays[run] for run in taken}
    s.nodes.append(helper.make_node("If", [flag.name], [each.name for each in results], **graphs))
    s.floats.extend(results[:-1])
    return results[-1]


def loop(s, x):
    require(s.depth < MAX_DEPTH)
    trips = s.add("Squeeze", some_size(s, x))
    body = Scope(s.rng, s, s.runs)
    shape = s.pick([], [1])
    number, going = (s.value(dict.fromkeys(RUNS, np.full(shape, each))) for each in (0, True))
    carried = s.value(x.arrays)
    # Only captured values decide branches: rounding might in later iterations.
    captured = body.grow(3)
    body.floats.append(carried)
    body.depth = MAX_DEPTH
    state = body.add("Tanh", s.pick(binary, concat, transpose, unary)(body, carried))
    still_going = body.add("Less", number, body.constant(s.pick(1, 5)))
    factor = body.add("Cast", number, to=1)
    stacked = s.pick(factor, body.add("Mul", captured, factor))
    inputs = [number.declaration(shape), going.declaration(shape), carried.declaration()]
    graph = body.graph(inputs, [still_going, state, stacked])
    final, stack = s.add("Loop", trips, s.constant(True, bool), x, outputs=2, body=graph)
    # With no iteration, ONNX leaves the stack's shape open.
    if all(trips.arrays[run] > 0 for run in s.runs):
        s.floats.append(stack)
    return final


def append_in_loop(s, items, x):
    trips = s.add("Squeeze", some_size(s, x))
    body = Scope(s.rng, s, s.runs)
    number, going = (s.value(dict.fromkeys(RUNS, np.array(each))) for each in (0, True))
    carried = s.value(items.arrays)
    last = body.add("SequenceAt", carried, body.constant(-1))
    longer = body.add("SequenceInsert", carried, unary(body, last))
    inputs = [number.declaration([]), going.declaration([]), carried.declaration()]
    graph = body.graph(inputs, [body.add("Identity", going), longer])
    return s.add("Loop", trips, None, items, body=graph)


def sequence(s, x):
    require(s.filled(x))
    axis = s.axis(x)
    if s.chance(0.4):
        items = s.add("SequenceConstruct", x, s.operand(s.shapes(x)))
    elif s.chance(0.5):
        items = s.add("SplitToSequence", x, axis=axis, keepdims=s.pick(0, 1))
    else:
        items = s.add("SplitToSequence", x, s.constant(s.pick(1, 2, 4)), axis=axis)

    def position():
        return s.integers([()] * len(s.runs), -1, 1)

    for _ in range(s.pick(0, 1, 3)):
        s.floats.append(unary(s, s.add("SequenceAt", items, position())))
        items = s.add("SequenceInsert", items, s.floats[-1], position() if s.chance(0.5) else None)
        if s.chance(0.3):
            items = s.add("SequenceErase", items, position())
        if s.chance(0.2):
            items = append_in_loop(s, items, x)
    return s.add("ConcatFromSequence", items, axis=axis, new_axis=s.pick(0, 0, 1))


def function(s, _):
    """Moves some nodes into a function, whose call gives their attributes."""
    require(s.depth < MAX_DEPTH)
    inner = Scope(s.rng, s, s.runs)
    result = inner.add("Identity", inner.grow(s.pick(1, 3)))
    s.initializers += inner.initializers
    defined = {name for n in inner.nodes for name in [*n.output, *names_defined_inside(n)]}
    inputs = sorted({name for n in inner.nodes for name in names_read(n)} - defined - {""})
    name = f"F{len(s.root.functions)}"
    call = helper.make_node(name, inputs, [result.name], domain="local")
    defaults = []
    for attribute in (each for node in inner.nodes for each in node.attribute):
        if attribute.type != AttributeProto.GRAPH and s.chance(0.5):
            given = AttributeProto.FromString(attribute.SerializeToString())
            given.name = f"a{len(call.attribute) + len(defaults)}"
            reference = {"name": attribute.name, "type": attribute.type}
            attribute.CopyFrom(AttributeProto(**reference, ref_attr_name=given.name))
            s.pick(call.attribute, defaults).append(given)
    parameters = [each.name for each in call.attribute]
    s.root.functions.append(
        helper.make_function(
            "local", name, inputs, call.output, inner.nodes, OPSETS, parameters, defaults
        )
    )
    s.nodes.append(call)
    return result
