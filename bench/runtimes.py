"""Each runtime that the benchmark compares, as a function from inputs to outputs."""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy.typing as npt

import tenon
from measure import peer_session

Feed = dict[str, npt.NDArray[Any]]
Run = Callable[[Feed], Sequence[Any]]

EXACT, FAST, ORT, OPENVINO, OPENVINO_BF16 = "exact", "fast", "ORT", "OpenVINO", "OV bf16"


def load_tenon(precision: Literal["exact", "fast"], path: Path, threads: int) -> Run:
    model = tenon.Model(path, threads=threads, precision=precision)
    return lambda feed: list(model.run(feed).values())


def load_onnx_runtime(path: Path, threads: int) -> Run:
    return partial(peer_session(path, threads).run, None)


def import_openvino() -> ModuleType:
    # With this module out of reach, importing OpenVINO reports nothing over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module("openvino")


def load_openvino(precision: str, path: Path, threads: int, shapes: Feed | None = None) -> Run:
    """OpenVINO at its best: set for latency, and compiled for fixed shapes where they are given."""
    core = import_openvino().Core()
    model = core.read_model(path)
    if shapes:
        model.reshape({name: list(array.shape) for name, array in shapes.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # it would leave the caller pinned during the others' turns
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True).to_tuple()


def load_all(path: Path, threads: int, feeds: Sequence[Feed]) -> dict[str, Run]:
    shapes = feeds[0] if len(feeds) == 1 else None
    runs = {
        EXACT: load_tenon("exact", path, threads),
        FAST: load_tenon("fast", path, threads),
        ORT: load_onnx_runtime(path, threads),
        OPENVINO: load_openvino("f32", path, threads, shapes),
    }
    if "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        runs[OPENVINO_BF16] = load_openvino("bf16", path, threads, shapes)
    return runs
