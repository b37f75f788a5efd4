"""CPU time of each type of model: fitting, printing, scaling with rows, and relative to one logit.

    python benchmarks/model_costs.py [CASE ...]

Times are CPU seconds on one thread, with 1,000 resamples. `scaling_ratio` is the factor by which the
time grows with ten times the rows. The cases run replace their rows in results/model_costs.csv.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from records import RESULTS_DIRECTORY, write_results
from threadpoolctl import threadpool_limits

import hcgpy

ROW_COUNT = 5000
# The numbers of moderators, mediators and binary mediators, and further arguments of `fit`.
CASES: dict[str, tuple[int, int, int, dict[str, Any]]] = {
    "binary mediators": (8, 5, 2, {}),
    "linear": (2, 3, 0, {}),
    "mediator spline": (2, 3, 0, {"splines": {"M2": 3}}),
    "interactions": (2, 3, 0, {"interactions": ["treatment:mediator", "moderator:mediator"]}),
    "binary outcome": (2, 3, 0, {"outcome": "event"}),
    "binary throughout": (2, 3, 2, {"outcome": "event"}),
    "count": (2, 3, 0, {"outcome": "count", "families": {"count": "count"}}),
    "ordinal outcome": (2, 3, 0, {"outcome": "ordinal"}),
    "survival outcome": (2, 3, 0, {"outcome": "time", "event": "event"}),
    "imputation": (2, 3, 0, {"outcome": "incomplete", "missing": "impute"}),
}


def simulate_dataset(
    n: int, moderator_count: int, mediator_count: int, binary_count: int
) -> pd.DataFrame:
    """Simulate a chain of mediators, the first `binary_count` binary, and an outcome per family."""
    rng = np.random.default_rng(1)
    x, a = rng.standard_normal((moderator_count, n)), rng.integers(2, size=n)
    columns, mediator, predictor = (
        {f"X{k}": values for k, values in enumerate(x)} | {"A": a},
        0,
        0.3 * a,
    )
    for k in range(mediator_count):
        mediator = 0.5 * a + 0.3 * x[0] + 0.3 * a * x[1] + 0.4 * mediator
        mediator = (
            1.0 * (mediator > rng.logistic(size=n))
            if k < binary_count
            else mediator + rng.normal(size=n)
        )
        columns[f"M{k}"], predictor = mediator, predictor + 0.3 * mediator
    y = predictor + rng.standard_normal(n)
    return pd.DataFrame(columns).assign(
        Y=y,
        event=predictor > rng.logistic(size=n),
        count=rng.poisson(np.exp(predictor / 2)),
        ordinal=pd.cut(predictor + rng.logistic(size=n), [-np.inf, 0, 1.5, np.inf]),
        time=rng.exponential(np.exp(-predictor)),
        incomplete=np.where(rng.random(n) < 0.2, np.nan, y),
    )


def time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    """Return the result of `function` and its CPU seconds."""
    start = time.process_time()
    return function(), time.process_time() - start


def measure_case(case: str) -> dict[str, Any]:
    """Time a fit and its first `repr`, at `ROW_COUNT` rows and at ten times as many."""
    moderator_count, mediator_count, binary_count, options = CASES[case]
    roles = {
        "treatment": "A",
        "outcome": "Y",
        "mediators": [f"M{k}" for k in range(mediator_count)],
        "moderators": [f"X{k}" for k in range(moderator_count)],
    }

    def time_fit_and_print(n: int, n_boot: int = 1000) -> tuple[float, float]:
        data = simulate_dataset(n, moderator_count, mediator_count, binary_count)
        fit, fit_seconds = time_call(
            lambda: hcgpy.fit(
                data, **roles | options, n_boot=n_boot, seed=1, n_jobs=1, progress=False
            )
        )
        return fit_seconds, time_call(lambda: repr(fit))[1]

    time_fit_and_print(500, 39)
    (fit_seconds, print_seconds), large_seconds = (
        time_fit_and_print(ROW_COUNT),
        time_fit_and_print(10 * ROW_COUNT),
    )
    return {
        "case": case,
        "fit_seconds": fit_seconds,
        "print_seconds": print_seconds,
        "scaling_ratio": sum(large_seconds) / (fit_seconds + print_seconds),
    }


def time_logit_fit() -> float:
    """Time statsmodels' logit of the first case's second mediator on all its predecessors."""
    data = simulate_dataset(ROW_COUNT, *CASES["binary mediators"][:3])
    x = data.filter(regex="^X")
    columns = sm.add_constant(np.column_stack([x, data[["A", "M0"]], x.mul(data["A"], axis=0)]))
    outcome = data["M1"].to_numpy()
    return time_call(lambda: [sm.Logit(outcome, columns).fit(disp=0) for _ in range(200)])[1] / 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    with threadpool_limits(1):
        for case in parser.parse_args().cases:
            row = measure_case(case)
            row["logit_fits_per_resample"] = (
                (row["fit_seconds"] + row["print_seconds"]) / 1000 / time_logit_fit()
            )
            print(row, flush=True)
            write_results(pd.DataFrame([row]), RESULTS_DIRECTORY / "model_costs.csv", ["case"])


if __name__ == "__main__":
    main()
