"""Writing the files that a command is asked for."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
import typer

import opsx

Force = Annotated[bool, typer.Option("--force", "-f", help="Overwrite the file if it exists.")]


def check_target(path: Path | None, force: bool) -> None:
    """Refuse a file before the work starts, rather than after it."""
    if path and not path.parent.is_dir():
        raise opsx.ArgumentError(f"there is no folder {str(path.parent)!r}.")
    if path and path.exists() and not force:
        raise opsx.ArgumentError(f"{str(path)!r} exists. Add --force to overwrite it.")


@contextmanager
def created(path: Path, force: bool) -> Iterator[IO[bytes]]:
    try:
        with path.open("wb" if force else "xb") as file:
            yield file
    except OSError as error:
        raise opsx.ArgumentError(f"cannot write {str(path)!r}: {error.strerror}.") from None


def write_archive(file: IO[bytes], arrays: Mapping[str, Any]) -> dict[str, str]:
    """Write a .npz file and return each array's key: its name, unless that is an unsafe path."""
    keys = {}
    # `np.savez` would take an array named "file" for its own parameter.
    with zipfile.ZipFile(file, "w") as archive:
        for at, (name, array) in enumerate(arrays.items()):
            key = name
            if not name.isprintable() or "\\" in name or {"", ".", ".."} & {*name.split("/")}:
                key = f"output_{at}"
                while key in arrays:
                    key += "_"
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
            keys[name] = key
    return keys
