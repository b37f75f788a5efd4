"""Learn the functional form: select terms by their tests, and keep those that change an effect."""

from dataclasses import replace

import numpy as np

from hcgpy.design.build import Rebuild, apply_form
from hcgpy.design.design import Design
from hcgpy.errors import warn
from hcgpy.fitting.resamples import resample_original
from hcgpy.functional_form.candidates import MAX_SATURATED_VALUES
from hcgpy.functional_form.derived_designs import reduce_form
from hcgpy.functional_form.movement import ChangeInEstimate
from hcgpy.functional_form.search import FormSearch, can_be_searched, has_full_rank
from hcgpy.messages import format_arg
from hcgpy.model.terms import FunctionalForm
from hcgpy.numerics.blas import limit_blas_threads

# The change-in-estimate criterion: terms are dropped if no effect then changes by more than this
# many standard errors. Such a bias lowers the coverage of a 95% interval to 94%.
MIN_MOVEMENT = 0.3
# Each application of the criterion costs a fit. So it is applied singly only to terms with a p-value
# above this, and to at most this many of the weakest.
_MIN_PRUNED_P_VALUE, _MAX_PRUNED_TERMS = 0.001, 6


@limit_blas_threads()
def learn_form(design: Design, rebuild: Rebuild) -> Design:
    """Return the design with its learned form. `rebuild` applies a form to all of the data."""
    if design.sample.missing_mask is not None and not can_be_searched(design):
        form = FunctionalForm(notes=["Too few rows are complete to learn it from."])
        return replace(design, spec=replace(design.spec, form=form))
    search = FormSearch(design)
    search.test_cluster_means()
    search.select_terms()
    search.test_family_assumptions()
    search.test_heteroscedasticity()
    form = _prune_form(search, design) if search.form.evidence else search.form
    form = replace(form, omitted=search.omitted, notes=search.list_notes())
    form = _add_borderline_terms(form, search)
    if form.evidence or form.borderline:
        learned = _adapt_contrast(reduce_form(search.design, form, rebuild), design)
        if _can_be_fitted(learned):
            _warn_of_new_contrast(learned, design)
            return learned
        notes = [*form.notes, "Too few rows are complete to fit the selected terms."]
        form = FunctionalForm(omitted=form.omitted + form.evidence, notes=notes)
    return (
        design
        if form == FunctionalForm()
        else replace(design, spec=replace(design.spec, form=form))
    )


def _add_borderline_terms(form: FunctionalForm, search: FormSearch) -> FunctionalForm:
    """Add the borderline terms, unless they are collinear with one another."""
    borderline = search.find_borderline_terms()
    interactions = [evidence.factors for evidence in borderline]
    extended = replace(
        form, interactions=form.interactions + interactions, omitted=form.omitted + borderline
    )
    is_identified = len(borderline) < 2 or has_full_rank(apply_form(search.models.design, extended))
    return extended if is_identified else form


def _prune_form(search: FormSearch, original: Design) -> FunctionalForm:
    """Drop the selected terms that fail the change-in-estimate criterion.

    A moderation term always stays, because it shapes the effects at given values of the moderators.
    """
    form = search.form
    movement = ChangeInEstimate(_adapt_contrast(apply_form(search.design, form), original))
    moderation = {
        candidate.label for candidate in search.selected if candidate.kind == "moderation"
    }
    if not moderation and movement.compute_movement(FunctionalForm()) <= MIN_MOVEMENT:
        return FunctionalForm()
    weak = [evidence for evidence in form.evidence if evidence.p_value > _MIN_PRUNED_P_VALUE]
    for evidence in sorted(weak, key=lambda evidence: -evidence.p_value)[:_MAX_PRUNED_TERMS]:
        reduced = form.remove_addition(evidence)
        kept = {other.label for other in reduced.evidence}
        if kept and moderation <= kept and movement.compute_movement(reduced) <= MIN_MOVEMENT:
            form = reduced
    return form


def _can_be_fitted(design: Design) -> bool:
    """Whether the EM algorithm, if it is used, converges on the design's columns."""
    if design.options.missing != "ml":
        return True
    sample = resample_original(design)
    return bool(sample.converged[0] and not sample.smoothed[0])


def _adapt_contrast(design: Design, original: Design) -> Design:
    """Keep a default one-unit contrast within the data, once effects are nonlinear in the treatment.

    A treatment with a saturated spline has each of its values compared with the lowest.
    """
    spec, treatment = design.spec, design.spec.treatment
    has_spline = any(
        treatment.name in e.variables[-1:] and e.kind == "curve" for e in spec.form.evidence
    )
    has_mediator_term = any(
        name in design.options.mediators for e in spec.form.evidence for name in e.variables
    )
    if (
        treatment.levels
        or not original.is_default_contrast
        or not (has_spline or has_mediator_term)
    ):
        return design
    values = np.unique(design.data.get_coded(treatment.name))
    if has_spline and len(values) <= MAX_SATURATED_VALUES:
        return replace(design, control=float(values[0]), treated=values[1:].tolist())
    if original.treated[0] > treatment.high:
        sd = spec.scale[spec.get_columns(treatment).start]
        step = min(sd, treatment.high - original.control)
        return replace(design, treated=[float(original.control + step)])
    return design


def _warn_of_new_contrast(design: Design, original: Design) -> None:
    if design.treated != original.treated:
        treated = ", ".join(f"{value:.4g}" for value in design.treated)
        warn(
            f"The effects are nonlinear in {design.spec.treatment.name!r}, so they are "
            f"those of {treated} against {design.control:.4g}, and not of one unit. Give "
            f"{format_arg('control')} and {format_arg('treated')} for another contrast."
        )
