"""Tensors pass between Tenon, NumPy and PyTorch with no copy. Their last holder frees them."""

import gc
import io
import itertools
import threading
import weakref

import numpy as np
import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef

import tenon

TYPES = {
    "bool": "bool",
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}

# Views of a 4 x 6 array, written so that both libraries take them.
LAYOUTS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.T,
    "sliced": lambda a: a[1:, 1::2],
    "empty": lambda a: a[:0],
    "rank0": lambda a: a[1, 2, ...],
    "rank8": lambda a: a.reshape(1, 2, 1, 2, 1, 3, 2, 1),
}


def unaligned(array):
    return np.frombuffer(bytearray(1) + array.tobytes(), array.dtype, offset=1)


NUMPY_LAYOUTS = {
    **LAYOUTS,
    "reversed": lambda a: a[::-1, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[0], (3, 6)),
    "unaligned": unaligned,
}


class OldProducer:
    """A library from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def grid(dtype="float32"):
    return np.arange(24).reshape(4, 6).astype(dtype)


def assert_same_memory(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.flags.writeable == expected.flags.writeable
    if expected.size:
        assert actual.ctypes.data == expected.ctypes.data


@pytest.mark.parametrize("layout", NUMPY_LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("read_only", [False, True])
def test_numpy_round_trip(dtype, layout, read_only):
    array = NUMPY_LAYOUTS[layout](grid(TYPES[dtype]))
    if read_only:
        array.flags.writeable = False
    tensor = tenon.from_dlpack(array)
    assert (tensor.dtype, tensor.shape, tensor.device) == (dtype, array.shape, "cpu")
    assert tensor.read_only == (not array.flags.writeable)
    assert_same_memory(np.from_dlpack(tensor), array)
    assert_same_memory(np.asarray(tensor), array)

    copy = np.asarray(tensor.to("cpu"))
    np.testing.assert_array_equal(copy, array, strict=True)
    assert copy.flags.c_contiguous
    assert copy.flags.writeable
    assert not np.shares_memory(copy, array)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "torch_dtype"), [*TYPES.items(), ("bf16", "bfloat16")])
@pytest.mark.parametrize("wrap", [lambda array: array, OldProducer], ids=["versioned", "old"])
def test_torch_round_trip(dtype, torch_dtype, layout, wrap):
    original = LAYOUTS[layout](torch.arange(24).reshape(4, 6).to(getattr(torch, torch_dtype)))
    tensor = tenon.from_dlpack(wrap(original))
    assert (tensor.dtype, tensor.shape) == (dtype, original.shape)
    back = torch.from_dlpack(wrap(tensor))
    torch.testing.assert_close(back, original, rtol=0, atol=0)
    assert back.data_ptr() == original.data_ptr()


def numpy_owner():
    array = grid()
    reference = weakref.ref(array)
    return array, lambda: reference() is None


def torch_owner():
    tensor = torch.ones(4, 6)
    return tensor, StorageWeakRef(tensor.untyped_storage()).expired


@pytest.mark.parametrize("make_owner", [numpy_owner, torch_owner])
@pytest.mark.parametrize(
    "export",
    [
        np.asarray,
        np.from_dlpack,
        torch.from_dlpack,
        tenon.from_dlpack,
        lambda tensor: tensor.view("i32"),
        lambda tensor: tensor.__dlpack__(),
        lambda tensor: tensor.__dlpack__(max_version=(1, 0)),
    ],
    ids=["buffer", "numpy", "torch", "tenon", "view", "unused_old_capsule", "unused_capsule"],
)
def test_the_last_holder_frees(make_owner, export):
    for order in itertools.permutations(range(3)):
        owner, is_freed = make_owner()
        holders = [owner, tenon.from_dlpack(owner)]
        holders.append(export(holders[1]))
        del owner
        for index in order:
            assert not is_freed()
            holders[index] = None
        assert is_freed()


@pytest.mark.parametrize("make_owner", [numpy_owner, torch_owner])
def test_another_thread_can_be_the_last_holder(make_owner):
    owner, is_freed = make_owner()
    # PyTorch calls our deleter without the GIL.
    holders = [torch.from_dlpack(tenon.from_dlpack(owner))]
    del owner
    assert not is_freed()
    thread = threading.Thread(target=holders.clear)
    thread.start()
    thread.join()
    assert is_freed()


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda: np.ones(2, np.complex64), "type"), (lambda: np.ones((1,) * 9), "rank")],
)
@pytest.mark.parametrize("wrap", [lambda array: array, OldProducer], ids=["versioned", "old"])
def test_a_refused_array_is_let_go(make, cause, wrap):
    array = make()
    reference = weakref.ref(array)
    with pytest.raises(tenon.Error, match=cause):
        tenon.from_dlpack(wrap(array))
    del array
    gc.collect()
    assert reference() is None


def test_a_capsule_is_taken_once():
    capsule = grid().__dlpack__()

    class Repeater:
        def __dlpack__(self, **_):
            return capsule

    tenon.from_dlpack(Repeater())
    with pytest.raises(tenon.ExchangeError, match="unused"):
        tenon.from_dlpack(Repeater())


@pytest.mark.parametrize(
    ("max_version", "name"),
    [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((1, 0), "versioned"), ((2, 0), "versioned")],
)
def test_the_consumer_chooses_the_capsule_form(max_version, name):
    assert name in repr(tenon.from_dlpack(grid()).__dlpack__(max_version=max_version))


def test_read_only_memory_is_never_given_as_writable():
    tensor = tenon.from_dlpack(np.frombuffer(bytes(8), np.uint8))
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"12345678").readinto(tensor)
    assert tensor.view("i8").read_only
    assert np.from_dlpack(tensor, copy=True).flags.writeable


@pytest.mark.parametrize(("copy", "shared"), [(None, True), (False, True), (True, False)])
def test_copy_argument(copy, shared):
    array = grid().T
    result = np.from_dlpack(tenon.from_dlpack(array), device="cpu", copy=copy)
    np.testing.assert_array_equal(result, array)
    assert np.shares_memory(result, array) == shared


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"stream": 1}, "stream"),
        ({"dl_device": (2, 0), "copy": False}, "copy"),
        ({"dl_device": (99, 0)}, "99"),
    ],
)
def test_impossible_exports(arguments, cause):
    tensor = tenon.from_dlpack(grid())
    assert tensor.__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError, match=cause):
        tensor.__dlpack__(**arguments)


def test_a_consumer_that_cannot_follow_strides_gets_only_contiguous_memory():
    array = grid()
    assert b"".join([tenon.from_dlpack(array)]) == array.tobytes()
    with pytest.raises(BufferError, match="contiguous"):
        io.BytesIO().write(memoryview(tenon.from_dlpack(array.T)))
    with pytest.raises(TypeError):
        b"".join([tenon.from_dlpack(array.T)])


def test_numpy_gets_only_the_bits_of_bf16():
    tensor = tenon.from_dlpack(torch.tensor([1.0, -2.0], dtype=torch.bfloat16))
    with pytest.raises(tenon.Error, match="no bf16"):
        np.asarray(tensor)
    assert np.asarray(tensor.view("u16")).tolist() == [0x3F80, 0xC000]


@pytest.mark.parametrize("dtype", ["f32", "bool", "float"])
def test_a_view_needs_a_numeric_type_of_equal_width(dtype):
    with pytest.raises(tenon.Error, match=dtype):
        tenon.from_dlpack(grid("uint8")).view(dtype)


def test_description():
    tensor = tenon.from_dlpack(grid().T)
    assert tensor.strides == (1, 6)
    assert repr(tensor) == "tenon.Tensor(dtype='f32', shape=(6, 4), device='cpu')"
    with pytest.raises(tenon.Error, match="abacus"):
        tensor.to("abacus")
    with pytest.raises(TypeError, match="__dlpack__"):
        tenon.from_dlpack([1.0])
