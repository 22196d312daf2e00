"""The `ref` backend: plain NumPy, in float64 or exact integers.

It judges the kernels, so it shares no arithmetic with them. Each module beside this one holds
the references of a family of operators.
"""

from collections.abc import Iterable

from opsx.backends.ref.device import ReferenceDevice
from opsx.plugin import Device, Implementation, hookimpl, implementations_in

OPSX_API_VERSION = 1


@hookimpl
def opsx_devices() -> Iterable[Device]:
    return [ReferenceDevice()]


@hookimpl
def opsx_implementations() -> Iterable[Implementation]:
    return implementations_in(__name__)
