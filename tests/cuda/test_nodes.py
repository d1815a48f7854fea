"""ONNX's own node tests, as tests/python runs them on the CPU."""

import pytest

from engines import run_here
from test_onnx_nodes import test_node, test_the_pinned_suite_is_installed

__all__ = ["test_node", "test_the_pinned_suite_is_installed"]


class GpuEngine:
    def run_each(self, jobs):
        on_gpu = {"device": "cuda", "threads": 1}
        return [run_here(source, feeds, on_gpu | options) for source, feeds, options in jobs]


@pytest.fixture
def engines():
    return {"cuda": GpuEngine()}
