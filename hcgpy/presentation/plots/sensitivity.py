"""The figure of the sensitivity analysis: effects against the strength of unmeasured confounding."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_choice, format_values
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.confounded_treatment import EFFECTS
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_setting
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.disclosure.study import apply_disclosure_policy
from hcgpy.presentation.labels import Labels, format_effect
from hcgpy.presentation.plots.figure_spec import Axis, FigureSpec, make_layer, make_legend_entry
from hcgpy.presentation.plots.selection import NameSelection, rank_mediators, select_mediators
from hcgpy.presentation.plots.series import (
    describe_intervals,
    get_panel_size,
    make_curve_layers,
    make_null_line,
    select_series,
)
from hcgpy.presentation.plots.sizing import scale_chart
from hcgpy.presentation.plots.style import CURVE_WIDTH, MARKER_SIZE, WHITE
from hcgpy.results.mediation import (
    DEFAULT_RHO,
    read_rho,
    tabulate_mediator_sensitivity,
    tabulate_treatment_sensitivity,
)

_MAX_PANELS = 6
# The effects that each kind of confounding can bias.
_BIASED_EFFECTS = {"mediators": ("HIE", "HDM"), "treatment": EFFECTS}


class Panels(NamedTuple):
    """The rows that are drawn, each with its `panel`, and the panels' text."""

    rows: pd.DataFrame
    titles: list[str]
    facets: dict[str, list[str]]
    notes: list[str]


@apply_disclosure_policy
def build_sensitivity_figure(
    study: Study,
    at: ProfileInput,
    effect: str | None,
    mediators: NameSelection,
    rho: Any,
    level: float,
    interval: str,
    others: str = "given",
    confounded: str = "mediators",
    arm: Any = None,
    outcome_level: Any = None,
    width: float | None = None,
) -> FigureSpec:
    """A panel for each confounded mediator, or for each effect of a confounded treatment."""
    design = study.design
    confidence = Interval(interval, level, design.options.n_boot)
    series = select_series(design, at, arm, outcome_level)
    _check_confounded(confounded, effect, mediators)
    rho = _make_rho_grid(study, rho)
    if confounded == "treatment":
        table = tabulate_treatment_sensitivity(study, series.profiles, rho, confidence, others)
        panels = _split_by_effect(series.select_rows(table), [effect] if effect else list(EFFECTS))
    else:
        table = tabulate_mediator_sensitivity(study, series.profiles, rho, confidence, others)
        panels = _split_by_mediator(design, series.select_rows(table), effect or "HIE", mediators)

    rows, titles = panels.rows.assign(x=panels.rows["rho"]), list(panels.titles)
    roots = rows.drop_duplicates(["panel", "series"])
    roots = roots[roots["rho_zero"].between(rho.min(), rho.max())]
    if series.count == 1:
        for panel, root in zip(roots["panel"], roots["rho_zero"], strict=True):
            titles[panel] += f"\nzero at rho = {root:.2f}"
    circles = roots[["panel", "series", "color"]].assign(group=roots["series"], fill=WHITE)
    legend = series.make_legend(width=CURVE_WIDTH)
    if len(roots):
        legend.append(make_legend_entry("estimate is zero", fill=WHITE, size=MARKER_SIZE))
    notes = series.describe_estimand(others) + describe_intervals("Bands", confidence, rows)
    figure = FigureSpec(
        titles,
        get_panel_size(len(titles)),
        Axis("Correlation of errors, rho"),
        Axis(series.describe_scale()),
        [
            make_null_line("x", len(titles)),
            make_null_line("y", len(titles)),
            *make_curve_layers(rows),
            make_layer("rho_zero", "point", circles, x=roots["rho_zero"], y=0.0),
        ],
        legend,
        panels.notes + notes,
        facets=panels.facets,
    )
    return scale_chart(figure, width)


def _check_confounded(confounded: str, effect: str | None, mediators: NameSelection) -> None:
    biased = _BIASED_EFFECTS[check_choice("confounded", confounded, _BIASED_EFFECTS)]
    if effect is not None:
        kinds = {name: kind for kind, names in _BIASED_EFFECTS.items() for name in names}
        if check_choice("effect", effect, kinds) not in biased:
            raise InputError(
                f"{format_setting('effect', effect)} needs {format_setting('confounded', kinds[effect])}.",
                f"Give that, or one of the effects {format_values(biased)}.",
                argument="effect",
            )
    if confounded == "treatment" and mediators is not None:
        raise InputError(
            f"{format_arg('mediators')} does not apply with {format_setting('confounded', confounded)}.",
            "Omit one of them.",
            argument="mediators",
        )


def _make_rho_grid(study: Study, rho: Any) -> Array:
    """The correlations along the axis. The default grid is finer where effects have a closed form."""
    if rho is None and study.design.spec.is_linear_in_errors:
        return np.linspace(DEFAULT_RHO[0], DEFAULT_RHO[-1], 2 * len(DEFAULT_RHO) - 1)
    grid = np.unique(read_rho(rho))
    if len(grid) < 2:
        raise InputError(
            f"{format_arg('rho')} needs at least two different values to draw a curve.",
            argument="rho",
        )
    return grid


def _split_by_effect(rows: pd.DataFrame, effects: list[str]) -> Panels:
    rows = rows[rows["effect"].isin(effects)]
    return Panels(
        rows.assign(panel=rows["effect"].map(effects.index)),
        list(map(format_effect, effects)),
        {"effect": effects},
        ["If an unmeasured confounder affects both the treatment and the outcome."],
    )


def _split_by_mediator(
    design: Design, rows: pd.DataFrame, effect: str, requested: NameSelection
) -> Panels:
    least_confounded = rows["rho"].abs() == rows["rho"].abs().min()
    direct = rows[(rows["effect"] == "HDM") & least_confounded]
    names, notes = select_mediators(design, requested, _MAX_PANELS, lambda: rank_mediators(direct))
    rows = rows[(rows["effect"] == effect) & rows["mediator"].isin(names)]
    titles = list(map(Labels(design).format_column, names))
    note = (
        f"{format_effect(effect)} if an unmeasured confounder affects both the panel's mediator "
        "and the outcome."
    )
    rows = rows.assign(panel=rows["mediator"].map(names.index))
    return Panels(rows, titles, {"mediator": titles}, [note, *notes])
