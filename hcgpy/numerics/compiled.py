"""Decorators that compile functions with numba.

Compiled functions allocate nothing: their callers pass work arrays. That lets numba drop its
reference counting, which would cost more than the arithmetic on small graphs.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from hcgpy.version import __version__

_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    # No reference counting, which makes the fits of S3 and S4 four to six times as fast. The option
    # is private, so pyproject.toml and the R package put an upper bound on numba.
    "_nrt": False,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # numba checks only the kernel's own file for changes, but names its cache files by `__qualname__`.
    function.__qualname__ += f"_{_hash_sources()}"
    try:
        return cast(Function, numba.njit(cache=True, **_NUMBA_OPTIONS)(function))
    except RuntimeError:  # Neither the package nor the user's cache directory is writable.
        return cast(Function, numba.njit(**_NUMBA_OPTIONS)(function))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(**_NUMBA_OPTIONS)(function))


@functools.cache
def _hash_sources() -> str:
    """Return a digest of the version, the modules with compiled code, and those they import from.

    The latter are included because their constants and named tuple fields are compiled in. Imports
    are recognized only in the form `from hcgpy.<module> import`.
    """
    package = Path(__file__).parents[1]
    sources = {
        ".".join(path.relative_to(package).with_suffix("").parts): path.read_bytes()
        for path in package.rglob("[!.]*.py")
    }
    compiled = [name for name, text in sources.items() if b"numerics.compiled" in text]
    imported = [
        module.decode()
        for name in compiled
        for module in re.findall(rb"from hcgpy\.([\w.]+) import", sources[name])
    ]
    digest = hashlib.sha256(__version__.encode())
    for name in sorted(sources.keys() & {*compiled, *imported}):
        digest.update(sources[name])
    return digest.hexdigest()[:12]


@functools.cache
def _print_compile_notice() -> None:
    print("hcgpy: compiling for this machine, which takes a few seconds once.", file=sys.stderr)


class _CompileListener(event.Listener):
    """Prints a notice at the first compilation. numba sends the event only on a cache miss."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("hcgpy."):
            _print_compile_notice()

    def on_end(self, compilation: Any) -> None:
        """numba requires the method; the end needs no notice."""


event.register("numba:compile", _CompileListener())
