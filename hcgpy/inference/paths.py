"""Path-specific effects: the indirect effect, decomposed over chains of mediators."""

import heapq
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.estimands.estimand import Chain, Estimand, PathIntervention
from hcgpy.estimands.populations import Populations
from hcgpy.estimators.averages import PopulationAverager
from hcgpy.estimators.base import Estimator
from hcgpy.fitting.equations import BatchFitter, Coefficients
from hcgpy.fitting.replicates import Replicates
from hcgpy.fitting.resamples import draw_resamples
from hcgpy.inference.intervals import BoundedValues, make_unbounded
from hcgpy.inference.queries import Query, compute_column_contrast, compute_row_inverse_df
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.parallel import run_blocks

# Refitting an alternative order costs about s·d² operations in each resample. Their total is limited
# to this budget, but at least `_MIN_ORDERS` orders are refitted.
_REFIT_BUDGET, _MIN_ORDERS = 20_000_000, 8
# Under a non-identity link, the approximate change in a mediator, in its standard deviations, per
# latent standard deviation of its linear predictor. It is exact for a probit at probability 1/2.
_LINK_ATTENUATION = 0.8


class PathCase(NamedTuple):
    """The chains listed for one population and comparison."""

    population: Populations
    comparison: Comparison
    chains: list[Chain]


def find_largest_chains(
    study: Study, population: Populations, comparison: Comparison, max_count: int
) -> list[Chain]:
    """Return the chains with the largest absolute effects, by best-first search.

    In a nonlinear model they are ranked by the linear approximation of each edge.
    """
    first, between, last = _compute_edge_weights(study, population, comparison)
    bound = last.copy()  # the largest product of weights from each mediator to the outcome
    for i in study.orders.best[::-1]:
        bound[i] = max(last[i], (between[i] * bound).max())
    # An entry has the negated bound on a chain's effect, whether it is partial, the chain, its weight.
    heap: list[tuple[float, bool, Chain, float]] = [
        (-first[i] * bound[i], True, (int(i),), first[i]) for i in np.flatnonzero(first * bound)
    ]
    heapq.heapify(heap)
    chains: list[Chain] = []
    while heap and len(chains) < max_count:
        _, is_partial, chain, weight = heapq.heappop(heap)
        if not is_partial:
            chains.append(chain)
            continue
        if last[chain[-1]]:
            heapq.heappush(heap, (-weight * last[chain[-1]], False, chain, weight))
        for j in np.flatnonzero(between[chain[-1]] * bound):
            extended = weight * between[chain[-1], j]
            heapq.heappush(heap, (-extended * bound[j], True, (*chain, int(j)), extended))
    return chains


def _compute_edge_weights(
    study: Study, population: Populations, comparison: Comparison
) -> tuple[Array, Array, Array]:
    """Return the absolute weights into the mediators (s,), between them (s, s) and out of them (s,)."""
    spec, coefficients = study.design.spec, study.point.fits.coefficients
    terms, linked = study.estimator.outcome, spec.nonlinear_mediators
    slopes = coefficients.slopes.mean(axis=0)[: spec.mediator_equations[-1].predictors.stop]
    predictor_starts = [equation.predictors.start for equation in spec.mediator_equations]
    column_starts = [span.start for span in spec.mediator_slices]
    derivatives = np.ones(len(spec.mediators))  # of each mediator in its linear predictor
    sd = spec.scale[spec.node_columns[linked]]
    derivatives[linked] = _LINK_ATTENUATION * sd / coefficients.sd[0, linked]

    def reduce_predictors(weights: Array) -> Array:
        return (np.maximum.reduceat(np.abs(weights), predictor_starts).T * derivatives).T

    contrast = compute_column_contrast(study, population, comparison)[0]
    first = reduce_predictors(slopes[:, : spec.n_premediator] @ contrast)
    by_column = reduce_predictors(slopes[:, spec.mediator_columns])
    between = np.maximum.reduceat(by_column, column_starts, axis=1).T
    modifiers = study.estimator.build_substitution(study.design.control)[[-1, *terms.modifiers]]
    modifiers = np.broadcast_to(modifiers, (len(study.point), *modifiers.shape))
    at_control = PopulationAverager(study.point, population, {}).average_forms(modifiers)[0, :, 0]
    last = np.abs(at_control @ terms.get_mediator_slopes(coefficients).mean(axis=0)).max(axis=0)
    return first, between, np.maximum.reduceat(last, column_starts)


def build_paths_query(study: Study, cases: list[PathCase]) -> Query:
    """Return the query of the effect along each chain of each case, bounded over plausible orders."""
    design, orders = study.design, study.orders
    all_chains = [chain for case in cases for chain in case.chains]
    alternatives = _select_alternative_orders(study, all_chains)
    # The mediators whose equations an alternative order refits, or None for all.
    refitted = None
    if design.spec.is_linear_in_errors:
        refitted = np.isin(np.arange(len(orders.best)), [i for chain in all_chains for i in chain])
    # A pruned mediator with a non-identity link was fitted under each resample's own order.
    has_best_order = design.options.debias == "full" or not design.spec.nonlinear_mediators

    def estimate_paths(
        estimator: Estimator, replicates: Replicates, mediators: Coefficients, order_index: int
    ) -> Array:
        """Return the effects (1, chains, batch) under one order, with zero for chains that violate it."""
        position, parts = orders.positions[order_index], []
        for population, comparison, chains in cases:
            is_valid = [all(position[i] < position[j] for i, j in pairwise(c)) for c in chains]
            parts.append(np.zeros((1, len(chains), len(replicates))))
            if valid := list(compress(chains, is_valid)):
                intervention = PathIntervention(valid, mediators, orders.permutations[order_index])
                estimand = Estimand(comparison, intervention, population)
                parts[-1][:, is_valid] = estimator.estimate_differences(replicates, estimand)
        return np.concatenate(parts, axis=1)

    def evaluate_rows(replicates: Replicates, _: slice) -> list[BoundedValues]:
        if has_best_order and not alternatives:
            coefficients = replicates.fits.coefficients
            return [make_unbounded(estimate_paths(study.estimator, replicates, coefficients, 0))]
        serial = replace(study.estimator, n_jobs=1, progress=False)

        def evaluate_block(block: slice) -> Array:
            part = replicates.take_block(block)
            batch = BatchFitter(study.fitter, draw_resamples(design, replicates.scheme, block))
            coefficients = part.fits.coefficients
            if not has_best_order:
                coefficients = batch.fit_mediator_equations(orders.best)
            by_order = [estimate_paths(serial, part, coefficients, 0)]
            for index in alternatives:
                coefficients = batch.fit_mediator_equations(orders.permutations[index], refitted)
                by_order.append(estimate_paths(serial, part, coefficients, index))
            return np.stack([by_order[0], np.min(by_order, axis=0), np.max(by_order, axis=0)])

        blocks = replicates.scheme.split_blocks(study.fitter.block_size)
        label = study.estimator.get_progress_label("Paths")
        parts = run_blocks(evaluate_block, blocks, study.estimator.n_jobs, label)
        return [BoundedValues(*np.concatenate([part for _, part in parts], axis=-1))]

    def compute_inverse_df(_: slice) -> Array:
        parts = [
            compute_row_inverse_df(study, population, comparison, [chain[:1] for chain in chains])
            for population, comparison, chains in cases
        ]
        return np.hstack(parts)

    return Query(1, len(all_chains), evaluate_rows, compute_inverse_df)


def _select_alternative_orders(study: Study, chains: list[Chain]) -> list[int]:
    """Return the other plausible orders within the budget, starting with those of the first chains."""
    spec, slots = study.design.spec, study.orders.slots
    mediators = [*(i for chain in chains for i in chain), *range(len(slots))]
    indices = dict.fromkeys(int(k) for i in dict.fromkeys(mediators) for k in slots[i] if k)
    return list(indices)[: max(_REFIT_BUDGET // (len(slots) * spec.n_columns**2), _MIN_ORDERS)]
