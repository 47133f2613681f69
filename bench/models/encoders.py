"""The transformer encoders that are timed: BERT-base, MiniLM, ViT-B/16 and Whisper-tiny's."""

from pathlib import Path
from typing import Any

from bench.models.cache import cached
from bench.models.zoo import files
from bench.models.zoo.models import NETWORKS, Network, transformer

BERT_REPOSITORY = "google-bert/bert-base-uncased"
WHISPER_FRAMES = (80, 3000)


def bert_file() -> Path:
    return files.model_file("bert-torchscript")


def bert_flops(length: int) -> int:
    """Of the products in its 12 layers: weights of 12 x 768 x 768, and attention."""
    return 12 * 2 * length * 768 * (12 * 768 + 2 * length)


def vit_file() -> Path:
    return files.model_file("vit-torchscript")


def _whisper_encoder() -> Any:
    import transformers

    whole = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", return_dict=False)
    return whole.encoder.eval()


def whisper_encoder_file() -> Path:
    def export(path: Path) -> None:
        import numpy as np

        sample = {"input_features": np.zeros((1, *WHISPER_FRAMES), np.float32)}
        axes = {"input_features": {0: "batch"}}
        network = Network(_whisper_encoder, axes, ("hidden",), (sample,))
        files.export(network, "torchscript", path)

    return cached("whisper_encoder.onnx", export)


# Each encoder as a torch.nn.Module that has its ONNX file's inputs and outputs.
BUILDERS = {
    "bert": NETWORKS["bert"].build,
    "minilm": transformer(
        "BertModel",
        "sentence-transformers/all-MiniLM-L6-v2",
        {"input_ids": {}, "attention_mask": {}, "token_type_ids": {}},
        ("last_hidden_state",),
        samples=(),
    ).build,
    "vit": NETWORKS["vit"].build,
    "whisper_encoder": _whisper_encoder,
}
