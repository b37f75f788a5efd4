"""Atomic file writes: the target is replaced completely or not at all."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

# The staging directory is private, except on Windows, where a file that is moved out of it would
# keep its permissions.
_STAGING_MODE = 0o777 if os.name == "nt" else 0o700
_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging path, which replaces the file `path` if the block raises no exception.

    If `path` is a directory, the staging path is an empty directory, whose files are then moved into
    `path` in sorted order. A replaced file keeps its permissions, and a new one follows the umask.
    """
    is_directory = path.is_dir()
    directory = path if is_directory else path.parent
    staging_directory = directory / f".hcgpy-{secrets.token_hex(8)}"
    with _remove_on_exit(staging_directory):
        staging_directory.mkdir(_STAGING_MODE)
        yield staging_directory if is_directory else staging_directory / path.name
        staged_paths = sorted(staging_directory.iterdir())
        for staged in staged_paths:
            with staged.open("rb+") as file:
                os.fsync(file.fileno())
        for staged in staged_paths:
            copy_permissions(directory / staged.name, staged)
            staged.replace(directory / staged.name)


def copy_permissions(source: Path, target: Path) -> None:
    """Copy the permission bits of `source` to `target`, if both exist."""
    # A file system without permissions reports one mode for every file, and may reject chmod.
    with suppress(FileNotFoundError):
        if source.stat().st_mode != target.stat().st_mode:
            shutil.copymode(source, target)


@contextmanager
def _remove_on_exit(directory: Path) -> Iterator[None]:
    """Remove `directory` after the block, or before a signal terminates the process within it."""

    def handle_signal(signal_number: int, _: FrameType | None) -> None:
        shutil.rmtree(directory, ignore_errors=True)
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
        raise SystemExit(128 + signal_number)  # PID 1 of a container survives the signal.

    # Only the main thread may install a handler. The application's own handlers are not replaced.
    handled_signals = []
    if threading.current_thread() is threading.main_thread():
        handled_signals = [n for n in _TERMINATION_SIGNALS if signal.getsignal(n) == signal.SIG_DFL]
    try:
        for signal_number in handled_signals:
            signal.signal(signal_number, handle_signal)
        yield
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        for signal_number in handled_signals:
            signal.signal(signal_number, signal.SIG_DFL)
