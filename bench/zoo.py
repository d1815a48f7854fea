"""Runs unmodified models on real input, and compares each result with ONNX Runtime's."""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

import tenon
from measure import interleaved, peer_session, print_cells, print_header, relative_error
from runtimes import Feed
from zoo_files import model_file
from zoo_tasks import TASKS, Task


class Comparison:
    """A session that runs each call in both runtimes, keeps it, and gives Tenon's result."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self.model = tenon.Model(model_file(name), threads=threads)
        self.peer = peer_session(model_file(name), threads)
        self.calls: list[tuple[Feed, list[str]]] = []
        self.errors: list[float] = []

    def __call__(self, feed: Feed, outputs: Sequence[str]) -> list[npt.NDArray[Any]]:
        self.calls.append((feed, list(outputs)))
        results = self.model.run(feed, outputs)
        actual = [np.asarray(results[name]) for name in outputs]
        self.errors += map(relative_error, actual, self.peer.run(outputs, feed))
        return actual

    @property
    def error(self) -> float:
        return float(np.max(self.errors))  # NaN if any is

    def replay(self) -> None:
        for feed, outputs in self.calls:
            self.model.run(feed, outputs)

    def replay_peer(self) -> None:
        for feed, outputs in self.calls:
            self.peer.run(outputs, feed)


@dataclass(frozen=True)
class Outcome:
    answer: str
    comparisons: list[Comparison]
    faults: list[str]


def perform(task: Task, threads: int) -> Outcome:
    comparisons = [Comparison(name, threads) for name in task.models]
    answer = task.perform(*comparisons)
    faults = [
        f"the error of {each.name} is {each.error:.1e}; expected at most {task.tolerance:.0e}"
        for each in comparisons
        if not math.isfinite(each.error) or each.error > task.tolerance
    ]
    if task.answer not in answer:
        faults.append(f"the answer is {answer!r}; expected {task.answer!r}")
    return Outcome(answer, comparisons, faults)


def check(task: Task, arguments: argparse.Namespace) -> list[str]:
    faults = []
    for threads in arguments.threads:
        outcome = perform(task, threads)
        faults += outcome.faults
        for each in outcome.comparisons:
            print_cells(each.name, threads, f"{each.error:.0e}", outcome.answer)
    return faults


def benchmark(task: Task, arguments: argparse.Namespace) -> list[str]:
    faults = []
    rows: dict[str, list[str]] = {name: [] for name in task.models}
    for threads in arguments.threads:
        outcome = perform(task, threads)
        faults += outcome.faults
        for each in outcome.comparisons:
            calls = [each.replay_peer, each.replay]
            peer, ours = interleaved(calls, arguments.rounds, arguments.seconds)
            rows[each.name] += [f"{peer * 1e3:.1f}", f"{ours * 1e3:.1f}", f"{peer / ours:.2f}"]
    for each in outcome.comparisons:
        print_cells(each.name, len(each.calls), *rows[each.name])
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--time", action="store_true", help="also time each model's runs")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=2, help="the turns of each runtime")
    parser.add_argument("--seconds", type=float, default=0.2, help="the least length of a turn")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(TASKS):
        parser.error(f"no task is named {name!r}; choose from {', '.join(TASKS)}")

    if arguments.time:
        groups = [(f"ORT ms, {count} thr.", "Tenon ms", "Speedup") for count in arguments.threads]
        print_header("Model", "Runs", *(title for group in groups for title in group))
    else:
        print_header("Model", "Threads", "Error", "Answer")
    faults = []
    for name in arguments.names or TASKS:
        try:
            found = (benchmark if arguments.time else check)(TASKS[name], arguments)
        except tenon.Error as error:
            found = [str(error)]
        faults += [f"{name}: {fault}" for fault in found]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
