"""The change in estimate: how far dropping terms moves the reported effects, in standard errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hcgpy.design.design import Design
from hcgpy.estimands.populations import WHOLE_SAMPLE, Populations
from hcgpy.estimators import select_estimator
from hcgpy.fitting.replicates import Replicates
from hcgpy.functional_form.derived_designs import reduce_form, take_complete_rows
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.heterogeneity import list_moderator_steps
from hcgpy.inference.study import Study, fit_without_search
from hcgpy.model.terms import FunctionalForm
from hcgpy.numerics.arrays import Array

# Enough for standard errors with a relative error of 9%.
_RESAMPLE_COUNT = 64


class ChangeInEstimate:
    """Compares the effects of a design with those under reduced forms."""

    def __init__(self, design: Design) -> None:
        max_rows = select_estimator(design).max_trial_rows
        subsample = take_complete_rows(design, max_rows, canonical_order=True)
        self._design = replace(subsample, options=replace(subsample.options, debias="full", seed=0))
        self._sampling_fraction = subsample.sample.n_obs / design.sample.n_obs
        self._moderator_steps = [
            Populations(
                [moderator], np.array(list_moderator_steps(design.spec, moderator)).T.reshape(-1, 1)
            )
            for moderator in design.spec.get_variables_by_role("moderator")
        ]

    def compute_movement(self, form: FunctionalForm) -> float:
        """Return the largest change in HTE, HDE, HIE, an HDM or a moderator's slope under `form`."""
        study = fit_without_search(reduce_form(self._design, form), 0)
        estimates, std_errors = self._reference
        changes = np.abs(self._estimate_effects(study, study.point)[:, 0] - estimates)
        return float(np.max(changes[std_errors > 0] / std_errors[std_errors > 0], initial=0))

    @cached_property
    def _reference(self) -> tuple[Array, Array]:
        """The estimates under the design's own form, and their standard errors in the full sample."""
        study = fit_without_search(self._design, _RESAMPLE_COUNT)
        std_errors = self._estimate_effects(study, study.bootstrap).std(axis=1, ddof=1)
        estimates = self._estimate_effects(study, study.point)[:, 0]
        return estimates, std_errors * np.sqrt(self._sampling_fraction)

    def _estimate_effects(self, study: Study, replicates: Replicates) -> Array:
        """Return the compared effects (effects, replicates)."""
        average, overall = (
            EffectRequest(study, requested=("HTE", "HDM")),
            EffectRequest(study, requested=("HTE",)),
        )
        parts = []
        for comparison in study.design.comparisons:
            effects = average.estimate_effects(replicates, WHOLE_SAMPLE, comparison)
            parts += [effects.overall[0, :3], effects.hdm[0]]
            for profiles in self._moderator_steps:
                at_profiles = overall.estimate_effects(replicates, profiles, comparison).overall[
                    :, :3
                ]
                start, end = np.split(at_profiles, 2)
                parts.append((end - start).reshape(-1, len(replicates)))
        return np.concatenate(parts)
