"""The potential mediators of some rows under two treatment conditions: 0 is control, 1 is treated.

Each row has the same errors under both. A linear mediator's error is its residual, so a linear
function of the mediators is linear in the row's observed columns and in the *perturbations*: the
values of the nonlinear mediators, and any shift that is added to a linear mediator's equation.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import NamedTuple

import numpy as np

from hcgpy.families.family import ErrorSource, MediatorState, MediatorValues
from hcgpy.graph.effects import compute_total_effects
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array, map_arrays

# The states of the nonlinear mediators are summed exactly if one condition has at most this many.
# Beyond that, a fixed number of points of a low-discrepancy sequence for each row costs less.
MAX_EXACT_STATES, QUASI_RANDOM_POINTS = 15, 16
# Their square roots generate the Richtmyer sequence, with one dimension for each nonlinear mediator.
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71)


class JointState(NamedTuple):
    """The perturbations under each condition, by index among the mediators' columns."""

    perturbations: Sequence[MediatorValues]
    probability: Array | float = 1.0
    point: int | None = None  # of the low-discrepancy sequence


@dataclass(frozen=True)
class LinearFunctions:
    """Linear functions of the mediators and the pre-mediator columns, as coefficients."""

    observed: Array  # (batch, functions, width): on the first observed columns
    premediator: Array  # (batch, functions, n_premediator + 1): on a condition's own columns
    loadings: Array  # (batch, functions, c): on the perturbations

    @cached_property
    def has_loading(self) -> list[bool]:
        """Whether each perturbation changes any of the functions."""
        return self.loadings.any(axis=(0, 1)).tolist()

    def apply_perturbations(self, values: Array, perturbations: MediatorValues) -> Array:
        """Add the effect of the perturbations to the functions' values (batch, functions, n)."""
        effective = {k: size for k, size in perturbations.items() if self.has_loading[k]}
        return add_weighted_values(values, self.loadings, effective)


class MediatorEquations:
    """A batch of the mediators' equations, in which the nonlinear mediators share one order."""

    def __init__(
        self, spec: ModelSpec, system: Array, auxiliary: Array, order: Array, input_weights: Array
    ) -> None:
        """`system` (batch, predictors, d + 1) ends in the intercepts. See also `OutcomeTerms`."""
        self.spec = spec
        self.auxiliary = auxiliary
        self.order = order.tolist()
        self.nonlinear_nodes = [node for node in self.order if node in spec.nonlinear_mediators]
        state_count = prod(spec.equations[node].family.n_states for node in self.nonlinear_nodes)
        self.is_exact = state_count <= MAX_EXACT_STATES
        self.premediator = system[:, :, [*range(spec.n_premediator), -1]]
        self.mediator_slopes = system[:, :, spec.mediator_columns]
        # A change propagates through linear equations, and stops at a nonlinear mediator.
        self._is_linear = ~np.isin(spec.column_mediators, self.nonlinear_nodes)
        predictors = spec.first_predictors[spec.column_mediators]
        linear_slopes = self.mediator_slopes[:, predictors] * self._is_linear[:, None]
        self._total_effects = compute_total_effects(linear_slopes.mT).mT
        self._linear_premediator = self.premediator[:, predictors] * self._is_linear[:, None]
        self.inputs = self._build_functions(input_weights)
        self.linear_predictors = {
            node: self._build_functions(self.mediator_slopes[:, own], self.premediator[:, own])
            for node in self.nonlinear_nodes
            for own in [spec.equations[node].predictors]
        }

    @cached_property
    def mediator_columns(self) -> LinearFunctions:
        """The mediators' columns themselves."""
        shape = self._total_effects.shape
        return self._build_functions(np.broadcast_to(np.eye(shape[1]), shape))

    def _build_functions(self, weights: Array, premediator: Array | float = 0.0) -> LinearFunctions:
        """Build the functions with `weights` (batch, functions, c) on the mediators' columns."""
        spec, columns = self.spec, self.spec.mediator_columns
        loadings = weights @ self._total_effects
        reduced_form = loadings @ self._linear_premediator
        nonlinear_loadings = loadings * ~self._is_linear
        observed = np.zeros((*loadings.shape[:2], columns[-1] + 2))
        observed[:, :, 0] = -reduced_form[:, :, -1] - nonlinear_loadings @ spec.origin[columns]
        observed[:, :, 1 : 1 + spec.n_premediator] = -reduced_form[:, :, :-1]
        observed[:, :, 1 + columns] = weights - nonlinear_loadings
        return LinearFunctions(observed, reduced_form + premediator, loadings)


@dataclass(frozen=True)
class RowBlock:
    """Some rows of a data set, with one population's fixed values."""

    columns: Array  # (d + 1, n): ones, then D as observed
    substitutions: Sequence[Array]  # `Estimator.build_substitution` for each condition
    error_changes: Sequence[MediatorValues]  # of heteroscedastic mediators, for each condition
    ranks: Array | None  # (n,): each row's index in the low-discrepancy sequence, if that is used

    def evaluate_vectors(self, vectors: Array) -> Array:
        """Return the values (batch, functions, n) of coefficient vectors on the first columns."""
        batch, functions, width = vectors.shape
        values = vectors.reshape(-1, width) @ self.columns[:width]
        return values.reshape(batch, functions, -1)

    def evaluate_baseline(self, vectors: Array) -> Array:
        """Evaluate baseline vectors. If they are constants, one value serves all rows."""
        width = 1 + np.flatnonzero(vectors.any(axis=(0, 1))).max(initial=0)
        return vectors[:, :, :1] if width == 1 else self.evaluate_vectors(vectors[:, :, :width])


class PotentialMediators:
    """The potential mediators of some rows, under one batch of equations."""

    def __init__(self, equations: MediatorEquations, rows: RowBlock) -> None:
        self.equations = equations
        self._rows = rows
        self._spec = equations.spec
        self._unperturbed: dict[tuple[int, int], Array] = {}

    def evaluate_inputs(self, state: JointState, condition: int) -> Array:
        """Return the outcome's inputs (batch, inputs, n) under a condition."""
        return self._evaluate_functions(self.equations.inputs, state, condition)

    def evaluate_predictor(self, node: int, state: JointState, condition: int) -> Array:
        """Return a nonlinear mediator's linear predictor (batch, predictors, n) under a condition."""
        return self._evaluate_functions(self.equations.linear_predictors[node], state, condition)

    def _evaluate_functions(
        self, functions: LinearFunctions, state: JointState, condition: int
    ) -> Array:
        key = id(functions), condition
        if key not in self._unperturbed:
            vectors, substitution = functions.observed.copy(), self._rows.substitutions[condition]
            vectors[:, :, : substitution.shape[1]] += functions.premediator @ substitution
            self._unperturbed[key] = self._rows.evaluate_vectors(vectors)
        return functions.apply_perturbations(self._unperturbed[key], state.perturbations[condition])

    def compute_change(self, state: JointState, columns: slice = slice(None)) -> Array:
        """Return M(1) − M(0) (batch, columns, n or 1) for some of the mediators' columns."""
        functions = map_arrays(lambda array: array[:, columns], self.equations.mediator_columns)
        control, treated = self._rows.substitutions
        change = self._rows.evaluate_baseline(functions.premediator @ (treated - control))
        return functions.apply_perturbations(change, subtract_control(*state.perturbations))

    def list_initial_states(self) -> list[JointState]:
        """List the states that have no nonlinear mediator yet: one, or one for each point."""
        if self.equations.is_exact:
            return [JointState(self._rows.error_changes)]
        return [
            JointState(self._rows.error_changes, 1 / QUASI_RANDOM_POINTS, point)
            for point in range(QUASI_RANDOM_POINTS)
        ]

    def iterate_states(
        self, conditions: Sequence[int], is_averaged: bool = False
    ) -> Iterator[JointState]:
        """Yield the joint states of all nonlinear mediators. See `expand_state`."""
        nodes = self.equations.nonlinear_nodes
        for state in self.list_initial_states():
            yield from self.expand_state(state, nodes, conditions, is_averaged)

    def expand_state(
        self,
        state: JointState,
        nodes: Sequence[int],
        conditions: Sequence[int],
        is_averaged: bool = False,
    ) -> Iterator[JointState]:
        """Yield each extension of `state` to the nonlinear `nodes`, jointly under some conditions.

        If `is_averaged`, only linear functions of them are needed, so the last node takes its mean.
        """
        if not nodes:
            yield state
            return
        node, *later = nodes
        predictors = [self.evaluate_predictor(node, state, condition) for condition in conditions]
        if is_averaged and not later and state.point is None:
            family, auxiliary = self._spec.equations[node].family, self._get_auxiliary(node)
            means = tuple(family.compute_expected_values(each, auxiliary) for each in predictors)
            yield self.add_node_state(state, node, conditions, MediatorState(means, None))
            return
        for node_state in self.iterate_node_states(node, predictors, state.point):
            extended = self.add_node_state(state, node, conditions, node_state)
            yield from self.expand_state(extended, later, conditions, is_averaged)

    def iterate_node_states(
        self, node: int, predictors: Sequence[Array], point: int | None
    ) -> Iterator[MediatorState]:
        """Yield the joint states of one nonlinear mediator under each of these linear predictors."""
        uniform = None
        if point is not None and self._rows.ranks is not None:
            position = self._rows.ranks * QUASI_RANDOM_POINTS + point + 0.5
            uniform = position * np.sqrt(_PRIMES[self.equations.nonlinear_nodes.index(node)]) % 1
        errors = ErrorSource(uniform, partial(self._evaluate_observed, node))
        family = self._spec.equations[node].family
        return family.iterate_states(predictors, self._get_auxiliary(node), errors)

    def add_node_state(
        self, state: JointState, node: int, conditions: Sequence[int], node_state: MediatorState
    ) -> JointState:
        """Return `state` with one mediator's values added under some conditions."""
        perturbations, start = list(state.perturbations), self._spec.mediator_slices[node].start
        for condition, values in zip(conditions, node_state.values, strict=False):
            added = {start + k: value for k, value in values.items()}
            perturbations[condition] = perturbations[condition] | added
        probability = _multiply_factors(state.probability, node_state.probability)
        return JointState(perturbations, probability, state.point)

    def _get_auxiliary(self, node: int) -> Array:
        return self.equations.auxiliary[:, self._spec.equations[node].auxiliary]

    def _evaluate_observed(self, node: int) -> tuple[Array, Array]:
        """Return a mediator's observed values, and its linear predictor at its observed parents."""
        spec, equations, rows = self._spec, self.equations, self._rows
        own, column = spec.equations[node].predictors, spec.equations[node].column
        vectors = np.zeros(equations.linear_predictors[node].observed.shape)
        vectors[:, :, : 1 + spec.n_premediator] = np.roll(equations.premediator[:, own], 1, 2)
        vectors[:, :, 1 + spec.mediator_columns] = equations.mediator_slopes[:, own]
        return rows.columns[1 + column] + spec.origin[column], rows.evaluate_vectors(vectors)


def add_weighted_values(total: Array, weights: Array, values: MediatorValues) -> Array:
    """Add `weights` (batch, functions, c) times the mediators' `values` to `total`."""
    for column, value in values.items():
        total = total + weights[:, :, column, None] * insert_function_axis(value)
    return total


def insert_function_axis(value: Array | float) -> Array | float:
    """Make a value (batch, n) broadcast against (batch, functions, n)."""
    return value if isinstance(value, float) else value[:, None]


def average_perturbations(states: Iterable[JointState], condition: int) -> MediatorValues:
    """Return each row's expected perturbations under a condition."""
    means: MediatorValues = {}
    for state in states:
        for column, value in state.perturbations[condition].items():
            term = _multiply_factors(state.probability, value)
            means[column] = means[column] + term if column in means else term
    return means


def subtract_control(control: MediatorValues, treated: MediatorValues) -> MediatorValues:
    """Return `treated` − `control`, either of which may hold booleans."""
    return treated | {
        column: treated.get(column, 0.0) - np.multiply(1.0, value)
        for column, value in control.items()
    }


def _multiply_factors(first: Array | float, second: Array | float | None) -> Array | float:
    """Return the product, with no pass over the rows if a factor is 1 or None."""
    if second is None or (isinstance(second, float) and second == 1):
        return first
    return second if isinstance(first, float) and first == 1 else first * second
