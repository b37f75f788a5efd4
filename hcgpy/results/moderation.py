"""Tables of effect moderation: slopes in the moderators, and Johnson-Neyman regions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hcgpy.diagnostics.sparse_cells import warn_if_withheld
from hcgpy.errors import InputError, format_values, suggest_name
from hcgpy.estimands.populations import build_profiles
from hcgpy.graph.table import build_effect_table
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.heterogeneity import find_sign_regions, list_moderator_steps, summarize_slopes
from hcgpy.inference.intervals import Interval
from hcgpy.inference.many_profiles import summarize_effects
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_method
from hcgpy.model.variables import Variable
from hcgpy.results.effects import get_row_labels, require_resamples


def find_moderator(study: Study, name: str) -> Variable:
    """Return the moderator called `name`, or raise `InputError`."""
    moderators = study.design.options.moderators
    if not isinstance(name, str) or name not in moderators:
        raise InputError(
            f"{name!r} is not a moderator.{suggest_name(name, moderators)}",
            f"The fit's moderators are: {format_values(moderators)}.",
            argument="moderator",
        )
    return study.design.spec.variables[moderators.index(name)]


def tabulate_heterogeneity(request: EffectRequest, interval: Interval) -> pd.DataFrame:
    """Tabulate each effect's slope in each moderator."""
    if not request.study.design.options.moderators:
        raise InputError(
            f"{format_method('heterogeneity')} needs a moderator, and the fit has none."
        )
    numbers = summarize_slopes(request, interval)
    warn_if_withheld(request.study, numbers)
    spec = request.study.design.spec
    changes = [
        (x.name, _label_change(x, *step))
        for x in spec.get_variables_by_role("moderator")
        for step in list_moderator_steps(spec, x)
    ]
    return build_effect_table(
        pd.DataFrame(changes, columns=["moderator", "change"]), get_row_labels(request), numbers
    )


def tabulate_regions(
    request: EffectRequest, moderator: str, interval: Interval, others: str
) -> pd.DataFrame:
    """Tabulate the ranges of `moderator` in which each effect is positive, negative or uncertain."""
    study = request.study
    require_resamples(study, "regions")
    variable, labels = find_moderator(study, moderator), pd.DataFrame(get_row_labels(request))
    if variable.levels:
        raise InputError(
            f"{moderator!r} is a factor, so it has no regions.",
            f"Request the effects {format_arg('at')} its levels.",
            argument="moderator",
        )
    grid_size = study.estimator.grid_size
    grid = np.linspace(variable.low, variable.high, grid_size)
    numbers = summarize_effects(
        replace(request, is_linearized=True),
        build_profiles(study.design, [variable], grid[:, None], others),
        interval,
    )
    limits = zip(numbers["conf_low"].T, numbers["conf_high"].T, strict=True)
    regions = pd.DataFrame(
        [
            (row, *region)
            for row, ends in enumerate(limits)
            for region in find_sign_regions(grid, *ends)
        ],
        columns=["row", "start", "end", "sign"],
    )
    regions["sign"] = regions["sign"].map({1: "positive", -1: "negative", 0: "uncertain"})
    table = labels.iloc[regions.pop("row")].reset_index(drop=True).join(regions)
    table.insert(0, "moderator", moderator)
    return table


def _label_change(moderator: Variable, start: float, end: float) -> str:
    if moderator.levels:
        return f"{moderator.decode_value(end)} vs {moderator.decode_value(start)}"
    return f"per unit, {start:.4g} to {end:.4g}" if moderator.knots else "per unit"
