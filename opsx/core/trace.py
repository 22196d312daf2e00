"""The state of a running trace, and the places where traced code needs the host."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from opsx.core.dtypes import as_array, is_foreign
from opsx.core.errors import TraceError
from opsx.core.graph import Value, constant
from opsx.core.operators import ArrayBase
from opsx.core.sizes import Size, SizeTable

if TYPE_CHECKING:
    from opsx.core.op import Op


class NeedsDataError(TraceError):
    """The trace cannot go on without reading a tensor. A model is cut in two there."""


@dataclass
class Trace:
    evaluate: Callable[[Value], NDArray[Any]]
    """Computes a `known` value on the host."""
    sizes: SizeTable = field(default_factory=SizeTable)
    out: Value | None = None
    """What the caller's `out=` holds before the call. Using it must set `reads_out`."""
    reads_out: bool = False
    copies_constants: bool = False
    """Whether captured arrays are copied, because their owner may change them later."""
    guesses_sizes: bool = False
    """Whether `read_size` answers with its bound, for a trace that is only validated."""
    eager: bool = False
    """Whether it is for one plain call of an operator, and not for a plan or a model."""
    halves: bool = False
    """Whether intermediate results may be stored as float16."""
    running: list["Op[..., Any]"] = field(default_factory=list)
    captured: dict[int, tuple[Any, Value]] = field(default_factory=dict)

    def capture(self, item: Any) -> Value:
        """Return `item` as a value: a constant, unless it is one already."""
        if isinstance(item, Value):
            return item
        if not getattr(item, "shape", ()) and not (isinstance(item, ArrayBase) or is_foreign(item)):
            copies = self.copies_constants and hasattr(item, "__setitem__")
            return constant(_snapshot(as_array(item)) if copies else item)
        if self.copies_constants:
            # At each use, since the function may change the array between two of them.
            item = _snapshot(as_array(item))
        if id(item) not in self.captured:
            # Keeping `item` keeps its id from being reused.
            self.captured[id(item)] = item, constant(as_array(item))
        return self.captured[id(item)][1]


_SNAPSHOTS: weakref.WeakValueDictionary[Any, NDArray[Any]] = weakref.WeakValueDictionary()


def _snapshot(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that traces share, or each new input shape would upload the weights again."""
    import hashlib  # Slow to import.

    copy = array.copy()
    return _SNAPSHOTS.setdefault((copy.shape, copy.dtype, hashlib.sha256(copy.data).digest()), copy)


ACTIVE: ContextVar[Trace | None] = ContextVar("opsx_trace", default=None)


@contextmanager
def tracing(trace: Trace | None) -> Iterator[None]:
    """Make operator calls add nodes to `trace` instead of running."""
    token = ACTIVE.set(trace)
    try:
        yield
    finally:
        ACTIVE.reset(token)


def active() -> Trace:
    trace = ACTIVE.get()
    if trace is None:
        raise TraceError("a traced value was used after its function had returned.")
    return trace


def loose(size: int) -> int:
    """Return an attribute of an eager call as a `Size`, so that another needs no new kernel."""
    trace = active()
    fixed = isinstance(size, int) and 1 < size < 2**31
    return trace.sizes.argument(size) if fixed and trace.eager and len(trace.running) == 1 else size


def read(array: Any) -> NDArray[Any]:
    """Return the contents of an array, a tensor, or a traced value that constants decide."""
    if not isinstance(array, Value):
        return as_array(array)
    if not array.known:
        raise NeedsDataError(
            f"the host needs the contents of a traced {array.spec}, which do not exist until it "
            "runs. Pass a constant, or do this outside the function."
        )
    return active().evaluate(array)


def read_size(count: Any, at_most: int) -> int:
    """Return the sum of `count`, as the size of a result that depends on the data."""
    if not isinstance(count, Value) or count.known:
        return int(read(count).sum())
    trace = active()
    if not trace.guesses_sizes:
        raise NeedsDataError(
            "the size of the result depends on the data, so it cannot be traced. "
            "Call it outside the function."
        )
    return trace.sizes.input(at_most.value if isinstance(at_most, Size) else at_most)
