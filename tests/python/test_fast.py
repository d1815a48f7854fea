"""`fast` precision on pretrained models: no worse than simulated TF32, and the same predictions."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_sample_images

import export
import models
import tenon
from measure import relative_error

SENTENCES = ["The cat sat on the mat.", "Shares fell sharply after the bank's warning on Tuesday."]


def to_tf32(tensor):
    """Rounds to the nearest value with a significand of ten bits."""
    return ((tensor.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def simulate_tf32(module):
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.weight.copy_(to_tf32(layer.weight))
            layer.register_forward_pre_hook(lambda _, inputs: to_tf32(inputs[0]))


def real_inputs(name):
    if name == "minilm":
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        encoded = tokenizer(SENTENCES, padding=True, return_tensors="pt")
        return {key: encoded[key] for key in ("input_ids", "attention_mask", "token_type_ids")}
    photos = torch.tensor(np.stack(load_sample_images().images)).permute(0, 3, 1, 2) / 127.5 - 1
    return {"input": torch.nn.functional.interpolate(photos, models.IMAGE_SIZE, mode="area")}


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "vit", "minilm"])
@torch.no_grad()
def test_is_as_accurate_as_tf32(name):
    inputs = real_inputs(name)
    module = models.build(name, pretrained=True).module
    expected = module(*inputs.values()).numpy()
    simulate_tf32(module)
    tf32_error = relative_error(module(*inputs.values()), expected)

    model = tenon.Model(export.model_file(name), precision="fast")
    (actual,) = model.run(models.as_numpy(inputs)).values()
    print(f"{name}: fast {relative_error(actual, expected):.1e}, TF32 {tf32_error:.1e}")
    assert relative_error(actual, expected) <= tf32_error
    np.testing.assert_array_equal(np.argmax(actual, -1), np.argmax(expected, -1))
