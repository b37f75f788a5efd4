"""The fit's plots, as SVG images embedded in the report."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hcgpy.errors import InputError
from hcgpy.presentation.plots.effects import build_effects_figure
from hcgpy.presentation.plots.figure_spec import FigureSpec
from hcgpy.presentation.plots.graph import build_graph_figure
from hcgpy.presentation.plots.mediators import build_mediators_figure
from hcgpy.presentation.report.budget import count_affordable_profiles
from hcgpy.presentation.report.explorer import Explorer

# A curve of effects needs at least this many points.
_MIN_PROFILES_PER_PLOT = 11
# The plots of effects along a moderator are the slow ones: their number, and each one's time budget.
_MAX_MODERATOR_PLOTS, _SECONDS_PER_PLOT = 3, 2.0
# Text is not converted to paths, which keeps the file small; a fixed salt makes it reproducible.
_SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "hcgpy"}


@dataclass(frozen=True)
class ReportFigure:
    """A rendered figure, as the template reads it."""

    title: str
    width: int  # in points
    svg: str  # Base64-encoded


def draw_figures(explorer: Explorer) -> tuple[list[ReportFigure], list[str]]:
    """Return the figures, and the reason for each that could not be drawn."""
    # matplotlib is slow to import, and a notebook's view does not need it.
    from matplotlib import pyplot

    from hcgpy.presentation.plots.draw import draw_figure

    figures, omissions = [], []
    with pyplot.ioff(), pyplot.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser renders the text.
        for title, build_figure in _list_plots(explorer):
            try:
                figure = np.ravel(draw_figure(build_figure(), None))[0].figure
            except InputError as error:
                omissions.append(f"{title}: {error.cause}")
                continue
            try:
                figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            finally:
                pyplot.close(figure)
            width = round(72 * figure.get_figwidth())
            figures.append(ReportFigure(title, width, base64.b64encode(svg.getvalue()).decode()))
    return figures, omissions


def _list_plots(explorer: Explorer) -> Iterator[tuple[str, Callable[[], FigureSpec]]]:
    overview, labels = explorer.overview, explorer.labels
    level, study = overview.interval.level, overview.study
    yield (
        "The learned graph",
        partial(build_graph_figure, study, mediators=explorer.diagram_variables[1:-1]),
    )
    effects = [name for name in ("HDM", "HTM") if name in overview.request.names]
    yield (
        "Effects through each mediator",
        partial(build_mediators_figure, study, effects=effects, level=level),
    )
    if count_affordable_profiles(study, _SECONDS_PER_PLOT) >= _MIN_PROFILES_PER_PLOT:
        settable = {control.variable.name for control in explorer.controls if control.grid}
        moderators = [name for name in overview.moderators if name in settable]
        for name in moderators[:_MAX_MODERATOR_PLOTS]:
            yield (
                f"Effects by {labels[name]}",
                partial(build_effects_figure, study, name, level=level),
            )
