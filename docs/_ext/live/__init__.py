"""Run the manual's examples while it is built. An example that fails stops the build.

``.. python::``, ``.. r::`` and ``.. shell::`` show their code and its output. As at a console,
the value of each top-level expression is shown: a data frame as a table, a plot as a figure, and
one string as a quoted sentence. Each page has its own variables and an empty working directory.
Python starts with ``ROOT``, the path of the repository. The options are:

``:hide-code:``  show the results only.
``:digits: N``   the decimals in tables; 3 by default.
``:raises:``     the code must raise an input error, whose message is shown.

``.. example::`` holds a ``python`` and an ``r`` block, as tabs. Their sentences must be the same.
``:value:`expression``` gives a Python value in running text.
``:generated:`text <file>``` links a file that the page's code wrote, copied to ``_generated/file``.
``.. r-reference::`` gives the R package's help pages.
"""

import re
import shutil
import textwrap
from pathlib import Path
from typing import Any, ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.util.docutils import ReferenceRole, SphinxDirective, SphinxRole

from live.render import render_output
from live.run import ROOT, ExecutionError, Session

_TABS = {"python": "Python", "r": "R"}
_session = Session()


class ExampleError(SphinxError):
    category = "An example failed"


class CodeDirective(SphinxDirective):
    """A block of code in the language that the directive is named for, and its results."""

    has_content = True
    option_spec: ClassVar[dict[str, Any]] = {
        "hide-code": directives.flag,
        "digits": directives.nonnegative_int,
        "raises": directives.flag,
    }

    def run(self) -> list[nodes.Node]:
        self.assert_has_content()
        code = "\n".join(self.content)
        try:
            outputs = _session.run_code(self.name, code, "raises" in self.options)
        except ExecutionError as error:
            raise ExampleError(f"{self.get_location()}\n\n{code}\n\n{error}") from None
        rendered = [render_output(output, self.options.get("digits", 3)) for output in outputs]
        if "hide-code" in self.options:
            return rendered
        return [nodes.literal_block(code, code, language=self.name), *rendered]


class ExampleDirective(SphinxDirective):
    """The same step in each language, in tabs that switch together."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        parts = re.split(r"(?m)^(?=\.\. (python|r)::)", "\n".join(self.content))
        if parts[0] or parts[1::2] != list(_TABS):
            raise self.error("An example holds a python block, then an r block.")
        items = "".join(
            f".. tab-item:: {_TABS[name]}\n   :sync: {name}\n\n{_indent_text(block)}\n\n"
            for name, block in zip(parts[1::2], parts[2::2], strict=True)
        )
        (tabs,) = self.parse_text_to_nodes(
            f".. tab-set::\n   :sync-group: language\n\n{_indent_text(items)}"
        )
        python, r = ([s.astext() for s in tab.findall(nodes.block_quote)] for tab in tabs.children)
        if python != r:
            raise ExampleError(f"{self.get_location()}: the languages disagree.\n{python}\n{r}")
        return [tabs]


class RReferenceDirective(SphinxDirective):
    """A section for each Rd file, with its examples run."""

    def run(self) -> list[nodes.Node]:
        script = (ROOT / "docs/_ext/live/rd.R").as_posix()
        man = (ROOT / "r-wrapper/man").as_posix()
        code = f'source("{script}", local = TRUE)\ncat(render_reference("{man}"))'
        (text,) = _session.run_code("r", code)
        return self.parse_text_to_nodes(text.value, allow_section_headings=True)


class ValueRole(SphinxRole):
    """The value of a Python expression among the page's variables."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        value = eval(self.text, _session.variables)
        return [nodes.Text(f"{value:,}" if isinstance(value, int) else str(value))], []


class GeneratedFileRole(ReferenceRole):
    """A link to a file in the page's working directory, which is copied into the manual."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        self.output_directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(_session.working_directory / self.target, self.output_directory)
        uri = "../" * self.env.docname.count("/") + f"_generated/{self.target}"
        return [nodes.reference(self.rawtext, self.title, refuri=uri)], []


def _indent_text(text: str) -> str:
    return textwrap.indent(text, "   ")


def _prepare_page(app: Sphinx, name: str, source: list[str]) -> None:
    _session.reset_page()
    # What a page shows depends on the packages and the benchmarks' results, not only on its text.
    for pattern in (
        "hcgpy/**/*.py",
        "hcgpy/presentation/report/templates/*",
        "r-wrapper/R/*.R",
        "r-wrapper/man/*.Rd",
        "benchmarks/results/*",
        "docs/_ext/live/*.*",
    ):
        for path in ROOT.glob(pattern):
            app.env.note_dependency(path, docname=name)


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the directives and the roles."""
    for name in ("python", "r", "shell"):
        app.add_directive(name, CodeDirective)
    app.add_directive("example", ExampleDirective)
    app.add_directive("r-reference", RReferenceDirective)
    app.add_role("value", ValueRole())
    app.add_role("generated", GeneratedFileRole(Path(app.outdir) / "_generated"))
    app.connect("source-read", _prepare_page)
    app.connect("build-finished", lambda *_: _session.close())
    return {"parallel_read_safe": False}
