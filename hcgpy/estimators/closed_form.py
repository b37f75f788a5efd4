"""Mean potential outcomes under identity links, from coefficients and moments alone.

The outcome is linear in *features* of the mediators: their values, and the basis of any spline.
Each feature is regressed on the pre-mediator terms. That gives its mean under any treatment, whatever
the treatment does to a mediator's distribution, and under any order of the mediators.
"""

import numpy as np

from hcgpy.design.design import Design
from hcgpy.estimands.estimand import (
    ControlledIntervention,
    Estimand,
    Intervention,
    MediatorConfounding,
    NaturalIntervention,
    PathIntervention,
    TreatmentConfounding,
)
from hcgpy.estimators.base import Estimator, PotentialOutcomeMeans
from hcgpy.estimators.linear_contrast import LinearContrast, ReducedForms
from hcgpy.fitting.equations import BatchFitter, Coefficients
from hcgpy.fitting.replicates import Replicates
from hcgpy.fitting.resamples import Resamples
from hcgpy.numerics.arrays import Array
from hcgpy.regression.moment_regression import propagate_effects, solve_equations

# Measured nanoseconds in one replicate: of one effect, and of one shift through a mediator's spline.
_EFFECT_COST, _SPLINE_COST = 40, 600


class ClosedForm(Estimator):
    """The estimator whose cost does not depend on the number of rows."""

    description = "in closed form"
    grid_size = 401
    plot_grid_size = 61
    max_trial_rows = 50_000

    @classmethod
    def count_stored_copies(cls, design: Design) -> int:
        return 1

    def build_state(
        self, batch: BatchFitter, coefficients: Coefficients, order: Array
    ) -> ReducedForms:
        features = self._compute_reduced_form(coefficients, order)
        if self.outcome.splines:
            splines = self._regress_splines(batch.data, features)
            features = np.concatenate([features, splines], axis=1)
        plausible = self.compute_downstream_slopes(batch, coefficients)
        tied = np.where(self.orders.tied[..., None], plausible, plausible[:, :, :1])
        if self.outcome.is_linear:
            # A slot has one slope, whose extremes are those of the effect in every population.
            tied = _compute_range(tied).mean(axis=2, keepdims=True)
            plausible = _compute_range(plausible)
        return ReducedForms(features, tied, plausible, self.compute_second_moments(batch.data))

    def _compute_reduced_form(self, coefficients: Coefficients, order: Array) -> Array:
        """Return each mediator's pre-mediator vector (batch, s, n_premediator + 1)."""
        spec = self.design.spec
        mediators = slice(len(spec.mediators))
        vectors = coefficients.get_premediator_coefficients(spec, mediators)
        slopes = np.ascontiguousarray(coefficients.slopes[:, mediators, spec.mediator_columns])
        propagate_effects(slopes, order, vectors)
        return vectors

    def compute_second_moments(self, data: Resamples) -> Array:
        """See `ReducedForms`."""
        spec, baseline = self.design.spec, slice(self.design.spec.n_baseline)
        modifiers = self.outcome.modifiers[~self.outcome.is_treatment_modifier]
        mean = data.mean * spec.scale + spec.shift
        scale = np.outer(spec.scale[modifiers], spec.scale[baseline])
        cov, means = data.cov[:, modifiers, baseline] * scale, mean[:, modifiers, None]
        return np.concatenate([means, cov + means * mean[:, None, baseline]], axis=2)

    def _regress_splines(self, data: Resamples, reduced_forms: Array) -> Array:
        """Regress each spline's basis on the terms in its mediator's reduced form."""
        spec, n, splines = self.design.spec, self.design.spec.n_premediator, self.outcome.splines
        columns = np.concatenate([spline.columns for spline in splines])
        mediators = [spline.mediator for spline in splines for _ in spline.columns]
        used = np.zeros((len(reduced_forms), len(columns), spec.n_columns), bool)
        used[:, :, :n] = reduced_forms[:, mediators, :n] != 0
        sequence = np.arange(len(columns))[None]
        slopes = solve_equations(data.penalized_cov, columns, used, sequence)[0][:, :, :n]
        slopes *= spec.scale[columns, None] / spec.scale[:n]
        mean = data.mean * spec.scale + spec.shift
        intercepts = mean[:, columns] - np.vecdot(slopes, mean[:, None, :n])
        return np.concatenate([slopes, intercepts[..., None]], axis=2)

    def estimate_means(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> PotentialOutcomeMeans:
        return LinearContrast(self, replicates, estimand).evaluate_natural(estimand.intervention)

    def estimate_linear_basis(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> tuple[Array, PotentialOutcomeMeans] | None:
        if not self.outcome.is_linear:
            return None
        contrast = LinearContrast(self, replicates, estimand)
        basis, coefficients = contrast.averager.factorize_means(contrast.effects)
        return basis, contrast.evaluate_natural(estimand.intervention, coefficients)

    def estimate_differences(
        self, replicates: Replicates, estimand: Estimand[Intervention]
    ) -> Array:
        contrast = LinearContrast(self, replicates, estimand)
        match estimand.intervention:
            case ControlledIntervention() as intervention:
                return contrast.evaluate_controlled(intervention)
            case PathIntervention() as intervention:
                return contrast.evaluate_paths(intervention)
            case MediatorConfounding() as intervention:
                return contrast.evaluate_mediator_confounding(intervention)
            case TreatmentConfounding() as intervention:
                return contrast.evaluate_treatment_confounding(intervention)

    def estimate_profile_cost(self) -> float:
        s = len(self.orders.best)
        return _EFFECT_COST * (4 + 3 * s) + _SPLINE_COST * len(self.outcome.splines) * s

    def compact_design(self) -> Design:
        return self.design.keep_subsample()


def _compute_range(slopes: Array) -> Array:
    """Return the minimum and the maximum over the slots, which are the third axis."""
    by_slot = np.ascontiguousarray(np.moveaxis(slopes, 2, 0))
    return np.stack([by_slot.min(axis=0), by_slot.max(axis=0)], axis=2)
