"""A pytest plugin that gives every model of the suites in tests/python the GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import engines
import tenon


class GpuEngine(engines.Engine):
    """Stays in this process, since no instruction set has to be chosen."""

    def start(self):
        self.process = ThreadPoolExecutor(1)


tenon.Model = partial(tenon.Model, device="cuda")
engines.Engine = GpuEngine
engines.instruction_sets = lambda: ["cuda"]
