"""The `Screen` type."""

import os
from typing import Any

import pandas as pd

from hcgpy.fitted import Fit
from hcgpy.formatting import (
    Section,
    Summary,
    format_count,
    format_number,
    format_p_value,
    join_names,
)
from hcgpy.messages import format_method
from hcgpy.presentation.plots.figure_spec import FigureSpec
from hcgpy.presentation.plots.screen import build_screen_figure
from hcgpy.screening.discovery_fit import fit_discoveries
from hcgpy.screening.findings import Findings
from hcgpy.screening.state import pack_findings, unpack_findings
from hcgpy.serialization.files import write_state
from hcgpy.serialization.pickles import migrate_screen
from hcgpy.serialization.state import State

_MAX_PRINTED_DISCOVERIES = 20
_MAX_PRINTED_PROXIES = 5
# A mediator with a proxy is pointed out if its first path is significant at this level.
_FIRST_PATH_LEVEL = 0.001
_MIN_PRINTED_Q_VALUE = 1e-16  # The tests' approximations do not support more precision.


class Screen:
    """The mediators that :func:`screen` tested, and those that it discovered. Printing it lists them."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def __getstate__(self) -> State:
        return pack_findings(self._findings)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_findings" in state:
            self._findings = Findings(**migrate_screen(vars(state["_findings"])))
        else:
            self._findings = unpack_findings(state)

    def __repr__(self) -> str:
        return repr(_summarize_findings(self._findings))

    def _repr_html_(self) -> str:
        return _summarize_findings(self._findings)._repr_html_()

    def table(self) -> pd.DataFrame:
        """Every mediator, by ascending p-value.

        Returns
        -------
        pandas.DataFrame
            ``first_path`` is the treatment's effect on the ``mediator``, and ``second_path`` the
            mediator's slope in the outcome's equation. Neither is corrected for selection.
            ``p_value`` is the larger of ``first_p_value`` and ``second_p_value``, and is missing
            if the mediator could not be tested. ``q_value`` is the lowest false discovery rate at
            which it would be ``selected``. ``rival`` names a correlated mediator that fits the
            outcome about as well, and was adjusted for in the second test.
        """
        return self._findings.table.copy()

    def fit(self, **arguments: Any) -> Fit:
        """Learn the graph among the discoveries, with intervals adjusted for their selection.

        The hidden factors are covariates. A mediator that predicts the outcome and is correlated
        with a discovery is included too, as it would confound that discovery.

        Parameters
        ----------
        **arguments
            Those of :func:`hcgpy.fit`, other than the data and the names of its columns. If a
            discovery has missing values, `missing` defaults to ``"impute"``.
        """
        return fit_discoveries(self._findings, arguments)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each mediator's second path against its first, as z-scores. Discoveries lie in the corners.

        Parameters
        ----------
        ax
            Axes to draw on; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        # matplotlib is slow to import, and printing a screen never needs it.
        from hcgpy.presentation.plots.draw import draw_figure

        return draw_figure(build_figure(self._findings), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the screen to a file that :func:`load` reads. An existing file is replaced atomically.

        The file holds the rows used, with their labels, for the columns of :meth:`fit`. So it is as
        sensitive as the data. Of the other mediators it holds only their rows in :meth:`table`.
        """
        write_state(pack_findings(self._findings), path)


def build_figure(findings: Findings) -> FigureSpec:
    """Return the figure of `Screen.plot`."""
    names = findings.arguments["treatment"], findings.arguments["outcome"]
    return build_screen_figure(findings.table, *names, findings.threshold, findings.fdr)


def _summarize_findings(findings: Findings) -> Summary:
    table, arguments = findings.table, findings.arguments
    lines = [
        f"{role.capitalize()}: {join_names(arguments[role])}"
        for role in ("moderators", "covariates")
        if arguments[role]
    ]
    rows = f"Rows used: {len(findings.data):,} of {findings.n_given:,}"
    for name, phrase in (("weights", "weighted by"), ("cluster", "in clusters of")):
        rows += f", {phrase} {arguments[name]}" if arguments[name] else ""
    lines += [rows, f"Hidden factors adjusted for: {len(findings.factors) or 'none'}"]
    endpoints = f"{arguments['treatment']} and {arguments['outcome']}"
    title = f"Screen of {format_count(len(table), 'mediator')} between {endpoints}"
    sections = [Section(title, lines), _summarize_discoveries(findings)]
    if findings.notes:
        sections.append(Section("Notes", findings.notes))
    return Summary(sections)


def _summarize_discoveries(findings: Findings) -> Section:
    table = findings.table
    selected = table[table["selected"]]
    title = f"Discoveries at a false discovery rate of {findings.fdr:g}: {len(selected) or 'none'}"
    notes = []
    if len(selected) > _MAX_PRINTED_DISCOVERIES:
        notes.append(
            f"These are the {_MAX_PRINTED_DISCOVERIES} most significant; "
            f"{format_method('table')} has all."
        )
    ambiguous = table[
        ~table["selected"] & table["rival"].notna() & (table["first_p_value"] < _FIRST_PATH_LEVEL)
    ]
    if len(ambiguous):
        pairs = [f"{row.mediator} with {row.rival}" for row in ambiguous.itertuples()]
        notes.append(
            "Affected by the treatment, but collinear with a rival in the outcome's equation: "
            f"{join_names(pairs, _MAX_PRINTED_PROXIES)}."
        )
    if not len(selected):
        return Section(title, [], None, notes)
    selected = selected.head(_MAX_PRINTED_DISCOVERIES)
    columns = {
        "mediator": selected["mediator"],
        "first path": selected["first_path"].map(format_number),
        "second path": selected["second_path"].map(format_number),
        "q": selected["q_value"].map(
            lambda q: format_p_value(q) if q >= _MIN_PRINTED_Q_VALUE else f"<{_MIN_PRINTED_Q_VALUE}"
        ),
    }
    notes.append(
        f"{format_method('fit')} gives their effects, with intervals adjusted for selection."
    )
    return Section(title, [], pd.DataFrame(columns), notes)
