"""Single operators through the handle beside PyTorch, and Relayout beside memcpy."""

import ctypes
import statistics
from collections.abc import Sequence
from functools import partial

import torch

from handle import Handle, Operator
from measure import EXACT_TOLERANCE, interleaved, relative_error
from operator_cases import CASES, Case

# PyTorch requantizes in float32, which may move a value by one step.
INT8_TOLERANCE = 1e-2

TRANSPOSES = [
    (torch.float32, (4096, 4096), (1, 0)),
    (torch.float32, (3000, 5000), (1, 0)),
    (torch.float32, (32, 64, 112, 112), (0, 2, 3, 1)),
    (torch.float32, (32, 112, 112, 64), (0, 3, 1, 2)),
    (torch.float16, (6000, 6000), (1, 0)),
]


def compare(case: Case, threads: int, rounds: int, seconds: float) -> tuple[float, bool]:
    """Prints a row. Gives the speedup, and whether the results agree."""
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    problem = case.make()
    ours = Operator(Handle(threads), case.op_type, problem.inputs, problem.attributes)
    error = max(relative_error(ours(), peer()) for peer in problem.peers)
    accurate = error <= (INT8_TOLERANCE if ours.output.dtype == torch.int8 else EXACT_TOLERANCE)
    trials = interleaved(problem.peers, 1, seconds)
    fastest = problem.peers[trials.index(min(trials))]
    own, peer = interleaved([ours, fastest], rounds, seconds)
    print(
        f"{case.op_type:<25}{case.label:<34}{threads:>7}{own * 1e3:>10.3f}{peer * 1e3:>12.3f}"
        f"{peer / own:>8.2f}x{error:>9.1e}  {ours.algorithm.name.decode()}"
        f"{'' if accurate else '  TOO LARGE'}",
        flush=True,
    )
    return peer / own, accurate


def report(thread_counts: Sequence[int], rounds: int, seconds: float) -> bool:
    """Prints the table. False if a result differs from PyTorch's."""
    print(f"\nOperators beside PyTorch {torch.__version__}, at its fastest layout and composition")
    print(f"{'operator':<25}{'shapes':<34}threads  Tenon ms  PyTorch ms  speedup    error")
    rows = [compare(case, count, rounds, seconds) for case in CASES for count in thread_counts]
    speedups = [speedup for speedup, _ in rows]
    print(f"Geometric mean {statistics.geometric_mean(speedups):.2f}x, least {min(speedups):.2f}x")
    return all(accurate for _, accurate in rows)


def report_relayout(rounds: int, seconds: float) -> bool:
    """Prints the table, for one thread. False if a result is wrong."""
    print(f"\n{'relayout':<50}Tenon ms  memcpy ms  of memcpy's rate")
    handle = Handle(threads=1)
    correct = True
    for dtype, shape, order in TRANSPOSES:
        source = torch.randn(shape).to(dtype).permute(order)
        destination = torch.empty(source.shape, dtype=dtype)
        relayout = handle.relayout(destination, source)
        memcpy = partial(ctypes.memmove, destination.data_ptr(), source.data_ptr(), source.nbytes)
        own, peer = interleaved([relayout, memcpy], rounds, seconds)
        relayout()
        correct &= torch.equal(destination, source)
        label = f"{str(dtype).removeprefix('torch.')} {list(shape)} to axes {order}"
        print(f"{label:<50}{own * 1e3:>8.2f}{peer * 1e3:>11.2f}{peer / own:>18.0%}", flush=True)
    return correct
