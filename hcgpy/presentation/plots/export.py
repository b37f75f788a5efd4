"""Figures by name, for the R package to draw with ggplot2."""

from collections.abc import Callable
from typing import Any

from hcgpy.inference.study import Study
from hcgpy.presentation.plots.calibration import build_calibration_figure
from hcgpy.presentation.plots.effects import build_effects_figure
from hcgpy.presentation.plots.figure_spec import FigureSpec
from hcgpy.presentation.plots.graph import build_graph_figure
from hcgpy.presentation.plots.matrix import build_matrix_figure
from hcgpy.presentation.plots.mediators import build_mediators_figure
from hcgpy.presentation.plots.sensitivity import build_sensitivity_figure

_BUILDERS: dict[str, Callable[..., FigureSpec]] = {
    "graph": build_graph_figure,
    "effects": build_effects_figure,
    "mediators": build_mediators_figure,
    "matrix": build_matrix_figure,
    "sensitivity": build_sensitivity_figure,
    "calibration": build_calibration_figure,
}


def export_figure(study: Study, kind: str, **arguments: Any) -> dict[str, Any]:
    """The figure of ``plot_<kind>`` as plain data. It takes that method's arguments except `ax`."""
    return _BUILDERS[kind](study, **arguments).sanitize_labels().to_dict()
