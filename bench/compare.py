"""Prints Tenon's speed beside its peers', with the error of each result."""

import argparse
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import downloads
import export
import latency
import models
import operators
import overhead
import programs
import runtimes
import silero
import startup
import tenon
from measure import interleaved, relative_error


def measure_peak() -> float:
    program = programs.build(f"peak_{tenon.instruction_set()}")
    floats, integers = map(float, subprocess.check_output(program).split())
    print(f"One core's peak: {floats / 1e9:.0f} GFLOP/s, or {integers / 1e9:.0f} Gop/s on int16")
    return floats


def compare_models(cases: list[latency.Case], arguments: argparse.Namespace) -> bool:
    """False if a result is further from the peer's than `exact` promises."""
    paths = {case.model: export.model_file(case.model, arguments.folder) for case in cases}
    peak = measure_peak()
    rows: list[latency.Row] = []
    for case in cases:
        for threads in arguments.threads:
            row = latency.measure(
                case, paths[case.model], threads, arguments.rounds, arguments.seconds
            )
            latency.print_row(row, peak, with_header=not rows)
            rows.append(row)
    latency.print_means(rows)
    if arguments.chart:
        latency.draw(rows, arguments.chart)
    if "minilm" in paths:
        latency.print_cost_of_changing(paths["minilm"], arguments.rounds)
    first_feeds = {case.model: case.feeds()[0] for case in reversed(cases)}
    startup.report(paths, first_feeds, max(arguments.threads), arguments.rounds)
    return all(map(latency.is_accurate, rows))


def compare_streaming(arguments: argparse.Namespace) -> None:
    print("\nSilero VAD, one thread, per chunk   Tenon us     ORT us  speedup    error")
    steps = list(silero.chunks(silero.audio(6)[None]))
    for version in silero.VERSIONS:
        path = silero.model_file(version, arguments.folder)
        runs = [runtimes.load_tenon("exact", path, 1), runtimes.load_onnx_runtime(path, 1)]
        calls = [partial(silero.stream, run, steps) for run in runs]
        error = relative_error(*([np.asarray(each) for each in call()[0]] for call in calls))
        ours, peer = interleaved(calls, arguments.rounds, arguments.seconds)
        print(
            f"{'version ' + version:<33}{ours / len(steps) * 1e6:>11.1f}"
            f"{peer / len(steps) * 1e6:>11.1f}{peer / ours:>8.2f}x{error:>9.1e}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = [*models.MODELS, "silero", "operators", "relayout", "overhead"]
    parser.add_argument(
        "--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draws the speedups")
    parser.add_argument("--rounds", type=int, default=6, help="turns per runtime and row")
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn")
    downloads.add_folder_argument(parser)
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    torch.set_num_threads(1)  # It only makes the inputs, and must leave no pool spinning.
    print(
        f"Tenon {tenon.__version__} ({tenon.instruction_set()}) beside "
        f"ONNX Runtime {onnxruntime.__version__}: median times, relative L2 error between them"
    )
    cases = [case for case in latency.CASES if case.model in arguments.models]
    accurate = compare_models(cases, arguments) if cases else True
    if "silero" in arguments.models:
        compare_streaming(arguments)
    if "overhead" in arguments.models:
        overhead.report(arguments.rounds, arguments.seconds)
    if "relayout" in arguments.models:
        accurate &= operators.report_relayout(arguments.rounds, arguments.seconds)
    if "operators" in arguments.models:  # Last, since it gives PyTorch threads.
        accurate &= operators.report(arguments.threads, arguments.rounds, arguments.seconds)
    return 0 if accurate else 1


if __name__ == "__main__":
    raise SystemExit(main())
