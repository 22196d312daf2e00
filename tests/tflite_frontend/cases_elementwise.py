"""Elementwise operators, activations and reductions."""

import numpy as np

from tests.tflite_frontend.cases import INTEGERS, NONE, RELU, RELU6, RELU_N1_TO_1, Cases, like
from tests.tflite_frontend.tools import Tensor, const, fed

case = Cases(1)
t = case.tensor
ONE_STEP = {"steps": 1}


def floats(*shape, values=None):
    return Tensor(shape, values=values)


for name in [
    "ABS",
    "NEG",
    "CEIL",
    "FLOOR",
    "ROUND",
    "SIGN",
    "SIN",
    "COS",
    "EXP",
    "SQUARE",
    "ZEROS_LIKE",
]:
    case(name, [floats(3, 17)], "float32")
for name in [
    "RELU",
    "RELU6",
    "RELU_N1_TO_1",
    "RELU_0_TO_1",
    "ELU",
    "HARD_SWISH",
    "LOGISTIC",
    "TANH",
    "LOG_SOFTMAX",
]:
    case(name, [floats(3, 17, values=(-9, 9))], "float32")
for name in "LOG", "SQRT", "RSQRT":
    case(name, [floats(3, 17, values=(0.01, 9))], "float32")
for name in "ROUND", "FLOOR", "SIGN":
    case(name, [fed(np.arange(-6, 7) / 2, "float32")], "float32")
for name in "ABS", "NEG", "SIGN":
    case(name, [t("int32", 19)], "int32")

for name in "ADD", "SUB", "MUL", "DIV":
    for activation in NONE, RELU, RELU_N1_TO_1, RELU6:
        inputs = [floats(2, 1, 5), floats(3, 1, values=(0.5, 3))]
        case(name, inputs, "float32", name.title(), fused_activation_function=activation)
    case(name, [t("int32", 4, 5), [3, -7, 2, -1, 11]], "int32", name.title())
    case(name, [const([9, -9, 4]), [2, 2, -3]], "int32", name.title())
for name in ["MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"]:
    case(name, [floats(4, 3), [0.75, -1.5, 2.0]], "float32")
    case(name, [t("int32", 4, 3), [3, -7, 2]], "int32")
case("POW", [floats(4, 3, values=(0.1, 3)), floats(3)], "float32")
case("POW", [t("int32", 4, 3), [0, 1, 3]], "int32")
case("ATAN2", [floats(4, 3), floats(4, 3)], "float32")
case("ADD_N", [floats(4, 3) for _ in range(5)], "float32")
case("BITWISE_XOR", [t("int32", 4, 3), t("int32", 3)], "int32")
case("RIGHT_SHIFT", [t("int32", 4, 5), [0, 1, 31, 40, -1]], "int32")
case("LOGICAL_NOT", [t("bool", 9)], "bool")
for name in "LOGICAL_AND", "LOGICAL_OR":
    case(name, [t("bool", 4, 3), t("bool", 3)], "bool")
for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
    case(name, [floats(4, 3), floats(3)], "bool")
    case(name, [t("int64", 9, 3, values=(0, 2)), t("int64", 3, values=(0, 2))], "bool")
    case(name, [t("int8", 64, 1), t("int8", 64)], "bool")
case("SELECT", [t("bool", 4), floats(4, 4), floats(4, 4)], "float32")
case("SELECT", [t("bool", 4, 3), t("int32", 4, 3), t("int32", 4, 3)], "int32")
case("SELECT_V2", [t("bool", 4), floats(4, 4), floats(1)], "float32")
for source, target in [("float32", "int32"), ("int32", "bool"), ("int64", "float32")]:
    case("CAST", [t(source, 4, 3)], target)
case("CAST", [t("uint8", 4, 3)], "float32")
case("BITCAST", [floats(4, 3)], "int32")
case("BITCAST", [t("uint32", 4, 3)], "int16")
case("BITCAST", [Tensor((5, 4), "uint8")], "uint32")
for bits in 4, 8:
    case("FAKE_QUANT", [floats(99)], "float32", "FakeQuant", min=-1.3, max=2.9, num_bits=bits)

for approximate in False, True:
    case("GELU", [floats(99)], "float32", "Gelu", approximate=approximate)
    for dtype in INTEGERS:
        case("GELU", [t(dtype, 2000)], t(dtype), "Gelu", approximate=approximate)
for alpha in 0.2, 1.5, -0.3:
    for dtype in "float32", *INTEGERS:
        case("LEAKY_RELU", [t(dtype, 999)], t(dtype), "LeakyRelu", alpha=alpha)
for dtype in "float32", "int8", "uint8":
    case("PRELU", [t(dtype, 1, 9, 9, 5), t(dtype, 1, 1, 5, span=1)], t(dtype))
for beta in 1.0, 0.3:
    case("SOFTMAX", [floats(2, 3, 17)], "float32", "Softmax", beta=beta)
    for dtype, scale, zero in [("int8", 2**-8, -128), ("uint8", 2**-8, 0), ("int16", 2**-15, 0)]:
        output = Tensor((), dtype, scale, zero)
        case("SOFTMAX", [t(dtype, 99, 7)], output, "Softmax", check=ONE_STEP, beta=beta)
case("LOG_SOFTMAX", [t("int8", 99, 7)], Tensor((), "int8", 1 / 16, 127), check=ONE_STEP)
case("L2_NORMALIZATION", [floats(2, 3, 17)], "float32", "L2Norm")
case("L2_NORMALIZATION", [t("int8", 99, 7)], Tensor((), "int8", 2**-7), "L2Norm", check=ONE_STEP)
# The reference kernel leaves out the last channel of each window; the default one does not.
for radius in 1, 20:
    options = {"radius": radius, "bias": 1.5, "alpha": 0.2, "beta": 0.6}
    name, table = "LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalization"
    case(name, [floats(1, 2, 3, 9)], "float32", table, check={"reference": False}, **options)

for dtype, zero in [("int8", -128), ("uint8", 0)]:
    case("LOGISTIC", [t(dtype, 999)], Tensor((), dtype, 2**-8, zero))
    case("TANH", [t(dtype, 999)], Tensor((), dtype, 2**-7, zero + 128))
    for span in 0.5, 4, 40:
        case("HARD_SWISH", [t(dtype, 999, span=span)], t(dtype, span=span))
for name in "LOGISTIC", "TANH":
    for x in t("int16", 9999, span=12), *(Tensor((9999,), "int16", 2.0**e) for e in (-12, -11)):
        case(name, [x], Tensor((), "int16", 2**-15), check=ONE_STEP)
case("ELU", [t("int8", 999)], t("int8"))
for dtype in "int8", "int16":
    case("EXP", [t(dtype, 2000)], t(dtype, span=20))
    case("ABS", [t(dtype, 999)], t(dtype))
    for name in "LOG", "RSQRT", "SQRT":
        case(name, [t(dtype, 2000, values=(60, np.iinfo(dtype).max))], t(dtype))
case("SQUARED_DIFFERENCE", [t("int8", 99, 1), t("int8", 33)], t("int8", span=30))
for dtype in INTEGERS:
    for name in "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1":
        if dtype != "int16" or name in ("RELU", "RELU6"):
            case(name, [t(dtype, 999, span=8)], t(dtype, span=8))
    for name in "ADD", "SUB", "MUL":
        for activation in NONE, RELU6:
            inputs, output = [t(dtype, 99, 1), t(dtype, 1, 33, span=2)], t(dtype, span=6)
            case(name, inputs, output, name.title(), fused_activation_function=activation)
    for name in "MAXIMUM", "MINIMUM":
        case(name, [x := t(dtype, 9, 5), like(x, 5)], like(x))
    case("QUANTIZE", [floats(999)], t(dtype))
    case("DEQUANTIZE", [t(dtype, 999)], "float32")
# Only so many values tell a multiplier that was worked out in float32 from one in float64.
every = np.arange(-(2**15), 2**15).astype("int16")
for name, others in [("RELU", 0), ("ABS", 0), ("QUANTIZE", 0), ("MUL", 1), ("PRELU", 1)]:
    inputs = [t("int16", 2**16, values=every), const([3], "int16", scale=0.13)]
    case(name, inputs[: 1 + others], t("int16", span=7), "Mul" if name == "MUL" else None)
for name in "ADD", "SUB":
    inputs = [Tensor((999,), "int16", 2.0**e) for e in (-12, -15)]
    case(name, inputs, like(inputs[0]), name.title(), pot_scale_int16=True)
# LiteRT shifts by over 31 bits for a dividend of 0, and gives nonsense.
inputs = [t("uint8", 999, values=values) for values in [(0, 60), (220, 255)]]
case("DIV", inputs, t("uint8"), "Div", check=ONE_STEP)
for source, target in [("int8", "uint8"), ("uint8", "int8"), ("int8", "int16"), ("int16", "int8")]:
    case("QUANTIZE", [t(source, 999)], t(target))
case("QUANTIZE", [fed(np.arange(-20, 20) / 4, "float32")], Tensor((), "int8", 0.5, 3))
case("QUANTIZE", [floats(9, 3)], Tensor((9, 3), "int8", [0.1, 0.02, 0.5], [3, 0, -9], 1))
case("DEQUANTIZE", [case.weights("int8", 4, 3, 2, axis=1)], "float32")
case("DEQUANTIZE", [t("float16", 99)], "float32")

for axes, keep in [([1, 2], True), ([-1], False), ([0, 2, -2], False), (np.int32([]), False)]:
    for name in "SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN":
        case(name, [floats(2, 3, 4, 5, values=(-2, 2)), axes], "float32", "Reducer", keep_dims=keep)
    for name in "REDUCE_ANY", "REDUCE_ALL":
        case(name, [t("bool", 2, 2, 2, 9), axes], "bool", "Reducer", keep_dims=keep)
for name in "SUM", "MEAN":
    case(name, [t("int32", 9, 7), 1], "int32", "Reducer")
    for dtype in INTEGERS:
        for axes, keep in [([1, 2], True), ([1, 2], False), ([3], False)]:
            output = t(dtype, span=20 if name == "SUM" else 2)
            case(name, [t(dtype, 4, 7, 5, 19), axes], output, "Reducer", keep_dims=keep)
case("MEAN", [x := t("int8", 4, 2, 3, 99), [1, 2]], like(x), "Reducer")
case("REDUCE_MAX", [x := t("int8", 4, 9), [1]], like(x), "Reducer")
for name in "ARG_MAX", "ARG_MIN":
    table = name.title().replace("_", "")
    case(name, [floats(3, 9, 4), 1], "int32", table, output_type=2)
    case(name, [t("int8", 9, 40, values=(0, 5)), [-1]], "int64", table, output_type=4)
for exclusive, reverse in [(False, False), (True, False), (True, True)]:
    case("CUMSUM", [floats(3, 9, 4), 1], "float32", "Cumsum", exclusive=exclusive, reverse=reverse)
case("CUMSUM", [t("int32", 3, 9), -1], "int32", "Cumsum")
