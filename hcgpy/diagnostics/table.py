"""The diagnostics of a fit: each problem that a check detects, with its remedy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.diagnostics.checks import EXTREME_PROPENSITY_RATIO, AssumptionChecks
from hcgpy.diagnostics.edges import compute_edge_stability
from hcgpy.diagnostics.sparse_cells import find_sparse_cells
from hcgpy.errors import format_values
from hcgpy.formatting import join_names
from hcgpy.functional_form.search import can_add_mediator_terms
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_hint, format_row, format_setting
from hcgpy.model.terms import Evidence
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.structure.continuous import H1_TOLERANCE

# The family-wise error rate of each check. It is low, since every fit runs several checks.
SIGNIFICANCE_LEVEL = 0.01
# An edge with a lower selection frequency is unstable; stability selection uses 0.6 to 0.9.
MIN_STABLE_FREQUENCY = 0.7
# With fewer clusters, the cluster bootstrap tends to undercover.
MIN_CLUSTER_COUNT = 30
# Overlap is poor if a larger share of rows has an extreme propensity score, or if the baseline
# explains more of a continuous treatment's variance (a variance inflation factor of 10).
_MAX_EXTREME_PROPENSITY_SHARE = 0.05
_MAX_TREATMENT_R_SQUARED = 0.9
# A finding names this many equations or arms, so that it stays about a line long.
_MAX_NAMES = 4


class Diagnostic(NamedTuple):
    """One row of the diagnostics table. `p_value` is Bonferroni-adjusted within its check."""

    check: str
    subject: str
    finding: str
    advice: str
    p_value: float = np.nan


def tabulate_diagnostics(study: Study) -> pd.DataFrame:
    """Run every check, and tabulate the problems detected."""
    edges = compute_edge_stability(study)
    return build_diagnostics_frame(
        [*check_assumptions(study), *check_edges(edges), *check_estimation(study)]
    )


def build_diagnostics_frame(diagnostics: list[Diagnostic]) -> pd.DataFrame:
    """Convert diagnostics to a data frame, which has its columns even if it is empty."""
    return pd.DataFrame(diagnostics, columns=Diagnostic._fields).astype({"p_value": float})


@limit_blas_threads()
def check_assumptions(study: Study) -> list[Diagnostic]:
    """Return the model assumptions that the data contradict, and the sparse cells."""
    checks = AssumptionChecks(study)
    return [
        *_check_dominant_rows(study.design),
        *_check_overlap(checks),
        *_check_attrition(checks),
        *_check_sparse_cells(study.design),
        *_check_omitted_terms(checks),
        *_check_proportionality(checks),
        *_check_equal_variances(checks),
    ]


def check_edges(edges: pd.DataFrame) -> Iterator[Diagnostic]:
    """Yield the selected `edges` of `compute_edge_stability` that are unstable or unoriented."""
    edges = edges[edges["selected"]]
    names = edges["source"] + " -> " + edges["target"]
    if len(unstable := names[edges["frequency"] < MIN_STABLE_FREQUENCY]):
        yield Diagnostic(
            "unstable edges",
            "graph",
            f"Selected in under {MIN_STABLE_FREQUENCY:.0%} of resamples: {format_values(unstable)}.",
            f"Do not report these edges as established. With {format_setting('debias', 'full')} the "
            "effects do not depend on their selection.",
        )
    if len(unoriented := names[~edges["oriented"]]):
        yield Diagnostic(
            "unoriented edges",
            "graph",
            f"The data do not identify the direction of {format_values(unoriented)}.",
            f"Give {format_arg('order')} if the design determines it. Otherwise report HTM and HIM "
            "with their bounds.",
        )


def check_estimation(study: Study) -> Iterator[Diagnostic]:
    """Yield degenerate resamples, separation, non-convergence, and a small number of clusters."""
    design, point, draws = study.design, study.point.fits, study.bootstrap.fits
    if count := draws.smoothed.sum():
        yield Diagnostic(
            "failed resamples",
            "bootstrap",
            f"{count:,} of {len(draws.smoothed):,} resamples lacked a level or enough distinct rows. They "
            "were redrawn with a positive weight on every row (the Bayesian bootstrap).",
            "Merge rare levels, or use fewer terms.",
        )
    for node, variable in enumerate(design.spec.endogenous):
        if samples := _describe_samples(
            point.coefficients.penalized[:, node], draws.coefficients.penalized[:, node]
        ):
            yield Diagnostic(
                "separation",
                variable.name,
                f"In {samples}, some rows' {variable.name} is predicted perfectly (separation). "
                "A penalised fit keeps the estimates finite.",
                "Merge the levels with few events, or remove the term that separates them.",
            )
    in_data, in_draws = ~point.coefficients.converged, ~draws.coefficients.converged
    if samples := _describe_samples(in_data, in_draws.any(axis=1)):
        nodes = np.flatnonzero(in_data.any(axis=0) | in_draws.any(axis=0))
        names = [design.spec.predictor_labels[k] for k in design.spec.first_predictors[nodes]]
        yield Diagnostic(
            "convergence",
            "equations",
            f"In {samples}, the fit of {join_names(names, _MAX_NAMES)} did not converge.",
            "Use fewer terms, or remove the column with the most missing values.",
        )
    if samples := _describe_samples(point.h1 > H1_TOLERANCE, draws.h1 > H1_TOLERANCE):
        yield Diagnostic(
            "convergence",
            "solver",
            f"In {samples}, the continuous solver stopped with h1 above {H1_TOLERANCE:g}. Its "
            "weights were rounded to an order.",
            "Use the default solver.",
        )
    if 0 < design.sample.n_clusters < MIN_CLUSTER_COUNT:
        yield Diagnostic(
            "few clusters",
            str(design.options.cluster),
            f"There are only {design.sample.n_clusters} clusters, so the intervals are approximate.",
            "Interpret them with caution, or add the clusters as a factor among the covariates.",
        )


def _describe_samples(in_data: Array, in_draws: Array) -> str:
    """Name the samples in which a problem is flagged; return "" if there is none."""
    if in_data.any():
        return "the data"
    return f"{in_draws.sum():,} of {len(in_draws):,} resamples" if in_draws.any() else ""


def describe_dominated_sum(design: Design, column: str) -> str:
    """Name the sum of squares of `column` that one row can dominate, up to the column's name."""
    return "the squared weights in" if column == design.options.weights else "the variance of"


def _check_dominant_rows(design: Design) -> Iterator[Diagnostic]:
    for outlier in design.sample.dominant_rows:
        share = "99% or more" if outlier.share > 0.99 else f"{outlier.share:.0%}"
        yield Diagnostic(
            "dominant row",
            outlier.column,
            f"One value, in {format_row(outlier.position, outlier.label)}, makes up {share} of "
            f"{describe_dominated_sum(design, outlier.column)} {outlier.column}.",
            f"If it is a missing-value code or an entry error, set it to missing{format_hint('missing')}.",
        )


def _check_overlap(checks: AssumptionChecks) -> Iterator[Diagnostic]:
    treatment = checks.spec.treatment
    advice = "Restrict the sample to individuals who could have received either treatment."
    if not treatment.levels:
        if (share := checks.compute_treatment_r_squared()) > _MAX_TREATMENT_R_SQUARED:
            finding = f"Moderators and covariates explain {share:.0%} of the treatment's variance."
            yield Diagnostic("poor overlap", treatment.name, finding, advice)
    elif share := checks.measure_poor_overlap(_MAX_EXTREME_PROPENSITY_SHARE):
        finding = (
            f"For {share:.0%} of rows, the propensity score of some arm is under "
            f"{EXTREME_PROPENSITY_RATIO:.0%} of that arm's marginal probability, so their effects "
            "are extrapolated."
        )
        yield Diagnostic("poor overlap", treatment.name, finding, advice)


def _check_attrition(checks: AssumptionChecks) -> Iterator[Diagnostic]:
    design = checks.study.design
    if (p_value := checks.test_differential_attrition()) < SIGNIFICANCE_LEVEL:
        name = design.spec.treatment.name
        rates = [
            f"{1 - used / given:.0%} where {name} = {arm}"
            for arm, (given, used) in design.sample.arm_sizes.items()
        ]
        finding = f"The arms lost different shares of their rows: {join_names(rates, _MAX_NAMES)}."
        advice = "Differential attrition can bias the effects."
        if design.options.missing == "drop":
            advice += f" Consider {format_setting('missing', 'impute')}."
        yield Diagnostic("losses by arm", name, finding, advice, p_value)


def _check_sparse_cells(design: Design) -> Iterator[Diagnostic]:
    """Yield the smallest sparse cell of each column."""
    smallest: dict[str, str] = {}
    for cell in find_sparse_cells(design):
        smallest.setdefault(cell.column, cell.description)
    advice = "Intervals that depend on a sparse cell are widened or withheld."
    for name, finding in smallest.items():
        if name in design.options.moderators:
            yield Diagnostic(
                "poor overlap", name, finding, f"{advice} Merge this level with another."
            )
        else:
            yield Diagnostic("few observations", name, finding, advice)


def _check_omitted_terms(checks: AssumptionChecks) -> Iterator[Diagnostic]:
    omitted = [term for term in checks.test_omitted_terms() if term.p_value < SIGNIFICANCE_LEVEL]
    for term in sorted(omitted, key=lambda term: term.p_value):
        names = [name for name in term.variables if name != checks.spec.treatment.name]
        yield Diagnostic(
            f"missed {term.kind}",
            f"{':'.join(names or term.variables) or 'clusters'} -> {term.equation}",
            f"The equation of {term.equation} lacks {term.label}, which may bias the effects.",
            _suggest_remedy(term, checks.study.design),
            term.p_value,
        )


def _suggest_remedy(term: Evidence, design: Design) -> str:
    """Name the options that would add an omitted `term`, among those that this fit supports."""
    options = design.options
    mediators = [name for name in term.variables if name in options.mediators]
    if len(mediators) > 1:
        return "Interactions of mediators cannot be fitted. Combine the two, or rely on HTE."
    if mediators and not can_add_mediator_terms(design):
        return (
            f"Fit with {format_setting('missing', 'impute')} and {format_setting('form', 'learn')}."
        )
    if options.form == "linear":
        return f"Fit with {format_setting('form', 'learn')}."
    return "There are too few rows to add it. Use fewer moderators or covariates."


def _check_proportionality(checks: AssumptionChecks) -> Iterator[Diagnostic]:
    for test in checks.test_family_assumptions():
        name = test.variables[0]
        if test.kind == "proportional hazards":
            finding = f"The hazard ratio of {name} changes over follow-up."
            advice = f"Use an earlier {format_arg('horizon')}, or make the event by then a binary outcome."
        else:
            finding = f"The odds ratio of {name} differs between the levels of {test.equation}."
            advice = f"Make it nominal in {format_arg('families')}."
        if checks.study.design.options.form == "linear":
            advice = f"Fit with {format_setting('form', 'learn')}."
        if test.p_value < SIGNIFICANCE_LEVEL:
            yield Diagnostic(test.kind, f"{name} -> {test.equation}", finding, advice, test.p_value)


def _check_equal_variances(checks: AssumptionChecks) -> Iterator[Diagnostic]:
    names = checks.design.options.mediators
    if checks.design.options.noise != "equal" or len(names) < 2:
        return
    p_value = checks.test_equal_variances().min() * len(names)
    sd = checks.study.point.fits.coefficients.sd[0, : len(names)]
    if p_value < SIGNIFICANCE_LEVEL:
        yield Diagnostic(
            "unequal variances",
            "mediators",
            f"The residual standard deviations range from {sd.min():.3g} ({names[sd.argmin()]}) to "
            f"{sd.max():.3g} ({names[sd.argmax()]}), but the order was learned as if they were equal.",
            f"Fit with {format_setting('noise', 'any')} and the default solver.",
            p_value,
        )
