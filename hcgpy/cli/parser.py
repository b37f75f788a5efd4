"""The command-line options. Those of `fit` and `screen` take their defaults and validation from them."""

import argparse
import csv
import inspect
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from hcgpy.api import fit
from hcgpy.errors import InputError
from hcgpy.screening.run import screen
from hcgpy.version import __version__


def _get_defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: parameter.default for name, parameter in parameters.items() if name != "data"}


FIT_DEFAULTS, SCREEN_DEFAULTS = _get_defaults(fit), _get_defaults(screen)
ALL_DEFAULTS = SCREEN_DEFAULTS | FIT_DEFAULTS

_FIT_EXAMPLE = """example:
  hcgpy fit study.csv --treatment qsmk --outcome sbp --mediators wt82_71 dbp \\
      --moderators age sex --covariates race education --factors education --seed 1 --out results
"""
_SCREEN_EXAMPLE = """example:
  hcgpy screen cohort.csv --treatment smoker --outcome fev1 --covariates age sex \\
      --mediator-file methylation.parquet --id sample --seed 1 --out results
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


class _StoreOnce(argparse.Action):
    """Rejects a repeated option, which would silently override the first value."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{option} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


class _OptionGroup:
    """A section of the help text, whose options show the defaults of the Python functions."""

    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        self.add_argument = parser.add_argument_group(title).add_argument

    def add_option(self, flag: str, metavar: Any, description: str, **settings: Any) -> None:
        """Add an option that takes one value, unless `settings` say otherwise."""
        default = ALL_DEFAULTS.get(flag[2:].replace("-", "_"))
        if isinstance(default, str | int | float):
            description += f" (default: {default})"
        settings.setdefault("action", _StoreOnce)
        self.add_argument(flag, metavar=metavar, help=description, **settings)

    def add_list(self, flag: str, metavar: str, description: str, **settings: Any) -> None:
        """Add an option that takes one or more values, and may be repeated."""
        self.add_option(flag, metavar, description, nargs="+", action="extend", **settings)


def parse_arguments(argv: list[str]) -> dict[str, Any]:
    """The options in `argv`, by name. Options that were not passed are absent."""
    parser = _Parser(
        prog="hcgpy",
        description="Heterogeneous causal graphs: for whom a treatment works, and through what.",
    )
    parser.add_argument("--version", action="version", version=f"hcgpy {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    fit_description = "Learn the graph, estimate the effects and print the summary."
    _add_command(subparsers, "fit", fit_description, _FIT_EXAMPLE)
    screen_description = "Test thousands of candidate mediators, and fit the selected ones."
    _add_command(subparsers, "screen", screen_description, _SCREEN_EXAMPLE)
    args = vars(parser.parse_args(argv))
    command = subparsers.choices[args["command"]]
    if ("mediators" in args) == ("mediator_file" in args):
        command.error("pass either --mediators or --mediator-file")
    for option, other in (("id", "mediators"), ("report", "no_fit")):
        if option in args and other in args:
            command.error(f"--{option} cannot be combined with --{other.replace('_', '-')}")
    if "figures" in args and "out" not in args:
        command.error("--figures requires --out")
    for name in {"splines", "families", "levels", "labels"}.intersection(args):
        args[name] = dict(args[name])
    return args


def _add_command(subparsers: Any, name: str, description: str, example: str) -> None:
    parser = subparsers.add_parser(
        name,
        help=description,
        description=description,
        usage=f"hcgpy {name} FILE --treatment COLUMN --outcome COLUMN --mediators COLUMN ... [options]",
        epilog=example,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="text, Excel, SPSS, Stata, SAS, R or Parquet"
    )
    is_screen = name == "screen"
    _add_role_options(_OptionGroup(parser, "roles"), is_screen)
    if is_screen:
        _add_screening_options(_OptionGroup(parser, "screening"))
    _add_graph_options(_OptionGroup(parser, "graph"))
    _add_model_options(_OptionGroup(parser, "model"), is_screen)
    _add_resampling_options(_OptionGroup(parser, "resampling"))
    _add_input_options(_OptionGroup(parser, "input"))
    _add_output_options(_OptionGroup(parser, "output"), is_screen)


def _add_role_options(group: _OptionGroup, is_screen: bool) -> None:
    group.add_option("--treatment", "COLUMN", "numeric or a factor", required=True)
    group.add_option("--outcome", "COLUMN", "numeric or a factor", required=True)
    mediators = "variables that may transmit the effect; m1:m5 is a range, and 'm*' a pattern"
    group.add_list("--mediators", "COLUMN", mediators, required=not is_screen)
    group.add_list("--moderators", "COLUMN", "variables that may modify the effects")
    group.add_list("--covariates", "COLUMN", "variables that are only adjusted for")
    group.add_option("--control", "VALUE", "the reference value of the treatment")
    group.add_list("--treated", "VALUE", "the values, arms or doses to compare with it")


def _add_screening_options(group: _OptionGroup) -> None:
    group.add_list(
        "--mediator-file",
        "FILE",
        "instead of --mediators: the same rows, with a column for each mediator. "
        "Parquet is streamed, and may be split by column into several files",
        type=Path,
    )
    group.add_option("--id", "COLUMN", "a row identifier, to check that the files are aligned")
    group.add_option("--fdr", "RATE", "the false discovery rate", type=float)
    factors = "latent factors, such as batch effects, to adjust for (default: estimated)"
    group.add_option("--hidden-factors", "N", factors, type=int)
    group.add_argument("--no-fit", action="store_true", help="do not fit the selected mediators")


def _add_graph_options(group: _OptionGroup) -> None:
    group.add_list("--order", "MEDIATOR", "the known causal order; M1,M2 is a tier")
    for kind in ("required", "forbidden"):
        description = f"a {kind} edge; may be repeated"
        group.add_option(f"--{kind}", ("SOURCE", "TARGET"), description, nargs=2, action="append")
    noise = "the error assumption that orients edges between mediators: any, equal or nongaussian"
    group.add_option("--noise", "KIND", noise)
    group.add_option("--solver", "NAME", "search or continuous")


def _add_model_options(group: _OptionGroup, is_screen: bool) -> None:
    form = "the functional form: learn selects splines and interactions, and linear does not"
    group.add_option("--form", "KIND", form)
    group.add_option("--debias", "METHOD", "full, refit or lasso")
    group.add_list("--splines", "COLUMN=DF", "natural cubic splines", type=_parse_spline)
    group.add_list("--interactions", "TERM", "treatment:mediator, moderator:mediator")
    group.add_option("--link", "NAME", "of a binary outcome or mediator: logit, probit or identity")
    group.add_list(
        "--families",
        "COLUMN=KIND",
        "amount (continuous); for a mediator or the outcome, also count, ordinal or nominal",
        type=partial(_parse_assignment, example="visits=count"),
    )
    if not is_screen:
        group.add_option("--offset", "COLUMN", "the log exposure of a count outcome")
    group.add_option("--event", "COLUMN", "of a survival outcome: 1 for the event, 0 if censored")
    horizon = "the time at which risks are compared (default: the median)"
    group.add_option("--horizon", "TIME", horizon, type=float)
    group.add_option("--weights", "COLUMN", "sampling weights")
    group.add_option("--cluster", "COLUMN", "cluster identifiers, for the cluster bootstrap")
    group.add_option("--strata", "COLUMN", "sampling strata, in which clusters are nested")
    group.add_option("--missing", "METHOD", "for incomplete rows: drop, raise, impute or ml")
    no_center = "report edge weights at zero, not at the means"
    group.add_argument("--no-center", dest="center", action="store_false", help=no_center)


def _add_resampling_options(group: _OptionGroup) -> None:
    group.add_option("--n-boot", "N", "bootstrap resamples; 0 gives no intervals", type=int)
    group.add_option("--seed", "N", "the random seed, which each summary prints", type=int)
    group.add_option("--n-jobs", "N", "threads (default: one for each core)", type=int)


def _add_input_options(group: _OptionGroup) -> None:
    group.add_list("--factors", "COLUMN", "numeric columns to treat as categorical")
    group.add_list("--levels", "COLUMN=A,B", "the levels of an ordered factor", type=_parse_levels)
    na = "a missing-value code: -99 for every column, or age=98,99 for one"
    group.add_list("--na", "CODE", na, type=_parse_codes)
    group.add_list("--literal", "COLUMN", "columns in which values such as 999 or NA are valid")
    parse_label = partial(_parse_assignment, example="sbp='Blood pressure'")
    group.add_list("--labels", "COLUMN=TEXT", "override the variable labels", type=parse_label)
    group.add_option("--sheet", "NAME", "of a workbook, if several have the model's columns")
    group.add_option("--skip", "N", "rows to skip below the header", type=_parse_row_count)
    group.add_option("--decimal", "MARK", "the decimal mark, if ambiguous", choices=[".", ","])
    group.add_option("--encoding", "NAME", "of a file that is not in UTF-8, such as cp1252")


def _add_output_options(group: _OptionGroup, is_screen: bool) -> None:
    group.add_option("--report", "FILE", "write an HTML report, with no rows of data", type=Path)
    group.add_option("--out", "DIR", "write tables and figures, with no rows of data", type=Path)
    saved = "the fit, or with --no-fit the screen" if is_screen else "the fit"
    group.add_option("--save", "FILE", f"write {saved}, which contains the rows used", type=Path)
    formats = ["png", "pdf", "svg", "none"]
    group.add_option("--figures", "FORMAT", "png (the default), pdf, svg or none", choices=formats)


def _parse_spline(text: str) -> tuple[str, int]:
    name, _, df = text.rpartition("=")
    if not (name and df.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} must be COLUMN=DF, as in age=3")
    return name, int(df)


def _parse_assignment(text: str, example: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} must be COLUMN=VALUE, as in {example}")
    return name, value


def _parse_codes(text: str) -> tuple[str | None, list[str]]:
    """A column selector, or None for every column, and its missing-value codes."""
    return _parse_levels(text) if "=" in text[1:-1] else (None, [text])


def _parse_levels(text: str) -> tuple[str, list[str]]:
    name, values = _parse_assignment(text, "pain=mild,moderate,severe")
    return name, [value.strip() for value in next(csv.reader([values], skipinitialspace=True))]


def _parse_row_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} must be a non-negative integer")
    return int(text)
