"""`fit_equation` against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from hcgpy.families.binary import Bernoulli
from hcgpy.families.count import Poisson
from hcgpy.families.nominal import Multinomial
from hcgpy.families.ordinal import ProportionalOdds
from hcgpy.families.survival import Cox
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.likelihood import fit_equation_batch
from hcgpy.regression.normal import NormalLikelihood
from hcgpy.regression.sandwich import Clusters

ROW_COUNT = 400
RNG = np.random.default_rng(1)
DESIGN = np.column_stack([RNG.normal(size=(ROW_COUNT, 3)), np.ones(ROW_COUNT)])
PREDICTOR = DESIGN @ [0.7, -0.4, 0.0, 0.2]
LABELS = RNG.integers(0, 60, ROW_COUNT)
ONES, WEIGHTS = np.ones(ROW_COUNT), RNG.uniform(0.5, 1.5, ROW_COUNT)
CONTINUOUS = PREDICTOR + np.exp(DESIGN[:, 0] / 2) * RNG.normal(size=ROW_COUNT)
LEVELS = np.digitize(PREDICTOR + RNG.logistic(size=ROW_COUNT), [-1, 0.3, 1.5])
BINARY = 1.0 * (LEVELS > 1)
OFFSET = RNG.uniform(-0.5, 0.5, ROW_COUNT)
COUNTS = 1.0 * RNG.poisson(np.exp(PREDICTOR + OFFSET))
TIMES = np.ceil(20 * RNG.exponential(np.exp(-PREDICTOR)))  # with ties
EVENTS = 1.0 * (RNG.random(ROW_COUNT) < 0.7)

LIKELIHOODS = {
    "normal": NormalLikelihood(CONTINUOUS),
    "logit": Bernoulli(BINARY[None], "logit"),
    "probit": Bernoulli(BINARY[None], "probit"),
    "poisson": Poisson(COUNTS, OFFSET),
    "multinomial": Multinomial(LEVELS, 4),
    "ordinal": ProportionalOdds(LEVELS, 4),
    "cox": Cox(TIMES, EVENTS, 20.0),
}
ORACLES = {
    "normal": sm.OLS(CONTINUOUS, DESIGN),
    "logit": sm.Logit(BINARY, DESIGN),
    "probit": sm.Probit(BINARY, DESIGN),
    "poisson": sm.Poisson(COUNTS, DESIGN, offset=OFFSET),
    "multinomial": sm.MNLogit(LEVELS, DESIGN),
}


def fit_oracle(name, **options):
    return ORACLES[name].fit(**options if name == "normal" else options | {"disp": False})


def assert_close(actual, expected, tolerance=1e-7):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 100)


@pytest.mark.parametrize("name", ORACLES)
def test_fit_equation_matches_estimates_likelihood_and_df(name):
    equation, expected = fit_equation(LIKELIHOODS[name], DESIGN, ONES), fit_oracle(name)
    assert_close(equation.coefficients, np.atleast_2d(expected.params.T))
    assert equation.log_likelihood == pytest.approx(expected.llf)
    assert equation.residual_df == ROW_COUNT - equation.model_df == expected.df_resid
    assert equation.has_converged and not equation.is_penalized


@pytest.mark.parametrize("name", ["normal", "logit", "probit", "multinomial"])
def test_model_covariance_matches_statsmodels(name):
    equation = fit_equation(LIKELIHOODS[name], DESIGN, ONES)
    assert_close(equation.model_covariance, fit_oracle(name).cov_params())


def test_model_covariance_of_counts_allows_for_overdispersion():
    rng = np.random.default_rng(2)
    design = np.column_stack([rng.normal(size=20_000), np.ones(20_000)])
    counts = 4.0 * rng.poisson(np.exp(design @ [0.3, 0.0]))
    equation = fit_equation(Poisson(counts, np.zeros(20_000)), design, np.ones(20_000))
    expected = sm.GLM(counts, design, sm.families.Poisson()).fit(scale="X2")
    assert_close(equation.model_covariance, expected.cov_params(), 0.05)


@pytest.mark.parametrize("name", ORACLES)
def test_robust_covariance_matches_hc0_and_cr0(name):
    by_row = fit_equation(LIKELIHOODS[name], DESIGN, ONES)
    assert_close(by_row.robust_covariance, fit_oracle(name, cov_type="HC0").cov_params())
    by_cluster = fit_equation(LIKELIHOODS[name], DESIGN, ONES, Clusters(LABELS))
    options = {"groups": LABELS, "use_correction": False}
    expected = fit_oracle(name, cov_type="cluster", cov_kwds=options)
    assert_close(by_cluster.robust_covariance, expected.cov_params())


def test_weighted_linear_fit_matches_wls_at_a_large_mean():
    equation = fit_equation(NormalLikelihood(CONTINUOUS + 1e6), DESIGN, WEIGHTS)
    expected = sm.WLS(CONTINUOUS, DESIGN, WEIGHTS).fit()
    assert_close(equation.parameters - [0, 0, 0, 1e6], expected.params)
    assert_close(equation.model_covariance, expected.cov_params())
    assert_close(equation.robust_covariance, expected.cov_HC0)


def test_ordinal_fit_matches_ordered_model():
    equation = fit_equation(LIKELIHOODS["ordinal"], DESIGN, ONES)
    model = OrderedModel(LEVELS, DESIGN[:, :3], distr="logit")
    expected = model.fit(method="newton", disp=False)
    assert_close(equation.coefficients[0], [*expected.params[:3], 0], 1e-5)
    cuts = model.transform_threshold_params(expected.params)[1:-1]
    assert_close(equation.auxiliary_parameters, cuts, 1e-5)
    assert equation.log_likelihood == pytest.approx(expected.llf)
    assert equation.model_df == 6
    # statsmodels parametrizes the cut points differently, which leaves the slopes' block alone.
    assert_close(equation.model_covariance[:3, :3], expected.cov_params()[:3, :3], 1e-4)
    influence = model.score_obs(expected.params) @ expected.cov_params()
    assert_close(equation.robust_covariance[:3, :3], (influence.T @ influence)[:3, :3], 1e-4)


def test_cox_fit_matches_phreg():
    equation = fit_equation(LIKELIHOODS["cox"], DESIGN, ONES)
    expected = sm.PHReg(TIMES, DESIGN[:, :3], EVENTS, ties="breslow").fit()
    assert_close(equation.coefficients[0], [*expected.params, 0])
    assert equation.log_likelihood == pytest.approx(expected.llf)
    assert_close(equation.model_covariance, np.pad(expected.cov_params(), (0, 1)))


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_scores_give_the_derivative_of_the_estimates_in_each_weight(name):
    """The infinitesimal jackknife, by refitting, is an oracle for every likelihood."""
    likelihood, step = LIKELIHOODS[name], 1e-4
    equation = fit_equation(likelihood, DESIGN, WEIGHTS, Clusters(LABELS))
    perturbations = step * WEIGHTS * (np.unique(LABELS)[:, None] == LABELS)
    upper, lower = (
        fit_equation_batch(likelihood, DESIGN, WEIGHTS + sign * perturbations).parameters
        for sign in (1, -1)
    )
    influence = (upper - lower) / (2 * step)
    assert_close(equation.robust_covariance, influence.T @ influence, 1e-5)
    assert np.abs(equation.scores.sum(axis=0)).max() < 1e-6


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_integer_weights_equal_repeated_rows_from_a_warm_start(name):
    counts = np.random.default_rng(3).poisson(size=ROW_COUNT)
    rows = np.repeat(np.arange(ROW_COUNT), counts)
    repeated = {
        "normal": NormalLikelihood(CONTINUOUS[rows]),
        "logit": Bernoulli(BINARY[None, rows], "logit"),
        "probit": Bernoulli(BINARY[None, rows], "probit"),
        "poisson": Poisson(COUNTS[rows], OFFSET[rows]),
        "multinomial": Multinomial(LEVELS[rows], 4),
        "ordinal": ProportionalOdds(LEVELS[rows], 4),
        "cox": Cox(TIMES[rows], EVENTS[rows], 20.0),
    }[name]
    start = fit_equation(LIKELIHOODS[name], DESIGN, ONES).warm_start
    weighted = fit_equation(LIKELIHOODS[name], DESIGN, 1.0 * counts, start=start)
    expected = fit_equation(repeated, DESIGN[rows], np.ones(len(rows)))
    assert_close(weighted.parameters, expected.parameters, 1e-6)
    assert weighted.log_likelihood == pytest.approx(expected.log_likelihood)


def test_batch_fits_each_weight_vector_on_its_own_columns():
    used = np.array([[True, False, True, True], [False, True, True, True]])
    weights = np.stack([ONES, WEIGHTS])
    batch = fit_equation_batch(LIKELIHOODS["logit"], DESIGN, weights, used)
    for parameters, columns, row_weights in zip(batch.parameters, used, weights, strict=True):
        model = sm.GLM(BINARY, DESIGN[:, columns], sm.families.Binomial(), freq_weights=row_weights)
        assert_close(parameters[columns], model.fit().params)
        assert not parameters[~columns].any()


@pytest.mark.parametrize("level_count", [2, 3])
def test_separation_gives_a_finite_penalized_fit(level_count):
    levels = np.digitize(DESIGN[:, 0], [0, 1][: level_count - 1])
    likelihood = (
        Bernoulli(1.0 * levels[None], "logit") if level_count == 2 else Multinomial(levels, 3)
    )
    equation = fit_equation(likelihood, DESIGN, ONES)
    assert equation.is_penalized and equation.has_converged
    assert (equation.coefficients[:, 0] > 3).all() and np.abs(equation.parameters).max() < 50
    assert (np.linalg.eigvalsh(equation.model_covariance) > 0).all()
