"""Read a fit saved in format 1.

Its arrays hold the sample's fit first, and then the resamples'. Each resample chose its own
plausible orders. Those draws are kept.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hcgpy.arguments.options import Options
from hcgpy.design.design import Design
from hcgpy.estimators import select_estimator
from hcgpy.estimators.base import Estimator
from hcgpy.estimators.closed_form import ClosedForm
from hcgpy.estimators.g_computation import MediatorSystems
from hcgpy.estimators.linear_contrast import ReducedForms
from hcgpy.families import Binary, Gaussian
from hcgpy.fitting.equations import Coefficients, ModelFitter
from hcgpy.fitting.replicates import ReplicateFits, Replicates
from hcgpy.fitting.resamples import draw_resamples, resample_original
from hcgpy.graph.effects import compute_total_effects
from hcgpy.inference.study import Study, find_plausible_orders
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import FunctionalForm
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array, index_arrays
from hcgpy.sampling.sample import Sample
from hcgpy.serialization.checks import check_design, require_consistency
from hcgpy.structure.learner import SearchTuning, build_problem, score_alternative_orders
from hcgpy.structure.orders import PlausibleOrders

type SavedFit = Mapping[str, Any]
_TIED = 2  # the status of an order that scores as well as the best; 0 is that of an unused slot
_RESAMPLE_BLOCK_SIZE = 50  # bounds the memory of the resamples' moments


def read_format_1(saved: SavedFit) -> Study:
    """Return the study from the file's header and arrays, merged into one mapping."""
    design = _read_design(saved)
    tuning = SearchTuning(
        edge_penalty=saved["tuning.penalty"],
        order_margin=saved["tuning.margin"],
        error_variance=saved["tuning.variance"],
        design_effects=saved["tuning.inflation"],
        order=saved["tuning.order"],
    )
    check_design(design, tuning)
    old = {
        key.removeprefix("estimates."): saved[key] for key in saved if key.startswith("estimates.")
    }
    require_consistency(all(len(array) == design.options.n_boot + 1 for array in old.values()))
    require_consistency(
        old["slopes"].shape[1:] == (len(design.spec.predictor_nodes), design.spec.n_columns)
    )
    require_consistency((np.sort(old["order"], axis=1) == np.arange(len(tuning.order))).all())

    estimator = select_estimator(design)(
        design, _rebuild_orders(design, tuning, saved["may_precede"]), *saved["running"]
    )
    coefficients = Coefficients(
        slopes=old["slopes"],
        intercepts=old["intercepts"],
        auxiliary=np.empty((len(old["sd"]), 0)),
        sd=old["sd"],
        penalized=old["penalised"],
        converged=np.ones(old["sd"].shape, bool),
    )
    if isinstance(estimator, ClosedForm):
        estimator_state: Any = _build_reduced_forms(estimator, coefficients, old)
    else:
        estimator_state = _build_mediator_systems(estimator, coefficients, old)
    fits = ReplicateFits(
        coefficients,
        old["order"],
        old["selected"],
        old["h1"],
        old["smoothed"],
        old["mean"],
        estimator_state,
    )
    point = Replicates(design, design.original, index_arrays(fits, slice(1)))
    bootstrap = Replicates(design, design.bootstrap, index_arrays(fits, slice(1, None)))
    return Study(tuning, estimator, point, bootstrap)


def _read_design(saved: SavedFit) -> Design:
    options = Options(**saved["options"], form="linear")
    variables = [
        Variable(
            name=old["name"],
            role=old["role"],
            low=old["low"],
            high=old["high"],
            is_binary=old["two_valued"],
            levels=old["levels"],
            knots=old["knots"],
            family=Binary(options.link or "logit") if old["logistic"] else Gaussian(),
        )
        for old in saved["variables"]
    ]
    spec = ModelSpec(
        variables,
        options.interactions,
        FunctionalForm(),
        options.center,
        saved["layout.mean"],
        saved["layout.sd"],
    )
    sample = Sample(
        values=saved["sample.values"][None],
        weights=saved["sample.weights"],
        units=saved["sample.units"],
        n_units=saved["sample.n_units"],
        n_obs=saved["sample.n_obs"],
        n_given=saved["sample.n_given"],
        n_clusters=saved["sample.n_clusters"],
        effective_size=saved["sample.effective_size"],
        missing_counts=saved["sample.missing"],
        pooled_moments=saved["sample.pooled"] if saved["sample.pooled"].size else None,
    )
    return Design(options, spec, sample, *saved["contrast"])


def _rebuild_orders(design: Design, tuning: SearchTuning, may_precede: Array) -> PlausibleOrders:
    """Search for the plausible orders, which a jackknife needs. The file has only `may_precede`."""
    fitter, sample = ModelFitter(design, build_problem(design, tuning)), resample_original(design)
    search, candidates = score_alternative_orders(
        design, fitter.problem, tuning, sample.cov, sample.weights, tuning.order[None]
    )
    orders = find_plausible_orders(
        fitter, tuning, sample, search, replace(candidates, best=tuning.order)
    )
    return replace(orders, may_precede=may_precede)


def _compute_downstream_slopes(
    estimator: Estimator, coefficients: Coefficients, old: SavedFit
) -> tuple[Array, Array]:
    """Return the downstream slopes (fits, s, slots, inputs) under tied and plausible orders."""
    inputs = estimator.outcome.get_input_weights(coefficients).mT
    if not old["responses"].size:  # The file has each mediator's total slope.
        return old["tied"] - inputs[:, :, None], old["plausible"] - inputs[:, :, None]
    downstream = (old["responses"] - np.eye(inputs.shape[1])[:, None]) @ inputs[:, None]
    status, best = old["status"][..., None], downstream[:, :, :1]
    return np.where(status == _TIED, downstream, best), np.where(status > 0, downstream, best)


def _build_reduced_forms(
    estimator: ClosedForm, coefficients: Coefficients, old: SavedFit
) -> ReducedForms:
    design, spec, s = estimator.design, estimator.design.spec, len(estimator.orders.best)
    system = old["system"]
    if not system.size:
        system = np.concatenate(
            [coefficients.slopes[:, :s], coefficients.intercepts[:, :s, None]], axis=2
        )
    total_effects = compute_total_effects(system[:, :, spec.mediator_columns].mT).mT
    features = total_effects @ system[:, :, [*range(spec.n_premediator), -1]]
    if old["zeta"].size:
        features[:, :, spec.n_baseline : spec.n_premediator] = old["zeta"]
    # The resamples are drawn again for their moments, which the file does not have.
    moments = [estimator.compute_second_moments(resample_original(design))]
    if moments[0].size:
        scheme = design.bootstrap
        moments += [
            estimator.compute_second_moments(draw_resamples(design, scheme, block))
            for block in scheme.split_blocks(_RESAMPLE_BLOCK_SIZE)
        ]
    else:
        moments *= len(features)
    return ReducedForms(
        features, *_compute_downstream_slopes(estimator, coefficients, old), np.concatenate(moments)
    )


def _build_mediator_systems(
    estimator: Estimator, coefficients: Coefficients, old: SavedFit
) -> MediatorSystems:
    """Each slot is stored twice: once among the tied orders, and once among the plausible ones."""
    count, s, slots = old["status"].shape
    tied = [[True] * slots + [False] * slots] * s
    systems, orders = old["system"][:, None], old["order"][:, None]
    if old["responses"].size:
        downstream = np.concatenate(
            _compute_downstream_slopes(estimator, coefficients, old), axis=2
        )
        return MediatorSystems(systems, np.empty((count, 1, 0)), orders, [], tied, downstream)
    distinct = [(systems[:, 0], orders[:, 0])]
    system_indices = np.zeros((s, 2 * slots), int)
    is_active = np.concatenate([old["status"] == _TIED, old["status"] > 0], axis=2)
    for i, k in np.argwhere(is_active.any(axis=0)):
        if slot := k % slots:
            members = is_active[:, i, k]
            system = np.where(
                members[:, None, None], old["rival_systems"][:, i, slot], systems[:, 0]
            )
            order = np.where(members[:, None], old["rival_orders"][:, i, slot], orders[:, 0])
            same = (n for n, (known, _) in enumerate(distinct) if np.array_equal(known, system))
            system_indices[i, k] = next(same, len(distinct))
            if system_indices[i, k] == len(distinct):
                distinct.append((system, order))
    systems, orders = (np.stack(parts, axis=1) for parts in zip(*distinct, strict=True))
    return MediatorSystems(
        systems, np.empty((count, len(distinct), 0)), orders, system_indices.tolist(), tied, None
    )
