"""The latency of whole models in every runtime, with each result's error."""

import math
import statistics
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import models
import runtimes
import tenon
from measure import EXACT_TOLERANCE, interleaved, relative_error
from runtimes import EXACT, FAST, ORT, Feed, Run

# More lengths than a runtime keeps plans for, in an order that never repeats a neighbour.
CHANGING_LENGTHS = [8 + step * 17 % 48 for step in range(48)]


@dataclass(frozen=True)
class Case:
    model: str
    label: str
    make_inputs: Callable[[], list[dict[str, torch.Tensor]]]
    in_mean: bool = True

    @property
    def name(self) -> str:
        return f"{self.model} {self.label}{'' if self.in_mean else ' *'}"

    def feeds(self) -> list[Feed]:
        return [models.as_numpy(inputs) for inputs in self.make_inputs()]


def image_case(model: str, batch: int = 1) -> Case:
    return Case(model, f"batch {batch}", lambda: [models.images(batch)], in_mean=batch == 1)


def text_case(batch: int, length: int) -> Case:
    return Case("minilm", f"{batch}x{length}", lambda: [models.tokens(batch, length)])


CHANGING = Case(
    "minilm",
    f"1x{min(CHANGING_LENGTHS)}..{max(CHANGING_LENGTHS)}",
    lambda: [models.tokens(1, length) for length in CHANGING_LENGTHS],
    in_mean=False,
)

CASES = [
    *(image_case(model) for model in models.MODELS if model != "minilm"),
    text_case(1, 16),
    text_case(1, 128),
    text_case(8, 128),
    text_case(1, 512),
    image_case("resnet50", batch=4),
    CHANGING,
]


@dataclass(frozen=True)
class Row:
    case: Case
    threads: int
    seconds: dict[str, float]
    errors: dict[str, float]  # from ONNX Runtime's result
    operations: float

    def speedup(self, runtime: str) -> float:
        return self.seconds[ORT] / self.seconds[runtime]


def step_operations(step: tenon.Step) -> int:
    """Two per product of a plain matrix multiplication or convolution, however it is computed."""
    shapes: list[Any] = list(step.input_shapes)
    results = math.prod(step.output_shapes[0] or ())
    if step.op_type.endswith("Conv"):
        return 2 * results * math.prod(shapes[1][1:])
    if step.op_type == "FusedConvChain":
        return int(2 * (math.prod(shapes[0]) * shapes[1][0] + results * math.prod(shapes[3][1:])))
    if step.op_type.endswith(("MatMul", "Gemm")):
        return int(2 * results * shapes[0][-1])
    if step.op_type == "FusedAttention":
        return int(2 * (results + math.prod(shapes[0])) * shapes[1][-1])
    return 0


def run_all(run: Run, feeds: Sequence[Feed]) -> list[Any]:
    return [output for feed in feeds for output in run(feed)]


def measure(case: Case, path: Path, threads: int, rounds: int, seconds: float) -> Row:
    feeds = case.feeds()
    model = tenon.Model(path, threads=threads)
    operations = sum(step_operations(step) for feed in feeds for step in model.profile(feed))
    del model
    runs = runtimes.load_all(path, threads, feeds)
    calls = {name: partial(run_all, run, feeds) for name, run in runs.items()}
    expected = calls[ORT]()
    errors = {name: max(map(relative_error, call(), expected)) for name, call in calls.items()}
    times = interleaved(list(calls.values()), rounds, seconds)
    each = {name: time / len(feeds) for name, time in zip(calls, times, strict=True)}
    return Row(case, threads, each, errors, operations / len(feeds))


def print_row(row: Row, peak: float, with_header: bool) -> None:
    others = [name for name in row.seconds if name != ORT]
    if with_header:
        groups = "".join(f"{name + ' ms':>13}{'speedup':>8}{'error':>7}" for name in others)
        print(f"\n{'model':<22}threads{'ORT ms':>9}{groups}  exact, of peak")
    groups = "".join(
        f"{row.seconds[name] * 1e3:>13.2f}{row.speedup(name):>7.2f}x{row.errors[name]:>7.0e}"
        for name in others
    )
    share = row.operations / row.seconds[EXACT] / (peak * row.threads)
    print(
        f"{row.case.name:<22}{row.threads:>7}{row.seconds[ORT] * 1e3:>9.2f}{groups}{share:>8.0%}"
        + ("" if is_accurate(row) else "  ERROR TOO LARGE"),
        flush=True,
    )


def is_accurate(row: Row) -> bool:
    return row.errors[EXACT] <= EXACT_TOLERANCE


def print_means(rows: Sequence[Row]) -> None:
    counted = [row for row in rows if row.case.in_mean]
    for name in (name for name in rows[0].seconds if name != ORT):
        mean = statistics.geometric_mean(row.speedup(name) for row in counted)
        print(f"{name}: {mean:.2f}x ORT, the geometric mean of the {len(counted)} rows with no *")


def print_cost_of_changing(path: Path, rounds: int) -> None:
    """Times each length when it is new to the plans, and again straight after."""
    feeds = CHANGING.feeds()
    for precision in ("exact", "fast"):
        run = runtimes.load_tenon(precision, path, 1)
        times = [
            [timeit.repeat(partial(run, feed), number=1, repeat=2) for feed in feeds]
            for _ in range(1 + rounds)
        ]
        new, repeated = np.median(times[1:], axis=0).sum(axis=0)
        print(f"{precision}: a new length on every run takes {new / repeated:.3f}x a repeated one")


def draw(rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    counted = [row for row in rows if row.case.in_mean]
    threads = sorted({row.threads for row in counted})
    names = {FAST: "Tenon fast", EXACT: "Tenon exact", runtimes.OPENVINO: "OpenVINO f32"}
    figure = Figure(figsize=(4.5 * len(threads), 5), layout="constrained")
    for count, axes in zip(
        threads,
        figure.subplots(1, len(threads), sharex=True, sharey=True, squeeze=False)[0],
        strict=True,
    ):
        group = [row for row in reversed(counted) if row.threads == count]
        for index, (name, label) in enumerate(names.items()):
            places = [place + 0.27 * (1 - index) for place in range(len(group))]
            axes.barh(places, [row.speedup(name) for row in group], 0.27, label=label)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(group)), [row.case.name for row in group])
        axes.set(title=f"{count} thread{'s' * (count > 1)}", xlabel="speed over ONNX Runtime's")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(names))
    figure.savefig(path)
