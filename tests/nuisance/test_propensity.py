"""The propensity model against statsmodels, and its use by the overlap diagnostic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax

import hcgpy
from hcgpy.nuisance.propensity import PropensityModel


def simulate_arms(strength, seed=1, row_count=1000, level_count=3):
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(row_count, 5))
    utilities = strength * covariates[:, :level_count] + rng.gumbel(size=(row_count, level_count))
    return covariates, utilities.argmax(axis=1)


def fit_model(covariates, levels):
    return PropensityModel(covariates, levels, np.ones(len(levels)), np.arange(len(levels)), 1)


def test_scores_are_the_multinomial_logit_shrunk_towards_the_marginal_rates():
    covariates, levels = simulate_arms(0.2)
    model = fit_model(covariates, levels)
    expected = sm.MNLogit(levels, sm.add_constant(covariates)).fit(disp=False).predict().T
    assert model.estimate_scores(shrink=False) == pytest.approx(expected)
    factor, rates = model.shrinkage_factor, np.bincount(levels)[:, None] / len(levels)
    assert 0 < factor < 1
    shrunk = softmax(factor * np.log(expected) + (1 - factor) * np.log(rates), axis=0)
    assert model.estimate_scores() == pytest.approx(shrunk)


def test_shrinkage_halves_the_squared_error_in_randomized_trials():
    models = [fit_model(*simulate_arms(0, seed)) for seed in range(20)]
    shrunk, unshrunk = (
        np.mean([(model.estimate_scores(shrink) - 1 / 3) ** 2 for model in models])
        for shrink in (True, False)
    )
    assert shrunk < unshrunk / 2


def test_shrinkage_is_slight_under_strong_confounding():
    assert min(fit_model(*simulate_arms(1, seed)).shrinkage_factor for seed in range(10)) >= 0.9


@pytest.mark.parametrize("seed", range(5))
def test_shrinkage_never_makes_a_score_more_extreme(seed):
    model = fit_model(*simulate_arms(0.5, seed, row_count=100))
    bound = np.minimum(model.estimate_scores(shrink=False), model.marginal_rates)
    assert (model.estimate_scores() >= bound - 1e-12).all()


def test_scores_are_truncated_under_separation():
    covariates = simulate_arms(0)[0]
    model = fit_model(covariates, 1 * (covariates[:, 0] > 0))
    assert (model.estimate_scores() / model.marginal_rates).min() == pytest.approx(0.04)


def test_scores_ignore_collinear_and_constant_covariates():
    covariates, levels = simulate_arms(0.5)
    redundant = np.column_stack([covariates, covariates.sum(axis=1), np.ones(len(levels))])
    expected = fit_model(covariates, levels).estimate_scores()
    assert fit_model(redundant, levels).estimate_scores() == pytest.approx(expected)


def test_scores_allow_a_level_that_a_training_fold_lacks():
    covariates, levels = simulate_arms(0.5, row_count=200, level_count=2)
    levels[0] = 2
    scores = fit_model(covariates, levels).estimate_scores()
    assert scores.sum(axis=0) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("level_count", [2, 3])
def test_overlap_diagnostic_reports_the_extreme_scores_of_this_model(level_count):
    covariates, levels = simulate_arms(1.5, level_count=level_count)
    names, noise = list("CDEFG"), np.random.default_rng(2).normal(size=(2, len(levels)))
    data = pd.DataFrame(covariates, columns=names).assign(
        A=np.array(["control", "low", "top"])[levels], M=noise[0], Y=noise[1]
    )
    fit = hcgpy.fit(data, "A", "Y", "M", covariates=names, form="linear", n_boot=0, seed=1)
    model = fit_model(covariates, levels)
    expected = (model.estimate_scores() < 0.1 * model.marginal_rates).any(axis=0).mean()
    finding = fit.diagnostics().set_index("check")["finding"]["poor overlap"]
    assert finding.startswith(f"For {expected:.0%} of rows")
