"""A pytest plugin that saves the small models of the Python suites as seeds for the fuzzers."""

import hashlib
import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import engines
import tenon

MAX_BYTES = 8192
PER_KIND = 3
# ONNX's own tests are no seeds, and the others here need the real Model class.
LEFT_OUT = {"onnx_nodes", "ray", "pickling", "exchange", "model", "state", "overrides", "limits"}

kinds = Counter()


def save(source, feed):
    """All inputs but the first become constants, since made-up axes and sizes seldom fit."""
    if not isinstance(source, bytes) or len(source) > MAX_BYTES:
        return
    model = onnx.load_from_string(source)
    graph = model.graph
    kind = (
        tuple(value.type.tensor_type.elem_type for value in graph.input[:1]),
        frozenset((n.op_type, len(n.input), *(a.name for a in n.attribute)) for n in graph.node),
    )
    kinds[kind] += 1
    arrays = {name: value for name, value in feed.items() if isinstance(value, np.ndarray)}
    for index, value in reversed(list(enumerate(graph.input))):
        if value.name in arrays and index > 0:
            graph.initializer.append(onnx.numpy_helper.from_array(arrays[value.name], value.name))
            del graph.input[index]
        elif value.name in arrays:
            element = value.type.tensor_type.elem_type
            value.type.CopyFrom(
                onnx.helper.make_tensor_type_proto(element, arrays[value.name].shape)
            )
    for seed in [model.SerializeToString(), *[source] * (kinds[kind] == 1)]:
        if kinds[kind] <= PER_KIND and len(seed) <= MAX_BYTES:
            name = hashlib.sha256(seed).hexdigest()[:16]
            Path(os.environ["TENON_SEED_FOLDER"], name).write_bytes(seed)


@pytest.fixture(autouse=True)
def saving(request, monkeypatch):
    if request.path.stem.removeprefix("test_") in LEFT_OUT:
        return
    load, run = tenon.Model, engines.Engine.run

    class SavingModel:
        def __init__(self, source, **options):
            self.source, self.model = source, load(source, **options)

        def __getattr__(self, name):
            return getattr(self.model, name)

        def run(self, feed, *arguments, **options):
            save(self.source, feed)
            return self.model.run(feed, *arguments, **options)

    def saving_run(self, source, feeds, **options):
        save(source, feeds[0])
        return run(self, source, feeds, **options)

    monkeypatch.setattr(tenon, "Model", SavingModel)
    monkeypatch.setattr(engines.Engine, "run", saving_run)
