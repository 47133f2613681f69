"""`tenon quantize` beside ONNX Runtime's quantiser, on inputs that calibration did not see."""

import importlib.util
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tenon
from bench.models import networks, workloads
from bench.models.workloads import Array
from bench.runtimes.tenon_runner import PROGRAM

Samples = list[dict[str, Array]]

# By the package that ships them. No scene is in both groups.
CALIBRATION_PHOTOGRAPHS = {
    "skimage": ("data/astronaut.png", "data/coffee.png", "data/brick.png"),
    "sklearn": ("datasets/images/china.jpg",),
}
UNSEEN_PHOTOGRAPHS = {
    "skimage": (
        "data/chelsea.png",
        "data/rocket.jpg",
        "data/motorcycle_left.png",
        "data/camera.png",
    ),
    "sklearn": ("datasets/images/flower.jpg",),
    "matplotlib": ("mpl-data/sample_data/grace_hopper.jpg",),
}
CROPS = 4
SENTENCES = 24


def photographs(files: dict[str, tuple[str, ...]]) -> Samples:
    from PIL import Image

    rng = np.random.default_rng(0)
    samples = []
    for package, names in files.items():
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None:
            raise SystemExit(f"{package} is needed for its photographs")
        for name in names:
            picture = Image.open(Path(spec.origin).parent / name).convert("RGB")
            for side in np.linspace(1, 0.6, CROPS) * min(picture.size):
                left, top = (rng.uniform(0, max(length - side, 0)) for length in picture.size)
                crop = picture.resize((224, 224), box=(left, top, left + side, top + side))
                pixels = (np.asarray(crop) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
                samples.append({"image": pixels.transpose(2, 0, 1)[None].astype("f", order="C")})
    return samples


def sentences() -> tuple[Samples, Samples]:
    """Prose from two distant parts of Python's language reference."""
    from pydoc_data.topics import topics

    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    texts = dict.fromkeys(" ".join(" ".join(topics.values()).split()).split(". "))
    prose = [text for text in texts if 40 < len(text) < 200 and text.replace(" ", "").isalpha()]
    samples = []
    for text in prose[:SENTENCES] + prose[-SENTENCES:]:
        ids = np.array([tokenizer.encode(text + ".").ids])
        samples.append(workloads.tokens(ids.size) | {"input_ids": ids})
    return samples[:SENTENCES], samples[SENTENCES:]


def tenon_results(model: Path, samples: Samples) -> list[Array]:
    session = tenon.Session(tenon.Model(model))
    return [session.run(sample)[0].copy() for sample in samples]


def onnxruntime_results(model: Path, samples: Samples) -> list[Array]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Without VNNI its integer products otherwise saturate, which is no fault of its quantiser.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return [session.run(None, sample)[0] for sample in samples]


def tenon_quantise(source: Path, target: Path, samples: Samples, flags: str) -> None:
    command = [str(PROGRAM), "quantize", str(source), "-o", str(target)]
    with tempfile.TemporaryDirectory() as data:
        for number, sample in enumerate(samples):
            Path(data, str(number)).mkdir()
            for name, array in sample.items():
                np.save(Path(data, str(number), name), array)
        given = [] if "--mode" in flags else ["--data", data]
        subprocess.run([*command, *given, *flags.split()], check=True, stdout=subprocess.DEVNULL)


def onnxruntime_quantise(source: Path, target: Path, samples: Samples, method: str) -> None:
    """With a scale for each channel. A transformer's other ops stay float, as Tenon leaves them."""
    import onnx
    from onnxruntime import quantization

    ops = ["MatMul", "Gather"] if "input_ids" in samples[0] else None
    if method == "dynamic":
        quantization.quantize_dynamic(source, target, ops, per_channel=True)
        return
    model = onnx.load(source)
    if model.opset_import[0].version < 13:  # the first whose DequantizeLinear has an axis
        model = onnx.version_converter.convert_version(model, 13)
    feeds = iter(samples)
    reader: Any = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    quantization.quantize_static(
        model,
        target,
        reader,
        op_types_to_quantize=ops and ["MatMul"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod[method],
        extra_options={"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["MatMul"]},
    )


def likeness(actual: list[Array], exact: list[Array]) -> str:
    ours, theirs = (np.concatenate([each.ravel() for each in side]) for side in (actual, exact))
    cosines = [
        np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
        for a, b in zip(actual, exact, strict=True)
    ]
    return f"{np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.2%} | {min(cosines):.4f}"


def rows(source: Path, seen: Samples, unseen: Samples, ways: dict[str, list[str]]) -> Iterator[str]:
    tools: dict[str, tuple[Callable[..., None], Callable[..., list[Array]]]] = {
        "Tenon": (tenon_quantise, tenon_results),
        "ONNX Runtime": (onnxruntime_quantise, onnxruntime_results),
    }
    exact = onnxruntime_results(source, unseen)
    for title, (quantise, results) in tools.items():
        for way in ways[title]:
            with tempfile.TemporaryDirectory() as folder:
                target = Path(folder, "quantised.onnx" if title != "Tenon" else "quantised.tenon")
                quantise(source, target, seen, way)
                cells = likeness(results(target, unseen), exact)
                size = target.stat().st_size / 2**20
            yield f"| {source.stem} | {title} | `{way}` | {size:.1f} | {cells} |"


def report() -> Iterator[str]:
    static = [f"--calibration {method}" for method in ("mse", "minmax", "percentile")]
    yield "| model | quantiser | way | MiB | error | least cosine |"
    yield "|---|---|---|--:|--:|--:|"
    ways = {"Tenon": static, "ONNX Runtime": ["MinMax"]}
    pictures = photographs(CALIBRATION_PHOTOGRAPHS), photographs(UNSEEN_PHOTOGRAPHS)
    yield from rows(networks.onnx_file("resnet50"), *pictures, ways)
    modes = [f"--mode {mode}" for mode in ("dynamic", "weights-int8", "weights-int4")]
    ways = {"Tenon": static + modes, "ONNX Runtime": ["MinMax", "dynamic"]}
    yield from rows(workloads.minilm(16).model, *sentences(), ways)
