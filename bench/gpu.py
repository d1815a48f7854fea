"""Checks whole models on a GPU against the CPU, and times them beside PyTorch.

Each case gets a process, so that they all compile at once. They are then timed one at a time.
"""

import argparse
import copy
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
import torch._inductor.config

import measure
import models
import tenon

Precision = Literal["exact", "fast"]
PRECISIONS: tuple[Precision, ...] = ("exact", "fast")
TF32_ERROR = 3e-4  # of one product
WARM_UP_CALLS = 5  # Both runtimes have recorded their CUDA graphs by then.
HEADER = (
    "| Model | Batch | Precision | Tenon | PyTorch eager | PyTorch compiled | Tenon's error "
    "| PyTorch's error | Steps on the CPU |\n| --- | ---: | --- |" + " ---: |" * 6
)


@dataclass
class Case:
    model: str
    batch: int
    precision: Precision
    error: float = float("nan")
    peer_error: float = float("nan")  # of eager PyTorch on the GPU, against the same
    steps_on_cpu: int = 0
    milliseconds: dict[str, float] = field(default_factory=dict)

    def is_accurate(self) -> bool:
        """How much TF32's error grows depends on the model, so PyTorch's is the yardstick."""
        if self.precision == "fast":
            return self.error < 3 * max(self.peer_error, TF32_ERROR)
        return self.error < measure.EXACT_TOLERANCE


def export(name: str, folder: Path) -> None:
    if not (folder / f"{name}.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        models.export(models.build(name), folder / f"{name}.onnx")


def peers(module: torch.nn.Module, inputs: list[torch.Tensor]) -> dict[str, Callable[[], object]]:
    """PyTorch's ways to run a module, each named by its kind and then by its layout."""

    def finished(function: Callable[..., object], given: list[torch.Tensor]) -> Callable[[], None]:
        def call() -> None:
            function(*given)
            torch.cuda.synchronize()

        return call

    torch.backends.cudnn.benchmark = True
    torch._inductor.config.freezing = True
    forms = {"contiguous": (module, inputs)}
    if sum(isinstance(layer, torch.nn.Conv2d) for layer in module.modules()) > 1:
        last = torch.channels_last
        forms["channels-last"] = (
            copy.deepcopy(module).to(memory_format=last),
            [image.contiguous(memory_format=last) for image in inputs],
        )
    calls: dict[str, Callable[[], object]] = {}
    for layout, (form, given) in forms.items():
        options = {"triton.cudagraphs": True, "layout_optimization": layout == "channels-last"}
        calls[f"eager {layout}"] = finished(torch.inference_mode()(form.forward), given)
        calls[f"compiled {layout}"] = finished(torch.compile(form, options={**options}), given)
    return calls


@torch.no_grad()
def prepare(case: Case, folder: Path, with_peers: bool) -> dict[str, Callable[[], object]]:
    network = models.build(case.model, batch=case.batch)
    path = folder / f"{case.model}.onnx"
    model = tenon.Model(path, device="cuda", precision=case.precision)
    inputs = {name: tensor.cuda() for name, tensor in network.inputs.items()}
    module = network.module.cuda()
    torch.backends.cudnn.allow_tf32 = case.precision == "fast"
    torch.backends.cuda.matmul.allow_tf32 = case.precision == "fast"
    calls: dict[str, Callable[[], object]] = {"tenon": lambda: model.run(inputs)}
    if with_peers:
        calls |= peers(module, list(inputs.values()))
    for call, _ in itertools.product(calls.values(), range(WARM_UP_CALLS)):
        call()

    # Samples are independent, so the CPU needs to run only the first and the last.
    ends = sorted({0, case.batch - 1})
    expected = tenon.Model(path, threads=1).run(
        {name: tensor[ends] for name, tensor in network.inputs.items()}
    )
    actual = torch.utils.dlpack.from_dlpack(model.run(inputs)[network.output])
    case.error = measure.relative_error(actual[ends].cpu(), expected[network.output])
    actual = module(*inputs.values())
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
    """A row of the table. PyTorch gets the better of its layouts."""
    own = case.milliseconds["tenon"]
    cells = [case.model, str(case.batch), case.precision, f"{own:.3f}"]
    for kind in ("eager", "compiled"):
        times = [time for name, time in case.milliseconds.items() if name.startswith(kind)]
        cells.append(f"{min(times):.3f} ({min(times) / own:.1f}x)" if times else "")
    cells += [f"{case.error:.1e}", f"{case.peer_error:.1e}", str(case.steps_on_cpu)]
    return f"| {' | '.join(cells)} |"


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
    parser.add_argument("--no-peers", action="store_true", help="time Tenon alone")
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
        list(pool.map(export, options.models, itertools.repeat(folder)))
        shared = (folder, not options.no_peers, manager.Barrier(len(cases)), manager.Lock())
        futures = [pool.submit(run, case, *shared) for case in cases]
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n\n{HEADER}")
        done = []
        for case, future in zip(cases, futures, strict=True):
            if failure := future.exception():
                print(f"{case.model}, batch {case.batch}, {case.precision}: {failure!r}")
            else:
                done.append(future.result())
                print(describe(done[-1]))
    if options.json:
        options.json.write_text(json.dumps([asdict(case) for case in done], indent=1))
    if len(done) < len(cases) or not all(case.is_accurate() for case in done):
        sys.exit("A case failed, or is further from the CPU than its precision allows.")


if __name__ == "__main__":
    main()
