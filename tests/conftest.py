"""Data and fits that many tests share."""

import sys
import warnings

import pytest
from hypothesis import settings
from oracles import NHEFS_ROLES

import hcgpy

pytest_plugins = ["example_data", "cli_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def nhefs():
    """The complete cases of NHEFS."""
    return hcgpy.datasets.nhefs().dropna().reset_index(drop=True)


@pytest.fixture(scope="session")
def nhefs_fit():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hcgpy.HcgWarning)
        return hcgpy.fit(hcgpy.datasets.nhefs(), **NHEFS_ROLES, seed=1)
