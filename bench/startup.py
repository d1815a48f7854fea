"""Loads a model and runs it once, in a process of its own, for the time and the peak memory."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def measure(
    runtime: str, path: Path, threads: int, precision: str, feed: dict[str, npt.NDArray[Any]]
) -> tuple[float, int]:
    """Gives the seconds to the first result, and how far they raised the resident memory."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
        np.savez(inputs.name, allow_pickle=False, **feed)
        command = [sys.executable, __file__, runtime, str(path), str(threads), precision, inputs.name]
        seconds, peak = json.loads(subprocess.check_output(command))
    return seconds, peak


def main(runtime: str, path: str, threads: str, precision: Any, inputs: str) -> None:
    import tenon
    from measure import peer_session

    feed = dict(np.load(inputs))
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    if runtime == "tenon":
        model = tenon.Model(path, threads=int(threads), precision=precision)
        model.run(feed)
    else:
        session = peer_session(Path(path), int(threads))
        session.run(None, feed)
    print(json.dumps([time.perf_counter() - start, resident_bytes("VmHWM") - before]))


if __name__ == "__main__":
    main(*sys.argv[1:])
