"""Times every operator alone beside ONNX Runtime, and prints a Markdown table, slowest first.

It fails if an operator has no case, or if a case is too slow or disagrees with the peer.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import sweep_cases
import tenon
from measure import interleaved, peer_session, relative_error
from sweep_cases import Case

SLOWEST_ALLOWED = 1.5  # times the peer's time


@dataclass(frozen=True)
class Row:
    case: Case
    size: str
    ours: float
    peer: float | None  # if it has a kernel
    agrees: bool

    @property
    def speedup(self) -> float:
        return self.peer / self.ours if self.peer else np.inf

    def __str__(self) -> str:
        beside = f"{self.peer * 1e6:.1f} | {self.speedup:.2f}" if self.peer else "no kernel | "
        note = self.case.note + ("" if self.agrees else " **differs**")
        return f"| {self.case.name} | {note} | {self.size} | {self.ours * 1e6:.1f} | {beside} |"


def is_close(actual: npt.ArrayLike, expected: npt.ArrayLike, tolerance: float) -> bool:
    return np.array_equal(actual, expected) or relative_error(actual, expected) <= tolerance


class Contest(NamedTuple):
    runs: list[Callable[[], object]]  # Tenon's, and the peer's if it has a kernel
    agrees: bool


def load(case: Case, threads: int) -> Contest:
    model, feed = case.make()
    ours = partial(tenon.Model(model, threads=threads).run, feed)
    results = ours().values()
    try:
        peer = partial(peer_session(model, threads).run, None, feed)
    except (NoKernel, InvalidGraph, Fail):
        return Contest([ours], agrees=True)
    pairs = zip(results, peer(), strict=True)
    bound = case.tolerance
    return Contest([ours, peer], bound is None or all(is_close(a, b, bound) for a, b in pairs))


def measure(case: Case, size: str, arguments: argparse.Namespace) -> Row:
    runs, agrees = load(case, arguments.threads)
    ours, *peer = interleaved(runs, arguments.rounds, arguments.seconds)
    return Row(case, size, ours, peer[0] if peer else None, agrees)


def registered_operators() -> set[str]:
    """From the page that is generated from the registry, without Tenon's own domain.

    ONNX Runtime has nothing like those. operators.py times its convolutions and gradients beside
    PyTorch, and its operators of conditional execution only steer the others.
    """
    page = Path(__file__).parents[1].joinpath("docs/operators.md").read_text()
    return {
        name if domain == "ai.onnx" else f"{domain}.{name}"
        for domain, table in re.findall(r"^## `(.+)`\n([^#]*)", page, re.MULTILINE)
        for name in re.findall(r"^\| (\w+) \|.* (?:yes|no|free|expanded) \|$", table, re.MULTILINE)
        if domain != "tenon"
    }


def report(rows: list[Row]) -> bool:
    print("| Operator | Case | Size | Tenon µs | ONNX Runtime µs | Speedup |")
    print("| --- | --- | --- | ---: | ---: | ---: |")
    print(*sorted(rows, key=lambda row: row.speedup), sep="\n", end="\n\n")
    for size in sweep_cases.SIZES:
        speedups = [row.speedup for row in rows if row.size == size and row.peer]
        if speedups:
            mean = statistics.geometric_mean(speedups)
            print(f"{size}: {len(speedups)} cases, mean {mean:.2f}x, least {min(speedups):.2f}x")
    slow = sum(row.speedup < 1 / SLOWEST_ALLOWED for row in rows)
    wrong = sum(not row.agrees for row in rows)
    print(f"{slow} are over {SLOWEST_ALLOWED} times slower, and {wrong} differ.")
    return slow == 0 and wrong == 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="NAME", help="by default, all")
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--rounds", type=int, default=3, help="turns per runtime and row")
    parser.add_argument("--seconds", type=float, default=0.01, help="the length of a turn")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    if unknown := set(arguments.operators) - registered_operators():
        parser.error(f"no such operators: {', '.join(sorted(unknown))}")
    return arguments


def operators_without_a_case() -> set[str]:
    return registered_operators() - {case.name for case in sweep_cases.cases("small")}


def main() -> int:
    arguments = parse_arguments()
    if missing := operators_without_a_case():
        sys.exit(f"sweep_cases.py has no case for {', '.join(sorted(missing))}")
    onnxruntime.set_default_logger_severity(4)
    print(
        f"Tenon {tenon.__version__} ({tenon.instruction_set()}) beside ONNX Runtime "
        f"{onnxruntime.__version__}, threads: {arguments.threads}\n",
        flush=True,
    )
    rows = [
        measure(case, size, arguments)
        for size in sweep_cases.SIZES
        for case in sweep_cases.cases(size)
        if case.name in arguments.operators or not arguments.operators
    ]
    return 0 if report(rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
