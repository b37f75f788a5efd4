"""Robust score tests against auxiliary regressions in statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from hcgpy.families.binary import Bernoulli
from hcgpy.regression.design_matrix import append_intercept
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.sandwich import Clusters, compute_score_covariance
from hcgpy.regression.score_test import ScoreTest, compute_marginal_statistics

ROW_COUNT = 300
RNG = np.random.default_rng(1)
DESIGN = append_intercept(RNG.normal(size=(ROW_COUNT, 2)))
TESTED = RNG.normal(size=(3, 2, ROW_COUNT)) + DESIGN[:, 0]
RESPONSES = DESIGN[:, 0] + 0.1 * TESTED[0, 0] + RNG.normal(size=(2, ROW_COUNT))
WEIGHTS = RNG.uniform(0.5, 1.5, ROW_COUNT)
LABELS = {"rows": np.arange(ROW_COUNT)[::-1], "clusters": 7 * RNG.integers(0, 40, ROW_COUNT)}


def sum_by_label(values, labels):
    return (np.unique(labels)[:, None] == labels) @ values


def compute_auxiliary_p_value(columns, residuals, working_weights, labels):
    """Wooldridge's (1990) form: the explained sum of squares of ones on the scores."""
    residualized = [sm.WLS(column, DESIGN, working_weights).fit().resid for column in columns]
    scores = sum_by_label((residualized * residuals).T, labels)
    statistic = len(scores) - sm.OLS(np.ones(len(scores)), scores).fit().ssr
    return stats.chi2.sf(statistic, len(columns))


@pytest.mark.parametrize("unit", LABELS)
def test_score_test_of_linear_models_matches_auxiliary_regression(unit):
    test = ScoreTest.from_least_squares(DESIGN, RESPONSES, WEIGHTS, Clusters(LABELS[unit]))
    p_values, df = test.test_columns(TESTED)
    residuals = [WEIGHTS * sm.WLS(response, DESIGN, WEIGHTS).fit().resid for response in RESPONSES]
    expected = [
        [compute_auxiliary_p_value(columns, each, WEIGHTS, LABELS[unit]) for each in residuals]
        for columns in TESTED
    ]
    assert p_values == pytest.approx(np.array(expected))
    assert df.tolist() == [2, 2, 2]


@pytest.mark.parametrize("unit", LABELS)
def test_score_test_of_a_logit_model_matches_auxiliary_regression(unit):
    response, labels = 1.0 * (RESPONSES[0] > 0), LABELS[unit]
    equation = fit_equation(Bernoulli(response[None], "logit"), DESIGN, WEIGHTS, Clusters(labels))
    (test,) = equation.build_score_tests()
    mean = sm.GLM(response, DESIGN, sm.families.Binomial(), freq_weights=WEIGHTS).fit().mu
    residuals, working_weights = WEIGHTS * (response - mean), WEIGHTS * mean * (1 - mean)
    expected = [compute_auxiliary_p_value(c, residuals, working_weights, labels) for c in TESTED]
    assert test.test_columns(TESTED)[0][:, 0] == pytest.approx(expected)


def test_score_test_discounts_redundant_columns():
    test = ScoreTest.from_least_squares(DESIGN, RESPONSES, WEIGHTS)
    column = TESTED[0, 0]
    p_values, df = test.test_columns(np.array([[column, 2 * column - DESIGN[:, 1]], DESIGN.T[:2]]))
    assert df.tolist() == [1, 0]
    assert p_values[0] == pytest.approx(test.test_columns(column[None, None])[0][0])
    assert (p_values[1] == 1).all()


def test_score_test_keeps_its_level_under_clustered_heteroscedastic_errors():
    rng, labels = np.random.default_rng(100_000), np.arange(1000) // 5
    column = rng.normal(size=200)[labels]
    responses = (0.5 + np.abs(column)) * rng.normal(size=(2000, 200))[:, labels]
    test = ScoreTest.from_least_squares(
        np.ones((1000, 1)), responses, np.ones(1000), Clusters(labels)
    )
    assert 0.035 < np.mean(test.test_columns(column[None, None])[0] < 0.05) < 0.065


@pytest.mark.parametrize("unit", LABELS)
@pytest.mark.parametrize("model_count", [1, 10])
def test_score_covariance_sums_outer_products_of_cluster_totals(unit, model_count):
    residuals = np.random.default_rng(2).normal(size=(model_count, ROW_COUNT))
    totals = np.array([[sum_by_label((c * r).T, LABELS[unit]) for r in residuals] for c in TESTED])
    clusters = Clusters(LABELS[unit])
    assert compute_score_covariance(TESTED, residuals, clusters) == pytest.approx(
        totals.mT @ totals
    )
    first = totals[0, 0]
    expected = first.sum(axis=0) ** 2 / np.square(first).sum(axis=0)
    assert compute_marginal_statistics(TESTED[0], residuals[0], clusters) == pytest.approx(expected)
