"""The packages that only some files need."""

import importlib
import shlex
import sys

from opsx.core.errors import UnsupportedError


def require(package: str, purpose: str) -> None:
    """Import the package of the extra that has its name, or say how to install it."""
    try:
        importlib.import_module(package)
    except ImportError as error:
        # Not `opsx[extra]`, which an index would take for the name of one of its own packages.
        raise UnsupportedError(
            f"{purpose} needs the {package} package ({error}). "
            f"Install it with: {shlex.quote(sys.executable)} -m pip install {package}"
        ) from error
