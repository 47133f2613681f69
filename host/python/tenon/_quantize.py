"""Saves a float model as a quantised .tenon file."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy.typing as npt

from . import _native
from ._library import encode
from ._options import NativeOptions, Options, PathName, option_texts
from ._tensors import borrow_array


def quantize(
    source: PathName,
    target: PathName,
    samples: Iterable[Mapping[str, npt.ArrayLike]] = (),
    *,
    mode: str = "static",
    calibration: str | None = None,
    percentile: float | None = None,
    block_size: int | None = None,
    round_inputs: bool = False,
    keep: str | Sequence[str] = (),
    keep_worst: int = 0,
    on_stage: Callable[[str, int, int], object] = lambda *_: None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Replaces `target` whole or not at all, and returns the sizes and errors of its layers.

    Each sample has all the inputs of one run. tenon/quantize.h describes the rest.
    """
    quantizer = _native.Quantizer()
    settings = {
        "mode": mode,
        "calibration": calibration,
        "percentile": percentile,
        "block-size": block_size,
        "round-inputs": round_inputs,
        "keep": keep,
        "keep-worst": keep_worst,
    }
    for key, value in settings.items():
        for text in option_texts(key, value):
            quantizer.set(encode(key), encode(text))
    for number, sample in enumerate(samples):
        for name, array in sample.items():
            quantizer.set_input(number, encode(name), borrow_array(array, f'input "{name}"'))
    native = NativeOptions(options)
    paths = encode(os.fsdecode(source)), encode(os.fsdecode(target))
    return dict(json.loads(quantizer.run(*paths, native.handle, on_stage)))
