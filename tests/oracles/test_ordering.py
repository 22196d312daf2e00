"""Scans, sorts and searches on ref, against NumPy, PyTorch and ONNX Runtime."""

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx

TORCH_DTYPES = ["float16", "float32", "int8", "uint8", "int64"]


@pytest.mark.parametrize(("op", "ufunc"), [(opsx.cumsum, np.add), (opsx.cumprod, np.multiply)])
def test_each_running_total_is_a_reduction_of_the_elements_so_far(op, ufunc):
    def oracle(x, axis=None, exclusive=False, reverse=False, dtype=None):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        x = np.moveaxis(x, axis, 0)
        totals = np.empty(x.shape, ufunc.reduce(x, dtype=dtype).dtype)
        for at in range(len(x)):
            part = x[at + exclusive :] if reverse else x[: at + 1 - exclusive]
            totals[at] = ufunc.reduce(part, dtype=dtype)
        return np.moveaxis(totals, 0, axis)

    check_oracle(op, oracle, accepts=lambda x, *_, **__: x.size < 5000, special=False)


@in_torch
def sort(torch, x, axis=-1, descending=False):
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    return torch.sort(x, dim=axis, descending=descending, stable=True)


def test_sorting_agrees_with_pytorch():
    def top_k(x, k, axis=-1, largest=True):
        return [part.take(np.arange(k), axis) for part in sort(x, axis, largest)]

    check_oracle(opsx.sort, lambda *a, **k: sort(*a, **k)[0], dtypes=TORCH_DTYPES)
    check_oracle(opsx.argsort, lambda *a, **k: sort(*a, **k)[1], dtypes=TORCH_DTYPES)
    check_oracle(opsx.top_k, top_k, dtypes=TORCH_DTYPES)


def unique(x, index=False, inverse=False, counts=False, axis=None, sorted=True, **flags):
    values, first, which, often = np.unique(x, True, True, True, axis)
    if not sorted:
        order = np.argsort(first)
        values, first, often = values.take(order, axis or 0), first[order], often[order]
        which = np.argsort(order)[which]
    which = which.reshape(x.shape if axis is None else -1)
    wanted = index, flags.get("return_inverse", inverse), flags.get("return_counts", counts)
    return values, *(part for part, on in zip((first, which, often), wanted, strict=True) if on)


@pytest.mark.parametrize("oracle", [np.nonzero, np.argwhere, np.compress, unique])
def test_searching_agrees_with_numpy(oracle):
    check_oracle(getattr(opsx, oracle.__name__), oracle)


def test_non_max_suppression_agrees_with_onnx_runtime():
    import onnx.parser
    import onnxruntime

    def oracle(boxes, scores, most, overlap, least=-np.inf, center_boxes=False):
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 11]>
            nms (float[b,n,4] boxes, float[b,c,n] scores, int64 most, float overlap, float least)
            => (int64[k,3] rows) {{
                rows = NonMaxSuppression<center_point_box = {int(center_boxes)}>
                    (boxes, scores, most, overlap, least)
            }}""")
        floats = {"boxes": boxes, "scores": scores, "overlap": overlap, "least": least}
        feeds = {name: np.asarray(item, np.float32) for name, item in floats.items()}
        feeds["most"] = np.array(min(most, scores.shape[2]))
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)

    check_oracle(opsx.non_max_suppression, oracle, dtypes=["float32"], special=False)
