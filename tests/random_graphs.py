"""Seeded random graphs, compiled and compared with `ref` run operator by operator.

Integer graphs must agree exactly. Float graphs hold only continuous operators, and must agree as
a model does. For a long sweep: `python -m tests.random_graphs DEVICE FIRST_SEED COUNT`.
"""

import math
import random
import sys

import numpy as np

import opsx

_SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 67)
_MOST_ELEMENTS = 40_000


class Draw:
    """Each method picks an operator for `x`, and returns it as a function of `x` and the others."""

    def __init__(self, seed):
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.exact = seed % 2 == 0
        self.dtype = self.random.choice(["int8", "int16", "int32", "int64"]) if self.exact else "f"
        self.values = []

    def array(self, shape):
        if self.exact:
            return self.generator.integers(-9, 10, shape).astype(self.dtype)
        return self.generator.standard_normal(shape).astype(self.dtype)

    def shape(self):
        while True:
            shape = tuple(self.random.choices(_SIZES, k=self.random.choice([1, 2, 3, 4, 4])))
            if math.prod(shape) <= _MOST_ELEMENTS // 4:
                return shape

    def axis(self, x):
        return self.random.randrange(x.ndim)

    def partner(self, x, fits):
        """Return how to get another value that `fits`: an earlier one if possible."""
        places = [at for at, value in enumerate(self.values) if value is not x and fits(value)]
        at = self.random.choice(places or [None])
        return lambda x, values: x if at is None else values[at]

    def unary(self, x):
        exact = [opsx.abs, opsx.negative, lambda x: x * 3, lambda x: opsx.where(x > 1, x, x + 1)]
        smooth = [opsx.relu, opsx.tanh, opsx.gelu, opsx.sigmoid, lambda x: x * 0.5 + 1]
        function = self.random.choice(exact if self.exact else smooth)
        return lambda x, _: function(x)

    def binary(self, x):
        def fits(y):
            return y.ndim <= x.ndim and all(
                b in (1, a) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False)
            )

        other = self.partner(x, fits)
        function = self.random.choice([opsx.add, opsx.subtract, opsx.maximum, opsx.multiply])
        return lambda x, values: function(x, other(x, values))

    def with_constant(self, x):
        constant = self.array([self.random.choice([1, n]) for n in x.shape])
        function = self.random.choice([opsx.add, opsx.multiply])
        return lambda x, _: function(x, constant)

    def transpose(self, x):
        axes = self.random.sample(range(x.ndim), x.ndim)
        return lambda x, _: opsx.transpose(x, axes)

    def reshape(self, x):
        shape, rest = [], x.size
        for _ in range(self.random.randrange(4)):
            shape.append(self.random.choice([n for n in range(1, 70) if rest % n == 0]))
            rest //= shape[-1]
        return lambda x, _: opsx.reshape(x, (*shape, rest))

    def slice(self, x):
        steps = (1, 1, 1, 2, -1)
        index = tuple(
            slice(self.random.randrange(n), None, self.random.choice(steps))
            if self.random.random() < 0.4
            else slice(None)
            for n in x.shape
        )
        return lambda x, _: x[index]

    def pad(self, x):
        widths = [self.random.choice([(0, 0), (0, 0), (1, 1), (0, 3), (4, 0)]) for _ in x.shape]
        mode = self.random.choice(["constant", "edge"])
        return lambda x, _: opsx.pad(x, widths, mode)

    def concat(self, x):
        axis = self.axis(x)
        other = self.partner(
            x,
            lambda y: (
                y.ndim == x.ndim
                and np.delete(y.shape, axis).tolist() == np.delete(x.shape, axis).tolist()
            ),
        )
        return lambda x, values: opsx.concat([x, other(x, values)], axis)

    def gather(self, x):
        axis = self.axis(x)
        indices = self.generator.integers(-x.shape[axis], x.shape[axis], self.random.choice(_SIZES))
        return lambda x, _: opsx.take(x, indices, axis)

    def reduce(self, x):
        keepdims = x.ndim == 1 or self.random.random() < 0.6
        axes = tuple(self.random.sample(range(x.ndim), self.random.randint(1, max(x.ndim - 1, 1))))
        function = self.random.choice([opsx.max, opsx.sum if self.exact else opsx.mean])
        return lambda x, _: opsx.astype(function(x, axes, keepdims=keepdims), x.dtype)

    def by_rows(self, x):
        axis = self.axis(x)
        if self.exact:
            return lambda x, _: (
                x - opsx.min(x, axis, keepdims=True) + opsx.max(x, axis, keepdims=True)
            )
        return self.random.choice(
            [
                lambda x, _: opsx.softmax(x, axis),
                lambda x, _: opsx.layer_norm(x, x.shape[-1:], eps=0.1),
            ]
        )

    def scan(self, x):
        axis = self.axis(x)
        if self.exact:
            return lambda x, _: opsx.astype(opsx.cumsum(x, axis), x.dtype)
        return lambda x, _: opsx.sort(x, axis)

    def _weights(self, shape, terms):
        return self.array(shape) if self.exact else self.array(shape) / np.float32(terms**0.5)

    def products(self, x):
        count, depth = self.random.choice([1, 1, 2]), x.shape[-1]
        weights = [self._weights((depth, self.random.choice(_SIZES)), depth) for _ in range(count)]
        biases = [self.array(weight.shape[1]) for weight in weights]
        return lambda x, _: opsx.concat(
            [x @ w + b for w, b in zip(weights, biases, strict=True)], -1
        )

    def convolutions(self, x):
        if x.ndim != 4:
            return self.reshape(x)
        groups, stride = self.random.choice([1, 1, x.shape[1]]), self.random.choice([1, 1, 2])
        layers = []
        for _ in range(self.random.choice([1, 2])):
            size, outputs = (
                self.random.choice([1, 3]),
                groups if groups > 1 else self.random.choice(_SIZES),
            )
            shape = outputs, x.shape[1] // groups, size, size
            layers.append((self._weights(shape, math.prod(shape[1:])), self.array(outputs)))

        def branch(x, weight, bias):
            y = opsx.conv2d(x, weight, bias, stride=stride, padding="same", groups=groups)
            return opsx.maximum(y if self.exact else opsx.batch_norm(y, bias, bias * bias + 1), 0)

        return lambda x, _: opsx.concat([branch(x, *layer) for layer in layers], 1)

    def pool(self, x):
        return (lambda x, _: opsx.max_pool2d(x, 3, 2, 1)) if x.ndim == 4 else self.unary(x)

    def attend(self, x):
        if x.ndim < 2 or self.exact:
            return self.transpose(x)
        axes = (*range(x.ndim - 2), -1, -2)
        return lambda x, _: opsx.softmax(x @ opsx.transpose(x, axes) / x.shape[-1]) @ x


_KINDS = [
    *[Draw.unary, Draw.binary, Draw.binary, Draw.with_constant, Draw.transpose, Draw.reshape] * 2,
    *[Draw.slice, Draw.pad, Draw.concat, Draw.gather, Draw.reduce, Draw.reduce, Draw.by_rows],
    *[Draw.scan, Draw.products, Draw.convolutions, Draw.convolutions, Draw.pool, Draw.attend],
]


def build(seed):
    """Return a function, its inputs, and the results that `ref` gives one operator at a time."""
    draw, steps = Draw(seed), []
    values = draw.values
    shape = draw.shape()
    values += [draw.array(shape), draw.array(shape[draw.random.randrange(len(shape)) :])]
    inputs, length = values.copy(), draw.random.randint(4, 14)
    with opsx.prefer("ref"):
        while len(steps) < length:
            at = draw.random.choice([len(values) - 1] * 3 + [draw.random.randrange(len(values))])
            step = draw.random.choice(_KINDS)(draw, values[at])
            result = step(values[at], values)
            if result.size <= _MOST_ELEMENTS and (draw.exact or np.abs(result).max() < 30):
                steps.append((step, at))
                values.append(result)
    wanted = [-1, *draw.random.sample(range(len(values)), draw.random.choice([0, 0, 1, 2]))]

    def function(*inputs):
        traced = list(inputs)
        for step, at in steps:
            traced.append(step(traced[at], traced))
        return [traced[at] for at in wanted]

    return function, inputs, [values[at] for at in wanted]


def check(seed, device):
    function, inputs, expected = build(seed)
    with opsx.prefer(device, fallback=False):
        results = opsx.jit(function)(*inputs)
    for result, truth in zip(results, expected, strict=True):
        bound = 1e-4 * max(np.abs(truth).max(), 1) if truth.dtype.kind == "f" else 0
        assert result.dtype == truth.dtype, f"seed {seed}"
        if bound:
            np.testing.assert_allclose(result, truth, 0, bound, err_msg=f"seed {seed}", strict=True)
        else:
            np.testing.assert_array_equal(result, truth, err_msg=f"seed {seed}", strict=True)


if __name__ == "__main__":
    device, first, count, failures = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), 0
    for seed in range(first, first + count):
        try:
            check(seed, device)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:200]}")
    print(f"{device}: {count - failures} passed, {failures} failed")
    sys.exit(failures > 0)
