"""The candidate terms that forward selection may add to the paper's equations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import (
    BASELINE_ROLES,
    Evidence,
    Factor,
    Spline,
    get_variable_name,
    make_unique_name,
)
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.splines import build_natural_splines

# A numeric variable with up to this many distinct values gets a knot at each, so that its spline is
# saturated.
MAX_SATURATED_VALUES = 6
# Each value or cell that gets a parameter needs this many rows, or resamples would often lack it.
_MIN_CELL_SIZE = 5
# The interior knots of nested splines, as quantiles, each with the number of rows that it needs.
_KNOT_QUANTILES = (
    ((0.5,), _MIN_CELL_SIZE),
    ((0.1, 0.5, 0.9), 100),
    ((0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975), 1000),
)
# A spline's linear trend only affects its parametrization, so about this many rows estimate it.
_TREND_ROW_COUNT = 2000
# Pairwise interactions are tested among at most this many variables, as their number is quadratic.
MAX_PAIRED_VARIABLES = 20

# A candidate's kind and factors.
type _Proposal = tuple[str, tuple[Factor, ...]]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A spline or an interaction. Its `kind` sets the equations that it enters, and its threshold.

    The kinds are "baseline", "treatment spline", "covariate effect" (covariate × treatment),
    "moderation" (a spline or interaction of moderators × treatment), "mediator spline",
    "treatment mediator", "moderator mediator", and "mediator pair".
    """

    kind: str
    factors: tuple[Factor, ...]
    variables: tuple[str, ...]

    @property
    def has_mediator(self) -> bool:
        """Whether a factor is a mediator, so that the term enters the outcome's equation alone."""
        return "mediator" in self.kind

    @property
    def is_interaction(self) -> bool:
        """Whether it has several factors."""
        return len(self.factors) > 1

    @property
    def label(self) -> str:
        """Its `term` in `Fit.form`."""
        return " × ".join(
            f"a curve in {factor.variable}" if isinstance(factor, Spline) else factor.name
            for factor in self.factors
        )

    def build_evidence(self, equation: str, p_value: float, threshold: float = 1.0) -> Evidence:
        """Record the result of its test."""
        kind = "product" if self.is_interaction else "curve"
        factors = [factor.name for factor in self.factors]
        return Evidence(
            kind, list(self.variables), self.label, equation, float(p_value), threshold, factors
        )


def list_candidates(spec: ModelSpec, values: Array, paired: list[Variable]) -> list[Candidate]:
    """List every term that could be added. The `paired` baseline variables interact pairwise."""
    treatment, mediators = spec.treatment, spec.mediators
    moderators, covariates = (
        spec.get_variables_by_role("moderator"),
        spec.get_variables_by_role("covariate"),
    )
    splines = {
        v.name: list(_build_splines(v, values[:, spec.variable_index[v.name]], spec))
        for v in (*moderators, *covariates, treatment, *mediators)
    }
    proposals: list[_Proposal] = []
    for variable in spec.variables:
        kind = "baseline" if variable.role in BASELINE_ROLES else f"{variable.role} spline"
        proposals += [(kind, (spline,)) for spline in splines.get(variable.name, ())]
    proposals += [("baseline", pair) for pair in combinations(paired, 2)]
    proposals += [("covariate effect", (covariate, treatment)) for covariate in covariates]
    for moderator in moderators:
        proposals += [("moderation", (spline, treatment)) for spline in splines[moderator.name]]
    paired_moderators = [variable for variable in paired if variable.role == "moderator"]
    proposals += [("moderation", (*pair, treatment)) for pair in combinations(paired_moderators, 2)]
    if "treatment:mediator" not in spec.interactions:
        proposals += [("treatment mediator", (treatment, mediator)) for mediator in mediators]
    if "moderator:mediator" not in spec.interactions:
        proposals += [("moderator mediator", (x, m)) for x in moderators for m in mediators]
    return _drop_sparse_interactions(spec, values, proposals)


def list_mediator_pairs(spec: ModelSpec, values: Array) -> list[Candidate]:
    """List the interactions of two mediators, which are tested but cannot be fitted."""
    pairs = combinations(spec.mediators, 2) if len(spec.mediators) <= MAX_PAIRED_VARIABLES else ()
    return _drop_sparse_interactions(spec, values, [("mediator pair", pair) for pair in pairs])


def _drop_sparse_interactions(
    spec: ModelSpec, values: Array, proposals: list[_Proposal]
) -> list[Candidate]:
    """Keep the splines, and the interactions that have enough rows in every cell."""
    encoded = {
        v.name: _encode_levels(v, values[:, spec.variable_index[v.name]])
        for v in spec.variables
        if v.is_discrete
    }
    candidates = [Candidate(kind, f, tuple(map(get_variable_name, f))) for kind, f in proposals]
    return [
        candidate
        for candidate in candidates
        if not _has_sparse_cell([encoded[name] for name in candidate.variables if name in encoded])
    ]


def _encode_levels(variable: Variable, values: Array) -> tuple[Array, int]:
    """Return the index of each row's level, and the number of levels."""
    if variable.levels:
        return values.astype(int), len(variable.levels)
    return (values == variable.high).astype(int), 2


def _has_sparse_cell(factors: list[tuple[Array, int]]) -> bool:
    if not factors:
        return False
    cells, cell_count = factors[0]
    for levels, level_count in factors[1:]:
        cells, cell_count = cells * level_count + levels, cell_count * level_count
    return bool(np.bincount(cells, minlength=cell_count).min() < _MIN_CELL_SIZE)


def _build_splines(variable: Variable, values: Array, spec: ModelSpec) -> Iterator[Spline]:
    """Yield the nested splines of a numeric variable, from the coarsest."""
    if variable.is_discrete or variable.knots:
        return
    name = make_unique_name(f"curve({variable.name})", spec.labels)
    ordered = np.sort(values)
    subsample = ordered[:: len(ordered) // _TREND_ROW_COUNT + 1]
    centered, knot_count = subsample - subsample.mean(), 2
    for knots in _list_knot_sequences(ordered):
        if knot_count < len(knots) and centered.any():
            knot_count = len(knots)
            slopes = centered @ build_natural_splines(knots)(subsample) / (centered @ centered)
            yield Spline(name, variable.name, knots.tolist(), slopes.tolist())


def _list_knot_sequences(ordered: Array) -> list[Array]:
    """List the sequences of knots, boundary knots included, that sorted values can identify."""
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))  # of each distinct value
    if len(starts) <= 2:
        return []
    counts = np.diff(starts, append=len(ordered))
    if len(starts) <= MAX_SATURATED_VALUES and counts.min() >= _MIN_CELL_SIZE:
        return [ordered[starts]]
    interior, sequences = ordered[starts[1] : starts[-1]], []
    for quantiles, min_row_count in _KNOT_QUANTILES:
        if len(interior) >= min_row_count:
            positions = np.multiply(quantiles, len(interior) - 1)
            knots = np.interp(positions, np.arange(len(interior)), interior)
            sequences.append(np.unique([ordered[0], *knots, ordered[-1]]))
    return [knots for knots in sequences if len(knots) <= len(starts)]
