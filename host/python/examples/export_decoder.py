"""Exports a Hugging Face language model to ONNX with its KV cache as inputs and outputs.

    python export_decoder.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2/

The names are Optimum's: `past_key_values.N.key` goes in and `present.N.key` comes out. The folder
gets model.onnx and tokenizer.json. This needs torch, transformers and onnx.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

TEXT_AXES = {
    "input_ids": {0: "batch", 1: "length"},
    "attention_mask": {0: "batch", 1: "total"},
    "position_ids": {0: "batch", 1: "length"},
}


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns plain tensors. The logits are those of the last token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(config=self.model.config)
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        result = self.model(ids, mask, positions, cache, logits_to_keep=1)
        present = (each for layer in cache.layers for each in (layer.keys, layer.values))
        return (result.logits, *present)


def example_inputs(model: Any) -> tuple[Any, ...]:
    """No length is 1 or equals another, so that the exporter takes none for granted."""
    batch, length, past = 2, 3, 5
    cache = model(torch.ones(batch, past, dtype=torch.int64), use_cache=True).past_key_values
    return (
        torch.ones(batch, length, dtype=torch.int64),
        torch.ones(batch, past + length, dtype=torch.int64),
        torch.arange(past, past + length).repeat(batch, 1),
        *(each for layer in cache.layers for each in (layer.keys, layer.values)),
    )


def export(model: Any, path: Path, dynamo: bool = False) -> None:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        inputs = example_inputs(model)
        parts = [f"{i}.{kind}" for i in range((len(inputs) - 3) // 2) for kind in ("key", "value")]
        axes = TEXT_AXES | {f"past_key_values.{part}": {0: "batch", 2: "past"} for part in parts}
        options: dict[str, Any] = {"dynamic_axes": axes}
        if dynamo:
            shapes = [dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes.values()]
            options = {"dynamic_shapes": (*shapes[:3], tuple(shapes[3:])), "verbose": False}
        torch.onnx.export(
            Decoder(model).eval(),
            inputs,
            path,
            input_names=list(axes),
            output_names=["logits", *(f"present.{part}" for part in parts)],
            dynamo=dynamo,
            **options,
        )


def export_pretrained(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    export(model, folder / "model.onnx")
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("name", help="a model on the hub, or a folder")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    export_pretrained(arguments.name, arguments.folder)
