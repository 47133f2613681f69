"""Ranks the lines of a file by how near they are in meaning to a query, with MiniLM.

    python semantic_search.py notes.txt "how do I get my money back?"

This needs the packages tokenizers and huggingface_hub.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tenon

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
BATCH = 16

Vectors = npt.NDArray[np.float32]


class Embedder:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self._tokenizer.enable_truncation(MOST_TOKENS)
        self._tokenizer.enable_padding()
        self._session = tenon.Session(tenon.Model(hf_hub_download(REPOSITORY, "onnx/model.onnx")))

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A vector of length 1 for each text."""
        batches = (texts[first : first + BATCH] for first in range(0, len(texts), BATCH))
        return np.concatenate([self._embed_batch(batch) for batch in batches])

    def _embed_batch(self, texts: Sequence[str]) -> Vectors:
        encodings = self._tokenizer.encode_batch(list(texts))
        ids = np.array([each.ids for each in encodings])
        mask = np.array([each.attention_mask for each in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        [tokens] = self._session.run(inputs)
        sums = tokens.sum(axis=1, where=mask[..., None] != 0)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="with a passage on each line")
    parser.add_argument("query")
    parser.add_argument("--top", type=int, default=3, help="how many passages to show")
    arguments = parser.parse_args()

    passages = [line for line in arguments.file.read_text().splitlines() if line.strip()]
    vectors = Embedder().embed([arguments.query, *passages])
    cosines = vectors[1:] @ vectors[0]
    for index in np.argsort(-cosines)[: arguments.top]:
        print(f"{cosines[index]:.3f}  {passages[index]}")


if __name__ == "__main__":
    main()
