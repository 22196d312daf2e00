"""Argument checks that many operators share."""

import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from opsx.core.dtypes import FLOAT32
from opsx.core.errors import ArgumentError, AxisError, DTypeError
from opsx.core.graph import formula
from opsx.core.sizes import Size
from opsx.core.spec import Shape

Axes: TypeAlias = int | Sequence[int] | None

_KINDS = {"b": "bool", "i": "a signed integer", "u": "an unsigned integer", "f": "a float"}
_RANGES = {"nonzero": operator.ne, "at least 0": operator.ge}


def as_int(item: Any, name: str, *, least: int | None = None) -> int:
    """Return an integer attribute, which may be a `Size`."""
    if isinstance(item, bool) or not hasattr(item, "__index__"):
        raise DTypeError(f"{name} must be an integer, not {item!r}.")
    number: Any = item if isinstance(item, Size) else operator.index(item)
    if least is not None and number < least:
        raise ArgumentError(f"{name} must be at least {least}, not {number}.")
    return number  # type: ignore[no-any-return]


def as_ints(items: Any, name: str, *, least: int | None = None) -> tuple[int, ...]:
    """Return an attribute that is one integer or several."""
    items = items if isinstance(items, tuple | list) else (items,)
    return tuple(as_int(item, name, least=least) for item in items)


def as_real(number: Any, name: str = "", must_be: str | None = None) -> Any:
    """Return a `Number` as a Python float, which never widens the array that it meets."""

    def checked(item: float) -> float:
        if must_be and not _RANGES[must_be](item, 0):
            raise ArgumentError(f"{name} must be {must_be}, not {item}.")
        return float(item)

    return formula(checked, FLOAT32, number, weak=True)


def as_axis(axis: Any, ndim: int) -> int:
    """Return `axis` counted from the front."""
    axis = int(as_int(axis, "axis"))
    if not -ndim <= axis < ndim:
        choice = f"Use {-ndim} to {ndim - 1}." if ndim else "A tensor of rank 0 has no axes."
        raise AxisError(f"axis {axis} is out of range for rank {ndim}. {choice}")
    return axis % ndim  # type: ignore[no-any-return]


def as_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Return distinct axes counted from the front, in the order given. None means all."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple(as_axis(axis, ndim) for axis in as_ints(axes, "axis"))
    if len(set(found)) < len(found):
        raise ArgumentError(f"the axes {axes} name one axis twice.")
    return found


def require_kind(kinds: str, **arrays: Any) -> None:
    """Require each array (or dtype) to be of one of NumPy's `kinds`: b, i, u or f."""
    for name, array in arrays.items():
        dtype = getattr(array, "dtype", array)
        if dtype.kind not in kinds:
            wanted = " or ".join(_KINDS[kind] for kind in kinds).replace(
                "a signed integer or an unsigned integer", "an integer"
            )
            raise DTypeError(f"{name} must be {wanted}, not {dtype}. Convert it with astype.")


def require_choice(name: str, item: Any, choices: Collection[Any]) -> None:
    if item not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {item!r}.")


def broadcast_shapes(**shapes: Shape) -> Shape:
    """Return the shape that the named shapes broadcast to."""
    result = [1] * max(map(len, shapes.values()))
    for shape in shapes.values():
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                named = " with ".join(f"{name} {shape}" for name, shape in shapes.items())
                raise ArgumentError(f"cannot broadcast {named}.")
    return tuple(result)


def broadcast(**arrays: Any) -> Shape:
    """Return the shape that the named arrays broadcast to."""
    return broadcast_shapes(**{name: array.shape for name, array in arrays.items()})
