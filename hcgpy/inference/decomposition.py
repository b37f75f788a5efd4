"""The mean potential outcomes, and the decomposition of the total effect into natural effects."""

from collections.abc import Iterator

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.estimands.estimand import ControlledIntervention, Estimand, NaturalIntervention
from hcgpy.estimands.populations import Populations
from hcgpy.estimands.scales import Scale
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.intervals import BoundedValues, Interval, Statistics, make_unbounded
from hcgpy.inference.queries import Query, build_query, summarize_query
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array

POTENTIAL_OUTCOMES = ("Y(0, M(0))", "Y(1, M(0))", "Y(0, M(1))", "Y(1, M(1))")
COMPONENTS = {
    "TE": "total effect",
    "PNDE": "pure natural direct effect",
    "TNIE": "total natural indirect effect",
    "TNDE": "total natural direct effect",
    "PNIE": "pure natural indirect effect",
    "CDE": "controlled direct effect",
    "PM": "proportion mediated",
}


def build_means_query(study: Study, populations: Populations, scale: Scale) -> Query:
    """Return the query of the mean of each of `POTENTIAL_OUTCOMES`, in the measure of `scale`."""

    def evaluate_means(
        replicates: Replicates, block: Populations, comparison: Comparison
    ) -> Iterator[BoundedValues]:
        estimand = Estimand(comparison, NaturalIntervention(with_reference=True), block, scale)
        means = study.estimator.estimate_means(replicates, estimand)
        assert means.reference is not None
        differences = np.pad(means.overall[:, [1, 2, 0]], ((0, 0), (1, 0), (0, 0)))
        yield make_unbounded(means.reference[:, None] + differences)

    return build_query(study, populations, [()] * len(POTENTIAL_OUTCOMES), evaluate_means)


def summarize_components(
    study: Study, populations: Populations, scale: Scale, mediator_values: Array, interval: Interval
) -> Statistics:
    """Return the statistics of `COMPONENTS`, with the CDE at the columns `mediator_values` (c,).

    The proportion mediated is computed last, from the adjusted draws of the effects.
    """
    estimator = study.estimator

    def evaluate_components(
        replicates: Replicates, block: Populations, comparison: Comparison
    ) -> Iterator[BoundedValues]:
        natural = NaturalIntervention(with_reference=scale.is_ratio)
        means = estimator.estimate_means(replicates, Estimand(comparison, natural, block, scale))
        total, direct, indirect = scale.compare_means(means.overall, means.reference).swapaxes(0, 1)
        controlled = Estimand(comparison, ControlledIntervention(mediator_values), block, scale)
        control, difference = estimator.estimate_differences(replicates, controlled).swapaxes(0, 1)
        tnie, cde = total - direct, scale.compare_means(difference, control)
        # TNIE is also the placeholder for the proportion.
        rows = [total, direct, tnie, total - indirect, indirect, cde, tnie]
        yield make_unbounded(np.stack(rows, axis=1))

    def fill_proportion(effects: Array) -> Array:
        total, direct, indirect = effects[:, 0], effects[:, 1], effects[:, 2]
        if scale.is_ratio:  # The proportion is that of the ratio's excess over 1.
            total, indirect = np.expm1(total), np.exp(direct) * np.expm1(indirect)
        effects[:, -1] = np.divide(indirect, total, out=np.zeros(total.shape), where=total != 0)
        return effects

    mediators = tuple(range(len(study.orders.best)))
    row_mediators = [mediators if name in ("TNIE", "PNIE", "PM") else () for name in COMPONENTS]
    query = build_query(study, populations, row_mediators, evaluate_components)
    return summarize_query(study, query, interval, fill_proportion)
