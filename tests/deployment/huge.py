"""Check tensors over 2 GiB and over 2**31 elements: `python -m tests.deployment.huge [DEVICE...]`.

Each case must be right, or else refused by `validate` and by the call. It needs 12 GiB of memory.
"""

import sys

import numpy as np

import opsx
from tests.deployment.tools import noise

WIDTH, PERIOD = 1024, 251
"""Rows repeat with a prime period, so that an address that wraps around finds another value."""
SIZES = {
    "just under 2 GiB": (2**19 - 1, np.float32),
    "over 2 GiB": (2**19 + 1003, np.float32),
    "over 4 GiB": (2**20 + 1003, np.float32),
    "just under 2**31 elements": (2**21 - 1025, np.int8),
    "over 2**31 elements": (2**21 + 1, np.int8),
}
ROW_WISE = {
    "add": lambda x: x + x,
    "max of rows": lambda x: opsx.max(x, 1),
    "cumsum": lambda x: opsx.cumsum(x, 1, dtype=x.dtype),
    "flip": lambda x: opsx.flip(x, 1),
    "matmul": lambda x: x @ noise(WIDTH, 4, seed=1).astype(x.dtype),
}


def _repeats(result, block):
    whole = len(result) // PERIOD * PERIOD
    runs = result[:whole].reshape(-1, *block.shape)
    same = all((runs[at : at + 64] == block).all() for at in range(0, len(runs), 64))
    return same and np.array_equal(result[whole:], block[: len(result) - whole])


def check(device, rows, dtype):
    """Yield each operation's name, and "right" or why it is refused."""
    block, spec = noise(PERIOD, WIDTH).astype(dtype), opsx.TensorSpec((rows, WIDTH), dtype)
    if not opsx.validate(opsx.negative, spec, device=device):
        try:
            opsx.negative(np.zeros(spec.shape, dtype), device=device)
        except opsx.UnsupportedError as error:
            yield "all", f"refused: {error}"
            return
        raise AssertionError("validate refuses what the call accepts")
    x = opsx.asarray(np.tile(block, (rows // PERIOD + 1, 1))[:rows], device=device)
    for name, function in ROW_WISE.items():
        function = opsx.jit(function)
        if not (status := opsx.validate(function, x)):
            yield name, f"refused: {status.reason}"
            continue
        assert _repeats(function(x).numpy(copy=False), function(block, device="ref")), name
        yield name, "right"
    counts = np.bincount(np.arange(rows) % PERIOD)
    assert np.array_equal(opsx.sum(x, 0), counts @ block.astype(np.int64)), "sum of columns"
    yield "sum of columns", "right"
    last = opsx.gather(x, np.array([-1], np.int32)).numpy()
    assert np.array_equal(last[0], block[(rows - 1) % PERIOD]), "gather"
    yield "gather", "right"


def main(arguments):
    """An argument is a device, or the number of a size to check."""
    chosen = [list(SIZES)[int(x)] for x in arguments if x.isdigit()]
    for device in [x for x in arguments if not x.isdigit()] or ["cl", "gles"]:
        for size in chosen or SIZES:
            with opsx.prefer(device, fallback=False):
                for name, outcome in check(device, *SIZES[size]):
                    print(f"{device}, {size}, {name}: {outcome}", flush=True)
            opsx.memory_pool(device).empty()


if __name__ == "__main__":
    main(sys.argv[1:])
