"""Tensors pass between Tenon and PyTorch on a GPU, and half-precision models run there."""

import numpy as np
import pytest
import torch
from torch import nn

import measure
import models
import tenon

SPIN_CYCLES = 50_000_000  # keeps a stream busy for long enough that a missing wait shows


def load(tmp_path, network, **options):
    models.export(network, tmp_path / "model.onnx")
    return tenon.Model(tmp_path / "model.onnx", device="cuda", **options)


def linear(tmp_path):
    module = models.seeded(lambda: nn.Linear(64, 32))
    network = models.Network(module, {"x": torch.zeros(2, 64)}, "y", {0: "batch"})
    return load(tmp_path, network), module.cuda().double()


def test_round_trip_keeps_the_address():
    original = torch.arange(24.0, device="cuda").reshape(4, 6).T[1:]
    tensor = tenon.from_dlpack(original)
    assert tensor.device == "cuda:0"
    back = torch.from_dlpack(tensor)
    assert (back.data_ptr(), back.stride()) == (original.data_ptr(), original.stride())
    assert np.array_equal(tensor.to("cpu"), original.cpu())


@torch.no_grad()
@pytest.mark.parametrize("own_stream", [False, True])
def test_run_waits_for_the_producer(tmp_path, own_stream):
    model, reference = linear(tmp_path)
    x = torch.zeros(64, 5, device="cuda").T
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        for _ in range(4):
            torch.cuda._sleep(SPIN_CYCLES)
            x.normal_()
            y = torch.from_dlpack(model.run({"x": x})["y"])
            assert y.is_cuda
            assert measure.relative_error(y.cpu(), reference(x.double()).cpu()) < 1e-6


@torch.no_grad()
def test_result_outlives_its_model_while_a_stream_reads_it(tmp_path):
    model, reference = linear(tmp_path)
    x = torch.randn(5, 64, device="cuda")
    y = torch.from_dlpack(model.run({"x": x})["y"])
    torch.cuda._sleep(SPIN_CYCLES)
    late = y.clone()
    del y
    model.run({"x": -x})
    del model
    assert measure.relative_error(late.cpu(), reference(x.double()).cpu()) < 1e-6


@torch.no_grad()
@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3", "minilm"])
def test_half_precision_model(tmp_path, name):
    network = models.build(name)
    if name == "minilm":
        # With any other, the exporter mixes f32 and f16 in one node, which ONNX forbids.
        network.module.model.set_attn_implementation("eager")
    expected = network.module(*network.inputs.values())
    inputs = {
        key: (x.half() if x.is_floating_point() else x).cuda() for key, x in network.inputs.items()
    }
    module = network.module.half().cuda()
    model = load(tmp_path, models.Network(module, inputs, network.output, network.dynamic_axes))
    assert [step.op_type for step in model.profile(inputs) if step.device == "cpu"] == []
    error = measure.relative_error(model.run(inputs)[network.output].to("cpu"), expected)
    assert error < 3 * measure.relative_error(module(*inputs.values()).cpu(), expected)
