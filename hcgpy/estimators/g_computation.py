"""G-computation: mean potential outcomes of any model, by evaluating each row. Nothing is random."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from hcgpy import limits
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
from hcgpy.estimators.mediators import MediatorEquations
from hcgpy.estimators.row_averages import RowAverager, Statistic
from hcgpy.estimators.simulation import Simulation, SimulationModel
from hcgpy.families.family import Measure
from hcgpy.fitting.equations import BatchFitter, Coefficients, ModelFitter
from hcgpy.fitting.replicates import ReplicateFits, Replicates
from hcgpy.fitting.resamples import draw_resamples
from hcgpy.graph.effects import compute_total_effects
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array, concatenate_arrays, index_arrays
from hcgpy.numerics.parallel import run_blocks
from hcgpy.sampling.schemes import Bootstrap

# These bound the memory of the cached means: the number of entries, and the populations in each.
_MAX_CACHE_ENTRIES, _MAX_CACHED_POPULATIONS = 256, 256
# Measured nanoseconds to evaluate one row's potential outcome in one replicate.
_ROW_COST = 8
# HTM and HDM that differ by less than this, relative to the mean outcomes, differ by rounding error.
_ROUNDING_TOLERANCE = 1e-13


@dataclass(frozen=True)
class MediatorSystems:
    """The state of g-computation for a batch of fits: the mediators' equations under some orders.

    Order 0 is the fit's own. With a nonlinear mediator, `fit_alternative_orders` adds the others.
    """

    systems: Array  # (batch, orders, predictors, d + 1): slopes, and intercepts last
    auxiliary: Array  # (batch, orders, the mediators' auxiliary parameters)
    orders: Array  # (batch, orders, s)
    slots: list[list[int]]  # the index of each slot's order, if any mediator is nonlinear
    tied: list[list[bool]]  # whether each slot's order is tied for best
    downstream_slopes: Array | None  # if all are linear, `Estimator.compute_downstream_slopes`


class GComputation(Estimator):
    """The estimator for a non-identity link in any equation, or a mediator named in `splines`."""

    description = "by g-computation over the rows"
    is_multithreaded = True
    has_costly_orders = True
    grid_size = 21
    plot_grid_size = 11
    max_trial_rows = 10_000

    @classmethod
    def count_stored_copies(cls, design: Design) -> int:
        # The coefficients, their system, and about four alternative orders for each mediator.
        return 2 + 4 * len(design.spec.mediators) if design.spec.nonlinear_mediators else 2

    @classmethod
    def check_size(cls, design: Design) -> None:
        s, label = len(design.spec.mediators), "mediators in a model without a closed form"
        limits.check_size(s, limits.MAX_MEDIATORS_G_COMPUTATION, label, "Screen or combine them.")
        super().check_size(design)

    def build_state(
        self, batch: BatchFitter, coefficients: Coefficients, order: Array
    ) -> MediatorSystems:
        if self.design.spec.nonlinear_mediators:
            return self._build_systems(coefficients, order)
        downstream_slopes = self.compute_downstream_slopes(batch, coefficients)
        return self._build_systems(coefficients, order, downstream_slopes)

    def build_known_state(self, coefficients: Coefficients) -> MediatorSystems:
        """Build the state of equations that are given, in a known order, and not fitted."""
        spec, order = self.design.spec, self.orders.best
        if spec.nonlinear_mediators:
            return self._build_systems(coefficients, order)
        mediator_slopes = coefficients.slopes[:, : len(order), spec.mediator_columns]
        effects = compute_total_effects(mediator_slopes.mT) - np.eye(len(order))
        downstream_slopes = effects @ self.outcome.get_input_weights(coefficients).mT
        return self._build_systems(coefficients, order, downstream_slopes[:, :, None])

    def _build_systems(
        self, coefficients: Coefficients, order: Array, downstream_slopes: Array | None = None
    ) -> MediatorSystems:
        """Collect the mediators' equations, which were fitted under one `order` (s,) or (batch, s)."""
        last = self.design.spec.mediator_equations[-1]
        predictors = slice(last.predictors.stop)
        parts = coefficients.slopes[:, predictors], coefficients.intercepts[:, predictors, None]
        orders = np.broadcast_to(order, (len(coefficients.sd), order.shape[-1]))
        return MediatorSystems(
            systems=np.concatenate(parts, axis=2)[:, None],
            auxiliary=coefficients.auxiliary[:, None, : last.auxiliary.stop].copy(),
            orders=orders[:, None].copy(),
            slots=self.orders.slots.tolist() if downstream_slopes is None else [],
            tied=self.orders.tied.tolist(),
            downstream_slopes=downstream_slopes,
        )

    def fit_alternative_orders(self, replicates: Replicates, fitter: ModelFitter) -> Replicates:
        """Refit the mediators under each plausible order, if any of them is nonlinear."""
        state: MediatorSystems = replicates.fits.estimator_state
        if state.downstream_slopes is not None or np.max(state.slots) < state.systems.shape[1]:
            return replicates

        def fit_block(block: slice) -> MediatorSystems:
            batch = BatchFitter(fitter, draw_resamples(self.design, replicates.scheme, block))
            alternatives = [
                self._build_systems(batch.fit_mediator_equations(order), order)
                for order in self.orders.permutations[1:]
            ]
            return concatenate_arrays([index_arrays(state, block), *alternatives], axis=1)

        if "alternative orders" not in replicates.cache:
            blocks = replicates.scheme.split_blocks(fitter.block_size)
            label = self.get_progress_label("Other orders")
            parts = [part for _, part in run_blocks(fit_block, blocks, self.n_jobs, label)]
            fits = replace(replicates.fits, estimator_state=concatenate_arrays(parts))
            replicates.cache["alternative orders"] = replace(replicates, fits=fits)
        return replicates.cache["alternative orders"]

    def linearize_replicates(self, replicates: Replicates, point: Replicates) -> Replicates:
        """See `RowAverager.compute_means`."""
        if not isinstance(replicates.scheme, Bootstrap):
            return replicates
        key = "linearized", point
        if key not in replicates.cache:
            replicates.cache[key] = replace(replicates, expansion_point=point, cache={})
        return replicates.cache[key]

    def cache_means(self, replicates: Replicates, estimand: Estimand[NaturalIntervention]) -> None:
        self.estimate_means(replicates, estimand)

    def check_workload(self, population_count: int) -> None:
        limits.check_size(
            population_count * self.design.sample.n_stored * (self.design.options.n_boot + 1),
            limits.MAX_SIMULATED_ROWS,
            "rows to simulate (profiles times rows times resamples)",
            f"Ask for fewer distinct profiles, or lower {format_arg('n_boot')}.",
        )

    def estimate_profile_cost(self) -> float:
        spec = self.design.spec
        outcome_count = 4 + len(spec.mediators) + 4 * len(spec.nonlinear_mediators)
        return _ROW_COST * self.design.sample.n_stored * outcome_count

    def estimate_means(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> PotentialOutcomeMeans:
        populations, intervention = estimand.populations, estimand.intervention
        if len(populations) > _MAX_CACHED_POPULATIONS or populations.groups is not None:
            return self._compute_means(replicates, estimand)
        key = (
            (estimand.comparison, estimand.measure, intervention.moved, intervention.responding),
            (tuple(populations.fixed), populations.coded.tobytes(), populations.conditioning),
        )
        if key not in replicates.cache:
            if len(replicates.cache) >= _MAX_CACHE_ENTRIES:
                replicates.cache.clear()
            replicates.cache[key] = self._compute_means(replicates, estimand)
        return replicates.cache[key]

    def _compute_means(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> PotentialOutcomeMeans:
        intervention = estimand.intervention
        if intervention.responding:
            direct_only = replace(estimand, intervention=replace(intervention, responding=0))
            means = self.estimate_means(replicates, direct_only)
            return self._add_total_mediation(replicates, estimand, means)

        def compute_sums(simulation: Simulation, _: Array) -> Array:
            overall = simulation.evaluate_natural()
            return np.vstack([overall, simulation.evaluate_mediator_sets(intervention.moved)])

        sums = self._average_rows(replicates, estimand, compute_sums)
        return PotentialOutcomeMeans(sums[:, 0], sums[:, 1:4], sums[:, 4:])

    def _add_total_mediation(
        self,
        replicates: Replicates,
        estimand: Estimand[NaturalIntervention],
        means: PotentialOutcomeMeans,
    ) -> PotentialOutcomeMeans:
        """Add the potential outcomes in which one mediator takes M(1) and later ones respond."""
        state: MediatorSystems = replicates.fits.estimator_state
        mediators = [i for (i,) in estimand.intervention.moved[: estimand.intervention.responding]]
        average_rows = partial(self._average_rows, replicates, estimand)
        hdm = means.by_mediator_set[:, : len(mediators), None]
        # Slots with the same order, or the same downstream slopes, are evaluated once.
        if state.downstream_slopes is None:
            keys = [[(order, i) for order in state.slots[i]] for i in mediators]
            # An order that varies between replicates needs its own pass, which groups them by it.
            varies = (state.orders != state.orders[:1]).any(axis=(0, 2))
            passes: dict[int, list[tuple[int, int]]] = {}
            for order, i in sorted({key for row in keys for key in row}):
                passes.setdefault(order if varies[order] else 0, []).append((order, i))
            cases = [key for each in passes.values() for key in each]
            parts = [average_rows(partial(_evaluate_orders, each), k) for k, each in passes.items()]
        else:
            slopes = state.downstream_slopes
            keys = [[(slot, i) for slot in _find_equal_slots(slopes[:, i])] for i in mediators]
            cases = sorted({key for row in keys for key in row})
            parts = [average_rows(partial(_evaluate_downstream_slopes, cases))]
        case_indices = [[cases.index(key) for key in row] for row in keys]
        plausible = np.concatenate(parts, axis=1)[:, case_indices]
        if state.downstream_slopes is None:
            plausible += hdm * (np.array(state.slots)[mediators, :, None] != 0)

        # A mediator that has no descendant must have a HIM of exactly zero.
        assert means.reference is not None
        size = (np.abs(means.reference) + np.abs(means.overall).max(axis=1))[:, None, None]
        plausible = np.where(np.abs(plausible - hdm) <= _ROUNDING_TOLERANCE * size, hdm, plausible)
        tied = np.where(np.array(state.tied)[mediators, :, None], plausible, plausible[:, :, :1])
        return replace(means, tied=tied, plausible=plausible)

    def estimate_differences(
        self, replicates: Replicates, estimand: Estimand[Intervention]
    ) -> Array:
        intervention = estimand.intervention
        if isinstance(intervention, PathIntervention):
            systems = self._build_systems(intervention.mediators, intervention.order)
            fits = replace(replicates.fits, estimator_state=systems)
            replicates = Replicates(replicates.design, replicates.scheme, fits)

        def compute_sums(simulation: Simulation, indices: Array) -> Array:
            match intervention:
                case ControlledIntervention():
                    return simulation.evaluate_controlled(intervention.values)
                case PathIntervention():
                    return np.stack(list(map(simulation.evaluate_path, intervention.chains)))
                case MediatorConfounding():
                    confounding = index_arrays(intervention, indices)
                    return simulation.evaluate_mediator_confounding(confounding)
                case TreatmentConfounding():
                    bias = index_arrays(intervention, indices)
                    return simulation.evaluate_treatment_confounding(bias)

        return self._average_rows(replicates, estimand, compute_sums)

    def _average_rows(
        self, replicates: Replicates, estimand: Estimand[Any], statistic: Statistic, order: int = 0
    ) -> Array:
        """Return a statistic's weighted means (populations, ..., replicates) over all rows."""
        treatments = self.design.control, estimand.comparison.treated
        build_model = partial(self._build_model, measure=estimand.measure)
        averager = RowAverager(
            self, estimand.populations, treatments, build_model, statistic, order
        )
        return averager.compute_means(replicates)

    def _build_model(self, fits: ReplicateFits, measure: Measure) -> SimulationModel:
        spec, terms, coefficients = self.design.spec, self.outcome, fits.coefficients
        state: MediatorSystems = fits.estimator_state
        input_weights = terms.get_input_weights(coefficients)

        @cache
        def get_equations(k: int) -> MediatorEquations:
            return MediatorEquations(
                spec, state.systems[:, k], state.auxiliary[:, k], state.orders[0, k], input_weights
            )

        auxiliary = coefficients.auxiliary[:, spec.outcome_equation.auxiliary]
        return SimulationModel(
            spec=spec,
            terms=terms,
            direct=terms.get_direct_coefficients(coefficients),
            input_weights=input_weights,
            spline_slopes=terms.get_spline_slopes(coefficients),
            inverse_link=spec.outcome.family.build_inverse_link(auxiliary, measure),
            get_equations=get_equations,
            downstream_slopes=state.downstream_slopes,
        )


def _evaluate_orders(cases: list[tuple[int, int]], simulation: Simulation, _: Array) -> Array:
    """Return HTM for each (order, mediator) case, or HIM if the order is an alternative one.

    With a nonlinear mediator each order has its own equations, and so a slightly different HDM. That
    difference is not indirect mediation, so an alternative order's own HDM is subtracted.
    """
    parts = []
    for order, group in groupby(cases, key=lambda case: case[0]):
        mediators = [mediator for _, mediator in group]
        effects = np.stack([simulation.evaluate_total_mediation(i, order) for i in mediators])
        if order:
            effects -= simulation.evaluate_mediator_sets([(i,) for i in mediators], order)
        parts.append(effects)
    return np.concatenate(parts)


def _evaluate_downstream_slopes(
    cases: list[tuple[int, int]], simulation: Simulation, _: Array
) -> Array:
    """Return HTM for each (slot, mediator) case, when all mediators are linear."""
    weights, slopes = simulation.model.input_weights, simulation.model.downstream_slopes
    assert slopes is not None
    return simulation.evaluate_shifts(
        [(np.array([i]), (weights[:, :, i] + slopes[:, i, slot])[..., None]) for slot, i in cases]
    )


def _find_equal_slots(slopes: Array) -> list[int]:
    """Return for each slot of `slopes` (batch, slots, inputs) the first slot that equals it."""
    slots = range(slopes.shape[1])
    return [int((slopes == slopes[:, [slot]]).all(axis=(0, 2)).argmax()) for slot in slots]
