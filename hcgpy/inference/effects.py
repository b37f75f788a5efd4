"""The six effects in target populations, and their contrasts between populations."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.estimands.estimand import Estimand, NaturalIntervention
from hcgpy.estimands.populations import WHOLE_SAMPLE, Populations
from hcgpy.estimands.scales import DIFFERENCE, Scale
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.effect_values import BY_MEDIATOR, OVERALL, Effects
from hcgpy.inference.intervals import BoundedValues
from hcgpy.inference.queries import Query, compute_row_inverse_df
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array, map_arrays


@dataclass(frozen=True, eq=False)
class EffectRequest:
    """The effects that a table has for each population and comparison."""

    study: Study
    scale: Scale = DIFFERENCE
    requested: tuple[str, ...] = OVERALL + BY_MEDIATOR
    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)  # sets of mediators, by name
    # Whether g-computation may approximate its draws to first order, which suits many populations.
    is_linearized: bool = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The requested effects, without the interaction where it is a structural zero."""
        is_additive = self.study.estimator.is_additive and not self.scale.is_ratio
        available = (OVERALL[:3] if is_additive else OVERALL) + BY_MEDIATOR
        return tuple(name for name in available if name in self.requested)

    @cached_property
    def rows(self) -> list[tuple[str, str | None, tuple[int, ...]]]:
        """Each row's effect, its mediator's name, and the mediators whose equations it depends on."""
        mediators = self.study.design.options.mediators
        singletons = {name: (i,) for i, name in enumerate(mediators)}
        rows: list[tuple[str, str | None, tuple[int, ...]]] = []
        for effect in self.names:
            if effect in OVERALL:
                rows.append((effect, None, tuple(range(len(mediators))) if effect == "HIE" else ()))
            else:
                sets = singletons | self.groups if effect == "HDM" else singletons
                rows += [(effect, name, members) for name, members in sets.items()]
        return rows

    @property
    def rows_per_population(self) -> int:
        """The number of rows for one population, over all comparisons."""
        return len(self.rows) * len(self.study.design.comparisons)

    def get_labels(self) -> dict[str, list[Any]]:
        """Return the columns `effect` and `mediator` of one comparison's rows."""
        return {"effect": [row[0] for row in self.rows], "mediator": [row[1] for row in self.rows]}

    def build_estimand(
        self, populations: Populations, comparison: Comparison
    ) -> Estimand[NaturalIntervention]:
        """Build the estimand whose mean potential outcomes give these effects."""
        mediator_count = len(self.study.design.options.mediators)
        sets = tuple((i,) for i in range(mediator_count)) + tuple(self.groups.values())
        intervention = NaturalIntervention(
            moved=sets if set(BY_MEDIATOR).intersection(self.names) else (),
            responding=mediator_count if {"HTM", "HIM"}.intersection(self.names) else 0,
            with_reference=self.scale.is_ratio,
        )
        return Estimand(comparison, intervention, populations, self.scale)

    def estimate_effects(
        self, replicates: Replicates, populations: Populations, comparison: Comparison
    ) -> Effects:
        """Estimate the effects of one comparison in each replicate."""
        estimand = self.build_estimand(populations, comparison)
        estimator, point = self.study.estimator, self.study.point
        if estimand.intervention.responding:
            replicates = estimator.fit_alternative_orders(replicates, self.study.fitter)
            point = estimator.fit_alternative_orders(point, self.study.fitter)
        if self.is_linearized:
            replicates = estimator.linearize_replicates(replicates, point)
        return Effects.from_means(estimator.estimate_means(replicates, estimand), self.scale)


def build_effects_query(
    request: EffectRequest, at: Populations, versus: Populations | None = None
) -> Query:
    """Return the query of the effects in each population `at`, minus those in any `versus`.

    `versus` has one population, or one for each of `at`. A contrast is computed under each order
    before it is bounded over orders.
    """
    study, comparisons = request.study, request.study.design.comparisons
    row_mediators = [row[2] for row in request.rows]

    def get_versus(span: slice) -> Populations | None:
        return versus if versus is None or len(versus) == 1 else versus[span]

    def evaluate_rows(replicates: Replicates, span: slice) -> Iterator[BoundedValues]:
        for comparison in comparisons:
            effects = request.estimate_effects(replicates, at[span], comparison)
            if (reference := get_versus(span)) is not None:
                subtracted = request.estimate_effects(replicates, reference, comparison)
                effects = map_arrays(np.subtract, effects, subtracted)
            yield from effects.list_row_groups(request.names)

    def compute_inverse_df(span: slice) -> Array:
        first, second = at[span], get_versus(span)
        return np.hstack(
            [compute_row_inverse_df(study, first, c, row_mediators, second) for c in comparisons]
        )

    return Query(len(at), request.rows_per_population, evaluate_rows, compute_inverse_df)


def cache_average_effects(study: Study) -> Study:
    """Return the study, after its estimator has cached the average effects if they are costly.

    Nearly every use of a fit starts with them, and printing a fit should be fast.
    """
    if len(study.bootstrap):
        request = EffectRequest(study, requested=(*OVERALL, "HDM"))
        for comparison in study.design.comparisons:
            estimand = request.build_estimand(WHOLE_SAMPLE, comparison)
            study.estimator.cache_means(study.bootstrap, estimand)
    return study
