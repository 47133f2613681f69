"""LiteRT with XNNPACK, on TFLite files and on networks that litert-torch converts."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from bench.models.cache import models_folder
from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base, converted, run_converter

CONVERTER = "litert-torch==0.10.0"
CONVERT = """
import sys, litert_torch, torch
from bench.models import networks
name, path, *shape = sys.argv[1:]
network = litert_torch.to_channel_last_io(networks.build(name), args=[0]).eval()
litert_torch.convert(network, (torch.zeros(*map(int, shape)),)).export(path)
"""


def _converter_python() -> Path:
    """The converter pins old packages, so it gets an environment layered over this one."""
    folder = models_folder().parent / CONVERTER.replace("==", "-")
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        print(f"installing {CONVERTER} into {folder}", file=sys.stderr)
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (packages / "below.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", CONVERTER], check=True)
        (folder / "installed").touch()
    return python


def _channels_last(workload: Workload) -> Array:
    (image,) = workload.inputs.values()
    return image.transpose(0, 2, 3, 1).copy()


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        self.interpreter = Interpreter(model_path=str(self.convert(workload)), num_threads=threads)
        arrays = workload.inputs.values() if workload.is_tflite else [_channels_last(workload)]
        ports = self.interpreter.get_input_details()
        feeds = [(port["index"], array) for port, array in zip(ports, arrays, strict=True)]
        for port, (index, array) in zip(ports, feeds, strict=True):
            if tuple(port["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(index, array.shape)
        self.interpreter.allocate_tensors()
        for index, array in feeds:
            self.interpreter.set_tensor(index, array)

    @classmethod
    def convert(cls, workload: Workload) -> Path:
        if workload.is_tflite:
            return workload.model
        network = workload.network
        if network is None:
            raise RuntimeError("its converter starts from PyTorch, and this model is an ONNX file")

        def make(path: Path) -> None:
            shape = map(str, _channels_last(workload).shape)
            checkout = Path(__file__).parents[2]
            run_converter(
                [_converter_python(), "-c", CONVERT, network, path, *shape], path, checkout
            )

        return converted(workload, "tflite", make)

    def run(self) -> None:
        self.interpreter.invoke()

    def outputs(self) -> list[Array]:
        details = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(each["index"]) for each in details]
