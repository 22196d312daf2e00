"""Finding the implementations that a package defines."""

import importlib
import pkgutil
from typing import TypeVar

from opsx.core.implementation import Implementation

T = TypeVar("T")


def implementations_in(name: str) -> list[Implementation]:
    """Return those that a module, or a package's modules, hold as globals or in global lists."""
    return instances_in(name, Implementation)


def instances_in(name: str, kind: type[T]) -> list[T]:
    modules = [importlib.import_module(name)]
    for child in pkgutil.walk_packages(getattr(modules[0], "__path__", []), f"{name}."):
        modules.append(importlib.import_module(child.name))
    found = {
        id(item): item
        for module in modules
        for value in vars(module).values()
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, kind)
    }
    return list(found.values())
