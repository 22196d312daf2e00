"""The table of cases. Each module here has a `cases(scale)`, and is found by itself."""

import importlib
import pkgutil

from benchmarks.case import Case, Scale


def all_cases(scale: Scale) -> list[Case]:
    names = (module.name for module in pkgutil.iter_modules(__path__, f"{__name__}."))
    return [case for name in names for case in importlib.import_module(name).cases(scale)]
