"""Implementations: the ways to run an operator, among which dispatch chooses."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opsx.core.device import Device
from opsx.core.errors import OutOfMemoryError
from opsx.core.op import Op
from opsx.core.spec import Signature, Status

Routine: TypeAlias = Callable[[Sequence[Any], Sequence[Any]], None]
"""Fills the output tensors (second) from the input tensors (first), under the device's lock."""


class Implementation:
    """Opaque code that runs one operator on one backend. Nothing is fused into it.

    Subclasses set `op` and `backend`. Of those that accept a signature on a device, the highest
    `priority` wins; the built-in ones have 0.
    """

    op: Op[..., Any]
    backend: str
    priority: int = 0

    @property
    def name(self) -> str:
        """What `explain` calls it."""
        return type(self).__name__

    def serves(self, device: Device) -> bool:
        """Tell whether it is a candidate on `device` at all."""
        return device.backend == self.backend

    def validate(self, signature: Signature, device: Device) -> Status:
        """Answer `Status()` or `Status(reason)`, without compiling or allocating."""
        return Status()

    def configure(self, signature: Signature, device: Device) -> Routine:
        """Prepare a signature that `validate` accepted. It must not refuse."""
        raise NotImplementedError


class Reference(Implementation):
    """A NumPy function that defines the result of a primitive, and runs it on `ref`."""

    backend = "ref"
    name = "NumPy reference"

    def __init__(self, op: Op[..., Any], function: Callable[..., Any]) -> None:
        self.op, self.function = op, function

    def compute(self, signature: Signature, arrays: Sequence[Any]) -> list[Any]:
        """Return the outputs, rounded to their dtypes and broadcast to their shapes."""
        with np.errstate(all="ignore"):
            try:
                result = self.function(*arrays, **signature.attributes)
            except MemoryError as error:
                raise OutOfMemoryError(f"the host has no room for {signature}: {error}") from error
            results = result if isinstance(result, tuple) else (result,)
            return [
                np.broadcast_to(np.asarray(array).astype(spec.dtype, copy=False), spec.shape)
                for array, spec in zip(results, signature.outputs, strict=True)
            ]

    def configure(self, signature: Signature, device: Device) -> Routine:
        def run(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            results = self.compute(signature, [tensor.numpy(copy=False) for tensor in inputs])
            for output, result in zip(outputs, results, strict=True):
                output.numpy(copy=False)[...] = result

        return run


def reference(op: Op[..., Any]) -> Callable[[Callable[..., Any]], Reference]:
    """Make the decorated function, of the inputs and attributes of `op`, its reference."""
    return lambda function: Reference(op, function)
