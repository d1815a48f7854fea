"""The zoo's small models that need no export. bench/zoo.py runs them all."""

import pytest

import zoo
from zoo_tasks import TASKS

SMALL = ["minilm", "minilm-optimized", "minilm-f16", "whisper", "piper", "ocr", "magika"]


@pytest.mark.parametrize("name", SMALL)
def test_matches_onnx_runtime(name):
    assert zoo.perform(TASKS[name], threads=1).faults == []
