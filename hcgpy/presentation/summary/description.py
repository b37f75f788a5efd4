"""Sentences on the model and its estimands, shared by the summary, the plots and the report."""

from collections.abc import Callable, Collection, Iterator

from hcgpy.design.design import Design
from hcgpy.formatting import format_count, format_level, join_names
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg
from hcgpy.model.coding import format_missing_counts
from hcgpy.model.variables import Variable
from hcgpy.results.overview import ProportionMediated, UndefinedProportion

# Clauses without a full stop, for callers to extend.
HDM_DEFINITION = "HDM is the effect along a mediator's edge to the outcome"
HTM_DEFINITION = "HTM adds paths through later mediators"
_UNDEFINED_PROPORTION_REASONS = {
    UndefinedProportion.TOTAL_MAY_BE_ZERO: "the total effect may be zero",
    UndefinedProportion.OPPOSITE_SIGNS: "the direct and indirect effects are in opposite directions",
    UndefinedProportion.OUT_OF_RANGE: "its estimate is not between 0% and 100%",
}
# A figure's caption names this many variables for each link scale, to stay short.
_MAX_CAPTION_NAMES = 3


def format_treatment_values(design: Design) -> list[str]:
    """Format the control value of the treatment, then each treated value."""
    treatment = design.spec.treatment
    return [
        format_level(treatment.decode_value(code)) for code in (design.control, *design.treated)
    ]


def describe_variable_model(variable: Variable) -> str:
    """Describe a variable's family or binary coding; return "" for a plain numeric variable."""
    family, levels = variable.family, variable.levels or []
    if not family.is_linear:
        label = family.describe_model(levels)
        return (
            f"{label}; effects are {family.difference_label}"
            if variable.role == "outcome"
            else label
        )
    if variable.is_binary and levels and str(levels) != "[0, 1]" and variable.role != "treatment":
        return f"coded 0 for {levels[0]} and 1 for {levels[1]}"
    return ""


def describe_functional_form(design: Design, max_names: int) -> Iterator[str]:
    """Describe the splines and interactions that were requested, and those that were selected."""
    options, form = design.options, design.spec.form
    if options.splines:
        splines = [f"{name} ({df} df)" for name, df in options.splines.items()]
        yield f"Splines: {join_names(splines, max_names)}"
    if options.interactions:
        yield f"Interactions in the outcome: {join_names(options.interactions)}"
    if options.form == "linear":
        yield "Form: as specified; no term was selected from the data"
    else:
        terms = join_names([evidence.label for evidence in form.evidence], max_names)
        yield " ".join([f"Form: term selection added {terms or 'nothing'}.", *form.notes])


def describe_edge_weights(
    design: Design, label: Callable[[str], str], hidden: Collection[str] = ()
) -> list[str]:
    """Describe the edge weights that are not linear slopes, among the nodes not `hidden`."""
    spec, notes = design.spec, []
    non_gaussian = [v for v in spec.endogenous if not (v.family.is_linear or v.name in hidden)]
    for scale in dict.fromkeys(v.family.coefficient_scale for v in non_gaussian):
        names = [label(v.name) for v in non_gaussian if v.family.coefficient_scale == scale]
        notes.append(
            f"Weights into {join_names(names, _MAX_CAPTION_NAMES)} are on the {scale} scale."
        )
    if spec.form.splines or len(spec.form.interactions) > len(spec.form.borderline):
        notes.append("The weight of a nonlinear edge is an average slope.")
    return notes


def describe_sample(design: Design, max_names: int) -> str:
    """Describe the rows used, the handling of missing values, and the weights."""
    options, sample = design.options, design.sample
    text, data_set_count = f"Rows used: {sample.n_obs:,} of {sample.n_given:,}", len(sample.values)
    if sample.missing_counts:
        counts = join_names(
            [format_missing_counts({name: n}) for name, n in sample.missing_counts.items()],
            max_names,
        )
        text += f" (missing values: {counts}"
        if options.missing == "ml":
            text += "; full-information maximum likelihood"
        elif options.missing == "impute" and data_set_count > 1:
            text += f"; imputed {data_set_count} times"
        text += ")"
    if data_set_count > 1 and options.missing != "impute":
        text += f", in each of {data_set_count} completed data sets"
    return f"{text}, weighted by {options.weights}" if options.weights else text


def describe_intervals(design: Design) -> str:
    """Describe the bootstrap: its size, resampling units and seed."""
    options, sample = design.options, design.sample
    if not options.n_boot:
        return f"Intervals: none, as {format_arg('n_boot')} is 0"
    units = (
        f" of the {sample.n_clusters:,} clusters of {options.cluster}" if options.cluster else ""
    )
    if sample.stratum_sizes is not None:
        units += f" within the {len(sample.stratum_sizes):,} strata of {options.strata}"
    return (
        f"Intervals: percentile bootstrap, {options.n_boot:,} resamples{units}, each relearning the "
        f"graph (seed {options.seed})"
    )


def describe_screen(study: Study, max_names: int) -> Iterator[str]:
    """Describe the screen that selected the mediators, if there was one."""
    selection, design = study.selection, study.design
    if selection is None:
        return
    discovery_count = len(design.options.mediators) - len(selection.companions)
    text = (
        f"Screen: {discovery_count:,} of {format_count(selection.n_screened, 'mediator')} discovered, at a "
        f"false discovery rate of {selection.fdr:g}"
    )
    if selection.n_given > design.sample.n_given:
        text += f", in {design.sample.n_given:,} of the {selection.n_given:,} rows given"
    text += ". Effects through the others count as direct."
    if design.options.n_boot:
        text += " Intervals and p-values allow for the selection; estimates do not."
    yield text
    if names := join_names(selection.companions, max_names):
        yield f"Not discovered, but correlated with a discovery: {names}"
    if names := join_names(selection.factors, max_names):
        yield f"Hidden factors, estimated from the screened mediators: {names}"


def list_assumptions(study: Study) -> Iterator[str]:
    """Yield the assumptions that identify the effects as causal."""
    design, options = study.design, study.design.options
    yield "No unmeasured confounding between any two of: the treatment, a mediator, the outcome."
    if options.moderators or options.covariates:
        yield "Moderators and covariates precede the treatment, and mediators have no feedback loop."
    else:
        yield "The treatment precedes the mediators, which have no feedback loop."
    if study.selection is not None and study.selection.factors:
        yield "The treatment does not cause the hidden factors."
    if options.event:
        yield "Censoring is independent of the event time, given the other columns."
    if options.noise == "equal":
        yield "The mediators have equal error variances as measured, which identifies their order."
    if options.noise == "nongaussian":
        yield "The mediators' errors are independent and non-Gaussian, which identifies their order."
    if design.sample.missing_counts and options.missing == "drop":
        yield "The complete cases are representative of the rows that were dropped."
    elif design.sample.missing_counts or len(design.sample.values) > 1:
        yield "Values are missing at random, given the observed ones."


def describe_interaction(study: Study) -> str:
    """Explain why HDE and HIE do not sum to HTE."""
    definition = "The interaction, HTE - HDE - HIE,"
    if study.estimator.outcome.has_treatment_interaction:
        return f"{definition} arises as the treatment changes the mediators' slopes."
    if study.design.spec.outcome.family.is_linear:
        return f"{definition} arises in resamples that select an interaction term."
    return f"{definition} arises from the nonlinear scale, not a fitted term."


def describe_proportion(proportion: ProportionMediated, comparison: str = "") -> str:
    """State the proportion mediated in the `comparison` named, or why it is not shown."""
    name = f"Proportion mediated for {comparison}" if comparison else "Proportion mediated"
    if proportion.undefined:
        return f"{name}: not shown, as {_UNDEFINED_PROPORTION_REASONS[proportion.undefined]}."
    if proportion.with_interaction:
        name += " (HIE plus interaction)"
    low, high = proportion.conf_low, proportion.conf_high
    limits = f" ({low:z.0%} to {high:z.0%})" if low <= high else ""
    return f"{name}: {proportion.estimate:.0%}{limits}."
