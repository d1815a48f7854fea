"""ONNX's own node tests, as tests/python runs them on the CPU."""

import pytest

import engines
from test_onnx_nodes import test_node, test_the_pinned_suite_is_installed

__all__ = ["test_node", "test_the_pinned_suite_is_installed"]


class GpuEngine:
    def run(self, source, feeds, **options):
        return engines.run_here(source, feeds, {"device": "cuda", "threads": 1, **options})


@pytest.fixture
def engine():
    return GpuEngine()
