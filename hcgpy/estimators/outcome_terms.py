"""How the mediators enter the outcome's equation: linearly, in interactions and in splines."""

from dataclasses import dataclass

import numpy as np

from hcgpy.fitting.equations import Coefficients
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.splines import PiecewiseCubic


@dataclass(frozen=True)
class MediatorSpline:
    """The nonlinear basis functions of one mediator in the outcome's equation."""

    mediator: int  # its index among the mediators' columns
    columns: Array  # of the basis, in D
    pieces: PiecewiseCubic
    mediator_origin: float
    origins: Array

    def evaluate_combination(self, slopes: Array, values: Array) -> Array:
        """Evaluate the spline with `slopes` (batch, columns) at the mediator's `values` (batch, ...)."""
        result = self.pieces.evaluate_combination(slopes, values + self.mediator_origin)
        result -= (slopes @ self.origins).reshape(-1, *[1] * (values.ndim - 1))
        return result


class OutcomeTerms:
    """The outcome depends on the mediators through a few linear combinations, its *inputs*.

    Each linear predictor has one additive input, and one for each *modifier*: a pre-mediator column
    that multiplies the input. Each mediator with a spline is an input too.
    """

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.predictors = spec.outcome_equation.predictors
        has_mediator = spec.interaction_columns[:, 0] >= spec.n_premediator
        self._interactions, left, right = spec.interaction_columns[has_mediator].T
        self.modifiers, self._modifier_indices = np.unique(left, return_inverse=True)
        self._mediator_indices = np.searchsorted(spec.mediator_columns, right)
        self.is_treatment_modifier = self.modifiers >= spec.n_baseline
        # A borderline term does not count, because only some resamples have it.
        is_estimated = ~spec.is_borderline[spec.column_terms[self._interactions]]
        self.has_treatment_interaction = bool((is_estimated & (left >= spec.n_baseline)).any())
        self.splines = []
        learned = {spline.variable: spline for spline in spec.form.splines}
        for mediator, indices in zip(spec.mediators, spec.mediator_slices, strict=True):
            own = spec.get_columns(mediator)
            if mediator.knots:
                pieces, columns = mediator.pieces, np.arange(own.start + 1, own.stop)
            elif spline := learned.get(mediator.name):
                pieces, columns = spline.pieces, np.arange(spec.n_columns)[spec.get_columns(spline)]
            else:
                continue
            origins = spec.origin[own.start], spec.origin[columns]
            self.splines.append(MediatorSpline(indices.start, columns, pieces, *origins))

    @property
    def is_linear(self) -> bool:
        """Whether each mediator has one slope, which is the same in every row."""
        return not (self.splines or len(self.modifiers))

    def get_direct_coefficients(self, coefficients: Coefficients) -> Array:
        """Return the pre-mediator vectors (batch, predictors, n_premediator + 1), uncentered."""
        vectors = coefficients.get_premediator_coefficients(self._spec, self.predictors)
        if self._spec.outcome.family.is_linear:
            vectors[:, :, -1] += self._spec.origin[self._spec.outcome_equation.column]
        return vectors

    def get_mediator_slopes(self, coefficients: Coefficients) -> Array:
        """Return (batch, predictors, 1 + modifiers, c): the main effects, then the interactions."""
        outcome, columns = coefficients.slopes[:, self.predictors], self._spec.mediator_columns
        slopes = np.zeros((*outcome.shape[:2], 1 + len(self.modifiers), len(columns)))
        slopes[:, :, 0] = outcome[:, :, columns]
        interactions = outcome[:, :, self._interactions]
        slopes[:, :, 1 + self._modifier_indices, self._mediator_indices] = interactions
        return slopes

    def get_spline_slopes(self, coefficients: Coefficients) -> list[Array]:
        """Return the coefficients (batch, predictors, columns) of each spline."""
        return [coefficients.slopes[:, self.predictors, spline.columns] for spline in self.splines]

    def get_input_weights(self, coefficients: Coefficients) -> Array:
        """Return the weight (batch, inputs, c) of each mediator's column in each input."""
        slopes = self.get_mediator_slopes(coefficients)
        batch, c = len(slopes), slopes.shape[-1]
        selectors = np.zeros((batch, len(self.splines), c))
        selectors[:, range(len(self.splines)), [spline.mediator for spline in self.splines]] = 1.0
        return np.concatenate([slopes.reshape(batch, -1, c), selectors], axis=1)
