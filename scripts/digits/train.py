"""Trains the small CNN that scripts/quickstart runs, and writes it and a sample beside this file.

The data is scikit-learn's copy of E. Alpaydin's "Optical Recognition of Handwritten Digits" from
the UCI repository: 1,797 light-on-dark pictures of 8x8 pixels. Needs bench/requirements.txt.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 64
SAMPLE_DIGIT = 7
SAMPLE_SIZE = 64


def make_network() -> Any:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )


def blur_some(images: Any) -> Any:
    """A larger picture loses sharpness on its way down to 8x8, so the network learns those too."""
    blurred = nn.functional.avg_pool2d(images, 3, stride=1, padding=1)
    return torch.lerp(images, blurred, 0.7 * torch.rand(len(images), 1, 1, 1))


def train(network: Any, images: Any, digits: Any) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            logits = network(blur_some(images[batch]))
            nn.functional.cross_entropy(logits, digits[batch]).backward()
            optimiser.step()
        schedule.step()
    network.eval()


def export(network: Any) -> None:
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, 8, 8),),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = (data.images[:, None] / 16).astype(np.float32)
    parts = train_test_split(images, data.target, test_size=0.2, random_state=0)
    train_images, test_images, train_digits, test_digits = map(torch.from_numpy, parts)

    network = make_network()
    train(network, train_images, train_digits)
    correct = int((network(test_images).argmax(dim=1) == test_digits).sum())
    print(f"{correct} of {len(test_digits)} held-out pictures are classified correctly")
    export(network)

    sample = (test_images[test_digits == SAMPLE_DIGIT][0, 0] * 255).byte().numpy()
    picture = Image.fromarray(sample).resize((SAMPLE_SIZE, SAMPLE_SIZE), Image.Resampling.BICUBIC)
    picture.save(FOLDER / "sample.png", optimize=True)


if __name__ == "__main__":
    main()
