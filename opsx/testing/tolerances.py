"""How far a float result may be from the reference's. Every other dtype must match exactly."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.op import Op


@dataclass(frozen=True)
class Result:
    """One output of a call on `ref`, and the call that gave it."""

    op: Op[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    expected: NDArray[Any]
    index: int = 0

    @property
    def eps(self) -> float:
        """The precision of the arithmetic, which is float32 for float16 too."""
        return float(np.finfo(np.promote_types(self.expected.dtype, np.float32)).eps)

    @functools.cached_property
    def magnitude(self) -> NDArray[Any]:
        """The size of each expected element as float64, and 0 where it is not finite."""
        return np.where(np.isfinite(self.expected), np.abs(self.expected.astype(np.float64)), 0)

    def rerun(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """Return this output in float64, with the first input and all float inputs changed."""

        def changed(item: Any) -> Any:
            if isinstance(item, list | tuple):
                return type(item)(map(changed, item))
            if isinstance(item, np.ndarray) and (item.dtype.kind == "f" or item is self.args[0]):
                return np.asarray(change(item.astype(np.float64)))
            return item

        kwargs = {name: changed(item) for name, item in self.kwargs.items() if name != "out"}
        if kwargs.get("dtype") is not None:
            kwargs["dtype"] = np.float64
        result = self.op(*changed(self.args), **kwargs, device="ref")
        return np.asarray(result[self.index] if isinstance(result, tuple) else result, np.float64)


@dataclass(frozen=True)
class Tolerance:
    """The greatest error of each element, as a function of a `Result`. Tolerances add."""

    bound: Callable[[Result], Any]
    signed_zeros: bool = False

    def __add__(self, other: "Tolerance") -> "Tolerance":
        return Tolerance(lambda result: self.bound(result) + other.bound(result))


def ulps(count: float) -> Tolerance:
    """`count` units in the last place."""
    return Tolerance(lambda r: count * r.eps * 2 ** np.floor(np.log2(r.magnitude)))


def relative(share: float) -> Tolerance:
    """A share of each element. The share is for float32; float64 gets a millionth of it."""
    return Tolerance(lambda r: _scaled(share, r) * r.magnitude)


def absolute(error: float) -> Tolerance:
    """The same error everywhere. It is for float32; float64 gets a millionth of it."""
    return Tolerance(lambda r: _scaled(error, r))


def of_largest(share: float, axis: int | None = -1) -> Tolerance:
    """A share of the largest magnitude along `axis`, or in the whole output for None."""

    def bound(r: Result) -> Any:
        along = axis if r.expected.ndim else None
        return _scaled(share, r) * r.magnitude.max(along, keepdims=True, initial=0)

    return Tolerance(bound)


def summed(factor: Callable[[Any], Any], terms: Callable[..., Any] | None = None) -> Tolerance:
    """`factor(n) eps S`, for an operator that adds n terms whose magnitudes add up to S.

    S is the operator's own result on the magnitudes of its inputs. n is `terms(*args, **kwargs)`;
    by default, its result on ones, or the inputs per output if those are more.
    """

    def bound(r: Result) -> Any:
        if terms:
            count = terms(*r.args, **r.kwargs)
        else:
            count = np.fmax(r.rerun(np.ones_like), _inputs_per_output(r))
        return factor(np.maximum(count, 1)) * r.eps * r.rerun(np.abs)

    return Tolerance(bound)


def _scaled(error: float, result: Result) -> float:
    return error * 1e-6 if result.expected.dtype == np.float64 else error


def _inputs_per_output(result: Result) -> float:
    return float(getattr(result.args[0], "size", 1)) / max(result.expected.size, 1)


EXACT = Tolerance(lambda _: 0.0)
IDENTICAL = Tolerance(lambda _: 0.0, signed_zeros=True)
"""Exact, and with the same sign on each zero: for operators that only move elements."""
ARITHMETIC = ulps(4)
TRANSCENDENTAL = relative(1e-5)
COMPOSITE = relative(1e-5) + of_largest(1e-6)
SUM = summed(lambda n: 4 + 2 * np.log2(n))
PRODUCT = Tolerance(lambda r: max(_inputs_per_output(r), 1) * r.eps * r.magnitude)
DOT = summed(lambda n: 4 + n / 4)
"""For matrix products, convolutions and scans."""
RANDOM_DOT = summed(lambda n: np.minimum(4 + n / 4, 4 + 2 * np.sqrt(n)))
"""The same, on random data whose mean is zero."""


def mismatch(actual: NDArray[Any], result: Result, tolerance: Tolerance) -> str | None:
    """Return how `actual` differs from the expected result by more than `tolerance`, if it does."""
    expected = result.expected
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"got {actual.dtype} {actual.shape}, expected {expected.dtype} {expected.shape}"
    if actual.tobytes() == expected.tobytes():
        return None
    bound: Any = 0
    if expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            bound, right = _compare_floats(actual, result, tolerance)
    else:
        bits = f"u{expected.itemsize}"
        if expected.dtype == bool:  # A true that is not 1 would print as the right answer.
            actual, expected = actual.view(bits), expected.view(bits)
        right = actual.view(bits) == expected.view(bits)
    if right.all():
        return None
    first = tuple(map(int, np.argwhere(~right)[0]))
    return (
        f"{np.count_nonzero(~right)} of {expected.size} elements are wrong; the first, at {first}, "
        f"is {actual[first]!s}, expected {expected[first]!s} "
        f"within {np.broadcast_to(bound, expected.shape)[first]:.3g}"
    )


def _compare_floats(actual: NDArray[Any], result: Result, tolerance: Tolerance) -> tuple[Any, Any]:
    got, expected = actual.astype(np.float64), result.expected.astype(np.float64)
    right = (got == expected) | (np.isnan(got) & np.isnan(expected))
    if tolerance.signed_zeros:
        return 0, right & ((expected != 0) | (np.signbit(got) == np.signbit(expected)))
    # Where a special input leaves S undefined, an element must still be close to itself.
    bound = tolerance.bound(result)
    bound = np.where(np.isfinite(bound), bound, COMPOSITE.bound(result))
    if actual.dtype == np.float16 and tolerance is not EXACT:
        bound = bound + 2 ** np.floor(np.log2(np.maximum(result.magnitude, 2**-14))) / 1024
    flushed = (got == 0) & (result.magnitude < np.finfo(actual.dtype).tiny + bound)
    if tolerance is not EXACT:
        # A denormal has fewer digits, so a relative bound cannot hold below the normal range.
        bound = np.maximum(bound, 4 * float(np.finfo(actual.dtype).smallest_subnormal))
    close = np.isfinite(expected) & (flushed | (np.abs(got - expected) <= bound))
    return bound, right | close
