"""ncnn with every 16-bit option off, on models converted by pnnx."""

import importlib.metadata
import shutil
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base, converted, run_converter


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        folder = self.convert(workload)
        self.net = ncnn.Net()
        options = self.net.opt
        options.num_threads = threads
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = False
        failed = self.net.load_param(str(folder / "model.param"))
        if failed or self.net.load_model(str(folder / "model.bin")):
            raise RuntimeError("ncnn cannot load what pnnx made")
        self.inputs = [ncnn.Mat(array[0]).clone() for array in workload.inputs.values()]
        self.names = [f"out{index}" for index in range(len(workload.output_names))]
        self.results: list[Any] = []

    @classmethod
    def convert(cls, workload: Workload) -> Path:
        arrays = workload.inputs.values()
        if any(array.dtype != np.float32 or array.shape[:1] != (1,) for array in arrays):
            raise RuntimeError("this runner feeds ncnn only float32 inputs with a batch of 1")

        def make(folder: Path) -> None:
            folder.mkdir()
            shutil.copyfile(workload.model, folder.parent / "model.onnx")
            pnnx = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
            shapes = ",".join(str(list(array.shape)).replace(" ", "") for array in arrays)
            products = [f"ncnnparam={folder}/model.param", f"ncnnbin={folder}/model.bin"]
            command = [pnnx, "model.onnx", f"inputshape={shapes}", "fp16=0", *products]
            run_converter(command, folder / "model.bin", folder.parent)

        return converted(workload, "ncnn", make)

    def run(self) -> None:
        with self.net.create_extractor() as extractor:
            for index, tensor in enumerate(self.inputs):
                extractor.input(f"in{index}", tensor)
            self.results = [extractor.extract(name)[1] for name in self.names]

    def outputs(self) -> list[Array]:
        return [np.array(each) for each in self.results]
