"""What a session shows to the functions that it calls around each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._errors import Error, Status
from ._tensors import Array, read

Operands = list[_native.Buffer | None]


@dataclass(eq=False)
class StepEvent:
    """A step that is about to run or has run. Its tensors can be read only in the callback."""

    step: int
    name: str
    op: str
    backend: str
    flops: float
    seconds: float
    _inputs: Operands | None = field(repr=False)
    _outputs: Operands | None = field(repr=False)

    def inputs(self) -> list[Array | None]:
        """Row-major copies; None for an operand that is omitted or packed."""
        return _copies(self._inputs)

    def outputs(self) -> list[Array | None]:
        return _copies(self._outputs)


def _copies(operands: Operands | None) -> list[Array | None]:
    if operands is None:
        raise Error(Status.INVALID_ARGUMENT, "a step's tensors are gone after its callback")
    return [None if buffer is None else read(buffer) for buffer in operands]


# A true result stops the run, which then fails with Status.CANCELLED.
StepCallback = Callable[[StepEvent], object]


def native_callback(callback: StepCallback, raised: list[BaseException]) -> Callable[..., bool]:
    """An exception cannot cross the library, so it stops the run and waits in `raised`."""

    def call(*fields: Any) -> bool:
        event = StepEvent(*fields)
        try:
            return bool(callback(event))
        except BaseException as exception:
            raised.append(exception)
            return True
        finally:
            event._inputs = event._outputs = None

    return call
