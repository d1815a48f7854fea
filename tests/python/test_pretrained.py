"""Real models, at several input shapes on one loaded model, against ONNX Runtime."""

from functools import cache

import pytest

import export
import models
from peer import assert_matches, reference_runs

INPUTS = {
    "resnet50": lambda: [models.images(batch) for batch in (1, 3, 2, 1)],
    "minilm": lambda: [
        models.tokens(batch, length)
        for batch, length in [(1, 16), (1, 1), (3, 37), (8, 128), (1, 512), (2, 5), (1, 16)]
    ],
}


@cache
def prepared(name):
    path = export.model_file(name)
    return path, *reference_runs(path, INPUTS[name]())


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", INPUTS)
def test_matches_onnx_runtime(engine, name, threads):
    path, feeds, expected = prepared(name)
    assert_matches(engine.run(path, feeds, threads=threads), expected)
