"""A small study, and fixtures that run the command line in this process."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from example_data import SAMPLE_DIRECTORY
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy.cli import main


@pytest.fixture
def study():
    rng, n = np.random.default_rng(7), 120
    drug, age = rng.integers(0, 2, n), rng.integers(20, 80, n)
    m1 = drug * age / 40 + rng.normal(size=n)
    m2 = m1 + rng.normal(size=n)
    columns = {"arm": np.where(drug, "drug", "care"), "age": age, "m1": m1, "m2": m2}
    site = rng.choice(["Oslo", "Zürich", "St Ives, UK"], n)
    return pd.DataFrame(columns | {"y": m2 + rng.normal(size=n), "site": site}).round(3)


@pytest.fixture
def roles():
    return {
        "treatment": "arm",
        "outcome": "y",
        "mediators": ["m1", "m2"],
        "moderators": ["age"],
        "covariates": ["site"],
        "seed": 1,
        "n_boot": 40,
    }


@pytest.fixture
def make_argv(roles):
    """Build a command line from the study's roles with `overrides`, followed by `extra`."""

    def build_argv(path, *extra, **overrides):
        argv = ["fit", path]
        for name, value in (roles | overrides).items():
            values = value if isinstance(value, list) else [value]
            argv += [f"--{name.replace('_', '-')}", *values] if values else []
        return [str(token) for token in (*argv, *extra)]

    return build_argv


@pytest.fixture
def run_cli(tmp_path, capsys, make_argv):
    """Run the command on a path, or on a data frame, text or bytes written to a file."""

    def run_command(data, *extra, **overrides):
        data = data.to_csv(index=False) if isinstance(data, pd.DataFrame) else data
        path = data.encode() if isinstance(data, str) else data
        if isinstance(path, bytes):
            (tmp_path / "study.csv").write_bytes(path)
            path = tmp_path / "study.csv"
        status = main(make_argv(path, *extra, **overrides))
        out, err = capsys.readouterr()
        errors = [line for line in err.splitlines() if line.startswith("hcgpy: error: ")]
        assert len(errors) == bool(status) and "Traceback" not in err
        return SimpleNamespace(status=status, out=out, err=err, error="".join(errors))

    return run_command


@pytest.fixture
def run_on_sample(run_cli, tmp_path):
    """Run the command with the roles of `fit_sample` on a sample's name, a path or text."""

    def run_command(source, *extra):
        is_name = isinstance(source, str) and "\n" not in source
        roles = {"treatment": "A", "outcome": "Y", "mediators": "M"}
        options = {"moderators": [], "covariates": [], "form": "linear", "n_boot": 0}
        data = SAMPLE_DIRECTORY / f"{source}.csv" if is_name else source
        completed = run_cli(data, *extra, **roles, **options, save=tmp_path / "fit.hcg")
        completed.fit = None if completed.status else hcgpy.load(tmp_path / "fit.hcg")
        return completed

    return run_command


@pytest.fixture
def fit_file(run_cli, tmp_path):
    """Run the command on a file, and load the fit that it saves."""

    def run_and_load(path, *extra, **overrides):
        options = {"save": tmp_path / "fit.hcg", "n_boot": 0} | overrides
        assert not run_cli(path, *extra, **options).error
        return hcgpy.load(tmp_path / "fit.hcg")

    return run_and_load


@pytest.fixture
def assert_same_fit(roles):
    """Assert that a fit has the effects and edges of `hcgpy.fit` on `data`."""

    def compare_fits(fit, data, **overrides):
        expected = hcgpy.fit(data, **roles | {"n_boot": 0} | overrides)
        assert_frame_equal(fit.effects(), expected.effects(), rtol=1e-9)
        assert_frame_equal(fit.edges(), expected.edges(), rtol=1e-9)

    return compare_fits


@pytest.fixture
def format_summary(roles):
    """The text that the command should print for `data`."""
    return lambda data, **overrides: f"{hcgpy.fit(data, **roles | overrides)!r}\n"
