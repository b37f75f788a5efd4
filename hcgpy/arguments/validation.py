"""The arguments of `fit`, checked before any data are read."""

import numbers
import secrets
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from hcgpy import limits
from hcgpy.arguments.combinations import FitRequest, check_combinations
from hcgpy.arguments.options import Options
from hcgpy.errors import (
    InputError,
    build_argument_error,
    check_choice,
    check_integer,
    format_values,
    suggest_name,
)
from hcgpy.families.registry import list_selectable_families
from hcgpy.graph.table import to_list
from hcgpy.messages import format_arg, format_method, format_type, format_value

INTERACTIONS = ("treatment:mediator", "moderator:mediator")

MIN_RESAMPLES = 39  # the fewest that leave a draw in each tail of a 95% interval
_MAX_JOBS = 100_000  # more than any machine's cores, so a larger `n_jobs` is a mistake


def check_options(arguments: Mapping[str, Any]) -> Options:
    """Check the arguments of `fit`, by name, and fill in the defaults that depend on others."""
    solver = check_choice("solver", arguments["solver"], ("search", "continuous"))
    noise, seed, link = arguments["noise"], limits.check_seed(arguments["seed"]), arguments["link"]
    if noise is None:
        noise = "equal" if solver == "continuous" else "any"
    tiers = _read_list("order", arguments["order"], ordered=True)
    interactions = _read_list("interactions", arguments["interactions"])
    options = Options(
        treatment=_read_name("treatment", arguments["treatment"]),
        outcome=_read_name("outcome", arguments["outcome"]),
        mediators=read_column_names("mediators", arguments["mediators"]),
        moderators=read_column_names("moderators", arguments["moderators"]),
        covariates=read_column_names("covariates", arguments["covariates"]),
        form=check_choice("form", arguments["form"], ("learn", "linear")),
        order=[read_column_names("order", tier) for tier in tiers],
        required=_read_edges("required", arguments["required"]),
        forbidden=_read_edges("forbidden", arguments["forbidden"]),
        noise=check_choice("noise", noise, ("any", "equal", "nongaussian")),
        solver=solver,
        debias=check_choice("debias", arguments["debias"], ("full", "refit", "lasso")),
        center=check_boolean("center", arguments["center"]),
        splines=_read_splines(arguments["splines"]),
        interactions=sorted({check_choice("interactions", x, INTERACTIONS) for x in interactions}),
        link=None if link is None else check_choice("link", link, ("logit", "probit", "identity")),
        weights=_read_optional_name("weights", arguments),
        cluster=_read_optional_name("cluster", arguments),
        missing=check_choice("missing", arguments["missing"], ("drop", "raise", "ml", "impute")),
        n_boot=check_integer("n_boot", arguments["n_boot"], 0, limits.MAX_RESAMPLES),
        seed=secrets.randbelow(limits.MAX_SEED) if seed is None else seed,
        families=read_families(arguments["families"]),
        offset=_read_optional_name("offset", arguments),
        event=_read_optional_name("event", arguments),
        horizon=_read_horizon(arguments["horizon"]),
        strata=_read_optional_name("strata", arguments),
        na=read_missing_codes(arguments.get("na")),
        literal=read_column_names("literal", arguments.get("literal")),
        labels=_read_labels(arguments.get("labels")),
    )
    _check_roles(options)
    check_in_model("na", options.na, options.list_columns())
    check_in_model("literal", options.literal, options.list_columns())
    _check_outcome(options)
    _check_resamples(options)
    check_combinations(FitRequest(options))
    return options


def get_screening_advice() -> str:
    """Return the remedy for more mediators than a fit accepts."""
    return (
        f"Use {format_method('screen')}, which finds those that matter, and fits them with an "
        "allowance for their selection."
    )


def check_boolean(name: str, value: Any) -> bool:
    """Return the `value` of an argument if it is true or false."""
    if not isinstance(value, numbers.Real | np.bool_) or value not in (True, False):
        raise build_argument_error(
            name,
            f"must be {format_value(True)} or {format_value(False)}, not {format_value(value)}.",
        )
    return bool(value)


def check_jobs(n_jobs: Any) -> int | None:
    """Return the number of threads, or None for one per core."""
    return None if n_jobs in (None, -1) else check_integer("n_jobs", n_jobs, 1, _MAX_JOBS)


def _read_list(name: str, values: Any, ordered: bool = False) -> list[Any]:
    if isinstance(values, Mapping):
        raise build_argument_error(name, "must be a list without names.")
    if isinstance(values, set | frozenset):
        if ordered:
            raise build_argument_error(name, f"must be a list, not a {format_type(values)}.")
        return sorted(values, key=str)
    return [] if values is None else to_list(values)


def read_column_names(name: str, values: Any, ordered: bool = False) -> list[str]:
    """Return the column names that the argument `name` lists. If `ordered`, a set is rejected."""
    columns = _read_list(name, values, ordered)
    for column in columns:
        if not isinstance(column, str):
            raise build_argument_error(
                name, f"takes column names as text, not {format_value(column)}."
            )
    return [str(column) for column in columns]


def _read_name(name: str, value: Any) -> str:
    columns = read_column_names(name, value)
    if len(columns) != 1:
        raise build_argument_error(name, f"takes one column name, but {len(columns)} were given.")
    return columns[0]


def _read_optional_name(name: str, arguments: Mapping[str, Any]) -> str | None:
    return None if arguments[name] is None else _read_name(name, arguments[name])


def _read_mapping(name: str, values: Any, description: str) -> dict[str, Any]:
    if not isinstance(values, Mapping | None):
        raise build_argument_error(name, f"must give {description} by column name.")
    return {_read_name(name, column): value for column, value in (values or {}).items()}


def read_families(families: Any) -> dict[str, str]:
    """Validate the argument `families`, and return it as a dict."""
    by_column = _read_mapping("families", families, "a family")
    return {
        column: check_choice("families", family, list_selectable_families())
        for column, family in by_column.items()
    }


def read_missing_codes(na: Any) -> dict[str, list[Any]]:
    """Validate the argument `na`, and return a list of codes for each column."""

    def read_code(code: Any) -> Any:
        if not isinstance(code, str | numbers.Real):
            raise build_argument_error(
                "na", f"takes numbers and text as codes, not {format_value(code)}."
            )
        return code.item() if isinstance(code, np.generic) else code

    by_column = _read_mapping("na", na, "the codes for a missing value")
    return {
        column: list(map(read_code, _read_list("na", codes))) for column, codes in by_column.items()
    }


def _read_labels(labels: Any) -> dict[str, str]:
    by_column = _read_mapping("labels", labels, "a label")
    for column, label in by_column.items():
        if not isinstance(label, str | None):
            raise build_argument_error(
                "labels", f"needs text for {column!r}, not {format_value(label)}.", column=column
            )
    return {column: label for column, label in by_column.items() if label}


def check_in_model(name: str, columns: Iterable[str], model: Collection[str]) -> None:
    """Raise `InputError` if the argument `name` names a column that is not in the `model`."""
    for column in columns:
        if column not in model:
            raise build_argument_error(
                name,
                f"names {column!r}, which is not in the model.{suggest_name(column, model)}",
                column=column,
            )


def _read_horizon(horizon: Any) -> float | None:
    if horizon is None:
        return None
    is_number = isinstance(horizon, numbers.Real) and not isinstance(horizon, bool)
    if not (is_number and 0 < horizon < np.inf):
        raise build_argument_error(
            "horizon", f"must be a positive time, not {format_value(horizon)}."
        )
    return float(horizon)


def _read_edges(name: str, values: Any) -> list[list[str]]:
    if hasattr(values, "itertuples"):
        values = list(values.iloc[:, :2].itertuples(index=False))
    items = _read_list(name, values)
    if len(items) == 2 and all(isinstance(item, str) for item in items):
        items = [values if isinstance(values, set | frozenset) else items]
    pairs = [read_column_names(name, item, ordered=True) for item in items]
    for pair in pairs:
        if len(pair) != 2:
            raise build_argument_error(
                name, f"takes (source, target) pairs, not {format_values(pair)}."
            )
    return pairs


def _read_splines(splines: Any) -> dict[str, int]:
    by_column = _read_mapping("splines", splines, "degrees of freedom")
    return {
        name: check_integer("splines", df, 2, limits.MAX_SPLINE_DF)
        for name, df in by_column.items()
    }


def _check_roles(options: Options) -> None:
    if not options.mediators:
        raise build_argument_error("mediators", "is empty.", "Name at least one.")
    limits.check_size(
        len(options.mediators), limits.MAX_MEDIATORS, "mediators", get_screening_advice()
    )
    limits.check_size(
        len(options.list_roles()), limits.MAX_COLUMNS, "columns", "Use fewer covariates."
    )
    uses = options.list_roles() + [
        (column, format_arg(name)) for name, column in options.get_sampling_columns().items()
    ]
    seen: dict[str, str] = {}
    for column, role in uses:
        if column in seen:
            earlier = seen[column]
            where = f"twice as a {role}" if earlier == role else f"as {earlier} and as {role}"
            raise InputError(
                f"{column!r} is listed {where}.", "Give each column one role, once.", column=column
            )
        seen[column] = role
    for column in options.splines:
        if seen.get(column) not in ("moderator", "covariate", "treatment", "mediator"):
            raise build_argument_error(
                "splines",
                f"names {column!r}, which is not a moderator, covariate, treatment or mediator.",
                column=column,
            )
    if "moderator:mediator" in options.interactions and not options.moderators:
        raise build_argument_error(
            "interactions", "has 'moderator:mediator', but there is no moderator."
        )


def _check_outcome(options: Options) -> None:
    predictors = (options.treatment, *options.moderators, *options.covariates)
    for column, requested in options.families.items():
        is_scored = requested == "amount" and column in predictors
        if not is_scored and column not in (*options.mediators, options.outcome):
            remedy = "For any other column, only 'amount' (continuous) is allowed."
            raise build_argument_error(
                "families",
                f"names {column!r}, which is not a mediator or the outcome.",
                remedy if column in predictors else "",
                column=column,
            )
    family = options.families.get(options.outcome)
    if options.horizon and not options.event:
        raise build_argument_error(
            "horizon",
            "requires a survival outcome.",
            f"Name its event indicator as {format_arg('event')}.",
        )
    if options.event and (family or options.offset):
        other = format_arg("families" if family else "offset")
        raise build_argument_error(
            "event", f"declares a survival outcome, to which {other} cannot apply."
        )
    if options.offset and family not in (None, "count"):
        raise build_argument_error(
            "offset", f"requires a count outcome, but the outcome's family is {family!r}."
        )


def _check_resamples(options: Options) -> None:
    if 0 < options.n_boot < MIN_RESAMPLES:
        raise build_argument_error(
            "n_boot",
            f"is {options.n_boot}, but a 95% interval needs at least {MIN_RESAMPLES} resamples.",
            "Use 1000 for a report, or 0 for no intervals.",
        )
