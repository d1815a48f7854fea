"""Recipes for convolutions, pooling and sampling."""

import numpy as np

from .dense import epilogue
from .scope import require


def window(s, spatial):
    kernel = [s.pick(1, 2, 3) for _ in range(spatial)]
    attributes = {"kernel_shape": kernel, "strides": [s.pick(1, 1, 2, 3) for _ in kernel]}
    if s.chance(0.2):
        # ONNX Runtime crops the input where a stride passes the window.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
        return attributes | {"auto_pad": s.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [int(s.rng.integers(size)) for size in kernel * 2]
    return attributes | {"pads": pads, "dilations": [s.pick(1, 1, 2) for _ in kernel]}


def conv(s, x):
    spatial = s.rank(x) - 2
    require(1 <= spatial <= 3 and s.filled(x))
    channels = s.size(x, 1)
    groups = s.pick(1, 1, channels, 2 - channels % 2)
    filters = groups * s.pick(1, 1, 3, 40 if groups < 3 else 2)
    attributes = window(s, spatial)
    if s.chance(0.3):
        attributes = {"kernel_shape": [3] * spatial, "pads": [1] * 2 * spatial}
    if s.chance(0.2):
        x = s.add("Pad", x, s.constant([0, 0, *s.rng.integers(0, 4, spatial)] * 2))
    transposed = s.chance(0.15)
    shape = (channels, filters // groups) if transposed else (filters, channels // groups)
    w = s.fixed(*shape, *attributes["kernel_shape"], scale=0.5 / np.sqrt(channels // groups))
    bias = s.fixed(filters) if s.chance(0.6) else None
    y = s.add("ConvTranspose" if transposed else "Conv", x, w, bias, group=groups, **attributes)
    return epilogue(s, batch_norm(s, y) if s.chance(0.2) else y)


def pool(s, x):
    spatial = s.rank(x) - 2
    require(1 <= spatial <= 3 and s.filled(x))
    if s.chance(0.2):
        return s.add(s.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    attributes = window(s, spatial)
    for axis, size in enumerate(attributes["kernel_shape"]):
        require(all(shape[2 + axis] >= 2 * size - 1 for shape in s.shapes(x)))
    if s.chance(0.5):
        return s.add("MaxPool", x, ceil_mode=s.pick(0, "pads" in attributes), **attributes)
    return s.add("AveragePool", x, count_include_pad=s.pick(0, 1), **attributes)


def batch_norm(s, x):
    require(s.rank(x) > 1 and s.filled(x))
    channels = s.size(x, 1)
    variance = s.constant(s.noise(channels) + 2, np.float32)
    return s.add("BatchNormalization", x, *(s.fixed(channels) for _ in range(3)), variance)


def resize(s, x):
    spatial = s.rank(x) - 2
    require(spatial > 0 and s.filled(x))
    mode = s.pick("nearest", "linear", "cubic")
    # With other scales, rounding may decide which pixel is the nearest.
    choices = (0.5, 1, 2, 4) if mode == "nearest" else (0.6, 1, 1.5, 2)
    scales = [1, 1, *(s.pick(*choices) for _ in range(spatial))]
    # ONNX Runtime copies an image that keeps its size, whatever the scales.
    for shape in s.shapes(x):
        require(all(k == 1 or 0 < int(n * k) != n for n, k in zip(shape, scales, strict=False)))
    return s.add(
        "Resize",
        x,
        None,
        s.constant(scales, np.float32),
        mode=mode,
        coordinate_transformation_mode=s.pick("half_pixel", "asymmetric"),
        nearest_mode=s.pick("floor", "ceil", "round_prefer_floor"),
    )


def grid_sample(s, x):
    require(s.rank(x) == 4 and s.filled(x))
    grid = s.input({run: s.noise((len(x.arrays[run]), 3, 5, 2), 1.2) for run in s.runs})
    padding = s.pick("zeros", "border", "reflection")
    return s.add("GridSample", x, grid, padding_mode=padding, align_corners=s.pick(0, 1))


def image_norm(s, x):
    require(s.rank(x) > 2 and s.filled(x))
    if s.chance(0.3):
        return s.add("LRN", x, size=s.pick(1, 3, 5), alpha=0.1)
    scale, bias = (s.fixed(s.size(x, 1)) for _ in range(2))
    if s.chance(0.5):
        return epilogue(s, s.add("InstanceNormalization", x, scale, bias, epsilon=0.1))
    groups = s.pick(1, 2 - s.size(x, 1) % 2)
    return epilogue(s, s.add("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=0.1))


def blocks(s, x):
    require(s.filled(x))
    if s.chance(0.5):
        return s.add("SpaceToDepth", x, blocksize=s.pick(2, 3))
    return s.add("DepthToSpace", x, blocksize=2, mode=s.pick("DCR", "CRD"))
