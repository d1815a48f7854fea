"""The reference algorithms beside PyTorch in float64, with autograd for the gradients."""

import random

import pytest
import torch
from torch.nn import functional

from handle import Handle, Operator

ACTIVATIONS = {
    "identity": lambda v: v,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "hswish": functional.hardswish,
}


@pytest.fixture(scope="module")
def reference():
    handle = Handle(threads=1, naive=True)

    def run(op_type, inputs, attributes):
        operator = Operator(handle, op_type, inputs, attributes)
        assert operator.algorithm.naive
        return operator()

    return run


@pytest.fixture(params=range(24))
def rng(request):
    torch.manual_seed(request.param)
    return random.Random(request.param)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def shape_of(tensor):
    return torch.tensor(tensor.shape)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-12, atol=1e-12)


class Convolution:
    """A random geometry whose output cuts into `tiles`, and PyTorch's convolution with it."""

    def __init__(self, rng, tiles):
        def draw(low, high, count):
            return [rng.randint(low, high) for _ in range(count)]

        rank = len(tiles)
        self.group, self.depth, self.filters, self.batch = draw(1, 3, 4)
        self.kernel, self.strides = draw(1, 3, rank), draw(1, 3, rank)
        self.dilations, self.pads = draw(1, 2, rank), draw(0, 2, 2 * rank)
        self.flip = rng.randint(0, 1)
        sizes = [
            (count * rng.randint(5, 6) - 1) * stride
            + (kernel - 1) * dilation
            + rng.randint(1, stride)
            - sum(self.pads[axis::rank])
            for axis, (count, stride, kernel, dilation) in enumerate(
                zip(tiles, self.strides, self.kernel, self.dilations, strict=True)
            )
        ]
        self.x = normal(self.batch, self.group * self.depth, *sizes)
        self.filter_shape = (self.group * self.filters, self.depth, *self.kernel)
        names = ["group", "strides", "dilations", "pads", "flip"]
        self.attributes = {name: getattr(self, name) for name in names}

    def __call__(self, x, w):
        rank = len(self.kernel)
        pads = [pad for axis in reversed(range(rank)) for pad in self.pads[axis::rank]]
        w = w.flip(list(range(2, 2 + rank))) if self.flip else w
        convolve = getattr(functional, f"conv{rank}d")
        return convolve(
            functional.pad(x, pads), w, None, self.strides, 0, self.dilations, self.group
        )


def per_channel(bias, like):
    return bias.reshape(-1, *[1] * (like.dim() - 2)) if bias.dim() == 1 else bias


def check_gradients(reference, prefix, conv, w, y):
    dy = torch.randn_like(y)
    dx, dw = torch.autograd.grad(y, [conv.x, w], dy)
    data = reference(f"{prefix}BackwardData", [w, dy, shape_of(dx)], conv.attributes)
    assert_close(data, dx)
    filters = reference(f"{prefix}BackwardFilter", [conv.x, dy, shape_of(dw)], conv.attributes)
    assert_close(filters, dw)


def check_epilogue(reference, rng, op_type, conv, w, y):
    name = rng.choice(list(ACTIVATIONS))
    bias, z = normal(*rng.choice([y.shape, y.shape[1:2]])), normal(*y.shape)
    actual = reference(op_type, [conv.x, w, bias, z], {**conv.attributes, "activation": name})
    assert_close(actual, ACTIVATIONS[name](y + per_channel(bias, y) + z))


@pytest.mark.parametrize("rank", [2, 3])
def test_conv_bias_and_gradients(reference, rng, rank):
    conv = Convolution(rng, [1] * rank)
    w = normal(*conv.filter_shape)
    y = conv(conv.x, w)
    check_epilogue(reference, rng, "ConvBias", conv, w, y)
    check_gradients(reference, "Conv", conv, w, y)


def test_int8_conv_bias(reference, rng):
    conv = Convolution(rng, [1] * rng.randint(2, 3))
    x, w = (torch.randint(-128, 128, shape) for shape in (conv.x.shape, conv.filter_shape))
    sums = conv(x.double(), w.double())
    z = torch.randint(-128, 128, sums.shape, dtype=torch.int8)
    bias = torch.randint(-9999, 9999, sums.shape[1:2], dtype=torch.int32)
    name = rng.choice(list(ACTIVATIONS))
    scales = {"x_scale": 3 / 256, "w_scale": 1 / 128, "z_scale": 5 / 256, "y_scale": 1 / 32}
    v = (sums + per_channel(bias, sums)) * scales["x_scale"] * scales["w_scale"]
    v = ACTIVATIONS[name](v + z.double() * scales["z_scale"])
    attributes = {**conv.attributes, **scales, "activation": name}
    actual = reference("ConvBias", [x.char(), w.char(), bias, z], attributes)
    assert torch.equal(actual, (v / scales["y_scale"]).round().clamp(-128, 127).char())


def test_batch_conv_bias(reference, rng):
    conv = Convolution(rng, [1, 1])
    w = normal(conv.batch, *conv.filter_shape)
    y = torch.cat([conv(sample[None], own) for sample, own in zip(conv.x, w, strict=True)])
    check_epilogue(reference, rng, "BatchConvBias", conv, w, y)


def test_local_share_and_gradients(reference, rng):
    rows, columns = rng.randint(1, 3), rng.randint(1, 3)
    conv = Convolution(rng, [rows, columns])
    w = normal(conv.group, rows, columns, conv.depth, *conv.kernel, conv.filters)

    def tile(row, column):
        own = w[:, row, column].movedim(-1, 1).reshape(conv.filter_shape)
        return conv(conv.x, own).chunk(rows, 2)[row].chunk(columns, 3)[column]

    y = torch.cat([torch.cat([tile(r, c) for c in range(columns)], 3) for r in range(rows)], 2)
    assert_close(reference("LocalShare", [conv.x, w], conv.attributes), y)
    check_gradients(reference, "LocalShare", conv, w, y)


def test_conv_transpose(reference, rng):
    rank = rng.randint(1, 3)
    conv = Convolution(rng, [1] * rank)
    w, bias = normal(*conv.filter_shape), normal(conv.x.shape[1])
    y, pads = conv(conv.x, w), conv.pads[:rank]
    extra = [rng.randrange(stride) for stride in conv.strides]
    transpose = getattr(functional, f"conv_transpose{rank}d")
    expected = transpose(y, w, bias, conv.strides, pads, extra, conv.group, conv.dilations)
    attributes = {**conv.attributes, "pads": pads * 2, "output_padding": extra}
    del attributes["flip"]
    assert_close(reference("ConvTranspose", [y, w, bias], attributes), expected)


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_pooling_and_gradient(reference, rng, op_type):
    rank = rng.randint(2, 3)
    kernel, strides = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(2))
    pads, ceil_mode = [rng.randint(0, size // 2) for size in kernel], rng.random() < 0.5
    # Whole numbers, so that maxima are often tied.
    x = normal(2, 3, *(rng.randint(5, 8) for _ in range(rank))).detach().round().requires_grad_()
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads * 2}
    attributes["ceil_mode"] = ceil_mode
    if op_type == "MaxPool":
        dilations = attributes["dilations"] = [rng.randint(1, 2) for _ in range(rank)]
        y = getattr(functional, f"max_pool{rank}d")(x, kernel, strides, pads, dilations, ceil_mode)
    else:
        with_pads = attributes["count_include_pad"] = rng.random() < 0.5
        y = getattr(functional, f"avg_pool{rank}d")(x, kernel, strides, pads, ceil_mode, with_pads)
    dy = torch.randn_like(y)
    assert_close(reference(op_type, [x], attributes), y)
    actual = reference(f"{op_type}Backward", [x, dy], attributes)
    assert_close(actual, torch.autograd.grad(y, x, dy)[0])
