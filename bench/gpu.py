"""Checks whole models on a GPU against the CPU, and times them beside PyTorch.

Each case gets a process, so that they all compile at once. They are then timed one at a time.
"""

import argparse
import itertools
import json
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Barrier
from typing import Literal

import torch

import measure
import models
import tenon

Precision = Literal["exact", "fast"]
PRECISIONS: tuple[Precision, ...] = ("exact", "fast")
# `fast` promises 3e-4 for each product, and a model has about fifty.
TOLERANCES = {"exact": measure.EXACT_TOLERANCE, "fast": 50 * 3e-4}
WARM_UP_CALLS = 5  # Both runtimes have recorded their CUDA graphs by then.


@dataclass
class Case:
    model: str
    batch: int
    precision: Precision
    error: float = float("nan")
    peer_error: float = float("nan")  # of eager PyTorch on the GPU, against the same
    steps_on_cpu: int = 0
    milliseconds: dict[str, float] = field(default_factory=dict)


def export(name: str, folder: Path) -> None:
    if not (folder / f"{name}.onnx").exists():
        models.export(models.build(name), folder / f"{name}.onnx")


def peers(network: models.Network, precision: Precision) -> dict[str, Callable[[], object]]:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "fast"
    torch.backends.cudnn.benchmark = True
    inputs = [tensor.cuda() for tensor in network.inputs.values()]
    eager = network.module.cuda()
    compiled = torch.compile(eager, mode="reduce-overhead")

    def finished(module: Callable[..., object]) -> Callable[[], object]:
        def call() -> None:
            module(*inputs)
            torch.cuda.synchronize()

        return call

    return {"eager": finished(eager), "compiled": finished(compiled)}


@torch.no_grad()
def prepare(case: Case, folder: Path, with_peers: bool) -> dict[str, Callable[[], object]]:
    network = models.build(case.model, batch=case.batch)
    path = folder / f"{case.model}.onnx"
    model = tenon.Model(path, device="cuda", precision=case.precision)
    inputs = {name: tensor.cuda() for name, tensor in network.inputs.items()}
    calls = {"tenon": lambda: model.run(inputs)} | (
        peers(network, case.precision) if with_peers else {}
    )
    for call, _ in itertools.product(calls.values(), range(WARM_UP_CALLS)):
        call()

    # Samples are independent, so the CPU needs to run only the first and the last.
    ends = sorted({0, case.batch - 1})
    expected = tenon.Model(path, threads=1).run(
        {name: tensor[ends] for name, tensor in network.inputs.items()}
    )
    actual = torch.utils.dlpack.from_dlpack(model.run(inputs)[network.output])
    case.error = measure.relative_error(actual[ends].cpu(), expected[network.output])
    if with_peers:
        actual = network.module(*inputs.values())
        case.peer_error = measure.relative_error(actual[ends].cpu(), expected[network.output])
    case.steps_on_cpu = sum(step.device == "cpu" for step in model.profile(inputs))
    return calls


@torch.no_grad()
def run(
    case: Case, folder: Path, with_peers: bool, ready: Barrier, turn: AbstractContextManager[object]
) -> Case:
    torch.set_num_threads(1)
    try:
        calls = prepare(case, folder, with_peers)
    finally:
        ready.wait()
    with turn:
        seconds = measure.interleaved(list(calls.values()), rounds=3, seconds=0.1)
    case.milliseconds = {name: 1e3 * time for name, time in zip(calls, seconds, strict=True)}
    return case


def describe(case: Case) -> str:
    own = case.milliseconds["tenon"]
    others = [
        f"{name} {time:7.3f} ms ({time / own:5.2f}x)"
        for name, time in case.milliseconds.items()
        if name != "tenon"
    ]
    return "  ".join(
        [
            f"{case.model:12} batch {case.batch:2} {case.precision:5}",
            f"error {case.error:.1e}  steps on the CPU {case.steps_on_cpu}  tenon {own:7.3f} ms",
            *others,
            f"PyTorch's error {case.peer_error:.1e}" if others else "",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=models.MODELS,
        default=["resnet50", "mobilenetv2", "vit", "minilm"],
    )
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 64])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--no-peers", action="store_true", help="leave PyTorch out")
    parser.add_argument("--folder", type=Path, help="where to keep the exported models")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()
    cases = [
        Case(*key) for key in itertools.product(options.models, options.batches, options.precisions)
    ]

    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as temporary,
        context.Manager() as manager,
        ProcessPoolExecutor(len(cases), context) as pool,
    ):
        folder = options.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        list(pool.map(export, options.models, itertools.repeat(folder)))
        shared = (folder, not options.no_peers, manager.Barrier(len(cases)), manager.Lock())
        futures = [pool.submit(run, case, *shared) for case in cases]
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
        done = []
        for case, future in zip(cases, futures, strict=True):
            if failure := future.exception():
                print(f"{case.model}, batch {case.batch}, {case.precision}: {failure!r}")
            else:
                done.append(future.result())
                print(describe(done[-1]))
    if options.json:
        options.json.write_text(json.dumps([asdict(case) for case in done], indent=1))
    if len(done) < len(cases) or not all(case.error < TOLERANCES[case.precision] for case in done):
        sys.exit("A case failed, or is further from the CPU than its precision allows.")


if __name__ == "__main__":
    main()
