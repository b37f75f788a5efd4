"""Structure learning and estimation, on the sample and on each resample."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.estimators import select_estimator
from hcgpy.estimators.base import Estimator
from hcgpy.estimators.g_computation import GComputation
from hcgpy.fitting.equations import BatchFitter, Coefficients, ModelFitter
from hcgpy.fitting.replicates import ReplicateFits, Replicates
from hcgpy.fitting.resamples import Resamples, draw_resamples, resample_original
from hcgpy.inference.effective_df import EffectiveDf
from hcgpy.inference.reselection import Reselection, build_reselection
from hcgpy.inference.selection import ScreenSelection
from hcgpy.messages import format_setting
from hcgpy.numerics.arrays import Array, concatenate_arrays, index_arrays, map_arrays
from hcgpy.numerics.moments import compute_residual_covariance
from hcgpy.numerics.parallel import run_blocks, run_interruptibly
from hcgpy.sampling.schemes import Jackknife, ResamplingScheme
from hcgpy.structure.learner import (
    SearchTuning,
    build_problem,
    find_initial_order,
    learn_graphs,
    tune_search,
)
from hcgpy.structure.orders import PlausibleOrders, choose_orders
from hcgpy.structure.problem import OrderCandidates, SearchResult, get_allowed_terms


@dataclass(frozen=True, eq=False)
class Study:
    """A design's estimator, with the fits to the sample and to its bootstrap resamples."""

    tuning: SearchTuning
    estimator: Estimator
    point: Replicates  # one fit for each data set
    bootstrap: Replicates
    selection: ScreenSelection | None = None  # of the mediators, by a screen of the same data

    @property
    def design(self) -> Design:
        """The options, model specification and sample."""
        return self.estimator.design

    @property
    def orders(self) -> PlausibleOrders:
        """The plausible orders of the mediators."""
        return self.estimator.orders

    @cached_property
    def fitter(self) -> ModelFitter:
        """The fitter for further replicates and for alternative orders."""
        problem = build_problem(self.design, self.tuning)
        return ModelFitter(self.design, problem, self.point.fits.one_step_nodes)

    @cached_property
    def jackknife(self) -> Replicates:
        """The jackknife fits, which give BCa intervals their acceleration."""
        scheme = Jackknife(self.design.sample)
        template = _fit_block(self.estimator, self.fitter, scheme, slice(0, 1))
        fits = _fit_replicates(self.estimator, self.fitter, scheme, template)
        return Replicates(self.design, scheme, fits)

    @cached_property
    def effective_df(self) -> EffectiveDf:
        """The effective degrees of freedom of the design's contrasts."""
        return EffectiveDf(self.design)

    @property
    def needs_widening(self) -> bool:
        """Whether any interval may need a small-sample correction."""
        return not self.effective_df.is_large_sample

    @cached_property
    def reselection(self) -> Reselection | None:
        """The adjustment of the draws for the selection of added terms and of screened mediators."""
        adjustment = None
        if self.design.options.debias == "full":  # Otherwise each resample selects its own terms.
            slopes = self.bootstrap.fits.coefficients.slopes
            adjustment = build_reselection(self.design.spec, slopes)
        if self.selection is None or not len(self.bootstrap):
            return adjustment
        return self.selection.extend_reselection(adjustment)

    def drop_resamples(self) -> Study:
        """Return the study without its bootstrap, for point estimates alone."""
        no_fits = index_arrays(self.bootstrap.fits, slice(0))
        return replace(self, bootstrap=Replicates(self.design, self.bootstrap.scheme, no_fits))


def run_study(design: Design, n_jobs: int | None, progress: bool) -> Study:
    """Tune and fit on the sample, then repeat the structure search and the fit in every resample."""
    fit_sample = partial(_fit_sample, design, n_jobs, progress)
    tuning, fitter, estimator, point = run_interruptibly(fit_sample)
    bootstrap = _fit_replicates(estimator, fitter, design.bootstrap, point)
    if (compact := estimator.compact_design()) is not design:
        estimator = replace(estimator, design=compact)
    return _assemble_study(tuning, estimator, point, [bootstrap])


def _fit_sample(
    design: Design, n_jobs: int | None, progress: bool
) -> tuple[SearchTuning, ModelFitter, Estimator, ReplicateFits]:
    scheme = design.original
    data_sets = [draw_resamples(design, scheme, block) for block in scheme.split_blocks(1)]
    if not all(data.converged[0] and not data.smoothed[0] for data in data_sets):
        raise InputError(
            f"{format_setting('missing', 'ml')} did not converge: too few rows are complete for the "
            "missing values to be estimated.",
            f"Remove the mediator with the most missing values, or use {format_setting('missing', 'drop')}.",
            argument="missing",
        )
    pooled_cov = np.mean([data.search_cov for data in data_sets], axis=0)
    pooled = replace(data_sets[0], search_cov=pooled_cov)
    tuning, search, candidates = tune_search(design, pooled_cov, pooled.weights)
    fitter = ModelFitter(design, build_problem(design, tuning)).choose_one_step_nodes(tuning.order)
    orders = find_plausible_orders(fitter, tuning, pooled, search, candidates)
    estimator = select_estimator(design)(design, orders, n_jobs, progress)
    point = concatenate_arrays([_fit_graphs(estimator, fitter, data, search) for data in data_sets])
    point.selected[:] = (
        point.selected.mean(axis=0) > 0.5
    )  # All imputations share the majority graph.
    return tuning, fitter, estimator, point


def fit_without_search(design: Design, n_boot: int) -> Study:
    """Fit every admissible edge under one order, which suffices for the order-invariant effects."""
    design = replace(design, options=replace(design.options, n_boot=n_boot))
    sample, scheme = resample_original(design), design.bootstrap
    order = find_initial_order(design, sample.search_cov[0])[0]
    tuning = _build_null_tuning(design, order)
    fitter = ModelFitter(design, build_problem(design, tuning)).choose_one_step_nodes(order)
    estimator = select_estimator(design)(design, PlausibleOrders.from_order(order), n_jobs=1)

    def fit_complete_graphs(data: Resamples) -> ReplicateFits:
        orders = np.tile(order, (len(data.cov), 1))
        selected = get_allowed_terms(fitter.problem, orders)
        search = SearchResult(orders, selected, np.zeros(len(orders)))
        return _fit_graphs(estimator, fitter, data, search)

    point, blocks = fit_complete_graphs(sample), scheme.split_blocks(fitter.block_size)
    batches = [fit_complete_graphs(draw_resamples(design, scheme, block)) for block in blocks]
    return _assemble_study(tuning, estimator, point, batches)


def build_known_study(design: Design, coefficients: Coefficients, order: Array) -> Study:
    """Return a study with known `coefficients`, a batch of one, and no resamples."""
    estimator = GComputation(design, PlausibleOrders.from_order(order), n_jobs=1)
    point = ReplicateFits(
        coefficients=coefficients,
        order=order[None],
        selected=design.constraints.width[None] > 0,
        h1=np.zeros(1),
        smoothed=np.zeros(1, bool),
        mean=np.zeros((1, design.spec.n_columns)),
        estimator_state=estimator.build_known_state(coefficients),
    )
    return _assemble_study(_build_null_tuning(design, order), estimator, point, [])


def _assemble_study(
    tuning: SearchTuning, estimator: Estimator, point: ReplicateFits, batches: list[ReplicateFits]
) -> Study:
    """Return the study of the `point` fits and the bootstrap's `batches`, which may be empty."""
    design, fits = estimator.design, concatenate_arrays(batches or [index_arrays(point, slice(0))])
    bootstrap = Replicates(design, design.bootstrap, fits)
    return Study(tuning, estimator, Replicates(design, design.original, point), bootstrap)


def _build_null_tuning(design: Design, order: Array) -> SearchTuning:
    return SearchTuning(0.0, 0.0, 0.0, np.ones(design.constraints.width.shape), order)


def find_plausible_orders(
    fitter: ModelFitter,
    tuning: SearchTuning,
    sample: Resamples,
    search: SearchResult,
    candidates: OrderCandidates,
) -> PlausibleOrders:
    """Return the orders that bound each mediator's effect in the model's linear approximation."""
    spec = fitter.design.spec
    columns = np.array([equation.column for equation in spec.mediator_equations])
    cov = compute_residual_covariance(sample.search_cov[0], columns, np.arange(spec.n_premediator))
    slopes = BatchFitter(fitter, sample).fit_outcome_slopes(search.selected)[0]
    if fitter.design.score_transform is not None:
        slopes = np.linalg.solve(fitter.design.score_transform.T, slopes)
    return choose_orders(
        candidates, cov, slopes[columns], fitter.problem.tie_tolerance, tuning.order_margin
    )


def _fit_graphs(
    estimator: Estimator, fitter: ModelFitter, data: Resamples, search: SearchResult
) -> ReplicateFits:
    """Fit the equations of the graphs that `search` found."""
    batch, spec = BatchFitter(fitter, data), fitter.design.spec
    order = batch.choose_order(search, estimator.orders.best)
    selected = batch.select_parents(search, order)
    coefficients = batch.fit_equations(order, selected)
    return ReplicateFits(
        coefficients=coefficients,
        order=search.order,
        selected=selected,
        h1=search.h1,
        smoothed=data.smoothed,
        mean=data.mean * spec.scale + spec.shift,
        estimator_state=estimator.build_state(batch, coefficients, order),
        one_step_nodes=fitter.one_step_nodes,
    )


def _fit_block(
    estimator: Estimator, fitter: ModelFitter, scheme: ResamplingScheme, block: slice
) -> ReplicateFits:
    design, start = fitter.design, estimator.orders.best
    data = draw_resamples(design, scheme, block)
    is_odd = np.arange(block.start, block.stop) % 2 == 1  # These break ties in reverse.
    weights = data.weights if design.options.noise == "nongaussian" else None
    search = learn_graphs(design, fitter.problem, start, data.search_cov, weights, is_odd)
    return _fit_graphs(estimator, fitter, data, search)


def _fit_replicates(
    estimator: Estimator, fitter: ModelFitter, scheme: ResamplingScheme, template: ReplicateFits
) -> ReplicateFits:
    """Fit every replicate of `scheme`, into arrays with the trailing shapes of `template`."""
    fits = map_arrays(lambda a: np.empty((len(scheme), *a.shape[1:]), a.dtype), template)
    design = estimator.design.drop_rows()  # Workers receive only the data that they read.
    if design is not estimator.design:
        estimator, fitter = replace(estimator, design=design), replace(fitter, design=design)
    task = partial(_fit_block, estimator, fitter, replace(scheme, sample=design.sample))
    blocks = scheme.split_blocks(fitter.block_size)
    label = estimator.get_progress_label(scheme.label)
    for block, batch in run_blocks(task, blocks, estimator.n_jobs, label, distribute=True):
        map_arrays(np.copyto, index_arrays(fits, block), batch)
    return fits
