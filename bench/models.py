"""The benchmark's models as PyTorch modules. Only pretrained weights need the network."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision.models
from torch import nn

IMAGE_SIZE = 224
MINILM_VOCABULARY = 30522


@dataclass(frozen=True)
class Network:
    """A module in evaluation mode. `inputs` are examples of its arguments, in order."""

    module: nn.Module
    inputs: dict[str, torch.Tensor]
    output: str
    dynamic_axes: dict[int, str]  # of every input and output that is not in `own_axes`
    more_outputs: tuple[str, ...] = ()
    own_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class FirstOutput(nn.Module):
    """Gives a Transformers model positional inputs and a plain tensor as its result."""

    def __init__(self, model: nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]
        return result


def images(batch: int, size: int = IMAGE_SIZE) -> dict[str, torch.Tensor]:
    """Seeded images with detail at a coarse and at a fine scale."""
    generator = torch.Generator().manual_seed(1)
    coarse = torch.randn(batch, 3, 4, 4, generator=generator)
    fine = torch.randn(batch, 3, size, size, generator=generator)
    return {"input": nn.functional.interpolate(coarse, size, mode="bilinear") + 0.5 * fine}


def tokens(batch: int, length: int, vocabulary: int = MINILM_VOCABULARY) -> dict[str, torch.Tensor]:
    """Seeded text. Each row has one more position of padding than the row before."""
    generator = torch.Generator().manual_seed(1)
    lengths = (length - torch.arange(batch)).clamp(min=1)
    return {
        "input_ids": torch.randint(vocabulary, (batch, length), generator=generator),
        "attention_mask": (torch.arange(length) < lengths[:, None]).long(),
        "token_type_ids": torch.zeros(batch, length, dtype=torch.long),
    }


def as_numpy(inputs: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in inputs.items()}


@torch.no_grad()
def seeded(construct: Callable[[], nn.Module], image_size: int = IMAGE_SIZE) -> nn.Module:
    """Constructs a module whose random weights are spread like trained ones.

    Fresh modules have zero biases, unit norms and layer scales of 1e-6, which hide mistakes and
    let a runtime drop work. BatchNorm gets the statistics of the activations that reach it.
    """
    torch.manual_seed(0)
    module = construct()
    for name, parameter in module.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.05, 0.5)
        elif name.endswith("bias"):
            parameter.normal_(0.0, 0.1)
        elif parameter.dim() == 1:
            parameter.uniform_(0.3, 1.0)

    module.eval()
    norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]
    if norms:
        for norm in norms:
            norm.train()
            norm.momentum = 1.0
        module(images(8, image_size)["input"])
    return module.eval()


def classifier(module: nn.Module, batch: int, size: int = IMAGE_SIZE) -> Network:
    return Network(module.eval(), images(batch, size), "logits", {0: "batch"})


def encoder(model: nn.Module, inputs: dict[str, torch.Tensor]) -> Network:
    module = FirstOutput(model, list(inputs)).eval()
    return Network(module, inputs, "last_hidden_state", {0: "batch", 1: "length"})


def convolutional(name: str, repository: str | None, pretrained: bool, batch: int) -> Network:
    construct = partial(torchvision.models.get_model, name)
    if not (pretrained and repository):
        return classifier(seeded(construct), batch)

    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    module = construct()
    module.load_state_dict(load_file(hf_hub_download(repository, "model.safetensors")))
    return classifier(module, batch)


def vit(pretrained: bool, batch: int) -> Network:
    from transformers import ViTConfig, ViTForImageClassification

    model: nn.Module
    if pretrained:
        model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    else:
        config = ViTConfig(id2label={label: str(label) for label in range(1000)})
        model = seeded(lambda: ViTForImageClassification(config))
    return classifier(FirstOutput(model, ["pixel_values"]), batch)


def minilm(pretrained: bool, batch: int) -> Network:
    from transformers import BertConfig, BertModel

    model: nn.Module
    if pretrained:
        model = BertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    else:
        config = BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
        model = seeded(lambda: BertModel(config, add_pooling_layer=False))
    return encoder(model, tokens(batch, 128))


MODELS: dict[str, Callable[[bool, int], Network]] = {
    "resnet18": partial(convolutional, "resnet18", "timm/resnet18.a1_in1k"),
    "resnet50": partial(convolutional, "resnet50", "timm/resnet50.a1_in1k"),
    "mobilenetv2": partial(convolutional, "mobilenet_v2", None),
    "mobilenetv3": partial(convolutional, "mobilenet_v3_small", None),
    "efficientnet": partial(convolutional, "efficientnet_b0", None),
    "convnext": partial(convolutional, "convnext_tiny", None),
    "vit": vit,
    "minilm": minilm,
}


def build(name: str, *, pretrained: bool = False, batch: int = 2) -> Network:
    """One of MODELS. Those with no published weights here are seeded either way."""
    return MODELS[name](pretrained, batch)


def export(network: Network, path: Path, *, opset: int = 17, dynamo: bool = False) -> None:
    """Writes an ONNX file with PyTorch's TorchScript exporter or, if `dynamo`, its newer one."""
    examples = tuple(network.inputs.values())
    outputs = [network.output, *network.more_outputs]
    axes = dict.fromkeys([*network.inputs, *outputs], network.dynamic_axes) | network.own_axes
    if dynamo:
        shapes = torch.export.ShapesCollection()
        for name, example in network.inputs.items():
            shapes[example] = dict.fromkeys(axes[name], torch.export.Dim.DYNAMIC)
        write = partial(
            torch.onnx.export, dynamic_shapes=shapes.dynamic_shapes(network.module, examples)
        )
    else:
        write = partial(torch.onnx.export, dynamic_axes=axes)
    with warnings.catch_warnings(action="ignore"):
        write(
            network.module,
            examples,
            str(path),
            input_names=list(network.inputs),
            output_names=outputs,
            opset_version=opset,
            dynamo=dynamo,
            external_data=False,
            verbose=False,
        )
