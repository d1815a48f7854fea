"""Prints Tenon's latency beside ONNX Runtime's, with the error of each result."""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import export
import models
import overhead
import silero
import tenon
from measure import EXACT_TOLERANCE, interleaved, peer_session, relative_error

# More lengths than a runtime keeps plans for, in an order that never repeats a neighbour.
CHANGING_LENGTHS = [8 + step * 17 % 48 for step in range(48)]


@dataclass(frozen=True)
class Case:
    model: str
    label: str
    make_inputs: Callable[[], list[dict[str, torch.Tensor]]]
    in_mean: bool = True


def image_case(model: str, batch: int = 1) -> Case:
    return Case(model, f"batch {batch}", lambda: [models.images(batch)], in_mean=batch == 1)


def text_case(batch: int, length: int) -> Case:
    return Case("minilm", f"{batch}x{length}", lambda: [models.tokens(batch, length)])


CASES = [
    *(image_case(model) for model in models.MODELS if model != "minilm"),
    text_case(1, 16),
    text_case(1, 128),
    text_case(8, 128),
    text_case(1, 512),
    image_case("resnet50", batch=4),
    Case(
        "minilm",
        f"1x{min(CHANGING_LENGTHS)}..{max(CHANGING_LENGTHS)}",
        lambda: [models.tokens(1, length) for length in CHANGING_LENGTHS],
        in_mean=False,
    ),
]


@dataclass(frozen=True)
class Result:
    tenon_seconds: float
    peer_seconds: float
    error: float

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.tenon_seconds


def outputs_of(model: tenon.Model, feed: dict[str, np.ndarray]) -> list[tenon.Tensor]:
    return list(model.run(feed).values())


def measure(case: Case, path: Path, threads: int, arguments: argparse.Namespace) -> Result:
    feeds = [models.as_numpy(inputs) for inputs in case.make_inputs()]
    model = tenon.Model(path, threads=threads, precision=arguments.precision)
    session = peer_session(path, threads)

    def run_tenon() -> list[tenon.Tensor]:
        return [output for feed in feeds for output in outputs_of(model, feed)]

    def run_peer() -> list[np.ndarray]:
        return [output for feed in feeds for output in session.run(None, feed)]

    error = float(np.max(list(map(relative_error, run_tenon(), run_peer()))))
    ours, peer = interleaved([run_tenon, run_peer], arguments.rounds, arguments.seconds)
    return Result(ours / len(feeds), peer / len(feeds), error)


def compare(cases: list[Case], arguments: argparse.Namespace) -> bool:
    """Prints the table. False if a result is further from the peer's than `exact` promises."""
    paths = {case.model: export.model_file(case.model, arguments.folder) for case in cases}
    print(f"\n{'model':<26}threads   Tenon ms     ORT ms  speedup    error")
    speedups = []
    accurate = True
    for case in cases:
        for threads in arguments.threads:
            result = measure(case, paths[case.model], threads, arguments)
            within = arguments.precision != "exact" or result.error <= EXACT_TOLERANCE
            accurate &= within
            if case.in_mean:
                speedups.append(result.speedup)
            print(
                f"{case.model + ' ' + case.label + ('' if case.in_mean else ' *'):<26}{threads:>7}"
                f"{result.tenon_seconds * 1e3:>11.3f}{result.peer_seconds * 1e3:>11.3f}"
                f"{result.speedup:>8.2f}x{result.error:>9.1e}{'' if within else '  TOO LARGE'}",
                flush=True,
            )
    mean = statistics.geometric_mean(speedups)
    print(f"Geometric mean of the {len(speedups)} rows with no *: {mean:.2f}x")
    return accurate


def compare_streaming(arguments: argparse.Namespace) -> None:
    print("\nSilero VAD, one thread, per chunk   Tenon us     ORT us  speedup    error")
    steps = list(silero.chunks(silero.audio(6)[None]))
    for version in silero.VERSIONS:
        path = silero.model_file(version, arguments.folder)
        model = tenon.Model(path, threads=1, precision=arguments.precision)
        calls = [
            partial(silero.stream, partial(outputs_of, model), steps),
            partial(silero.stream, partial(peer_session(path, 1).run, None), steps),
        ]
        error = relative_error(*([np.asarray(each) for each in call()[0]] for call in calls))
        ours, peer = interleaved(calls, arguments.rounds, arguments.seconds)
        print(
            f"{'version ' + version:<33}{ours / len(steps) * 1e6:>11.1f}"
            f"{peer / len(steps) * 1e6:>11.1f}{peer / ours:>8.2f}x{error:>9.1e}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = [*models.MODELS, "silero", "overhead"]
    parser.add_argument(
        "--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--precision", choices=["exact", "fast"], default="exact")
    parser.add_argument("--rounds", type=int, default=6, help="turns per runtime and row")
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn")
    export.add_folder_argument(parser)
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    torch.set_num_threads(1)  # It only makes the inputs, and must leave no pool spinning.
    print(
        f"Tenon {tenon.__version__} ({tenon.instruction_set()}, {arguments.precision}) beside "
        f"ONNX Runtime {onnxruntime.__version__}: median times, relative L2 error between them"
    )
    cases = [case for case in CASES if case.model in arguments.models]
    accurate = compare(cases, arguments) if cases else True
    if "silero" in arguments.models:
        compare_streaming(arguments)
    if "overhead" in arguments.models:
        overhead.report(arguments.rounds, arguments.seconds)
    return 0 if accurate else 1


if __name__ == "__main__":
    raise SystemExit(main())
