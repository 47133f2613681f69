"""The zoo's models: how each is built in PyTorch, which of its axes vary, and its test inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from bench.models.networks import calibrate

Array = npt.NDArray[Any]

Inputs = dict[str, Array]


@dataclass(frozen=True)
class Network:
    build: Callable[[], Any]
    # The names of each input's dynamic axes.
    axes: dict[str, dict[int, str]]
    outputs: tuple[str, ...]
    # The first is the exporter's example. The others have shapes that it has not seen.
    samples: tuple[Inputs, ...]
    exporters: tuple[str, ...] = ("dynamo", "torchscript")


def _normal(*shape: int) -> Array:
    return np.asarray(np.random.default_rng(shape).standard_normal(shape, dtype=np.float32))


def _ids(batch: int, length: int, vocabulary: int = 30000) -> Array:
    return np.random.default_rng((batch, length)).integers(1, vocabulary, (batch, length))


def _text(batch: int, length: int) -> Inputs:
    """Each row ends in more padding than the one before."""
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    return {"input_ids": _ids(batch, length), "attention_mask": mask.astype(np.int64)}


def _speech(batch: int, length: int) -> Inputs:
    text = {f"decoder_{name}": array for name, array in _text(batch, length).items()}
    return {"input_features": _normal(batch, 80, 3000), **text}


def _pictures(*shapes: tuple[int, int, int]) -> tuple[Inputs, ...]:
    return tuple({"pixel_values": _normal(batch, 3, *size)} for batch, *size in shapes)


def transformer(
    kind: str,
    repository: str,
    axes: dict[str, dict[int, str]],
    outputs: tuple[str, ...],
    samples: tuple[Inputs, ...],
    **arguments: object,
) -> Network:
    """A model of the transformers library, behind a module that takes and returns plain tensors."""

    def build() -> Any:
        import torch
        import transformers

        def forward(module: Any, *tensors: Any) -> tuple[Any, ...]:
            results = module.model(**dict(zip(axes, tensors, strict=True)), **arguments)
            return tuple(results[name] for name in outputs)

        module = type("Plain", (torch.nn.Module,), {"forward": forward})()
        module.model = getattr(transformers, kind).from_pretrained(repository)
        return module.eval()

    return Network(build, axes, outputs, samples)


def _ssdlite() -> Any:
    """With random weights, scaled so that scores spread out and the ranking has no near ties."""
    import torch
    import torchvision

    torch.manual_seed(0)
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    # The backbone gives its maps by name, and the head takes a list.
    with detector.backbone.register_forward_hook(lambda _, __, maps: list(maps.values())):
        calibrate(torch.nn.Sequential(detector.backbone, detector.head), size=320)
    for branch in detector.head.classification_head.module_list:
        torch.nn.init.normal_(branch[1].weight, std=1.5 / branch[1].in_channels ** 0.5)
    detector.detections_per_img = 50
    return detector.eval()


_TEXT_AXES = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask")}
_TEXTS = (_text(2, 12), _text(1, 7), _text(3, 33))

NETWORKS = {
    "bert": transformer(
        "BertModel",
        "google-bert/bert-base-uncased",
        _TEXT_AXES,
        ("last_hidden_state", "pooler_output"),
        _TEXTS,
    ),
    "gpt2": transformer(
        "GPT2LMHeadModel", "openai-community/gpt2", _TEXT_AXES, ("logits",), _TEXTS, use_cache=False
    ),
    "vit": transformer(
        "ViTForImageClassification",
        "google/vit-base-patch16-224",
        {"pixel_values": {0: "batch"}},
        ("logits",),
        _pictures((2, 224, 224), (1, 224, 224)),
    ),
    "whisper": transformer(
        "WhisperForConditionalGeneration",
        "openai/whisper-tiny",
        {"input_features": {0: "batch"}}
        | {f"decoder_{name}": axes for name, axes in _TEXT_AXES.items()},
        ("logits",),
        (_speech(2, 5), _speech(1, 9)),
        use_cache=False,
    ),
    "detr": transformer(
        "DetrForObjectDetection",
        "facebook/detr-resnet-50",
        {"pixel_values": {0: "batch", 2: "height", 3: "width"}},
        ("logits", "pred_boxes"),
        _pictures((2, 192, 256), (1, 301, 227)),
    ),
    "ssdlite": Network(
        _ssdlite,
        {"pixel_values": {2: "height", 3: "width"}},
        ("boxes", "scores", "labels"),
        _pictures((1, 320, 320), (1, 251, 403)),
        # torch.export cannot trace torchvision's batched_nms.
        exporters=("torchscript",),
    ),
}

PIPER_REPOSITORY = "rhasspy/piper-voices"
PIPER_FILE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The first and last scales are those of the noise.
PIPER_SAMPLES: tuple[Inputs, ...] = tuple(
    {
        "input": _ids(1, length, vocabulary=120),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    for length in (21, 8)
)
