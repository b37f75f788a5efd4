"""The forest plot of the effects through each mediator."""

from typing import Any

from hcgpy.graph.table import ProfileInput
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.presentation.disclosure.study import apply_disclosure_policy
from hcgpy.presentation.labels import Labels, format_effect
from hcgpy.presentation.plots.axes import make_effect_axis
from hcgpy.presentation.plots.figure_spec import Axis, FigureSpec
from hcgpy.presentation.plots.selection import (
    NameSelection,
    rank_mediators,
    select_effects,
    select_mediators,
)
from hcgpy.presentation.plots.series import (
    describe_intervals,
    get_panel_size,
    make_null_line,
    make_point_layers,
    make_point_legend,
    select_series,
)
from hcgpy.presentation.plots.sizing import get_page_width, scale_chart
from hcgpy.presentation.text_layout import measure_text, wrap_to_width
from hcgpy.results.effects import read_scale, tabulate_effects

_MAX_MEDIATORS = 20
_EFFECTS = ("HDM", "HIM", "HTM")
_MIN_THREE_PANEL_WIDTH = 432.0  # 6 inches
# A mediator's label takes at most this many points, and this fraction of the figure's width.
_MAX_LABEL_WIDTH, _MAX_LABEL_FRACTION = 140.0, 0.45
_SERIES_HEIGHT, _ROW_PADDING, _MIN_PANEL_HEIGHT = 7.0, 3, 60.0


@apply_disclosure_policy
def build_mediators_figure(
    study: Study,
    at: ProfileInput = None,
    effects: NameSelection = None,
    mediators: NameSelection = None,
    level: float = 0.95,
    interval: str = "percentile",
    others: str = "given",
    scale: str = "difference",
    arm: Any = None,
    outcome_level: Any = None,
    width: float | None = None,
) -> FigureSpec:
    """A row for each mediator and a panel for each effect."""
    design, labels, page_width = study.design, Labels(study.design), get_page_width(width)
    confidence = Interval(interval, level, design.options.n_boot)
    effect_scale = read_scale(design, scale)
    series = select_series(design, at, arm, outcome_level)
    if effects is None:
        # With a single mediator, HIM is 0 and HTM equals HDM.
        has_several = len(design.options.mediators) > 1
        effects = _EFFECTS if has_several and page_width >= _MIN_THREE_PANEL_WIDTH else "HDM"
    effects = select_effects(effects, _EFFECTS)
    request = EffectRequest(study, effect_scale, tuple(effects))
    rows = series.select_rows(tabulate_effects(request, series.profiles, confidence, others))
    names, mediator_notes = select_mediators(
        design, mediators, _MAX_MEDIATORS, lambda: rank_mediators(rows, effect_scale)
    )
    rows = rows[rows["mediator"].isin(names)]
    if mediators is None:
        first = rows[(rows["effect"] == effects[0]) & (rows["series"] == 0)]
        names = list(first.sort_values("estimate", ascending=False, kind="stable")["mediator"])
    # The first mediator and the first series are at the top.
    rows = rows.assign(
        panel=rows["effect"].map(effects.index),
        position=-rows["mediator"].map(names.index) - series.compute_dodge(rows),
    )
    label_width = min(_MAX_LABEL_FRACTION * page_width, _MAX_LABEL_WIDTH)
    texts = [wrap_to_width(labels[name], label_width) for name in names]
    series_height = _SERIES_HEIGHT * series.drawn_count + _ROW_PADDING
    row_height = max(series_height, *(measure_text(text)[1] for text in texts)) + _ROW_PADDING
    x_axis, axis_notes = make_effect_axis(series.describe_scale(effect_scale), rows, effect_scale)
    ticks = [float(-k) for k in range(len(names))]
    notes = series.describe_estimand(others) + describe_intervals("Bars", confidence, rows)
    figure = FigureSpec(
        list(map(format_effect, effects)),
        (get_panel_size(len(effects))[0], max(row_height * len(names), _MIN_PANEL_HEIGHT)),
        x_axis,
        Axis("", (0.4 - len(names), 0.6), ticks, texts, is_categorical=True),
        [make_null_line("x", len(effects), effect_scale), *make_point_layers(rows, "x")],
        make_point_legend(series, rows),
        [*notes, *axis_notes, *mediator_notes],
        facets={"effect": effects},
    )
    return scale_chart(figure, width)
