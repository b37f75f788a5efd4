"""Assemble the report, and write it to a file or render it for a notebook."""

import base64
import hashlib
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from hcgpy.atomic_write import write_atomically
from hcgpy.errors import HcgWarning, InputError, warn
from hcgpy.messages import format_arg, format_method, format_type
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.disclosure.study import share_overview
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.report import methods
from hcgpy.presentation.report.budget import count_affordable_profiles
from hcgpy.presentation.report.controls import count_profiles, read_controls
from hcgpy.presentation.report.explorer import Explorer
from hcgpy.presentation.report.figures import draw_figures
from hcgpy.presentation.report.findings import FindingsWriter
from hcgpy.presentation.report.tables import TableBuilder
from hcgpy.presentation.summary.number_format import format_interval_name
from hcgpy.presentation.summary.summary import FitSummary
from hcgpy.results.overview import Overview
from hcgpy.version import __version__

# The explorer's budget in seconds and bytes. A notebook's is smaller, as it renders on every display.
_FILE_BUDGET, _NOTEBOOK_BUDGET = (4.0, 2_500_000), (1.0, 300_000)
# A notebook omits the explorer if even its coarsest grids would take longer than this.
_MAX_NOTEBOOK_SECONDS = 5.0
# Every report has this signature within its first bytes.
_SIGNATURE, _HEADER_BYTES = b'<meta name="generator" content="hcgpy ', 512


def write_report(
    overview: Overview,
    path: str | os.PathLike[str],
    at: Any = None,
    title: str | None = None,
    call: str | None = None,
    software: Sequence[str] = (),
) -> None:
    """Implement `Fit.report`. R and the command line pass their own `call`, and R its `software`."""
    target = check_report_path(path)
    if not isinstance(title, str | None):
        raise InputError(
            f"{format_arg('title')} must be text, not {format_type(title)}.", argument="title"
        )
    design = overview.study.design
    requested, labels = read_controls(design, at), Labels(design)
    title = (
        title or f"Effect of {labels[design.options.treatment]} on {labels[design.options.outcome]}"
    )
    if refusal := DisclosurePolicy(design).refusal:
        warn(f"The report has no results. {refusal}")
        page = _render_template("withheld.html", title=title, refusal=refusal)
    else:
        explorer = Explorer(share_overview(overview), requested, *_FILE_BUDGET)
        page = _render_report(explorer, title, call or methods.format_python_call(design), software)
    with write_atomically(target) as temporary:
        temporary.write_bytes(page.encode("utf-8", "replace"))


def _render_report(explorer: Explorer, title: str, call: str, software: Sequence[str]) -> str:
    overview, labels = explorer.overview, explorer.labels
    with _suppress_warnings():
        tables, omitted_tables = TableBuilder(explorer).build_tables()
        figures, omitted_figures = draw_figures(explorer)
        table_names = {table.spec.name for table in tables}
        return _render_explorer_page(
            "report.html",
            explorer,
            title=title,
            diagnostics=overview.diagnostics,
            withheld=overview.policy.describe_withheld(),
            findings=FindingsWriter(overview, labels).write_paragraphs(),
            tables=tables,
            figures=figures,
            omissions=[*omitted_tables, *omitted_figures],
            methods=methods.write_methods(overview.study, labels, table_names, list(software)),
            call=call,
        )


def render_notebook_view(summary: FitSummary) -> str:
    """Render the summary, then the explorer in a sandboxed iframe."""
    study, frame = summary.overview.study, None
    if not (refusal := DisclosurePolicy(study.design).refusal):
        explorer = Explorer(share_overview(summary.overview), [], *_NOTEBOOK_BUDGET)
        max_profiles = count_affordable_profiles(study, _MAX_NOTEBOOK_SECONDS)
        if count_profiles(explorer.controls) <= max_profiles:
            with _suppress_warnings():
                title = "The graph at chosen values"
                frame = _render_explorer_page("frame.html", explorer, title=title)
    template = _get_environment().get_template("notebook.html")
    return template.render(
        summary=summary._repr_html_(), frame=frame, refusal=refusal, report=format_method("report")
    )


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Resolve `path`; raise `InputError` if it is not writable, or exists and is not a report."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"{format_arg('path')} must be the path of a file.", argument="path")
    target, quoted = Path(path).expanduser().resolve(), repr(os.fspath(path))
    if not target.parent.is_dir():
        raise InputError(
            f"The report {quoted} is in a directory that does not exist.", argument="path"
        )
    if not os.access(target.parent, os.W_OK):
        raise InputError(
            f"The report {quoted} is in a directory that is not writable.", argument="path"
        )
    if target.exists() and not _is_replaceable(target):
        raise InputError(
            f"{quoted} exists, and is not a report.", "Name another file.", argument="path"
        )
    return target


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    return not start or _SIGNATURE in start


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """Suppress `HcgWarning`, as the page itself marks withheld intervals, and limit BLAS threads."""
    with warnings.catch_warnings(), limit_blas_threads():
        warnings.simplefilter("ignore", HcgWarning)
        yield


@cache
def _get_environment() -> Any:
    # Jinja is slow to import, and printing a fit never needs it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hcgpy.presentation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _render_explorer_page(template: str, explorer: Explorer, **context: Any) -> str:
    overview = explorer.overview
    return _render_template(
        template,
        options=overview.study.design.options,
        n_obs=overview.study.design.sample.n_obs,
        interval_name=format_interval_name(overview.interval.level),
        labels=explorer.labels,
        explorer=explorer.build_context(),
        **context,
    )


def _render_template(template: str, **context: Any) -> str:
    style, script = (
        (files("hcgpy.presentation.report") / "templates" / name).read_text(encoding="utf-8")
        for name in ("report.css", "report.js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    context |= {"style": style, "script": script, "script_hash": script_hash}
    return _get_environment().get_template(template).render(version=__version__, **context)
