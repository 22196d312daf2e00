"""Load and run damaged ONNX models: `python -m tests.deployment.fuzz [COUNT] [SEED]`.

The models are those that the onnx package generates for its node tests, with a few fields changed.
Each must run or raise an `opsx.Error`, within a cap on memory and time. Its kernels are written
too, but not compiled. For TFLite there is `tests.tflite_frontend.fuzz`.
"""

import argparse
import contextlib
import math
import random
import resource
import signal
import sys
import traceback
import warnings

import numpy as np
import onnx
from onnx import numpy_helper

import opsx
from opsx.frontends import loops

_INTEGERS = [-(2**63), -(2**31), -7, -2, -1, 0, 0, 1, 1, 2, 3, 5, 17, 1000, 2**31, 2**63 - 1]
_FLOATS = [0.0, -1.0, 0.5, 1e-30, 1e30, math.inf, math.nan]


def node_tests():
    """Return pairs of a small model and its feeds."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases(None) if "expanded" not in case.name]
    return [
        (case.model, dict(zip((x.name for x in case.model.graph.input), arrays, strict=True)))
        for case in cases
        if (arrays := case.data_sets[0][0])
        and all(isinstance(x, np.ndarray | np.generic) and x.size < 5000 for x in arrays)
        and all(x.dtype.kind in "biuf" and x.dtype.isbuiltin == 1 for x in arrays)
    ]


def _change_array(array, rng):
    array = np.array(array)
    match rng.randrange(6):
        case 0:
            return array[None] if rng.random() < 0.5 else array.reshape(-1)
        case 1 if array.ndim:
            return array[..., : rng.randrange(3)] if rng.random() < 0.5 else array[:0]
        case 2:
            return array.astype(rng.choice(["bool", "uint8", "int64", "float16", "float32"]))
        case 3:
            return np.ones((), array.dtype)
    if array.size:
        number = np.array(rng.choice(_FLOATS if array.dtype.kind == "f" else _INTEGERS))
        array.flat[rng.randrange(array.size)] = number.astype(array.dtype)
    return array


def _fields(message):
    for field, item in message.ListFields():
        if field.name not in ("doc_string", "raw_data", "producer_name", "ir_version"):
            yield message, field, item
        if field.message_type:
            for part in item if field.is_repeated else [item]:
                yield from _fields(part)


def _change_field(root, words, rng):
    message, field, item = rng.choice(list(_fields(root)))

    def like(old):
        pools = {int: _INTEGERS, float: _FLOATS, str: words, bytes: [b"", b"\xff", b"SAME_UPPER"]}
        return rng.choice(pools[type(old)])

    with contextlib.suppress(ValueError):  # The field has no room for that value.
        if not field.is_repeated and not field.message_type:
            return setattr(message, field.name, like(item))
        if not field.is_repeated:
            return message.ClearField(field.name)
        at, choice = rng.randrange(len(item)), rng.random()
        if choice < 0.5 and not field.message_type:
            item[at] = like(item[at])
        elif choice < 0.75:
            del item[at]
        else:
            item.append(item[at])


def mutant(sources, seed):
    """Return a model and its feeds. Some inputs become weights, which the host can read."""
    rng, model = random.Random(seed), onnx.ModelProto()
    original, feeds = rng.choice(sources)
    model.CopyFrom(original)
    graph, feeds = model.graph, dict(feeds)
    words = ["", *feeds, *(name for node in graph.node for name in node.output)]
    for _ in range(rng.choice([1, 1, 2, 3])):
        if feeds and rng.random() < 0.45:
            info = rng.choice(graph.input or [None])
            if info and info.name in feeds:
                with np.errstate(all="ignore"):
                    array = feeds[info.name] = _change_array(feeds[info.name], rng)
                code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                info.CopyFrom(onnx.helper.make_tensor_value_info(info.name, code, array.shape))
        else:
            nodes = [node for node in graph.node if node.ByteSize()]
            _change_field(rng.choice(nodes) if nodes and rng.random() < 0.8 else model, words, rng)
    for name in [name for name in feeds if rng.random() < 0.4]:
        graph.initializer.append(numpy_helper.from_array(np.asarray(feeds.pop(name)), name))
    return model, feeds


def survives(model, feeds, device):
    """Tell whether a model runs. If it does not, the error must be one of opsx's."""
    try:
        loaded = opsx.load(model.SerializeToString(), device=device, fallback=False)
        if device == "ref":
            loaded.run(feeds)
        else:
            with opsx.runtime.programs.unbuilt():
                loaded.precompile(feeds)
    except opsx.Error:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    given = parser.parse_args()

    def too_slow(*_):
        raise TimeoutError

    sources, faults, ran, loops.MAX_TRIPS = node_tests(), set(), 0, 100
    opsx.devices()
    with open("/proc/self/statm") as status:
        cap = int(status.read().split()[0]) * resource.getpagesize() + 2**31
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    signal.signal(signal.SIGPROF, too_slow)
    for seed in range(given.seed, given.seed + given.count):
        model, feeds = mutant(sources, seed)
        for device in ("ref", ("gles+gpu", "cl")[seed % 2]):
            signal.setitimer(signal.ITIMER_PROF, 5)
            try:
                ran += survives(model, feeds, device) and device == "ref"
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in frames if "/opsx/" in frame.filename]
                where = [f"{x.filename.split('/opsx/')[-1]}:{x.lineno}" for x in ours[-3:]]
                if (type(error), where[-1]) not in faults:
                    faults.add((type(error), where[-1]))
                    print(seed, device, model.graph.name, repr(error)[:120], *where, flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{given.count} mutants, {ran} ran, {len(faults)} kinds of fault")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
