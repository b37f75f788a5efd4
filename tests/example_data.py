"""A simulated trial and the CSV files of tests/samples, with functions that fit them quickly."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hcgpy

SAMPLE_DIRECTORY = Path(__file__).with_name("samples")
CLEAN_HIE = pytest.approx(0.3844, abs=5e-5)  # of clean.csv, from which most samples are derived


@pytest.fixture
def trial():
    """400 rows in which m1 affects m2, and age modifies the treatment's effect on m1 and on y."""
    rng, n = np.random.default_rng(11), 400
    age, z, a = rng.uniform(20, 80, n), rng.normal(size=n), rng.integers(0, 2, n)
    m1 = 1.5 * a + 0.03 * a * (age - 50) + 0.5 * z + rng.normal(size=n)
    m2 = 0.8 * m1 + 0.03 * age + rng.normal(size=n)
    m3 = -a + rng.normal(size=n)
    y = 0.7 * a + 0.04 * a * (age - 50) + 0.6 * m2 - 0.4 * m3 + z + rng.normal(size=n)
    site = rng.choice(["east", "north", "west"], n)
    return pd.DataFrame(
        {"a": a, "age": age, "z": z, "m1": m1, "m2": m2, "m3": m3, "y": y, "site": site}
    )


@pytest.fixture
def menopause_trial():
    """The effect is age / 10 − 2 · menopause, and menopause depends strongly on age."""
    rng, n = np.random.default_rng(1), 6000
    age, a = rng.uniform(25, 85, n), rng.integers(2, size=n)
    meno = 1 * (age + 3 * rng.normal(size=n) > 50)
    m = a * (age / 10 - 2 * meno) + rng.normal(size=n)
    site = rng.choice(["north", "south"], n)
    return pd.DataFrame(
        {"age": age, "meno": meno, "site": site, "A": a, "M": m, "Y": m + rng.normal(size=n)}
    )


@pytest.fixture
def clean_sample():
    return read_sample("clean")


@pytest.fixture
def forbid_fitting(monkeypatch):
    """A function after whose call any fit fails the test."""
    return lambda: monkeypatch.setattr(
        "hcgpy.api.run_study", lambda *_: pytest.fail("A fit began.")
    )


@pytest.fixture
def no_fitting(forbid_fitting):
    forbid_fitting()


def fit_trial(data, **overrides):
    """`hcgpy.fit` with the trial's roles, and no resamples unless `overrides` request them."""
    roles = {"treatment": "a", "outcome": "y", "mediators": ["m1", "m2", "m3"]}
    options = {"moderators": ["age"], "covariates": ["z"], "n_boot": 0, "seed": 1}
    return hcgpy.fit(data, **roles | options | overrides)


def read_sample(name):
    return pd.read_csv(SAMPLE_DIRECTORY / f"{name}.csv")


def fit_sample(data, **overrides):
    roles = {"treatment": "A", "outcome": "Y", "mediators": "M", "form": "linear", "n_boot": 0}
    return hcgpy.fit(data, **roles | overrides)


def get_hie(fit):
    return fit.effects(effect="HIE")["estimate"].item()


def get_estimates(fit):
    return fit.effects()["estimate"].to_numpy()


def get_effects(fit, at=None):
    """The estimates and their bounds over orders, indexed by effect and mediator."""
    table = fit.effects(at).fillna({"mediator": ""}).set_index(["effect", "mediator"])
    return table[["estimate", "bound_low", "bound_high"]]


def to_csv(data, **dialect):
    return data.to_csv(**{"index": False, "lineterminator": "\n"} | dialect)
