"""Simulation from the structural equations of a learned graph."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.fitting.equations import Coefficients
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array
from hcgpy.results.marginals import Marginal
from hcgpy.sampling.sample import Sample

# The effects of a nonlinear graph are averaged over this many simulated rows.
_POPULATION_SIZE = 2**14


@dataclass(frozen=True, eq=False)
class Simulator:
    """Draws each variable from its marginal distribution or its equation, in causal order."""

    options: Options
    spec: ModelSpec
    order: Array  # (s,)
    coefficients: Coefficients  # a batch of one
    marginals: list[Marginal | None]  # see `estimate_marginals`

    def draw_values(
        self, draw_uniform: Callable[[], Array], draw_error: Callable[[], Array] | None = None
    ) -> Array:
        """Return coded values (n, variables), by inverse transform of `draw_uniform()` (n,).

        If given, `draw_error()` supplies the standardized errors of the linear equations.
        """
        spec, coefficients = self.spec, self.coefficients
        uniforms = [draw_uniform() for _ in spec.variables]
        values = np.zeros((len(uniforms[0]), len(uniforms)))
        responses = [spec.treatment, *(spec.mediators[i] for i in self.order), spec.outcome]
        for k, (variable, marginal) in enumerate(zip(spec.variables, self.marginals, strict=True)):
            if variable not in responses and marginal:
                quantiles = marginal.compute_quantiles(uniforms[k])
                values[:, k] = np.clip(quantiles, variable.low, variable.high)
        # The variables of one role may depend on the interactions of all earlier ones.
        for role, variables in groupby(responses, lambda variable: variable.role):
            columns = spec.build_matrix(values)
            for variable in variables:
                k, equation = spec.variable_index[variable.name], spec.get_equation(variable.name)
                has_arms = role == "treatment" and variable.levels is not None
                predictors = equation.predictors
                if has_arms:  # Each arm has its own equation, and they are the last.
                    predictors = slice(predictors.start, None)
                fitted = coefficients.slopes[:, predictors] @ columns.T
                fitted += coefficients.intercepts[:, predictors, None]
                origin = spec.origin[spec.get_columns(variable)]
                if has_arms:
                    values[:, k] = _draw_arms(fitted[0] + origin[:, None], uniforms[k])
                elif (marginal := self.marginals[k]) is None:
                    auxiliary = coefficients.auxiliary[:, equation.auxiliary]
                    values[:, k] = variable.family.draw_values(fitted, auxiliary, uniforms[k])
                else:
                    sd = coefficients.sd[0, equation.index]
                    error = (
                        sd * draw_error() if draw_error else marginal.compute_quantiles(uniforms[k])
                    )
                    values[:, k] = fitted[0, 0] + origin[0] + error
                columns[:, spec.get_columns(variable)] = spec.encode_factor(variable, values[:, k])
        outcome = values[:, spec.variable_index[spec.outcome.name]]
        for role, column in spec.outcome.family.draw_auxiliary(outcome).items():
            values[:, spec.variable_index[self.options.get_auxiliary_columns()[role]]] = column
        return values

    def draw_population(self) -> Sample:
        """Return a reproducible Latin hypercube sample."""
        rng, n = np.random.default_rng(0), _POPULATION_SIZE
        values = self.draw_values(lambda: (np.argsort(rng.random(n)) + 0.5) / n)
        return Sample(values[None], np.ones(n), np.zeros(n, int), 1, n, n, 0, n, {})

    def decode_values(self, values: Array, names: set[str]) -> pd.DataFrame:
        """Return the variables `names` of coded `values` as a frame, with their original levels."""
        columns = {}
        for variable, coded in zip(self.spec.variables, values.T, strict=True):
            if variable.name in names and variable.levels:
                codes, is_ordered = coded.astype(int), variable.family.is_ordered
                labels = pd.Categorical.from_codes(codes, variable.levels, is_ordered)
                is_numeric = variable.is_binary and labels.categories.dtype.kind in "if"
                columns[variable.name] = np.asarray(labels) if is_numeric else labels
            elif variable.name in names:
                columns[variable.name] = coded
        return pd.DataFrame(columns)


def _draw_arms(probabilities: Array, uniform: Array) -> Array:
    """Return coded arms, from the fitted probabilities (arms − 1, n) of all but the first."""
    cumulative = np.cumsum(np.clip(probabilities, 0, 1), axis=0)
    return ((uniform > cumulative).sum(axis=0) + 1) % (len(probabilities) + 1)
