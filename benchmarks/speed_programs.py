"""The programs and installations that the speed benchmark runs, in a temporary directory."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import hcgpy

ROOT = Path(__file__).resolve().parent.parent


class NotInstalledError(Exception):
    """A case requires a program or package that is not installed."""


@cache
def get_scratch_directory() -> Path:
    """Return a temporary directory that is removed when the benchmark exits."""
    directory = tempfile.TemporaryDirectory(prefix="hcgpy-speed-")
    atexit.register(directory.cleanup)
    return Path(directory.name)


@cache
def find_rscript(package: str) -> str:
    """Return an Rscript that has `package`: the one `make env` installs, else the one on PATH."""
    for program in filter(None, map(shutil.which, [str(ROOT / ".env/bin/Rscript"), "Rscript"])):
        if run_r_code(program, f"cat(system.file(package = '{package}'))"):
            return program
    raise NotInstalledError(f"R with {package}, which `make env` installs")


def run_r_code(program: str, code: str) -> str:
    """Run R `code` with the Rscript `program`, and return its standard output."""
    return subprocess.run([program, "-e", code], capture_output=True, text=True, check=True).stdout


def get_r_versions() -> dict[str, str]:
    """Return the versions of R and of the timed R packages that are installed."""
    versions = {}
    for package in ("base", "reticulate", "ggplot2", "lavaan", "mediation"):
        try:
            version = run_r_code(find_rscript(package), f"cat(format(packageVersion('{package}')))")
        except NotInstalledError:
            continue
        versions["R" if package == "base" else package] = version
    return versions


@cache
def install_r_package() -> Path:
    """Install this checkout's hcgr in a temporary R library, and return the library's path."""
    library = get_scratch_directory() / "library"
    library.mkdir(exist_ok=True)
    r = Path(find_rscript("reticulate")).with_name("R")
    command = [r, "CMD", "INSTALL", "--no-docs", f"--library={library}", ROOT / "r-wrapper"]
    subprocess.run(command, capture_output=True, text=True, check=True)
    return library


def make_empty_cache_environment() -> dict[str, str]:
    """Return environment variables that point numba at an empty cache directory."""
    return {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=get_scratch_directory())}


@cache
def make_read_only_environment() -> dict[str, str]:
    """Return environment variables for a copy of hcgpy that has no writable cache directory.

    Permissions do not restrict root, so a regular file blocks each cache directory's path.
    """
    site = get_scratch_directory() / "read-only"
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(hcgpy.__file__).parent, site / "hcgpy", ignore=ignore)
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    blocking_file = str(package / "__pycache__")
    cache_variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocking_file)
    return {"PYTHONPATH": str(site), **cache_variables}
