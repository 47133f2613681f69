"""Answers a question with a chat model, one token at a time.

    python export_decoder.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2/
    python generate_text.py smollm2/ "What is the capital of France?"

This needs the package tokenizers.
"""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tenon

END_OF_TURN = "<|im_end|>"
CHAT = f"<|im_start|>user\n{{question}}{END_OF_TURN}\n<|im_start|>assistant\n"


def generate(session: tenon.Session, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest token, again and again. The session carries the KV cache."""
    session.reset_state()
    fresh, seen = list(prompt), 0
    while True:
        total = seen + len(fresh)
        inputs = {
            "input_ids": np.array([fresh]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[None],
        }
        [logits] = session.run(inputs)
        fresh, seen = [int(logits[0, -1].argmax())], total
        yield fresh[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="with model.onnx and tokenizer.json")
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--backends")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    model = tenon.Model(arguments.folder / "model.onnx", carry="auto", backends=arguments.backends)
    prompt = tokenizer.encode(CHAT.format(question=arguments.question)).ids
    text = DecodeStream(skip_special_tokens=True)
    for token in itertools.islice(generate(tenon.Session(model), prompt), arguments.tokens):
        if token == tokenizer.token_to_id(END_OF_TURN):
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
