"""The figure of a screen: each mediator's z-scores for its two paths."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hcgpy.numerics.arrays import Array
from hcgpy.presentation.graph_layout.label_placement import detect_overlaps
from hcgpy.presentation.plots.figure_spec import (
    Axis,
    FigureSpec,
    Layer,
    make_layer,
    make_legend_entry,
)
from hcgpy.presentation.plots.style import GRAY, SERIES_STYLES, tint_color
from hcgpy.presentation.text_layout import measure_text, wrap_to_length

_MAX_LABELS, _LABEL_LENGTH, _LABEL_FONT_SIZE = 20, 18, 6.5
_MARKER_BOX_SIZE, _LABEL_OFFSET = 6.0, 3.5  # keep a label clear of the markers
_PANEL_SIZE = np.array([360.0, 300.0])
# The axes extend to this multiple of the largest z-score, or of `_MIN_Z` if that is larger.
_AXIS_EXTENT, _MIN_Z = 1.2, 3.0
_MIN_P_VALUE = 1e-300  # keeps z-scores finite
_UNDISCOVERED = {"color": tint_color(GRAY, 0.6), "fill": tint_color(GRAY, 0.6), "size": 2.0}
_SAME_SIGN, _OPPOSITE_SIGNS = (style | {"size": 5.0} for style in SERIES_STYLES[:2])
_THRESHOLD = {"color": GRAY, "width": 0.6, "dash": "42"}


def build_screen_figure(
    table: pd.DataFrame, treatment: str, outcome: str, threshold: float, fdr: float
) -> FigureSpec:
    """`table` is sorted by significance, and a discovery has both p-values within `threshold`."""
    table = table.dropna(subset="q_value")

    def compute_z_scores(path: str) -> pd.Series:
        p_values = np.maximum(table[f"{path}_p_value"], _MIN_P_VALUE)
        return np.copysign(ndtri(p_values / 2), table[f"{path}_path"])

    x, y = compute_z_scores("first"), compute_z_scores("second")
    marks, is_selected = pd.DataFrame({"panel": 0, "group": 0, "x": x, "y": y}), table["selected"]
    max_x, max_y = _AXIS_EXTENT * np.maximum(marks[["x", "y"]].abs().max().to_numpy(), _MIN_Z)
    points_per_unit = _PANEL_SIZE / (2 * max_x, 2 * max_y)
    # Of undiscovered mediators that coincide on the page, only one is drawn.
    is_duplicate = (marks[["x", "y"]] * points_per_unit).round().duplicated()
    groups = [
        ("not discovered", marks[~is_selected & ~is_duplicate], _UNDISCOVERED),
        ("discovered, paths of one sign", marks[is_selected & (x * y > 0)], _SAME_SIGN),
        ("discovered, opposite signs", marks[is_selected & (x * y <= 0)], _OPPOSITE_SIGNS),
    ]
    layers = [make_layer(name, "point", rows, **style) for name, rows, style in groups]
    note = f"No mediator was discovered at a false discovery rate of {fdr:g}."
    if is_selected.any():
        bounds = ndtri(threshold / 2) * np.array([1, -1])
        layers += [
            make_layer("threshold", "vline", {"panel": 0, "x": bounds}, **_THRESHOLD),
            make_layer("threshold", "hline", {"panel": 0, "y": bounds}, **_THRESHOLD),
            _make_label_layer(marks[is_selected], table["mediator"][is_selected], points_per_unit),
        ]
        note = (
            f"Discoveries, at a false discovery rate of {fdr:g}, lie beyond the dashed lines on "
            "both axes."
        )
    return FigureSpec(
        [""],
        (_PANEL_SIZE[0], _PANEL_SIZE[1]),
        Axis(wrap_to_length(f"First path, from {treatment} (z)", 60), (-max_x, max_x)),
        Axis(wrap_to_length(f"Second path, to {outcome} (z)", 50), (-max_y, max_y)),
        layers,
        [make_legend_entry(name, **style) for name, rows, style in groups if len(rows)],
        [f"Each z is that of the path's p-value, with the sign of its slope. {note}"],
    )


def _make_label_layer(marks: pd.DataFrame, names: pd.Series, points_per_unit: Array) -> Layer:
    """Labels beside the first marks, wherever one overlaps no mark and no earlier label."""
    centers = marks[["x", "y"]].to_numpy() * points_per_unit
    occupied, sizes, rows = centers, np.full(centers.shape, _MARKER_BOX_SIZE), []
    for center, name in zip(centers[:_MAX_LABELS], names, strict=False):
        label = wrap_to_length(name, _LABEL_LENGTH, max_lines=1)
        size = np.array(measure_text(label, _LABEL_FONT_SIZE))
        points = center + np.array([(0, 1), (0, -1), (1, 0), (-1, 0)]) * (size / 2 + _LABEL_OFFSET)
        is_inside = (np.abs(points) + size / 2 < _PANEL_SIZE / 2).all(axis=1)
        if len(free := points[is_inside & ~detect_overlaps(points, size, occupied, sizes)]):
            occupied, sizes = np.vstack([occupied, free[0]]), np.vstack([sizes, size])
            rows.append((*(free[0] / points_per_unit), label))
    labels = pd.DataFrame(rows, columns=["x", "y", "label"])
    return make_layer("names", "text", labels, panel=0, size=_LABEL_FONT_SIZE)
