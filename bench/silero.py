"""Silero VAD, from its makers' package: a small model that is run once per 32 ms of audio."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from downloads import DEFAULT_FOLDER, wheel_file
from runtimes import Feed, Run

# The first nests If four deep around an LSTM. The second has one If, and the cell written out.
VERSIONS = ["6.0.0", "6.3"]
RATE = 16000


def model_file(version: str, folder: Path = DEFAULT_FOLDER) -> Path:
    path = folder / f"silero-{version}.onnx"
    return wheel_file(f"silero-vad=={version}", "silero_vad/data/silero_vad.onnx", path)


def audio(seconds: int, rate: int = RATE) -> npt.NDArray[np.float32]:
    """Seeded, speech-like sound: gliding vowels in syllables, with pauses, over faint noise."""
    time = np.arange(seconds * rate) / rate
    pitch = 130 + 30 * np.sin(2 * np.pi * 1.3 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = [550 + 250 * np.sin(11 * time), 1500 + 550 * np.sin(7 * time), 2600 + 0 * time]
    voice = sum(
        np.sin(harmonic * phase) / (1 + ((harmonic * pitch - formant) / 80) ** 2) / (index + 1)
        for harmonic in range(1, 24)
        for index, formant in enumerate(formants)
    )
    envelope = np.abs(np.sin(2 * np.pi * 2 * time)) * (time % 3 < 2)
    noise = np.random.default_rng(1).normal(0, 0.002, time.size)
    return np.asarray(0.2 * voice * envelope + noise, np.float32)


def chunks(samples: npt.NDArray[np.float32], rate: int = RATE) -> Iterator[npt.NDArray[np.float32]]:
    """Cuts [batch, time] into steps of 32 ms, each after the last 4 ms of the one before."""
    step, context = rate * 32 // 1000, rate * 4 // 1000
    for start in range(0, samples.shape[1] - step - context + 1, step):
        yield np.ascontiguousarray(samples[:, start : start + step + context])


def stream(
    run: Run,
    steps: Sequence[npt.NDArray[np.float32]],
    rate: int = RATE,
) -> tuple[list[Any], Any]:
    """Gives each step's probability of speech, and the last state."""
    feed: Feed = {"sr": np.array(rate), "state": np.zeros((2, len(steps[0]), 128), np.float32)}
    probabilities = []
    for feed["input"] in steps:
        probability, feed["state"] = run(feed)
        probabilities.append(probability)
    return probabilities, feed["state"]
