"""Decoders carry their KV caches in place, and agree with ONNX Runtime when that is fed back."""

import numpy as np
import pytest

import tenon
from support.decoders import CACHES, ROOM, Decoder, FedBack
from support.graphs import assert_close
from support.probe import with_probe


def session_of(model, **options):
    return tenon.Session(tenon.Model(model, carry="auto", **options))


def cache_steps(session):
    return [step for step in session.model.steps() if step.algorithm == "cache"]


@pytest.mark.parametrize("kind", CACHES)
@pytest.mark.parametrize("batch", [1, 2])
def test_decoding_gives_what_onnxruntime_does(rng, kind, batch):
    decoder = Decoder(rng, kind)
    session = session_of(decoder.model)
    oracle = FedBack(decoder, batch)
    for inputs in decoder.steps(batch, [5, *[1] * 14]):
        # The last token of the second prompt may be padding.
        [actual], [expected] = session.run(inputs), oracle.run(inputs)
        assert_close([actual[:, :4]], [expected[:, :4]], atol=1e-4)
    state = session.get_state()
    assert_close([state[name] for name in oracle.past], list(oracle.past.values()), atol=1e-4)


@pytest.mark.parametrize("kind", CACHES)
def test_decoding_copies_no_cache(rng, kind):
    """The old entries are marked. Attention must meet them all, and no step may write one."""
    decoder = Decoder(rng, kind)
    session = session_of(decoder.model)
    *earlier, last = decoder.steps(2, [18, 1, 1, 1, 1])
    for inputs in earlier:
        session.run(inputs)
    mark = np.float32(rng.random())
    state = session.get_state()
    for array in state.values():
        array[..., :18, :] = mark
    session.set_state(state)

    def count_marks(tensors):
        return sum(int((each == mark).sum()) for each in tensors if each is not None)

    written, attended = [], []

    def note(event):
        written.append(count_marks(event.outputs()))
        if event.op == "ScaledAttention":
            attended.append(count_marks(event.inputs()))

    # A step that copies marks adds to those that its output had when the step began.
    before = []
    session.set_callbacks(lambda event: before.append(count_marks(event.outputs())), note)
    session.run(last)
    assert all(np.less_equal(written, before))
    assert sum(attended) == count_marks(state.values())


def test_a_cache_keeps_attention_s_lower_precision(rng):
    decoder = Decoder(rng, "concat")
    session = session_of(decoder.model, precision="fp16")
    oracle = FedBack(decoder, 1)
    assert {port.dtype for port in session.model.states} == {np.dtype(np.float16)}
    assert len(cache_steps(session)) == len(session.model.states)
    for inputs in decoder.steps(1, [5, 1, 1, 1]):
        assert_close(session.run(inputs), oracle.run(inputs), rtol=2e-2, atol=2e-2)


@pytest.mark.parametrize("kind", CACHES)
def test_a_run_that_is_cancelled_at_any_step_can_be_repeated(rng, kind):
    """The second run fills the cache's room, and the third doubles it."""
    decoder = Decoder(rng, kind)
    session, oracle = session_of(decoder.model), FedBack(decoder, 1)
    for inputs in decoder.steps(1, [15, 1, 1, 1]):
        before = session.get_state()
        for last in range(1000):
            stops = iter([False] * last)
            session.set_callbacks(after=lambda _, stops=stops: next(stops, True))
            try:
                actual = session.run(inputs)
                break
            except tenon.Error as error:
                assert error.status == tenon.Status.CANCELLED
            np.testing.assert_equal(session.get_state(), before)
        assert_close(actual, oracle.run(inputs), atol=1e-4)


@pytest.mark.parametrize("kind", CACHES)
def test_a_sequence_can_be_rewound_and_forked_into_a_batch(rng, kind):
    decoder = Decoder(rng, kind)
    session, oracle = session_of(decoder.model), FedBack(decoder, 1)
    for inputs in decoder.steps(1, [14, 1, 1, 1, 1]):
        session.run(inputs)
    state = {name: x.repeat(3, axis=-4) for name, x in session.get_state().items()}
    oracle.past = {name: x[..., : decoder.room or 15, :] for name, x in state.items()}
    session.set_state(oracle.past)
    for inputs in list(decoder.steps(3, [15, 1, 1, 1]))[1:]:
        assert_close(session.run(inputs), oracle.run(inputs), atol=1e-4)


@pytest.mark.parametrize("kind", CACHES)
def test_another_batch_needs_a_reset(rng, kind):
    decoder = Decoder(rng, kind)
    session = session_of(decoder.model)
    session.run(next(decoder.steps(1, [4])))
    prompt, token = decoder.steps(2, [4, 1])
    with pytest.raises(tenon.Error, match="cache"):
        session.run(token)
    session.reset_state()
    oracle = FedBack(decoder, 2)
    session.run(prompt)
    oracle.run(prompt)
    assert_close(session.run(token), oracle.run(token), atol=1e-4)


@pytest.mark.parametrize("options", [{}, with_probe("lazy")], ids=["host", "device"])
def test_the_branch_with_no_past_starts_a_cache_anew(rng, options):
    decoder = Decoder(rng, "merged")
    session = session_of(decoder.model, **options)
    for batch, counts in [(1, [20, 1, 1]), (3, [2, 1, 1]), (3, [2, 1]), (2, [17, 1])]:
        oracle = FedBack(decoder, batch)
        for inputs in decoder.steps(batch, counts):
            assert_close(session.run(inputs), oracle.run(inputs), atol=1e-4)
        state = session.get_state()
        assert_close([state[name] for name in oracle.past], list(oracle.past.values()), atol=1e-4)


def test_a_token_that_would_leave_a_gap_in_the_cache_is_refused(rng):
    decoder = Decoder(rng, "group_query")
    session = session_of(decoder.model)
    prompt, _, second = decoder.steps(1, [4, 1, 1])
    session.run(prompt)
    with pytest.raises(tenon.Error, match="start at position 5, but the cache has only 4"):
        session.run(second)


def test_a_cache_cannot_outgrow_its_declared_length(rng):
    decoder = Decoder(rng, "group_query_in_a_buffer")
    session = session_of(decoder.model)
    prompt, token = decoder.steps(1, [ROOM, 1])
    session.run(prompt)
    before = session.get_state()
    with pytest.raises(tenon.Error, match=f"would get the shape 1x2x{ROOM + 1}x16"):
        session.run(token)
    np.testing.assert_equal(session.get_state(), before)
