"""The networks of the CUDA benchmark, with random weights, so that nothing is downloaded."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bench.models import networks
from bench.models.cache import cached
from bench.models.workloads import Array, tokens

NAMES = ("resnet50", "mobilenet_v2", "bert_base", "vit_b_16")
TOKENS = 128


def inputs(name: str, batch: int) -> dict[str, Array]:
    if name == "bert_base":
        return {key: tokens(TOKENS, batch)[key] for key in ("input_ids", "attention_mask")}
    shape = (batch, 3, networks.IMAGE_SIZE, networks.IMAGE_SIZE)
    return {"pixel_values": np.random.default_rng(0).standard_normal(shape, dtype=np.float32)}


def build(name: str) -> Any:
    """A torch.nn.Module that takes the inputs in order and gives one tensor."""
    import torch

    if name in ("resnet50", "mobilenet_v2"):
        return networks.build(networks.RANDOM_PREFIX + name)
    import transformers

    def forward(module: Any, *tensors: Any) -> Any:
        return module.model(*tensors)[0]

    torch.manual_seed(0)
    module = type("FirstOutput", (torch.nn.Module,), {"forward": forward})()
    if name == "bert_base":
        module.model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    else:
        module.model = transformers.ViTForImageClassification(
            transformers.ViTConfig(num_labels=1000)
        )
    return module.eval()


def onnx_file(name: str) -> Path:
    """The network for any batch."""

    def export(path: Path) -> None:
        import torch

        example = inputs(name, 2)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                build(name),
                tuple(map(torch.from_numpy, example.values())),
                path,
                input_names=list(example),
                output_names=["result"],
                dynamic_axes={key: {0: "batch"} for key in example},
                opset_version=20,
                dynamo=False,
            )

    return cached(f"random_{name}_any_batch.onnx", export)
