"""Doubly robust (AIPW) scores: a value for each row whose conditional mean is the CATE."""

import numpy as np

from hcgpy.cate.analysis_sample import AnalysisSample
from hcgpy.cate.features import FeatureEncoder
from hcgpy.cate.outcome_model import weight_outcome
from hcgpy.cate.sparse_regression import evaluate_terms, fit_sparse_models
from hcgpy.cate.task import RegressionTask
from hcgpy.cate.treatment_model import fit_treatment_model
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.numerics.arrays import Array
from hcgpy.regression.design_matrix import append_intercept
from hcgpy.regression.least_squares import fit_least_squares


class DoublyRobustScorer:
    """The treatment and censoring models of a sample, which score the effect on any response."""

    def __init__(self, sample: AnalysisSample) -> None:
        spec, values = sample.spec, sample.values
        baseline = [variable for variable in spec.variables if variable.role in BASELINE_ROLES]
        self.sample = sample
        self.moderator_encoder = FeatureEncoder(
            spec, spec.get_variables_by_role("moderator"), values
        )
        self.moderator_features = self.moderator_encoder.encode_values(values)
        self._baseline_features = FeatureEncoder(spec, baseline, values).encode_values(values)
        self.treatment_model = fit_treatment_model(sample, self.moderator_features)
        self.outcome = weight_outcome(sample)

    def compute_scores(self, response: Array, training: Array) -> Array:
        """Return the scores (arms, n) of the effect on `response` (n,).

        Its regression on the treatment and baseline is fitted to the `training` rows. The scores
        are unbiased if either that regression or the treatment model is correctly specified.
        """
        sample, treatment, features = self.sample, self.treatment_model, self._baseline_features
        weights, response = sample.weights[training], response - response[training].mean()
        columns = append_intercept(treatment.basis, sample.baseline)
        coefficients = fit_least_squares(columns[training], response[training], weights)
        residuals = response - columns @ coefficients
        # Nonlinear terms in the baseline reduce the residual variance further.
        task = RegressionTask(features, residuals, sample.weights, sample.cluster_labels)[training]
        if task.is_learnable and (models := fit_sparse_models(task)):
            columns = np.hstack([columns, evaluate_terms(models[0].terms, features)])
            coefficients = fit_least_squares(columns[training], response[training], weights)
            residuals = response - columns @ coefficients
        average_effects = treatment.basis_contrasts @ coefficients[: treatment.basis.shape[1]]
        return average_effects[:, None] + treatment.representers * residuals
