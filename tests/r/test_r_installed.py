"""The built tarball, installed into an empty library and run by Rscript from another directory."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest

FIT = """
library(hcgr)
fit <- hcg(
  hcg_nhefs(), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"),
  c("race", "education", "smokeintensity", "smokeyrs", "wt71"), seed = 1, form = "linear"
)
"""
QUERY = """
table <- hcg_effects(fit, data.frame(age = c(30, 60), sex = 0:1), interval = "bca")
write.csv(table, row.names = FALSE)
"""


@pytest.fixture(scope="module")
def library(r_package, tmp_path_factory):
    directory = tmp_path_factory.mktemp("hcgr")
    (directory / "library").mkdir()
    subprocess.run(["R", "CMD", "build", r_package], cwd=directory, check=True)
    (tarball,) = directory.glob("hcgr_*.tar.gz")
    subprocess.run(["R", "CMD", "INSTALL", "-l", "library", tarball], cwd=directory, check=True)
    return directory / "library"


@pytest.fixture
def rscript(library, tmp_path):
    def run_script(code, **variables):
        # The R that rpy2 embeds marks the environment as its own.
        inherited = {k: v for k, v in os.environ.items() if not k.endswith("_SESSION_INITIALIZED")}
        overrides = {"R_LIBS": str(library), "RETICULATE_PYTHON": sys.executable}
        (tmp_path / "script.R").write_text(code)
        # This returns once the pipes close, so a worker that outlived R would time it out.
        result = subprocess.run(
            ["Rscript", "--vanilla", "script.R"],
            cwd=tmp_path,
            env=inherited | overrides | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        return result

    return run_script


def test_tarball_contains_core_and_no_cache(library):
    with tarfile.open(next(library.parent.glob("*.tar.gz"))) as tarball:
        assert tarball.getmember("hcgr/inst/python/hcgpy/api.py").isfile()
        assert not [name for name in tarball.getnames() if "__pycache__" in name]


def test_fit_restores_from_rds_in_new_process(rscript):
    first = rscript(FIT + "saveRDS(fit, 'fit.rds')" + QUERY)
    table = pd.read_csv(io.StringIO(first.stdout))
    np.testing.assert_allclose(
        table.loc[table["mediator"].isna(), "estimate"],
        [0.074924, -1.720489, 1.795413, 3.598605, 2.049274, 1.549330],
        atol=1e-5,
    )
    assert "Dropped 96 of 1,629 rows" in first.stderr
    assert rscript("fit <- readRDS('fit.rds'); library(hcgr)" + QUERY).stdout == first.stdout


def test_python_starts_lazily_and_imports_bundled_core(rscript, library):
    result = rscript("""
        library(hcgr)
        required <- reticulate::py_require()$packages
        stopifnot(!reticulate::py_available(), "numpy" %in% sub(">=.*", "", required))
        stopifnot(hcg_check_setup()$ok)
    """)
    assert f"The core loads, from {library / 'hcgr' / 'python' / 'hcgpy'}" in result.stdout


def test_check_setup_reports_broken_dependency(rscript, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "numba.py").write_text("raise ImportError('built for another NumPy')")
    code = """
        setup <- hcgr::hcg_check_setup()
        stopifnot(!setup$ok, sum(!is.na(setup$packages$error)) == 1)
        tryCatch(hcgr::hcg_nhefs(), hcg_setup_error = function(e) message(conditionMessage(e)))
    """
    result = rscript(code, PYTHONPATH=str(tmp_path / "broken"))
    for text in (result.stdout, result.stderr):
        assert "ImportError: built for another NumPy" in text
        assert "Traceback" not in text


def test_check_setup_reports_missing_interpreter(rscript, tmp_path):
    result = rscript(
        "stopifnot(!hcgr::hcg_check_setup()$ok)", RETICULATE_PYTHON=str(tmp_path / "no")
    )
    assert str(tmp_path / "no") in result.stdout
    assert "conda-forge libpython" in result.stdout


def test_check_setup_reports_outdated_python(rscript):
    result = rscript("""
        utils::assignInNamespace("min_python_version", "3.100", "hcgr")
        stopifnot(!hcgr::hcg_check_setup()$ok)
    """)
    assert f"Python 3.{sys.version_info.minor} is too old: hcgr needs 3.100" in result.stdout


@pytest.mark.parametrize("build", [False, True])
def test_install_without_core_link_fails_with_working_remedy(r_package, tmp_path, build):
    source = shutil.copytree(r_package, tmp_path / "r-wrapper", symlinks=True)
    link, library = source / "inst" / "python" / "hcgpy", tmp_path / "library"
    library.mkdir()

    def install_package():
        if build:
            subprocess.run(["R", "CMD", "build", source], cwd=tmp_path, check=True)
        package = next(tmp_path.glob("hcgr_*.tar.gz"), source)
        command = ["R", "CMD", "INSTALL", "-l", library, package]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    link.unlink()
    link.write_text("../../../hcgpy")  # as git checks out a link without symlink support
    failure = install_package()
    assert failure.returncode and not (library / "hcgr").exists()
    assert (
        "lacks its Python core" in failure.stdout and "copy the directory hcgpy" in failure.stdout
    )

    link.unlink()
    shutil.copytree(r_package.parent / "hcgpy", link)
    assert install_package().returncode == 0
    assert (library / "hcgr" / "python" / "hcgpy" / "api.py").is_file()
