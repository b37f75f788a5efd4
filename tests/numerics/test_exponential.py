"""The vectorized functions against NumPy's and SciPy's."""

import numpy as np
from scipy.special import expit

from hcgpy.numerics.exponential import exponential, logistic


def test_exponential_and_logistic_are_accurate_in_the_tails():
    values = np.random.default_rng(1).normal(size=(50, 400)) * np.geomspace(1e-3, 150, 400)
    np.testing.assert_allclose(logistic(values.T), expit(values.T), rtol=1e-15)
    np.testing.assert_allclose(exponential(values.T), np.exp(values.T), rtol=1e-15)
    assert logistic(np.array([-np.inf, 0, np.inf])).round(300).tolist() == [0, 0.5, 1]
