"""Multiple imputation by data augmentation: draw the equations, then the missing values, in turn.

The equations are the analysis's own, with all its interactions, splines and families, so the
imputation model is compatible with it. A missing value gets several candidates from its variable's
equation, and one is chosen by the likelihood of the row's later variables (Bartlett et al., 2015).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hcgpy.design.build import apply_form
from hcgpy.design.cluster_means import update_cluster_means
from hcgpy.design.design import Design
from hcgpy.imputation.equations import (
    CovariateImputer,
    EndogenousImputer,
    FamilyImputer,
    Imputer,
    LinearImputer,
)
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.moments import unpack_moments
from hcgpy.numerics.parallel import run_blocks
from hcgpy.sampling.sample import DataSet
from hcgpy.structure.learner import find_initial_order

# With half of the information missing, this many imputations add 2.5% to the variance.
IMPUTATION_COUNT = 20
# More candidates for a missing value make the chain mix faster, but each iteration slower.
_CANDIDATE_COUNT = 8
# Candidate rows are built in blocks of about this many elements, to bound memory.
_BLOCK_SIZE = 2**20
# The chain's lag-one autocorrelation is about the largest fraction of missing values in a column.
# It is thinned to this autocorrelation, within limits on the interval.
_TARGET_AUTOCORRELATION, _MIN_THINNING, _MAX_THINNING = 0.1, 2, 12
# The burn-in, in thinning intervals, after which the starting values no longer matter.
_BURN_IN = 4


def impute_missing_values(design: Design, progress: bool) -> Design:
    """Return the design with `IMPUTATION_COUNT` completed data sets, if it has missing values."""
    missing = design.sample.missing_mask
    if missing is None:
        return design
    chain = _Chain(design, missing)
    autocorrelation = max(missing.mean(axis=0).max(), _TARGET_AUTOCORRELATION)
    thinning = np.ceil(np.log(_TARGET_AUTOCORRELATION) / np.log(autocorrelation))
    thinning = int(np.clip(thinning, _MIN_THINNING, _MAX_THINNING))

    def draw_data_set(block: slice) -> Array:
        for _ in range(thinning if block.start else _BURN_IN * thinning):
            chain.run_iteration()
        return chain.values.copy()

    blocks = run_blocks(
        draw_data_set, split_range(IMPUTATION_COUNT, 1), 1, "Imputation" if progress else ""
    )
    sample = replace(design.sample, values=np.stack([values for _, values in blocks]))
    return apply_form(replace(design, sample=sample), design.spec.form)


class _IncompleteVariable(NamedTuple):
    variable_index: int
    missing_rows: Array
    rank: int  # in the causal order of the endogenous variables; −1 if it is exogenous


class _Chain:
    """The Markov chain, whose state is one completed data set."""

    def __init__(self, design: Design, missing: Array) -> None:
        self._spec, self._sample = spec, sample = design.spec, design.sample
        self._rng = np.random.default_rng([design.options.seed, 1])
        self._data = DataSet(spec, replace(sample, values=sample.values.copy()), 0)
        self.values = self._data.values
        moments = unpack_moments(
            design.data.compute_moments(np.ones((1, sample.n_units))), spec.n_columns
        )
        self._nodes = [*find_initial_order(design, moments.cov[0])[0].tolist(), len(spec.mediators)]
        self._columns = self._list_admissible_columns(design)
        ranks = {
            k: -1 for k, v in enumerate(spec.variables) if v.role in (*BASELINE_ROLES, "treatment")
        }
        for rank, node in enumerate(self._nodes):
            ranks[spec.variable_index[spec.endogenous[node].name]] = rank
        self._incomplete = [
            _IncompleteVariable(index, np.flatnonzero(missing[:, index]), rank)
            for index, rank in ranks.items()
            if missing[:, index].any()
        ]

    def _list_admissible_columns(self, design: Design) -> list[Array]:
        """List the columns of each endogenous variable's equation, with the intercept, in causal order."""
        spec, width = self._spec, design.constraints.width.copy()
        for rank, node in enumerate(self._nodes[:-1]):
            width[node, spec.first_mediator_term + np.array(self._nodes[rank:-1])] = 0
        return [
            np.flatnonzero(np.append(spec.expand_term_widths(width[node]), True))
            for node in self._nodes
        ]

    def run_iteration(self) -> None:
        """Draw the equations by a Bayesian bootstrap, and then every missing value."""
        spec, sample, data = self._spec, self._sample, self._data
        units = sample.units if sample.n_clusters else np.arange(sample.n_stored)
        weights = sample.weights * self._rng.exponential(size=units.max() + 1)[units]
        gram = (data.standardized.T * weights) @ data.standardized
        first_rank = min((variable.rank for variable in self._incomplete), default=len(self._nodes))
        equations: dict[int, EndogenousImputer] = {
            rank: LinearImputer(data, node, columns, gram)
            if spec.equations[node].family.is_linear
            else FamilyImputer(data, node, columns, weights)
            for rank, (node, columns) in enumerate(zip(self._nodes, self._columns, strict=True))
            if rank >= first_rank
        }
        for index, rows, rank in self._incomplete:
            imputer = equations.get(rank) or CovariateImputer(
                data, index, self._find_covariate_columns(index), gram
            )
            later = [equation for other_rank, equation in equations.items() if other_rank > rank]
            for block in split_range(len(rows), _BLOCK_SIZE // (_CANDIDATE_COUNT * spec.n_columns)):
                self._update_values(index, rows[block], imputer, later)
        if spec.form.has_cluster_means:
            update_cluster_means(spec, sample, self.values)
            data.standardized[:] = spec.build_standardized_matrix(self.values)

    def _find_covariate_columns(self, variable_index: int) -> Array:
        """Find the baseline and treatment columns that do not involve a variable, and the intercept."""
        spec, name = self._spec, self._spec.variables[variable_index].name
        terms = [
            t
            for t in spec.terms
            if t.role in (*BASELINE_ROLES, "treatment") and name not in t.variables
        ]
        return np.array(
            [*(k for t in terms for k in range(t.start, t.columns.stop)), spec.n_columns]
        )

    def _update_values(
        self, variable_index: int, rows: Array, imputer: Imputer, later: list[EndogenousImputer]
    ) -> None:
        """Take a step of iterated importance resampling, by the Gumbel-max trick.

        The current value stays among the candidates, which preserves the stationary distribution.
        """
        count, first_new = (_CANDIDATE_COUNT, 1) if later else (1, 0)
        candidates = np.tile(self.values[rows], (count, 1, 1))
        drawn = imputer.draw_values(self._data, rows, count, self._rng)
        candidates[first_new:, :, variable_index] = drawn[first_new:]
        standardized = self._spec.build_standardized_matrix(
            candidates.reshape(-1, candidates.shape[2])
        )
        standardized = standardized.reshape(count, len(rows), -1)
        keys = sum(
            (equation.compute_log_density(standardized, rows) for equation in later),
            self._rng.gumbel(size=drawn.shape),
        )
        chosen = keys.argmax(axis=0), np.arange(len(rows))
        self.values[rows], self._data.standardized[rows] = candidates[chosen], standardized[chosen]
