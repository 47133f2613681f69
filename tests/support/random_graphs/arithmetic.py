"""Steps that compute: layers, the patterns that are fused, and near misses of those.

Every function is continuous and of modest slope, so that rounding stays small along a chain.
"""

import math

from . import moves
from .draft import Dim, Draft, Value, least, most, per_run, product, replaced, require

ACTIVATIONS = ("Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Abs", "Neg", "Erf")
CHANNELS = (1, 3, 4, 8, 16, 16, 17, 24, 32, 32, 40)


def activation(draft: Draft, x: Value) -> Value:
    if draft.chance(0.1):
        return draft.like("Clip", x, draft.constant(-0.5), draft.constant(1.5))
    if draft.chance(0.1):
        return draft.commuted("Mul", x, draft.like("Sigmoid", x))
    if draft.chance(0.1):
        positive = draft.raw("Greater", x, draft.constant(0))
        return draft.add("Where", x.shape, positive, x, draft.like("Sin", x))
    return draft.like(draft.dice.choice(ACTIVATIONS), x)


def broadcast(a: tuple[Dim, ...], b: tuple[Dim, ...]) -> tuple[Dim, ...] | None:
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)

    def join(m: int, n: int) -> int:
        return n if m == 1 else m if n in (1, m) else -1

    shape = tuple(per_run(join, *pair) for pair in pairs)
    return shape if all(least(dim) >= 0 for dim in shape) else None


def binary(draft: Draft, x: Value) -> Value:
    """With an earlier value, or with a new operand that may enlarge the result."""
    if draft.chance(0.5):
        other = draft.dice.choice(
            [v for v in draft.values if broadcast(x.shape, v.shape) is not None]
        )
    else:
        shape = [dim if draft.chance(0.5) else 1 for dim in x.shape]
        shape.insert(0, draft.dice.choice([1, 1, 2]))
        other = draft.operand(shape[draft.dice.randint(0, len(shape)) :])
    op = draft.dice.choice(["Add", "Add", "Sub", "Mul", "Max"])
    return draft.add(op, broadcast(x.shape, other.shape), *draft.dice.sample([x, other], 2))


def idle(draft: Draft, x: Value) -> Value:
    """Nodes that change nothing, or only the rank."""
    if draft.chance(0.3):
        return draft.like("Identity", x) if draft.chance(0.5) else draft.like("Cast", x, to=1)
    op, neutral = draft.dice.choice([("Add", -0.0), ("Sub", 0), ("Mul", 1), ("Div", 1)])
    if draft.chance(0.3):
        return draft.add(op, broadcast(x.shape, (1, 1)), x, draft.constant([[neutral]]))
    return draft.like(op, x, draft.constant(neutral))


def repeat(draft: Draft, x: Value) -> Value:
    """Two nodes that are equal, or differ in an attribute or in the order of their inputs."""
    if draft.chance(0.5):
        first = draft.like("LeakyRelu", x, alpha=0.25)
        second = draft.like("LeakyRelu", x, alpha=draft.dice.choice([0.25, 0.5]))
    else:
        first, second = (draft.commuted("Sub", x, draft.constant(0.5)) for _ in range(2))
    return draft.commuted("Add", first, second)


def per_channel(draft: Draft, x: Value) -> Value:
    """BatchNormalization, or a Mul or an Add along the channels or along another axis."""
    require(x.rank >= 2 and isinstance(x.shape[1], int) and least(product(x.shape)) > 0)
    if draft.chance(0.5):
        scale, bias, mean = (draft.operand(x.shape[1:2]) for _ in range(3))
        variance = draft.constant(draft.numbers.uniform(0.5, 2, x.shape[1]))
        return draft.like("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.01)
    axis = 1 if draft.chance(0.7) else draft.axis(x)
    other = draft.operand((x.shape[axis], *[1] * (x.rank - axis - 1)))
    return draft.commuted(draft.dice.choice(["Mul", "Add"]), x, other)


def with_tail(draft: Draft, y: Value) -> Value:
    """What usually follows a layer, in any order."""
    tail = [per_channel, per_channel, activation, binary]
    for step in draft.dice.sample(tail, draft.dice.randint(0, 3)):
        y = step(draft, y) if y.rank >= 2 else y
    return y


def window(x: Value, kernel: int, stride: int, padding: int) -> list[Dim]:
    require(least(product(x.shape)) > 0)
    sides = [per_run(lambda n: (n + 2 * padding - kernel) // stride + 1, n) for n in x.shape[2:]]
    require(all(least(side) > 0 for side in sides))
    return sides


def layer_channels(draft: Draft, x: Value) -> tuple[int, int, int]:
    """Inputs, outputs and groups."""
    require(x.rank in (3, 4) and isinstance(x.shape[1], int) and 0 < x.shape[1] <= 96)
    inputs = x.shape[1]
    groups = draft.dice.choice([1, 1, 1, inputs, math.gcd(inputs, 2)])
    outputs = inputs if groups > 2 or draft.chance(0.3) else draft.dice.choice(CHANNELS) * groups
    return inputs, outputs, groups


def conv(draft: Draft, x: Value) -> Value:
    if draft.chance(0.15):
        x = moves.pad(draft, x, first_axis=draft.dice.choice([2, 2, 1]))
    inputs, outputs, groups = layer_channels(draft, x)
    kernel = draft.dice.choice([1, 1, 2, 3, 3, 5])
    stride = draft.dice.choice([1, 1, 1, 2])
    padding = kernel // 2 if draft.chance(0.8) else 0
    spatial = x.rank - 2
    filters = (inputs // groups, *[kernel] * spatial)
    weights = draft.weights((outputs, *filters), math.prod(filters) ** -0.5)
    bias = [draft.operand((outputs,))] if draft.chance(0.6) else []
    shape = (x.shape[0], outputs, *window(x, kernel, stride, padding))
    geometry = {"strides": [stride] * spatial, "pads": [padding] * 2 * spatial}
    return with_tail(draft, draft.add("Conv", shape, x, weights, *bias, group=groups, **geometry))


def conv_transpose(draft: Draft, x: Value) -> Value:
    inputs, outputs, groups = layer_channels(draft, x)
    require(least(product(x.shape)) > 0)
    kernel, stride = draft.dice.choice([(1, 1), (2, 2), (3, 1), (3, 2)])
    spatial = x.rank - 2
    weights = draft.weights((inputs, outputs // groups, *[kernel] * spatial), inputs**-0.5)
    sides = [per_run(lambda n: (n - 1) * stride + kernel, n) for n in x.shape[2:]]
    shape = (x.shape[0], outputs, *sides)
    y = draft.add("ConvTranspose", shape, x, weights, group=groups, strides=[stride] * spatial)
    return with_tail(draft, y)


def pool(draft: Draft, x: Value) -> Value:
    require(x.rank in (3, 4))
    if draft.chance(0.3):
        x = moves.pad(draft, x, "constant", first_axis=2)
    kernel, stride, padding = draft.dice.choice([(2, 2, 0), (3, 1, 1), (3, 2, 1)])
    spatial = x.rank - 2
    return draft.add(
        draft.dice.choice(["MaxPool", "AveragePool"]),
        (*x.shape[:2], *window(x, kernel, stride, padding)),
        x,
        kernel_shape=[kernel] * spatial,
        strides=[stride] * spatial,
        pads=[padding] * 2 * spatial,
    )


def squeeze_and_excite(draft: Draft, x: Value) -> Value:
    channels, _, _ = layer_channels(draft, x)
    require(least(product(x.shape)) > 0)
    ones = [1] * (x.rank - 2)
    pooled = draft.add("GlobalAveragePool", (*x.shape[:2], *ones), x)
    mixed = draft.like("Conv", pooled, draft.weights((channels, channels, *ones), channels**-0.5))
    return draft.commuted("Mul", x, draft.like("Sigmoid", mixed))


def upsample(draft: Draft, x: Value) -> Value:
    require(x.rank == 4 and least(product(x.shape)) > 0)
    shape = (*x.shape[:2], *(product([side, 2]) for side in x.shape[2:]))
    mode = draft.dice.choice(["nearest", "linear"])
    return draft.add("Resize", shape, x, "", draft.constant([1, 1, 2, 2]), mode=mode)


def dense(draft: Draft, x: Value) -> Value:
    require(x.rank >= 1 and least(product(x.shape)) > 0 and most(x.shape[-1]) <= 200)
    depth, outputs = x.shape[-1], draft.dice.choice(CHANNELS)
    shape = (*x.shape[:-1], outputs)
    transposed = draft.chance(0.4)
    weights = draft.operand(
        (outputs, depth) if transposed else (depth, outputs), most(depth) ** -0.5
    )
    if x.rank == 2 and draft.chance(0.7):
        bias = draft.operand(draft.dice.choice([(), (outputs,), shape]))
        scales = {"alpha": 0.5, "beta": -2.0} if draft.chance(0.3) else {}
        y = draft.add("Gemm", shape, x, weights, bias, transB=int(transposed), **scales)
    else:
        y = draft.add(
            "MatMul", shape, x, draft.raw("Transpose", weights) if transposed else weights
        )
    return with_tail(draft, y)


def flattened_dense(draft: Draft, x: Value) -> Value:
    require(x.rank > 2 and least(product(x.shape)) > 0 and most(x.shape[-1]) <= 200)
    rows = draft.add("Flatten", (product(x.shape[:-1]), x.shape[-1]), x, axis=-1)
    outputs = draft.dice.choice(CHANNELS)
    weights = draft.operand((x.shape[-1], outputs), most(x.shape[-1]) ** -0.5)
    y = draft.add("Gemm", (rows.shape[0], outputs), rows, weights, draft.weights((outputs,)))
    shape = (*x.shape[:-1], outputs)
    request = draft.listed([*moves.dims_of(draft, x)[:-1], outputs])
    return with_tail(draft, draft.add("Reshape", shape, y, request))


def attention(draft: Draft, x: Value) -> Value:
    require(x.rank >= 2 and least(product(x.shape)) > 0 and most(x.shape[-1]) <= 64)
    last = x.rank - 1
    keys, values = (
        draft.dice.choice([v for v in draft.values if v.shape == x.shape]) for _ in "kv"
    )
    keys = moves.permute(draft, draft.like("Tanh", keys), [*range(last - 1), last, last - 1])
    if draft.chance(0.5):
        keys = draft.commuted("Mul", keys, draft.constant(0.35))
    scores = draft.add("MatMul", (*x.shape[:-1], x.shape[-2]), x, keys)
    scores = draft.commuted("Mul", scores, draft.constant(1 / most(x.shape[-1])))
    if draft.chance(0.5):
        scores = draft.commuted("Add", scores, draft.operand(x.shape[-2:-1]))
    shares = draft.like("Softmax", scores, axis=-1 if draft.chance(0.8) else -2)
    return draft.add("MatMul", x.shape, shares, values)


def mean(draft: Draft, x: Value, axes: list[int]) -> Value:
    shape = [1 if axis in axes else dim for axis, dim in enumerate(x.shape)]
    return draft.add("ReduceMean", shape, x, draft.integers(axes))


def reduce(draft: Draft, x: Value) -> Value:
    require(least(product(x.shape)) > 0)
    axis = draft.axis(x)
    if draft.chance(0.3):
        return draft.like("Softmax", x, axis=axis)
    keeps = draft.chance(0.5)
    shape = replaced(x.shape, axis, *[1] * keeps)
    op = draft.dice.choice(["ReduceMean", "ReduceMax"])
    return draft.add(op, shape, x, draft.listed([axis]), keepdims=int(keeps))


def norm(draft: Draft, x: Value) -> Value:
    """LayerNormalization or RMSNormalization in parts, each of which is sometimes a little off."""
    require(x.rank >= 1 and least(product(x.shape)) > 0)
    trailing = list(range(x.rank))[-draft.dice.choice([1, 1, 2]) :]

    def axes() -> list[int]:
        return trailing if draft.chance(0.9) else [draft.axis(x)]

    centred = draft.like("Sub", x, mean(draft, x, axes())) if draft.chance(0.7) else x
    exponent = draft.constant(2 if draft.chance(0.9) else 4)
    square = draft.like(*draft.dice.choice([("Pow", centred, exponent), ("Mul", centred, centred)]))
    variance = draft.commuted("Add", mean(draft, square, axes()), draft.constant(0.25))
    deviation = draft.like("Sqrt", variance)
    y = centred if draft.chance(0.9) else x
    if draft.chance(0.5):
        y = draft.like("Div", y, deviation)
    else:
        y = draft.commuted("Mul", y, draft.like("Reciprocal", deviation))
    for op in draft.dice.choice([[], ["Mul"], ["Mul", "Add"], ["Mul", "Add"], ["Add", "Mul"]]):
        usual = draft.chance(0.8)
        shape = x.shape[trailing[0] :] if usual else (*x.shape[-2:-1], 1)
        y = draft.commuted(op, y, draft.operand(shape))
    return y


def gelu(draft: Draft, x: Value) -> Value:
    """Each constant is sometimes a little off."""

    def number(value: float) -> str:
        return draft.constant(value if draft.chance(0.92) else value * 1.1)

    if draft.chance(0.5):
        gate = draft.like("Erf", draft.like("Div", x, number(math.sqrt(2))))
    else:
        cubic = draft.commuted("Mul", draft.like("Pow", x, draft.constant(3)), number(0.044715))
        inner = draft.commuted("Add", x, cubic)
        gate = draft.like("Tanh", draft.commuted("Mul", inner, number(math.sqrt(2 / math.pi))))
    first, *others = draft.dice.sample([x, draft.commuted("Add", gate, number(1))], 2)
    for factor in draft.dice.sample([*others, number(0.5)], 2):
        first = draft.commuted("Mul", first, factor)
    return first


POINTWISE = (activation, activation, binary, binary, binary, idle, repeat, per_channel, gelu)
IMAGE = (conv, conv, conv, conv, conv, conv_transpose, pool, squeeze_and_excite, upsample)
MATRIX = (dense, dense, flattened_dense, attention, reduce, norm, norm)
