"""The table of incompatible features. Validation, advice and the manual all read it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hcgpy.arguments.options import Options
from hcgpy.errors import InputError
from hcgpy.messages import format_arg, format_setting


class FitRequest(NamedTuple):
    """What is known of a fit so far. The links are known once the data have been read."""

    options: Options
    # By role, a description of the first variable whose link is not the identity.
    links: Mapping[str, str] = {}
    dask: bool = False
    completed: bool = False  # whether the data are several completed data sets


@dataclass(frozen=True)
class Feature:
    """A feature of a fit. Its texts are callables, as Python, R and the CLI format names differently."""

    describe: Callable[[], str]
    # Describes how a request uses the feature, or returns "" if it does not.
    describe_use: Callable[[FitRequest], str]
    argument: str | None = None


class Refusal(NamedTuple):
    """A feature, those that it cannot be combined with, and what to do instead."""

    feature: Feature
    others: tuple[Feature, ...]
    remedy: Callable[[], str]


def _define_feature(
    describe: Callable[[], str], is_used: Callable[[FitRequest], object], name: str
) -> Feature:
    return Feature(describe, lambda request: describe() if is_used(request) else "", name)


def _define_argument(name: str) -> Feature:
    return _define_feature(
        lambda: format_arg(name), lambda request: getattr(request.options, name), name
    )


def _define_setting(name: str, value: str) -> Feature:
    return _define_feature(
        lambda: format_setting(name, value),
        lambda request: getattr(request.options, name) == value,
        name,
    )


def _define_link(role: str) -> Feature:
    return Feature(
        lambda: f"a non-identity link for {'the' if role == 'outcome' else 'a'} {role}",
        lambda request: request.links.get(role, ""),
    )


DASK = _define_feature(lambda: "A Dask data frame", lambda request: request.dask, "data")
COMPLETED = _define_feature(
    lambda: "A list of completed data sets", lambda request: request.completed, "data"
)
OUTCOME_LINK = _define_link("outcome")
MEDIATOR_LINK = _define_link("mediator")
MEDIATOR_SPLINE = _define_feature(
    lambda: f"{format_arg('splines')} on a mediator",
    lambda request: set(request.options.splines) & set(request.options.mediators),
    "splines",
)
ML = _define_setting("missing", "ml")
IMPUTE = _define_setting("missing", "impute")
NONGAUSSIAN = _define_setting("noise", "nongaussian")
LASSO = _define_setting("debias", "lasso")
CONTINUOUS = _define_setting("solver", "continuous")


REFUSED = (
    Refusal(
        DASK,
        (
            _define_argument("splines"),
            _define_argument("cluster"),
            _define_argument("strata"),
            ML,
            IMPUTE,
            NONGAUSSIAN,
            OUTCOME_LINK,
            MEDIATOR_LINK,
        ),
        lambda: (
            "It is reduced to the moments of its columns. Load the rows, or a sample, into memory."
        ),
    ),
    Refusal(
        CONTINUOUS,
        (_define_setting("noise", "any"), NONGAUSSIAN),
        lambda: (
            f"It assumes equal error variances. Omit {format_arg('noise')}, or use the default "
            "solver."
        ),
    ),
    Refusal(
        ML,
        (
            _define_argument("interactions"),
            MEDIATOR_SPLINE,
            _define_argument("forbidden"),
            NONGAUSSIAN,
            _define_setting("debias", "refit"),
            LASSO,
            OUTCOME_LINK,
            MEDIATOR_LINK,
        ),
        lambda: f"It is for the linear model; use {format_setting('missing', 'impute')}.",
    ),
    Refusal(COMPLETED, (ML, IMPUTE, NONGAUSSIAN), lambda: "Omit that option."),
    Refusal(IMPUTE, (NONGAUSSIAN,), lambda: "Imputed errors do not identify their distribution."),
    Refusal(
        LASSO,
        (OUTCOME_LINK, MEDIATOR_LINK),
        lambda: (
            f"Use {format_setting('debias', 'full')}. For a linear probability model of a binary "
            f"column, use {format_setting('link', 'identity')}."
        ),
    ),
    *(
        Refusal(
            feature, (MEDIATOR_LINK,), lambda: "It describes the errors of continuous mediators."
        )
        for feature in (CONTINUOUS, _define_setting("noise", "equal"), NONGAUSSIAN)
    ),
)


def check_combinations(request: FitRequest) -> None:
    """Raise `InputError` for the first pair of features that cannot be combined."""
    for refusal, first, other in _find_conflicts(request):
        cause = f"{first} cannot be combined with {other}."
        raise InputError(cause, refusal.remedy(), argument=refusal.feature.argument)


def is_allowed(request: FitRequest) -> bool:
    """Whether everything in a request can be combined."""
    return not any(_find_conflicts(request))


def list_refused_pairs() -> dict[str, list[str]]:
    """Map the description of each feature to those of the features that it excludes."""
    pairs: dict[str, list[str]] = {}
    for feature, others, _ in REFUSED:
        pairs.setdefault(feature.describe(), []).extend(other.describe() for other in others)
    return pairs


def _find_conflicts(request: FitRequest) -> Iterator[tuple[Refusal, str, str]]:
    for refusal in REFUSED:
        if first := refusal.feature.describe_use(request):
            uses = (other.describe_use(request) for other in refusal.others)
            yield from ((refusal, first, other) for other in uses if other)
