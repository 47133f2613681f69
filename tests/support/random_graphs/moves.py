"""Steps that move data."""

import operator

import numpy as np

from .draft import Dim, Draft, Value, Varying, least, most, per_run, product, replaced, require

END = 2**63 - 1


def dims_of(draft: Draft, x: Value) -> list[int | str]:
    return [
        draft.dimension(x, axis) if isinstance(dim, Varying) or draft.chance(0.1) else dim
        for axis, dim in enumerate(x.shape)
    ]


def reshape(draft: Draft, x: Value, shape: tuple[Dim, ...], entries: list[int | str]) -> Value:
    allowzero = least(product(shape)) == 0 or draft.chance(0.3)
    if least(product(shape)) > 0 and entries and draft.chance(0.5):
        entries[draft.dice.randrange(len(entries))] = -1
    if not allowzero and shape[:1] == x.shape[:1] and entries and draft.chance(0.3):
        entries[0] = 0
    return draft.add("Reshape", shape, x, draft.listed(entries), allowzero=int(allowzero))


def merge_axes(draft: Draft, x: Value) -> Value:
    axis = draft.axis(x)
    require(axis + 1 < x.rank)
    entries = dims_of(draft, x)
    pair = entries[axis : axis + 2]
    if all(isinstance(entry, int) for entry in pair):
        merged = pair[0] * pair[1]
    else:
        merged = draft.raw("Mul", *(draft.listed([entry]) for entry in pair))
    shape = (*x.shape[:axis], product(x.shape[axis : axis + 2]), *x.shape[axis + 2 :])
    return reshape(draft, x, shape, [*entries[:axis], merged, *entries[axis + 2 :]])


def split_axis(draft: Draft, x: Value, axis: int | None = None) -> Value:
    axis = draft.axis(x) if axis is None else axis
    length = x.shape[axis]
    require(isinstance(length, int) and length > 0)
    factor = draft.dice.choice([n for n in range(1, length + 1) if length % n == 0])
    parts = (factor, length // factor)
    entries = list(replaced(dims_of(draft, x), axis, *parts))
    return reshape(draft, x, replaced(x.shape, axis, *parts), entries)


def flatten(draft: Draft, x: Value) -> Value:
    axis = draft.dice.randint(0, x.rank)
    return draft.add("Flatten", (product(x.shape[:axis]), product(x.shape[axis:])), x, axis=axis)


def unsqueeze(draft: Draft, x: Value) -> Value:
    axis = draft.dice.randint(0, x.rank)
    axes = draft.listed([draft.spelled(axis, x.rank + 1)])
    return draft.add("Unsqueeze", (*x.shape[:axis], 1, *x.shape[axis:]), x, axes)


def squeeze(draft: Draft, x: Value) -> Value:
    require(1 in x.shape)
    axis = x.shape.index(1)
    return draft.add("Squeeze", replaced(x.shape, axis), x, draft.listed([axis]))


def permute(draft: Draft, x: Value, order: list[int]) -> Value:
    return draft.add("Transpose", [x.shape[axis] for axis in order], x, perm=order)


def transpose(draft: Draft, x: Value) -> Value:
    require(x.rank > 0)
    return permute(draft, x, draft.dice.sample(range(x.rank), x.rank))


def channel_shuffle(draft: Draft, x: Value) -> Value:
    require(x.rank >= 2)
    swapped = permute(draft, split_axis(draft, x, 1), [0, 2, 1, *range(3, x.rank + 1)])
    return reshape(draft, swapped, x.shape, dims_of(draft, x))


def likely_axis(draft: Draft, x: Value) -> int:
    """Channels more often than the rest, since formats differ in them."""
    return 1 if x.rank > 2 and draft.chance(0.5) else draft.axis(x)


def cut(draft: Draft, x: Value) -> Value:
    axis = likely_axis(draft, x)
    length = most(x.shape[axis])
    step = draft.dice.choice([1, 1, 1, 2, 3, -1, -2])
    start = draft.dice.choice([0, -1, 16, draft.dice.randint(-length, length)])
    end = draft.dice.choice([END if step > 0 else -END, 16, draft.dice.randint(-length, length)])
    # Python gives nothing for a backward start before the first element; ONNX starts at the first.
    require(step > 0 or start >= -least(x.shape[axis]))
    count = per_run(lambda dim: len(range(dim)[start:end:step]), x.shape[axis])
    require(least(count) > 0 or draft.chance(0.05))
    operands = (draft.listed([n]) for n in (start, end, draft.spelled(axis, x.rank), step))
    return draft.add("Slice", replaced(x.shape, axis, count), x, *operands)


def table_rows(draft: Draft, x: Value) -> Value:
    """x + table[:length], as for position embeddings."""
    axis = draft.axis(x)
    table = draft.weights((most(x.shape[axis]) + 2, *[1] * (x.rank - axis - 1)))
    rows = draft.raw("Slice", table, draft.integers([0]), draft.dimension(x, axis))
    return draft.commuted("Add", x, rows)


def concat(draft: Draft, x: Value) -> Value:
    axis = likely_axis(draft, x)
    rest = replaced(x.shape, axis)
    fitting = [v for v in draft.values if v.rank == x.rank and replaced(v.shape, axis) == rest]
    parts = [x, *draft.dice.choices(fitting, k=draft.dice.randint(0, 3))]
    if draft.chance(0.3):
        parts.append(draft.operand(replaced(x.shape, axis, draft.dice.choice([1, 3, 16]))))
    draft.dice.shuffle(parts)
    length = per_run(lambda *dims: sum(dims), *(part.shape[axis] for part in parts))
    shape = replaced(x.shape, axis, length)
    return draft.add("Concat", shape, *parts, axis=draft.spelled(axis, x.rank))


def split(draft: Draft, x: Value) -> Value:
    axis = likely_axis(draft, x)
    length = x.shape[axis]
    require(least(length) >= 2)
    if isinstance(length, int) and draft.chance(0.7):
        first = 16 if length > 16 and draft.chance(0.5) else draft.dice.randint(1, length - 1)
        names = draft.raw_many("Split", [x, draft.listed([first, length - first])], 2, axis=axis)
    else:
        first = per_run(lambda dim: (dim + 1) // 2, length)
        names = draft.raw_many("Split", [x], 2, axis=axis, num_outputs=2)
    parts = list(zip(names, (first, per_run(operator.sub, length, first)), strict=True))
    draft.dice.shuffle(parts)
    return [draft.offer(name, replaced(x.shape, axis, dim)) for name, dim in parts][-1]


def pad(draft: Draft, x: Value, mode: str = "", first_axis: int = 0) -> Value:
    require(x.rank > 0 and least(product(x.shape)) > 0)
    mode = mode or draft.dice.choice(["constant", "constant", "edge", "reflect", "wrap"])
    amounts = [0] * (2 * x.rank)
    for index in range(2 * x.rank):
        room = least(x.shape[index % x.rank]) - 1
        if index % x.rank >= first_axis and draft.chance(0.4):
            lowest = -1 if mode == "constant" and room > 1 and draft.chance(0.3) else 0
            amounts[index] = draft.dice.randint(lowest, 2 if mode == "constant" else min(2, room))
    ends = zip(x.shape, amounts, amounts[x.rank :], strict=False)
    shape = [per_run(lambda *terms: sum(terms), *terms) for terms in ends]
    value = draft.dice.choice([[], [], [draft.constant(0)], [draft.operand(())]])
    return draft.add("Pad", shape, x, draft.listed(amounts), *value, mode=mode)


def tile(draft: Draft, x: Value) -> Value:
    require(x.rank > 0)
    repeats = [draft.dice.choice([1, 1, 2]) for _ in x.shape]
    shape = [product(pair) for pair in zip(x.shape, repeats, strict=True)]
    return draft.add("Tile", shape, x, draft.listed(repeats))


def expand(draft: Draft, x: Value) -> Value:
    leading = draft.dice.choice([[], [], [1], [2]])
    asked = [draft.dice.choice([1, 3]) if dim == 1 else 1 for dim in x.shape]
    shape = [*leading, *(product(pair) for pair in zip(x.shape, asked, strict=True))]
    require(shape)
    return draft.add("Expand", shape, x, draft.listed([*leading, *asked]))


def depth_and_space(draft: Draft, x: Value) -> Value:
    require(x.rank == 4 and least(product(x.shape)) > 0)
    batch, depth, *sides = x.shape
    if all(per_run(operator.mod, side, 2) == 0 for side in sides) and draft.chance(0.5):
        shape = (batch, product([depth, 4]), *(per_run(operator.floordiv, s, 2) for s in sides))
        return draft.add("SpaceToDepth", shape, x, blocksize=2)
    require(per_run(operator.mod, depth, 4) == 0)
    shape = (batch, per_run(operator.floordiv, depth, 4), *(product([s, 2]) for s in sides))
    return draft.add("DepthToSpace", shape, x, blocksize=2, mode=draft.dice.choice(["DCR", "CRD"]))


def gather(draft: Draft, x: Value) -> Value:
    axis = draft.axis(x)
    length = least(x.shape[axis])
    require(length > 0)
    indices = draft.numbers.integers(-length, length, draft.dice.choice([(), (), (1,), (3,)]))
    shape = replaced(x.shape, axis, *np.shape(indices))
    return draft.add("Gather", shape, x, draft.integers(indices), axis=axis)


def through_sequence(draft: Draft, x: Value) -> Value:
    axis = draft.axis(x)
    require(least(product(x.shape)) > 0)
    if draft.chance(0.5):
        other = draft.dice.choice(draft.values)
        position = draft.dice.randint(-2, 1)
        sequence = draft.raw("SequenceConstruct", x, other)
        shape = (x, other)[position].shape
    else:
        position = draft.dice.choice([0, -1])
        sequence = draft.raw("SplitToSequence", x, draft.integers(2), axis=axis)
        length = per_run(lambda dim: min(dim, 2) if position == 0 else 2 - dim % 2, x.shape[axis])
        shape = replaced(x.shape, axis, length)
    return draft.add("SequenceAt", shape, sequence, draft.integers(position))


def compress(draft: Draft, x: Value) -> Value:
    """A length that data decides."""
    axis = draft.axis(x)
    length = x.shape[axis]
    require(isinstance(length, int) and least(product(x.shape)) > 0)
    masks = [np.append(draft.numbers.random(length - 1) < 0.7, True) for _ in draft.feeds]
    count = per_run(int, Varying(int(mask.sum()) for mask in masks))
    return draft.add("Compress", replaced(x.shape, axis, count), x, draft.feed(masks), axis=axis)


STEPS = (
    *(merge_axes, split_axis, flatten, unsqueeze, squeeze, transpose, transpose, channel_shuffle),
    *(cut, cut, table_rows, concat, concat, concat, split, split, pad, tile, expand),
    *(depth_and_space, gather, through_sequence, compress),
)
