"""Elementwise operators. Those that shapes are computed with also run on sizes."""

import functools
import operator
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, FLOAT32
from opsx.core.recipe import dtype_of, is_shape_data
from opsx.core.sizes import derive
from opsx.frontends.arguments import Data, Untouched, as_tensor
from opsx.frontends.shapes import cast, divide, on_sizes, quotient, where
from opsx.frontends.tflite.converter import Node, convert_each, converts, moves
from opsx.frontends.tflite.integers import NONE, activate, round_away
from opsx.ops import (
    arithmetic,
    comparison,
    logic,
    quantization,
    reductions,
    rounding,
    selection,
    transcendental,
    views,
)

COMPARISONS = {
    "EQUAL": (comparison.equal, operator.eq, BOOL),
    "NOT_EQUAL": (comparison.not_equal, operator.ne, BOOL),
    "LESS": (comparison.less, operator.lt, BOOL),
    "LESS_EQUAL": (comparison.less_equal, operator.le, BOOL),
    "GREATER": (comparison.greater, operator.gt, BOOL),
    "GREATER_EQUAL": (comparison.greater_equal, operator.ge, BOOL),
}


def _floor_divide(x: Any, y: Any) -> Any:
    return rounding.floor(x / y) if x.dtype.kind == "f" else arithmetic.floor_divide(x, y)


def _binary(
    functions: tuple[Any, ...], x: Data, y: Data, *, fused_activation_function: int = NONE
) -> Any:
    """Apply an operator to tensors, or its twin to sizes."""
    function, twin, *dtype = functions
    if is_shape_data(x) and fused_activation_function == NONE:
        return on_sizes(twin, dtype[0] if dtype else dtype_of(x), x, y)
    return activate(function(as_tensor(x), as_tensor(y)), fused_activation_function)


def _unary(function: Any, x: Any) -> Any:
    return function(x)


def _of_two(function: Any, x: Any, y: Any) -> Any:
    return function(x, y)


convert_each(
    _binary,
    {
        "ADD": (arithmetic.add, operator.add),
        "SUB": (arithmetic.subtract, operator.sub),
        "MUL": (arithmetic.multiply, operator.mul),
        "DIV": (divide, quotient),
        "FLOOR_DIV": (_floor_divide, lambda x, y: y and x // y),
        "FLOOR_MOD": (arithmetic.mod, lambda x, y: y and x % y),
        "LOGICAL_AND": (logic.logical_and, operator.and_),
        "LOGICAL_OR": (logic.logical_or, operator.or_),
        **COMPARISONS,
    },
)
convert_each(
    _binary,
    {
        "MAXIMUM": (arithmetic.maximum, functools.partial(derive, max)),
        "MINIMUM": (arithmetic.minimum, functools.partial(derive, min)),
    },
    sees="stored",
)
convert_each(
    _of_two,
    {
        "ATAN2": transcendental.atan2,
        "BITWISE_XOR": logic.bitwise_xor,
        "POW": arithmetic.pow,
        "RIGHT_SHIFT": lambda x, y: x >> arithmetic.clip(y, 0, 8 * y.dtype.itemsize - 1),
        "SQUARED_DIFFERENCE": arithmetic.squared_difference,
    },
)
convert_each(
    _unary,
    {
        "ABS": arithmetic.abs,
        "CEIL": rounding.ceil,
        "COS": transcendental.cos,
        "EXP": transcendental.exp,
        "FLOOR": rounding.floor,
        "LOG": transcendental.log,
        "LOGICAL_NOT": logic.logical_not,
        "NEG": arithmetic.negative,
        "ROUND": rounding.round,
        "RSQRT": transcendental.rsqrt,
        "SIGN": arithmetic.sign,
        "SIN": transcendental.sin,
        "SQRT": transcendental.sqrt,
        "SQUARE": arithmetic.square,
    },
)


@converts("QUANTIZE", "DEQUANTIZE")
@moves("CAST", "DENSIFY")
def as_declared(x: Untouched) -> Any:
    return x


@converts("ADD_N")
def add_n(first: Any, *others: Any) -> Any:
    return functools.reduce(arithmetic.add, others, first)


moves("SELECT_V2")(where)


@moves("SELECT")
def select(condition: Any, x: Any, y: Any) -> Any:
    """A vector of conditions chooses along the first axis."""
    ones = (1,) * (x.ndim - condition.ndim)
    return selection.where(views.reshape(condition, condition.shape + ones), x, y)


@moves("BITCAST")
def bitcast(x: Any, *, node: Node) -> Any:
    """The narrower dtype has a last axis for the parts of the wider, the lowest part first."""
    dtype, widths = node.output.dtype, (x.dtype.itemsize, node.output.dtype.itemsize)
    source, target = (np.dtype(f"u{width}") for width in widths)
    bits, wide = selection.bitcast(x, source), max(source, target)
    places = np.arange(0, 8 * max(widths), 8 * min(widths), dtype=wide)
    if source.itemsize > target.itemsize:
        bits = cast(bits[..., None] >> places, target)
    elif source.itemsize < target.itemsize:
        bits = reductions.sum(cast(bits, target) << places, -1, dtype=target)
    return selection.bitcast(bits, dtype)


@converts("FAKE_QUANT")
def fake_quant(x: Any, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Any:
    if not (2 <= num_bits <= 16 and 0 < max - min < 1e38):
        raise ValueError(f"cannot divide [{min}, {max}] into steps of {num_bits} bits")
    least, most = int(narrow_range), 2**num_bits - 1
    scale = (FLOAT32.type(max) - min) / (most - least)
    zero = int(np.clip(round_away(least - min / scale), least, most))
    steps = quantization.quantize(x, scale, 0, "int32", rounding="away")
    return cast(arithmetic.clip(steps, least - zero, most - zero), FLOAT32) * scale
