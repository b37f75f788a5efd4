"""Estimates as curves or points: a *series*, with its own style, for each profile and comparison."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.estimands.scales import DIFFERENCE, Scale
from hcgpy.formatting import format_level
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.intervals import Interval
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.plots.figure_spec import Layer, LegendEntry, make_layer, make_legend_entry
from hcgpy.presentation.plots.selection import select_comparisons, select_profiles
from hcgpy.presentation.plots.style import CURVE_WIDTH, GRAY, MARKER_SIZE, SERIES_STYLES, tint_color
from hcgpy.presentation.text_layout import wrap_to_length

PANEL_SIZE, _SINGLE_PANEL_SIZE = (150.0, 140.0), (290.0, 190.0)
# In tick spacings: the width that dodged series share, and the maximum distance between two.
_DODGE_WIDTH, _MAX_DODGE_STEP = 0.68, 0.22
_LEGEND_LINE_LENGTH = 40
# The bars of a confidence interval, and of the bounds over plausible orders behind it.
_INTERVAL_WIDTH, _BOUNDS_WIDTH, _BOUNDS_TINT = 1.2, 6.0, 0.35


@dataclass(frozen=True)
class SeriesSet:
    """The profiles that a figure shows, crossed with the arms and the outcome's levels."""

    design: Design
    profiles: pd.DataFrame
    comparisons: list[int]  # indices into those of the design

    @property
    def count(self) -> int:
        """The number of series, including those beyond the last style."""
        return len(self.profiles) * len(self.comparisons)

    @property
    def drawn_count(self) -> int:
        """The number of series that have a style."""
        return min(self.count, len(SERIES_STYLES))

    def select_rows(self, table: pd.DataFrame, step_count: int = 1) -> pd.DataFrame:
        """The drawn rows of an effects table, with their `series`, `step` and style.

        Each profile may be repeated at `step_count` values of a further moderator. Rows and columns
        are identified by position, since a moderator may have any name.
        """
        shape = (len(self.profiles), step_count, len(self.design.comparisons))
        indices = np.indices((*shape, len(table) // math.prod(shape))).reshape(4, -1)
        profile, step, comparison, _ = indices
        drawn = pd.Index(self.comparisons).get_indexer(comparison)
        series = profile * len(self.comparisons) + drawn
        table = table.loc[:, "effect":].assign(series=series, step=step)[drawn >= 0]
        return table.join(pd.DataFrame(SERIES_STYLES), on="series", how="inner")

    def compute_dodge(self, rows: pd.DataFrame) -> pd.Series:
        """Each row's offset from its tick, which sets the series side by side."""
        step = min(_DODGE_WIDTH / self.drawn_count, _MAX_DODGE_STEP)
        return (rows["series"] - (self.drawn_count - 1) / 2) * step

    def make_legend(self, **sizes: float) -> list[LegendEntry]:
        """An entry for each series. What they all share is in the notes or the axis label."""
        if self.count == 1:
            return []
        labels = Labels(self.design)
        texts = [
            wrap_to_length(", ".join(filter(None, [profile, comparison])), _LEGEND_LINE_LENGTH)
            for profile in labels.format_profiles(self.profiles)
            for comparison in labels.format_comparisons(self.comparisons)
        ]
        return [
            make_legend_entry(text, **style, **sizes, series=True)
            for text, style in zip(texts, SERIES_STYLES, strict=False)
        ]

    def describe_scale(self, scale: Scale = DIFFERENCE) -> str:
        """The label of the effects' axis."""
        design, labels = self.design, Labels(self.design)
        outcome = labels[design.spec.outcome.name]
        if scale.name == "rmst":
            return f"Effect on the mean of {outcome} up to {design.options.horizon:g}"
        if scale.name == "hazard":
            return f"Hazard ratio for {outcome}"
        level, *other_levels = {design.comparisons[k].level for k in self.comparisons}
        unit = {"difference": "", "ratio": " (ratio)", "odds": " (odds ratio)"}[scale.name]
        return f"Effect on {labels.format_outcome(None if other_levels else level)}{unit}"

    def describe_contrast(self) -> str:
        """A caption note on the treatment contrast."""
        design, treatment = self.design, self.design.spec.treatment
        label = Labels(design)[treatment.name]
        if not (treatment.levels or design.has_several_arms):
            change = design.treated[0] - design.control
            return f"Effects of a change of {change:g} in {label}, from {design.control:.4g}."
        arm, *other_arms = {design.comparisons[k].treated for k in self.comparisons}
        control, treated = (
            format_level(treatment.decode_value(code)) for code in (design.control, arm)
        )
        if other_arms:
            return f"Effects of each level of {label} that is drawn, versus {control}."
        return f"Effects of {label} = {treated} versus {control}."

    def describe_estimand(self, others: str, has_axis_moderator: bool = False) -> list[str]:
        """Caption notes on the contrast, the population, and any series beyond the last style."""
        notes = [self.describe_contrast()]
        if self.count == 1 and len(self.profiles.columns):
            notes.append(f"At {Labels(self.design).format_profiles(self.profiles)[0]}.")
        fixed_count = len(self.profiles.columns) + has_axis_moderator
        if fixed_count < len(self.design.options.moderators):
            among = "individuals with these values" if others == "given" else "the whole sample"
            notes.append(
                f"The other moderators are as in {among}."
                if fixed_count
                else "Averaged over the moderators."
            )
        if self.count > self.drawn_count:
            notes.append(f"Showing the first {self.drawn_count} of {self.count} series.")
        return notes + DisclosurePolicy(self.design).describe_withheld()


def select_series(
    design: Design, at: ProfileInput, arm: Any = None, outcome_level: Any = None
) -> SeriesSet:
    """The series that these arguments of a plot method request."""
    profiles = select_profiles(design, at, len(SERIES_STYLES))
    return SeriesSet(design, profiles, select_comparisons(design, arm, outcome_level))


def get_panel_size(panel_count: int) -> tuple[float, float]:
    """The default size of a chart's panels."""
    return _SINGLE_PANEL_SIZE if panel_count == 1 else PANEL_SIZE


def describe_intervals(marks: str, interval: Interval, rows: pd.DataFrame) -> list[str]:
    """Caption notes on the bands or bars, and on why some estimates have none."""
    if not interval.n_boot:
        return ["No intervals, as n_boot is 0."]
    is_withheld = rows["conf_low"].isna()
    if is_withheld.all():
        return ["No intervals, as too few observations support the estimates."]
    method = {"bca": "BCa"}.get(interval.method, interval.method)
    notes = [f"{marks} are {100 * interval.level:g}% {method} intervals."]
    if is_withheld.any():
        notes.append("There is none where too few observations support the estimate.")
    return notes


def make_null_line(axis: str, panel_count: int, scale: Scale = DIFFERENCE) -> Layer:
    """A line in each panel at the null value of the coordinate `axis`."""
    kind = {"x": "vline", "y": "hline"}[axis]
    marks = {"panel": range(panel_count), axis: 1.0 if scale.is_ratio else 0.0}
    return make_layer("zero", kind, marks, color=GRAY, width=0.6)


def make_curve_layers(rows: pd.DataFrame) -> list[Layer]:
    """Estimates along `x`, with bands that break where an interval is withheld."""
    rows = rows.sort_values(["series", "panel", "x"], kind="stable")
    is_withheld = rows["conf_low"].isna()
    starts = is_withheld | ~rows.duplicated(["series", "panel"])
    bands = rows[["panel", "series", "x"]].assign(
        group=starts.cumsum(), low=rows["conf_low"], high=rows["conf_high"], fill=rows["color"]
    )
    lines = rows[["panel", "series", "x", "color", "dash"]].assign(y=rows["estimate"])
    return [
        make_layer("intervals", "band", bands[~is_withheld]),
        make_layer("estimates", "path", lines, group=rows["series"], width=CURVE_WIDTH),
    ]


def make_point_layers(rows: pd.DataFrame, along: str) -> list[Layer]:
    """Estimates on the axis `along` at their `position` on the other, with intervals and bounds."""
    across = "x" if along == "y" else "y"
    columns = ["panel", "group", "color", *rows.columns.intersection(["series"])]
    rows = rows.assign(group=rows.get("series", 0))

    def make_bars(name: str, rows: pd.DataFrame, prefix: str, width: float) -> Layer:
        ends = {along: rows[f"{prefix}_low"], f"{along}end": rows[f"{prefix}_high"]}
        ends |= dict.fromkeys([across, f"{across}end"], rows["position"])
        return make_layer(name, "segment", rows[columns], **ends, width=width)

    bounded = rows[_is_order_dependent(rows)]
    bounded = bounded.assign(color=[tint_color(color, _BOUNDS_TINT) for color in bounded["color"]])
    centers = {along: rows["estimate"], across: rows["position"]}
    return [
        make_bars("bounds", bounded, "bound", _BOUNDS_WIDTH),
        make_bars("intervals", rows.dropna(subset="conf_low"), "conf", _INTERVAL_WIDTH),
        make_layer("estimates", "point", rows[[*columns, "fill", "marker"]], **centers),
    ]


def make_point_legend(series: SeriesSet, rows: pd.DataFrame) -> list[LegendEntry]:
    """The legend of `make_point_layers`."""
    legend = series.make_legend(size=MARKER_SIZE)
    if _is_order_dependent(rows).any():
        color = tint_color(SERIES_STYLES[0]["color"] if series.count == 1 else GRAY, _BOUNDS_TINT)
        label = "range over plausible orders"
        legend.append(make_legend_entry(label, color=color, width=_BOUNDS_WIDTH))
    return legend


def _is_order_dependent(rows: pd.DataFrame) -> pd.Series:
    """Which estimates change with the order of the mediators by more than rounding error."""
    return rows["bound_high"] - rows["bound_low"] > 1e-9 * rows["estimate"].abs().max()
