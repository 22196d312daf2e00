"""The plugin that brings the built-in operators and their lowerings."""

from collections.abc import Iterable
from typing import Any

from opsx.core.implementation import Implementation
from opsx.core.op import Op
from opsx.core.operators import OPERATORS
from opsx.runtime.discovery import implementations_in
from opsx.runtime.hookspecs import hookimpl

OPSX_API_VERSION = 1


@hookimpl
def opsx_ops() -> Iterable[Op[..., Any]]:
    return [op for op in OPERATORS.values() if isinstance(op, Op)]


@hookimpl
def opsx_implementations() -> Iterable[Implementation]:
    return implementations_in("opsx.kernels.lowerings")
