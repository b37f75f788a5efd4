"""The arithmetic of g-computation: weighted sums of potential outcomes over a block of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcgpy.estimands.estimand import Chain, MediatorConfounding, TreatmentConfounding
from hcgpy.estimators.mediators import (
    JointState,
    MediatorEquations,
    PotentialMediators,
    RowBlock,
    add_weighted_values,
    average_perturbations,
    insert_function_axis,
    subtract_control,
)
from hcgpy.estimators.outcome_terms import OutcomeTerms
from hcgpy.families.family import MediatorValues
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array


@dataclass(frozen=True)
class SimulationModel:
    """A batch of fits, arranged for g-computation. See `OutcomeTerms`."""

    spec: ModelSpec
    terms: OutcomeTerms
    direct: Array  # (batch, predictors, n_premediator + 1)
    input_weights: Array  # (batch, inputs, c)
    spline_slopes: list[Array]  # for each spline, (batch, predictors, its columns)
    inverse_link: Callable[[Array], Array]  # of the outcome
    get_equations: Callable[[int], MediatorEquations]  # by an order's index; the fits' own is 0
    downstream_slopes: Array | None  # see `MediatorSystems`

    @property
    def is_linear(self) -> bool:
        """Whether the mean outcome depends on the mediators only through their means."""
        return self.spec.outcome.family.is_linear and not self.terms.splines


class Simulation:
    """Sums weighted potential outcomes over some rows. Each result has the batch as its last axis.

    A *difference* is from the reference Y(0, M(0)), and `order` is the index of a causal order.
    """

    def __init__(self, model: SimulationModel, rows: RowBlock, weights: Array) -> None:
        self.model = model
        self._rows = rows
        self._weights = weights  # (batch, n)
        self._mediators_by_order: dict[int, PotentialMediators] = {}
        self._mean_perturbations: dict[tuple[int, int], MediatorValues] = {}
        self._references: dict[int, Array] = {}

    def evaluate_natural(self) -> Array:
        """Return (4, batch): Y(0, M(0)), then the differences of Y(1, M(1)), Y(1, M(0)), Y(0, M(1))."""
        mediators, sums = self._get_mediators(0), np.zeros((2, 2, len(self._weights)))
        for condition in (0, 1):
            for state in self._iterate_marginal_states(0, condition):
                inputs = mediators.evaluate_inputs(state, condition)
                for treatment in (0, 1):
                    sums[treatment, condition] += self._sum_outcomes(inputs, state, treatment)
        self._references[0] = sums[0, 0]
        return np.vstack([sums[0, 0], sums[[1, 1, 0], [1, 0, 1]] - sums[0, 0]])

    def evaluate_shifts(self, shifts: list[tuple[Array, Array]], order: int = 0) -> Array:
        """Return the differences (shifts, batch) when M(1) − M(0) of some columns enters the inputs.

        A shift is the indices of those columns, and their weights (batch, inputs, columns).
        """
        differences = np.zeros((len(shifts), len(self._weights)))
        for state, inputs, change in self._iterate_joint_states(order) if shifts else ():
            reference = self._sum_outcomes(inputs, state)
            for k, (columns, weights) in enumerate(shifts):
                terms = (weights[:, :, [j]] * change[:, [c]] for j, c in enumerate(columns))
                differences[k] += self._sum_outcomes(sum(terms, inputs), state) - reference
        return differences

    def evaluate_mediator_sets(self, sets: Sequence[Sequence[int]], order: int = 0) -> Array:
        """Return the differences (sets, batch) when a set takes M(1) and the rest keep M(0)."""
        spec, weights = self.model.spec, self.model.input_weights
        columns = [np.flatnonzero(np.isin(spec.column_mediators, members)) for members in sets]
        return self.evaluate_shifts([(each, weights[:, :, each]) for each in columns], order)

    def evaluate_total_mediation(self, mediator: int, order: int) -> Array:
        """Return the difference (batch,) when one mediator takes M(1) and later ones respond."""
        mediators, is_linear = self._get_mediators(order), self.model.is_linear
        equations, columns = mediators.equations, self.model.spec.mediator_slices[mediator]
        earlier = equations.order[: equations.order.index(mediator)]
        before = [node for node in equations.nonlinear_nodes if node in earlier]
        own = [node for node in equations.nonlinear_nodes if node == mediator]
        after = equations.nonlinear_nodes[len(before) + len(own) :]

        def set_treated_value(state: JointState) -> JointState:
            control, treated = state.perturbations
            if own:
                indices = range(columns.start, columns.stop)
                others = {k: value for k, value in control.items() if k not in indices}
                intervened = others | {k: treated[k] for k in indices if k in treated}
            else:
                change = mediators.compute_change(state, columns)[:, 0]
                intervened = control | {columns.start: control.get(columns.start, 0.0) + change}
            return state._replace(perturbations=(intervened, treated))

        if is_linear and not after:
            states: Iterable[JointState] = [set_treated_value(self._compute_mean_state(order))]
        else:
            states = (
                final
                for initial in mediators.list_initial_states()
                for joint in mediators.expand_state(initial, before, (0, 1))
                for treated in mediators.expand_state(joint, own, (1,))
                for final in mediators.expand_state(
                    set_treated_value(treated), after, (0,), is_linear
                )
            )
        if is_linear:
            states = [JointState((average_perturbations(states, 0), {}))]
        return self._sum_under_control(order, states) - self._compute_reference(order)

    def evaluate_path(self, chain: Chain) -> Array:
        """Return the difference (batch,) when the treatment acts only along a chain of mediators."""
        mediators, spec, rows = self._get_mediators(0), self.model.spec, self._rows
        equations, (control, treated) = mediators.equations, rows.substitutions

        def propagate_change(
            state: JointState, nodes: list[int], change: MediatorValues
        ) -> Iterator[Array]:
            """`change` is that of the chain's latest mediator, and affects only the next one."""
            if not nodes:
                inputs = mediators.evaluate_inputs(state, 0)
                shifted = add_weighted_values(inputs, self.model.input_weights, change)
                yield self._sum_outcomes(shifted, state) - self._sum_outcomes(inputs, state)
                return
            node, *later = nodes
            if node not in chain:
                for extended in mediators.expand_state(state, [node], (0,)):
                    yield from propagate_change(extended, later, change)
                return
            own, start = spec.equations[node].predictors, spec.mediator_slices[node].start
            if node == chain[0]:
                shift = rows.evaluate_baseline(equations.premediator[:, own] @ (treated - control))
                error_change = subtract_control(*rows.error_changes).get(start, 0.0)
                shift = shift + insert_function_axis(error_change)
            else:
                slopes = equations.mediator_slopes[:, own]
                shift = add_weighted_values(np.zeros((*slopes.shape[:2], 1)), slopes, change)
            if node not in equations.nonlinear_nodes:
                yield from propagate_change(state, later, {start: shift[:, 0]})
                return
            predictor = mediators.evaluate_predictor(node, state, 0)
            predictors = [predictor, predictor + shift]
            for node_state in mediators.iterate_node_states(node, predictors, state.point):
                extended = mediators.add_node_state(state, node, (0,), node_state)
                changes = subtract_control(*node_state.values).items()
                yield from propagate_change(extended, later, {start + k: v for k, v in changes})

        nodes = [node for node in equations.order if node in {*chain, *equations.nonlinear_nodes}]
        states = mediators.list_initial_states()
        return np.sum([d for state in states for d in propagate_change(state, nodes, {})], axis=0)

    def evaluate_mediator_confounding(self, confounding: MediatorConfounding) -> Array:
        """Return (cases, k, batch): see `MediatorConfounding`."""
        sizes, weights = confounding.sizes.transpose(1, 2, 0), self.model.input_weights
        differences, slices = np.zeros(sizes.shape), self.model.spec.mediator_slices
        for state, inputs, change in self._iterate_joint_states():
            differences -= self._sum_outcomes(inputs, state)
            for case, mediator in enumerate(confounding.moved):
                columns = slice(None) if mediator is None else slices[mediator]
                shifted = inputs + weights[:, :, columns] @ change[:, columns]
                predictor = self._compute_predictor(shifted, 0)
                unit_bias = confounding.directions[:, [case]] @ change
                for k, size in enumerate(sizes[case]):
                    corrected = predictor - size[:, None, None] * unit_bias
                    differences[case, k] += self._sum_means(corrected, state)
        return differences

    def evaluate_treatment_confounding(self, confounding: TreatmentConfounding) -> Array:
        """Return (k, batch): see `TreatmentConfounding`."""
        column, sizes, rows = confounding.column, confounding.sizes.T, self._rows
        mediators, differences = self._get_mediators(0), np.zeros(sizes.shape)
        for sign, treatment, condition in ((-1, 0, 0), (1, 1, int(confounding.is_total))):
            unit_bias = rows.substitutions[treatment][column, 0] - rows.columns[1 + column]
            for state in self._iterate_marginal_states(0, condition):
                inputs = mediators.evaluate_inputs(state, condition)
                predictor = self._compute_predictor(inputs, treatment)
                for k, size in enumerate(sizes):
                    corrected = predictor - size[:, None, None] * unit_bias
                    differences[k] += sign * self._sum_means(corrected, state)
        return differences

    def evaluate_controlled(self, values: Array) -> Array:
        """Return (2, batch): see `ControlledIntervention`."""
        inputs, state = (self.model.input_weights @ values)[:, :, None], JointState(({}, {}))
        control, treated = (self._sum_outcomes(inputs, state, treatment) for treatment in (0, 1))
        return np.stack([control, treated - control])

    def _get_mediators(self, order: int) -> PotentialMediators:
        cached = self._mediators_by_order
        if order not in cached:
            # To bound memory, only one alternative order is cached beside the fits' own.
            for alternative in cached.keys() - {0}:
                del cached[alternative]
            cached[order] = PotentialMediators(self.model.get_equations(order), self._rows)
        return cached[order]

    def _iterate_marginal_states(self, order: int, condition: int) -> Iterator[JointState]:
        """Yield the states under one condition, or only their mean if the model is linear."""
        states = self._get_mediators(order).iterate_states((condition,), self.model.is_linear)
        if not self.model.is_linear:
            return states
        if (order, condition) not in self._mean_perturbations:
            self._mean_perturbations[order, condition] = average_perturbations(states, condition)
        return iter([JointState((self._mean_perturbations[order, condition],) * 2)])

    def _compute_mean_state(self, order: int) -> JointState:
        states = (next(self._iterate_marginal_states(order, condition)) for condition in (0, 1))
        return JointState([state.perturbations[0] for state in states])

    def _iterate_joint_states(self, order: int = 0) -> Iterator[tuple[JointState, Array, Array]]:
        """Yield each state under both conditions, with the inputs under control and M(1) − M(0)."""
        mediators = self._get_mediators(order)
        states = mediators.iterate_states((0, 1))
        for state in [self._compute_mean_state(order)] if self.model.is_linear else states:
            yield state, mediators.evaluate_inputs(state, 0), mediators.compute_change(state)

    def _compute_reference(self, order: int) -> Array:
        if order not in self._references:
            states = self._iterate_marginal_states(order, 0)
            self._references[order] = self._sum_under_control(order, states)
        return self._references[order]

    def _sum_under_control(self, order: int, states: Iterable[JointState]) -> Array:
        mediators = self._get_mediators(order)
        sums = [self._sum_outcomes(mediators.evaluate_inputs(state, 0), state) for state in states]
        return np.sum(sums, axis=0)

    @cached_property
    def _premediator_parts(self) -> list[tuple[Array, Array]]:
        """For each condition, the linear predictor without mediators, and the modifiers' values."""
        model, rows = self.model, self._rows
        return [
            (
                rows.evaluate_baseline(model.direct @ substitution),
                substitution[model.terms.modifiers] @ rows.columns[: substitution.shape[1]],
            )
            for substitution in rows.substitutions
        ]

    def _compute_predictor(self, inputs: Array, treatment: int) -> Array:
        """Return the outcome's linear predictor (batch, predictors, n or 1) under treatment 0 or 1."""
        model, (direct, modifiers) = self.model, self._premediator_parts[treatment]
        batch, count, _ = direct.shape
        first_spline = count * (1 + len(modifiers))
        linear_inputs = inputs[:, :first_spline].reshape(batch, count, 1 + len(modifiers), -1)
        predictor = direct + linear_inputs[:, :, 0]
        for k, modifier in enumerate(modifiers, 1):
            predictor = predictor + linear_inputs[:, :, k] * modifier
        for k, spline in enumerate(model.terms.splines):
            slopes, values = model.spline_slopes[k], inputs[:, first_spline + k]
            terms = [spline.evaluate_combination(slopes[:, p], values) for p in range(count)]
            predictor = predictor + np.stack(terms, axis=1)
        return predictor

    def _sum_outcomes(self, inputs: Array, state: JointState, treatment: int = 0) -> Array:
        return self._sum_means(self._compute_predictor(inputs, treatment), state)

    def _sum_means(self, predictor: Array, state: JointState) -> Array:
        """Return the sum (batch,) of the rows' means, weighted also by the state's probability."""
        means, probability = self.model.inverse_link(predictor), state.probability
        if not isinstance(probability, float):
            means, probability = means * probability, 1.0
        if means.shape == (1, self._weights.shape[1]):  # One fit may serve a batch of weights.
            return probability * (self._weights @ means[0])
        return probability * np.vecdot(np.broadcast_to(means, self._weights.shape), self._weights)
