"""Turning errors, warnings and log records into lines on stderr, and into exit codes."""

import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import typer

import opsx
from opsx.cli.output import print_json, print_remark


class Exit(IntEnum):
    DIVERGES = 1
    MISTAKE = 2
    UNSUPPORTED = 3
    DEVICE_FAILED = 4
    BUG = 5


_CODES = (
    (opsx.UnsupportedError, Exit.UNSUPPORTED),
    (opsx.DeviceError, Exit.DEVICE_FAILED),
    (MemoryError, Exit.DEVICE_FAILED),
    (opsx.Error, Exit.MISTAKE),
)


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_remark(record.levelname.lower(), record.getMessage())


@contextmanager
def reported(as_json: bool, verbosity: int = 0) -> Iterator[None]:
    """End the command with one message and its exit code if the work inside fails."""
    log, handler = logging.getLogger("opsx"), _Remarks()
    level = log.level
    log.addHandler(handler)
    log.setLevel(max(logging.WARNING - 10 * verbosity, logging.DEBUG))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_remark("warning", message)
            yield
    except (typer.Exit, BrokenPipeError):
        raise
    except Exception as error:
        code = next((code for kind, code in _CODES if isinstance(error, kind)), Exit.BUG)
        if code is Exit.BUG or verbosity > 1:
            print_remark("bug" if code is Exit.BUG else "debug", traceback.format_exc())
        message = str(error) or type(error).__name__
        print_remark("error", message)
        if as_json:
            print_json({"error": message, "exit_code": code})
        raise typer.Exit(code) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
