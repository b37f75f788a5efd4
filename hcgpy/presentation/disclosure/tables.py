"""Apply the disclosure policy to the tables and diagnostics of a restricted study."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hcgpy.diagnostics.sparse_cells import MIN_CELL_SIZE
from hcgpy.diagnostics.table import Diagnostic, describe_dominated_sum
from hcgpy.inference.heterogeneity import list_moderator_steps
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.results.overview import label_moderator_change


def redact_table(policy: DisclosurePolicy, method_name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Remove what is withheld from the table that the method `method_name` of a fit returned.

    The fit must hold the study that `restrict_study` returns, and any profiles must be shared ones.
    """
    redact = _REDACTIONS[method_name]
    return table if redact is None else redact(policy, table).reset_index(drop=True)


def redact_diagnostic(policy: DisclosurePolicy, diagnostic: Diagnostic) -> Diagnostic:
    """Reword a diagnostic so that it names no row or level, and gives no small count."""
    design, options = policy.design, policy.design.options
    label = options.get_label(diagnostic.subject)
    if diagnostic.check == "dominant row":
        total = describe_dominated_sum(design, diagnostic.subject)
        return diagnostic._replace(finding=f"One row makes up most of {total} {label}.")
    if diagnostic.check == "losses by arm" and policy.small_arms:
        return diagnostic._replace(finding="The arms lost different shares of their rows.")
    is_sparse_level = (
        diagnostic.check == "poor overlap" and diagnostic.subject in options.moderators
    )
    if is_sparse_level or diagnostic.check == "few observations":
        units = "clusters or rows" if options.cluster else "rows"
        text = f"Some value of {label} occurs in fewer than {MIN_CELL_SIZE} {units}"
        if diagnostic.subject != options.treatment and design.spec.treatment.levels:
            text += " of an arm"
        return diagnostic._replace(finding=f"{text}.")
    return diagnostic


def is_slope_shared(policy: DisclosurePolicy, moderator: str, start: float, end: float) -> bool:
    """Whether the change in an effect between two coded values of a moderator may be shared."""
    spec = policy.design.spec
    variable = spec.variables[spec.variable_index[moderator]]
    return policy.is_shared(variable, start) and policy.is_shared(variable, end)


def _redact_edges(policy: DisclosurePolicy, table: pd.DataFrame) -> pd.DataFrame:
    spec = policy.design.spec
    predictors = pd.Index(spec.predictor_labels).get_indexer(table["target"])
    columns = pd.Index(spec.labels).get_indexer(table["source"])
    return table[~policy.withheld_weights[predictors, columns]]


def _redact_slopes(policy: DisclosurePolicy, table: pd.DataFrame) -> pd.DataFrame:
    """Drop the withheld slopes, and the boundary knots from the labels of a spline's slopes."""
    spec = policy.design.spec
    steps = [
        (moderator, *step)
        for moderator in spec.get_variables_by_role("moderator")
        for step in list_moderator_steps(spec, moderator)
    ]
    row_count = len(table) // len(steps)
    is_spline = np.repeat([bool(moderator.knots) for moderator, _, _ in steps], row_count)
    labels = np.repeat([label_moderator_change(*step) for step in steps], row_count)
    is_shared = [is_slope_shared(policy, x.name, start, end) for x, start, end in steps]
    table = table.assign(change=table["change"].mask(is_spline, labels))
    return table[np.repeat(is_shared, row_count)]


def _redact_regions(policy: DisclosurePolicy, table: pd.DataFrame) -> pd.DataFrame:
    """Limit the regions to the shared range, since they begin and end at two rows' values."""
    spec = policy.design.spec
    moderator = spec.variables[spec.variable_index[table["moderator"].iloc[0]]]
    limits = policy.compute_range(moderator)
    table = table.assign(**table[["start", "end"]].clip(limits.low, limits.high))
    return table[table["start"] < table["end"]]


def _redact_decomposition(policy: DisclosurePolicy, table: pd.DataFrame) -> pd.DataFrame:
    """CDE holds each mediator at its first level, or at its mean, to which a small arm contributes."""
    mediators = policy.design.options.mediators
    if policy.small_arms or policy.protected_variables.intersection(mediators):
        return table[table["effect"] != "CDE"]
    return table


# By method; None if `restrict_study` leaves nothing to withhold. An unlisted table cannot be shared.
_REDACTIONS: dict[str, Callable[[DisclosurePolicy, pd.DataFrame], pd.DataFrame] | None] = {
    "effects": None,
    "means": None,
    "evalues": None,
    "paths": None,
    "sensitivity": None,
    "form": None,
    "edges": _redact_edges,
    "heterogeneity": _redact_slopes,
    "regions": _redact_regions,
    "decompose": _redact_decomposition,
}
