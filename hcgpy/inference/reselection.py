"""Post-selection inference for added terms: each resample drops those that it would not have selected.

A term that barely passed its test may be a false positive, which biases the estimate, and one that
barely failed may be a false negative. So resamples are fitted with both kinds. They need no refit
without a term: a quantity's change follows from the regression of its draws on the term's coefficients.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import CLUSTER_MEAN_ROLES, Evidence
from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import solve_normal_equations

# With fewer draws for each coefficient, the regression on the coefficients would overfit.
_MIN_DRAWS_PER_COEFFICIENT = 10


@dataclass(frozen=True)
class Reselection:
    """The linear adjustment that repeating a selection makes to the draws of any quantity."""

    regression: Array  # (draws, k): maps a quantity's draws to its slopes on k selected statistics
    changes: Array  # (k, draws): the change in those statistics in each resample

    def __call__(self, draws: Array) -> Array:
        """Return the adjusted draws (..., draws)."""
        flat = draws.reshape(-1, draws.shape[-1])
        adjusted = (flat @ self.regression) @ self.changes
        adjusted += flat
        return adjusted.reshape(draws.shape)


def build_reselection(spec: ModelSpec, slopes: Array) -> Reselection | None:
    """Return the adjustment for the slopes (draws, predictors, d), or None if no draw drops a term."""
    coefficients, is_dropped = np.empty((len(slopes), 0)), np.empty((len(slopes), 0), bool)
    additions = spec.form.evidence + spec.form.borderline
    for evidence in sorted(additions, key=lambda evidence: -evidence.p_value / evidence.level):
        draws = _get_coefficient_draws(spec, evidence, slopes)
        df = draws.shape[1]
        if not df or len(slopes) < _MIN_DRAWS_PER_COEFFICIENT * (df + coefficients.shape[1]):
            continue
        draws = draws[:, draws.std(axis=0) > 0]
        if not draws.size:
            continue
        draws = draws / draws.std(axis=0)
        precision = np.linalg.pinv(np.atleast_2d(np.cov(draws.T)), hermitian=True)
        fails_wald_test = np.vecdot(draws @ precision, draws) < chdtri(df, evidence.level)
        if fails_wald_test.any():
            coefficients = np.hstack([coefficients, draws])
            is_dropped = np.column_stack([is_dropped, *[fails_wald_test] * draws.shape[1]])
    if not coefficients.size:
        return None

    centered = coefficients - coefficients.mean(axis=0)
    gram, changes = centered.T @ centered, np.zeros(coefficients.shape)
    patterns, pattern_indices = np.unique(is_dropped, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        # The dropped coefficients become zero, and the others follow their regression on them.
        members = pattern_indices.ravel() == index
        regression = solve_normal_equations(gram[np.ix_(pattern, pattern)], gram[pattern])
        changes[members] = -coefficients[np.ix_(members, pattern)] @ regression
    return Reselection(solve_normal_equations(gram, centered.T).T, changes.T)


def _get_coefficient_draws(spec: ModelSpec, evidence: Evidence, slopes: Array) -> Array:
    """Return the draws (draws, k) of an addition's coefficients, in the equation that selected it."""
    blocks = [np.empty((len(slopes), 0))]
    if evidence.equation in [variable.name for variable in spec.endogenous]:
        predictors = spec.get_equation(evidence.equation).predictors
        means = {
            variable.name for variable in spec.variables if variable.role in CLUSTER_MEAN_ROLES
        }
        for term in spec.terms:
            is_mean = evidence.kind == "cluster means" and term.name in means
            if is_mean or list(term.factors) == evidence.factors:
                blocks += list(slopes[:, predictors, term.columns].swapaxes(0, 1))
    return np.hstack(blocks)
