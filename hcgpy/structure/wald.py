"""The parents of a node with a non-identity link, by stepwise Wald tests under the graph's penalty."""

import numpy as np

from hcgpy.design.design import Design
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import compute_residual_covariance
from hcgpy.regression.likelihood import Likelihood
from hcgpy.structure.parents import select_parents
from hcgpy.structure.penalty import PENALTY_PER_COLUMN
from hcgpy.structure.problem import SearchProblem

# Keeps the information invertible if a resample lacks a level, or a column is unused.
_RIDGE = 1e-9


def select_by_wald(
    design: Design,
    problem: SearchProblem,
    node: int,
    fit: tuple[Likelihood, Array, Array],
    columns: Array,
    offered: Array,
) -> Array:
    """Return a mask (batch, terms) of the `offered` terms that are selected.

    `fit` is the likelihood, the parameters (batch, p) and their inverse covariance (batch, p, p), of
    a batch of fits on these `columns` of the model matrix.
    """
    likelihood, parameters, information = fit
    predictor_count, k = likelihood.n_predictors, len(columns) + 1
    information = information + _RIDGE * np.eye(parameters.shape[1])
    # The slopes are ordered by column, so that those of one term are adjacent.
    slopes = (np.arange(k - 1)[:, None] + k * np.arange(predictor_count)).ravel()
    intercepts = k * np.arange(predictor_count if likelihood.has_intercept else 0) + k - 1
    nuisance = np.append(intercepts, np.arange(k * predictor_count, parameters.shape[1]))
    precision = compute_residual_covariance(information, slopes, nuisance)

    # Pseudo-covariances, in which residual sums of squares differ by the fit's Wald statistics.
    size = design.spec.n_columns * predictor_count
    indices = (columns[:, None] * predictor_count + np.arange(predictor_count)).ravel()
    cross_products = (precision @ parameters[:, slopes, None])[..., 0]
    cov = np.tile(np.eye(size + 1), (len(parameters), 1, 1))
    cov[:, indices[:, None], indices] = precision
    cov[:, size, indices] = cov[:, indices, size] = cross_products
    cov[:, size, size] += np.vecdot(cross_products, parameters[:, slopes])

    width = design.constraints.width[[node]] * predictor_count
    extra_columns = width - problem.width[[node]]
    node_problem = problem._replace(
        response_column=np.array([size]),
        term_start=problem.term_start * predictor_count,
        width=width,
        required=problem.required[[node]],
        penalty=problem.penalty[[node]] + PENALTY_PER_COLUMN * extra_columns,
        penalty_ratio=problem.penalty_ratio[[node]],
        precision=np.array([problem.n / design.sample.n_obs]),
    )
    return select_parents(cov, node_problem, np.zeros(1, np.int64), offered[:, None])[0][:, 0]
