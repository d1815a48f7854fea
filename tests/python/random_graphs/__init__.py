"""Random ONNX graphs, each with several sets of inputs and what ONNX Runtime makes of them."""

import itertools

import numpy as np

from . import control, dense, images, movement
from .scope import RUNS, Scope, names_read, serialize

# Other recipes soon leave no image to convolve.
IMAGE_RECIPES = [dense.unary, dense.binary, dense.attention, movement.concat, control.branch]
IMAGE_RECIPES += [images.conv] * 4 + [images.pool, images.batch_norm, images.image_norm]
IMAGE_RECIPES += [images.resize, images.grid_sample, images.blocks, dense.whole_attention]

RECIPES = [*IMAGE_RECIPES, dense.binary, dense.matmul, dense.siblings, dense.gemm, dense.einsum]
RECIPES += [dense.normalize, dense.reduce, dense.along_axis, dense.recurrent, dense.halves]
RECIPES += [dense.quantized_matmul, dense.transformer_part]
RECIPES += [movement.transpose, movement.reshape, movement.expand, movement.slice_, movement.split]
RECIPES += [movement.gather, movement.scatter, movement.extend, movement.select]
RECIPES += [control.branch, control.loop, control.sequence, control.function]


def declared_shape(s, value):
    if s.chance(0.15) or len(set(map(len, s.shapes(value)))) > 1:
        return None
    axes = zip(*s.shapes(value), strict=True)
    return [sizes[0] if len(set(sizes)) == 1 and s.chance(0.8) else None for sizes in axes]


def generate(seed):
    """A model, and for each run its inputs and its outputs by name."""
    s = Scope(np.random.default_rng(seed))
    s.recipes = s.pick(IMAGE_RECIPES, RECIPES, RECIPES)
    sizes = [
        [s.pick(1, 2, 3) for _ in RUNS],
        [s.pick(1, 3, 4, 17, 48)] * len(RUNS),
        *([s.pick(1, 2, 5, 7) for _ in RUNS] if s.chance(0.5) else [6] * len(RUNS) for _ in "dhw"),
    ]
    rank = s.pick(3, 4, 4, 4, 5) if s.recipes is IMAGE_RECIPES else s.pick(1, 2, 3, 4, 4, 5)
    s.floats.append(s.input({run: s.noise([each[run] for each in sizes[:rank]]) for run in RUNS}))
    s.grow(12)
    read = set(itertools.chain.from_iterable(map(names_read, s.nodes)))
    outputs = [x for x in s.floats if x.name not in read or x is s.floats[-1] or s.chance(0.1)]
    graph = s.graph([x.declaration(declared_shape(s, x)) for x in s.inputs], outputs)
    runs = [
        tuple({x.name: x.arrays[run] for x in values} for values in (s.inputs, outputs))
        for run in RUNS
    ]
    return serialize(graph, s.functions), runs
