"""The tables of effects: in profiles and subgroups, between profiles, and in each resample."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.validation import read_column_names
from hcgpy.design.design import Design
from hcgpy.diagnostics.sparse_cells import warn_if_withheld
from hcgpy.errors import InputError, check_choice, format_values, suggest_name
from hcgpy.estimands.populations import read_profiles
from hcgpy.estimands.scales import SCALES, Scale
from hcgpy.estimands.subgroups import read_subgroups
from hcgpy.graph.table import ProfileInput, build_effect_table, to_list
from hcgpy.inference.effect_values import BY_MEDIATOR, OVERALL
from hcgpy.inference.effects import EffectRequest, build_effects_query
from hcgpy.inference.intervals import Interval, stack_values
from hcgpy.inference.many_profiles import summarize_effects
from hcgpy.inference.multiplicity import METHODS, adjust_p_values
from hcgpy.inference.queries import iterate_estimates, summarize_query
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_method, format_setting

type LabelColumns = dict[str, list[Any]]
type OptionalNames = str | Sequence[str] | None


def read_scale(design: Design, scale: str) -> Scale:
    """Return the effect scale named `scale`, if the outcome's family supports it."""
    outcome = design.spec.outcome
    if check_choice("scale", scale, SCALES) not in outcome.family.scales:
        raise InputError(
            f"{format_setting('scale', scale)} does not suit the {outcome.family.adjective} outcome "
            f"{outcome.name!r}.",
            f"Its scales are {format_values(outcome.family.scales)}.",
            argument="scale",
        )
    return SCALES[scale]


def read_effect_request(
    study: Study,
    scale: str = "difference",
    effect: OptionalNames = None,
    groups: Mapping[str, OptionalNames] | None = None,
) -> EffectRequest:
    """Validate the arguments `scale`, `effect` and `groups`, and return the effects requested."""
    request = EffectRequest(
        study, read_scale(study.design, scale), groups=_read_groups(study.design, groups)
    )
    if effect is None:
        return request
    only = tuple(check_choice("effect", name, OVERALL + BY_MEDIATOR) for name in to_list(effect))
    if request.groups and "HDM" not in only:
        raise InputError(
            f"{format_arg('groups')} needs 'HDM' in {format_arg('effect')}.", argument="groups"
        )
    if not set(only).intersection(request.names):
        raise InputError(
            f"{format_arg('effect')} names none of this fit's effects.",
            f"They are {format_values(request.names)}.",
            argument="effect",
        )
    return replace(request, requested=only)


def _read_groups(
    design: Design, groups: Mapping[str, OptionalNames] | None
) -> dict[str, tuple[int, ...]]:
    mediators = design.options.mediators
    if not isinstance(groups, Mapping | None):
        raise InputError(
            f"{format_arg('groups')} must give mediators by group name.", argument="groups"
        )
    indices = {}
    for group, members in (groups or {}).items():
        names = read_column_names("groups", members)
        if group in mediators or not names:
            cause = "has the name of a mediator" if names else "is empty"
            raise InputError(f"The group {group!r} {cause}.", argument="groups")
        check_mediator_names(design, "groups", names)
        indices[str(group)] = tuple(sorted({mediators.index(name) for name in names}))
    return indices


def check_mediator_names(design: Design, argument_name: str, names: Iterable[str]) -> None:
    """Raise `InputError` if one of the `names` that an argument gives is not a mediator."""
    mediators = design.options.mediators
    for name in names:
        if name not in mediators:
            raise InputError(
                f"{format_arg(argument_name)} names {name!r}, which is not a mediator."
                f"{suggest_name(name, mediators)}",
                argument=argument_name,
            )


def get_comparison_labels(design: Design) -> LabelColumns:
    """Return the columns that identify a comparison: `treated` and `level`, if there are several."""
    spec, labels = design.spec, {}
    if design.has_several_arms:
        labels["treated"] = [spec.treatment.decode_value(arm) for arm, _ in design.comparisons]
    if design.comparisons[0].level is not None:
        labels["level"] = [spec.outcome.decode_value(level or 0) for _, level in design.comparisons]
    return labels


def repeat_by_comparison(design: Design, labels: LabelColumns) -> LabelColumns:
    """Repeat the row `labels` for each comparison, after the columns that identify it."""
    row_count = len(next(iter(labels.values())))
    leading = {
        name: [value for value in values for _ in range(row_count)]
        for name, values in get_comparison_labels(design).items()
    }
    return leading | {name: values * len(design.comparisons) for name, values in labels.items()}


def get_row_labels(request: EffectRequest) -> LabelColumns:
    """Return the labels of each population's rows in the effects table."""
    return repeat_by_comparison(request.study.design, request.get_labels())


def require_resamples(study: Study, method_name: str) -> None:
    """Raise `InputError` if the study has no bootstrap resamples, which the method requires."""
    if not study.design.options.n_boot:
        raise InputError(
            f"{format_method(method_name)} needs resamples, and {format_arg('n_boot')} was 0.",
            f"Fit again with a positive {format_arg('n_boot')}.",
            argument="n_boot",
        )


def tabulate_effects(
    request: EffectRequest,
    at: ProfileInput,
    interval: Interval,
    others: str = "given",
    by: OptionalNames = None,
    adjust: str | None = None,
) -> pd.DataFrame:
    """Tabulate the effects in each profile of `at`, or in each subgroup of `by`."""
    design, leading = request.study.design, {}
    if adjust is not None:
        check_choice("adjust", adjust, METHODS)
        interval = replace(interval, fine_tail=True)
    if by is None:
        frame, populations = read_profiles(design, at, request.rows_per_population, others)
    elif at is None:
        frame, populations, sizes = read_subgroups(design, by)
        leading["n"] = sizes
    else:
        raise InputError(
            f"{format_arg('at')} and {format_arg('by')} cannot be combined.",
            "Give values to set, or columns to form subgroups from.",
            argument="by",
        )
    numbers = summarize_effects(request, populations, interval)
    warn_if_withheld(request.study, numbers)
    if adjust is not None:
        numbers["p_adjusted"] = adjust_p_values(request, numbers["p_value"], adjust)
    return build_effect_table(frame, get_row_labels(request), numbers, leading)


def tabulate_contrasts(
    request: EffectRequest, at: ProfileInput, versus: ProfileInput, interval: Interval, others: str
) -> pd.DataFrame:
    """Tabulate the contrasts of the effects at each profile of `at` with those at `versus`."""
    study = request.study
    frame, first = read_profiles(study.design, at, request.rows_per_population, others)
    second = read_profiles(study.design, versus, request.rows_per_population, others, "versus")[1]
    if len(second) not in (1, len(first)):
        raise InputError(
            f"{format_arg('versus')} has {len(second)} profiles.",
            f"Give one, or one for each of the {len(first)} in {format_arg('at')}.",
            argument="versus",
        )
    study.estimator.check_workload(len(first) + len(second))
    numbers = summarize_query(study, build_effects_query(request, first, second), interval)
    warn_if_withheld(study, numbers)
    return build_effect_table(
        frame, get_row_labels(request), request.scale.transform_statistics(numbers)
    )


def tabulate_draws(request: EffectRequest, at: ProfileInput, others: str) -> pd.DataFrame:
    """Tabulate every resample's effects at each profile."""
    study = request.study
    require_resamples(study, "draws")
    labels, n_boot = get_row_labels(request), len(study.bootstrap)
    frame, populations = read_profiles(
        study.design, at, request.rows_per_population * n_boot, others
    )
    study.estimator.check_workload(len(populations))
    batches = list(iterate_estimates(study, build_effects_query(request, populations), slice(None)))
    cells = stack_values([draws.mask_withheld() for draws in batches])
    repeated = {name: pd.Series(values).array.repeat(n_boot) for name, values in labels.items()}
    repeated["draw"] = np.tile(np.arange(1, n_boot + 1), request.rows_per_population)
    numbers = dict(zip(("estimate", "bound_low", "bound_high"), cells, strict=True))
    return build_effect_table(frame, repeated, request.scale.transform_statistics(numbers))
