"""The notes in a screen's summary: the paths' scales, the hidden factors and untested mediators."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from hcgpy.formatting import format_count
from hcgpy.messages import format_setting
from hcgpy.screening.blocks import MAX_MISSING_FRACTION
from hcgpy.screening.design import ScreenDesign
from hcgpy.screening.paths import PathResults
from hcgpy.screening.scores import ScaledProjection

# The level of the test for an association of the hidden factors with the treatment.
_IMBALANCE_LEVEL = 0.001


def generate_notes(design: ScreenDesign, paths: PathResults) -> Iterator[str]:
    """Yield the notes that apply to a screen."""
    outcome, treatment = design.outcome_variable, design.treatment_variable
    if treatment.levels:
        control, *arms = treatment.levels
        arm = f"{treatment.name} = {arms[0]}" if len(arms) == 1 else "the arm where it is largest,"
        yield f"The first path is the effect of {arm} versus {control}."
    if not outcome.family.is_linear:
        yield (
            f"The second path is a slope on the {outcome.family.coefficient_scale} scale, from a "
            f"{outcome.family.describe_model(outcome.levels or [])}."
        )
    if design.moderators.size:
        yield "Paths are shown at the moderators' means, and their tests cover all values."
    if design.n_factors:
        r_squared = _compute_treatment_r_squared(design)
        if chdtrc(design.n_factors, r_squared * design.n_units) < _IMBALANCE_LEVEL:
            yield (
                f"The hidden factors explain {r_squared:.0%} of the treatment's variance. They are "
                "adjusted for as batch effects, which removes any effect that they mediate. If the "
                f"treatment causes them, use {format_setting('hidden_factors', 0)}."
            )
    is_sparse = paths.n_missing > MAX_MISSING_FRACTION * design.n_rows
    for mask, reason in (
        (is_sparse, f"with more than {MAX_MISSING_FRACTION:.0%} of the values missing"),
        ((paths.sd == 0) & ~is_sparse, "with the same value in every row"),
        (paths.is_untested & (paths.sd > 0), "exactly collinear with other columns"),
    ):
        if mask.any():
            yield f"Not tested: {format_count(int(mask.sum()), 'mediator')} {reason}."
    if count := int(((paths.n_missing > 0) & ~paths.is_untested).sum()):
        yield f"Tested on the rows observed: {format_count(count, 'mediator')} with missing values."
    if paths.is_truncated:
        yield (
            "More mediators predict the outcome than its equation can include, so a discovery may "
            "be a proxy for an omitted one."
        )


def _compute_treatment_r_squared(design: ScreenDesign) -> float:
    """Return the largest partial R² of a treatment column on the hidden factors."""
    measured = ScaledProjection(design.baseline[:, design.n_factors :], np.ones(design.n_rows))
    before = measured.compute_residuals(design.treatment[:, : len(design.treatment_sd)].T)
    after = ScaledProjection(design.baseline, measured.weights).compute_residuals(before)
    return float((1 - np.vecdot(after, after) / np.vecdot(before, before)).max())
