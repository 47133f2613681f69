"""Seeded random small graphs, each with inputs for a few runs at different shapes."""

from dataclasses import dataclass

import numpy as np

from support.graphs import make_model

from . import arithmetic, control, moves
from .draft import RUNS, Dim, Draft, Varying, per_run

FLAVOURS = {
    "moves": (*moves.STEPS, arithmetic.activation, arithmetic.binary, arithmetic.dense),
    "images": (
        *arithmetic.IMAGE * 2,
        *(arithmetic.activation, arithmetic.binary, arithmetic.binary, arithmetic.reduce),
        *(moves.concat, moves.concat, moves.concat, moves.split, moves.cut, moves.pad),
        *(moves.channel_shuffle, moves.transpose, moves.depth_and_space),
    ),
    "matrices": (*arithmetic.MATRIX * 3, *arithmetic.POINTWISE, *moves.STEPS[:16]),
    "mixed": (
        *(*moves.STEPS, *arithmetic.POINTWISE, *arithmetic.IMAGE, *arithmetic.MATRIX),
        *control.STEPS * 2,
    ),
}


@dataclass(frozen=True)
class Case:
    model: bytes
    feeds: list[dict[str, np.ndarray]]
    shapes: list[tuple[Dim, ...]]  # of the outputs


def first_shape(draft: Draft, flavour: str) -> list[Dim]:
    def dim(choices: range, varies: float) -> Dim:
        numbers = draft.dice.choices(choices, k=RUNS)
        return per_run(int, Varying(numbers)) if draft.chance(varies) else numbers[0]

    if flavour == "images" or draft.chance(0.3):
        batch = 1 if draft.chance(0.5) else dim(range(1, 4), 0.5)
        sides = [dim(range(1, 13), 0.25) for _ in range(draft.dice.choice([1, 2, 2, 2]))]
        return [batch, draft.dice.choice(arithmetic.CHANNELS), *sides]
    leading = [dim(range(1, 8), 0.3) for _ in range(draft.dice.randint(0, 3))]
    return [*leading, dim(range(1, 37), 0.1)]


def generate(flavour: str, seed: int) -> Case:
    draft = Draft(seed, FLAVOURS[flavour])
    draft.values.append(draft.input(first_shape(draft, flavour)))
    draft.grow(draft.dice.randint(2, 9))
    # Most dead ends become outputs, and so do a few values that other nodes read.
    read = {name for node in draft.nodes for name in node.input}
    outputs = [v for v in draft.values[1:-1] if draft.chance(0.08 if v.name in read else 0.8)]
    outputs.append(draft.values[-1])
    model = make_model(
        draft.nodes,
        draft.feeds[0],
        [output.name for output in outputs],
        constants=draft.constants,
        shapes=draft.declared,
    )
    return Case(model, draft.feeds, [output.shape for output in outputs])
