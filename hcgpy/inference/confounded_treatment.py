"""Sensitivity of the effects to unmeasured treatment–outcome confounding.

ρ is the correlation of the outcome's error with the treatment's residual, given the baseline. It adds
σ_Y/σ_A · ρ/√(1 − ρ²) to the treatment's fitted slope. That part of the linear predictor depends on a
row's observed treatment, so it is the same in every potential outcome.
"""

from collections.abc import Iterator

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.estimands.estimand import Estimand, TreatmentConfounding
from hcgpy.estimands.populations import Populations
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.intervals import BoundedValues, make_unbounded
from hcgpy.inference.queries import Query, build_query
from hcgpy.inference.sensitivity import (
    choose_search_grid,
    compute_bias_factor,
    find_nearest_root,
    split_rho,
)
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array

EFFECTS = ("HTE", "HDE")


def build_treatment_query(study: Study, populations: Populations, rho: Array) -> Query:
    """Return the query of the bias-adjusted HTE and HDE, by comparison, effect and ρ."""

    def evaluate_effects(
        replicates: Replicates, block: Populations, comparison: Comparison
    ) -> Iterator[BoundedValues]:
        for effect in EFFECTS:
            for chunk in split_rho(study, rho, 1):
                values = _adjust_effect(study, replicates, block, comparison, effect, rho[chunk])
                yield make_unbounded(values)

    return build_query(study, populations, [()] * len(EFFECTS) * len(rho), evaluate_effects)


def find_treatment_rho_zero(
    study: Study, populations: Populations, comparison: Comparison
) -> Array:
    """Return the ρ (populations, 2) at which each effect is zero, or NaN if there is none."""
    rho = choose_search_grid(study)
    values = [_adjust_effect(study, study.point, populations, comparison, e, rho) for e in EFFECTS]
    return find_nearest_root(np.stack(values, axis=1).mean(axis=-1), rho, np.ones(()))


def _adjust_effect(
    study: Study,
    replicates: Replicates,
    populations: Populations,
    comparison: Comparison,
    effect: str,
    rho: Array,
) -> Array:
    """Return the effect (populations, ρ, batch). Of several arms, the compared one is confounded."""
    spec, sd = study.design.spec, replicates.fits.coefficients.sd
    arm_offset = max(int(comparison.treated) - 1, 0) if spec.treatment.levels else 0
    treatment = spec.equations[spec.get_equation(spec.treatment.name).index + arm_offset]
    sd_ratio = sd[:, spec.outcome_equation.index] / sd[:, treatment.index]
    biases = sd_ratio[:, None] * compute_bias_factor(rho)
    confounding = TreatmentConfounding(treatment.column, biases, effect == "HTE")
    estimand = Estimand(comparison, confounding, populations)
    return study.estimator.estimate_differences(replicates, estimand)
