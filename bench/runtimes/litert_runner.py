"""LiteRT with XNNPACK, on TFLite files and on networks that litert-torch converts."""

import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bench.models.cache import models_folder
from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base, converted, run_converter

CONVERTER = "litert-torch==0.10.0"
CONVERT = """
import sys, litert_torch, numpy, torch
from bench.models import encoders, networks
name, path, inputs = sys.argv[1:]
example = tuple(map(torch.from_numpy, numpy.load(inputs).values()))
network = encoders.BUILDERS[name]() if name in encoders.BUILDERS else networks.build(name)
if example[0].ndim == 4:
    network = litert_torch.to_channel_last_io(network, args=[0])
litert_torch.convert(network.eval(), example).export(path)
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


def _inputs(workload: Workload) -> list[Array]:
    """A converted network takes its image channels-last."""
    arrays = list(workload.inputs.values())
    if not workload.is_tflite and arrays[0].ndim == 4:
        arrays[0] = arrays[0].transpose(0, 2, 3, 1).copy()
    return arrays


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        self.interpreter = Interpreter(model_path=str(self.convert(workload)), num_threads=threads)
        feeds = list(zip(self.interpreter.get_input_details(), _inputs(workload), strict=True))
        for port, array in feeds:
            if tuple(port["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(port["index"], array.shape)
        self.interpreter.allocate_tensors()
        for port, array in feeds:
            # The converter narrows int64 inputs to int32.
            self.interpreter.set_tensor(port["index"], array.astype(port["dtype"], copy=False))

    @classmethod
    def convert(cls, workload: Workload) -> Path:
        if workload.is_tflite:
            return workload.model
        network = workload.network
        if network is None:
            raise RuntimeError("its converter starts from PyTorch, and this model is an ONNX file")

        def make(path: Path) -> None:
            checkout = Path(__file__).parents[2]
            with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
                np.savez(inputs.name, *_inputs(workload))
                arguments = ("-c", CONVERT, network, path, inputs.name)
                run_converter([_converter_python(), *arguments], path, checkout)

        return converted(workload, "tflite", make)

    def run(self) -> None:
        self.interpreter.invoke()

    def outputs(self) -> list[Array]:
        details = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(each["index"]) for each in details]
