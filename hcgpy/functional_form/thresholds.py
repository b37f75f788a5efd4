"""The entry thresholds of forward selection: the p-value below which a candidate is added.

They are lenient, because an omitted term biases the effects, while a needless one only costs a
little precision.
"""

from collections import defaultdict
from typing import NamedTuple

from hcgpy.functional_form.candidates import Candidate


class Threshold(NamedTuple):
    """The largest significance level of one candidate, and the total for all of its kind."""

    individual: float
    familywise: float

    def allocate_level(self, fraction: float) -> float:
        """Return the weighted Bonferroni level of a candidate with this fraction of the total."""
        return min(self.individual, self.familywise * fraction)


THRESHOLDS = {
    "baseline": Threshold(0.007, 0.1),
    "treatment spline": Threshold(0.004, 0.004),
    "covariate effect": Threshold(0.01, 0.05),
    # A covariate effect whose covariate predicts the treatment.
    "confounder effect": Threshold(0.15, 0.2),
    "moderation": Threshold(0.003, 0.003),
    "mediator spline": Threshold(0.025, 0.025),
    "treatment mediator": Threshold(0.035, 0.04),
    "moderator mediator": Threshold(0.035, 0.04),
    "finer spline": Threshold(0.1, 1.0),
    "cluster means": Threshold(0.1, 0.1),
    "proportional hazards": Threshold(0.05, 0.05),
    "proportional odds": Threshold(0.01, 0.01),
    "heteroscedasticity": Threshold(0.1, 0.22),
}
# A term is borderline, and so may pass in a resample, if its p-value is within this factor of its
# threshold.
BORDERLINE_RATIO = 6


def allocate_thresholds(
    candidates: list[Candidate], confounders: set[str], relevance: dict[str, float]
) -> dict[Candidate, float]:
    """Divide each kind's level among its candidates: equally, or by their mediators' `relevance`."""

    def get_kind(candidate: Candidate) -> str:
        confounds = candidate.kind == "covariate effect" and candidate.variables[0] in confounders
        return "confounder effect" if confounds else candidate.kind

    totals: dict[str, float] = defaultdict(float)
    for kind, variables in dict.fromkeys((get_kind(c), c.variables) for c in candidates):
        totals[kind] += relevance.get(variables[-1], 1.0)
    return {
        candidate: THRESHOLDS[get_kind(candidate)].allocate_level(
            relevance.get(candidate.variables[-1], 1.0) / totals[get_kind(candidate)]
        )
        for candidate in candidates
    }
