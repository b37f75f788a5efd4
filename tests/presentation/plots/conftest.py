"""Fits to draw, on a backend that needs no display."""

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

import hcgpy

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def _fit_scenario(name):
    truth = hcgpy.scenario(name)
    rows = truth.simulate(1000, seed=1)
    return hcgpy.fit(rows, **truth.roles, noise="equal", n_boot=40, seed=1, progress=False)


@pytest.fixture(scope="session")
def s3_plot_fit():
    return _fit_scenario("S3")


@pytest.fixture(scope="session")
def s4_plot_fit():
    return _fit_scenario("S4")


@pytest.fixture(scope="session")
def fit_nhefs(nhefs):
    """Fits NHEFS, with added categorical, binary and ordinal columns. `names` renames its columns."""
    rows = nhefs.assign(
        arm=nhefs["smokeintensity"].map(lambda n: "a" if n <= 10 else "b" if n <= 20 else "c"),
        high=nhefs["dbp"] > 80,
        grade=pd.cut(nhefs["sbp"], [0, 120, 140, 999], labels=["normal", "raised", "high"]),
        band=pd.cut(nhefs["dbp"], [0, 72, 82, 999], labels=["x", "y", "z"]).astype(object),
        died=nhefs["death"] == 1,
    )
    defaults = {
        "treatment": "qsmk",
        "outcome": "sbp",
        "mediators": ["wt82_71", "dbp"],
        "moderators": ["age", "sex"],
        "n_boot": 40,
        "seed": 1,
        "progress": False,
    }
    return lambda names=None, **changes: hcgpy.fit(
        rows.rename(columns=names or {}), **defaults | changes
    )
