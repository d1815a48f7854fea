"""Runs models under each instruction set. That is chosen once per process, so each has its own."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

import ml_dtypes
import numpy as np

import tenon


@cache
def instruction_sets():
    """Those that this CPU has."""
    script = "import tenon; print(tenon.instruction_set())"
    chosen = (
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "TENON_ISA": cap}, text=True
        ).strip()
        for cap in ("portable", "avx2", "avx512", "neon")
    )
    return list(dict.fromkeys(chosen))


def to_tenon(array):
    if array.dtype == ml_dtypes.bfloat16:
        return tenon.from_dlpack(array.view(np.uint16)).view("bf16")
    return array


def to_numpy(tensor):
    if tensor.dtype == "bf16":
        return np.asarray(tensor.view("u16")).view(ml_dtypes.bfloat16)
    return np.asarray(tensor)


def choose(instruction_set):
    os.environ["TENON_ISA"] = instruction_set
    assert tenon.instruction_set() == instruction_set


def run_here(source, feeds, options):
    model = tenon.Model(source, **options)
    runs = (model.run({name: to_tenon(array) for name, array in feed.items()}) for feed in feeds)
    return [[to_numpy(tensor) for tensor in outputs.values()] for outputs in runs]


def run_each_here(jobs):
    return [run_here(*job) for job in jobs]


class Engine:
    def __init__(self, instruction_set):
        self.instruction_set = instruction_set
        self.start()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.process = ProcessPoolExecutor(1, context, choose, (self.instruction_set,))

    def close(self):
        self.process.shutdown()

    def run(self, source, feeds, **options):
        """Loads a model once, and gives the list of its outputs for each dict of inputs."""
        return self.run_each([(source, feeds, options)])[0]

    def run_each(self, jobs):
        """The same for several models, each with its feeds and a dict of options."""
        try:
            return self.process.submit(run_each_here, jobs).result()
        except BrokenProcessPool:
            self.start()  # A crash fails one test, not all that follow.
            raise
