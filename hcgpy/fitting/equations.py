"""Fit every equation under a given order: step three of ISL, which removes the learner's bias."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hcgpy.design.design import Design
from hcgpy.fitting.one_step import MAX_STEP_ERROR, MIN_EVENT_COUNT, ScoreExpansion, expand_scores
from hcgpy.fitting.penalty import apply_penalty
from hcgpy.fitting.resamples import Resamples, choose_block_size, get_row_penalty
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.likelihood import FittedBatch, Likelihood, WarmStart, fit_equation_batch
from hcgpy.regression.moment_regression import apply_lasso, solve_equations
from hcgpy.structure.parents import select_parents
from hcgpy.structure.problem import SearchProblem, SearchResult, get_allowed_terms
from hcgpy.structure.wald import select_by_wald


@dataclass(frozen=True)
class Coefficients:
    """The coefficients of each linear predictor in a batch of fits, in the data's units."""

    slopes: Array  # (batch, predictors, d)
    intercepts: Array  # (batch, predictors)
    auxiliary: Array  # (batch, all nodes' auxiliary parameters)
    sd: Array  # (batch, nodes): of the errors
    penalized: Array  # (batch, nodes) bool
    converged: Array  # (batch, nodes) bool

    def get_premediator_coefficients(self, spec: ModelSpec, predictors: slice) -> Array:
        """Return (batch, predictors, n_premediator + 1): the pre-mediator slopes, then the intercept."""
        slopes = self.slopes[:, predictors, : spec.n_premediator]
        return np.concatenate([slopes, self.intercepts[:, predictors, None]], axis=2)


class _NodeModel(NamedTuple):
    """A nonlinear node, on some columns of one data set."""

    likelihood: Likelihood
    columns: Array  # of the standardized matrix; the last is its column of ones
    start: WarmStart
    expansion: ScoreExpansion | None  # if its resamples take one step


@dataclass(frozen=True, eq=False)
class ModelFitter:
    """The state that all batches of one design share: its constraints, and the sample's fits."""

    design: Design
    problem: SearchProblem
    # The nonlinear nodes whose resamples take one step. The others are refitted in full.
    one_step_nodes: list[int] = field(default_factory=list)
    _models: dict[Any, _NodeModel] = field(default_factory=dict)  # filled on demand

    @property
    def block_size(self) -> int:
        """The number of replicates in one task."""
        equations = self.design.spec.nonlinear_equations
        reads_rows = any(
            e.index not in self.one_step_nodes or e.family.n_auxiliary for e in equations
        )
        return choose_block_size(self.design, reads_rows)

    def select_columns(self, terms: Array, node: int | slice = slice(None)) -> Array:
        """Return the mask (..., d) of the columns that selected `terms` give the nodes' equations."""
        width = terms * self.design.constraints.width[node]
        return np.ascontiguousarray(self.design.spec.expand_term_widths(width))

    def choose_one_step_nodes(self, order: Array) -> ModelFitter:
        """Return the fitter that takes one step wherever that is accurate under the best `order`.

        An equation is refitted in full if each resample selects its terms, if one of its levels or
        events is rare, if it is separated, or if the pilot resamples exceed `MAX_STEP_ERROR`.
        """
        design = self.design
        if design.options.debias != "full" or not design.options.n_boot:
            return self
        candidates = [
            equation.index
            for equation in design.spec.nonlinear_equations
            if all(mask.sum() >= MIN_EVENT_COUNT for _, mask in design.data.list_events(equation))
        ]
        trial = replace(self, one_step_nodes=candidates, _models={})
        used = self.select_columns(get_allowed_terms(self.problem, order[None]))[0]
        accurate = []
        for node in candidates:
            expansion = trial.get_node_model(0, node, used[node]).expansion
            if expansion is not None and expansion.step_error <= MAX_STEP_ERROR:
                accurate.append(node)
        return replace(trial, one_step_nodes=accurate)

    def get_node_model(self, data_set: int, node: int, used: Array) -> _NodeModel:
        """Return a node's model on the `used` (d,) columns, which is fitted to the sample once."""
        key = data_set, node, used.tobytes()
        if key not in self._models:
            self._models[key] = self._fit_sample(data_set, node, used)
        model = self._models[key]
        return model if node in self.one_step_nodes else model._replace(expansion=None)

    def _fit_sample(self, data_set: int, node: int, used: Array) -> _NodeModel:
        data, columns = self.design.data_sets[data_set], np.flatnonzero(np.append(used, True))
        likelihood = apply_penalty(
            data.build_likelihood(node), get_row_penalty(self.design), columns
        )
        equation = fit_equation(
            likelihood, data.standardized.take(columns, axis=1), data.sample.weights
        )
        expansion = None
        if node in self.one_step_nodes and equation.has_converged and not equation.is_penalized:
            expansion = expand_scores(equation, data.sample)
        return _NodeModel(likelihood, columns, equation.warm_start, expansion)


class BatchFitter:
    """Fits equations to one batch of resamples. No node is fitted twice on the same columns."""

    def __init__(self, fitter: ModelFitter, data: Resamples) -> None:
        self.data = data
        self._fitter = fitter
        self._problem = fitter.problem
        self._spec = fitter.design.spec
        self._is_unpruned = fitter.design.options.debias == "full"
        self._fitted: dict[Any, tuple[_NodeModel, FittedBatch]] = {}

    def choose_order(self, search: SearchResult, best: Array) -> Array:
        """Return the order (batch or 1, s) to fit under.

        Equations with all their admissible terms take the sample's `best` order, so that an edge
        means the same in every resample. Pruned ones take the order that they were pruned under.
        """
        return best[None] if self._is_unpruned else search.order

    def select_parents(self, search: SearchResult, order: Array) -> Array:
        """Return the search's parents, with those of nonlinear nodes reselected by Wald statistics.

        That needs an unpenalized fit under `order` that includes all of the node's candidates.
        """
        if not self._spec.nonlinear_nodes:
            return search.selected
        selected, admissible = search.selected.copy(), self._get_admissible_terms(order)
        candidates = get_allowed_terms(self._problem, search.order)
        for node in self._spec.nonlinear_nodes:
            used = self._fitter.select_columns(admissible[:, node], node)
            model, fitted = self._fit_node(node, used)
            parents = select_by_wald(
                self._fitter.design,
                self._problem,
                node,
                (model.likelihood, fitted.parameters, self._compute_precision(model, fitted)),
                model.columns[:-1],
                candidates[:, node] & admissible[:, node],
            )
            is_usable = ~fitted.penalized & (admissible[:, node] | ~candidates[:, node]).all(axis=1)
            selected[is_usable, node] = parents[is_usable]
        return selected

    def fit_equations(self, order: Array, selected: Array) -> Coefficients:
        """Fit every node, on what `debias` keeps of the terms before it in `order` (batch or 1, s)."""
        spec = self._spec
        treatment = [equation.index for equation in spec.equations if equation.role == "treatment"]
        outcome = np.full((len(order), 1), spec.outcome_equation.index)
        sequence = np.hstack([np.tile(treatment, (len(order), 1)), order, outcome])
        terms = self._get_admissible_terms(order) if self._is_unpruned else selected
        return self._fit_nodes(terms, sequence)

    def _get_admissible_terms(self, order: Array) -> Array:
        terms = get_allowed_terms(self._problem, order)
        if self.data.includes_borderline:
            terms |= self._spec.is_borderline & (self._fitter.design.constraints.width > 0)
        return terms

    def fit_outcome_slopes(self, selected: Array) -> Array:
        """Return the slopes (batch, d) of the outcome's first predictor in the standardized columns."""
        outcome = self._spec.outcome_equation
        terms = self._problem.width[None] > 0 if self._is_unpruned else selected
        coefficients = self._fit_nodes(terms, np.array([[outcome.index]]))
        return coefficients.slopes[:, outcome.predictors.start] * self._spec.scale

    def fit_mediator_equations(self, order: Array, is_needed: Array | None = None) -> Coefficients:
        """Fit only the mediators, or those in the mask `is_needed` (s,), under an `order` (s,)."""
        terms, s = get_allowed_terms(self._problem, order[None]), len(order)
        if not self._is_unpruned:
            terms = np.repeat(terms, len(self.data.cov), axis=0)
            cov = self.data.search_cov
            terms[:, :s] = select_parents(cov, self._problem, np.arange(s), terms[:, :s])[0]
        sequence = order if is_needed is None else order[is_needed[order]]
        return self._fit_nodes(terms, sequence[None])

    def _fit_nodes(self, terms: Array, sequence: Array) -> Coefficients:
        """Fit the nodes of `sequence` (batch or 1, some), and leave the others' slopes at zero."""
        spec, problem, data = self._spec, self._problem, self.data
        used, responses = self._fitter.select_columns(terms), problem.response_column
        slopes, variances = solve_equations(data.penalized_cov, responses, used, sequence)
        converged = np.repeat(data.converged[:, None], len(responses), axis=1)
        if self._fitter.design.options.debias == "lasso":
            penalty_flags = np.where(
                used, ~self._fitter.select_columns(problem.required[None]), -1.0
            )
            apply_lasso(
                data.penalized_cov,
                responses,
                penalty_flags,
                problem.n,
                slopes,
                variances,
                converged,
            )
        intercepts = data.mean[:, responses] - np.vecdot(slopes, data.mean[:, None])
        scale = spec.scale[responses]
        sd = np.sqrt(variances) * scale
        slopes *= scale[:, None]
        intercepts = intercepts * scale + spec.shift[responses]
        if len(spec.predictor_nodes) > len(responses):
            slopes = slopes[:, spec.predictor_nodes]
            intercepts = intercepts[:, spec.predictor_nodes]

        auxiliary = np.zeros((len(data.cov), spec.equations[-1].auxiliary.stop))
        penalized = np.zeros(converged.shape, bool)
        for node in set(spec.nonlinear_nodes).intersection(sequence[0].tolist()):
            model, fitted = self._fit_node(node, used[:, node])
            family, predictors = spec.equations[node].family, spec.equations[node].predictors
            coefficients = fitted.parameters[:, : family.n_predictors * len(model.columns)]
            coefficients = coefficients.reshape(len(sd), family.n_predictors, -1)
            slopes[:, predictors] = 0.0
            slopes[:, predictors, model.columns[:-1]] = coefficients[:, :, :-1]
            intercepts[:, predictors] = coefficients[:, :, -1]
            node_auxiliary = self._compute_auxiliary(node, model, fitted)
            auxiliary[:, spec.equations[node].auxiliary] = node_auxiliary
            sd[:, node] = family.get_latent_sd(node_auxiliary)
            penalized[:, node] = fitted.penalized
            converged[:, node] = fitted.converged
        slopes /= spec.scale
        intercepts -= slopes @ spec.shift
        return Coefficients(slopes, intercepts, auxiliary, sd, penalized, converged)

    def _fit_node(self, node: int, used: Array) -> tuple[_NodeModel, FittedBatch]:
        """Fit a nonlinear node on the `used` (batch or 1, d) columns."""
        key = node, used.tobytes()
        if key not in self._fitted:
            batch = len(self.data.counts)
            model = self._fitter.get_node_model(self.data.data_set, node, used.any(axis=0))
            if model.expansion is None:
                is_free = np.ones((batch, len(model.columns)), bool)
                is_free[:, :-1] = used[:, model.columns[:-1]]
                rows, weights = self._get_design_matrix(model), self.data.weights
                fitted = fit_equation_batch(model.likelihood, rows, weights, is_free, model.start)
            else:
                parameters = model.expansion.compute_parameters(self.data.counts)
                fitted = FittedBatch(parameters, np.zeros(batch, bool), np.ones(batch, bool))
            self._fitted[key] = model, fitted
        return self._fitted[key]

    def _compute_auxiliary(self, node: int, model: _NodeModel, fitted: FittedBatch) -> Array:
        """Return the auxiliary parameters (batch, n_auxiliary) that go with fitted parameters."""
        likelihood = model.likelihood
        if self._spec.equations[node].family.n_auxiliary == likelihood.n_extra:
            return fitted.parameters[:, likelihood.n_predictors * len(model.columns) :]
        return likelihood.compute_auxiliary_parameters(
            self._get_design_matrix(model), self.data.weights, fitted.parameters
        )

    def _compute_precision(self, model: _NodeModel, fitted: FittedBatch) -> Array:
        """Return the information (batch, p, p) over the dispersion. One step keeps the sample's."""
        if model.expansion is not None:
            precision = model.expansion.information / model.expansion.dispersion
            return np.tile(precision, (len(fitted.parameters), 1, 1))
        fit = self._get_design_matrix(model), self.data.weights, fitted.parameters
        dispersion = model.likelihood.estimate_dispersion(*fit)
        return model.likelihood.compute_information(*fit) / dispersion[:, None, None]

    def _get_design_matrix(self, model: _NodeModel) -> Array:
        data = self._fitter.design.data_sets[self.data.data_set]
        return data.standardized.take(model.columns, axis=1)
