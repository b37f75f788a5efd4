"""The arithmetic of the closed form: one treatment contrast in some populations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hcgpy.estimands.estimand import (
    ControlledIntervention,
    Estimand,
    MediatorConfounding,
    NaturalIntervention,
    PathIntervention,
    TreatmentConfounding,
)
from hcgpy.estimators.averages import PopulationAverager
from hcgpy.estimators.base import Estimator, PotentialOutcomeMeans
from hcgpy.estimators.spline_shifts import SplineShift
from hcgpy.fitting.replicates import Replicates
from hcgpy.numerics.arrays import Array


@dataclass(frozen=True)
class ReducedForms:
    """The state of the closed form for a batch of fits."""

    features: Array  # (batch, features, n_premediator + 1): the mediators first, intercepts last
    # The downstream slopes (batch, s, orders, inputs), under tied and under all plausible orders.
    tied: Array
    plausible: Array
    # The mean of each baseline modifier times ones and each baseline column.
    second_moments: Array  # (batch, baseline modifiers, 1 + n_baseline)


class LinearContrast:
    """One treatment contrast in some populations. A *difference* is from the mean of Y(0, M(0))."""

    def __init__(
        self, estimator: Estimator, replicates: Replicates, estimand: Estimand[Any]
    ) -> None:
        terms, coefficients = estimator.outcome, replicates.fits.coefficients
        self._design, self._terms = estimator.design, terms
        self._state: ReducedForms = replicates.fits.estimator_state
        self._s = len(self._design.spec.mediators)
        self._control = estimator.build_substitution(self._design.control)
        self._change = estimator.build_substitution(estimand.comparison.treated) - self._control
        self._baseline_modifiers = terms.modifiers[~terms.is_treatment_modifier].tolist()
        self._treatment_modifiers = terms.modifiers[terms.is_treatment_modifier]
        moments = self._state.second_moments.swapaxes(0, 1)
        self.averager = PopulationAverager(
            replicates,
            estimand.populations,
            dict(zip(self._baseline_modifiers, moments, strict=True)),
        )
        self._direct = terms.get_direct_coefficients(coefficients)
        # Baseline vectors of the treatment's direct effect, then of its effect on each feature.
        self.effects = np.concatenate([self._direct, self._state.features], axis=1) @ self._change
        self._spline_slopes = [slopes[:, 0] for slopes in terms.get_spline_slopes(coefficients)]
        self._slopes = terms.get_mediator_slopes(coefficients)[:, 0]  # (batch, 1 + modifiers, s)
        self._control_slopes = self._substitute_control(self._slopes.mT).mT

    def _substitute_control(self, slopes: Array) -> Array:
        """Absorb the treatment interactions into the first of the `slopes` (..., 1 + modifiers)."""
        if not len(self._treatment_modifiers):
            return slopes
        count = 1 + len(self._baseline_modifiers)
        result = slopes[..., :count].copy()
        result[..., 0] += slopes[..., count:] @ self._control[self._treatment_modifiers, 0]
        return result

    def _average_linear_terms(self, vectors: Array, means: Array, slopes: Array) -> Array:
        """Return the mean (populations, vectors, k, batch) of baseline functions times `slopes`.

        The slopes (vectors, k, batch, 1 + baseline modifiers) multiply 1 and each modifier, and
        `means` are those of the functions alone.
        """
        result = means[:, :, None] * np.ascontiguousarray(slopes[..., 0])
        for k, modifier in enumerate(self._baseline_modifiers, 1):
            result += self.averager.average_forms(vectors, modifier)[:, :, None] * slopes[..., k]
        return result

    def _compute_spline_difference(self, index: int) -> Array:
        """Return the difference (populations, batch) in one spline when its mediator takes M(1)."""
        return self.averager.average_forms(self._compute_spline_vector(index) @ self._change)[:, 0]

    def _compute_spline_vector(self, index: int) -> Array:
        """Return the reduced form (batch, 1, n_premediator + 1) of one spline."""
        start = self._s + sum(len(spline.columns) for spline in self._terms.splines[:index])
        slopes = self._spline_slopes[index]
        return slopes[:, None] @ self._state.features[:, start : start + slopes.shape[1]]

    @cached_property
    def _spline_shifts(self) -> list[SplineShift]:
        return [
            SplineShift(
                self._design,
                self.averager,
                spline,
                slopes,
                self._state.features[:, spline.mediator],
                self._control,
                self._change,
            )
            for spline, slopes in zip(self._terms.splines, self._spline_slopes, strict=True)
        ]

    def evaluate_natural(
        self, intervention: NaturalIntervention, means: Array | None = None
    ) -> PotentialOutcomeMeans:
        """See `NaturalIntervention`. `means` (populations, 1 + features, batch) average `effects`."""
        s, state, moved = self._s, self._state, intervention.moved
        means = self.averager.average_forms(self.effects) if means is None else means
        vectors = self.effects[:, 1 : 1 + s]
        slopes = self._control_slopes.transpose(2, 0, 1)[:, None]
        mediators = [i for (i,) in moved[: intervention.responding]]
        if mediators:
            downstream = np.concatenate([state.tied, state.plausible], axis=2).transpose(1, 2, 0, 3)
            first_spline = downstream.shape[3] - len(self._terms.splines)
            downstream_linear = self._substitute_control(downstream[..., :first_spline])
            slopes = np.concatenate([slopes, downstream_linear], axis=1)
        differences = self._average_linear_terms(vectors, means[:, 1 : 1 + s], slopes)
        hdm = differences[:, :, 0]
        for index, spline in enumerate(self._terms.splines):
            hdm[:, spline.mediator] += self._compute_spline_difference(index)

        overall = self._compute_overall(means[:, 0], hdm.sum(axis=1))
        reference = self._compute_reference() if intervention.with_reference else None
        if all(len(members) == 1 for members in moved):
            by_set = _select_mediators(hdm, [i for (i,) in moved])
        else:
            by_set = np.stack([hdm[:, list(members)].sum(axis=1) for members in moved], axis=1)
        if not mediators:
            return PotentialOutcomeMeans(reference, overall, by_set)

        htm = _select_mediators(differences[:, :, 1:], mediators)
        for index, shift in enumerate(self._spline_shifts):
            spline_inputs = downstream[mediators, :, :, first_spline + index]
            for k, slot in np.argwhere(spline_inputs.any(axis=2)):
                vector = spline_inputs[k, slot, :, None] * vectors[:, mediators[k]]
                htm[:, k, slot] += shift.compute_difference(vector)
        htm += by_set[:, : len(mediators), None]
        split = state.tied.shape[2]
        return PotentialOutcomeMeans(
            reference, overall, by_set, htm[:, :, :split], htm[:, :, split:]
        )

    def _compute_overall(self, direct: Array, indirect: Array) -> Array:
        """Return HTE, HDE and HIE (populations, 3, batch), adding treatment-mediator interactions."""
        total = direct + indirect
        if len(self._treatment_modifiers):
            interactions = self._slopes[:, 1 + np.flatnonzero(self._terms.is_treatment_modifier)]
            slope_change = self._change[self._treatment_modifiers, 0] @ interactions
            vector = slope_change[:, None] @ self._state.features[:, : self._s]
            added = self._average_control_and_change(vector)
            direct, total = direct + added[:, 0], total + added.sum(axis=1)
        return np.stack([total, direct, indirect], axis=1)

    def _average_control_and_change(self, vector: Array) -> Array:
        """Return (populations, 2, batch): a pre-mediator vector's mean under control, and its change."""
        vectors = np.concatenate([vector @ self._control, vector @ self._change], axis=1)
        return self.averager.average_forms(vectors)

    def _compute_reference(self) -> Array:
        vectors = self._control_slopes @ self._state.features[:, : self._s]
        splines = map(self._compute_spline_vector, range(len(self._spline_slopes)))
        vectors[:, :1] += self._direct + sum(splines)
        vectors = vectors @ self._control
        modifiers = enumerate([None, *self._baseline_modifiers])
        terms = [self.averager.average_forms(vectors[:, [k]], m)[:, 0] for k, m in modifiers]
        return np.sum(terms, axis=0)

    def evaluate_controlled(self, intervention: ControlledIntervention) -> Array:
        """See `ControlledIntervention`."""
        vector, values = self._direct.copy(), intervention.values
        inputs = self._slopes @ values
        vector[:, 0, -1] += inputs[:, 0]
        vector[:, 0, self._terms.modifiers] += inputs[:, 1:]
        for spline, slopes in zip(self._terms.splines, self._spline_slopes, strict=True):
            value = np.full((len(vector), 1), values[spline.mediator])
            vector[:, :, -1] += spline.evaluate_combination(slopes, value)
        return self._average_control_and_change(vector)

    def evaluate_paths(self, intervention: PathIntervention) -> Array:
        """See `PathIntervention`."""
        spec, chains, mediators = self._design.spec, intervention.chains, intervention.mediators
        direct = mediators.get_premediator_coefficients(spec, slice(self._s)) @ self._change
        vectors = direct[:, [chain[0] for chain in chains]]
        for k, chain in enumerate(chains):
            edges = mediators.slopes[:, list(chain[1:]), spec.mediator_columns[list(chain[:-1])]]
            vectors[:, k] *= edges.prod(axis=1)[:, None]
        last = np.array([chain[-1] for chain in chains])
        slopes = self._control_slopes[:, :, last].transpose(2, 0, 1)[:, None]
        means = self.averager.average_forms(vectors)
        differences = self._average_linear_terms(vectors, means, slopes)[:, :, 0]
        for index, shift in enumerate(self._spline_shifts):
            for k in np.flatnonzero(last == shift.spline.mediator).tolist():
                differences[:, k] += shift.compute_difference(vectors[:, k])
                if len(chains[k]) == 1:
                    # A change in the error's distribution belongs to the mediator's own path.
                    of_mean = shift.compute_difference(self.effects[:, 1 + last[k]])
                    differences[:, k] += self._compute_spline_difference(index) - of_mean
        return differences

    def evaluate_mediator_confounding(self, confounding: MediatorConfounding) -> Array:
        """See `MediatorConfounding`."""
        s = self._s
        means = self.evaluate_natural(NaturalIntervention(tuple((i,) for i in range(s))))
        differences = np.concatenate([means.by_mediator_set, means.overall[:, 2:]], axis=1)
        differences = differences[:, [s if i is None else i for i in confounding.moved], None]
        unit_bias = self.averager.average_forms(confounding.directions @ self.effects[:, 1 : 1 + s])
        return differences - unit_bias[:, :, None] * confounding.sizes.transpose(1, 2, 0)

    def evaluate_treatment_confounding(self, confounding: TreatmentConfounding) -> Array:
        """See `TreatmentConfounding`."""
        overall = self.evaluate_natural(NaturalIntervention()).overall
        bias = self._change[confounding.column, 0] * confounding.sizes.T
        return overall[:, [0 if confounding.is_total else 1]] - bias


def _select_mediators(array: Array, mediators: list[int]) -> Array:
    """Index the second axis, without a copy if all of it is selected."""
    return array if mediators == list(range(array.shape[1])) else array[:, mediators]
