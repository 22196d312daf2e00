"""Checking `ref` against an independent implementation, on an operator's own samples."""

import numpy as np

from opsx.testing.cases import every_case, map_arguments, tables
from opsx.testing.tolerances import Result, mismatch


def check_oracle(op, oracle, *, dtypes=None, accepts=None, tolerance=None, special=True):
    """Assert that `op` on ref agrees with `oracle(*args, **kwargs)` on each of its samples.

    Floats reach the oracle as float64, and its results are rounded to ref's dtypes. `dtypes` and
    `accepts(*args, **kwargs)` leave out what the oracle cannot do or gets wrong.
    """
    checked = 0
    for case in every_case(tables()[op.name]):
        if case.sample.raises or (dtypes and case.dtype not in dtypes):
            continue
        for fill in case.fills if special else ["ordinary"]:
            args, kwargs = case.arguments(fill)
            if accepts and not accepts(*args, **kwargs):
                continue
            wide_args, wide_kwargs = map_arguments((args, kwargs), _widen)
            with np.errstate(all="ignore"):
                wanted = _as_tuple(oracle(*wide_args, **wide_kwargs))
                results = map(np.asarray, _as_tuple(op(*args, **kwargs, device="ref")))
                for at, (actual, expected) in enumerate(zip(results, wanted, strict=True)):
                    expected = np.asarray(expected).astype(actual.dtype)
                    result = Result(op, args, kwargs, expected, at)
                    problem = mismatch(actual, result, tolerance or case.tolerance)
                    assert not problem, f"{case}, {fill} values, output {at}: {problem}"
            checked += 1
    assert checked, f"no sample of {op.name} was checked"


def in_torch(function):
    """Return an oracle that calls `function(torch, *args, **kwargs)` with tensors for arrays."""

    def oracle(*args, **kwargs):
        import torch

        def to_tensor(item):
            return torch.from_numpy(item.copy()) if isinstance(item, np.ndarray) else item

        args, kwargs = map_arguments((args, kwargs), to_tensor)
        return tuple(result.numpy() for result in _as_tuple(function(torch, *args, **kwargs)))

    return oracle


def _widen(item):
    if not isinstance(item, np.ndarray):
        return item
    return item.astype(np.float64) if item.dtype.kind == "f" else item.copy()


def _as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)
