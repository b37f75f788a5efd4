"""The fit among a screen's discoveries."""

from dataclasses import replace
from typing import Any

import numpy as np

from hcgpy import api, limits
from hcgpy.errors import InputError
from hcgpy.fitted import Fit
from hcgpy.inference.selection import MIN_DRAWS_PER_PATH, ScreenSelection, resample_statistics
from hcgpy.inference.study import run_study
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import sum_by_group
from hcgpy.screening.arguments import merge_fit_arguments
from hcgpy.screening.findings import Findings


def fit_discoveries(findings: Findings, arguments: dict[str, Any]) -> Fit:
    """Fit with `arguments` of `fit`, and attach what post-selection inference needs."""
    table, data, scores = findings.table, findings.data, findings.row_scores
    discoveries = set(table["mediator"][table["selected"]])
    if not discoveries:
        raise InputError(
            f"No mediator was discovered at a false discovery rate of {findings.fdr:g}, so there is "
            "no graph to fit.",
            "Report that. A fit of the top-ranked mediators would ignore their selection.",
        )
    limits.check_size(
        len(findings.mediators),
        min(limits.MAX_MEDIATORS, len(data) // 2),
        "discoveries",
        f"Screen with a lower {format_arg('fdr')}.",
    )
    is_complete = data[findings.mediators].notna().all(axis=1).to_numpy()
    screen_arguments = findings.arguments | {
        "data": data,
        "mediators": findings.mediators,
        "covariates": [*findings.arguments["covariates"], *findings.factors],
        "missing": "drop" if is_complete.all() else "impute",
    }
    design, n_jobs, progress = api.prepare_fit(merge_fit_arguments(screen_arguments, arguments))
    options, sample = design.options, design.sample
    if 0 < options.n_boot < MIN_DRAWS_PER_PATH * scores.shape[1]:
        raise InputError(
            f"{format_arg('n_boot')} is {options.n_boot}, but adjusting for the selection of these "
            f"discoveries requires at least {MIN_DRAWS_PER_PATH * scores.shape[1]:,} resamples.",
            argument="n_boot",
        )
    unit_scores = np.empty((sample.n_units, 0))
    if scores.size:
        used = is_complete if options.missing == "drop" else slice(None)
        unit_scores = sum_by_group(scores[used], sample.units, sample.n_units)
    study = run_study(design, n_jobs, progress)
    selection = ScreenSelection(
        n_screened=int(table["q_value"].count()),
        n_given=findings.n_given,
        fdr=findings.fdr,
        factors=findings.factors,
        companions=[name for name in findings.mediators if name not in discoveries],
        statistics=findings.statistics,
        margins=findings.margins,
        deviations=resample_statistics(study.bootstrap, unit_scores),
    )
    return Fit(replace(study, selection=selection))
