"""Builds the benchmark's C programs."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def build(target: str) -> Path:
    folder = ROOT / "build/bench"
    for arguments in (
        ["-S", ROOT / "bench", "-B", folder],
        ["--build", folder, "-t", target, "-j2"],
    ):
        subprocess.run(["cmake", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return folder / target
