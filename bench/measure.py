"""Timing and error, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnxruntime

EXACT_TOLERANCE = 1e-4  # the relative error that `exact` precision promises

QUIET_WINDOW_SECONDS = 0.01
QUIET_LIMIT_SECONDS = 5.0


def peer_session(
    model: Path | bytes, threads: int, settings: Mapping[str, str] | None = None
) -> onnxruntime.InferenceSession:
    """ONNX Runtime at its best: every graph optimization, and its threads left to spin."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    for key, value in (settings or {}).items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def relative_error(actual: npt.ArrayLike, expected: npt.ArrayLike) -> float:
    """The L2 norm of the difference, over that of `expected`."""
    result, reference = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    if result.shape != reference.shape:
        raise ValueError(f"the shape is {result.shape}: expected {reference.shape}")
    return float(np.linalg.norm(result - reference) / np.linalg.norm(reference))


def wait_until_quiet() -> None:
    """Sleeps until no thread of this process is spinning."""
    deadline = time.monotonic() + QUIET_LIMIT_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(QUIET_WINDOW_SECONDS)
        if time.process_time() - used < QUIET_WINDOW_SECONDS / 10:
            return
    raise TimeoutError("a runtime's threads keep spinning, and would disturb the next turn")


def take_turn(call: Callable[[], object], seconds: float) -> list[float]:
    wait_until_quiet()
    call()  # Wakes the threads and refills the caches.
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not samples:
        call()
        samples.append(time.perf_counter() - start)
    return samples


def interleaved(calls: Sequence[Callable[[], object]], rounds: int, seconds: float) -> list[float]:
    """The median seconds of each call. They take turns, so a busy machine slows all alike."""
    samples: list[list[float]] = [[] for _ in calls]
    turns = list(zip(calls, samples, strict=True))
    for _ in range(rounds):
        for call, times in turns:
            times.extend(take_turn(call, seconds))
        turns.reverse()
    return [statistics.median(times) for times in samples]


def print_cells(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_cells(*titles)
    print_cells(*["---"] * len(titles))
