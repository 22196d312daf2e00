"""How a node's inputs reach its converter: as tensors, or as numbers that the host works with.

A parameter's annotation says which. Without one of those below, it is a tensor.
"""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeAlias, get_args

import numpy as np

from opsx.core.errors import Error, ModelError
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.core.trace import ACTIVE, read
from opsx.frontends.limits import MAX_HOST_NUMBERS
from opsx.ops import layout, selection, views

SMALL = 64
"""The most elements of an integer constant that is treated as shape data."""


def as_tensor(item: Any) -> Any:
    """Return an input as something that operators take, without pinning the sizes in it."""
    if is_shape_data(item):
        dtype = dtype_of(item)
        if varies(tuple(item.flat)):
            entries = [selection.astype(entry, dtype) for entry in item.flat]
            return views.reshape(layout.stack(entries), item.shape)
        item = np.array(item, dtype)
    trace = ACTIVE.get()
    return trace.capture(item) if trace else item


def as_numbers(item: Any) -> list[Any]:
    if item.size > MAX_HOST_NUMBERS:
        raise ModelError(f"an input of shape {item.shape} is too large for a list of parameters.")
    return list((item if is_shape_data(item) else read(item)).reshape(-1).tolist())


def as_number(item: Any) -> Any:
    if item.size != 1:
        raise ModelError(f"an input must be one number, not an array of shape {item.shape}.")
    return as_numbers(item)[0]


def _as_shape_data(item: Any) -> Any:
    return shape_data(item, dtype_of(item))


def is_small_constant(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind != "f" and item.size <= SMALL


Numbers: TypeAlias = Annotated[Any, as_numbers]
"""A flat list, which may hold `Size`s. Where the model computes it, the host must wait for it."""
Scalar: TypeAlias = Annotated[Any, as_number]
"""The same for one number."""
Untouched: TypeAlias = Annotated[Any, lambda item: item]
"""A tensor, an array or shape data, as it came."""
Data: TypeAlias = Annotated[Any, _as_shape_data]
"""Shape data if all such inputs of the node are sizes or small integer constants; else a tensor."""


def readers_of(parameters: Mapping[str, inspect.Parameter]) -> list[Callable[[Any], Any]]:
    """Return what prepares the input for each positional parameter."""
    annotations = (p.annotation for p in parameters.values() if p.kind < p.KEYWORD_ONLY)
    return [next(iter(get_args(each)[1:]), as_tensor) for each in annotations] or [as_tensor]


def call(
    function: Callable[..., Any],
    readers: Sequence[Callable[[Any], Any]],
    inputs: Sequence[Any],
    options: Mapping[str, Any],
) -> Sequence[Any]:
    """Return a converter's results. The last reader serves all further inputs."""
    pairs = list(zip(inputs, itertools.chain(readers, itertools.repeat(readers[-1])), strict=False))
    if not all(is_small_constant(x) for x, reader in pairs if reader is _as_shape_data):
        pairs = [(x, as_tensor if reader is _as_shape_data else reader) for x, reader in pairs]
    try:
        result = function(*(x if x is None else reader(x) for x, reader in pairs), **options)
    except Error:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        # Such as too few pads, or an axis that is not there.
        shapes = ", ".join(str(x.shape) for x in inputs if x is not None)
        problem = f"its attributes do not fit its inputs of shape {shapes}: {error}"
        raise ModelError(problem) from error
    return result if isinstance(result, tuple | list) else [result]
