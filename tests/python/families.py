"""Small, seeded members of the model families, with the blocks of the full-sized ones."""

from functools import partial

import transformers
from torchvision.models import convnext, efficientnet, mobilenetv2, mobilenetv3, resnet

import models

IMAGE_SIZE = 64
VOCABULARY = 100
CLASSES = 10
TRANSFORMER = {
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 100,
    "initializer_range": 0.2,
}


def convolutional(construct, *arguments, **options):
    construct = partial(construct, *arguments, num_classes=CLASSES, **options)
    return models.classifier(models.seeded(construct, IMAGE_SIZE), 2, IMAGE_SIZE)


def small_resnet(_):
    return convolutional(resnet.ResNet, resnet.Bottleneck, [2, 1, 1, 1], width_per_group=8)


def small_mobilenetv2(_):
    # Expansion, channels, blocks, stride.
    stages = [[1, 16, 1, 1], [6, 24, 2, 2], [6, 32, 1, 2]]
    return convolutional(mobilenetv2.MobileNetV2, inverted_residual_setting=stages)


def small_mobilenetv3(_):
    block = partial(mobilenetv3.InvertedResidualConfig, dilation=1, width_mult=1.0)
    # Input channels, kernel, expanded and output channels, squeeze-and-excite, activation, stride.
    blocks = [
        block(16, 3, 16, 16, True, "RE", 2),
        block(16, 3, 72, 24, False, "RE", 2),
        block(24, 5, 96, 24, True, "HS", 1),
    ]
    return convolutional(mobilenetv3.MobileNetV3, blocks, last_channel=64)


def small_efficientnet(_):
    # Expansion, kernel, stride, input and output channels, blocks.
    stages = [(1, 3, 1, 32, 16, 1), (6, 5, 2, 16, 24, 2)]
    blocks = [efficientnet.MBConvConfig(*stage) for stage in stages]
    return convolutional(efficientnet.EfficientNet, blocks, dropout=0.2)


def small_convnext(_):
    stages = [convnext.CNBlockConfig(24, 40, 2), convnext.CNBlockConfig(40, None, 1)]
    return convolutional(convnext.ConvNeXt, stages)


def small_vit(attention):
    config = transformers.ViTConfig(
        **TRANSFORMER, image_size=IMAGE_SIZE, num_labels=CLASSES, attn_implementation=attention
    )
    model = models.seeded(lambda: transformers.ViTForImageClassification(config))
    return models.classifier(models.FirstOutput(model, ["pixel_values"]), 2, IMAGE_SIZE)


def small_bert(attention):
    config = transformers.BertConfig(
        **TRANSFORMER, vocab_size=VOCABULARY, attn_implementation=attention
    )
    model = models.seeded(lambda: transformers.BertModel(config, add_pooling_layer=False))
    return models.encoder(model, models.tokens(2, 7, VOCABULARY))


# Each takes the name of a Transformers attention implementation.
FAMILIES = {
    "resnet": small_resnet,
    "mobilenetv2": small_mobilenetv2,
    "mobilenetv3": small_mobilenetv3,
    "efficientnet": small_efficientnet,
    "convnext": small_convnext,
    "vit": small_vit,
    "bert": small_bert,
}
