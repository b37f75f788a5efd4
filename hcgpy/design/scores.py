"""A scalar score for each multicategory mediator, which represents it in the order search.

An edge must have the same penalty in both directions, or column counts would orient it.
"""

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import compute_residual_covariance
from hcgpy.sampling.sample import DataSet


def build_score_transform(data: DataSet) -> Array | None:
    """Build the map (d, d) from each such mediator's indicators to its score and their residuals."""
    spec = data.spec
    multicategory = [v for v in spec.mediators if len(v.levels or ()) > 2]
    if not multicategory:
        return None
    from scipy.linalg import eigh

    cov, matrix = data.compute_sample_moments().cov[0], np.eye(spec.n_columns)
    for variable in multicategory:
        columns = np.arange(spec.n_columns)[spec.get_columns(variable)]
        covariance = cov[np.ix_(columns, columns)]
        if variable.family.is_ordered:
            score = (1 + np.arange(len(columns))) * spec.scale[columns]
        else:  # The combination of levels that the other mediators explain best.
            premediator = np.arange(spec.n_premediator)
            others = np.append(premediator, np.setdiff1d(spec.mediator_columns, columns))
            given_others = compute_residual_covariance(cov, columns, others)
            given_premediator = compute_residual_covariance(cov, columns, premediator)
            score = eigh(given_others, given_premediator)[1][:, 0]
        score = score / np.sqrt(score @ covariance @ score)
        residuals = np.eye(len(columns)) - np.outer(covariance @ score, score)
        residuals = np.delete(residuals, np.abs(score).argmax(), axis=0)
        matrix[np.ix_(columns, columns)] = np.vstack([score, residuals])
    return matrix
