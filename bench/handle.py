"""The operator handle of the C library through ctypes, on PyTorch's tensors."""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from functools import cache, partial

import torch

from programs import build

LIBRARY = "libtenon.dylib" if sys.platform == "darwin" else "libtenon.so"
MAX_RANK = 8
DEVICES = {"cpu": 1, "cuda": 2}
DTYPES = {
    torch.float32: 1,
    torch.int8: 3,
    torch.int32: 6,
    torch.int64: 7,
    torch.float16: 10,
    torch.float64: 11,
}
ONNX_OPERATORS = {"Conv", "ConvTranspose", "MatMul", "MaxPool", "AveragePool"}

Value = int | float | str | Sequence[int]


class Device(ctypes.Structure):
    _fields_ = (("type", c_int32), ("index", c_int32))


class Descriptor(ctypes.Structure):
    _fields_ = (
        ("device", Device),
        ("stream", c_void_p),
        ("dtype", c_int),
        ("rank", c_int32),
        ("data", c_void_p),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
    )


class AttributeValue(ctypes.Union):
    _fields_ = (("f", ctypes.c_float), ("i", c_int64), ("s", c_char_p), ("ints", POINTER(c_int64)))


class Attribute(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_int), ("count", c_size_t), ("value", AttributeValue))


class HandleOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_size_t),
        ("precision", c_int),
        ("naive", c_bool),
        ("tune", c_bool),
        ("tuning_cache", c_char_p),
    )


class OperatorInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("domain", c_char_p),
        ("op_type", c_char_p),
        ("opset", c_int64),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("output_count", c_size_t),
    )


class Operands(ctypes.Structure):
    _fields_ = (
        ("inputs", POINTER(Descriptor)),
        ("input_count", c_size_t),
        ("outputs", POINTER(Descriptor)),
    )


class AlgorithmInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("workspace_size", c_size_t),
        ("reproducible", c_bool),
        ("naive", c_bool),
    )


@cache
def library() -> ctypes.CDLL:
    """The one that TENON_LIBRARY names, or else a new build for the CPU."""
    path = os.environ.get("TENON_LIBRARY") or build("tenon_shared").parent / "tenon" / LIBRARY
    loaded = ctypes.CDLL(str(path))
    loaded.tn_last_error.restype = c_char_p
    return loaded


def call(name: str, *arguments: object) -> None:
    if getattr(library(), name)(*arguments) != 0:
        raise RuntimeError(library().tn_last_error().decode())


def describe(tensor: torch.Tensor | None) -> Descriptor:
    if tensor is None:
        return Descriptor()
    dtype, shape = DTYPES[tensor.dtype], tuple(tensor.shape)
    device = Device(DEVICES[tensor.device.type], 0)
    return Descriptor(device, None, dtype, len(shape), tensor.data_ptr(), shape, tensor.stride())


def attribute(name: str, value: Value) -> Attribute:
    if isinstance(value, float):
        return Attribute(name.encode(), 1, 0, AttributeValue(f=value))
    if isinstance(value, int):
        return Attribute(name.encode(), 2, 0, AttributeValue(i=value))
    if isinstance(value, str):
        return Attribute(name.encode(), 3, 0, AttributeValue(s=value.encode()))
    ints = (c_int64 * len(value))(*value)
    return Attribute(name.encode(), 7, len(value), AttributeValue(ints=ints))


class Handle:
    def __init__(self, threads: int, naive: bool = False, device: str = "cpu") -> None:
        self.device = device
        context = c_void_p()
        if device != "cpu":
            call("tn_context_create", Device(DEVICES[device], 0), None, byref(context))
        self.pointer = c_void_p()
        options = HandleOptions(ctypes.sizeof(HandleOptions), threads, naive=naive)
        call("tn_handle_create", context, byref(options), byref(self.pointer))
        library().tn_context_release(context)
        weakref.finalize(self, library().tn_handle_release, self.pointer)

    def relayout(self, destination: torch.Tensor, source: torch.Tensor) -> Callable[[], None]:
        """A function that copies one tensor to the other, for as long as all three live."""
        operands = byref(describe(destination)), byref(describe(source))
        return partial(call, "tn_handle_relayout", self.pointer, *operands)


class Operator:
    """One operator, bound to its inputs, to an output in the deduced layout and to a workspace."""

    def __init__(
        self,
        handle: Handle,
        op_type: str,
        inputs: Sequence[torch.Tensor | None],
        attributes: dict[str, Value],
    ) -> None:
        listed = (Attribute * len(attributes))(*map(attribute, attributes, attributes.values()))
        domain = b"" if op_type in ONNX_OPERATORS else b"tenon"
        size = ctypes.sizeof(OperatorInfo)
        info = OperatorInfo(size, domain, op_type.encode(), 0, listed, len(listed))
        op = c_void_p()
        call("tn_operator_create", handle.pointer, byref(info), byref(op))
        weakref.finalize(self, library().tn_operator_release, op)

        self.inputs = inputs
        descriptors = (Descriptor * len(inputs))(*map(describe, inputs))
        output = Descriptor()
        call("tn_operator_deduce", op, descriptors, c_size_t(len(inputs)), byref(output))
        dtype = next(dtype for dtype, number in DTYPES.items() if number == output.dtype)
        shape, strides = output.shape[: output.rank], output.strides[: output.rank]
        self.output = torch.empty_strided(shape, strides, dtype=dtype, device=handle.device)
        output.data = self.output.data_ptr()

        operands = byref(Operands(descriptors, len(inputs), ctypes.pointer(output)))
        self.algorithm = AlgorithmInfo()
        call("tn_operator_choice", op, operands, byref(self.algorithm))
        self.workspace = self.output.new_empty(self.algorithm.workspace_size, dtype=torch.uint8)
        room = c_void_p(self.workspace.data_ptr()), c_size_t(len(self.workspace))
        self.arguments = (op, operands, *room)

    def __call__(self) -> torch.Tensor:
        call("tn_operator_execute", *self.arguments)
        return self.output
