"""The cpu backend's Resize, enlarging and shrinking along any axes."""

import numpy as np
import pytest

from support.graphs import node, random
from support.kernels import check_on_cpu, sprinkle
from support.single_op import int64


def check(x, sizes, **attributes):
    nodes = [node("Resize", ["x", "", "", "sizes"], **attributes)]
    check_on_cpu("Resize", nodes, {"x": x}, constants={"sizes": int64(*sizes)}, atol=2e-6)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transform", ["half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((2, 9, 20, 21), (2, 9, 40, 43)),
        ((1, 3, 50, 131), (1, 3, 17, 37)),
        ((1, 1, 90, 70), (1, 1, 41, 301)),
        ((1, 23, 29, 19), (1, 47, 57, 19)),
        ((2, 3, 5), (2, 3, 64)),
        ((1, 2, 4, 5, 6), (1, 2, 7, 3, 11)),
    ],
    ids=str,
)
def test_modes(rng, mode, transform, shape, sizes):
    check(random(rng, shape), sizes, mode=mode, coordinate_transformation_mode=transform)


def test_antialiasing(rng):
    check(random(rng, (1, 2, 45, 97)), (1, 2, 11, 20), mode="linear", antialias=1)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_infinity_reaches_only_the_outputs_that_weigh_it(rng, mode):
    x = sprinkle(rng, random(rng, (1, 2, 9, 17)), [np.inf])
    check(x, (1, 2, 17, 33), mode=mode, coordinate_transformation_mode="align_corners")
