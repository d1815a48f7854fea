"""The zoo's models that the hub has as PyTorch weights alone, ready for export."""

from collections.abc import Callable

import torch
import transformers
from torch import nn

import models
from models import FirstOutput, Network
from zoo_files import DETR, RERANKER, T5, WAV2VEC2

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def reranker() -> Network:
    model = transformers.BertForSequenceClassification.from_pretrained(RERANKER)
    inputs = models.tokens(2, 16)
    module = FirstOutput(model, list(inputs)).eval()
    axes = {"logits": {0: "batch"}}
    return Network(module, inputs, "logits", {0: "batch", 1: "length"}, own_axes=axes)


def dinov2() -> Network:
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    inputs = {"pixel_values": torch.zeros(2, 3, 56, 84)}
    module = FirstOutput(model, list(inputs)).eval()
    axes = {"last_hidden_state": {0: "batch", 1: "patches"}}
    return Network(module, inputs, "last_hidden_state", IMAGE_AXES, own_axes=axes)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.DetrForObjectDetection.from_pretrained(DETR)

    def forward(self, pixels: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(pixel_values=pixels, pixel_mask=mask)
        return result.logits, result.pred_boxes


def detr() -> Network:
    inputs = {
        "pixel_values": torch.zeros(2, 3, 96, 128),
        "pixel_mask": torch.ones(2, 96, 128, dtype=torch.long),
    }
    axes = {"pixel_values": IMAGE_AXES, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    return Network(Detector().eval(), inputs, "logits", {0: "batch"}, ("pred_boxes",), axes)


def wav2vec2() -> Network:
    model = transformers.Wav2Vec2ForCTC.from_pretrained(WAV2VEC2)
    inputs = {"input_values": torch.zeros(2, 4000)}
    module = FirstOutput(model, list(inputs)).eval()
    axes = {"logits": {0: "batch", 1: "frames"}}
    return Network(module, inputs, "logits", {0: "batch", 1: "samples"}, own_axes=axes)


class T5Half(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The dynamo exporter fails on the default, which is scaled_dot_product_attention.
        self.model = transformers.T5ForConditionalGeneration.from_pretrained(
            T5, attn_implementation="eager"
        )

    def cache(self, kind: str, length: int) -> dict[str, torch.Tensor]:
        """An example of each layer's keys and values."""
        config = self.model.config
        return {
            f"{kind}.{layer}.{part}": torch.zeros(2, config.num_heads, length, config.d_kv)
            for layer in range(config.num_layers)
            for part in ("key", "value")
        }


class T5Encoder(T5Half):
    """Gives the hidden state, and the keys and values that each layer of the decoder attends to."""

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        hidden = self.model.encoder(input_ids=ids, attention_mask=mask)[0]
        heads = (*ids.shape, self.model.config.num_heads, -1)
        projections = [
            block.get_submodule(f"layer.1.EncDecAttention.{name}")
            for block in self.model.decoder.block
            for name in "kv"
        ]
        return hidden, *(project(hidden).view(heads).transpose(1, 2) for project in projections)


class T5Decoder(T5Half):
    """One step: gives the logits, and its own keys and values with those of the new tokens."""

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, hidden, *states = inputs
        pairs = list(zip(states[::2], states[1::2], strict=True))
        cross = transformers.DynamicCache(pairs[: len(pairs) // 2])
        own = transformers.DynamicCache(pairs[len(pairs) // 2 :])
        logits = self.model(
            decoder_input_ids=ids,
            attention_mask=mask,
            encoder_outputs=(hidden,),
            cache=transformers.EncoderDecoderCache(own, cross),
            use_cache=True,
        ).logits
        return logits, *(state for layer in own for state in layer[:2])


def t5_encoder() -> Network:
    module = T5Encoder().eval()
    inputs = models.tokens(2, 7)
    del inputs["token_type_ids"]
    cross = module.cache("cross", 7)
    axes = {name: {0: "batch", 2: "length"} for name in cross}
    return Network(module, inputs, "hidden_state", {0: "batch", 1: "length"}, tuple(cross), axes)


def t5_decoder() -> Network:
    module = T5Decoder().eval()
    cross, past, present = (module.cache(*x) for x in [("cross", 7), ("past", 5), ("present", 8)])
    inputs = {
        "input_ids": models.tokens(2, 3)["input_ids"],
        "attention_mask": models.tokens(2, 7)["attention_mask"],
        "hidden_state": torch.zeros(2, 7, module.model.config.d_model),
    }
    axes = {name: {0: "batch", 1: "new"} for name in ("input_ids", "logits")}
    for states, length in [(cross, "length"), (past, "past"), (present, "total")]:
        axes |= {name: {0: "batch", 2: length} for name in states}
    return Network(
        module, inputs | cross | past, "logits", {0: "batch", 1: "length"}, tuple(present), axes
    )


NETWORKS: dict[str, Callable[[], Network]] = {
    "reranker": reranker,
    "dinov2": dinov2,
    "detr": detr,
    "wav2vec2": wav2vec2,
    "t5-encoder": t5_encoder,
    "t5-decoder": t5_decoder,
}
