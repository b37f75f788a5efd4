"""The interface of an estimator, which turns an `Estimand` into its value in each replicate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hcgpy import limits
from hcgpy.design.design import Design
from hcgpy.estimands.estimand import Estimand, Intervention, NaturalIntervention
from hcgpy.estimators.outcome_terms import OutcomeTerms
from hcgpy.estimators.total_effects import RegressionPlan, build_plan, compute_effects_by_order
from hcgpy.fitting.equations import BatchFitter, Coefficients, ModelFitter
from hcgpy.fitting.replicates import Replicates
from hcgpy.graph.effects import compute_total_effects
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import compute_residual_covariance
from hcgpy.structure.orders import PlausibleOrders


@dataclass(frozen=True)
class PotentialOutcomeMeans:
    """The mean of Y(0, M(0)), and the others as differences from it, which keeps a zero exact."""

    reference: Array | None  # (populations, batch)
    overall: Array  # (populations, 3, batch): Y(1, M(1)), Y(1, M(0)) and Y(0, M(1))
    by_mediator_set: Array  # (populations, sets, batch): a set takes M(1), the rest M(0)
    # One mediator takes M(1) and later ones respond, under tied and under all plausible orders:
    tied: Array | None = None  # (populations, mediators, some orders, batch)
    plausible: Array | None = None


@dataclass(frozen=True, eq=False)
class Estimator(ABC):
    """Evaluates estimands for one design."""

    design: Design
    orders: PlausibleOrders
    n_jobs: int | None = None
    progress: bool = False

    # How effects are computed, for the methods section.
    description: ClassVar[str]
    # Whether an estimate already distributes its replicates over the threads.
    is_multithreaded: ClassVar[bool] = False
    # Whether HTM and HIM cost enough that a summary should leave them out.
    has_costly_orders: ClassVar[bool] = False
    # The number of profiles along a moderator at which effects are evaluated, for regions and for plots.
    grid_size: ClassVar[int]
    plot_grid_size: ClassVar[int]
    # The most rows of a trial fit, which only has to show whether a term changes an effect.
    max_trial_rows: ClassVar[int]

    @cached_property
    def outcome(self) -> OutcomeTerms:
        """How the mediators enter the outcome's equation."""
        return OutcomeTerms(self.design.spec)

    @property
    def is_additive(self) -> bool:
        """Whether the direct and indirect effects add up to the total, in the data's units."""
        return self.design.spec.is_linear_in_errors and not self.outcome.has_treatment_interaction

    @classmethod
    @abstractmethod
    def count_stored_copies(cls, design: Design) -> int:
        """Return roughly how much is stored for each fit, as a multiple of its coefficients."""

    @classmethod
    def _count_values_per_column(cls, design: Design) -> int:
        predictor_count = len(design.spec.predictor_nodes)
        return design.options.n_boot * predictor_count * cls.count_stored_copies(design)

    @classmethod
    def get_max_columns(cls, design: Design) -> int:
        """Return the largest number of columns for which the resamples' fits can be stored."""
        return limits.MAX_STORED_NUMBERS // max(cls._count_values_per_column(design), 1)

    @classmethod
    def check_size(cls, design: Design) -> None:
        """Raise `InputError` if the design is too large for this estimator."""
        count = design.spec.n_columns * cls._count_values_per_column(design)
        remedy = f"Lower {format_arg('n_boot')}."
        limits.check_size(count, limits.MAX_STORED_NUMBERS, "bootstrap coefficients", remedy)

    @abstractmethod
    def build_state(self, batch: BatchFitter, coefficients: Coefficients, order: Array) -> Any:
        """Build what this estimator needs beside the `coefficients`, which were fitted under `order`."""

    @abstractmethod
    def estimate_means(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> PotentialOutcomeMeans:
        """Estimate the mean potential outcomes of each population, in each replicate."""

    @abstractmethod
    def estimate_differences(
        self, replicates: Replicates, estimand: Estimand[Intervention]
    ) -> Array:
        """Estimate an intervention's differences from the reference mean, in the shape that it states."""

    @abstractmethod
    def estimate_profile_cost(self) -> float:
        """Return roughly the nanoseconds that one profile's effects take in one replicate."""

    def estimate_linear_basis(
        self, replicates: Replicates, estimand: Estimand[NaturalIntervention]
    ) -> tuple[Array, PotentialOutcomeMeans] | None:
        """Return a basis (populations, entries) and each entry's means, if means are linear in one."""
        return None

    def check_workload(self, population_count: int) -> None:
        """Raise `InputError` if this many populations would take too long."""
        return

    def compact_design(self) -> Design:
        """Return the design with only the rows that later estimates need."""
        return self.design

    def fit_alternative_orders(self, replicates: Replicates, fitter: ModelFitter) -> Replicates:
        """Return the replicates with all that is needed to evaluate each plausible order."""
        return replicates

    def linearize_replicates(self, replicates: Replicates, point: Replicates) -> Replicates:
        """Return the replicates, marked to be evaluated to first order about `point` if that is faster."""
        return replicates

    def cache_means(self, replicates: Replicates, estimand: Estimand[NaturalIntervention]) -> None:
        """Estimate the means ahead of their use, if they are costly enough to be cached."""
        return

    def get_progress_label(self, text: str) -> str:
        """Return the label of a progress bar, which is empty if none was requested."""
        return text if self.progress else ""

    def build_substitution(self, treatment: float, fixed: dict[str, Array] | None = None) -> Array:
        """Return the matrix that sets the coded `treatment` and `fixed` values in a linear function.

        It maps a *pre-mediator vector* of coefficients, with the intercept last, to a *baseline
        vector*, which has coefficients on ones and on the baseline columns.
        """
        spec = self.design.spec
        values = {spec.treatment.name: np.array([treatment]), **(fixed or {})}
        multiplier, source = spec.substitute_values(values, 1)
        matrix = np.zeros((len(source), spec.n_baseline + 1))
        matrix[np.arange(len(source)), source + 1] = multiplier[0]
        return matrix

    @cached_property
    def _plan(self) -> RegressionPlan:
        return build_plan(self.orders, self.design.constraints.forbidden_pairs)

    def compute_downstream_slopes(self, batch: BatchFitter, coefficients: Coefficients) -> Array:
        """Return each linear mediator's effect on the outcome's inputs through later mediators.

        The shape is (batch, s, slots, inputs): see `PlausibleOrders` and `OutcomeTerms`.
        """
        spec = self.design.spec
        mediators, _, pair_indices = self.orders.pairs
        scale = spec.scale[spec.mediator_columns]
        covariance = self._compute_error_covariance(batch, coefficients)
        effects = compute_effects_by_order(covariance, self._plan)
        effects[:, np.arange(len(mediators)), mediators] = 0.0
        slopes = effects @ (self.outcome.get_input_weights(coefficients) * scale).mT
        return (slopes / scale[mediators, None])[:, pair_indices]

    def _compute_error_covariance(self, batch: BatchFitter, coefficients: Coefficients) -> Array:
        """Return the standardized mediators' implied covariance given the pre-mediator terms."""
        spec, width = self.design.spec, self.design.constraints.width
        columns, s = spec.mediator_columns, len(spec.mediators)
        used = spec.expand_term_widths(width[:s])[:, : spec.n_premediator]
        if self.design.options.debias == "full" and (used == used[0]).all():
            return compute_residual_covariance(
                batch.data.penalized_cov, columns, np.flatnonzero(used[0])
            )
        scale = spec.scale[columns]
        return compute_implied_covariance(coefficients, columns) / np.outer(scale, scale)


def compute_implied_covariance(coefficients: Coefficients, columns: Array) -> Array:
    """Return the covariance (batch, s, s) that their errors give linear mediators in `columns`."""
    s = len(columns)
    total_effects = compute_total_effects(coefficients.slopes[:, :s, columns].mT)
    loadings = total_effects * coefficients.sd[:, :s, None]
    return loadings.mT @ loadings
