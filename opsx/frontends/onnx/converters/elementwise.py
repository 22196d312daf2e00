"""Elementwise operators and activations. Those that shapes are computed with also run on sizes."""

import functools
import math
import operator
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, FLOAT16, FLOAT32, LIMITS, DType
from opsx.core.recipe import dtype_of, is_shape_data
from opsx.core.sizes import derive
from opsx.frontends.arguments import Data, Untouched, as_tensor
from opsx.frontends.onnx.converter import convert_each, converts
from opsx.frontends.shapes import cast, cast_data, divide, on_sizes, quotient, where
from opsx.ops import (
    activations,
    arithmetic,
    comparison,
    logic,
    reductions,
    rounding,
    selection,
    statistics,
    transcendental,
)
from opsx.ops.checks import require_choice


def _apply(functions: tuple[Any, ...], *inputs: Data) -> Any:
    """Apply an operator to tensors, or its twin to sizes. More than two inputs fold together."""
    function, twin, *dtype = functions
    if is_shape_data(inputs[0]):
        function = functools.partial(on_sizes, twin, dtype[0] if dtype else dtype_of(inputs[0]))
    return functools.reduce(function, inputs)


def _apply_to_one(functions: tuple[Any, Any], x: Data) -> Any:
    return on_sizes(functions[1], dtype_of(x), x) if is_shape_data(x) else functions[0](x)


def _call(function: Any, *inputs: Any) -> Any:
    return function(*inputs)


def _call_with_alpha(function: Any, x: Any, *, alpha: float) -> Any:
    return function(x, alpha)


convert_each(
    _apply,
    {
        "Add": (arithmetic.add, operator.add),
        "Sub": (arithmetic.subtract, operator.sub),
        "Mul": (arithmetic.multiply, operator.mul),
        "Div": (divide, quotient),
        "Sum": (arithmetic.add, operator.add),
        "Max": (arithmetic.maximum, functools.partial(derive, max)),
        "Min": (arithmetic.minimum, functools.partial(derive, min)),
        "Equal": (comparison.equal, operator.eq, BOOL),
        "Less": (comparison.less, operator.lt, BOOL),
        "LessOrEqual": (comparison.less_equal, operator.le, BOOL),
        "Greater": (comparison.greater, operator.gt, BOOL),
        "GreaterOrEqual": (comparison.greater_equal, operator.ge, BOOL),
        "And": (logic.logical_and, operator.and_),
        "Or": (logic.logical_or, operator.or_),
        "Xor": (logic.logical_xor, operator.xor),
    },
)
convert_each(
    _apply_to_one,
    {
        "Abs": (arithmetic.abs, abs),
        "Neg": (arithmetic.negative, operator.neg),
        "Not": (logic.logical_not, operator.not_),
    },
)
_SAME_NAME = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log1p Sin Sinh Sqrt Tan Tanh"
convert_each(
    _call,
    {
        **{name: getattr(transcendental, name.lower()) for name in _SAME_NAME.split()},
        "BitwiseAnd": logic.bitwise_and,
        "BitwiseNot": logic.bitwise_invert,
        "BitwiseOr": logic.bitwise_or,
        "BitwiseXor": logic.bitwise_xor,
        "Ceil": rounding.ceil,
        "Floor": rounding.floor,
        "HardSwish": activations.hard_swish,
        "IsNaN": comparison.isnan,
        "Mish": activations.mish,
        "Reciprocal": arithmetic.reciprocal,
        "Relu": activations.relu,
        "Round": rounding.round,
        "Sigmoid": activations.sigmoid,
        "Sign": arithmetic.sign,
        "Softplus": activations.softplus,
        "Softsign": activations.softsign,
    },
)
convert_each(
    _call_with_alpha,
    {
        "Celu": activations.celu,
        "Elu": activations.elu,
        "LeakyRelu": activations.leaky_relu,
        "Swish": lambda x, a: activations.silu(x) if a == 1 else x * activations.sigmoid(x * a),
        "ThresholdedRelu": lambda x, alpha: selection.where(x > alpha, x, 0),
    },
)


@converts("Identity")
def identity(x: Untouched) -> Any:
    return x


@converts("Cast")
def cast_to(x: Data, *, to: DType, saturate: int = 1, round_mode: str = "") -> Any:
    # The other two attributes are for 8-bit floats.
    return cast_data(x, to)


@converts("CastLike")
def cast_like(x: Data, like: Untouched, *, saturate: int = 1, round_mode: str = "") -> Any:
    return cast_to(x, to=dtype_of(like))


@converts("BitCast")
def bit_cast(x: Any, *, to: DType) -> Any:
    return selection.bitcast(x, to)


converts("Where")(where)


@converts("Mod")
def mod(x: Data, y: Data, *, fmod: int) -> Any:
    if fmod:
        return _apply((arithmetic.fmod, lambda x, y: y and x - y * quotient(x, y)), x, y)
    return _apply((arithmetic.mod, lambda x, y: y and x % y), x, y)


@converts("Log")
def log(x: Any) -> Any:
    # Exporters spell out log-softmax. As written, it loses the terms far below the largest.
    total = getattr(x, "node", None)
    powers = total and total.op is reductions.sum and total.inputs[0].node
    if total and powers and powers.op is transcendental.exp:
        axes, keepdims = total.attributes["axis"], total.attributes["keepdims"]
        return statistics.logsumexp(powers.inputs[0], axes, keepdims=keepdims)
    return transcendental.log(x)


@converts("Mean")
def mean(*inputs: Any) -> Any:
    return functools.reduce(arithmetic.add, inputs) / len(inputs)


@converts("Pow")
def power(x: Any, y: Untouched) -> Any:
    if isinstance(y, np.ndarray) and y.size == 1 and y.ndim <= x.ndim and y.item() == 2:
        return arithmetic.square(x)
    y = as_tensor(y)
    if x.dtype.kind == "f":
        wide = FLOAT32 if x.dtype == FLOAT16 else x.dtype
        return cast(arithmetic.pow(x, y if y.dtype.kind == "f" else cast(y, wide)), x.dtype)
    whole = arithmetic.pow(x, cast(y, x.dtype))
    if y.dtype.kind != "f":
        return whole
    # A float power that is one ULP short would truncate to the wrong integer.
    real = arithmetic.pow(cast(x, FLOAT32 if y.dtype == FLOAT16 else y.dtype), y)
    return selection.where(rounding.floor(y) == y, whole, cast(real, x.dtype))


@converts("BitShift")
def bit_shift(x: Any, y: Any, *, direction: str) -> Any:
    require_choice("direction", direction, ("LEFT", "RIGHT"))
    return (logic.bitwise_left_shift if direction == "LEFT" else logic.bitwise_right_shift)(x, y)


@converts("IsInf")
def is_inf(x: Any, *, detect_negative: int, detect_positive: int) -> Any:
    if detect_negative and detect_positive:
        return comparison.isinf(x)
    return comparison.equal(
        x, -math.inf if detect_negative else math.inf if detect_positive else math.nan
    )


@converts("Clip")
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    low, high = LIMITS[x.dtype]
    # As attributes, the bounds default to float32's, which float16 cannot hold.
    min, max = (np.clip(b, low, high).item() if type(b) is float else b for b in (min, max))
    return arithmetic.clip(x, min, max)


@converts("PRelu")
def prelu(x: Any, slope: Any) -> Any:
    return (
        activations.prelu(x, slope) if x.dtype.kind == "f" else selection.where(x < 0, x * slope, x)
    )


@converts("Selu")
def selu(x: Any, *, alpha: float, gamma: float) -> Any:
    return activations.selu(x, alpha, gamma)


@converts("HardSigmoid")
def hard_sigmoid(x: Any, *, alpha: float, beta: float) -> Any:
    return activations.hard_sigmoid(x, alpha, beta)


@converts("Gelu")
def gelu(x: Any, *, approximate: Any) -> Any:
    return activations.gelu(x, approximate)
