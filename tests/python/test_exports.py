"""Each model family, from both of PyTorch's exporters at each opset, against ONNX Runtime."""

from functools import cache

import onnx
import pytest
from onnxscript import ir, version_converter

import models
from families import FAMILIES, IMAGE_SIZE, VOCABULARY
from peer import assert_matches, reference_runs

# Below these the TorchScript exporter fails, or writes an invalid file.
OLDEST_OPSETS = {"convnext": 9, "vit": 9, "bert": 10}
# Above these the dynamo exporter cannot convert Gelu.
NEWEST_OPSETS = {"convnext": 25, "vit": 25, "bert": 25}
SDPA_OPSET = 14
# The dynamo exporter translates a network anew at these opsets, where Gelu and Attention arrive.
# It reaches the others by converting such a translation.
TRANSLATED_OPSETS = {"convnext": [18, 20], "vit": [18, 20, 23], "bert": [18, 20, 23]}

EXPORTS = [
    (family, exporter, opset)
    for family in FAMILIES
    for exporter, opsets in [
        ("torchscript", range(OLDEST_OPSETS.get(family, 7), 21)),
        ("dynamo", range(18, NEWEST_OPSETS.get(family, 27) + 1)),
    ]
    for opset in opsets
]


def inputs_of(family):
    if family == "bert":
        return [models.tokens(*shape, VOCABULARY) for shape in [(2, 7), (1, 33), (5, 4)]]
    return [models.images(batch, IMAGE_SIZE) for batch in (2, 1, 5)]


@cache
def translation(family, opset, folder):
    path = folder / f"{family}-{opset}.onnx"
    models.export(FAMILIES[family]("sdpa"), path, opset=opset, dynamo=True)
    return path


@pytest.mark.parametrize(("family", "exporter", "opset"), EXPORTS)
def test_matches_onnx_runtime(engines, tmp_path, family, exporter, opset):
    path = tmp_path / "model.onnx"
    if exporter == "dynamo":
        translated = max(each for each in TRANSLATED_OPSETS.get(family, [18]) if each <= opset)
        model = ir.load(translation(family, translated, tmp_path.parent))
        version_converter.convert_version(model, opset, fallback=True)
        ir.save(model, path)
    else:
        network = FAMILIES[family]("sdpa" if opset >= SDPA_OPSET else "eager")
        models.export(network, path, opset=opset)
    # An exporter that cannot reach an opset quietly writes another.
    assert [each.version for each in onnx.load(path).opset_import] == [opset]

    feeds, expected = reference_runs(path, inputs_of(family))
    for engine in engines.values():
        assert_matches(engine.run(path, feeds, optimize=False), expected)
        assert_matches(engine.run(path, feeds), expected)
    path.unlink()
