"""Operators with weights or windows."""

import itertools

import numpy as np

from tests.tflite_frontend.cases import (
    INTEGERS,
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Cases,
    like,
)
from tests.tflite_frontend.tools import Tensor, const

case = Cases(3)
t = case.tensor

# The dtypes of the activations and the weights, and whether each channel has its own scale.
KINDS = [
    ("float32", "float32", False),
    ("float32", "int8", False),
    ("float32", "int8", True),
    ("uint8", "uint8", False),
    ("int8", "int8", False),
    ("int8", "int8", True),
    ("int16", "int8", True),
]
WINDOWS = [
    (SAME, (1, 1), (1, 1), (3, 3), RELU),
    (SAME, (2, 2), (1, 1), (3, 3), NONE),
    (VALID, (2, 1), (1, 1), (2, 5), RELU6),
    (SAME, (1, 1), (2, 3), (3, 2), RELU_N1_TO_1),
    (VALID, (1, 1), (1, 1), (1, 1), NONE),
]


def window(padding, strides, activation, dilations=()):
    options = {"padding": padding, "fused_activation_function": activation}
    axes = "dhw"[-len(strides) :]
    options |= {f"stride_{axis}": n for axis, n in zip(axes, strides, strict=True)}
    return options | {
        f"dilation_{axis}_factor": n for axis, n in zip(axes, dilations, strict=False)
    }


for (dtype, kind, each), (padding, strides, dilations, taps, activation) in itertools.product(
    KINDS, WINDOWS
):
    options = window(padding, strides, activation, dilations)
    x, w = t(dtype, 2, 8, 11, 6), case.weights(kind, 5, *taps, 6, axis=0 if each else None)
    case("CONV_2D", [x, w, case.bias(x, w, 5)], t(dtype, span=20), "Conv2D", **options)
    if dtype == "float32" and kind == "int8" and not each:
        continue
    channels = 6 * strides[0]
    w = case.weights(kind, 1, *taps, channels, axis=3 if each else None)
    inputs, options["depth_multiplier"] = [x, w, case.bias(x, w, channels)], strides[0]
    case("DEPTHWISE_CONV_2D", inputs, t(dtype, span=10), "DepthwiseConv2D", **options)
for dtype, kind, each in KINDS[0], KINDS[5]:
    x, w = t(dtype, 1, 5, 5, 6), case.weights(kind, 9, 3, 3, 2, axis=0 if each else None)
    options = window(SAME, (1, 1), NONE)
    case("CONV_2D", [x, w, case.bias(x, w, 9)], t(dtype, span=10), "Conv2D", **options)
for dtype in "int8", "uint8":
    # Sums around a tie, at which the multiplier's last digits decide.
    x, w = (
        Tensor((1, 1, 1, 1), dtype, 1.37e-4),
        const(np.zeros((400, 1, 1, 1), dtype), scale=3.1e-4),
    )
    bias = const(int(90.5 * 0.23 / x.scale / w.scale) + np.arange(-200, 200), "int32")
    bias.scale = x.scale * w.scale
    case("CONV_2D", [x, w, bias], Tensor((), dtype, 0.23), "Conv2D", **window(SAME, (1, 1), NONE))
for channels, bias in [(70, "int64"), (6, "int32")]:
    x, w = t("int16", 1, 5, 5, channels), case.weights("int8", 4, 3, 3, channels, axis=0)
    inputs = [x, w, case.bias(x, w, 4, bias)]
    case("CONV_2D", inputs, t("int16", span=80), "Conv2D", **window(SAME, (1, 1), NONE))

for dtype, kind, each in KINDS:
    for activation, keep, biased in [
        (NONE, False, True),
        (RELU6, True, True),
        (RELU, False, False),
    ]:
        x, w = t(dtype, 20, 3, 37), case.weights(kind, 19, 37, axis=0 if each else None)
        options = {"fused_activation_function": activation, "keep_num_dims": keep}
        options["asymmetric_quantize_inputs"] = keep
        inputs = [x, w, case.bias(x, w, 19) if biased else None]
        case("FULLY_CONNECTED", inputs, t(dtype, span=20), "FullyConnected", **options)
# Scales that are simple fractions make many ties, which tell one way of rounding from another.
for dtype, kind in [("int8", "int8"), ("uint8", "uint8"), ("int16", "int8")]:
    for divisor in 4.0, 6.0, 10.0, 98.0:
        x, w = Tensor((256, 1), dtype, 1.0, values=(0, 127)), case.weights(kind, 32, 1)
        w.scale = 1.0
        case("FULLY_CONNECTED", [x, w, None], Tensor((), dtype, divisor), "FullyConnected")
case("FULLY_CONNECTED", [t("float32", 2, 3, 4), t("float32", 5, 6)], "float32", "FullyConnected")

for dtype in "float32", "int8", "int16":
    for adj_x, adj_y in itertools.product((False, True), repeat=2):
        a, b = t(dtype, 2, 1, *(5, 7)[:: 1 - 2 * adj_x]), t(dtype, 3, *(7, 9)[:: 1 - 2 * adj_y])
        case("BATCH_MATMUL", [a, b], t(dtype, span=40), "BatchMatMul", adj_x=adj_x, adj_y=adj_y)
for asymmetric in False, True:
    inputs = [t("float32", 2, 5, 7), case.weights("int8", 7, 9)]
    case("BATCH_MATMUL", inputs, "float32", "BatchMatMul", asymmetric_quantize_inputs=asymmetric)

for dtype, kind, each in KINDS[0], KINDS[2], KINDS[3], *KINDS[5:]:
    for padding, strides, taps, size, activation in [
        (SAME, (2, 2), (3, 3), (8, 9), NONE),
        (VALID, (2, 3), (3, 2), (10, 14), RELU),
        (SAME, (1, 1), (2, 4), (4, 5), NONE),
        (SAME, (2, 2), (2, 2), (8, 10), NONE),
    ]:
        x, w = t(dtype, 2, 4, 5, 6), case.weights(kind, 3, *taps, 6, axis=0 if each else None)
        inputs = [[2, *size, 3], w, x, case.bias(x, w, 3)]
        options = window(padding, strides, activation)
        case("TRANSPOSE_CONV", inputs, t(dtype, span=20), "TransposeConv", **options)
for padding, strides, dilations, size in [
    (SAME, (1, 2, 2), (1, 1, 1), (4, 10, 11)),
    (VALID, (1, 1, 1), (2, 1, 1), (6, 7, 7)),
]:
    x, options = t("float32", 1, 4, 5, 6, 3), window(padding, strides, RELU, dilations)
    w, bias = case.weights("float32", 2, 3, 2, 3, 3), case.weights("float32", 3)
    case("CONV_3D", [x, w, bias], "float32", "Conv3D", **options)
    case("CONV_3D_TRANSPOSE", [[1, *size, 3], w, x, bias], "float32", "Conv3D", **options)

for padding, strides, _, taps, activation in [*WINDOWS[:3], (VALID, (1, 1), (), (8, 11), NONE)]:
    options = window(padding, strides, activation)
    options |= {"filter_height": taps[0], "filter_width": taps[1]}
    for dtype, name in itertools.product(("float32", *INTEGERS), ("MAX", "AVERAGE")):
        case(f"{name}_POOL_2D", [x := t(dtype, 2, 8, 11, 5)], like(x), "Pool2D", **options)
    case("L2_POOL_2D", [t("float32", 2, 8, 11, 5)], "float32", "Pool2D", **options)

for corners, centres in [(False, False), (True, False), (False, True)]:
    options = {"align_corners": corners, "half_pixel_centers": centres}
    for size in [8, 12], [3, 17], [1, 4]:
        for dtype in "float32", "int8", "int16":
            x = t(dtype, 2, 4, 6, 3)
            case("RESIZE_BILINEAR", [x, size], like(x), "ResizeBilinear", **options)
    x = t("uint8", 2, 4, 6, 3)
    case("RESIZE_BILINEAR", [x, [7, 12]], like(x), "ResizeBilinear", check={"steps": 1}, **options)
    for dtype, size in [("float32", [28, 52]), ("int8", [46, 22]), ("float32", [5, 82])]:
        x = t(dtype, 1, 14, 26, 2)
        case("RESIZE_NEAREST_NEIGHBOR", [x, size], like(x), "ResizeNearestNeighbor", **options)

TWICE = {"runs": 2}


def state(*shape):
    return Tensor(shape, fields={"is_variable": True})


def rnn(kind):
    matrices = [case.weights(kind, 6, 5), case.weights(kind, 6, 6)]
    return [*matrices, case.weights("float32", 6), state(2, 6)]


def lstm(kind, coupled=False, peepholes=False, projected=False, width=4):
    def gates(dtype, *shape, count=4):
        return [None if coupled and not n else case.weights(dtype, *shape) for n in range(count)]

    width = width if projected else 6
    return [
        *gates(kind, 6, 5),
        *gates(kind, 6, width),
        *(gates(kind, 6, count=3) if peepholes else [None] * 3),
        *gates("float32", 6),
        *(
            [case.weights(kind, width, 6), case.weights("float32", width)]
            if projected
            else [None] * 2
        ),
    ], [state(2, width), state(2, 6)]


def sequence(time_major):
    return t("float32", *((3, 2, 5) if time_major else (2, 3, 5)))


for kind, flag in itertools.product(("float32", "int8"), (False, True)):
    options = {"fused_activation_function": RELU if flag else TANH, "check": TWICE}
    options["asymmetric_quantize_inputs"] = flag
    case("RNN", [t("float32", 2, 5), *rnn(kind)], "float32", "RNN", **options)
    weights = [case.weights(kind, 6, 5), case.weights(kind, 6, 4), case.weights("float32", 3)]
    inputs = [t("float32", 2, 5), *weights, state(2, 24)]
    if not flag or kind == "float32":
        options["fused_activation_function"] = RELU if flag else NONE
    case("SVDF", inputs, "float32", "SVDF", rank=2, **options | {"check": {"runs": 5}})

    options["fused_activation_function"] = TANH
    clips = {"cell_clip": 0.8 * flag, "proj_clip": 0.5 * flag}
    weights, states = lstm(kind, flag, flag, flag)
    case("LSTM", [t("float32", 2, 5), *weights, *states], "float32", "LSTM", **options, **clips)

    options["time_major"] = flag
    inputs = [sequence(flag), *rnn(kind)]
    case("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, "float32", "SequenceRNN", **options)
    weights, states = lstm(kind, not flag, not flag, flag)
    norms = [case.weights("float32", 6) if flag else None for _ in range(4)]
    inputs, table = [sequence(flag), *weights, *states, *norms], "UnidirectionalSequenceLSTM"
    case("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "float32", table, **options, **clips)

    options["merge_outputs"], outputs = flag, ["float32"] * (2 - flag)
    inputs = [sequence(flag), *rnn(kind), *rnn(kind), None, None, None]
    # With integer weights and time first, LiteRT runs the whole sequence once for each step.
    own = options | {"time_major": flag and kind == "float32"}
    inputs[0] = sequence(own["time_major"])
    case("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, "BidirectionalSequenceRNN", **own)
    (forward, first), (backward, second) = lstm(kind, flag), lstm(kind, flag)
    inputs = [sequence(flag), *forward, *backward, *first, *second, *[None] * 9]
    case("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "BidirectionalSequenceLSTM", **options)


def integer_state(x):
    x.fields = {"is_variable": True}
    return x


for exponent, coupled, peepholes, projected in [
    (-11, False, False, False),
    (-13, True, False, False),
    (-9, False, False, False),
    (-12, False, True, False),
    (-15, False, False, True),
    (-11, False, True, True),
]:
    # With peepholes, LiteRT is only right if the output is as wide as the cell.
    weights, (h, cell) = lstm("int8", coupled, peepholes, projected, 6 if peepholes else 4)
    x, h = t("int8", 2, 3, 5), integer_state(t("int8", *h.shape, span=1.5))
    hidden = t("int8", span=1) if projected else like(h)
    cell = integer_state(Tensor(cell.shape, "int16", 2.0**exponent))
    weights[8:11] = [w and const(w.data.astype("int16") * 99, scale=1e-4) for w in weights[8:11]]
    weights[11:15] = [w and case.bias(x, w, 6) for w in weights[:4]]
    weights[16] = weights[15] and case.bias(hidden, weights[15], h.shape[1])
    options = {"fused_activation_function": TANH, "cell_clip": 0.9 * coupled, "check": TWICE}
    options |= {"proj_clip": 0.8 * projected, "time_major": False}
    options["intermediates"] = [*(Tensor((0,), "int16", 2.0**-12) for _ in range(4)), hidden]
    inputs, table = [x, *weights, h, cell, *[None] * 4], "UnidirectionalSequenceLSTM"
    case("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, like(h), table, **options)
    del options["time_major"]
    case("LSTM", [like(x, 2, 5), *inputs[1:]], like(h), "LSTM", **options)

memory, times = integer_state(t("int16", 2, 24, span=8)), case.weights("int8", 6, 4)
times = const(times.data.astype("int16") * 30, scale=2e-4)
inputs = [t("int8", 2, 5), case.weights("int8", 6, 5), times, case.bias(memory, times, 3, "int32")]
options = {"rank": 2, "fused_activation_function": RELU, "check": {"runs": 5}}
case("SVDF", [*inputs, memory], t("int8", span=12), "SVDF", **options)
