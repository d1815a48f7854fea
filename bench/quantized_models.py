"""The 8-bit forms of the benchmark's models: the hub's, or made by ONNX Runtime's own tools."""

from pathlib import Path

from onnxruntime import quantization

import export
import models
from downloads import DEFAULT_FOLDER, cached, hub_file
from runtimes import Feed

NAMES = ("minilm", "resnet50", "mobilenetv2")
CALIBRATION_IMAGES = 8


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.images = iter(models.images(CALIBRATION_IMAGES)["input"].numpy())

    def get_next(self) -> Feed | None:
        image = next(self.images, None)
        return None if image is None else {"input": image[None]}


def quantize_statically(source: Path, path: Path) -> None:
    """QDQ with unsigned activations, which ONNX Runtime runs fastest on x86, and per channel."""
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path, path, Calibration(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def model_file(name: str, folder: Path = DEFAULT_FOLDER) -> Path:
    path = folder / f"{name}-int8.onnx"
    if name == "minilm":
        return hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", path)
    return cached(path, lambda draft: quantize_statically(export.model_file(name, folder), draft))
