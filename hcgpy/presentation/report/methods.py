"""The report's methods section, under the items of the AGReMA guideline that a fit determines."""

import platform
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib import import_module
from typing import Any

from hcgpy.design.design import Design
from hcgpy.formatting import format_count, join_names
from hcgpy.inference.study import Study
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.summary import description
from hcgpy.version import __version__

# Longer lists of names are truncated, to keep a paragraph readable.
_MAX_NAMES, _MAX_NAMES_PER_MODEL = 30, 6
_LIBRARIES = ("numpy", "scipy", "pandas", "numba")
_ITEMS_FOR_AUTHORS = (
    "the rationale, registration, the design and source of the data, eligibility, the reason for the "
    "sample size, how and when each variable was measured, ethical approval, interpretation, "
    "limitations, funding, conflicts of interest, and access to the data"
)
_NOISE_ASSUMPTIONS = {
    "any": "with no assumption on the errors, so that several orders may fit equally well",
    "equal": "assuming equal error variances",
    "nongaussian": "assuming non-Gaussian errors",
}
_REGRESSORS = {
    "full": "all the terms that may precede it, selected or not",
    "refit": "its selected parents",
    "lasso": "its selected parents, with a lasso penalty",
}


def get_fit_arguments(design: Design) -> dict[str, Any]:
    """Return the non-empty arguments of `fit`, with the defaults, since those may change."""
    arguments = asdict(design.options)
    if not design.is_default_contrast:
        value = design.spec.treatment.decode_value
        arguments["control"] = value(design.control)
        arguments["treated"] = [value(arm) for arm in design.treated]
    return {name: value for name, value in arguments.items() if value not in (None, [], {})}


def format_python_call(design: Design) -> str:
    """Format the Python call that reproduces the fit from the same `data`."""
    lines = [f"    {name}={value!r}," for name, value in get_fit_arguments(design).items()]
    return "\n".join(["hcgpy.fit(", "    data,", *lines, ")"])


def write_methods(
    study: Study, labels: Labels, tables: set[str], software: list[str]
) -> dict[str, str]:
    """Return a paragraph for each topic. `tables` are on the page, and `software` called Python."""
    design = study.design
    topics: dict[str, Iterable[str]] = {
        "Objective": _describe_objective(design, labels),
        "Participants": _describe_participants(design),
        "Effects of interest": _describe_estimands(design, labels),
        "Causal model": _describe_causal_model(study),
        "Causal assumptions": description.list_assumptions(study),
        "Statistical methods": _describe_estimation(study, labels),
        "Sensitivity analyses": _describe_sensitivity(tables),
        "Software": _describe_software(study, software),
        "For the authors to add": [f"AGReMA also asks for {_ITEMS_FOR_AUTHORS}"],
    }
    return {
        topic: " ".join(f"{sentence.removesuffix('.')}." for sentence in sentences)
        for topic, sentences in topics.items()
    }


def _describe_objective(design: Design, labels: Labels) -> Iterator[str]:
    options = design.options

    def join_labels(columns: list[str]) -> str:
        return join_names([labels[name] for name in columns], _MAX_NAMES)

    yield (
        f"This mediation analysis estimates the effect of {labels[options.treatment]} on "
        f"{labels[options.outcome]}, and its indirect effects through "
        f"{join_labels(options.mediators)}."
    )
    if options.moderators:
        yield f"The effects may change with {join_labels(options.moderators)}."
    if options.covariates:
        also = "also " if options.moderators else ""
        yield f"They are {also}adjusted for {join_labels(options.covariates)}."
    elif not options.moderators:
        yield "They are adjusted for no baseline variable."


def _describe_participants(design: Design) -> Iterator[str]:
    sample, options = design.sample, design.options
    yield description.describe_sample(design, _MAX_NAMES)
    if options.cluster:
        clusters = f"{format_count(sample.n_clusters, 'cluster')} of {options.cluster}"
        yield f"The unit of analysis is the row, and the rows are nested in {clusters}."
    else:
        yield "The unit of analysis is the row, and no clusters were declared."


def _describe_estimands(design: Design, labels: Labels) -> Iterator[str]:
    control, *arms = description.format_treatment_values(design)
    yield (
        f"Each estimand is a contrast of potential outcomes: the difference in "
        f"{labels.format_outcome_mean()} when {labels[design.options.treatment]} is set to "
        f"{'each of ' if len(arms) > 1 else ''}{join_names(arms, _MAX_NAMES)} instead of {control}."
    )
    yield (
        "HTE is the total effect, HDE the pure natural direct effect, and HIE the pure natural "
        "indirect effect through all the mediators. A mediator's HDM intervenes on it alone, with the others "
        "as under the control; its HTM lets later mediators respond."
    )


def _describe_causal_model(study: Study) -> Iterator[str]:
    options = study.design.options
    yield (
        "The model is a heterogeneous causal graph (Watson, Cai, An, McLean and Song, ICML 2023): "
        "baseline variables come first, then the treatment, the mediators and the outcome."
    )
    if len(options.mediators) == 1:
        yield "Its edges were selected from the data."
    else:
        solver = "a search of orders" if options.solver == "search" else "continuous optimisation"
        yield (
            f"Its edges, and any order of the mediators that was not given, were learned by {solver}, "
            f"{_NOISE_ASSUMPTIONS[options.noise]}."
        )
    if options.order:
        yield f"The order given was: {'; then '.join(join_names(tier) for tier in options.order)}."
    for kind, pairs in (("Required", options.required), ("Forbidden", options.forbidden)):
        if pairs:
            yield f"{kind} edges: {join_names([f'{a} → {b}' for a, b in pairs], _MAX_NAMES)}."
    yield from description.describe_screen(study, _MAX_NAMES)


def _describe_estimation(study: Study, labels: Labels) -> Iterator[str]:
    design, spec = study.design, study.design.spec
    yield f"Each mediator and the outcome was regressed on {_REGRESSORS[design.options.debias]}."
    by_model: dict[str, list[str]] = {}
    for variable in spec.endogenous:
        model = variable.family.describe_model(variable.levels or [])
        by_model.setdefault(model, []).append(labels[variable.name])
    models = [
        f"{model} ({join_names(each, _MAX_NAMES_PER_MODEL)})" for model, each in by_model.items()
    ]
    yield f"Models: {'; '.join(models)}."
    yield from description.describe_functional_form(design, _MAX_NAMES)
    yield f"The effects were computed {study.estimator.description}."
    yield description.describe_intervals(design)
    if design.options.n_boot:
        yield "An interval that depends on few rows, clusters or events is widened or withheld."
    if design.options.n_boot and design.options.moderators:
        yield "Moderation was tested jointly, by each effect's largest studentised slope."


def _describe_sensitivity(tables: set[str]) -> Iterator[str]:
    if "sensitivity" in tables:
        yield (
            "Unmeasured confounding of each mediator and the outcome was expressed as a correlation "
            "between their errors; the tables give the correlation at which each estimate is zero."
        )
    if "evalues" in tables:
        yield "E-values follow VanderWeele and Ding (2017)."
    if not tables & {"sensitivity", "evalues"}:
        yield "None is in this report."


def _describe_software(study: Study, callers: list[str]) -> Iterator[str]:
    options = study.design.options
    libraries = [f"{name} {import_module(name).__version__}" for name in _LIBRARIES]
    programs = [*callers, f"hcgpy {__version__}", f"Python {platform.python_version()}", *libraries]
    yield f"This report was written with {join_names(programs)}. The seed of the fit was {options.seed}."
    if study.selection is not None:
        yield "To reproduce the intervals, repeat the screen: a fit alone does not adjust for it."
    if len(study.design.sample.values) > 1 and options.missing != "impute":
        yield "In the call below, the data are the list of completed data sets."
