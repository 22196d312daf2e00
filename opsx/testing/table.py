"""Tables of samples: the calls of an operator from which every check is made."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import DTypeLike

from opsx.core.dtypes import FLOATS
from opsx.core.op import Op
from opsx.core.spec import Shape
from opsx.testing.tolerances import EXACT, Tolerance
from opsx.testing.values import Domain, Special, anything, nonfinite


class _SampleDType:
    def __repr__(self) -> str:
        return "DTYPE"


DTYPE: Any = _SampleDType()
"""Stands, in a sample's arguments, for the dtype in which the sample is run."""


@dataclass(frozen=True)
class Input:
    """An array that is drawn anew for each run. Make one with `data`."""

    shape: Shape
    dtype: DTypeLike | None = None
    values: Domain | None = None

    def __repr__(self) -> str:
        return f"{self.dtype or ''}{list(self.shape)}"


def data(*shape: int, dtype: DTypeLike | None = None, values: Domain | None = None) -> Input:
    """Describe an array. Its dtype and values default to the table's.

    Special values go only into arrays that have no `values` of their own.
    """
    return Input(shape, dtype, values)


@dataclass(frozen=True)
class Sample:
    """The arguments of one call. Make one with `call`."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    dtypes: Sequence[DTypeLike] | None = None
    tolerance: Tolerance | None = None
    raises: type[Exception] | None = None

    def only(self, *dtypes: DTypeLike) -> "Sample":
        """Run it in these dtypes instead of the table's."""
        return dataclasses.replace(self, dtypes=dtypes)

    def within(self, tolerance: Tolerance) -> "Sample":
        """Judge it by this tolerance instead of the table's."""
        return dataclasses.replace(self, tolerance=tolerance)

    def fails(self, error: type[Exception] = Exception) -> "Sample":
        """Expect bad input: every backend must raise the same `opsx.Error`, of this class."""
        return dataclasses.replace(self, raises=error)


def call(*args: Any, **kwargs: Any) -> Sample:
    """Describe a call. `data(...)` and `DTYPE`, also inside lists, are filled in at each run."""
    return Sample(args, kwargs)


@dataclass(frozen=True)
class Table:
    """An operator's samples. Put the most typical first: coverage tables are made from it."""

    op: Op[..., Any]
    samples: Sequence[Sample]
    dtypes: Sequence[DTypeLike] = FLOATS
    tolerance: Tolerance = EXACT
    _: KW_ONLY
    values: Domain = anything
    special: Special | None = nonfinite
    """Values that further runs of each sample mix into its inputs."""


SHAPES: tuple[Shape, ...] = (
    (7, 37), (), (1,), (0,), (1031,), (4, 64), (3, 0, 5), (2, 3, 5, 7), (257, 1),
    (2, 1, 3, 1, 2, 3, 1, 2), (66_067,),
)  # fmt: skip
"""Ranks from 0 to 8, and empty, prime, aligned, skinny and long sizes."""

BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((7, 37), (7, 37)), ((), ()), ((4, 64), (64,)), ((2, 3, 5, 7), (3, 1, 1)), ((13, 1), (1, 17)),
    ((), (1031,)), ((3, 0, 5), (1, 5)), ((2, 1, 3, 1, 2, 3, 1, 2), (2, 1, 2, 1, 3, 2, 1)),
    ((66_067,), (1,)),
)  # fmt: skip

REDUCTIONS: tuple[tuple[Shape, Any], ...] = (
    ((7, 37), -1), ((37, 7), 0), ((1031,), None), ((), None), ((5, 1), 1), ((8, 256), 1),
    ((3, 67, 5), 1), ((2, 3, 5, 7), (0, 2)), ((2, 3, 5, 7), (2, 3)), ((3, 4), ()), ((0, 3), 1),
    ((2, 3, 2, 3, 2), (-1, 1, 0)), ((2, 1, 3, 2, 2, 3, 1, 2), (0, 3, 5, 6)), ((4099, 3), 1),
    ((70_001, 2), 0), ((2, 70_001), 1),
)  # fmt: skip
"""Shapes, and the axes to reduce. No reduced axis is empty."""


def unary(*args: Any, shapes: Iterable[Shape] = SHAPES, **kwargs: Any) -> list[Sample]:
    """Calls of one array in each of the `shapes`, followed by these arguments."""
    return [call(data(*shape), *args, **kwargs) for shape in shapes]


def binary(*args: Any, second: Domain | None = None, **kwargs: Any) -> list[Sample]:
    """Calls of two arrays that broadcast, followed by these arguments."""
    return [call(data(*x), data(*y, values=second), *args, **kwargs) for x, y in BROADCASTS]


def reducing(*, empty: bool = True, **kwargs: Any) -> list[Sample]:
    """Calls of one array with `axis=` and `keepdims=`; with `empty`, over no elements too."""
    pairs = [*REDUCTIONS, *([((2, 0), 1), ((0,), None)] if empty else [])]
    return [
        call(data(*shape), axis=axis, keepdims=at % 3 == 1, **kwargs)
        for at, (shape, axis) in enumerate(pairs)
    ]
