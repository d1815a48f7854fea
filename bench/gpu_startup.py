"""The time from loading a model for a GPU to its first result, each in a new process."""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tenon


def first_result(path: Path, threads: int) -> tuple[float, float]:
    """The seconds of loading, and of the first run, on one image."""
    image = np.zeros((1, 3, 224, 224), np.float32)
    start = time.perf_counter()
    model = tenon.Model(path, device="cuda", threads=threads)
    loaded = time.perf_counter()
    model.run({"input": image})
    return loaded - start, time.perf_counter() - loaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an image classifier that gpu.py has exported")
    path = parser.parse_args().model
    cores = os.cpu_count() or 1
    context = multiprocessing.get_context("spawn")
    print("| Driver's cache | Threads | Load s | First run s |\n| --- |" + " ---: |" * 3)
    with tempfile.TemporaryDirectory() as folder:
        for state, threads in [("empty", 1), ("empty", cores), ("filled", cores)]:
            os.environ["CUDA_CACHE_PATH"] = f"{folder}/{threads}"
            with ProcessPoolExecutor(1, context) as process:
                load, run = process.submit(first_result, path, threads).result()
            print(f"| {state} | {threads} | {load:.2f} | {run:.2f} |")


if __name__ == "__main__":
    main()
