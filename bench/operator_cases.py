"""The operators that operators.py times, each with the ways in which PyTorch can compute it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from handle import Value

Peer = Callable[[], Tensor]


@dataclass(frozen=True)
class Problem:
    inputs: Sequence[Tensor]
    peers: Sequence[Peer]  # the fastest of them is what Tenon is compared with
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class Layer:
    """A square or cubic convolution or pooling, padded by half its kernel."""

    batch: int
    channels: int
    size: int
    filters: int
    kernel: int = 3
    stride: int = 1
    groups: int = 1
    rank: int = 2

    def __str__(self) -> str:
        sizes = "x".join(map(str, self.shape(self.channels, self.size)))
        groups = f" g{self.groups}" if self.groups > 1 else ""
        return f"{sizes}>{self.filters} k{self.kernel} s{self.stride}{groups}"

    @property
    def pad(self) -> int:
        return (self.kernel - 1) // 2

    @property
    def filter_shape(self) -> list[int]:
        return [self.filters, self.channels // self.groups, *[self.kernel] * self.rank]

    def shape(self, channels: int, size: int) -> list[int]:
        return [self.batch, channels, *[size] * self.rank]

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """Random x, w and y, all channels-last."""
        outputs = (self.size + 2 * self.pad - self.kernel) // self.stride + 1
        x, w = self.shape(self.channels, self.size), self.filter_shape
        return channels_last(x), channels_last(w), channels_last(self.shape(self.filters, outputs))

    def attributes(self, **more: Value) -> dict[str, Value]:
        return {"strides": [self.stride] * self.rank, "pads": [self.pad] * 2 * self.rank, **more}

    def arguments(self, pad: int | None = None) -> tuple[object, ...]:
        """Those of ATen's convolutions, from the strides to the groups."""
        numbers = self.stride, self.pad if pad is None else pad, 1
        return *([number] * self.rank for number in numbers), False, [0] * self.rank, self.groups


def channels_last(shape: Sequence[int]) -> Tensor:
    return torch.randn(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def shape_of(tensor: Tensor) -> Tensor:
    return torch.tensor(tensor.shape, device="cpu")


def in_both_layouts(function: Callable[..., Tensor], *tensors: Tensor) -> list[Peer]:
    contiguous = (tensor.contiguous() for tensor in tensors)
    return [partial(function, *tensors), partial(function, *contiguous)]


def gradient(dy: Tensor, x: Tensor, w: Tensor, arguments: Sequence[object], which: int) -> Tensor:
    wanted = [which == 0, which == 1, False]
    result: Tensor = torch.ops.aten.convolution_backward(dy, x, w, None, *arguments, wanted)[which]
    return result


def conv(layer: Layer, relu: bool = False) -> Problem:
    x, w, _ = layer.tensors()
    bias = torch.randn(layer.filters)
    convolve = functional.conv2d if layer.rank == 2 else functional.conv3d

    def peer(x: Tensor, w: Tensor) -> Tensor:
        y = convolve(x, w, bias, layer.stride, layer.pad, 1, layer.groups)
        return y.relu_() if relu else y

    attributes = layer.attributes(group=layer.groups, **({"activation": "relu"} if relu else {}))
    return Problem([x, w, bias], in_both_layouts(peer, x, w), attributes)


def conv_int8(layer: Layer) -> Problem:
    """PyTorch's filter is packed beforehand. Its x has 7 bits, or its sums could saturate."""
    x, w, _ = layer.tensors()
    x, w = x.mul(40).abs().clamp(0, 127).char(), w.mul(40).clamp(-127, 127).char()
    scale = 4096.0
    onednn, window = torch.ops.onednn, (*layer.arguments()[:3], layer.groups)
    ones, zeros = torch.ones(layer.filters), torch.zeros(layer.filters, dtype=torch.int64)
    packed = onednn.qconv_prepack(w.contiguous(), ones, 1.0, 0, *window, x.shape)
    operands = x.byte(), 1.0, 0, packed, ones, zeros, None, *window, scale, 0, None, "relu", [], ""
    attributes = layer.attributes(group=layer.groups, activation="relu", y_scale=scale)
    return Problem([x, w], [partial(onednn.qconv_pointwise, *operands)], attributes)


def conv_gradient(layer: Layer, which: int) -> Problem:
    x, w, dy = layer.tensors()
    inputs = [x, dy, shape_of(w)] if which else [w, dy, shape_of(x)]
    peer = partial(gradient, arguments=layer.arguments(), which=which)
    return Problem(inputs, in_both_layouts(peer, dy, x, w), layer.attributes(group=layer.groups))


def batch_conv(layer: Layer) -> Problem:
    x, _, y = layer.tensors()
    filters = channels_last([layer.batch * layer.filters, *layer.filter_shape[1:]])
    bias = torch.randn(layer.filters)
    biases = bias.repeat(layer.batch)

    def by_sample(x: Tensor, w: Tensor) -> Tensor:
        pairs = zip(x.split(1), w.split(layer.filters), strict=True)
        return torch.cat([functional.conv2d(a, b, bias, layer.stride, layer.pad) for a, b in pairs])

    def by_groups(x: Tensor, w: Tensor) -> Tensor:
        joined = x.reshape(1, -1, layer.size, layer.size)
        result = functional.conv2d(joined, w, biases, layer.stride, layer.pad, 1, layer.batch)
        return result.view(y.shape)

    peers = [*in_both_layouts(by_sample, x, filters), *in_both_layouts(by_groups, x, filters)]
    return Problem([x, filters.unflatten(0, (layer.batch, -1)), bias], peers, layer.attributes())


def local_share(layer: Layer, tiles: int, which: int | None = None) -> Problem:
    """With strides of 1. PyTorch convolves tile by tile, or all the tiles as groups."""
    x, _, dy = layer.tensors()
    filters = channels_last([tiles * tiles * layer.filters, *layer.filter_shape[1:]])
    side, pad = layer.size // tiles, layer.pad
    span = side + 2 * pad
    by_tile = layer.arguments(pad=0)
    grouped = (*by_tile[:-1], tiles * tiles)

    def cut(image: Tensor, length: int) -> list[Tensor]:
        corners = itertools.product(range(0, layer.size, side), repeat=2)
        return [image[:, :, top : top + length, left : left + length] for top, left in corners]

    def convolve(arguments: Sequence[object], dy: Tensor, x: Tensor, w: Tensor) -> Tensor:
        if which is not None:
            return gradient(dy, x, w, arguments, which)
        y: Tensor = torch.ops.aten.convolution(x, w, None, *arguments)
        return y

    def as_local(w: Tensor) -> Tensor:
        return cast(Tensor, w.unflatten(0, (1, tiles, tiles, -1)).movedim(3, -1))

    def peer(as_groups: bool, dy: Tensor, x: Tensor, w: Tensor) -> Tensor:
        padded = functional.pad(x, [pad] * 4)
        patches, parts = cut(padded, span), cut(dy, side)
        if as_groups:
            joined = dy if which is None else torch.cat(parts, 1)
            whole = convolve(grouped, joined, torch.cat(patches, 1), w)
            if which == 1:
                return as_local(whole)
            results = list(whole.chunk(tiles * tiles, 1))
        else:
            results = list(map(partial(convolve, by_tile), parts, patches, w.split(layer.filters)))
        if which == 1:
            return as_local(torch.cat(results))
        if which is None:
            y = torch.empty_like(dy)
            for part, result in zip(cut(y, side), results, strict=True):
                part.copy_(result)
            return y
        padded.zero_()
        for patch, result in zip(patches, results, strict=True):
            patch.add_(result)
        return padded[:, :, pad:-pad, pad:-pad]

    w = as_local(filters).contiguous()
    inputs = {None: [x, w], 0: [w, dy, shape_of(x)], 1: [x, dy, shape_of(w)]}
    ways = (partial(peer, as_groups) for as_groups in (False, True))
    peers = [each for way in ways for each in in_both_layouts(way, dy, x, filters)]
    return Problem(inputs[which], peers, layer.attributes())


def pool(layer: Layer, average: bool, backward: bool) -> Problem:
    """The gradient of a maximum is computed from x, so PyTorch finds its indices too."""
    x, _, dy = layer.tensors()
    window = [layer.kernel] * 2, [layer.stride] * 2, [layer.pad] * 2

    def peer(x: Tensor, dy: Tensor) -> Tensor:
        aten = torch.ops.aten
        result: Tensor
        if not backward:
            result = (
                aten.avg_pool2d(x, *window, False, False)
                if average
                else aten.max_pool2d(x, *window)
            )
        elif average:
            result = aten.avg_pool2d_backward(dy, x, *window, False, False, None)
        else:
            indices = aten.max_pool2d_with_indices(x, *window)[1]
            result = aten.max_pool2d_with_indices_backward(dy, x, *window, [1, 1], False, indices)
        return cast(Tensor, result)

    attributes = layer.attributes(kernel_shape=window[0])
    return Problem([x, dy] if backward else [x], in_both_layouts(peer, x, dy), attributes)


def matmul(*sizes: int) -> Problem:
    *batch, rows, depth, columns = sizes
    a, b = torch.randn(*batch, rows, depth), torch.randn(*batch, depth, columns)
    return Problem([a, b], [partial(torch.matmul, a, form) for form in (b, b.mT.contiguous().mT)])


@dataclass(frozen=True)
class Case:
    op_type: str
    label: str
    make: Callable[[], Problem]


def cases(
    op_type: str, make: Callable[[Layer], Problem], layers: Sequence[Layer], note: str = ""
) -> list[Case]:
    return [Case(op_type, f"{layer}{note}", partial(make, layer)) for layer in layers]


SMALL, LARGE = Layer(1, 16, 16, 16), Layer(8, 64, 56, 64)
DEEP, STRIDED = Layer(8, 256, 14, 256), Layer(8, 64, 56, 128, stride=2)
POINTWISE, STEM = Layer(8, 256, 28, 128, kernel=1), Layer(4, 3, 224, 64, kernel=7, stride=2)
DEPTHWISE, VOLUME = Layer(8, 96, 56, 96, groups=96), Layer(2, 32, 24, 32, rank=3)
LAYERS = [SMALL, LARGE, DEEP, STRIDED, POINTWISE, STEM, DEPTHWISE, VOLUME]
POOLS = [Layer(1, 32, 16, 32, kernel=2, stride=2), Layer(8, 64, 112, 64, stride=2)]
LOCAL = [(Layer(4, 16, 16, 16), 2), (Layer(32, 64, 32, 64), 4)]
LOCAL_OPERATORS = {"LocalShare": None, "LocalShareBackwardData": 0, "LocalShareBackwardFilter": 1}
PRODUCTS = [(64, 64, 64), (1024, 1024, 1024), (8, 1024, 1024), (8, 32, 32, 32), (48, 256, 64, 256)]

CASES = [
    *cases("Conv", conv, [Layer(1, 8, 8, 8, rank=3), *LAYERS]),
    *cases("ConvBias", partial(conv, relu=True), [SMALL, LARGE], " relu"),
    *cases("ConvBias", conv_int8, [SMALL, LARGE], " int8"),
    *cases("BatchConvBias", batch_conv, [Layer(4, 16, 16, 16), Layer(16, 64, 28, 64)]),
    *cases("ConvBackwardData", partial(conv_gradient, which=0), LAYERS),
    *cases("ConvBackwardFilter", partial(conv_gradient, which=1), LAYERS),
    *(
        Case(op_type, f"{layer} {tiles}x{tiles} tiles", partial(local_share, layer, tiles, which))
        for op_type, which in LOCAL_OPERATORS.items()
        for layer, tiles in LOCAL
    ),
    *(Case("MatMul", "x".join(map(str, sizes)), partial(matmul, *sizes)) for sizes in PRODUCTS),
    *cases("MaxPool", partial(pool, average=False, backward=False), POOLS),
    *cases("AveragePool", partial(pool, average=True, backward=False), POOLS),
    *cases("MaxPoolBackward", partial(pool, average=False, backward=True), POOLS),
    *cases("AveragePoolBackward", partial(pool, average=True, backward=True), POOLS),
]
