"""The directory that `--out` names. It holds one run's results; its other files are never changed.

A manifest of checksums distinguishes a previous run's files, which are replaced, from the user's.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hcgpy.atomic_write import copy_permissions, write_atomically
from hcgpy.cli.export import RESULT_FILE_PATTERN
from hcgpy.errors import InputError, format_values, warn
from hcgpy.presentation.report.page import check_report_path

MANIFEST_NAME = ".hcgpy-results.json"  # It sorts first, so it is moved before the files it lists.


@contextmanager
def stage_output_directory(directory: Path, input_path: Path) -> Iterator[Path]:
    """Validate `directory`, and yield a staging directory whose files move there on success."""
    directory = directory.expanduser()
    if directory.exists() and not directory.is_dir():
        raise InputError(f"--out {str(directory)!r} is a file. Pass a directory.")
    created = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        _find_previous_results(directory, input_path)
        with ExitStack() as stack:
            try:
                staging_directory = stack.enter_context(write_atomically(directory))
            except OSError as error:
                message = f"--out {str(directory)!r} is not writable: {error.strerror}."
                raise InputError(message) from error
            yield staging_directory
            _write_manifest(staging_directory)
            # Old results are deleted first, so that an interruption cannot mix them with new ones.
            for path in _find_previous_results(directory, input_path):
                copy_permissions(path, staging_directory / path.name)
                path.unlink()
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def check_save_path(path: Path) -> None:
    """Raise before fitting if `--save` would fail, or would overwrite anything but a saved result."""
    path = path.expanduser()
    if not path.parent.is_dir():
        raise InputError(f"--save {str(path)!r} is in a directory that does not exist.")
    if path.exists() and not _is_saved_result(path):
        raise InputError(
            f"--save {str(path)!r} exists, and is not a saved fit or screen.",
            "Choose another path.",
        )


def check_report_option(path: Path, save_path: Path | None, directory: Path | None) -> None:
    """Raise before fitting if `--report` would fail, or would collide with another output."""
    target = check_report_path(path)
    is_in_directory = directory and directory.expanduser().resolve() == target.parent
    is_result = is_in_directory and RESULT_FILE_PATTERN.fullmatch(path.name)
    if is_result or (save_path and save_path.expanduser().resolve() == target):
        option = "--out" if is_result else "--save"
        raise InputError(
            f"--report {str(path)!r} is a file that {option} writes.", "Choose another path."
        )


def warn_if_contains_data(directory: Path, data_paths: list[Path | None]) -> None:
    """Warn if `directory`, which may be shared, contains a saved fit or one of `data_paths`."""
    directory = directory.expanduser().resolve()
    paths = {p.expanduser().resolve() for p in data_paths if p} | set(directory.glob("*.hcg"))
    if names := sorted(path.name for path in paths if path.is_relative_to(directory)):
        warn(
            f"The output directory also holds rows of data, in {format_values(names)}. "
            "Check before sharing it."
        )


def _is_saved_result(path: Path) -> bool:
    return path.is_file() and zipfile.is_zipfile(path) and zipfile.Path(path, "header.npy").exists()


def _find_previous_results(directory: Path, input_path: Path) -> list[Path]:
    """The files of the previous run. Raises if any other file has the name of a result."""
    try:
        manifest = dict(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        manifest = {}
    paths = sorted(path for path in directory.iterdir() if RESULT_FILE_PATTERN.fullmatch(path.name))
    if any(path.resolve() == input_path.resolve() for path in paths):
        raise InputError(
            f"The results would replace the input {str(input_path)!r}. Choose another --out."
        )
    unrecognized = [
        path.name
        for path in paths
        if path.is_symlink() or not path.is_file() or manifest.get(path.name) != _hash_file(path)
    ]
    if unrecognized:
        raise InputError(
            f"--out {str(directory)!r} holds {format_values(unrecognized)}, which hcgpy did not write or "
            "which has been modified. Move it, or choose another directory."
        )
    return paths


def _write_manifest(directory: Path) -> None:
    manifest = {path.name: _hash_file(path) for path in sorted(directory.iterdir())}
    (directory / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
