"""Compiled code comes from numba's cache only while its sources are unchanged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hcgpy

pytestmark = pytest.mark.slow

NOTICE = "hcgpy: compiling"
SOURCES = {
    "unrelated.py": "VALUE = 1\n",
    "constant.py": "TENS = 10\n",
    "callee.py": (
        "from hcgpy.numerics.compiled import kernel\n"
        "from hcgpy.numerics.constant import TENS\n"
        "@kernel\n"
        "def callee(): return TENS + 1\n"
    ),
    "caller.py": (
        "from hcgpy.numerics.callee import callee\n"
        "from hcgpy.numerics.compiled import kernel\n"
        "@kernel\n"
        "def caller(): return callee()\n"
    ),
}


@pytest.fixture
def numerics(tmp_path):
    """The `numerics` directory of a copy of the package, with a kernel that calls into another file."""
    package, copy = Path(hcgpy.__file__).parent, tmp_path / "hcgpy"
    shutil.copytree(package, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").write_text("")
    for name, text in SOURCES.items():
        (copy / "numerics" / name).write_text(text)
    return copy / "numerics"


def run_kernel(numerics, **environment):
    """Return the kernel's result in a new process, and whether that process compiled it."""
    process = subprocess.run(
        [sys.executable, "-B", "-c", "from hcgpy.numerics.caller import caller; print(caller())"],
        cwd=numerics.parents[1],
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return int(process.stdout), NOTICE in process.stderr


def replace_in_file(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_kernel_recompiles_when_a_callee_or_constant_changes(numerics):
    assert run_kernel(numerics) == (11, True)
    replace_in_file(numerics / "callee.py", "+ 1", "+ 2")
    assert run_kernel(numerics) == (12, True)
    replace_in_file(numerics / "constant.py", "10", "20")
    assert run_kernel(numerics) == (22, True)


def test_kernel_cache_survives_an_unrelated_edit(numerics):
    assert run_kernel(numerics) == (11, True)
    replace_in_file(numerics / "unrelated.py", "1", "2")
    assert run_kernel(numerics) == (11, False)


def test_kernel_ignores_a_cache_without_the_source_digest(numerics):
    """Version 0.1.0 left such files, and pip does not remove them."""
    current = (numerics / "compiled.py").read_bytes()
    (numerics / "compiled.py").write_text("import numba\nkernel = numba.njit(cache=True)\n")
    assert run_kernel(numerics)[0] == 11 and list(numerics.glob("__pycache__/caller.caller-*.nbi"))
    (numerics / "compiled.py").write_bytes(current)
    replace_in_file(numerics / "callee.py", "+ 1", "+ 2")
    assert run_kernel(numerics) == (12, True)


def test_kernel_compiles_without_a_writable_cache_directory(numerics):
    # Permissions do not stop root, so a regular file blocks each cache directory.
    (numerics / "__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(numerics / "__pycache__"))
    assert run_kernel(numerics, **homes) == (11, True)
    assert not list(numerics.parents[1].rglob("*.nbi"))
