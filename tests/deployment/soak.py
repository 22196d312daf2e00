"""Check that memory stays flat: `python -m tests.deployment.soak [DEVICE...]`."""

import argparse
import gc
import itertools
import os
import sys
from pathlib import Path

import numpy as np

import opsx
from tests.deployment.tools import layer, layer_file, noise


def repeated_calls(device, count):
    """Yield after each call of an operator, a plan, a function or a model, with new numbers."""
    array = noise(16, 8)
    x, places = (opsx.asarray(a, device=device) for a in (array, np.arange(4, dtype=np.int32)))
    plan, model = opsx.configure(opsx.multiply, x, 1.0), opsx.load(layer_file(), device=device)
    function = opsx.jit(lambda x, by: opsx.sum(x * by, 0) + by)
    for turn in range(count // 5):
        by = float(turn % 1000)
        yield x + x
        yield opsx.gather(x, places)
        yield function(x, by)
        yield (product := plan(x, by))
        yield (result := model.run({"x": array})["y"])
        assert np.array_equal(product, array * by)
        assert np.array_equal(result, layer(array))


def distinct_shapes(device, count):
    """Yield after an operator and a model have each had a shape that they have not seen."""
    model, rows = opsx.load(layer_file(), device=device), noise(128 + count, 8)
    expected = layer(rows)
    # Out of order, so that the first shapes already span all sizes and need all the kernels.
    for length in np.random.default_rng(0).permutation(count):
        array = rows[: 128 + length]
        x = opsx.asarray(array, device=device)
        assert np.array_equal(x + x, array + array)
        assert np.array_equal(model.run({"x": x})["y"], expected[: len(array)])
        yield


def _usage():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    on_devices = sum(pool.allocated for pool in opsx.runtime.memory._POOLS.values())
    return np.array([sys.getallocatedblocks(), pages * os.sysconf("SC_PAGE_SIZE"), on_devices])


def check(workload, device, count):
    """Fill the caches with half of the turns, and return how memory grew during the others."""
    readings, work = [], workload(device, count)
    for _ in range(2):
        for _ in itertools.islice(work, count // 2):
            pass
        readings.append(_usage())
    objects, resident, on_devices = growth = readings[1] - readings[0]
    report = f"{objects:+,} objects, {resident:+,} bytes resident, {on_devices:+,} on devices"
    # A leak of one object in each turn is over the first bound.
    assert (growth < [min(count // 4, 5000), 2**24, 2**20]).all(), report
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=["cl", "gles"])
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--shapes", type=int, default=10_000)
    given = parser.parse_args()
    for device in given.devices:
        with opsx.prefer(device, fallback=False):
            for work, count in (repeated_calls, given.calls), (distinct_shapes, given.shapes):
                print(f"{device}, {work.__name__} x {count:,}: {check(work, device, count)}")


if __name__ == "__main__":
    main()
