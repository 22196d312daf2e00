"""The exceptions and warnings that opsx raises."""


class Error(Exception):
    """The base of every exception that opsx raises."""


class ArgumentError(Error, ValueError):
    """An argument has a wrong shape or value."""


class DTypeError(ArgumentError, TypeError):
    """An argument has a wrong type or dtype."""


class AxisError(ArgumentError, IndexError):
    """An axis is out of range."""


class BoundsError(Error, IndexError):
    """An index is out of range."""


class TraceError(Error, TypeError):
    """Traced code needs the contents of a value, which exist only when it runs."""


class UnsupportedError(Error):
    """No permitted device can do the work. The message lists every reason."""


class ModelError(Error, ValueError):
    """A model file is damaged, or is no model."""


class DeviceError(Error, RuntimeError):
    """A driver failed."""


class OutOfMemoryError(DeviceError, MemoryError):
    """A device has no room for a buffer."""


class FallbackWarning(UserWarning):
    """An operator runs on another device than the one that was asked for."""


def blame(error: Error, name: str) -> None:
    """Start the message of `error` with `name`, unless it does already."""
    if not str(error).startswith(f"{name}: "):
        error.args = (f"{name}: {error}",)
