"""A family defined and registered outside the package works like a built-in one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal
from statsmodels.genmod import families

import hcgpy
from hcgpy.families import Family
from hcgpy.families.registry import FAMILIES, register_family
from hcgpy.regression.likelihood import Likelihood


class ExponentialLikelihood(Likelihood):
    def __init__(self, values):
        self.values = values

    def compute_row_derivatives(self, predictor, rows):
        ratio = self.values[rows] * np.exp(-predictor)
        return -predictor - ratio, ratio - 1, ratio


@dataclass(frozen=True)
class Exponential(Family):
    name = "exponential"

    @property
    def coefficient_scale(self):
        return "log"

    def describe_model(self, levels):
        return "exponential model"

    def build_likelihood(self, response):
        return ExponentialLikelihood(response.values)

    def get_latent_sd(self, auxiliary):
        return np.pi / np.sqrt(6)

    def build_inverse_link(self, auxiliary, measure):
        return lambda predictor: np.exp(predictor[:, 0])

    def compute_sd(self, mean, auxiliary):
        return mean

    def draw_values(self, predictor, auxiliary, uniform):
        return -np.log1p(-uniform) * np.exp(predictor[0, 0])


@pytest.fixture
def registered():
    register_family(Exponential)
    yield
    FAMILIES.pop("exponential", None)


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    a, c = rng.integers(2, size=400), rng.normal(size=400)
    m = rng.exponential(np.exp(0.5 * a + 0.2 * c))
    return pd.DataFrame({"a": a, "c": c, "m": m, "y": rng.exponential(np.exp(0.3 * a + 0.2 * m))})


def fit_exponential(data, **arguments):
    chosen = {"m": "exponential", "y": "exponential"}
    return hcgpy.fit(data, "a", "y", "m", "c", families=chosen, n_boot=99, seed=1, **arguments)


def test_registered_family_gives_the_effects_of_statsmodels(registered, data):
    family = families.Gamma(families.links.Log())
    mediator = smf.glm("m ~ a * c", data, family=family).fit(tol=1e-12)
    outcome = smf.glm("y ~ a * c + m", data, family=family).fit(tol=1e-12)

    def compute_mean(treatment, mediator_treatment):
        m = mediator.predict(data.assign(a=mediator_treatment)) * data.m / mediator.fittedvalues
        return outcome.predict(data.assign(a=treatment, m=m)).mean()

    expected = [compute_mean(*pair) - compute_mean(0, 0) for pair in ((1, 1), (1, 0), (0, 1))]
    effects = fit_exponential(data, form="linear").effects(effect=["HTE", "HDE", "HIE"])
    np.testing.assert_allclose(effects["estimate"], expected, rtol=1e-5)


def test_registered_family_prints_saves_and_loads(registered, data, tmp_path):
    fit = fit_exponential(data)
    fit.save(tmp_path / "fit.hcg")
    assert "exponential model" in repr(fit)
    assert_frame_equal(hcgpy.load(tmp_path / "fit.hcg").effects(), fit.effects())


def test_loading_names_an_unregistered_family(registered, data, tmp_path):
    fit_exponential(data).save(tmp_path / "fit.hcg")
    del FAMILIES["exponential"]
    with pytest.raises(hcgpy.InputError, match="'exponential', which is not registered"):
        hcgpy.load(tmp_path / "fit.hcg")
