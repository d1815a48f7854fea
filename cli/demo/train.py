"""Trains the model of `tenon demo`, and writes it and the held-out digits beside this file.

Needs torch, onnx, onnxscript and scikit-learn. The digits are scikit-learn's copy of "Optical
Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the UCI Machine Learning
Repository.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent
FULL_INK = 16
EPOCHS = 30
BATCH = 64


class Digits(nn.Module):
    """From u8 images [batch, 8, 8] to the probabilities of the ten digits."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(0.3),
            nn.Linear(32 * 4 * 4, 10),
        )

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(images.float().unsqueeze(1) / FULL_INK)
        return logits

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.logits(images).softmax(dim=1)


def train(images: torch.Tensor, labels: torch.Tensor) -> Digits:
    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.logits(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    return model.eval()


def export(model: Digits, images: torch.Tensor) -> None:
    program = torch.onnx.export(
        model,
        (images,),
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_shapes=[{0: "batch"}],
        dynamo=True,
    )
    assert program is not None
    proto = program.model_proto
    # The exporter's notes hold stack traces, with the paths of whoever runs this.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(proto, FOLDER / "digits.onnx")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images, held_out, labels, held_out_labels = train_test_split(
        digits.images.astype(np.uint8),
        digits.target,
        test_size=0.2,
        stratify=digits.target,
        random_state=0,
    )
    model = train(torch.from_numpy(images), torch.from_numpy(labels))
    right = model(torch.from_numpy(held_out)).argmax(dim=1).numpy() == held_out_labels
    print(f"{right.sum()} of {len(right)} held-out digits are right")
    export(model, torch.from_numpy(held_out))
    np.savez_compressed(
        FOLDER / "held_out.npz", images=held_out, labels=held_out_labels.astype(np.uint8)
    )


if __name__ == "__main__":
    main()
