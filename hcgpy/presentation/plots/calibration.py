"""The calibration figure: held-out effects against predicted CATEs, by quantile."""

import numpy as np

from hcgpy.cate.calibration import Calibration, describe_slope_tests
from hcgpy.inference.study import Study
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.disclosure.study import restrict_study
from hcgpy.presentation.labels import Labels, format_effect
from hcgpy.presentation.plots.figure_spec import (
    COLUMN_WIDTH,
    POINTS_PER_INCH,
    Axis,
    FigureSpec,
    make_layer,
    make_legend_entry,
)
from hcgpy.presentation.plots.series import (
    PANEL_SIZE,
    make_null_line,
    make_point_layers,
    select_series,
)
from hcgpy.presentation.plots.sizing import scale_chart
from hcgpy.presentation.plots.style import CURVE_WIDTH, MARKER_SIZE, SERIES_STYLES

_MAX_PANELS, _MAX_TICKS = 9, 10
_HELD_OUT, _PREDICTED = SERIES_STYLES[:2]


def build_calibration_figure(study: Study, calibration: Calibration, level: float) -> FigureSpec:
    """A panel for each arm and outcome level. A single panel fits a journal's column."""
    design = restrict_study(study).design
    is_shared = np.array([each in design.comparisons for each in study.design.comparisons])
    table = calibration.table[is_shared.repeat(len(calibration.table) // len(is_shared))]
    series = select_series(design, at=None)
    quantile_count, panel_count = len(table) // series.count, min(series.count, _MAX_PANELS)
    rows = table.assign(
        panel=np.arange(len(table)) // quantile_count,
        group=0,
        position=table["quantile"],
        bound_low=table["estimate"],
        bound_high=table["estimate"],
        **_HELD_OUT,
    ).head(panel_count * quantile_count)
    line = rows[["panel", "group"]].assign(x=rows["quantile"], y=rows["predicted"])
    stroke = {"color": _PREDICTED["color"], "dash": _PREDICTED["dash"], "width": CURVE_WIDTH}
    titles = Labels(design).format_comparisons(series.comparisons)[:panel_count]
    ticks = range(1, quantile_count + 1, 1 if quantile_count <= _MAX_TICKS else 2)
    notes = [series.describe_contrast(), f"Bars are {100 * level:g}% intervals."]
    notes += describe_slope_tests(design, calibration.test[is_shared], level)[:panel_count]
    notes += DisclosurePolicy(design).describe_withheld()
    if series.count > panel_count:
        notes.append(f"Showing the first {panel_count} of {series.count} comparisons.")
    figure = FigureSpec(
        [title or format_effect("HTE") for title in titles],
        PANEL_SIZE,
        Axis(
            "Quantile of the predicted effect",
            (0.5, quantile_count + 0.5),
            list(map(float, ticks)),
            list(map(str, ticks)),
        ),
        Axis(series.describe_scale()),
        [
            make_null_line("y", panel_count),
            make_layer("predicted", "path", line, **stroke),
            *make_point_layers(rows, "y"),
        ],
        [
            make_legend_entry("held out", **_HELD_OUT, size=MARKER_SIZE),
            make_legend_entry("predicted", **stroke),
        ],
        notes,
    )
    return scale_chart(figure, COLUMN_WIDTH / POINTS_PER_INCH if panel_count == 1 else None)
