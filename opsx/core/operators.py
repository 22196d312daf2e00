"""Python's operators, for tensors and traced values alike."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

from opsx.core.dtypes import DType
from opsx.core.spec import Shape, TensorSpec

OPERATORS: dict[str, Callable[..., Any]] = {}
"""The built-in operators by name. `opsx.ops` fills it, since this layer cannot import them."""


def _forward(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._apply(name, self, other)


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._apply(name, other, self)


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda self: self._apply(name, self)


class ArrayBase:
    """Something with a shape and a dtype on which Python's operators call opsx's."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes `ndarray + tensor` come here instead of looping in NumPy.

    shape: Shape
    dtype: DType

    def _apply(self, name: str, *operands: Any) -> Any:
        return OPERATORS[name](*operands)

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _forward("mod"), _reflected("mod")
    __pow__, __rpow__ = _forward("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _forward("matmul"), _reflected("matmul")
    __and__, __rand__ = _forward("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _forward("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _forward("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _forward("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _forward("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("abs"), _unary("bitwise_invert")

    def __getitem__(self, key: Any) -> Any:
        # In a tuple, a list of indices cannot be taken for one index per axis.
        return self._apply("getitem", self, key if isinstance(key, tuple) else (key,))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None else self._apply("equal", self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None else self._apply("not_equal", self, other)

    # Dictionaries and sets go by identity. Lists compare with ==, so `in` does not work on them.
    __hash__ = object.__hash__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def spec(self) -> TensorSpec:
        return TensorSpec(self.shape, self.dtype)

    @property
    def T(self) -> Self:
        """The same elements with the axes reversed."""
        return self._apply("transpose", self)  # type: ignore[no-any-return]
