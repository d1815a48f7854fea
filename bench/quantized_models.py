"""The 8-bit forms of three models, from the hub or by ONNX Runtime's own tools, and real inputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization
from PIL import ImageOps

import export
from downloads import DEFAULT_FOLDER, cached, hub_file
from measure import peer_session
from runtimes import Feed
from zoo_samples import picture, pixels, tokenizer

NAMES = ("minilm", "resnet50", "mobilenetv2")
MINILM = "Xenova/all-MiniLM-L6-v2"
IMAGE_SIZE = (224, 224)
CALIBRATION_PICTURES = ("astronaut", "coffee", "motorcycle_left", "camera")
TEST_PICTURES = ("chelsea", "coins")
SENTENCES = (
    "The ferry leaves the north pier at seven, unless the fog is too thick to see the buoys.",
    "Knead the dough for ten minutes, then let it rise in a warm place until it has doubled.",
    "A compiler may reorder any two loads that it can prove do not depend on each other.",
    "Rents in the old town rose by a third, while wages hardly moved over the same decade.",
    "She tuned the cello, nodded to the pianist, and began the slow movement from memory.",
    "Glaciers carved these valleys, and left boulders far from the rock they came from.",
    "If the fever lasts more than three days, or the child will not drink, call a doctor.",
    "The visitors scored twice in the last five minutes and won the cup on penalties.",
)


def pictures(names: tuple[str, ...]) -> Iterator[Feed]:
    """Each as it is, and mirrored."""
    for image in map(picture, names):
        for view in (image, ImageOps.mirror(image)):
            yield {"input": pixels(view, IMAGE_SIZE)}


def text(length: int, first: int = 0) -> Feed:
    """That many tokens of the sentences, from one of them on."""
    encoder = tokenizer(MINILM)
    encoder.enable_truncation(length)
    ids = np.array([encoder.encode(" ".join(SENTENCES[first:] + SENTENCES)).ids], np.int64)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def sample_inputs(name: str) -> list[Feed]:
    if name == "minilm":
        return [text(12 + 6 * first, first) for first in range(len(SENTENCES))]
    return list(pictures(TEST_PICTURES))


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterator[Feed]) -> None:
        self.feeds = feeds

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantize_statically(source: Path, path: Path) -> None:
    """QDQ per channel, with the unsigned activations that ONNX Runtime runs fastest on x86."""
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path,
        path,
        Calibration(pictures(CALIBRATION_PICTURES)),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def model_file(name: str, folder: Path = DEFAULT_FOLDER) -> Path:
    path = folder / f"{name}-int8.onnx"
    if name == "minilm":
        return hub_file(MINILM, "onnx/model_quantized.onnx", path)
    return cached(path, lambda draft: quantize_statically(export.model_file(name, folder), draft))


def exact_peer_session(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    """ONNX Runtime with the slower kernels whose sums do not saturate on x86 without VNNI."""
    return peer_session(model, threads, {"session.x64quantprecision": "1"})
