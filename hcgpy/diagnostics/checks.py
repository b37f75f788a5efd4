"""Tests of the model's assumptions."""

import numpy as np
from scipy.special import chdtrc

from hcgpy.functional_form.candidates import list_candidates, list_mediator_pairs
from hcgpy.functional_form.derived_designs import take_complete_rows
from hcgpy.functional_form.families import test_family_assumptions
from hcgpy.functional_form.search import can_add_mediator_terms
from hcgpy.functional_form.working_models import WorkingModels
from hcgpy.inference.study import Study
from hcgpy.model.terms import Evidence
from hcgpy.nuisance.propensity import PropensityModel
from hcgpy.numerics.arrays import Array
from hcgpy.regression.sandwich import Clusters
from hcgpy.regression.score_test import (
    compute_marginal_statistics,
)

# A propensity score is extreme if it is below this fraction of its arm's marginal rate.
EXTREME_PROPENSITY_RATIO = 0.1
# Every summary runs the tests, so they use a subsample of about this size.
_MAX_ROWS = 10_000


class AssumptionChecks:
    """The tests of a study's assumptions, on a subsample of its complete rows."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.design = take_complete_rows(study.design, _MAX_ROWS)
        self.spec = self.design.spec
        self._coefficients = study.point.fits.coefficients

    def test_omitted_terms(self) -> list[Evidence]:
        """Test for omitted splines and interactions. The p-values are Bonferroni-adjusted.

        A learned form has passed all the tests, except those of terms that it could not add.
        """
        spec, values = self.spec, self.design.data.values
        omitted = [term for term in spec.form.omitted if term not in spec.form.borderline]
        models, candidates = WorkingModels(self.design), list_mediator_pairs(spec, values)
        if self.study.design.options.form == "linear":
            candidates += list_candidates(spec, values, models.select_paired_variables())
        elif not can_add_mediator_terms(self.study.design):
            candidates += [c for c in list_candidates(spec, values, []) if c.has_mediator]
        # Of a variable's splines, the coarsest has the most power against simple curvature.
        candidates = list({(c.kind, c.variables): c for c in candidates[::-1]}.values())[::-1]
        tests = models.test_candidates(candidates, include_treatment=False)
        return omitted + [
            candidate.build_evidence(test.equation, test.p_value * len(candidates))
            for candidate, test in tests.items()
            if test.df
        ]

    def test_family_assumptions(self) -> list[Evidence]:
        """Test each family's assumption, such as proportional hazards or proportional odds."""
        return list(test_family_assumptions(self.design))

    def test_equal_variances(self) -> Array:
        """Return a p-value (mediators,) for each residual variance being equal to their average."""
        mediators, sample = slice(len(self.spec.mediators)), self.design.sample
        columns, coefficients = self.design.data.columns[1:], self._coefficients
        fitted = (
            coefficients.intercepts[0, mediators, None]
            + coefficients.slopes[0, mediators] @ columns
        )
        squares = (columns[self.spec.node_columns[mediators]] - fitted) ** 2
        deviations = squares - squares.mean(axis=0)
        clusters = Clusters(sample.units)
        return chdtrc(1, compute_marginal_statistics(deviations, sample.weights, clusters))

    def measure_poor_overlap(self, tolerance: float) -> float:
        """Return the fraction of rows with an extreme propensity score, or 0 if it is within `tolerance`."""
        design, sample, spec = self.design, self.design.sample, self.spec
        arms, codes = np.unique(design.data.get_coded(spec.treatment.name), return_inverse=True)
        baseline = np.flatnonzero(spec.roles[: spec.n_baseline] != "context")
        if not len(baseline) or len(arms) < 2 or sample.n_units < 2:
            return 0.0
        clusters = np.arange(len(codes)) if sample.clusters is None else sample.clusters
        covariates = design.data.standardized[:, baseline]
        model = PropensityModel(covariates, codes, sample.weights, clusters, design.options.seed)
        limits = EXTREME_PROPENSITY_RATIO * model.marginal_rates
        is_compared = np.isin(arms, [design.control, *design.treated])
        # Shrinkage can only improve overlap, so most fits are spared its cross-validation.
        for shrink in (False, True):
            is_extreme = (model.estimate_scores(shrink) < limits)[is_compared].any(axis=0)
            fraction = float(np.average(is_extreme, weights=sample.weights))
            if fraction <= tolerance:
                return 0.0
        return fraction

    def compute_treatment_r_squared(self) -> float:
        """Return the R² of a continuous treatment on the moderators and covariates."""
        column = self.spec.node_columns[-1]
        return float(1 - (self._coefficients.sd[0, -1] / self.spec.scale[column]) ** 2)

    def test_differential_attrition(self) -> float:
        """Return the p-value of Pearson's test that all arms lost the same fraction of their rows."""
        arm_sizes = list(self.study.design.sample.arm_sizes.values())
        initial, retained = np.array(arm_sizes, float).reshape(-1, 2).T
        if len(initial) < 2 or initial.sum() == retained.sum():
            return 1.0
        rate = retained.sum() / initial.sum()
        statistic = np.sum((retained - rate * initial) ** 2 / initial) / (rate * (1 - rate))
        return float(chdtrc(len(initial) - 1, statistic))
