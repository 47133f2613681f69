"""Exports or downloads the zoo's models, once."""

import shutil
import warnings
from pathlib import Path

from bench.models.cache import cached
from bench.models.zoo.models import (
    NETWORKS,
    PIPER_FILE,
    PIPER_REPOSITORY,
    PIPER_SAMPLES,
    Inputs,
    Network,
)

NAMES = (
    *(f"{name}-{each}" for name, network in NETWORKS.items() for each in network.exporters),
    "piper",
)


def export(network: Network, exporter: str, path: Path) -> None:
    import torch

    example = tuple(torch.from_numpy(array) for array in network.samples[0].values())
    options: dict[str, object] = {"dynamo": False, "dynamic_axes": network.axes}
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for tensor, axes in zip(example, network.axes.values(), strict=True):
            shapes[tensor] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        options = {"dynamo": True, "dynamic_shapes": shapes, "verbose": False}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.build(),
            example,
            path,
            input_names=list(network.axes),
            output_names=list(network.outputs),
            **options,
        )


def _make(name: str, folder: Path) -> None:
    folder.mkdir()
    if name == "piper":
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(PIPER_REPOSITORY, PIPER_FILE), folder / "model.onnx")
    else:
        network, exporter = name.split("-")
        export(NETWORKS[network], exporter, folder / "model.onnx")


def model_file(name: str) -> Path:
    """In a folder of its own, since the weights may lie beside it."""
    return cached(f"zoo/{name}", lambda folder: _make(name, folder)) / "model.onnx"


def samples(name: str) -> tuple[Inputs, ...]:
    return PIPER_SAMPLES if name == "piper" else NETWORKS[name.split("-")[0]].samples
