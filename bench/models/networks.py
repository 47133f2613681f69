"""The image classifiers of the benchmark, built in PyTorch and exported to ONNX."""

import warnings
from pathlib import Path
from typing import Any

from bench.models.cache import cached

# Trained weights, by their names on Hugging Face.
TRAINED = {"resnet50": "resnet50.a1_in1k", "resnet18": "resnet18.a1_in1k"}
# torchvision's architectures, with random weights.
UNTRAINED = {
    "mobilenet_v2": "mobilenet_v2",
    "mobilenet_v3_large": "mobilenet_v3_large",
    "efficientnet_b0": "efficientnet_b0",
    "shufflenet_v2": "shufflenet_v2_x1_0",
}
NAMES = (*TRAINED, *UNTRAINED)
# Before any of torchvision's names: that architecture with random weights, which needs no download.
RANDOM_PREFIX = "random_"
IMAGE_SIZE = 224


def calibrate(network: Any, size: int = IMAGE_SIZE) -> None:
    """Gives each BatchNorm its input's real statistics, so that activations keep a sane scale.

    Without them the signal dies away: outputs would agree whatever the kernels did, and denormal
    numbers would distort the times.
    """
    import torch

    network.eval()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.0)
            torch.nn.init.normal_(module.bias, 0.3, 0.2)
            module.momentum = None
            module.train()
    with torch.no_grad():
        network(torch.randn(4, 3, size, size))


def build(name: str) -> Any:
    """The network as a torch.nn.Module, with the same weights every time."""
    import torch

    if name in TRAINED:
        import timm

        return timm.create_model(f"hf_hub:timm/{TRAINED[name]}", pretrained=True).eval()
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.get_model(UNTRAINED.get(name, name.removeprefix(RANDOM_PREFIX)))
    calibrate(network)
    return network.eval()


def onnx_file(name: str, batch: int = 1, size: int = IMAGE_SIZE) -> Path:
    """The network for one input shape, in the form that every peer's converter reads."""

    def export(path: Path) -> None:
        import torch

        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                build(name),
                (torch.zeros(batch, 3, size, size),),
                path,
                input_names=["image"],
                output_names=["logits"],
                opset_version=17,
                dynamo=False,
            )

    suffix = "" if (batch, size) == (1, IMAGE_SIZE) else f"_{batch}x3x{size}x{size}"
    return cached(f"{name}{suffix}.onnx", export)
