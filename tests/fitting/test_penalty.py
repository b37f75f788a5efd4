"""The penalty of `ModelSpec.penalty`, against ridge regression by a general optimizer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import hcgpy
from hcgpy.inference.study import run_study


def compute_logistic_loss(predictor, response):
    return np.logaddexp(0, predictor) - response * predictor


def compute_squared_loss(predictor, response):
    return (response - predictor) ** 2 / 2


@pytest.mark.parametrize("n, one_step_nodes", [(200, []), (8000, [1])])
def test_penalized_equations_match_ridge_in_sample_and_resample(n, one_step_nodes):
    rng = np.random.default_rng(1)
    c, a = rng.normal(size=(2, n)), rng.integers(2, size=n)
    m = a + c[0] + c[1] + rng.normal(size=n)
    y = 1 * (rng.random(n) < expit(m / 2 + c[0] - 0.5))
    data = pd.DataFrame({"C1": c[0], "C2": c[1], "A": a, "M": m, "Y": y})
    fit = hcgpy.fit(data, "A", "Y", "M", covariates=["C1", "C2"], form="linear", n_boot=39, seed=1)
    design, penalty = fit._study.design, np.zeros((5, 5))
    penalty[:2, :2] = n * np.array([[0.3, 0.1], [0.1, 0.2]])
    study = run_study(replace(design, spec=replace(design.spec, penalty=penalty)), 1, False)
    assert study.point.fits.one_step_nodes == one_step_nodes

    scale, columns = design.spec.scale, design.data.standardized
    for replicates, tolerance in ((study.point, 1e-4), (study.bootstrap, 2e-3)):
        weights = design.sample.compute_row_weights(replicates.draw_counts(slice(0, 1)))[0]
        for node, response, loss in ((0, m, compute_squared_loss), (1, y, compute_logistic_loss)):
            k = 3 + node

            def compute_objective(beta, k=k, response=response, loss=loss, weights=weights):
                losses = loss(columns[:, :k] @ beta[:k] + beta[k], response)
                ridge = beta[:k] @ penalty[:k, :k] @ beta[:k] / (2 * n)
                return np.average(losses, weights=weights) + ridge

            expected = minimize(compute_objective, np.zeros(k + 1), tol=1e-8).x[:k]
            actual = replicates.fits.coefficients.slopes[0, node, :k] * scale[:k]
            assert actual == pytest.approx(expected, abs=tolerance)
