"""The conditional distributions from which one iteration of the chain draws missing values."""

from abc import ABC, abstractmethod

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.least_squares import solve_normal_equations
from hcgpy.sampling.sample import DataSet

# The donor pool of predictive mean matching, on each side: this fraction of the rows, and at least
# this many, so that imputations vary in small samples too.
_DONOR_FRACTION, _MIN_DONORS = 0.02, 15
# A linear probability model's predictions are truncated at this fraction of a uniform probability.
_MIN_RELATIVE_PROBABILITY = 0.01
# Breaks ties between predictions at random, as when all the other columns are factors.
_JITTER = 1e-9


class Imputer(ABC):
    """A variable's distribution given some standardized columns, the last of which is ones."""

    @abstractmethod
    def draw_values(
        self, data: DataSet, indices: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """Draw coded values (count, rows) for the rows at `indices`, given their other columns."""


class EndogenousImputer(Imputer):
    """The equation of a mediator or the outcome."""

    @abstractmethod
    def compute_log_density(self, candidates: Array, indices: Array) -> Array:
        """Return the log density (count, rows) of the response in standardized rows (count, rows, ·)."""


class LinearImputer(EndogenousImputer):
    """A linear equation. Its errors are resampled from the residuals, which preserves their shape."""

    def __init__(self, data: DataSet, node: int, columns: Array, gram: Array) -> None:
        self._response = data.spec.node_columns[node]
        # The standardized rows times this vector are the residuals.
        self._residual_map = np.zeros(len(gram))
        self._residual_map[columns] = -_regress_columns(gram, columns, self._response)
        self._residual_map[self._response] = 1.0
        self._variance = self._residual_map @ gram @ self._residual_map / gram[-1, -1]

    def draw_values(
        self, data: DataSet, indices: Array, count: int, rng: np.random.Generator
    ) -> Array:
        residuals = data.standardized @ self._residual_map
        errors = rng.choice(residuals - residuals.mean(), (count, len(indices)))
        errors *= np.sqrt(self._variance) / residuals.std()
        fitted = data.standardized[indices, self._response] - residuals[indices]
        return _unstandardize_columns(data, fitted + errors, self._response)

    def compute_log_density(self, candidates: Array, indices: Array) -> Array:
        return -((candidates @ self._residual_map) ** 2) / (2 * self._variance)


class FamilyImputer(EndogenousImputer):
    """An equation with a non-identity link, fitted by its family's likelihood."""

    def __init__(self, data: DataSet, node: int, columns: Array, weights: Array) -> None:
        self._columns = columns
        self._node = node
        self._fit = fit = fit_equation(
            data.build_likelihood(node), data.standardized[:, columns], weights
        )
        self._log_density = fit.likelihood.build_log_density(
            fit.design_matrix, weights[None], fit.parameters[None]
        )

    def draw_values(
        self, data: DataSet, indices: Array, count: int, rng: np.random.Generator
    ) -> Array:
        family = data.spec.equations[self._node].family
        predictor = self._fit.predict_linear(data.standardized[np.ix_(indices, self._columns)])[
            None
        ]
        if (offset := data.get_response(data.spec.equations[self._node]).offset) is not None:
            predictor = predictor + offset[indices]
        auxiliary, uniform = self._fit.auxiliary_parameters[None], rng.random(count * len(indices))
        return family.draw_values(np.tile(predictor, count), auxiliary, uniform).reshape(count, -1)

    def compute_log_density(self, candidates: Array, indices: Array) -> Array:
        design_matrix = candidates[..., self._columns].reshape(-1, len(self._columns))
        predictor = self._fit.predict_linear(design_matrix).reshape(-1, *candidates.shape[:2])
        return self._log_density(predictor.swapaxes(0, 1), indices)


class CovariateImputer(Imputer):
    """A baseline variable or the treatment, given the others of those.

    It uses predictive mean matching, so it draws only values that occur. A factor with more than two
    levels has a linear probability model instead.
    """

    def __init__(self, data: DataSet, variable_index: int, columns: Array, gram: Array) -> None:
        self._columns = columns
        self._variable_index = variable_index
        self._variable = data.spec.variables[variable_index]
        self._responses = np.arange(len(gram))[data.spec.get_columns(self._variable)]
        self._coefficients = _regress_columns(gram, columns, self._responses)

    def draw_values(
        self, data: DataSet, indices: Array, count: int, rng: np.random.Generator
    ) -> Array:
        predicted = data.standardized[:, self._columns] @ self._coefficients
        if (level_count := len(self._variable.levels or ())) > 2:
            others = _unstandardize_columns(data, predicted[indices], self._responses)
            probabilities = np.column_stack([1 - others.sum(axis=1), others])
            probabilities = np.maximum(probabilities, _MIN_RELATIVE_PROBABILITY / level_count)
            uniform = rng.random((count, len(indices), 1)) * probabilities.sum(
                axis=1, keepdims=True
            )
            return (uniform > np.cumsum(probabilities, axis=1)[:, :-1]).sum(axis=2).astype(float)
        n = len(predicted)
        order = np.argsort(predicted[:, 0] + _JITTER * rng.random(n))
        radius = min(max(int(_DONOR_FRACTION * n), _MIN_DONORS), n // 2)
        ranks = np.argsort(order)[indices] + rng.integers(
            -radius, radius + 1, (count, len(indices))
        )
        reflected = n - 1 - np.abs(n - 1 - np.abs(ranks))
        return data.values[order[reflected], self._variable_index]


def _regress_columns(gram: Array, columns: Array, responses: Array | int) -> Array:
    return solve_normal_equations(gram[np.ix_(columns, columns)], gram[columns][:, responses])


def _unstandardize_columns(data: DataSet, values: Array, columns: Array | int) -> Array:
    spec = data.spec
    return values * spec.scale[columns] + spec.shift[columns] + spec.origin[columns]
