"""Write a fit's summary, tables and figures to a directory, under the disclosure policy."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.diagnostics.table import build_diagnostics_frame
from hcgpy.errors import InputError, warn
from hcgpy.fitted import Fit
from hcgpy.messages import omit_confidential_text
from hcgpy.model.variables import Variable
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.disclosure.study import SharedOverview, share_overview
from hcgpy.presentation.disclosure.tables import redact_table
from hcgpy.presentation.summary.summary import summarize_study
from hcgpy.results.spreadsheet import encode_csv
from hcgpy.screening.result import Screen

# Every file name that a run can write. Case is ignored, as some file systems ignore it.
RESULT_FILE_PATTERN = re.compile(
    r"(summary|screen)\.txt|(screen|heterogeneity|edges|form|evalues|paths|sensitivity|diagnostics)\.csv"
    r"|(effects|decompose|means)(-ratio|-odds|-rmst|-hazard)?\.csv|(effects|regions)-by-[\w-]+\.csv"
    r"|(screen|graph|matrix|mediators|sensitivity|effects-by-[\w-]+)\.(png|pdf|svg)",
    re.IGNORECASE,
)
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)  # at which a continuous moderator's effects are tabulated
_FIGURE_DPI = 200  # enough for print at the figures' own size
_MAX_STEM_LENGTH = 40  # of a moderator's name in a file name, which file systems limit
_TABLE_METHODS = "effects heterogeneity edges form means decompose evalues paths sensitivity"


def export_fit(fit: Fit, directory: Path, figure_format: str) -> None:
    """Write every table and figure that applies to `fit`. summary.txt lists those that do not."""
    try:
        overview = share_overview(fit.summary().overview)
    except InputError as refusal:
        warn(f"The output directory has no results. {refusal}")
        lines = [str(refusal)]
    else:
        with omit_confidential_text():
            skipped = _write_results(overview, directory, figure_format)
        lines = [repr(summarize_study(overview))]
        for title, items in (
            ("Withheld", overview.policy.describe_withheld()),
            ("Not written", skipped),
        ):
            lines += ["", title, *(f"  {item}" for item in items)] if items else []
    (directory / "summary.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_results(overview: SharedOverview, directory: Path, figure_format: str) -> list[str]:
    """Write the tables and figures, and return the reason for each that was skipped."""
    fit, policy = Fit(overview.study), overview.policy

    def tabulate(method_name: str, **arguments: Any) -> pd.DataFrame:
        return redact_table(policy, method_name, getattr(fit, method_name)(**arguments))

    def tabulate_by(moderator: Variable) -> pd.DataFrame:
        return tabulate("effects", at={moderator.name: _choose_values(policy, moderator)})

    tables = {name: partial(tabulate, name) for name in _TABLE_METHODS.split()}
    tables["diagnostics"] = partial(build_diagnostics_frame, overview.diagnostics)
    for scale in _get_extra_scales(fit):
        for name in ["effects", "decompose"] + (["means"] if scale == "rmst" else []):
            tables[f"{name}-{scale}"] = partial(tabulate, name, scale=scale)
    plots = {
        name: getattr(fit, f"plot_{name}")
        for name in ("graph", "matrix", "mediators", "sensitivity")
    }
    for variable, stem in _iterate_moderators(fit):
        tables[f"effects-by-{stem}"] = partial(tabulate_by, variable)
        if not variable.is_discrete:
            tables[f"regions-by-{stem}"] = partial(tabulate, "regions", moderator=variable.name)
        plots[f"effects-by-{stem}"] = partial(fit.plot_effects, variable.name)
    writers = {f"{stem}.csv": partial(_write_table, method) for stem, method in tables.items()}
    if figure_format != "none":
        for stem, plot in plots.items():
            writers[f"{stem}.{figure_format}"] = partial(_write_figure, plot)
    skipped = []
    for name, write in writers.items():
        try:
            write(directory / name)
        except InputError as error:
            skipped.append(f"{name}: {error}")
    return skipped


def export_screen(screen: Screen, directory: Path, figure_format: str) -> None:
    """Write a screen's summary, table and figure."""
    (directory / "screen.txt").write_text(f"{screen!r}\n", encoding="utf-8")
    _write_table(screen.table, directory / "screen.csv")
    if figure_format != "none":
        _write_figure(screen.plot, directory / f"screen.{figure_format}")


def use_headless_backend() -> None:
    """Select a matplotlib backend that needs no display and opens no window."""
    import matplotlib

    matplotlib.use("agg")


def _get_extra_scales(fit: Fit) -> list[str]:
    """The outcome's scales other than the difference. A continuous outcome's ratio is seldom useful."""
    family = fit._study.design.spec.outcome.family
    return [] if family.is_linear else [scale for scale in family.scales if scale != "difference"]


def _iterate_moderators(fit: Fit) -> Iterator[tuple[Variable, str]]:
    """Yield each moderator, with a unique and safe file-name stem."""
    design, used_stems = fit._study.design, set()
    for k, variable in enumerate(design.spec.get_variables_by_role("moderator")):
        stem = re.sub(r"\W+", "-", variable.name)[:_MAX_STEM_LENGTH].strip("-") or "moderator"
        while stem.casefold() in used_stems:
            stem += f"-{k + 1}"
        used_stems.add(stem.casefold())
        yield variable, stem


def _choose_values(policy: DisclosurePolicy, moderator: Variable) -> list[Any]:
    """Return a moderator's shared levels, or its `QUANTILES` rounded within its shared range."""
    if moderator.is_discrete:
        return policy.list_shared_values(moderator)
    values = policy.design.data.get_coded(moderator.name)
    quantiles = np.quantile(values, QUANTILES, method="inverted_cdf")
    return policy.compute_range(moderator).round_values(quantiles)


def _write_table(make_table: Callable[[], pd.DataFrame], path: Path) -> None:
    path.write_bytes(encode_csv(make_table()))


def _write_figure(plot: Callable[[], Any], path: Path) -> None:
    use_headless_backend()
    from matplotlib import pyplot

    figure = np.ravel(plot())[0].figure
    figure.savefig(path, dpi=_FIGURE_DPI)
    pyplot.close(figure)
