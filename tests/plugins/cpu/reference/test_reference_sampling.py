"""The reference kernels that read between pixels: Resize, GridSample and the region pools."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, random
from support.single_op import SingleOp, float32, int64

HALF = Fraction(1, 2)
TRANSFORMS = {
    "half_pixel": lambda i, old, new: (i + HALF) * old / new - HALF,
    "half_pixel_symmetric": lambda i, old, new: (i + HALF) * old / new - HALF,
    "pytorch_half_pixel": lambda i, old, new: (i + HALF) * old / new - HALF if new > 1 else 0,
    "align_corners": lambda i, old, new: Fraction(i * (old - 1), max(new - 1, 1)),
    "asymmetric": lambda i, old, new: Fraction(i * old, new),
}
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_nearest_decides_ties_as_real_numbers_do(transform, rounding):
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    for old in [1, 7, 14, 20, 49]:
        x = np.arange(old, dtype=np.float32)
        model = SingleOp("Resize", x, None, None, int64(1), **attributes).model
        session = tenon.Session(tenon.Model(model, backends="reference", strict=True))
        for new in range(1, 50):
            sources = [ROUNDINGS[rounding](TRANSFORMS[transform](i, old, new)) for i in range(new)]
            (y,) = session.run({"x0": x, "x3": int64(new)})
            assert y.tolist() == np.clip(sources, 0, old - 1).tolist(), (old, new)


@pytest.mark.parametrize("scale", [0.7, 0.6, 1 / 3, 1.1])
def test_a_float32_scale_stands_for_the_number_it_rounds(scale):
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    case = SingleOp("Resize", np.arange(30, dtype=np.float32), None, float32(scale), **attributes)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_filters(rng, mode, transform):
    x = random(rng, (2, 11, 7))
    for antialias, exclude_outside in itertools.product([0, 1], repeat=2):
        case = SingleOp(
            "Resize",
            x,
            None,
            float32(1, 0.4, 1.8),
            mode=mode,
            coordinate_transformation_mode=transform,
            antialias=antialias,
            exclude_outside=exclude_outside,
        )
        assert_close(case.on_reference(), case.on_onnx_evaluator())


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_resize_of_listed_axes(rng, policy):
    case = SingleOp(
        "Resize",
        random(rng, (5, 2, 6)),
        None,
        None,
        int64(9, 4),
        axes=[2, 0],
        mode="linear",
        keep_aspect_ratio_policy=policy,
    )
    assert_close(case.on_reference(), case.on_onnx_evaluator())


def test_crop_and_resize_extrapolates(rng):
    case = SingleOp(
        "Resize",
        random(rng, (6, 7)),
        float32(-0.3, 0.2, 0.8, 1.4),
        None,
        int64(5, 7),
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0,
    )
    assert_close(case.on_reference(), case.on_onnx_evaluator())


def test_interpolated_integers_round_and_saturate():
    case = SingleOp(
        "Resize", np.array([0, 0, 255, 255, 3], np.uint8), None, float32(3), mode="cubic"
    )
    assert_close(case.on_reference(), case.on_onnx_evaluator())


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "rank"), [("nearest", 2), ("linear", 2), ("cubic", 2), ("linear", 3)]
)
def test_grid_sample(rng, mode, rank, padding_mode, align_corners):
    x, grid = random(rng, (2, 3, 4, 5, 6)[: rank + 2]), 2 * random(rng, (2, *[4] * rank, rank))
    case = SingleOp(
        "GridSample", x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


def test_a_wild_grid_reads_nothing_outside():
    grid = float32(np.inf, -np.inf, 1e30, np.nan).reshape(1, 4, 1)
    x = float32(1, 2, 3).reshape(1, 1, 3)
    assert SingleOp("GridSample", x, grid).on_reference()[0].ravel().tolist() == [0, 0, 0, 0]
    (y,) = SingleOp("GridSample", x, grid, padding_mode="border").on_reference()
    assert y.ravel().tolist() == [3, 1, 3, 0]


BOXES = np.array([[0, 0, 17, 13], [3.3, 2.1, 8.8, 15.2], [-6, -5, 30, 9], [4, 4, 4, 4]], np.float32)


@pytest.mark.parametrize("sampling_ratio", [0, 2])
@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(rng, mode, transform, sampling_ratio):
    case = SingleOp(
        "RoiAlign",
        random(rng, (2, 3, 8, 9)),
        BOXES,
        int64(1, 0, 1, 0),
        mode=mode,
        coordinate_transformation_mode=transform,
        sampling_ratio=sampling_ratio,
        output_height=2,
        output_width=3,
        spatial_scale=0.5,
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


def test_max_roi_pool(rng):
    regions = np.column_stack([float32(1, 0, 1, 0), BOXES])
    case = SingleOp(
        "MaxRoiPool", random(rng, (2, 3, 8, 9)), regions, pooled_shape=[2, 3], spatial_scale=0.5
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize(
    ("box", "image", "cause"),
    [
        ([0, 0, 1, 1], 2, "batch index is out of range"),
        ([0, 0, 1, 1], -1, "batch index is out of range"),
        ([0, 0, np.nan, 1], 0, "not finite"),
        ([0, 0, 1e20, 1], 0, "samples"),
    ],
)
def test_bad_regions_are_refused(rng, box, image, cause):
    case = SingleOp("RoiAlign", random(rng, (2, 1, 3, 3)), float32(*box)[None], int64(image))
    with pytest.raises(tenon.Error, match=cause):
        case.on_reference()
