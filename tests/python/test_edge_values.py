"""Operators alone, in each opset and each type that their schemas allow, on edge values.

A result must be that of ONNX's reference code or that of ONNX Runtime, since each has gaps. For f16
and bf16 they compute in f32.
"""

import re
import warnings
import zlib
from functools import cache

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto, defs, helper
from onnx.reference import ReferenceEvaluator

import tenon
from edge_cases import REFUSALS, ROWS, SETTLED
from engines import run_here
from measure import peer_session
from single_node import one_node

NAMES = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"]
NAMES += [f"{sign}INT{bits}" for sign in ("", "U") for bits in (64, 32, 16, 8)]
TYPES = {
    f"tensor({name.lower()})": helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    for name in NAMES
}
HALVES = {np.dtype(np.float16): 4e-3, np.dtype(bfloat16): 3e-2}
TOLERANCES = {**HALVES, np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-7}
VARIANTS = ["plain", "scalar", "no_n", "no_k", "infinite", "nan", "extreme"]


class Draw:
    """Makes inputs of one type for one variant, and notes whether the variant changed any."""

    def __init__(self, dtype, variant, seed):
        self.dtype, self.variant, self.varied = dtype, variant, variant == "plain"
        self.rng = np.random.default_rng(seed)

    def is_variant(self, variant):
        self.varied |= self.variant == variant
        return self.variant == variant

    def size(self, size):
        return 0 if self.is_variant(f"no_{size}") else {"n": 3, "k": 4}.get(size, size)

    def shape(self, sizes):
        if not sizes and self.is_variant("scalar"):
            return []
        return [self.size(size) for size in sizes or ("n", 7)]

    def of(self, value):
        return np.array(value).astype(self.dtype)

    def specials(self):
        if self.dtype in TOLERANCES:
            infinite = [np.inf, -np.inf, -0.0] * self.is_variant("infinite")
            return infinite + [np.nan] * self.is_variant("nan")
        if self.dtype == bool or not self.is_variant("extreme"):
            return []
        low, high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return [low, high, high - 1, (high >> 10) + 2]

    def __call__(self, *sizes):
        shape = self.shape(sizes)
        whole = self.rng.integers(0 if self.dtype.kind in "ub" else -5, 6, shape)
        if self.dtype in TOLERANCES:
            values = self.of(whole / 2 + self.rng.integers(2, size=shape) / 8)
        else:
            values = self.of(whole % 2 if self.dtype == bool else whole)
        places = self.rng.permutation(values.size)
        for place, special in zip(places, self.specials(), strict=False):
            values.flat[place] = special
        return values

    def positive(self, dtype=None, *sizes):
        return np.array(self.rng.integers(1, 5, self.shape(sizes))).astype(dtype or self.dtype)

    def indices(self, limit, *sizes):
        return self.rng.integers(-limit, limit, self.shape(sizes))


@cache
def versions(op_type):
    """The opsets in which an operator changed, and the oldest in which Tenon has it."""
    found = {s.since_version for s in schemas() if s.name == op_type and not s.deprecated}
    return sorted({max(version, 7) for version in found})


@cache
def schemas():
    return [schema for schema in defs.get_all_schemas_with_history() if not schema.domain]


def forms(row):
    """The newest opset has all types. Older ones have one, and any that the newest has lost."""
    first = max(row.opsets[0], versions(row.op_type)[0])
    seen = set()
    for opset in sorted({first, *(v for v in versions(row.op_type) if v in row.opsets)})[::-1]:
        allowed = defs.get_schema(row.op_type, opset).inputs[row.typed].types
        dtypes = [dtype for name, dtype in TYPES.items() if name in allowed]
        yield from ((opset, d) for d in dtypes if d == dtypes[0] or d not in seen)
        seen.update(dtypes)


def by_reference(model, feed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(onnx.load_from_string(model)).run(None, feed)


def by_peer(model, feed):
    return peer_session(model, threads=1).run(None, feed)


def assert_same(actual, expected, dtype):
    for result, given in zip(actual, expected, strict=True):
        reference = np.asarray(given)
        if dtype in HALVES and result.dtype == dtype and reference.dtype == np.float32:
            with np.errstate(over="ignore"):
                reference = reference.astype(dtype)
        assert (result.dtype, result.shape) == (reference.dtype, reference.shape)
        tolerance = TOLERANCES.get(result.dtype)
        if tolerance is None:
            assert np.array_equal(result, reference), (result, reference)
        else:
            a, b = result.astype(np.float64), reference.astype(np.float64)
            assert np.allclose(a, b, tolerance, tolerance, equal_nan=True), (a, b)


def check(row, opset, dtype, inputs):
    def build(arrays):
        outputs = [f"y{index}" for index in range(row.outputs)]
        return one_node(row.op_type, arrays, outputs, opset=opset, **row.attributes)

    model, feed = build(inputs)
    transposed = {name: np.asarray(x, order="F") for name, x in feed.items()}
    actual, again = run_here(model, [feed, transposed], {"threads": 1})
    assert_same(again, actual, dtype)
    if dtype in HALVES:
        model, feed = build([x if x is None or x.dtype != dtype else x.astype("f") for x in inputs])
    failures = []
    for oracle in (by_reference, by_peer):
        try:
            return assert_same(actual, oracle(model, feed), dtype)
        except Exception as failure:  # An oracle raises whatever it likes for what it lacks.
            failures.append(f"{oracle.__name__}: {failure!r}")
    raise AssertionError("\n".join(failures))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op_type)
def test_results(row):
    failures = []
    for opset, dtype in forms(row):
        for variant in VARIANTS:
            draw = Draw(dtype, variant, zlib.crc32(row.op_type.encode()))
            inputs = [x if x is None else np.asarray(x, order="C") for x in row.inputs(draw)]
            case = f"opset {opset}, {dtype}, {variant}"
            try:
                if draw.varied and not (row.without and re.search(row.without, case)):
                    check(row, opset, dtype, inputs)
            except (AssertionError, tenon.Error) as failure:
                failures.append(f"{case}: {failure}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "expected"), SETTLED)
def test_settled(op_type, inputs, attributes, expected):
    model, feed = one_node(op_type, inputs, opset=27, **attributes)
    (actual,) = run_here(model, [feed], {"threads": 1})
    assert_same(actual, [expected], expected.dtype)


@pytest.mark.parametrize(("op_type", "inputs", "attributes", "message"), REFUSALS)
def test_refusals(op_type, inputs, attributes, message):
    model, feed = one_node(op_type, inputs, opset=27, **attributes)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model, threads=1).run(feed)
