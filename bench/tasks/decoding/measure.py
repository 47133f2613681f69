"""Times greedy decoding in interleaved turns, and compares the tokens."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bench.tasks.decoding import files, llama_cpp
from bench.tasks.decoding.loops import Loop, OnnxRuntimeLoop, TenonLoop
from bench.timing import wait_until_idle

PROMPTS = (16, 900)
STEPS = 64
STEPS_IN_TURN = 8


@dataclass
class Pass:
    """One runtime's way through a prompt and the steps after it."""

    tokens: list[int] = field(default_factory=list)
    prompt_seconds: float = 0
    step_seconds: float = 0


@dataclass
class Decoding:
    weights: str
    threads: int
    prompt: int
    # By runtime.
    tokens_per_second: dict[str, float]
    prompt_milliseconds: dict[str, float]
    # Before the first that is not ONNX Runtime's.
    equal_tokens: int

    def is_right(self) -> bool:
        """With 4-bit weights each runtime rounds the activations in its own way."""
        return self.weights != "fp32" or self.equal_tokens == STEPS


def _race(loops: Mapping[str, Loop], prompt: Sequence[int]) -> dict[str, Pass]:
    passes = {name: Pass() for name in loops}
    for name, loop in loops.items():
        wait_until_idle()
        start = time.perf_counter()
        passes[name].tokens.append(loop.start(prompt))
        passes[name].prompt_seconds = time.perf_counter() - start
    for _ in range(STEPS // STEPS_IN_TURN):
        for name, loop in loops.items():
            tokens = passes[name].tokens
            wait_until_idle()
            start = time.perf_counter()
            for _ in range(STEPS_IN_TURN):
                tokens.append(loop.advance(tokens[-1:]))
            passes[name].step_seconds += time.perf_counter() - start
    return passes


def _equal_tokens(race: Mapping[str, Pass]) -> int:
    ours, theirs = race["tenon"].tokens, race["onnxruntime"].tokens
    return next((i for i in range(STEPS) if ours[i] != theirs[i]), STEPS)


def measure(weights: str, threads: int) -> Iterator[Decoding]:
    model = files.onnx_file(weights)
    loops = {"tenon": TenonLoop(model, threads), "onnxruntime": OnnxRuntimeLoop(model, threads)}
    for loop in loops.values():
        loop.advance([loop.start(files.prompt(4))])
    apart = {}
    if llama_cpp.is_installed():
        apart["llama.cpp"] = llama_cpp.tokens_per_second(weights, threads, PROMPTS, STEPS)
    for length in PROMPTS:
        race = _race(loops, files.prompt(length))
        rates = {name: STEPS / each.step_seconds for name, each in race.items()}
        rates |= {name: rate[length] for name, rate in apart.items()}
        prompts = {name: each.prompt_seconds * 1e3 for name, each in race.items()}
        yield Decoding(weights, threads, length, rates, prompts, _equal_tokens(race))


def _table_row(row: Decoding) -> str:
    ours, theirs = row.tokens_per_second["tenon"], row.tokens_per_second["onnxruntime"]
    llama = row.tokens_per_second.get("llama.cpp")
    cells = [
        *(row.weights, row.threads, row.prompt),
        *(f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"),
        "not installed" if llama is None else f"{llama:.1f}",
        row.equal_tokens,
        *(f"{milliseconds:.0f}" for milliseconds in row.prompt_milliseconds.values()),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def compare_all(weights: Sequence[str], thread_counts: Sequence[int]) -> bool:
    """Prints a table row by row, and returns whether the tokens were right."""
    print(
        "| Weights | Threads | Prompt | Tenon, tokens/s | ONNX Runtime | Ratio | llama.cpp "
        f"| Equal tokens of {STEPS} | Tenon's prompt, ms | ONNX Runtime's |"
    )
    print("| --- |" + " --: |" * 9)
    all_right = True
    for kind, threads in itertools.product(weights, thread_counts):
        for row in measure(kind, threads):
            print(_table_row(row), flush=True)
            all_right = all_right and row.is_right()
    return all_right
