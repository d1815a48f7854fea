"""Real inputs for the zoo: pictures from scikit-image, and speech from pyannote.audio."""

import json
import wave
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image
from tokenizers import Tokenizer

from downloads import DEFAULT_FOLDER, cached, hub_file, wheel_file

Floats = npt.NDArray[np.float32]

FOLDER = DEFAULT_FOLDER / "samples"
RATE = 16000
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def companion(repository: str, name: str) -> Path:
    """A file that lies beside a model on the hub."""
    return hub_file(repository, name, FOLDER / repository / name)


def read_json(path: Path) -> Any:  # noqa: ANN401
    return json.loads(path.read_bytes())


def tokenizer(repository: str) -> Tokenizer:
    """It pads a batch to its longest text."""
    loaded = Tokenizer.from_file(str(companion(repository, "tokenizer.json")))
    loaded.enable_padding()
    return loaded


def picture(name: str) -> Image.Image:
    path = wheel_file("scikit-image==0.26.0", f"skimage/data/{name}.png", FOLDER / f"{name}.png")
    with Image.open(path) as image:
        return image.convert("RGB")


def pixels(
    image: Image.Image,
    size: tuple[int, int],
    mean: npt.ArrayLike = IMAGENET_MEAN,
    deviation: npt.ArrayLike = IMAGENET_DEVIATION,
) -> Floats:
    """A batch of one image, resized to (width, height) and normalized."""
    normalized = (np.asarray(image.resize(size)) / 255 - np.asarray(mean)) / np.asarray(deviation)
    return np.ascontiguousarray(normalized.transpose(2, 0, 1)[None], np.float32)


def speech(start: float, end: float) -> Floats:
    """Those seconds of a telephone call."""
    name = "pyannote/audio/sample/sample.wav"
    with wave.open(str(wheel_file("pyannote.audio==4.2.0", name, FOLDER / "call.wav"))) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return np.asarray(samples[round(start * RATE) : round(end * RATE)] / 32768, np.float32)


def whisper_features(start: float, end: float) -> Floats:
    def write(path: Path) -> None:
        from transformers import WhisperFeatureExtractor

        features = WhisperFeatureExtractor()(speech(start, end), sampling_rate=RATE)
        np.save(path, np.asarray(features["input_features"], np.float32))

    return np.asarray(np.load(cached(FOLDER / f"call-{start}-{end}.npy", write)), np.float32)
