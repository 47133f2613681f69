"""The cpu backend's DFT against NumPy's."""

import numpy as np
import pytest

from support.graphs import backends_of, check, make_model, node, random


def transform(x: np.ndarray, length: int, axis: int, **options) -> set[str]:
    """Checks the result, and returns the backends that made it."""
    is_real = x.shape[-1] == 1
    wide = x.astype(np.float64)
    if is_real:
        bins = np.fft.rfft(wide[..., 0], length, axis)
    else:
        bins = np.fft.fft(wide[..., 0] + 1j * wide[..., 1], length, axis)
    expected = np.stack([bins.real, bins.imag], -1).astype(np.float32)
    constants = {"length": np.int64(length), "axis": np.int64(axis)}
    dft = node("DFT", "x length axis", onesided=int(is_real))
    model = make_model([dft], {"x": x}, constants=constants, opset=20)
    return backends_of(check(model, {"x": x}, [expected], atol=2e-5, **options), "DFT")


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("length", [1, 2, 21, 143, 400, 512])
def test_signals_are_cut_or_padded_to_the_length(rng, length, parts):
    assert transform(random(rng, (37, 150, parts)), length, 1, threads=2) == {"cpu"}


@pytest.mark.parametrize("shape", [(3, 12, 7, 2), (0, 12, 2, 1), (2, 12, 0, 1)])
def test_an_inner_axis(rng, shape):
    assert transform(random(rng, shape), 12, 1) == {"cpu"}


def test_a_large_prime_is_left_to_reference(rng):
    assert transform(random(rng, (2, 34, 1)), 34, 1) == {"reference"}
