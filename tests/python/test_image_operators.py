"""Resizing, sampling, normalizing and ranking, where ONNX's node tests leave off.

Each case runs on contiguous, channels-last and scattered input, on one thread and on three.
"""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy import float32, inf, nan
from onnx.reference import ReferenceEvaluator

import tenon
from engines import run_here
from measure import peer_session
from single_node import floats, one_node

TOLERANCES = {"float32": 2e-5, "float64": 1e-12, "float16": 2e-3, "bfloat16": 2e-2}
FLOAT_TYPES = [np.float16, ml_dtypes.bfloat16, np.float64]
INTEGER_TYPES = [np.uint8, np.int8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
IMAGE = floats(2, 11, 7, 9)


def ints(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, float32)


def peer(model, feed):
    return peer_session(model, threads=1).run(None, feed)


def standard(model, feed):
    return ReferenceEvaluator(model).run(None, feed)


def layouts(x):
    yield x
    if x.ndim > 2:
        yield np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    yield np.flip(np.flip(x).repeat(2, -1))[..., ::2]


def check(op_type, inputs, expected=peer, tolerance=None, run=run_here, **options):
    """`expected` is a list of arrays, or a runtime that gives one."""
    model, feed = one_node(op_type, inputs, **options)
    expected = expected(model, feed) if callable(expected) else expected
    feeds = [{**feed, "x0": x} for x in layouts(feed["x0"])]
    alone, shared = (run(model, feeds, {"threads": count}) for count in (1, 3))
    for actual, again in zip(alone, shared, strict=True):
        for result, same, reference in zip(actual, again, expected, strict=True):
            assert (result.dtype, result.shape) == (reference.dtype, reference.shape)
            assert result.tobytes() == same.tobytes()
            bound = tolerance or TOLERANCES.get(result.dtype.name)
            if bound:
                wide = result.astype(float), reference.astype(float)
                np.testing.assert_allclose(*wide, rtol=bound, atol=bound)
            else:
                np.testing.assert_array_equal(result, reference)


def resize(x, scales=None, sizes=None, roi=None, **options):
    check("Resize", [x, roi, scales, sizes], constants=[1, 2, 3], **options)


def coordinates(mode):
    return {"coordinate_transformation_mode": mode}


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@pytest.mark.parametrize("mode", [*COORDINATES, "align_corners"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_resize_nearest(mode, rounding):
    options = {"nearest_mode": rounding, **coordinates(mode)}
    resize(IMAGE, reals(1, 1, 2, 3), **options)
    # With these scales the two are one mode, but ONNX Runtime rounds the symmetric one's ties off.
    inputs = [floats(1, 3, 10, 20), None, reals(1, 1, 0.7, 0.6)]
    plain = options | coordinates(mode.removesuffix("_symmetric"))
    check("Resize", inputs, peer(*one_node("Resize", inputs, **plain)), **options)
    resize(floats(2, 4, 8, 16), sizes=ints(1, 8, 5, 16), expected=standard, **options)


@pytest.mark.parametrize("mode", [*COORDINATES, "align_corners"])
@pytest.mark.parametrize("filter_name", ["linear", "cubic"])
@pytest.mark.parametrize(("antialias", "exclude"), itertools.product([0, 1], [0, 1]))
def test_resize_filters(mode, filter_name, antialias, exclude):
    options = {"mode": filter_name, "antialias": antialias, "exclude_outside": exclude}
    options |= {"expected": standard, "cubic_coeff_a": -0.5, **coordinates(mode)}
    resize(IMAGE, reals(1, 1, 0.45, 2.3), **options)
    resize(IMAGE, sizes=ints(3, 4, 16, 9), **options)
    resize(IMAGE, sizes=ints(4), axes=[3], **options)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_in_many_pieces(engine, mode):
    def run(model, feeds, options):
        return engine.run(model, feeds, **options)

    options = {"mode": mode, "expected": standard, "run": run}
    resize(floats(1, 43, 3, 300), reals(1, 1, 2, 2), **options)
    resize(floats(1, 2, 9000), reals(1, 1, 1), **options)
    resize(floats(5000), reals(2), **options)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("roi", [(-0.3, 0.2, 0.9, 1.4), (1.2, 1, -0.1, 0), (2, 0, 3, 1)])
def test_resize_crops(mode, roi):
    options = {"mode": mode, "extrapolation_value": 7.0, **coordinates("tf_crop_and_resize")}
    resize(IMAGE, sizes=ints(6, 9), roi=reals(*roi), axes=[2, 3], expected=standard, **options)


@pytest.mark.parametrize("seed", range(12))
def test_resize_of_random_shapes(seed):
    rng = np.random.default_rng(seed)
    shape = rng.permutation([rng.integers(300, 900), *rng.integers(1, 7, rng.integers(4))])
    sizes = np.where(rng.random(len(shape)) < 0.3, shape, shape * rng.uniform(0.3, 2) + 2)
    options = {"mode": rng.choice(["linear", "cubic"]), "antialias": seed % 2}
    options |= coordinates(rng.choice([*COORDINATES, "align_corners"]))
    resize(floats(*shape), sizes=sizes.astype(np.int64), expected=standard, **options)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resize_keeps_the_aspect_ratio(policy):
    options = {"mode": "linear", "keep_aspect_ratio_policy": policy}
    inputs = [IMAGE, None, None, ints(14, 14)]
    expected = peer(*one_node("Resize", inputs, constants=[3], axes=[3, 2], **options))
    check("Resize", inputs, expected, axes=[-1, -2], **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_resizing(mode):
    larger, none = reals(1, 1, 2, 1.5), reals()
    check("Upsample", [IMAGE], opset=7, mode=mode, scales=larger.tolist())
    check("Upsample", [IMAGE, larger], opset=9, mode=mode)
    check("Resize", [IMAGE, reals(1, 1, 0.6, 1.7)], opset=10, mode=mode)
    resize(IMAGE, larger, roi=none, opset=11, mode=mode, **coordinates("tf_half_pixel_for_nn"))
    resize(IMAGE, none, ints(2, 11, 3, 4), none, opset=11, mode=mode)


@pytest.mark.parametrize("dtype", [*FLOAT_TYPES, *INTEGER_TYPES, bool])
def test_resize_types(dtype):
    x = (np.abs(IMAGE) * 30).astype(dtype)
    resize(x, reals(1, 1, 1, 2), expected=[x.repeat(2, 3)])
    if dtype is not bool:
        resize(x, reals(1, 1, 2, 2), mode="linear", expected=standard)


def test_resize_keeps_large_integers_and_confines_infinities():
    resize(ints(2**62 + 1, -3), reals(2), expected=[ints(2**62 + 1, 2**62 + 1, -3, -3)])
    options = {"mode": "linear", **coordinates("align_corners")}
    resize(reals(1, 3, inf), sizes=ints(5), expected=[reals(1, 2, 3, inf, inf)], **options)


def group_norm(x, scale, bias, groups):
    parts = x.astype(float).reshape(len(x), groups, -1)
    y = (parts - parts.mean(2, keepdims=True)) / np.sqrt(
        parts.var(2, keepdims=True) + float32(1e-5)
    )
    scale, bias = (v.astype(float).reshape(-1, *[1] * (x.ndim - 2)) for v in (scale, bias))
    return [(y.reshape(x.shape) * scale + bias).astype(x.dtype)]


@pytest.mark.parametrize(
    "shape", [(2, 6), (2, 6, 1), (2, 42, 23, 21), (1, 3, 9000), (1, 9, 2, 3, 4)]
)
def test_group_and_instance_normalization(engine, shape):
    def run(model, feeds, options):
        return engine.run(model, feeds, **options)

    x, (scale, bias) = floats(*shape) + 5, floats(2, shape[1])
    inputs, members = [x, scale, bias], shape[1] // 3
    check("InstanceNormalization", inputs, group_norm(*inputs, shape[1]), run=run)
    check("GroupNormalization", inputs, group_norm(*inputs, 3), run=run, num_groups=3)
    expected = group_norm(x, scale[:3].repeat(members), bias[:3].repeat(members), 3)
    check("GroupNormalization", [x, scale[:3], bias[:3]], expected, num_groups=3, opset=18)


def test_normalization_confines_nan_to_its_group():
    x, scale = floats(2, 8, 5), floats(8)
    x[1, 2, 3] = nan
    check("GroupNormalization", [x, scale, scale], group_norm(x, scale, scale, 4), num_groups=4)


@pytest.mark.parametrize("dtype", [float32, *FLOAT_TYPES, *INTEGER_TYPES])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(dtype, largest):
    x = (np.abs(floats(3, 700, 4)) * 30).astype(dtype)
    order = np.argsort(x.astype(float) * (-1 if largest else 1), 1, kind="stable")
    for k in (0, 1, 7, 100, 700):
        expected = [np.take_along_axis(x, order[:, :k], 1), order[:, :k]]
        check("TopK", [x, ints(k)], expected, outputs="vi", axis=-2, largest=largest, opset=24)


@pytest.mark.parametrize("dtype", [float32, np.float64])
def test_top_k_edges(dtype):
    x = np.array([-0.0, nan, -inf, 0, inf, nan, *range(1, 41)], dtype)
    best, worst = ints(1, 5, 4, 45), ints(2, 0, 3, *range(6, 46), 4, 1)
    check("TopK", [x, ints(4)], [x[best], best], outputs="vi")
    check("TopK", [x, ints(45)], [x[worst], worst], outputs="vi", largest=0)
    check("TopK", [IMAGE], outputs="vi", k=3, opset=9)
    check("TopK", [ints(2**62, 2**62 + 1, -(2**63)), ints(1)], [ints(2**62 + 1)])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, padding, align):
    options = {"mode": mode, "padding_mode": padding, "align_corners": align}
    check("GridSample", [IMAGE, floats(2, 13, 17, 2) * 2], **options)
    if mode != "cubic":
        check("GridSample", [floats(2, 3, 4, 5, 6), floats(2, 3, 4, 5, 3)], **options)
        check("GridSample", [floats(1, 2, 5), floats(1, 9, 1)], standard, **options)
        check(
            "GridSample", [floats(1, 1, 2, 3, 2, 3), floats(1, 2, 1, 2, 2, 4)], standard, **options
        )


def test_grid_sample_edges():
    check("GridSample", [IMAGE, floats(2, 3, 4, 2)], opset=16, mode="bicubic")
    x, grid = reals(1, 2).reshape(1, 1, 2), reals(inf, -inf, 1e30, nan).reshape(1, 4, 1)
    check("GridSample", [x, grid], [reals([[0, 0, 0, nan]])])
    check("GridSample", [x, grid], [reals([[2, 1, 2, nan]])], padding_mode="border")
    check("GridSample", [x[..., :0], grid], [reals([[0, 0, 0, 0]])])
    large = ints([[2**62 + 1, 5]])
    check("GridSample", [large, reals([[-0.9], [7]])], [ints([[2**62 + 1, 0]])], mode="nearest")


@pytest.mark.parametrize("align", [0, 1])
def test_affine_grid(align):
    check("AffineGrid", [floats(2, 2, 3), ints(2, 1, 3, 300)], align_corners=align)
    check("AffineGrid", [floats(2, 3, 4), ints(2, 1, 2, 3, 4)], align_corners=align)


ROIS = reals([0, 0, 8, 6], [1.3, 2.2, 5.1, 4.9], [-7, -5, 4, 30], [3, 3, 3, 3], [40, 1, 50, 4])
SAMPLES = ints(0, 1, 1, 0, 1)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 1, 3])
def test_roi_align(mode, ratio):
    options = {"mode": mode, "sampling_ratio": ratio, "output_height": 3, "output_width": 2}
    inputs = [IMAGE, ROIS, SAMPLES]
    check("RoiAlign", inputs, opset=16, spatial_scale=0.7, **options)
    check("RoiAlign", inputs, opset=16, **options, **coordinates("output_half_pixel"))
    check("RoiAlign", inputs, opset=10, **options, expected=legacy_roi_align(inputs, options))


def legacy_roi_align(inputs, options):
    """Opset 10 has no shift by half a pixel."""
    return peer(
        *one_node("RoiAlign", inputs, opset=16, **options, **coordinates("output_half_pixel"))
    )


def test_roi_align_of_enormous_regions():
    rois = reals([-1e15, -1e15, 1e15, 1e15], [nan, 0, 3, 3], [0, -inf, 3, inf], [0, 0, 3e38, 3e38])
    check("RoiAlign", [IMAGE, rois, SAMPLES[:4]], [np.zeros((4, 11, 1, 1), float32)])


@pytest.mark.parametrize("scale", [1.0, 0.3])
def test_max_roi_pool(scale):
    rois = np.column_stack([SAMPLES, ROIS]).astype(float32)
    check("MaxRoiPool", [IMAGE, rois], opset=7, pooled_shape=[3, 4], spatial_scale=scale)


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("limits", [(), (3,), (20, 0.1), (2**62, 0.5, 0.3), (-1, 0.5)])
def test_non_max_suppression(centered, limits):
    limits = [(reals if index else ints)(limit) for index, limit in enumerate(limits)]
    inputs = [np.abs(floats(2, 600, 4)), floats(2, 3, 600).round(1), *limits]
    check("NonMaxSuppression", inputs, center_point_box=centered, opset=11)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_unpool_inverts_max_pool(rank):
    window = {"kernel_shape": [2] * rank, "strides": [2] * rank}
    pooled = peer(*one_node("MaxPool", [floats(2, 3, *[6] * rank)], "yi", **window))
    check("MaxUnpool", pooled, opset=11, **window)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pools(p):
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    check("LpPool", [IMAGE], opset=7, p=p, **window)
    check("LpPool", [IMAGE], opset=18, p=p, ceil_mode=1, dilations=[1, 2], **window)
    check("GlobalLpPool", [IMAGE], opset=7, p=p)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_lp_normalization(p, axis):
    check("LpNormalization", [np.where(IMAGE > 0, IMAGE - 1, 0)], opset=7, p=p, axis=axis)


def test_sums_of_squares_do_not_overflow_float16():
    x = np.array([[[300, 400]]], np.float16)
    check("LpNormalization", [x], [x / 500])
    check("GlobalLpPool", [x], [np.full((1, 1, 1), 500, np.float16)])


@pytest.mark.parametrize("axes", [[0, 2, 3], [-1], [1, 2]])
def test_mean_variance_normalization(axes):
    x = IMAGE.astype(float)
    centered = x - x.mean(tuple(axes), keepdims=True)
    expected = (centered / x.std(tuple(axes), keepdims=True)).astype(float32)
    check("MeanVarianceNormalization", [IMAGE], [expected], axes=axes, opset=9)


@pytest.mark.parametrize("size", [1, 4, 5, 99])
@pytest.mark.parametrize("beta", [0.75, 0.625])
def test_lrn(size, beta):
    x = floats(2, 11, 30, 31)
    windows = (x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(11))
    sums = np.stack([np.square(window).sum(1) for window in windows], 1)
    expected = x / (2 + 3 / size * sums) ** beta
    check("LRN", [x], [expected], size=size, alpha=3.0, beta=beta, bias=2.0)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 2)])
def test_deform_conv(groups, offset_groups):
    x, w = floats(2, 6, 7, 9), floats(12, 6 // groups, 3, 2)
    offsets, mask = (floats(2, per_tap * 6 * offset_groups, 4, 8) for per_tap in (2, 1))
    options = {"group": groups, "offset_group": offset_groups, "strides": [2, 1]}
    options |= {"pads": [1, 0, 1, 1], "dilations": [1, 2]}
    check("DeformConv", [x, w, offsets * 3], **options)
    check("DeformConv", [x, w, offsets, floats(12), mask], constants=[1, 3], **options)


@pytest.mark.parametrize("rank", [1, 3])
def test_deform_conv_with_whole_offsets_is_a_shifted_convolution(rank):
    x, w = floats(1, 2, *[4] * rank), floats(3, 2, *[2] * rank)
    offsets = np.zeros((1, 2**rank * rank, *[3] * rank), float32)
    offsets[:, ::rank] = 1
    shifted = np.concatenate([x[:, :, 1:], np.zeros_like(x[:, :, :1])], 2)
    check("DeformConv", [x, w, offsets], peer(*one_node("Conv", [shifted, w])))


@pytest.mark.parametrize("dtype", [float32, np.int8, np.int64])
def test_col2im(dtype):
    options = {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 2, 0, 1]}
    x, shapes = (floats(2, 18, 12) * 5).round(), [ints(8, 9), ints(3, 2)]
    (expected,) = peer(*one_node("Col2Im", [x, *shapes], **options))
    check("Col2Im", [x.astype(dtype), *shapes], [expected.astype(dtype)], **options)


@pytest.mark.parametrize("dtype", [float32, bool, np.int16, np.int64])
def test_moving_blocks_and_cropping(dtype):
    x = (floats(2, 18, 6, 9) * 2).astype(dtype)
    check("DepthToSpace", [x], standard, blocksize=3, mode="DCR")
    check("DepthToSpace", [x], standard, blocksize=3, mode="CRD")
    check("SpaceToDepth", [x], standard, blocksize=3)
    check("CenterCropPad", [x, ints(4, 9)], standard, axes=[-1, 2])


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("padding", ["pads", "output_shape", "SAME_UPPER", "SAME_LOWER", "VALID"])
def test_conv_transpose(rank, groups, padding):
    options = {
        "pads": {"pads": [1] * rank + [0] * rank, "output_padding": [1] * rank},
        "output_shape": {"output_shape": [10] * rank},
    }.get(padding, {"auto_pad": padding})
    inputs = [floats(2, 4, *[5] * rank), floats(4, 3, *[3] * rank), floats(3 * groups)]
    check("ConvTranspose", inputs, group=groups, strides=[2] * rank, constants=[1], **options)


@pytest.mark.parametrize("kernel", [[3, 3], [2, 5], [7]])
def test_depthwise_convolution_of_long_rows(kernel):
    rank = len(kernel)
    inputs = [floats(2, 3, *[70] * rank), floats(3, 1, *kernel), floats(3)]
    check("Conv", inputs, group=3, pads=[3, 1, 0, 2][: 2 * rank], dilations=[2, 1][:rank])
    check("Conv", inputs[:2], group=3, auto_pad="SAME_LOWER", constants=[1])


# One call of each operator, whose first output has the first input's batch.
CALLS = {
    "AffineGrid": ([floats(2, 2, 3), ints(2, 1, 3, 4)], {}),
    "CenterCropPad": ([IMAGE, ints(4)], {"axes": [3]}),
    "Col2Im": ([floats(2, 8, 6), ints(3, 4), ints(2, 2)], {}),
    "DeformConv": ([IMAGE, floats(3, 11, 1, 2), floats(2, 4, 7, 8)], {}),
    "DepthToSpace": ([floats(2, 8, 3, 4)], {"blocksize": 2}),
    "GlobalLpPool": ([IMAGE], {}),
    "GridSample": ([IMAGE, floats(2, 3, 4, 2)], {}),
    "GroupNormalization": ([IMAGE, floats(11), floats(11)], {"num_groups": 1}),
    "InstanceNormalization": ([IMAGE, floats(11), floats(11)], {}),
    "LRN": ([IMAGE], {"size": 3, "alpha": 1.0}),
    "LpNormalization": ([IMAGE], {}),
    "LpPool": ([IMAGE], {"kernel_shape": [2, 2]}),
    "MaxRoiPool": ([IMAGE, reals([0, 1, 1, 6, 6], [1, 0, 2, 3, 4])], {"pooled_shape": [2, 2]}),
    "MaxUnpool": ([floats(2, 1, 2), ints([[0, 2]], [[4, 5]])], {"kernel_shape": [2]}),
    "MeanVarianceNormalization": ([IMAGE], {}),
    "Resize": ([IMAGE, None, None, ints(5)], {"axes": [3], "mode": "linear"}),
    "RoiAlign": ([IMAGE, ROIS[:2], SAMPLES[:2]], {"mode": "max"}),
    "SpaceToDepth": ([floats(2, 3, 2, 4)], {"blocksize": 2}),
    "TopK": ([IMAGE, ints(2)], {}),
}


def run_call(op_type, inputs, **changes):
    model, feed = one_node(op_type, inputs, **{**CALLS.get(op_type, ([], {}))[1], **changes})
    return run_here(model, [feed], {"threads": 1})[0]


@pytest.mark.parametrize("op_type", CALLS)
@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_other_float_types_agree_with_float32(op_type, dtype):
    def cast(arrays, source, target):
        return [a.astype(target) if a is not None and a.dtype == source else a for a in arrays]

    inputs, attributes = CALLS[op_type]
    inputs = cast(inputs, float32, dtype)
    expected = cast(run_call(op_type, cast(inputs, dtype, float32)), float32, dtype)
    tolerance = max(TOLERANCES["float32"], 2 * TOLERANCES[np.dtype(dtype).name])
    check(op_type, inputs, expected, tolerance, **attributes)


@pytest.mark.parametrize("op_type", CALLS)
def test_empty_batch(op_type):
    inputs = CALLS[op_type][0]
    (whole,) = run_call(op_type, inputs)
    if op_type == "AffineGrid":
        inputs = [inputs[0], ints(0, 1, 3, 4)]
    if op_type != "Col2Im":
        inputs = [a[:0] if a is not None and len(a) == 2 else a for a in inputs]
    (empty,) = run_call(op_type, [inputs[0][:0], *inputs[1:]])
    assert empty.shape == (0, *whole.shape[1:])


def test_no_boxes():
    inputs = [floats(1, 0, 4), floats(1, 2, 0), ints(5)]
    check("NonMaxSuppression", inputs, [np.zeros((0, 3), np.int64)])


BOXES = [floats(1, 3, 4), floats(1, 1, 3), ints(1)]
REFUSALS = [
    ("AffineGrid", {1: ints(2, 1, 3)}, {}, "size has 3 entries; expected 4 or 5"),
    ("AffineGrid", {1: ints(3, 1, 3, 4)}, {}, r"theta is f32\[2, 2, 3\]; expected f32\[3, 2, 3\]"),
    ("CenterCropPad", {1: ints(-1)}, {}, "expected 0 or more"),
    ("CenterCropPad", {}, {"axes": [1, 2]}, "shape has 1 entries; expected 2"),
    ("Col2Im", {1: ints(3, 5)}, {}, "a multiple of 4 rows of 8 blocks"),
    ("Col2Im", {2: ints(0, 2)}, {}, "the window has the size 0"),
    ("Col2Im", {1: ints(2**62, 2**62)}, {}, "large"),
    ("DeformConv", {2: floats(2, 4, 7, 9)}, {}, r"offset is .*expected f32\[2, 4, 7, 8\]"),
    ("DeformConv", {}, {"offset_group": 2}, "11 channels do not divide into 2"),
    ("DeformConv", {}, {"offset_group": 0}, "'offset_group' is 0"),
    ("DepthToSpace", {}, {"blocksize": 3}, "expected a multiple of 9"),
    ("DepthToSpace", {}, {"blocksize": 0}, "'blocksize' is 0"),
    ("GridSample", {1: floats(2, 3, 4, 3)}, {}, r"expected f32\[2, 3, 4, 2\]"),
    ("GridSample", {}, {"padding_mode": "wrap"}, "expected zeros, border or reflection"),
    ("GroupNormalization", {}, {"num_groups": 2}, "11 channels do not divide into 2"),
    ("GroupNormalization", {}, {"num_groups": 0}, "'num_groups' is 0"),
    ("InstanceNormalization", {2: floats(3)}, {}, r"the bias is f32\[3\]; expected f32\[11\]"),
    ("LRN", {}, {"size": 0}, "'size' is 0"),
    ("LpNormalization", {}, {"axis": 4}, "axis 4 is out of range"),
    ("LpPool", {}, {"p": 0}, "'p' is 0"),
    ("MaxRoiPool", {1: reals([nan, 0, 0, 1, 1])}, {}, "batch index nan; expected 0 to 1"),
    ("MaxRoiPool", {}, {"pooled_shape": [2]}, "two sizes"),
    ("MaxUnpool", {1: ints([[0, 6]], [[4, 5]])}, {}, "index 6 is out of range; expected 0 to 5"),
    ("MaxUnpool", {1: ints([[0, -1]], [[4, 5]])}, {}, "index -1 is out of range"),
    ("NonMaxSuppression", dict(enumerate([*BOXES, reals(2)])), {}, "iou_threshold is 2"),
    ("NonMaxSuppression", {0: BOXES[0], 1: floats(1, 1, 4)}, {}, "scores is"),
    ("Resize", {2: reals(2)}, {}, "both scales and sizes"),
    ("Resize", {3: None}, {}, "neither scales nor sizes"),
    ("Resize", {2: reals(0), 3: None}, {}, "expected more than 0"),
    ("Resize", {2: reals(nan), 3: None}, {}, "scales has the entry nan"),
    ("Resize", {2: reals(1e13), 3: None}, {}, "too large"),
    ("Resize", {3: ints(5, 5)}, {}, "sizes has 2 entries; expected 1"),
    ("Resize", {0: IMAGE[..., :0]}, {}, "an axis that is empty"),
    ("Resize", {}, {"axes": [3, -1]}, "listed twice"),
    ("Resize", {}, {"mode": "area"}, "expected nearest, linear or cubic"),
    ("RoiAlign", {2: ints(0, 2)}, {}, "region 1 has the batch index 2; expected 0 to 1"),
    ("RoiAlign", {}, {"sampling_ratio": -1}, "'sampling_ratio' is -1"),
    ("TopK", {1: ints(10)}, {}, "k is 10"),
    ("TopK", {1: ints(-1)}, {}, "k is -1"),
]


@pytest.mark.parametrize(("op_type", "replaced", "attributes", "message"), REFUSALS)
def test_refusals(op_type, replaced, attributes, message):
    inputs = dict(enumerate(CALLS.get(op_type, [[]])[0])) | replaced
    with pytest.raises(tenon.Error, match=message):
        run_call(op_type, list(inputs.values()), **attributes)
