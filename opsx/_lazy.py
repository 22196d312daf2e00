"""Keeping the runtime out of `import opsx`, which it would make twice as slow."""

import importlib
from typing import Any

from opsx.core.op import Op
from opsx.core.operators import OPERATORS


def defer_runtime(namespace: dict[str, Any]) -> None:
    """Finish the package's namespace. The runtime joins it at the first call or unknown name."""
    OPERATORS.update({name: item for name, item in namespace.items() if isinstance(item, Op)})
    public = [name for name, item in namespace.items() if name[0] != "_" and callable(item)]

    def load() -> dict[str, Any]:
        runtime = importlib.import_module("opsx._runtime")
        namespace.update({name: getattr(runtime, name) for name in runtime.__all__})
        namespace["__all__"] = sorted([*public, *runtime.__all__])
        # Python looks up every name more slowly in a module that has a `__getattr__`.
        namespace.pop("__getattr__", None)
        return namespace

    def find(name: str) -> Any:
        if (name.startswith("__") and name != "__all__") or name not in load():
            raise AttributeError(f"module 'opsx' has no attribute {name!r}")
        return namespace[name]

    def start(op: Op[..., Any]) -> Any:
        load()  # This replaces `Op.start`.
        return op.start()

    namespace.update(__getattr__=find, __dir__=lambda: list(load()))
    Op.start = start
