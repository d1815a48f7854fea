"""Small seeded models of well-known architectures stay on the GPU, and agree with the CPU."""

import numpy as np
import pytest
import torch
import transformers as hf
from torch import nn
from torch.nn import functional

import measure
import models
import tenon

WIDTH = 64
LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": WIDTH}
HALVES = {
    f"{half}_{name}": value
    for half in ("encoder", "decoder")
    for name, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 2 * WIDTH}.items()
}


def ids(length):
    return torch.randint(100, (2, length))


def mask(*shape):
    ones = torch.ones(2, *shape, dtype=torch.long)
    ones[1, ..., -5:] = 0
    return ones


def detr():
    backbone = hf.ResNetConfig(depths=[1] * 4, hidden_sizes=[32] * 4, out_features=["stage4"])
    config = hf.DetrConfig(backbone_config=backbone, d_model=WIDTH, num_queries=20, **HALVES)
    inputs = {"pixel_values": torch.randn(2, 3, 160, 192), "pixel_mask": mask(160, 192)}
    return hf.DetrModel(config), inputs


def whisper():
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig(d_model=WIDTH, **HALVES))
    text = {"decoder_input_ids": ids(40), "decoder_attention_mask": mask(40)}
    return model, {"input_features": torch.randn(2, 80, 3000), **text}


def dinov2():
    return hf.Dinov2Model(hf.Dinov2Config(**LAYERS)), {"pixel_values": torch.randn(2, 3, 154, 112)}


def t5():
    config = hf.T5Config(vocab_size=100, d_model=WIDTH, d_kv=16, d_ff=128, num_layers=2)
    inputs = {"input_ids": ids(50), "attention_mask": mask(50), "decoder_input_ids": ids(40)}
    return hf.T5ForConditionalGeneration(config), inputs


def wav2vec2():
    config = hf.Wav2Vec2Config(conv_dim=[32] * 7, intermediate_size=128, **LAYERS)
    return hf.Wav2Vec2ForCTC(config), {"input_values": torch.randn(2, 16000)}


def vits():
    """The architecture of Piper's voices, with no noise."""
    sizes = {"hidden_size": WIDTH, "ffn_dim": 128, "flow_size": WIDTH, "num_hidden_layers": 1}
    noise = {"noise_scale": 0.0, "noise_scale_duration": 0.0}
    config = hf.VitsConfig(vocab_size=100, upsample_initial_channel=64, **sizes, **noise)
    return hf.VitsModel(config), {"input_ids": ids(30), "attention_mask": mask(30)}


class Segmenter(nn.Module):
    """The parts of text detectors, style networks and optical flow."""

    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1, padding_mode="reflect"), nn.InstanceNorm2d(16, affine=True)
        )
        self.middle = nn.Sequential(nn.Conv2d(16, 32, 3, 2, 1), nn.GroupNorm(4, 32), nn.SiLU())
        self.flow = nn.Conv2d(48, 2, 1)
        self.up = nn.ConvTranspose2d(48, 8, 2, 2)

    def forward(self, image):
        fine = self.down(image)
        both = torch.cat([fine, functional.interpolate(self.middle(fine), scale_factor=2)], 1)
        grid = self.flow(both).tanh().permute(0, 2, 3, 1)
        y = self.up(functional.grid_sample(both, grid, align_corners=False))
        y = functional.interpolate(y, scale_factor=1.5, mode="bilinear")
        return (y.flatten(2).topk(100).values,)


def segmenter():
    return Segmenter(), {"image": torch.randn(2, 3, 64, 96)}


def export(architecture, path):
    """Gives inputs for the file."""
    torch.manual_seed(0)
    model, inputs = architecture()
    if isinstance(model, hf.PreTrainedModel):
        model.config.use_cache = False
    module = models.FirstOutput(model, list(inputs)).eval()
    models.export(models.Network(module, inputs, "y", {0: "batch"}), path, opset=20)
    return models.as_numpy(inputs)


def compare(path, inputs):
    """The distance from the CPU, and the operators that ran there."""
    model = tenon.Model(path, device="cuda", threads=4)
    results = [np.asarray(model.run(inputs)["y"]) for _ in range(3)]
    assert all(np.array_equal(result, results[0]) for result in results)
    on_cpu = {step.op_type for step in model.profile(inputs) if step.device == "cpu"}
    expected = tenon.Model(path, threads=1).run(inputs)["y"]
    return measure.relative_error(results[0], expected), on_cpu


@pytest.mark.parametrize("architecture", [detr, whisper, dinov2, t5, wav2vec2, segmenter])
def test_stays_on_the_gpu(tmp_path, architecture):
    path = tmp_path / "model.onnx"
    error, on_cpu = compare(path, export(architecture, path))
    assert error < measure.EXACT_TOLERANCE
    assert not on_cpu


def test_speech_leaves_only_noise_and_dynamic_shapes_to_the_cpu(tmp_path):
    path = tmp_path / "model.onnx"
    error, on_cpu = compare(path, export(vits, path))
    assert error < measure.EXACT_TOLERANCE
    assert on_cpu <= {"NonZero", "RandomNormal", "RandomNormalLike"}
