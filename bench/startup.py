"""The time to a model's first result and the memory that it takes, each in a fresh process."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import runtimes

LOADERS = {
    runtimes.EXACT: partial(runtimes.load_tenon, "exact"),
    runtimes.FAST: partial(runtimes.load_tenon, "fast"),
    runtimes.ORT: partial(runtimes.load_onnx_runtime),
}


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def measure_here(runtime: str, path: str, threads: str, inputs: str) -> None:
    feed = dict(np.load(inputs))
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    run = LOADERS[runtime](Path(path), int(threads))
    run(feed)
    print(json.dumps([time.perf_counter() - start, resident_bytes("VmHWM") - before]))


def report(
    paths: dict[str, Path], feeds: dict[str, runtimes.Feed], threads: int, rounds: int
) -> None:
    print(
        f"\n{'load and first run':<22}"
        + "".join(f"{name + ' ms':>10}{'MB':>6}" for name in LOADERS)
    )
    for model, path in paths.items():
        samples: dict[str, list[list[float]]] = {name: [] for name in LOADERS}
        with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
            np.savez(inputs.name, allow_pickle=False, **feeds[model])
            # A virtual machine is slow to touch memory that it has not used lately, so each
            # runtime first has a turn that does not count.
            for name in [name for name in LOADERS for _ in range(1 + rounds)]:
                command = [sys.executable, __file__, name, str(path), str(threads), inputs.name]
                samples[name].append(json.loads(subprocess.check_output(command)))
        medians = [map(statistics.median, zip(*each[1:], strict=True)) for each in samples.values()]
        cells = "".join(f"{seconds * 1e3:>10.0f}{peak / 2**20:>6.0f}" for seconds, peak in medians)
        print(f"{model:<22}{cells}", flush=True)


if __name__ == "__main__":
    measure_here(*sys.argv[1:])
