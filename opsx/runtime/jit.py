"""Compiling a Python function of operators as one graph."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from opsx.core import trees
from opsx.core.dtypes import is_foreign
from opsx.core.errors import ArgumentError, DTypeError
from opsx.core.op import OPTIONS, Op, P, R, Role
from opsx.core.spec import TensorSpec
from opsx.core.trace import Trace
from opsx.runtime.cache import Cache
from opsx.runtime.tensor import Tensor

_PLAIN = {Tensor, np.ndarray, float, int}
"""The types that are always one input. Other libraries' arrays join as they are met."""


def _is_array(item: Any) -> bool:
    # A layer may have a shape and a dtype too.
    is_like = hasattr(item, "shape") and hasattr(item, "__array__") and not isinstance(item, type)
    return is_like or isinstance(item, TensorSpec) or is_foreign(item)


def _is_input(item: Any) -> bool:
    return _is_array(item) or type(item) in (float, int)


class Jit(Op[P, R]):
    """A function that is traced once per signature. `opsx.jit` makes it."""

    def __init__(self, function: Callable[P, R], static: Collection[str]) -> None:
        super().__init__(function)
        self.static = frozenset(static)
        names = self.parameters.parameters
        if unknown := self.static - set(names):
            raise ArgumentError(f"{self.name} has no parameter {', '.join(sorted(unknown))}.")
        self._options = [name for name in OPTIONS if name not in names]
        self._variants: Cache[Hashable, _Variant] = Cache(64)
        self._by_count: dict[int, Any] = {}
        self.dispatcher = self._dispatch

    @functools.cached_property
    def parameters(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def __signature__(self) -> inspect.Signature:
        return self.parameters

    def __repr__(self) -> str:
        return f"<opsx.jit of {self.name}>"

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            if self.__module__ != "__main__":
                return name
            # A worker may lack this module. So cloudpickle must get the function, to send it by
            # value, and pickle a name for it that the decorator has not taken.
            self.function.__qualname__ = f"{name}.function"
        return Jit, (self.function, self.static)

    def _trace(self, trace: Trace, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        kwargs = dict(kwargs)
        if any(kwargs.pop(name, None) is not None for name in self._options):
            raise DTypeError(
                f"{self.name}: out=, window= and device= belong on the outermost call."
            )
        function: Any = self.function
        return function(*args, **kwargs)

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        plain = not kwargs and _PLAIN.issuperset(map(type, args))
        if plain and (dispatch := self._by_count.get(len(args))):
            return dispatch(args, kwargs)
        variant, inputs, options = self.specialise(args, kwargs)
        dispatch = variant.dispatcher or variant.start()
        _PLAIN.update(type(item) for item in args if type(item) not in _PLAIN and is_foreign(item))
        if plain and len(inputs) == len(args) and _PLAIN.issuperset(map(type, inputs)):
            self._by_count[len(args)] = dispatch
        elif plain and [len(args)] == [type(item) is list and len(item) for item in inputs]:
            # All of them went to `*args`.
            self._by_count[len(args)] = lambda args, kwargs: dispatch((args,), kwargs)
        return dispatch(inputs, options)

    def specialise(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Op[..., Any], tuple[Any, ...], dict[str, Any]]:
        options = {name: kwargs[name] for name in self._options if name in kwargs}
        given = {name: item for name, item in kwargs.items() if name not in options}
        try:
            bound = self.parameters.bind(*args, **given)
        except TypeError as error:
            raise DTypeError(f"{self.name}: {error}.") from None
        structures, inputs = {}, []
        for name, item in bound.arguments.items():
            leaves: list[Any] = []
            structures[name] = trees.flatten(item, self._leaf_test(name, item), leaves)
            if leaves:
                inputs.append(leaves[0] if structures[name] is trees.LEAF else leaves)
        key = tuple(
            # A method's object counts by identity. Its variant keeps it, and so its id, alive.
            (name, id(parts[1][0]) if name == "self" and parts[0] is None else parts)
            for name, parts in structures.items()
        )
        try:
            variant = self._variants.use(key)
        except TypeError as error:
            raise DTypeError(
                f"{self.name}: an argument is no array or number, so it must be hashable ({error})."
            ) from None
        return (
            variant or self._variants.put(key, _Variant(self, structures)),
            tuple(inputs),
            options,
        )

    def _leaf_test(self, name: str, item: Any) -> Callable[[Any], bool]:
        if name in self.static:
            return lambda _: False
        # Integers in a list or a tuple are a shape, or axes.
        gathered = self.parameters.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        if isinstance(item, tuple | list) and not gathered:
            return lambda leaf: _is_array(leaf) or type(leaf) is float
        return _is_input


class _Variant(Op[..., Any]):
    """A jit function with its static arguments settled: an operator of its inputs alone."""

    runs_whole = False

    def __init__(self, jit: Jit[..., Any], structures: Mapping[str, Any]) -> None:
        super().__init__(jit.function)
        self._outer, self._structures = jit.parameters, structures
        self._jit = jit
        self._inputs = {
            name: f"{name}_" if name in OPTIONS else name
            for name, structure in structures.items()
            if trees.has_leaves(structure)
        }
        """Its own name for each parameter that holds inputs, which is never that of an option."""
        self.roles = {
            own: Role.ARRAY if structures[name] is trees.LEAF else Role.OPERANDS
            for name, own in self._inputs.items()
        }
        if Role.OPERANDS in self.roles.values() or self.roles.keys() != self._inputs.keys():
            self.rearrange = self._flatten
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.parameters = inspect.Signature([inspect.Parameter(name, kind) for name in self.roles])

    def _trace(self, trace: Trace, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        trace.copies_constants = True
        bound = self._outer.bind_partial()
        for name, structure in self._structures.items():
            leaves = kwargs[self._inputs[name]] if name in self._inputs else ()
            leaves = [leaves] if structure is trees.LEAF else leaves
            bound.arguments[name] = trees.rebuild(structure, iter(leaves))
        return self.function(*bound.args, **bound.kwargs)

    def _flatten(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        def own(name: str, item: Any) -> Any:
            if self._structures.get(name, trees.LEAF) is trees.LEAF or name not in self._inputs:
                return item
            leaves: list[Any] = []
            structure = trees.flatten(item, self._jit._leaf_test(name, item), leaves)
            if _outline(structure) != _outline(self._structures[name]):
                raise ArgumentError(f"{self.name}: {name} is not nested as it was for configure.")
            return leaves

        return (
            (*map(own, self._inputs, args), *args[len(self._inputs) :]),
            {self._inputs.get(name, name): own(name, item) for name, item in kwargs.items()},
        )


def _outline(structure: Any) -> Any:
    """Let a list pass for a tuple, as the values of `*args` may be given in either."""
    return structure[1] if structure[0] in (list, tuple) else structure


@overload
def jit(function: Callable[P, R], /, *, static: Collection[str] = ()) -> Jit[P, R]: ...
@overload
def jit(*, static: Collection[str]) -> Callable[[Callable[P, R]], Jit[P, R]]: ...
def jit(function: Any = None, /, *, static: Collection[str] = ()) -> Any:
    """Compile a function of operators, fusing them into few kernels.

    It is traced once for each combination of shapes, dtypes and static arguments. Arrays and
    numbers are run-time inputs, also inside tuples, lists and dictionaries. All else is static:
    booleans, strings, None, tuples of integers, and the parameters named in `static`, which is
    how a number can serve as an axis or steer Python's control flow.

    Arrays that the function captures are copied when it is traced. It may return several
    results, nested in tuples, lists and dictionaries.
    """
    names = [static] if isinstance(static, str) else static
    if function is None:
        return functools.partial(Jit, static=names)
    if not callable(function):
        raise DTypeError(f"jit takes a function, not {type(function).__name__}.")
    return Jit(function, names)
