"""Load and run damaged TFLite models: `python -m tests.tflite_frontend.fuzz [COUNT] [SEED]`.

Each must run or raise an `opsx.Error`, in a few seconds and without a warning.
"""

import copy
import math
import random
import resource
import signal
import sys
import traceback
import warnings

import numpy as np

import opsx
from tests.tflite_frontend import test_semantics as larger
from tests.tflite_frontend.test_operators import CASES
from tests.tflite_frontend.tools import describe, pack

_NUMBERS = [-(2**31), -7, -1, 0, 1, 2, 3, 4, 9, 17, 100, 2**31 - 1]


def _fields(table):
    """Yield each object or list within a table, with each of its keys."""
    keys = range(len(table)) if isinstance(table, list) else vars(table)
    for key in keys:
        item = table[key] if isinstance(table, list) else getattr(table, key)
        if isinstance(item, list) or hasattr(item, "Pack"):
            yield from _fields(item)
        yield table, key, item


def _change_a_field(model, rng):
    table, key, item = rng.choice(list(_fields(model)))
    if isinstance(item, np.ndarray) and item.size:
        item = item.copy()
        item[rng.randrange(item.size)] = rng.choice([0, 1, 3, 127, 255])
    elif isinstance(item, list):
        item = rng.choice([[], item[1:], item[::-1], item + item[:1]])
    elif isinstance(item, bool | float):
        item = (
            rng.choice([0.0, -1.0, 1e30, math.inf, math.nan]) if type(item) is float else not item
        )
    else:
        item = rng.choice(_NUMBERS) if isinstance(item, int) else None
    (list.__setitem__ if isinstance(table, list) else setattr)(table, key, item)


def mutants(count, seed):
    """Yield names and files: tiny models with a few fields or bytes changed."""
    rng = random.Random(seed)
    sources = [(key, [graph]) for key, (graph, _) in CASES.items()]
    sources += [("variables", [larger.running_total(1), larger.first_total()])] * 20
    while count:
        key, graphs = rng.choice(sources)
        model = copy.deepcopy(describe(*graphs))
        if rng.random() < 0.3:
            content = bytearray(pack(model))
            for _ in range(rng.randint(1, 4)):
                content[rng.randrange(8, len(content))] = rng.randrange(256)
        else:
            for _ in range(rng.randint(1, 3)):
                _change_a_field(model, rng)
            try:
                content = pack(model)
            except (TypeError, AttributeError):  # The schema has no room for that value.
                continue
        count -= 1
        yield key, bytes(content)


def survives(content, device="ref"):
    """Tell whether a file runs. If it does not, the error must be one of opsx's."""
    try:
        with warnings.catch_warnings(action="error"):
            model = opsx.load(content, device=device, fallback=False)
            shapes = [[2 if n is None else n for n in x.shape] for x in model.inputs.values()]
            if any(math.prod(max(n, 1) for n in shape) > 10**5 for shape in shapes):
                return False
            pairs = zip(model.inputs.items(), shapes, strict=True)
            model.run({name: np.ones(shape, spec.dtype) for (name, spec), shape in pairs})
    except opsx.Error:
        return False
    return True


def main(count=20_000, seed=1):
    def too_slow(*_):
        raise TimeoutError

    resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
    signal.signal(signal.SIGALRM, too_slow)
    faults = {}
    for key, content in mutants(count, seed):
        signal.alarm(10)
        try:
            survives(content)
        except Exception as error:
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if "/opsx/" in f.filename
            ]
            where = [f"{f.filename.split('/opsx/')[-1]}:{f.lineno}" for f in frames[-3:]]
            if faults.setdefault((type(error), where[-1]), content) is content:
                print(key, repr(error)[:150], *where, flush=True)
    signal.alarm(0)
    print(f"{count} mutants, {len(faults)} kinds of fault")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
