"""The validated and coded input of a fit, which every later layer reads."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hcgpy.arguments.options import Options
from hcgpy.design.scores import build_score_transform
from hcgpy.model.constraints import EdgeConstraints, build_constraints
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.audit import count_cells
from hcgpy.sampling.sample import DataSet, Sample, is_in_subsample
from hcgpy.sampling.schemes import Bootstrap, ResamplingScheme


class Comparison(NamedTuple):
    """What one set of effects compares with the control."""

    treated: float  # coded
    level: int | None  # of an ordinal or nominal outcome, whose probability is compared


@dataclass(frozen=True, eq=False)
class Design:
    """The options, the model specification, the sample and the treatment contrast."""

    options: Options
    spec: ModelSpec
    sample: Sample
    control: float  # coded
    treated: list[float]
    is_default_contrast: bool = False  # whether the user gave neither

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached arrays, which can be far larger than the rows. A worker recomputes them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def constraints(self) -> EdgeConstraints:
        """The edges and orders allowed."""
        return build_constraints(self.spec, self.options)

    @property
    def admissible_edges(self) -> Array:
        """(nodes, terms) bool: the edges that the graph may have. An added term is no edge."""
        return (self.constraints.width > 0) & ~self.spec.is_added[self.spec.term_starts]

    @property
    def n_admissible_edges(self) -> int:
        """The number of admissible edges. One that may run in either direction counts once."""
        edges, s = self.admissible_edges, len(self.spec.mediators)
        pairs = edges[:s, self.spec.first_mediator_term :][:, :s]
        return int(edges.sum() - (pairs & pairs.T).sum() // 2)

    @cached_property
    def data_sets(self) -> list[DataSet]:
        """The data, or each imputation of them."""
        return [DataSet(self.spec, self.sample, k) for k in range(len(self.sample.values))]

    @cached_property
    def score_transform(self) -> Array | None:
        """See `build_score_transform`. None if no mediator has more than two levels."""
        return build_score_transform(self.data)

    @cached_property
    def ranks(self) -> Array:
        """(n,): each row's rank by its values, which is invariant to the order of the data."""
        keys = [*range(self.spec.n_premediator), self.spec.outcome_equation.column]
        return np.argsort(np.lexsort(self.data.columns[1:][keys]))

    @cached_property
    def conditionings(self) -> dict[tuple[str, ...], Any]:
        """The cache of each set of moderators' `Conditioning`."""
        return {}

    @property
    def original(self) -> ResamplingScheme:
        """The scheme whose replicates are the data sets themselves."""
        return ResamplingScheme(self.sample)

    @property
    def bootstrap(self) -> Bootstrap:
        """The scheme of the bootstrap resamples."""
        return Bootstrap(self.sample, self.options.n_boot, self.options.seed)

    @property
    def data(self) -> DataSet:
        """The first data set, for what need not be pooled over imputations."""
        return self.data_sets[0]

    @property
    def needs_rows(self) -> bool:
        """Whether fitting a resample takes more than its moments."""
        is_nongaussian = self.options.noise == "nongaussian"
        return bool(self.spec.nonlinear_nodes) or is_nongaussian or self.options.missing == "ml"

    @property
    def has_several_arms(self) -> bool:
        """Whether tables need a `treated` column: for three or more levels, or several doses."""
        return len(self.spec.treatment.levels or ()) > 2 or len(self.treated) > 1

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each arm or dose, with each level of the outcome that is reported."""
        levels = self.spec.outcome.family.reported_levels
        return [Comparison(arm, level) for arm in self.treated for level in levels]

    def drop_rows(self) -> Design:
        """Return the design for workers, with moments in place of rows if those are smaller."""
        return self._replace_rows_with_moments(np.arange(0))

    def keep_subsample(self) -> Design:
        """Return the design with moments and about `SUBSAMPLE_SIZE` rows, if that is smaller."""
        if not self.sample.has_all_rows or len(self.sample.values) > 1:
            return self
        kept = is_in_subsample(np.arange(self.sample.n_obs), self.sample.n_obs)
        design = self if kept.all() else self._replace_rows_with_moments(np.flatnonzero(kept))
        if design is self:
            return self
        counts = count_cells(self.spec, self.data.values, self.sample.clusters)
        return replace(design, sample=replace(design.sample, cell_counts=counts))

    def _replace_rows_with_moments(self, kept: Array) -> Design:
        sample = self.sample
        moments = None if self.needs_rows or len(sample.values) > 1 else self.data.unit_moments
        if moments is None or (sample.pooled_moments is None and sample.values.size < moments.size):
            return self
        return replace(self, sample=replace(sample.take_rows(kept), pooled_moments=moments))
