"""The functions that the R package calls to make and to draw a screen."""

from typing import Any

import pandas as pd

from hcgpy.graph.table import to_list
from hcgpy.numerics.arrays import Array
from hcgpy.screening.result import Screen, build_figure
from hcgpy.screening.run import screen


def run_screen(
    data: pd.DataFrame,
    mediators: Any,
    matrix: Array | None,
    row_labels: list[list[str] | None],
    **arguments: Any,
) -> Screen:
    """Screen the `mediators`, which are the column names of `matrix` if that is given.

    `row_labels` has the row names, if any, of the data and of a table of mediators.
    """
    if matrix is not None:
        names = to_list(mediators)
        mediators = matrix if mediators is None else pd.DataFrame(matrix, columns=names, copy=False)
    for table, labels in zip((data, mediators), row_labels, strict=True):
        if labels and isinstance(table, pd.DataFrame):
            table.index = pd.Index(labels)
    return screen(data, mediators=mediators, **arguments)


def export_figure(result: Screen) -> dict[str, Any]:
    """Return the figure of `Screen.plot` as plain tables, for ggplot2."""
    return build_figure(result._findings).sanitize_labels().to_dict()
