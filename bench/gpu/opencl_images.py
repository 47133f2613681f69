"""Times convolutions whose activations are OpenCL images, against the same code on buffers.

    python -m bench.gpu.opencl_images

It uses the first GPU, or else the first device, and the device's own clock.
"""

import ctypes
import statistics
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from bench.models.workloads import Array

# Kernel, channels and side, from MobileNetV2 and ResNet-50, and a layer that fills a large GPU.
LAYERS = [
    ("depthwise", 144, 56),
    ("depthwise", 576, 14),
    ("depthwise", 256, 224),
    ("direct", 64, 56),
    ("direct", 256, 14),
]
ROUNDS = 21
GROUP = 128

# From CL/cl.h.
GPU, ALL_DEVICES, DEVICE_NAME, PROFILING, COPY_HOST_PTR = 4, 0xFFFFFFFF, 0x102B, 2, 32
RGBA, FLOAT, COMMAND_START, COMMAND_END = 0x10B5, 0x10DE, 0x1282, 0x1283


def address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def sizes(*numbers: int) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(numbers))(*numbers)


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        device = self.find_device()
        name = ctypes.create_string_buffer(1024)
        self.call("GetDeviceInfo", device, DEVICE_NAME, c_size_t(len(name)), name, None)
        self.name = name.value.decode()
        self.context = self.create("Context", None, 1, byref(device), None, None)
        self.queue = self.create("CommandQueue", self.context, device, c_uint64(PROFILING))

    def find_device(self) -> c_void_p:
        platforms, device = (c_void_p * 16)(), c_void_p()
        self.call("GetPlatformIDs", len(platforms), platforms, None)
        for kind in map(c_uint64, (GPU, ALL_DEVICES)):
            for platform in filter(None, platforms):
                if not self.library.clGetDeviceIDs(
                    c_void_p(platform), kind, 1, byref(device), None
                ):
                    return device
        raise SystemExit("there is no OpenCL device")

    def call(self, name: str, *arguments: object) -> None:
        if status := self.library[f"cl{name}"](*arguments):
            raise SystemExit(f"cl{name} failed with OpenCL error {status}")

    def create(self, kind: str, *arguments: object) -> c_void_p:
        function = self.library[f"clCreate{kind}"]
        function.restype = c_void_p
        status = ctypes.c_int32()
        made = function(*arguments, byref(status))
        if status.value:
            raise SystemExit(f"clCreate{kind} failed with OpenCL error {status.value}")
        return c_void_p(made)

    def upload(self, array: Array, as_image: bool) -> c_void_p:
        """An image's array is [line, pixel, 4]."""
        start = self.context, c_uint64(COPY_HOST_PTR)
        if not as_image:
            return self.create("Buffer", *start, c_size_t(array.nbytes), address(array))
        shape = map(c_size_t, (array.shape[1], array.shape[0], 0))
        return self.create("Image2D", *start, (c_uint32 * 2)(RGBA, FLOAT), *shape, address(array))

    def download(self, memory: c_void_p, like: Array, as_image: bool) -> Array:
        array = np.empty_like(like)
        zero = c_size_t(0)
        whole_image = sizes(0, 0, 0), sizes(like.shape[1], like.shape[0], 1), zero, zero
        extent = whole_image if as_image else (zero, c_size_t(like.nbytes))
        name = "EnqueueReadImage" if as_image else "EnqueueReadBuffer"
        self.call(name, self.queue, memory, 1, *extent, address(array), 0, None, None)
        return array

    def microseconds(self, kernel: c_void_p, items: int) -> float:
        event = c_void_p()
        grid = sizes(-(-items // GROUP) * GROUP), sizes(GROUP)
        self.call("EnqueueNDRangeKernel", self.queue, kernel, 1, None, *grid, 0, None, byref(event))
        self.call("Finish", self.queue)
        start, end = c_uint64(), c_uint64()
        for key, moment in ((COMMAND_START, start), (COMMAND_END, end)):
            self.call("GetEventProfilingInfo", event, key, c_size_t(8), byref(moment), None)
        return (end.value - start.value) / 1000


def prepare(
    driver: Driver, name: str, channels: int, side: int, as_image: bool
) -> tuple[Callable[[], float], Array]:
    """What times one launch, and the result of the first."""
    rng = np.random.default_rng(0)
    pixels = rng.standard_normal((channels // 4 * side, side, 4), np.float32)
    weights = rng.standard_normal(channels * channels * 9, np.float32)
    text = ctypes.c_char_p(Path(__file__).with_suffix(".cl").read_bytes())
    program = driver.create("ProgramWithSource", driver.context, 1, byref(text), None)
    options = f"-DIMAGES={as_image:d} -DQUADS={channels // 4} -DSIDE={side}"
    driver.call("BuildProgram", program, 0, None, options.encode(), None, None)
    kernel = driver.create("Kernel", program, name.encode())
    output = driver.upload(np.zeros_like(pixels), as_image)
    memories = driver.upload(pixels, as_image), driver.upload(weights, False), output
    for index, memory in enumerate(memories):
        driver.call("SetKernelArg", kernel, index, c_size_t(ctypes.sizeof(memory)), byref(memory))

    def launch() -> float:
        return driver.microseconds(kernel, pixels.size // 4)

    launch()
    return launch, driver.download(output, pixels, as_image)


def main() -> int:
    driver = Driver()
    print(f"{driver.name}\n\n| 3 x 3 convolution | buffer (us) | image (us) |\n|---|--:|--:|")
    for name, channels, side in LAYERS:
        on_buffer, expected = prepare(driver, name, channels, side, False)
        on_image, actual = prepare(driver, name, channels, side, True)
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)
        rounds = [(on_buffer(), on_image()) for _ in range(ROUNDS)]
        buffer, image = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name}, {channels} x {side} x {side} | {buffer:.1f} | {image:.1f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
