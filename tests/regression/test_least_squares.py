"""Weighted least squares against statsmodels and NumPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from hcgpy.regression.design_matrix import append_intercept, find_identified_columns
from hcgpy.regression.least_squares import Projection, fit_least_squares, solve_normal_equations


def simulate_regression(seed):
    rng = np.random.default_rng(seed)
    design = append_intercept(rng.normal(size=(60, 4)))
    return design, rng.normal(size=60), rng.uniform(0.2, 3, 60)


@given(st.integers(0, 10_000))
def test_least_squares_matches_wls_from_rows_gram_and_projection(seed):
    design, response, weights = simulate_regression(seed)
    expected, projection = sm.WLS(response, design, weights).fit(), Projection(design, weights)
    weighted = design.T * weights
    for coefficients in (
        fit_least_squares(design, response, weights),
        solve_normal_equations(weighted @ design, weighted @ response),
        projection.compute_coefficients(response),
        projection.pseudoinverse @ response,
    ):
        assert coefficients == pytest.approx(expected.params, abs=1e-9)
    assert projection.compute_residuals(response) == pytest.approx(expected.resid, abs=1e-9)
    whitened = sm.OLS(expected.model.wendog, expected.model.wexog).fit()
    assert projection.leverage == pytest.approx(whitened.get_influence().hat_matrix_diag)


@given(st.integers(0, 10_000))
def test_least_squares_gives_minimum_norm_coefficients_to_collinear_columns(seed):
    design, response, _ = simulate_regression(seed)
    design = np.column_stack([design, design[:, 0] - design[:, 1], np.zeros(60)])
    expected, projection = np.linalg.lstsq(design, response)[0], Projection(design)
    assert fit_least_squares(design, response) == pytest.approx(expected, abs=1e-5)
    residuals = response - design @ expected
    assert projection.compute_residuals(response) == pytest.approx(residuals, abs=1e-9)
    assert projection.leverage.sum() == pytest.approx(5)


def test_find_identified_columns_drops_constant_and_collinear_columns():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    columns = np.column_stack([np.full(30, 2.0), first, 3 * first + 1, second, first - second])
    assert find_identified_columns(columns).tolist() == [1, 3]
