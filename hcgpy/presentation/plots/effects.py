"""The figure of conditional effects along one moderator."""

from typing import Any

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.estimands.scales import Scale
from hcgpy.formatting import format_level
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.effect_values import BY_MEDIATOR
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_method
from hcgpy.model.variables import Variable
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.disclosure.study import apply_disclosure_policy
from hcgpy.presentation.labels import Labels, format_effect
from hcgpy.presentation.plots.axes import compute_moderator_range, make_effect_axis
from hcgpy.presentation.plots.figure_spec import Axis, FigureSpec, make_layer, repeat_in_panels
from hcgpy.presentation.plots.selection import (
    NameSelection,
    rank_mediators,
    select_effects,
    select_mediators,
)
from hcgpy.presentation.plots.series import (
    describe_intervals,
    get_panel_size,
    make_curve_layers,
    make_null_line,
    make_point_layers,
    make_point_legend,
    select_series,
)
from hcgpy.presentation.plots.sizing import scale_chart
from hcgpy.presentation.plots.style import CURVE_WIDTH
from hcgpy.results.effects import read_scale, tabulate_effects
from hcgpy.results.moderation import find_moderator

_MAX_PANELS = 9
# The moderator's histogram. Its tallest bar is this fraction of the panel's height.
_MIN_BINS, _MAX_BINS, _ROWS_PER_BIN, _MAX_BIN_HEIGHT = 3, 20, 10, 0.1
# The width in points that a rotated tick label needs, and that each series needs at a tick.
_MIN_LEVEL_WIDTH, _SERIES_WIDTH = 11.0, 6.0


@apply_disclosure_policy
def build_effects_figure(
    study: Study,
    moderator: str | None = None,
    at: ProfileInput = None,
    effects: NameSelection = ("HTE", "HDE", "HIE"),
    mediators: NameSelection = None,
    level: float = 0.95,
    interval: str = "percentile",
    others: str = "given",
    scale: str = "difference",
    arm: Any = None,
    outcome_level: Any = None,
    width: float | None = None,
) -> FigureSpec:
    """A panel for each effect: curves along a continuous moderator, or points at its levels."""
    design, labels = study.design, Labels(study.design)
    variable = _get_moderator(study, moderator)
    confidence = Interval(interval, level, design.options.n_boot)
    effect_scale = read_scale(design, scale)
    series = select_series(design, at, arm, outcome_level)
    if variable.name in series.profiles:
        raise InputError(
            f"{format_arg('at')} sets {variable.name!r}, which is the moderator along the axis.",
            f"Remove it from {format_arg('at')}, or name another {format_arg('moderator')}.",
            argument="at",
        )
    effects = select_effects(effects, EffectRequest(study, effect_scale).names)
    if mediators is not None and set(BY_MEDIATOR).isdisjoint(effects):
        raise InputError(
            f"{format_arg('mediators')} needs 'HDM', 'HTM' or 'HIM' among the {format_arg('effects')}.",
            argument="mediators",
        )

    policy = DisclosurePolicy(design)
    grid, tail_notes = _make_grid(study, policy, variable)
    profiles = series.profiles.merge(pd.DataFrame({variable.name: grid}), how="cross")
    request = EffectRequest(
        study, effect_scale, tuple(effects), is_linearized=not variable.is_discrete
    )
    rows = series.select_rows(tabulate_effects(request, profiles, confidence, others), len(grid))
    rows, panels, mediator_notes = _assign_panels(design, rows, effects, mediators, effect_scale)

    label, min_width = labels[variable.name], 0.0
    if variable.is_discrete:
        ticks, texts = list(map(float, range(len(grid)))), list(map(format_level, grid))
        x_axis = Axis(label, (-0.5, len(grid) - 0.5), ticks, texts, is_categorical=True)
        min_width = len(grid) * max(_MIN_LEVEL_WIDTH, _SERIES_WIDTH * series.drawn_count)
        rows = rows.assign(position=rows["step"] + series.compute_dodge(rows))
        layers, legend = make_point_layers(rows, "y"), make_point_legend(series, rows)
        notes = describe_intervals("Bars", confidence, rows)
    else:
        x_axis, legend = Axis(label), series.make_legend(width=CURVE_WIDTH)
        bins = _compute_histogram(policy, variable.name, grid[0], grid[-1])
        layers = [make_layer("bins", "bins", repeat_in_panels(bins, len(panels)))]
        layers += make_curve_layers(rows.assign(x=np.take(grid, rows["step"])))
        notes = describe_intervals("Bands", confidence, rows)
        notes += ["Grey bars show the moderator's distribution, without its extremes.", *tail_notes]
    y_axis, axis_notes = make_effect_axis(series.describe_scale(effect_scale), rows, effect_scale)
    panel_width, panel_height = get_panel_size(len(panels))
    estimand_notes = series.describe_estimand(others, has_axis_moderator=True)
    figure = FigureSpec(
        [f"{format_effect(effect)}\n{labels[name]}".strip() for effect, name in panels],
        (max(panel_width, min_width), panel_height),
        x_axis,
        y_axis,
        [make_null_line("y", len(panels), effect_scale), *layers],
        legend,
        [*estimand_notes, *notes, *axis_notes, *mediator_notes],
        facets={
            "effect": [effect for effect, _ in panels],
            "mediator": [labels[name] for _, name in panels],
        },
        min_panel_width=min_width,
    )
    return scale_chart(figure, width)


def _assign_panels(
    design: Design, rows: pd.DataFrame, effects: list[str], requested: NameSelection, scale: Scale
) -> tuple[pd.DataFrame, list[tuple[str, str]], list[str]]:
    """The rows that get a `panel`, each panel's effect and mediator, and a note on omitted ones."""
    mediators: list[str] = []
    notes: list[str] = []
    if by_mediator := set(BY_MEDIATOR).intersection(effects):
        mediators, notes = select_mediators(
            design, requested, _MAX_PANELS // len(by_mediator), lambda: rank_mediators(rows, scale)
        )
    panels = [(e, name) for e in effects for name in (mediators if e in by_mediator else [""])]
    panel = pd.MultiIndex.from_tuples(panels).get_indexer(
        pd.MultiIndex.from_arrays([rows["effect"], rows["mediator"].fillna("")])
    )
    return rows.assign(panel=panel)[panel >= 0], panels, notes


def _get_moderator(study: Study, name: str | None) -> Variable:
    moderators = study.design.options.moderators
    if not moderators:
        raise InputError(
            f"{format_method('plot_effects')} needs a moderator, and the fit has none.",
            f"{format_method('plot_mediators')} draws the average effects through each mediator.",
        )
    return find_moderator(study, moderators[0] if name is None else name)


def _make_grid(
    study: Study, policy: DisclosurePolicy, variable: Variable
) -> tuple[list[Any], list[str]]:
    """The moderator's values at which effects are evaluated, and notes on truncated tails."""
    if variable.is_discrete:
        return policy.list_shared_values(variable), []
    low, high, notes = compute_moderator_range(policy, variable)
    size = study.estimator.plot_grid_size
    return np.linspace(low, high, size).tolist(), notes


def _compute_histogram(
    policy: DisclosurePolicy, moderator: str, low: float, high: float
) -> pd.DataFrame:
    """The moderator's weighted histogram, without the bins that are small cells."""
    design = policy.design
    values = design.data.get_coded(moderator)
    bin_count = int(np.clip(len(values) // _ROWS_PER_BIN, _MIN_BINS, _MAX_BINS))
    edges = np.linspace(low, high, bin_count + 1)
    if (values == values.round()).all():  # Each bin then spans the same number of integers.
        width = np.ceil((high - low + 1) / bin_count)
        edges = np.arange(np.ceil(low) - 0.5, high + width, width)
    weight = np.histogram(values, edges, weights=design.sample.weights)[0]
    weight[np.histogram(values, edges)[0] < policy.min_cell_size] = 0.0
    height = _MAX_BIN_HEIGHT * weight / (weight.max() or 1.0)
    return pd.DataFrame({"x": edges[:-1], "xend": edges[1:], "height": height})[weight > 0]
