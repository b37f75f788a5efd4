"""Repeated split-half validation of CATE predictions on randomized trials from R packages."""

import io
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import hcgpy

TRIALS = {
    "JOBS II": (
        # Half of the trial has too few widowed participants for a separate level.
        "d <- transform(mediation::jobs, marital = replace(marital, marital == 'widowed', 'divrcd'))",
        "treat",
        "depress2",
        ["job_seek"],
        ["econ_hard", "depress1", "sex", "age", "occp", "marital", "nonwhite", "educ", "income"],
    ),
    "STAR": (
        "data(STAR, package = 'AER'); d <- transform(STAR, small = 1 * (stark == 'small'), "
        "birth = as.vector(unclass(birth)), white = 1 * (ethnicity == 'cauc'))",
        "small",
        "math1",
        ["readk", "mathk"],
        ["gender", "white", "birth", "lunchk", "schoolk", "experiencek"],
    ),
}


def read_trial(code: str, columns: list[str]) -> pd.DataFrame:
    """Run the R `code` and return the complete rows of `columns` of its data frame `d`."""
    names = ", ".join(f"'{name}'" for name in columns)
    script = f"{code}; write.csv(na.omit(d[c({names})]), row.names = FALSE)"
    output = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(output.stdout))


def evaluate_half_splits(seeds: Sequence[int]) -> Iterator[dict[str, Any]]:
    """Yield, by trial and quintile, the mean predicted and held-out effects and their agreement."""
    for name, (code, treatment, outcome, mediators, moderators) in TRIALS.items():
        data, records = read_trial(code, [treatment, outcome, *mediators, *moderators]), []
        for seed in seeds:
            shuffled = data.sample(frac=1, random_state=seed)
            train, test = shuffled.iloc[::2], shuffled.iloc[1::2]
            roles = treatment, outcome, mediators, moderators
            fit = hcgpy.fit(train, *roles, n_boot=0, seed=seed, n_jobs=1, progress=False)
            predicted = fit.predict(test).HTE
            quintile = pd.qcut(predicted.rank(method="first"), 5, labels=range(1, 6))
            for quintile_number, rows in test.groupby(quintile, observed=True):
                arms = rows.groupby(treatment)[outcome]
                held_out, margin = arms.mean().diff()[1], 1.96 * np.hypot(*arms.sem())
                mean = predicted[rows.index].mean()
                records.append(
                    (quintile_number, mean, held_out, margin, abs(mean - held_out) <= margin)
                )
        table = pd.DataFrame(
            records, columns=["quintile", "predicted", "held_out", "margin", "agreement"]
        )
        for quintile_number, means in table.groupby("quintile").mean().iterrows():
            yield {
                "case": f"{name}, quintile {quintile_number}",
                "n": len(data),
                "splits": len(seeds),
                **means,
            }
