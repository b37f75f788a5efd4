"""The sweep operator against NumPy's linear solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hcgpy.regression.moment_regression import solve_equations


@given(st.integers(0, 10_000))
def test_sweep_matches_least_squares_for_each_predictor_set(seed):
    rng = np.random.default_rng(seed)
    cov = np.cov(rng.normal(size=(8, 8)) @ rng.normal(size=(8, 50)))
    used = (rng.random((1, 8, 8)) < 0.6) & ~np.eye(8, dtype=bool)
    slopes, variances = solve_equations(cov[None], np.arange(8), used, rng.permutation(8)[None])
    for y, x in enumerate(used[0]):
        expected = np.linalg.solve(cov[np.ix_(x, x)], cov[x, y])
        assert slopes[0, y, x] == pytest.approx(expected, rel=1e-5)
        assert not slopes[0, y, ~x].any()
        assert variances[0, y] == pytest.approx(cov[y, y] - cov[y, x] @ expected, rel=1e-5)
