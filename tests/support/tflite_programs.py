"""TFLite models that need more than one operator, or that keep a state from run to run."""

from collections.abc import Callable
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.tflite import (
    RELU,
    TANH,
    Model,
    Subgraph,
    Tensor,
    filled,
    floats,
    given,
    int8,
    integers,
    options,
    result,
    single_op,
    variable,
)

INT32 = [np.int32]
# By name: what builds the model, and its tolerance.
PROGRAMS: dict[str, tuple[Callable[[], Model], float]] = {}


def program(build, tolerance=0, **arguments):
    name = "-".join([build.__name__, *(f"{key}={value}" for key, value in arguments.items())])
    PROGRAMS[name] = partial(build, **arguments), tolerance
    return build


def weights(*shape, seed) -> Tensor:
    return floats(*shape, low=-0.8, high=0.8, seed=seed).const


def rnn_operands(seed=0) -> list:
    return [
        weights(5, 4, seed=seed),
        weights(5, 5, seed=seed),
        weights(5, seed=seed),
        variable(2, 5),
    ]


@program
def rnn() -> Model:
    table = options("RNN", fusedActivationFunction=RELU)
    return single_op("RNN", floats(2, 4), *rnn_operands(), options=table)


@program
def rnn_sequence() -> Model:
    table = options("SequenceRNN", fusedActivationFunction=TANH)
    return single_op("UNIDIRECTIONAL_SEQUENCE_RNN", floats(2, 3, 4), *rnn_operands(), options=table)


@program
def rnn_both_ways() -> Model:
    table = options("BidirectionalSequenceRNN", fusedActivationFunction=TANH, timeMajor=True)
    operands = [floats(3, 2, 4), *rnn_operands(), *rnn_operands(1), None, None, None]
    return single_op("BIDIRECTIONAL_SEQUENCE_RNN", *operands, options=table, out=[np.float32] * 2)


@program
def svdf() -> Model:
    operands = [weights(6, 4, seed=0), weights(6, 5, seed=0), weights(3, seed=0), variable(2, 30)]
    return single_op("SVDF", floats(2, 4), *operands, options=options("SVDF", rank=2))


def lstm_operands(features="", seed=0) -> tuple[list, list, list]:
    """The weights, the states and the norms of 5 cells on 4 features."""
    size = 3 if "projection" in features else 5

    def gates(*shape, part, count=4):
        made = [weights(*shape, seed=(seed, part, gate)) for gate in range(count)]
        return [None, *made[1:]] if "coupled" in features else made

    peepholes = gates(5, part=2, count=3) if "peepholes" in features else [None] * 3
    projection = [weights(3, 5, seed=seed), weights(3, seed=seed)] if size == 3 else [None] * 2
    listed = [*gates(5, 4, part=0), *gates(5, size, part=1), *peepholes, *gates(5, part=3)]
    norms = gates(5, part=4) if "norms" in features else []
    return listed + projection, [variable(2, size), variable(2, 5)], norms


@program
def lstm() -> Model:
    listed, states, _ = lstm_operands()
    table = options("LSTM", fusedActivationFunction=TANH)
    return single_op("LSTM", floats(2, 4), *listed, *states, options=table)


def lstm_sequence(features="", activation=TANH) -> Model:
    listed, states, norms = lstm_operands(features)
    table = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=activation, cellClip=0.5, projClip=0.4
    )
    operands = [floats(2, 6, 4), *listed, *states, *norms]
    return single_op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=table)


for chosen in ("", "coupled", "peepholes", "projection", "coupled,peepholes,projection,norms"):
    program(lstm_sequence, features=chosen)
program(lstm_sequence, activation=RELU)


@program
def lstm_both_ways() -> Model:
    (forward, forward_states, _), (backward, backward_states, _) = map(
        lstm_operands, ["", ""], [0, 1]
    )
    operands = [*forward, *backward, *forward_states, *backward_states, *[None] * 9]
    table = options("BidirectionalSequenceLSTM", fusedActivationFunction=TANH, mergeOutputs=True)
    return single_op("BIDIRECTIONAL_SEQUENCE_LSTM", floats(3, 2, 4), *operands, options=table)


def integer_lstm() -> Model:
    hidden = {"scale": 1 / 128, "zero_point": -3}
    operands = [
        *(int8(5, size, scale=0.006, seed=gate).const for size in (4, 5) for gate in range(4)),
        *[None] * 3,
        *(integers(5, high=4000, seed=gate).const.quantised(0.02 * 0.006) for gate in range(4)),
        *[None] * 2,
        variable(2, 5, dtype=np.int8).quantised(**hidden),
        variable(2, 5, dtype=np.int16).quantised(2**-15),
        *[None] * 4,
    ]
    return single_op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        int8(2, 12, 4),
        *operands,
        out=[result(np.int8, **hidden)],
        options=options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=10),
        scratch=[*[result()] * 4, result(np.int8, **hidden)],
    )


program(integer_lstm, tolerance=1)


def spectrum(rows) -> Model:
    model = Model()
    graph = model.main
    [bins] = graph.op("RFFT2D", floats(3, 2, 6), [rows, 8], out=[np.complex64])
    [moved] = graph.op("RESHAPE", bins, [-1, 5], out=[np.complex64])
    return model.finish(*(graph.op(name, moved)[0] for name in ("REAL", "IMAG", "COMPLEX_ABS")))


@program
def spectrum_in_parts() -> Model:
    """A cast keeps the real part."""
    model = Model()
    graph = model.main
    one = [np.complex64]
    [bins] = graph.op("RFFT2D", floats(3, 1, 8), [1, 8], out=one)
    [bins] = graph.op("SQUEEZE", bins, options=options("Squeeze", squeezeDims=[1]), out=one)
    [bins] = graph.op("TRANSPOSE", bins, [1, 0], out=one)
    table = options("StridedSlice")
    [bins] = graph.op("STRIDED_SLICE", bins, [1, 0], [4, 2], [1, 1], options=table, out=one)
    return model.finish(*(graph.op(name, bins)[0] for name in ("CAST", "IMAG")))


program(spectrum, rows=1)
program(spectrum, rows=4)


def sparse_weights() -> Tensor:
    """A 4x6 matrix that has three blocks of 2x3."""

    def level(size=0, starts=None, indices=None):
        made = filled(schema.DimensionMetadataT(), denseSize=size)
        if starts:
            filled(made, format=1, arraySegmentsType=1, arrayIndicesType=3)
            made.arraySegments = filled(schema.Int32VectorT(), values=starts)
            made.arrayIndices = filled(schema.Uint8VectorT(), values=indices)
        return made

    levels = [level(2), level(starts=[0, 1, 3], indices=[1, 0, 1]), level(2), level(3)]
    sparsity = filled(
        schema.SparsityParametersT(),
        traversalOrder=[0, 1, 2, 3],
        blockMap=[0, 1],
        dimMetadata=levels,
    )
    return floats(18).const.having(shape=[4, 6], sparsity=sparsity)


@program
def sparse() -> Model:
    model = Model()
    [dense] = model.main.op("DENSIFY", sparse_weights())
    return model.finish(*model.main.op("ADD", floats(4, 6), dense))


def handle(graph: Subgraph, name="total"):
    return graph.op("VAR_HANDLE", out=["RESOURCE"], options=options("VarHandle", sharedName=name))[
        0
    ]


def accumulate(graph: Subgraph, x):
    """Adds to the variable "total", and returns the sum."""
    [total] = graph.op("ADD", *graph.op("READ_VARIABLE", handle(graph)), x)
    graph.op("ASSIGN_VARIABLE", handle(graph), total, out=[])
    return total


def with_variables() -> Model:
    model = Model()
    first = Subgraph(model)
    for name in ("total", "factor"):
        first.op("ASSIGN_VARIABLE", handle(first, name), floats(3, seed=name).const, out=[])
    model.main.op("CALL_ONCE", out=[], options=options("CallOnce", initSubgraphIndex=first.index))
    return model


@program
def running_total() -> Model:
    model = with_variables()
    graph = model.main
    [factor] = graph.op("READ_VARIABLE", handle(graph, "factor"))
    return model.finish(*graph.op("MUL", accumulate(graph, floats(3)), factor))


def branch(condition, has_state) -> Model:
    model = with_variables() if has_state else Model()
    first, second = Subgraph(model), Subgraph(model)
    x = first.add(floats(3))
    first.returns(accumulate(first, x) if has_state else first.op("EXP", x)[0])
    second.returns(*second.op("NEG", floats(3)))
    table = options("If", thenSubgraphIndex=first.index, elseSubgraphIndex=second.index)
    return model.finish(*model.main.op("IF", given([condition]), floats(3), options=table))


for taken in (True, False):
    program(branch, condition=taken, has_state=False)
    program(branch, condition=taken, has_state=True)


def loop(trips, has_state=False) -> Model:
    """A counter, a list that grows, and a constant that each trip passes on."""
    model = with_variables() if has_state else Model()
    arguments = [given(0, np.int32), floats(3), floats(3, seed=1)]
    test, body = Subgraph(model), Subgraph(model)
    count, *_ = [test.add(each) for each in arguments]
    test.returns(*test.op("LESS", count, trips, out=[bool]))
    count, grown, part = [body.add(each) for each in arguments]
    added = accumulate(body, part) if has_state else part
    [longer] = body.op("CONCATENATION", grown, added, options=options("Concatenation"))
    body.returns(*body.op("ADD", count, 1, out=INT32), longer, part)
    table = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    operands = [*arguments[:2], arguments[2].const]
    results = model.main.op("WHILE", *operands, options=table, out=[np.int32, *[np.float32] * 2])
    return model.finish(*results)


program(loop, trips=0)
program(loop, trips=3)
program(loop, trips=3, has_state=True)


@program
def composite() -> Model:
    model = Model()
    body = Subgraph(model)
    body.returns(*body.op("MUL", floats(2, 3), floats(3)))
    table = options(
        "StableHLOComposite", name="test.product", decompositionSubgraphIndex=body.index
    )
    table.compositeAttributes = []
    operands = floats(2, 3), floats(3)
    return model.finish(*model.main.op("STABLEHLO_COMPOSITE", *operands, options=table))
