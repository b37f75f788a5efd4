"""Select and validate the profiles, comparisons, effects and mediators that a figure shows."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_choice, format_values, suggest_name
from hcgpy.estimands.scales import DIFFERENCE, Scale
from hcgpy.graph.table import ProfileInput, build_profile_frame, to_list
from hcgpy.messages import format_arg, format_value
from hcgpy.model.variables import Variable
from hcgpy.presentation.disclosure.policy import DisclosurePolicy

type NameSelection = str | Sequence[str] | None

# The user may name this many times the default number of mediators. More are illegible at any size.
_MAX_NAMED_RATIO = 5


def select_profiles(design: Design, at: ProfileInput, max_count: int) -> pd.DataFrame:
    """The profiles of `at`, of which there may be up to `max_count`."""
    profiles = build_profile_frame(at, design.options.moderators, 1)
    remedy = f"Give fewer values in {format_arg('at')}."
    limits.check_size(len(profiles), max_count, "profiles in one figure", remedy)
    DisclosurePolicy(design).check_profiles(profiles)
    return profiles


def select_comparisons(design: Design, arm: Any = None, outcome_level: Any = None) -> list[int]:
    """The indices of the design's comparisons that have these arms and outcome levels."""
    outcome = design.spec.outcome
    levels = list(dict.fromkeys(comparison.level for comparison in design.comparisons))
    if outcome_level is not None and levels == [None]:
        raise InputError(
            f"{format_arg('outcome_level')} needs an ordinal or nominal outcome, which "
            f"{outcome.name!r} is not.",
            "Omit it.",
            argument="outcome_level",
        )
    arms = _select_codes("arm", arm, design.spec.treatment, design.treated)
    levels = _select_codes("outcome_level", outcome_level, outcome, levels)
    return [k for k, c in enumerate(design.comparisons) if c.treated in arms and c.level in levels]


def _select_codes(name: str, requested: Any, variable: Variable, codes: list[Any]) -> list[Any]:
    """Those of `codes` that the argument `name` requests; by default all."""
    if requested is None:
        return codes
    remedy = f"Choose among {format_values(map(variable.decode_value, codes))}."
    selected = []
    for value in to_list(requested):
        matches = np.isclose(codes, variable.encode_value(value, name), rtol=1e-9, atol=0)
        if not matches.any():
            raise InputError(
                f"{format_arg(name)} has {format_value(value)}, for which there is no effect to draw.",
                remedy,
                argument=name,
            )
        selected.append(codes[matches.argmax()])
    if not selected:
        raise InputError(f"{format_arg(name)} is empty.", remedy, argument=name)
    return selected


def select_effects(effects: NameSelection, available: Collection[str]) -> list[str]:
    """The requested `effects`, without duplicates."""
    selected = [check_choice("effects", effect, available) for effect in to_list(effects)]
    if not selected:
        remedy = f"Name some of {format_values(available)}."
        raise InputError(f"{format_arg('effects')} is empty.", remedy, argument="effects")
    return list(dict.fromkeys(selected))


def rank_mediators(rows: pd.DataFrame, scale: Scale = DIFFERENCE) -> list[str]:
    """The mediators of an effects table, by descending absolute effect or log ratio."""
    estimates = rows["estimate"].map(np.log) if scale.is_ratio else rows["estimate"]
    sizes = estimates.abs().groupby(rows["mediator"], sort=False).max()
    return list(sizes.sort_values(ascending=False, kind="stable").index)


def select_mediators(
    design: Design, requested: NameSelection, count: int, get_ranking: Callable[[], list[str]]
) -> tuple[list[str], list[str]]:
    """The `requested` mediators or else the top `count`, and a note if any is omitted."""
    available = list(design.options.mediators)
    if requested is None:
        selected, criterion = get_ranking()[:count], ": those with the largest effects."
    else:
        for name in to_list(requested):
            if not isinstance(name, str) or name not in available:
                raise InputError(
                    f"{format_arg('mediators')} names {name!r}, which is not a "
                    f"mediator.{suggest_name(name, available)}",
                    f"The fit's mediators are: {format_values(available)}.",
                    argument="mediators",
                )
        selected, criterion = list(dict.fromkeys(to_list(requested))), "."
        if not selected:
            raise InputError(
                f"{format_arg('mediators')} is empty.", "Name at least one.", argument="mediators"
            )
        max_count = _MAX_NAMED_RATIO * count
        limits.check_size(len(selected), max_count, "mediators in one figure", "Name fewer.")
    note = f"Showing {len(selected)} of {len(available)} mediators{criterion}"
    return selected, [note] if len(selected) < len(available) else []
