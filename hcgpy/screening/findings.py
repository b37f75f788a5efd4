"""The results of a screen, and the data that the fit of its discoveries needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hcgpy.inference.multiplicity import compute_two_path_q_values, compute_two_path_threshold
from hcgpy.inference.selection import CLEAR_MARGIN
from hcgpy.model.terms import make_unique_name
from hcgpy.numerics.arrays import Array, sum_by_group
from hcgpy.screening.arguments import ColumnSettings
from hcgpy.screening.design import ScreenDesign
from hcgpy.screening.mediators import MediatorSet
from hcgpy.screening.notes import generate_notes
from hcgpy.screening.paths import FirstPathRegression, PathResults

# The level at which another predictor of the outcome counts as correlated with some discovery.
_CORRELATION_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Findings:
    """The results of one screen. Old pickles name this class, and saved screens its fields."""

    table: pd.DataFrame  # one row a mediator, by ascending p-value
    fdr: float
    threshold: float  # the p-value that both paths of a discovery had to reach
    notes: list[str]
    arguments: dict[str, Any]  # those that the fit takes from the screen
    data: pd.DataFrame  # the rows used: the columns in `arguments`, `mediators` and `factors`
    n_given: int  # the number of input rows
    mediators: list[str]  # the discoveries, and the predictors that would confound them
    factors: list[str]
    # Of each borderline path, which passed by less than `CLEAR_MARGIN` standard errors:
    statistics: Array  # (paths,): z-scores
    margins: Array  # (paths,): their excess over the threshold
    row_scores: Array  # (n, paths)


def collect_findings(
    data: pd.DataFrame,
    arguments: dict[str, Any],
    settings: ColumnSettings,
    design: ScreenDesign,
    mediators: MediatorSet,
    paths: PathResults,
    fdr: float,
) -> Findings:
    """Select the discoveries at the level `fdr`. `data` has just the columns in `arguments`."""
    first, second = paths.first.p_value, paths.second.p_value
    table = _tabulate_paths(design, mediators, paths, fdr)
    selected = np.flatnonzero(table["selected"])
    threshold = compute_two_path_threshold(first, second, fdr)

    first_regression = FirstPathRegression(design)
    fitted = np.union1d(selected, _find_confounders(first_regression, mediators, selected, paths))
    names = mediators.names[fitted].tolist()
    columns = [*data.columns, *names]
    factors = [make_unique_name(f"factor_{k + 1}", columns) for k in range(design.n_factors)]
    values = np.hstack([mediators.read_values(fitted), design.baseline[:, : design.n_factors]])
    used = data.iloc[design.row_indices]
    used = pd.concat([used, pd.DataFrame(values, used.index, names + factors)], axis=1)
    used.attrs = data.attrs

    block = mediators.read_block(selected)
    first_scores, second_scores = (
        test.compute_row_scores(test.projection.residualize_block(block))
        for test in (first_regression.test, paths.regression.test)
    )
    for k, index in enumerate(selected.tolist()):
        second_scores[k] = paths.predictor_scores.get(index, second_scores[k])
    margins = ndtri(threshold / 2) - ndtri(np.append(first[selected], second[selected]) / 2)
    is_borderline = margins < CLEAR_MARGIN
    row_scores = np.vstack([first_scores, second_scores])[is_borderline].T
    return Findings(
        table=table.sort_values("p_value", kind="stable", ignore_index=True),
        fdr=fdr,
        threshold=threshold,
        notes=list(generate_notes(design, paths)),
        arguments=arguments | settings.get_arguments(columns),
        data=used,
        n_given=len(data),
        mediators=names,
        factors=factors,
        statistics=_compute_z_scores(row_scores, design),
        margins=margins[is_borderline],
        row_scores=row_scores,
    )


def _tabulate_paths(
    design: ScreenDesign, mediators: MediatorSet, paths: PathResults, fdr: float
) -> pd.DataFrame:
    first, second = paths.first.p_value, paths.second.p_value
    q_value, proxy = compute_two_path_q_values(first, second), np.full(len(mediators), None)
    proxy[list(paths.proxies)] = mediators.names[list(paths.proxies.values())]
    sd = np.where(np.isnan(q_value), np.nan, paths.sd)
    return pd.DataFrame(
        {
            "mediator": mediators.names,
            "first_path": paths.first.slope * sd,
            "first_p_value": first,
            "second_path": paths.second.slope * design.outcome_sd / sd,
            "second_p_value": second,
            "p_value": np.maximum(first, second),
            "q_value": q_value,
            "selected": q_value <= fdr,
            "rival": proxy,
        }
    )


def _find_confounders(
    regression: FirstPathRegression, mediators: MediatorSet, selected: Array, paths: PathResults
) -> Array:
    """Return the outcome's other predictors whose omission would bias a discovery's second path."""
    if not len(selected):
        return selected
    others = np.setdiff1d(np.fromiter(paths.predictor_scores, int), selected)
    residuals, other_residuals = (
        regression.projection.residualize_block(mediators.read_block(indices))
        for indices in (selected, others)
    )
    variances = other_residuals**2 @ (residuals**2).T + np.finfo(float).tiny
    z = (other_residuals @ residuals.T) / np.sqrt(variances)
    return others[np.abs(z).max(axis=1) > -ndtri(_CORRELATION_LEVEL / len(selected) / 2)]


def _compute_z_scores(scores: Array, design: ScreenDesign) -> Array:
    """Return the sums of row scores (n, paths), divided by their standard errors."""
    if design.clusters is not None and scores.size:
        scores = sum_by_group(scores, design.clusters, design.n_units)
    return scores.mean(axis=0) * np.sqrt(len(scores)) / scores.std(axis=0)
