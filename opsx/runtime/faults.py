"""Bad indices, which kernels report in a status word and the host raises when it next reads."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from opsx.core.errors import BoundsError

if TYPE_CHECKING:
    from opsx.runtime.tensor import Tensor


class Fault:
    """A status word in which kernels report a bad index. It follows what was computed from it."""

    def __init__(self, word: "Tensor", messages: tuple[str, ...]) -> None:
        self._word: Tensor | None = word
        self._messages = messages
        self.message: str | None = None

    def pending(self) -> bool:
        """Tell whether it is unread or has failed, without waiting for the device."""
        return self._word is not None or self.message is not None

    def settle(self) -> None:
        if (word := self._word) is not None:
            code = word.item()
            self.message, self._word = self._messages[code - 1] if code else None, None

    def check(self) -> None:
        self.settle()
        if self.message:
            raise BoundsError(self.message)


def merge_faults(faults: Iterable[Fault]) -> tuple[Fault, ...]:
    """Return the faults that still matter, reading them when a long chain has piled them up."""
    pending = [fault for fault in dict.fromkeys(faults) if fault.pending()]
    if len(pending) > 64:
        for fault in pending:
            fault.settle()
        return tuple(fault for fault in pending if fault.message)[:1]
    return tuple(pending)
