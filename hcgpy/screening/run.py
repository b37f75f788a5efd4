"""The function `screen`."""

import numbers
from collections.abc import Mapping
from typing import Any

import pandas as pd

from hcgpy import api, limits
from hcgpy.arguments.validation import check_boolean, check_in_model, check_jobs
from hcgpy.errors import InputError, check_integer
from hcgpy.graph.table import convert_from_polars
from hcgpy.messages import format_arg, format_type, format_value
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.screening.arguments import ColumnSettings, build_options
from hcgpy.screening.design import build_screen_design
from hcgpy.screening.factors import add_hidden_factors
from hcgpy.screening.findings import collect_findings
from hcgpy.screening.mediators import MediatorSet, open_mediators
from hcgpy.screening.paths import test_paths
from hcgpy.screening.result import Screen


def screen(
    data: Any,
    treatment: str,
    outcome: str,
    mediators: Any,
    moderators: api.Names = (),
    covariates: api.Names = (),
    fdr: float = 0.05,
    *,
    hidden_factors: int | None = None,
    control: Any = None,
    event: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    families: Mapping[str, str] | None = None,
    na: Mapping[str, Any] | None = None,
    literal: api.Names = (),
    n_jobs: int | None = None,
    progress: bool = True,
) -> Screen:
    """Find which of very many mediators carry the treatment's effect, at a given false discovery rate.

    A mediator is discovered if the treatment affects it (the first path), and if it affects the
    outcome given the treatment and the other mediators (the second path). It is deterministic.

    Parameters
    ----------
    data
        A pandas or polars data frame. Rows that lack anything but a mediator are dropped.
    treatment, outcome
        Column names. The outcome is continuous, binary, or with `event` a survival time.
    mediators
        Names of numeric columns. Or a table with the rows of `data` in the same order, and a column
        for each mediator: a data frame or array, of pandas, polars, NumPy or Dask, or the path of a
        Parquet file, or a list of such paths. An array's columns are named M1, M2 and so on.
    moderators
        Columns, measured before the treatment, that may change either path. A mediator that acts
        for only some of their values is found too.
    covariates
        Columns, measured before the treatment, that are only adjusted for.
    fdr
        The false discovery rate to control.
    hidden_factors
        The number of latent factors, such as batch effects, to estimate from the mediators and
        adjust for. By default it is estimated if there are 100 or more mediators.
    control, event, weights, cluster, strata
        As in :func:`fit`. Only the fit uses the strata, so the tests do not gain from them.
    families, na, literal, n_jobs, progress
        As in :func:`fit`.

    Examples
    --------
    >>> import hcgpy, numpy as np, pandas as pd
    >>> rng = np.random.default_rng(1)
    >>> treated, genes = rng.integers(2, size=300), rng.normal(size=(300, 2000))
    >>> genes[:, 6] += treated
    >>> data = pd.DataFrame({"A": treated, "Y": 0.5 * genes[:, 6] + rng.normal(size=300)})
    >>> hcgpy.screen(data, "A", "Y", genes).table().query("selected").mediator.tolist()
    ['M7']
    """
    roles = {
        "treatment": treatment,
        "outcome": outcome,
        "moderators": moderators,
        "covariates": covariates,
        "event": event,
        "weights": weights,
        "cluster": cluster,
        "strata": strata,
    }
    settings = ColumnSettings.from_arguments({"families": families, "na": na, "literal": literal})
    options, fdr = build_options(roles, settings), _check_fdr(fdr)
    n_jobs, progress = check_jobs(n_jobs), check_boolean("progress", progress)
    if hidden_factors is not None:
        hidden_factors = check_integer(
            "hidden_factors", hidden_factors, 0, limits.MAX_HIDDEN_FACTORS
        )
    data = convert_from_polars(data)
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"{format_arg('data')} must be a pandas or polars data frame, not {format_type(data)}.",
            f"Only {format_arg('mediators')} may stay on disk or on a cluster.",
            argument="data",
        )
    columns = options.list_columns()
    arguments = {name: getattr(options, name) for name in roles} | {"control": control}
    with limit_blas_threads():
        design = build_screen_design(data, options, control)
        store, indices = open_mediators(mediators, data, columns)
        candidates = MediatorSet(store, indices, design.row_indices, settings.na)
        for argument, names in vars(settings).items():
            if names:
                check_in_model(argument, names, {*columns, *candidates.names})
        candidates.check_missing_codes(settings.literal)
        design = add_hidden_factors(design, candidates, hidden_factors)
        paths = test_paths(design, candidates, n_jobs, progress)
        if paths.is_untested.all():
            raise InputError(
                "No mediator can be tested: each is constant, has too many missing values, or is "
                "collinear with the other columns.",
                argument="mediators",
            )
        return Screen(
            collect_findings(data[columns], arguments, settings, design, candidates, paths, fdr)
        )


def _check_fdr(fdr: Any) -> float:
    if not (isinstance(fdr, numbers.Real) and 0 < float(fdr) < 1):
        raise InputError(
            f"{format_arg('fdr')} must lie between 0 and 1, as 0.05 does, not {format_value(fdr)}.",
            argument="fdr",
        )
    return float(fdr)
