"""Operators that move, make and look up elements."""

import numpy as np

from tests.tflite_frontend.cases import Cases, like
from tests.tflite_frontend.tools import const, fed

case = Cases(2)
t = case.tensor


def move(name, shape, *others, table=None, outputs=1, dtypes=("float32", "int8"), **options):
    """Add a case for each dtype, whose outputs have the steps of its first input."""
    for dtype in dtypes:
        x = t(dtype, *shape)
        case(name, [x, *others], [like(x) for _ in range(outputs)], table, **options)


move("RESHAPE", (2, 3, 4), [4, -1])
move("RESHAPE", (2, 3, 4), fed([6, 4]))
move("RESHAPE", (2, 3, 4), table="Reshape", new_shape=[-1, 2, 2])
move("RESHAPE", (1, 1), table="Reshape", new_shape=[0])
move("SQUEEZE", (1, 3, 1, 4), table="Squeeze")
move("SQUEEZE", (1, 3, 1, 4), table="Squeeze", squeeze_dims=[-2, 2])
move("EXPAND_DIMS", (2, 3), -1)
move("EXPAND_DIMS", (2, 3), [1])
move("TRANSPOSE", (2, 3, 4, 5), [2, 0, 3, 1])
move("TRANSPOSE", (2, 3, 4), [-1, 0, 1])
move("BROADCAST_TO", (3, 1), [2, 3, 4])
move("TILE", (2, 3), [2, 3])
move("REVERSE_V2", (2, 3, 4), [1])
move("REVERSE_V2", (2, 3, 4), [1, 2])
move("UNPACK", (2, 3, 4), table="Unpack", outputs=3, num=3, axis=-2)
move("SPLIT_V", (2, 9), [2, -1, 4], 1, table="SplitV", outputs=3, num_splits=3)
move("SPLIT_V", (5, 2), [5, 0], -2, table="SplitV", outputs=2, num_splits=2)
move("SLICE", (4, 5, 6), [1, 0, 2], [2, -1, 3])
move("SLICE", (4, 5), fed([1, 3]), fed([-1, 2]))
for starts, stops, steps, options in [
    ([1, 0, -4], [3, 9, -1], [1, 2, 1], {}),
    ([3, 4, 5], [0, -9, 1], [-1, -2, -3], {}),
    ([1, 1, 1], [2, 2, 2], [1, -1, 1], {"begin_mask": 3, "end_mask": 6}),
    ([-1, 2], [0, 4], [1, 1], {"shrink_axis_mask": 1}),
    ([0, 1], [0, 3], [1, 1], {"ellipsis_mask": 1}),
    ([1, 0, 2], [3, 0, 4], [1, 1, 1], {"new_axis_mask": 2}),
    ([1, 1, 2], [2, 3, 3], [1, 1, 1], {"offset": True}),
    ([2, 0, 0], [2, 5, 6], [1, 1, 1], {}),
]:
    move("STRIDED_SLICE", (4, 5, 6), starts, stops, steps, table="StridedSlice", **options)
move("PAD", (1, 3, 4, 2), [[0, 0], [1, 2], [0, 1], [0, 3]], dtypes=("float32", "int8", "uint8"))
move("PAD", (3,), const([[2, 1]], "int64"), dtypes=("int16", "int32"))
case("PADV2", [t("float32", 3, 4), [[1, 2], [0, 1]], 2.5], "float32")
x = t("int8", 3, 4)
case("PADV2", [x, [[1, 2], [0, 1]], const([7], "int8", scale=x.scale, zero=x.zero)], like(x))
for mode in 0, 1:
    move("MIRROR_PAD", (3, 4), [[1, 2], [3, 0]], table="MirrorPad", mode=mode)
case("DILATE", [t("float32", 3, 4), [2, 3], 1.5], "float32")
move("SPACE_TO_BATCH_ND", (2, 5, 4, 3), [3, 2], [[1, 0], [0, 2]])
move("SPACE_TO_BATCH_ND", (2, 5, 3), [2], [[1, 2]])
move("BATCH_TO_SPACE_ND", (12, 2, 3, 3), [3, 2], [[1, 0], [0, 2]])
move("SPACE_TO_DEPTH", (2, 4, 6, 3), table="SpaceToDepth", block_size=2)
move("DEPTH_TO_SPACE", (2, 2, 3, 18), table="DepthToSpace", block_size=3)
for dtype in "float32", "int8", "int64":
    x = t(dtype, 2, 6, 3)
    case("SPLIT", [1, x], [like(x) for _ in range(3)], "Split", num_splits=3)
    for axis in 0, -1:
        inputs = [like(x, 2, 3) for _ in range(6)]
        case("CONCATENATION", inputs, like(x), "Concatenation", axis=axis)
        case("PACK", inputs, like(x), "Pack", axis=axis, values_count=6)
inputs = [t("uint8", 99, width) for width in (2, 5)]
case("CONCATENATION", inputs, t("uint8"), "Concatenation", axis=1)

case("SHAPE", [t("float32", 2, 3, 4)], "int32", "Shape", out_type=2)
case("SHAPE", [t("int8", 2, 3)], "int64", "Shape", out_type=4)
case("RANK", [t("float32", 2, 3, 4)], "int32")
case("BROADCAST_ARGS", [fed([3, 1, 4]), [2, 1]], "int32")
case("FILL", [[2, 3], t("float32")], "float32")
case("FILL", [fed([2, 3]), 7], "int32")
case("FILL", [[2, 3], True], "bool")
for bounds in [(2, 11, 3), (5, -90, -1), (0.0, 0.3, 0.1), (1.0, -2.0, -0.7)]:
    case("RANGE", list(bounds), const(bounds[0]).dtype)
case("RANGE", [0, fed(5), 1], "int32")
for axis in -1, 0, 1:
    case(
        "ONE_HOT", [t("int32", 3, 4, values=(-1, 5)), 5, 2.0, -1.0], "float32", "OneHot", axis=axis
    )
case("MATRIX_DIAG", [t("float32", 2, 3)], "float32")
for shape in (2, 3, 5), (2, 5, 3):
    case("MATRIX_SET_DIAG", [t("float32", *shape), t("float32", 2, 3)], "float32")
for dtype in "float32", "int32":
    case("BUCKETIZE", [t(dtype, 99)], "int32", "Bucketize", boundaries=[-2.0, 0.0, 1.5, 30.0])

for axis, batch in [(0, 0), (-1, 0), (2, 1), (1, -1)]:
    indices = t("int32", 4, 2, values=(0, 3))
    move("GATHER", (4, 5, 6), indices, table="Gather", axis=axis, batch_dims=batch)
case("GATHER", [[5, 6, 7], 1], "int32", "Gather")
move("GATHER_ND", (4, 5, 6), t("int64", 3, 2, values=(0, 3)))
for table in [("float32", None), ("int8", None), ("int8", 0)]:
    weights = case.weights(table[0], 9, 4, axis=table[1])
    case("EMBEDDING_LOOKUP", [t("int32", 7, values=(0, 8)), weights], "float32")
case("SCATTER_ND", [t("int32", 9, 1, values=(0, 3)), t("float32", 9, 2), [4, 2]], "float32")
case(
    "SPARSE_TO_DENSE", [fed([[0, 1], [2, 0]]), [3, 2], [1.5, 2.5], -1.0], "float32", "SparseToDense"
)
case("SPARSE_TO_DENSE", [fed([1, 4]), [6], 3, 0], "int32", "SparseToDense")
for starts in [1, 0, 2], [9, 5, -3]:
    inputs = [t("float32", 4, 3, 6), t("float32", 2, 3, 3), fed(starts)]
    case("DYNAMIC_UPDATE_SLICE", inputs, "float32")
inputs = [t("float32", 5, 3, 2), fed([2, 5, 0])]
case("REVERSE_SEQUENCE", inputs, "float32", "ReverseSequence", seq_dim=0, batch_dim=1)
case("SEGMENT_SUM", [t("float32", 5, 2), fed([0, 0, 1, 2, 2])], "float32")
for name in "SUM", "PROD", "MAX", "MIN":
    for dtype in "float32", "int32":
        case(f"UNSORTED_SEGMENT_{name}", [t(dtype, 5, 2), fed([2, 0, -1, 2, 0]), 4], dtype)
case("TOPK_V2", [t("float32", 3, 19), 4], ["float32", "int32"])
case("TOPK_V2", [x := t("int8", 3, 19, values=(0, 4)), fed(7)], [like(x), "int32"])
case("WHERE", [t("bool", 3, 4)], "int64")
case("UNIQUE", [t("int32", 19, values=(0, 7))], ["int32", "int32"], "Unique", idx_out_type=2)

corners = case.rng.uniform(0, 1, (40, 2))
boxes = np.hstack([corners, corners + case.rng.uniform(0.2, 0.6, (40, 2))])
for most, overlap, least in [(6, 0.3, 0.0), (50, 0.1, 1.0), (4, 0.0, -9.0), (3, 0.5, 9.0)]:
    inputs = [fed(boxes, "float32"), t("float32", 40), most, overlap, least]
    case("NON_MAX_SUPPRESSION_V4", inputs, ["int32", "int32"])
    case("NON_MAX_SUPPRESSION_V5", [*inputs, 0.0], ["int32", "float32", "int32"])
