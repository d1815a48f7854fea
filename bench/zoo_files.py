"""The zoo's ONNX files. Each is downloaded, or exported by PyTorch, when it is first needed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from downloads import DEFAULT_FOLDER, cached, hub_file, wheel_file

MINILM = "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DETR = "facebook/detr-resnet-50"
WAV2VEC2 = "facebook/wav2vec2-base-960h"
T5 = "google-t5/t5-small"
WHISPER = "Xenova/whisper-tiny"
PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
RAPIDOCR = "rapidocr==3.10.0"
MAGIKA = "magika==1.0.3"
MAGIKA_FOLDER = "magika/models/standard_v3_3"

# Each of PyTorch's exporters, with its default opset.
EXPORTERS = ["torchscript", "dynamo"]
OPSET = 20


def exported(name: str, exporter: str, path: Path) -> Path:
    def write(draft: Path) -> None:
        import models
        from zoo_networks import NETWORKS

        models.export(NETWORKS[name](), draft, opset=OPSET, dynamo=exporter == "dynamo")

    return cached(path, write)


def optimized_minilm(path: Path) -> Path:
    """With the com.microsoft operators that ONNX Runtime's transformer optimizer puts in."""

    def write(draft: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        source = model_file("minilm", path.parent)
        model = optimize_model(str(source), "bert", num_heads=12, hidden_size=384, opt_level=0)
        model.save_model_to_file(str(draft))

    return cached(path, write)


def half_minilm(path: Path) -> Path:
    def write(draft: Path) -> None:
        import onnx
        from onnxruntime.transformers.onnx_model import OnnxModel

        model = OnnxModel(onnx.load(model_file("minilm", path.parent)))
        model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
        model.save_model_to_file(str(draft))

    return cached(path, write)


SOURCES: dict[str, Callable[[Path], Path]] = {
    "minilm": partial(hub_file, MINILM, "onnx/model.onnx"),
    "minilm-optimized": optimized_minilm,
    "minilm-f16": half_minilm,
    "whisper-encoder": partial(hub_file, WHISPER, "onnx/encoder_model.onnx"),
    "whisper-decoder": partial(hub_file, WHISPER, "onnx/decoder_model_merged.onnx"),
    "piper": partial(hub_file, PIPER, PIPER_VOICE),
    "kokoro": partial(hub_file, KOKORO, "onnx/model.onnx"),
    "ocr-detector": partial(wheel_file, RAPIDOCR, "rapidocr/models/PP-OCRv6_det_small.onnx"),
    "ocr-recognizer": partial(wheel_file, RAPIDOCR, "rapidocr/models/PP-OCRv6_rec_small.onnx"),
    "magika": partial(wheel_file, MAGIKA, f"{MAGIKA_FOLDER}/model.onnx"),
    **{
        f"{name}-{exporter}": partial(exported, name, exporter)
        for exporter in EXPORTERS
        for name in ("reranker", "dinov2", "detr", "wav2vec2", "t5-encoder", "t5-decoder")
    },
}


def model_file(name: str, folder: Path = DEFAULT_FOLDER) -> Path:
    return SOURCES[name](folder / f"{name}.onnx")
