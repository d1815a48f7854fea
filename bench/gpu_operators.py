"""Single operators through the handle on a GPU, beside PyTorch, in float32 with TF32 off."""

import statistics
import sys
from functools import partial

import torch

from handle import Handle, Operator
from measure import EXACT_TOLERANCE, interleaved, relative_error
from operator_cases import CASES, Case, Peer

SECONDS = 0.02


def finish(peer: Peer) -> None:
    """The handle's calls wait for their work too."""
    peer()
    torch.cuda.synchronize()


def compare(case: Case, handle: Handle) -> tuple[float, float]:
    """Prints a row. Gives the speedup and the error."""
    torch.manual_seed(0)
    problem = case.make()
    ours = Operator(handle, case.op_type, problem.inputs, problem.attributes)
    error = min(relative_error(ours().cpu(), peer().cpu()) for peer in problem.peers)
    own, *others = interleaved([ours, *(partial(finish, p) for p in problem.peers)], 2, SECONDS)
    speedup = min(others) / own
    print(
        f"| {case.op_type} | {case.label} | {ours.algorithm.name.decode()} | {own * 1e6:.0f} "
        f"| {min(others) * 1e6:.0f} | {speedup:.2f}x | {error:.1e} |",
        flush=True,
    )
    return speedup, error


def main() -> None:
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    handle = Handle(threads=1, device="cuda")
    print("| Operator | Shapes | Algorithm | Tenon us | PyTorch us | Speedup | Error |")
    print("| --- | --- | --- |" + " ---: |" * 4)
    # PyTorch has no int8 convolution on a GPU.
    rows = [compare(case, handle) for case in CASES if "int8" not in case.label]
    speedups, errors = zip(*rows, strict=True)
    print(f"Geometric mean {statistics.geometric_mean(speedups):.2f}x, least {min(speedups):.2f}x")
    if not all(error <= EXACT_TOLERANCE for error in errors):
        sys.exit("A result differs from PyTorch's.")


if __name__ == "__main__":
    main()
