"""The rows from which the CATE is learned, weighted for missing treatments and mediators."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.model.spec import ModelSpec
from hcgpy.model.variables import Variable
from hcgpy.nuisance.propensity import PropensityModel
from hcgpy.numerics.arrays import Array
from hcgpy.regression.sandwich import Clusters
from hcgpy.sampling.folds import assign_folds
from hcgpy.sampling.sample import DataSet

# The rows must outnumber the baseline columns and mediators by this many, or a training set would
# leave the outcome regression almost no residual degrees of freedom.
_MIN_RESIDUAL_DF = 10


@dataclass(frozen=True, eq=False)
class AnalysisSample:
    """A weighted subset of a study's stored rows."""

    design: Design
    indices: Array  # (n,): into the study's stored rows
    values: Array  # (n, variables), coded
    weights: Array  # (n,)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Array) -> AnalysisSample:
        return AnalysisSample(
            self.design, self.indices[rows], self.values[rows], self.weights[rows]
        )

    @property
    def spec(self) -> ModelSpec:
        """The study's model specification."""
        return self.design.spec

    @cached_property
    def cluster_labels(self) -> Array:
        """(n,): each row's cluster, which is the row itself in an unclustered study."""
        return _get_cluster_labels(self.design)[self.indices]

    @cached_property
    def clusters(self) -> Clusters:
        """The partition of the rows into clusters."""
        return Clusters(self.cluster_labels)

    @cached_property
    def data(self) -> DataSet:
        """The rows as a `DataSet`."""
        sample = self.design.sample.take_rows(self.indices)
        return DataSet(
            self.spec, replace(sample, values=self.values[None], weights=self.weights), 0
        )

    @property
    def treatment(self) -> Array:
        """(n,): the coded treatment."""
        return self.data.get_coded(self.spec.treatment.name)

    @cached_property
    def baseline(self) -> Array:
        """(n, k): the standardized columns to adjust for.

        The mediators' cluster means are excluded, because the treatment affects them.
        """
        roles = self.spec.roles[: self.spec.n_baseline]
        return self.data.standardized[:, np.flatnonzero(roles != "context")]

    def estimate_propensity_scores(self, levels: Array, covariates: Array) -> Array:
        """Return the probability (levels, n) of each value of `levels` (n,), given covariates."""
        seed = self.design.options.seed
        model = PropensityModel(covariates, levels, self.weights, self.cluster_labels, seed)
        return model.estimate_scores()

    def mask_observed(self, variables: list[Variable]) -> Array:
        """Return the mask (n,) of rows in which none of `variables` is missing or imputed.

        An imputed value is drawn from the fitted equations, so it cannot validate them.
        """
        columns = [self.spec.variable_index[variable.name] for variable in variables]
        if (is_missing := self.design.sample.missing_mask) is not None:
            return ~is_missing[np.ix_(self.indices, columns)].any(axis=1)
        values = self.design.sample.values[:, :, columns][:, self.indices]
        return (values == values[0]).all(axis=(0, 2))  # NaN differs from itself.

    def compute_observation_weights(self, variables: list[Variable]) -> Array:
        """Return the inverse probability (n,) of observing `variables`, or 0 where one is missing."""
        spec, is_observed = self.spec, self.mask_observed(variables)
        if is_observed.all() or not is_observed.any():
            return 1.0 * is_observed
        complete = [v for v in (spec.treatment, *spec.endogenous) if self.mask_observed([v]).all()]
        blocks = [self.data.standardized[:, spec.get_columns(variable)] for variable in complete]
        covariates = np.hstack([self.baseline, *blocks])
        return is_observed / self.estimate_propensity_scores(1 * is_observed, covariates)[1]


def get_completed_values(design: Design) -> Array:
    """Return the stored rows (n, variables), which take the imputed data sets round-robin."""
    values, rows = design.sample.values, np.arange(design.sample.n_stored)
    return np.ascontiguousarray(values[rows % len(values), rows])


def build_analysis_sample(design: Design) -> AnalysisSample:
    """Keep the rows whose treatment and mediators are observed, with inverse probability weights."""
    rows = np.arange(design.sample.n_stored)
    sample = AnalysisSample(design, rows, get_completed_values(design), design.sample.weights)
    weights = sample.compute_observation_weights([design.spec.treatment, *design.spec.mediators])
    return replace(sample, weights=sample.weights * weights)[weights > 0]


def assign_study_folds(sample: AnalysisSample, fold_count: int) -> Array:
    """Return the fold of each stored row, stratified by treatment and by membership of `sample`.

    Raises `InputError` if the rows outside some fold are too few to train on.
    """
    design = sample.design
    stratifier = np.full(design.sample.n_stored, design.spec.treatment.low - 1)
    stratifier[sample.indices] = sample.treatment
    folds = assign_folds(_get_cluster_labels(design), stratifier, fold_count, design.options.seed)
    _check_folds(sample[sample.mask_observed([design.spec.outcome])], folds)
    return folds


def _check_folds(complete: AnalysisSample, folds: Array) -> None:
    spec, cause = complete.spec, ""
    unit = "clusters" if complete.design.options.cluster else "rows"
    if len(complete) < spec.n_baseline + len(spec.mediators) + _MIN_RESIDUAL_DF:
        cause = f"only {len(complete)} rows have their treatment, mediators and outcome observed"
    for arm, level in enumerate(spec.treatment.levels or ()):
        if not cause and len(np.unique(folds[complete.indices[complete.treatment == arm]])) < 2:
            cause = f"too few {unit} have {spec.treatment.name} = {level}"
    if cause:
        raise InputError(
            f"The {unit} cannot be split into training and held-out sets: {cause}.",
            "Use more rows, fewer moderators and covariates, or fewer arms.",
        )


def _get_cluster_labels(design: Design) -> Array:
    sample = design.sample
    return np.arange(sample.n_stored) if sample.clusters is None else sample.clusters
