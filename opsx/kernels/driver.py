"""What a backend must add to `Device` to run the kernels that opsx generates."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from opsx.core.device import Device
from opsx.core.errors import DeviceError

if TYPE_CHECKING:
    from opsx.kernels.dialect import Dialect

Launch: TypeAlias = Callable[[list[Any]], Any]
"""Enqueues a kernel, taking its arguments from a run's table. It is called under the lock."""

START_UNIT = 256
"""The bytes in which a start is counted, so that one word reaches all of any buffer."""


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter: a buffer, a number of one or two 32-bit words, or a start.

    A start is a fixed word that says where in its buffer a tensor lies, in `START_UNIT`s.
    """

    name: str
    kind: Literal["buffer", "number", "start"]
    words: int = 1


@dataclass(frozen=True)
class Kernel:
    """A kernel in a device's own language. Its name is made from its source.

    It runs as a row of groups of `threads` invocations. Its first parameter is the number of the
    dispatch's first group, so that a long launch can be split. The other numbers follow, and then
    the buffers, and then their starts if the device has a `part_alignment`.
    """

    name: str
    source: str
    threads: int
    parameters: tuple[Parameter, ...]
    is_serial: bool = False
    """Whether a group is one thread that shares nothing, and so could be a plain function."""

    def tensors(self, arguments: Sequence[Any]) -> list[tuple[int, int]]:
        """Return each buffer's place in the table, and the bytes in it before the tensor."""
        given = list(zip(self.parameters, arguments, strict=True))
        starts = {p.name: int.from_bytes(x, sys.byteorder) for p, x in given if p.kind == "start"}
        return [(x, starts.get(p.name, 0) * START_UNIT) for p, x in given if p.kind == "buffer"]


class KernelLimitError(DeviceError):
    """A compiled kernel cannot run with as many threads as it was written for."""


class KernelDevice(Device):
    """A device that compiles and runs kernels, and so gets every lowering."""

    dialect: "Dialect"

    @abstractmethod
    def build(self, kernels: Sequence[Kernel]) -> list[Any]:
        """Compile the kernels, together if that is quicker, and return a program for each.

        A program is freed by being dropped, on any thread. Raise `KernelLimitError` to have the
        kernels written again for smaller groups.
        """

    @abstractmethod
    def prepare(
        self, program: Any, kernel: Kernel, groups: int, arguments: Sequence[bytes | int]
    ) -> Launch:
        """Return a launch of `groups` groups, no more than `capabilities.max_groups`.

        There is an argument for each parameter: the bytes of a number that is fixed, or the place
        in the table at which each launch finds its buffer or the bytes of its number. A launch
        sees all that earlier ones wrote.
        """

    def combine(self, launches: list[Launch]) -> list[Launch]:
        """Return the same work in fewer launches, if it can. Not all come from `prepare`."""
        return launches

    def flush(self) -> None:
        """Submit the queued work as a job of its own. It is called only if there is a watchdog."""

    def time_launch(self, launch: Callable[[], Any]) -> float:
        """Return the seconds that one launch takes, by the device's own clock if it has one."""
        return self.time(launch)
