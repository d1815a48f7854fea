"""Prints the speed and the error of 8-bit models beside ONNX Runtime's, on the same files."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import downloads
import export
import quantized_models
import runtimes
from measure import interleaved, print_cells, print_header, relative_error
from runtimes import Feed, Run
from single_node import Array

TEXT_LENGTHS = (16, 128)
RUNTIMES = ("Tenon", "ORT", "ORT, exact sums")


def load_all(path: Path, threads: int) -> list[Run]:
    return [
        runtimes.load_tenon("exact", path, threads),
        runtimes.load_onnx_runtime(path, threads),
        partial(quantized_models.exact_peer_session(path, threads).run, None),
    ]


def timed_inputs(name: str) -> dict[str, Feed]:
    if name == "minilm":
        return {f"{name}, {count} tokens": quantized_models.text(count) for count in TEXT_LENGTHS}
    return {name: quantized_models.sample_inputs(name)[0]}


def report_speed(arguments: argparse.Namespace) -> None:
    peers = RUNTIMES[1:]
    titles = [title for peer in peers for title in (f"{peer}: ms", "Speedup")]
    print_header("Model", "Threads", "Tenon: ms", *titles)
    speedups: dict[str, dict[str, list[float]]] = {peer: defaultdict(list) for peer in peers}
    for name in quantized_models.NAMES:
        for threads in arguments.threads:
            runs = load_all(quantized_models.model_file(name, arguments.folder), threads)
            for label, feed in timed_inputs(name).items():
                calls = [partial(run, feed) for run in runs]
                ours, *others = interleaved(calls, arguments.rounds, arguments.seconds)
                cells = [f"{ours * 1e3:.2f}"]
                for peer, seconds in zip(peers, others, strict=True):
                    speedups[peer][name].append(seconds / ours)
                    cells += [f"{seconds * 1e3:.2f}", f"{seconds / ours:.2f}"]
                print_cells(label, threads, *cells)
    mean = statistics.geometric_mean
    means = [f"{mean(map(mean, speedups[peer].values())):.2f}" for peer in peers]
    print_cells("Geometric mean of the models", "", "", "", means[0], "", means[1])


def first_outputs(run: Run, feeds: Sequence[Feed]) -> Array:
    return np.concatenate([np.ravel(run(feed)[0]) for feed in feeds])


def report_errors(folder: Path) -> None:
    print("\nRelative L2 error from the float original:\n")
    print_header("Model", *RUNTIMES)
    for name in quantized_models.NAMES:
        feeds = quantized_models.sample_inputs(name)
        original = runtimes.load_onnx_runtime(export.model_file(name, folder), 1)
        expected = first_outputs(original, feeds)
        runs = load_all(quantized_models.model_file(name, folder), 1)
        errors = [relative_error(first_outputs(run, feeds), expected) for run in runs]
        print_cells(name, *(f"{error:.4f}" for error in errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=6, help="the turns of each runtime")
    parser.add_argument("--seconds", type=float, default=0.3, help="the least length of a turn")
    downloads.add_folder_argument(parser)
    arguments = parser.parse_args()
    report_speed(arguments)
    report_errors(arguments.folder)


if __name__ == "__main__":
    main()
