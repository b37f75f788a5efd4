"""Write a state to an .npz archive, and read it back."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hcgpy.atomic_write import write_atomically
from hcgpy.errors import InputError
from hcgpy.serialization.state import State


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    """Write an .npz archive atomically, so that a failure leaves an existing file intact."""
    path = Path(path).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The directory {str(path.parent)!r} does not exist.")
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is a directory or a device. Give the name of a file.")
    try:
        with write_atomically(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **state)
    except OSError as error:  # Its message would name the temporary file.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def read_archive[T](path: str | os.PathLike[str], restore: Callable[[State], T]) -> T:
    """Verify an archive's checksums, and return the result of `restore` on its state."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if (damaged := archive.testzip()) is not None:
                    raise zipfile.BadZipFile(damaged)
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                return restore(dict(arrays))
        except InputError, MemoryError:
            raise
        except Exception as error:  # Damage can surface as almost any error of the zip reader.
            raise InputError(
                f"{str(path)!r} is damaged, or is not a saved hcgpy fit or screen.",
                "Copy it again, or rerun the analysis.",
            ) from error
