"""Inference on held-out scores, with standard errors that allow for overlapping training sets.

Each fold's rows train the models of the other folds, so the folds' results are correlated. To first
order, that inflates the variance by the fraction of the predictions that is estimation noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from hcgpy.cate.analysis_sample import AnalysisSample
from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import fit_least_squares
from hcgpy.regression.sandwich import compute_sandwich_covariance

# With fewer effective degrees of freedom, one cluster has nearly all the weight.
_MIN_DF = 0.5


@dataclass(frozen=True)
class HeldOutEstimate:
    """An estimate and its standard error, with the degrees of freedom of its t distribution."""

    value: float = np.nan
    std_error: float = np.nan
    df: float = np.nan

    def to_record(self, level: float) -> dict[str, float]:
        """Return the estimate and its confidence interval as a table's row."""
        margin = float(stdtrit(self.df, (1 + level) / 2)) * self.std_error
        return {
            "estimate": self.value,
            "std_error": self.std_error,
            "conf_low": self.value - margin,
            "conf_high": self.value + margin,
        }

    @property
    def one_sided_p_value(self) -> float:
        """The p-value against the alternative that the estimand is positive."""
        return float(stdtr(self.df, -self.value / self.std_error)) if self.std_error > 0 else 1.0


def regress_scores(
    sample: AnalysisSample, scores: Array, predictor: Array, variance_inflation: float = 1.0
) -> HeldOutEstimate:
    """Regress scores on one predictor without an intercept, with a cluster-robust standard error.

    If the predictor is an indicator, the coefficient is the group's mean.
    """
    weights, clusters = sample.weights, sample.clusters
    information = weights @ predictor**2
    if not information > 0:
        return HeldOutEstimate()
    slope = fit_least_squares(predictor[:, None], scores, weights).item()
    # Kish's effective number of clusters, minus one.
    df = float(1 / np.square(clusters.sum_rows(weights * predictor**2) / information).sum() - 1)
    if df < _MIN_DF:
        return HeldOutEstimate(slope)
    gradients = (weights * predictor * (scores - slope * predictor))[:, None]
    variance = compute_sandwich_covariance(np.array([[1 / information]]), gradients, clusters)
    return HeldOutEstimate(slope, np.sqrt(variance * (1 + 1 / df) * variance_inflation).item(), df)


def estimate_noise_fraction(by_fold: Array, weights: Array) -> float:
    """Return the jackknife variance of predictions (n, folds) over their mean square, at most 1."""
    variance = weights @ by_fold.var(axis=1) * (by_fold.shape[1] - 1)
    mean_square = weights @ np.square(by_fold).mean(axis=1)
    return float(min(variance / mean_square, 1.0)) if mean_square > 0 else 0.0
