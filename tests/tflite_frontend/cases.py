"""What the tables of single operators share."""

import itertools
import zlib

import numpy as np

from tests.tflite_frontend.tools import Graph, Operator, Tensor, const

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
SAME, VALID = range(2)
INTEGERS = ("int8", "uint8", "int16")


class Cases:
    """Calling it adds a model of one operator. Tensors' scales and weights are seeded."""

    def __init__(self, seed):
        self.rng, self.found = np.random.default_rng(seed), {}

    def __call__(self, name, inputs, outputs, table=None, *, check=None, **options):
        """`check` holds options of `assert_agrees`. An output may be given by its dtype."""
        outputs = outputs if isinstance(outputs, list) else [outputs]
        outputs = [Tensor(dtype=x) if isinstance(x, str) else x for x in outputs]
        graph = Graph([Operator(name, inputs, outputs, table, **options)])
        stem = f"{name}-{(graph.inputs or outputs)[0].dtype}"
        key = next(k for n in itertools.count() if (k := f"{stem}-{n}") not in self.found)
        self.found[key] = graph, check or {}

    def tensor(self, dtype, *shape, span=4.0, **options):
        """Return a tensor that holds about `-span` to `span`, quantized if it is a narrow one."""
        if dtype not in INTEGERS:
            return Tensor(shape, dtype, **options)
        scale = span * self.rng.uniform(0.7, 1.4) / (32768 if dtype == "int16" else 128)
        zero = 0 if dtype == "int16" else self.rng.integers(-60, 60) + 128 * (dtype == "uint8")
        return Tensor(shape, dtype, scale, zero, **options)

    def weights(self, dtype, *shape, axis=None):
        """Return weights of about -1 to 1, with a scale for each place on `axis`."""
        if dtype not in INTEGERS:
            return const(self.rng.uniform(-1, 1, shape), dtype)
        scale = self.rng.uniform(0.5, 1.5, () if axis is None else shape[axis]) / 128
        if dtype == "uint8":
            zero = self.rng.choice([128, 101, 140])
            return const(self.rng.integers(0, 256, shape), dtype, scale=scale, zero=zero)
        return const(self.rng.integers(-127, 128, shape), dtype, scale=scale, axis=axis or 0)

    def bias(self, x, weights, count, dtype=None):
        real = self.rng.uniform(-2, 2, count)
        if x.scale is None:
            return const(real, "float32")
        scale = np.float32(x.scale) * np.float32(weights.scale)
        dtype = dtype or ("int64" if x.dtype == "int16" else "int32")
        return const(real / scale, dtype, scale=scale)


def like(x, *shape):
    """Return another tensor of the same dtype and steps."""
    return Tensor(shape, x.dtype, x.scale, x.zero)


def is_in_share(key, device, parts):
    """Tell whether a case is one of the seeded share that a device runs by default."""
    return zlib.crc32(f"{device} {key}".encode()) % parts == 0
