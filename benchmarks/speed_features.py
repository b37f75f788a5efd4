"""Timing jobs for the features that have no speed target.

Small is NHEFS: about 1,500 rows and 2 mediators. Large is 10,000 rows and 12 mediators. R and the
command line only forward the options of `fit`, so most of those are timed from Python alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from speed_data import DATASETS
from speed_jobs import Call, Command

SIZES = ("small", "large")
INTERFACES = ("Python", "R", "command")
# R adds a fixed cost to a call, which small data show, unless much data is converted.
LARGE_TRANSFER_CASES = ("fit", "effects-each-row", "draws", "load", "simulate", "random-graph")
# These are timed at both sizes from R too, and the options among them from the command line.
ALL_INTERFACE_CASES = (
    *("form-linear", "missing-impute", "strata", "survival-outcome"),
    *("count-outcome", "ordinal-outcome", "nominal-outcome"),
    *("form", "means", "decompose", "evalues", "effects-by", "effects-adjusted"),
    *("sensitivity-treatment", "predict", "calibration", "subgroups", "policy", "report"),
)
# On the large data these get fewer resamples, or they would take most of the benchmark's time.
SLOW_CASES = (
    "noise-nongaussian",
    "solver-continuous",
    "mediator-spline",
    "binary-mediator",
    "ordinal-outcome",
    "nominal-outcome",
)


def get_fit_options(roles: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the options of `fit`, by case name."""
    first, *others = roles["mediators"]
    return {
        "no-resamples": {"n_boot": 0},
        "form-linear": {"form": "linear"},
        "order": {"order": roles["mediators"]},
        "constraints": {"required": [(first, others[0])], "forbidden": [(first, roles["outcome"])]},
        "noise-equal": {"noise": "equal"},
        "noise-nongaussian": {"noise": "nongaussian"},
        "solver-continuous": {"solver": "continuous"},
        "debias-refit": {"debias": "refit"},
        "debias-lasso": {"debias": "lasso"},
        "moderator-spline": {"splines": {roles["moderators"][0]: 3}},
        "mediator-spline": {"splines": {first: 3}},
        "treatment-mediator": {"interactions": "treatment:mediator"},
        "moderator-mediator": {"interactions": "moderator:mediator"},
        "binary-outcome": {"outcome": "event"},
        "binary-mediator": {"mediators": ["binary", *others]},
        "three-arms": {"treatment": "arm"},
        "weights": {"weights": "weight"},
        "cluster": {"cluster": "site"},
        "missing-ml": {"mediators": ["incomplete", *others], "missing": "ml"},
        "missing-impute": {"mediators": ["incomplete", *others], "missing": "impute"},
        "strata": {"strata": "site"},
        "count-outcome": {"outcome": "visits", "families": {"visits": "count"}},
        "ordinal-outcome": {"outcome": "ordinal", "families": {"ordinal": "ordinal"}},
        "nominal-outcome": {"outcome": "ordinal", "families": {"ordinal": "nominal"}},
        "survival-outcome": {"outcome": "time", "event": "died"},
    }


def get_queries(size: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the task and arguments of each query that both languages offer, by case name."""
    moderator, large = DATASETS[size].roles["moderators"][0], size == "large"
    low, high = ({moderator: value} for value in ((-0.5, 0.5) if large else (30, 60)))
    default_queries = (
        "summary",
        "draws",
        "heterogeneity",
        "paths",
        "sensitivity",
        "edges",
        "diagnostics",
        "form",
        "means",
        "decompose",
        "evalues",
        "predict",
        "calibration",
        "subgroups",
    )
    plots = ("graph", "effects", "mediators", "matrix", "sensitivity", "calibration")
    return {
        "fit": ("analysis", {}),
        "effects": ("effects", {}),
        "effects-each-row": ("effects", {"at": "data"}),
        **{f"effects-{k}": ("effects", {"interval": k}) for k in ("normal", "bca", "simultaneous")},
        "effects-by": ("effects", {"by": moderator}),
        "effects-adjusted": ("effects", {"adjust": "fdr"}),
        "sensitivity-treatment": ("sensitivity", {"confounded": "treatment"}),
        "policy": ("policy", {"better": "higher"}),
        "report": ("report", {"path": "report.html"}),
        "contrast": ("contrast", {"at": high, "versus": low}),
        "regions": ("regions", {"moderator": moderator}),
        **{name: (name, {}) for name in (*default_queries, "graph")},
        **{f"plot-{name}": (f"plot_{name}", {}) for name in plots},
        **{name: (name, {"path": "fit.hcg"}) for name in ("save", "load")},
        "graph-effects": ("Graph.effects", {"at": high}),
        "graph-do": ("Graph.do", {"x": high}),
        "simulate": ("Graph.simulate", {"n": 100_000 if large else 1000, "seed": 1}),
        "compare-graphs": ("compare_graphs", {}),
        "random-graph": ("random_graph", {"n_mediators": 200 if large else 6, "seed": 1}),
    }


def generate_features() -> Iterator[tuple[str, str, Call | Command]]:
    """Yield the case, size and job of each result row."""
    for size in SIZES:
        for case, options in get_fit_options(DATASETS[size].roles).items():
            resample_options = {"n_boot": 50} if size == "large" and case in SLOW_CASES else {}
            yield case, size, Call("analysis", size, options | resample_options)
            if case in ALL_INTERFACE_CASES:
                yield case, size, Call("analysis", size, options | resample_options, interface="R")
                yield case, size, Command(size, options=options | resample_options)
        yield "screen", size, Call("screen", f"{size}-screen")
        yield "screen", size, Call("screen", f"{size}-screen", interface="R")
        yield "screen", size, Command(f"{size}-screen", subcommand="screen")
        yield "polars", size, Call("polars_frame", size, required_package="polars")
        yield "dask-frame", size, Call("dask_frame", size, required_package="dask")
        yield "dask-cluster", size, Call("dask_cluster", size, required_package="distributed")
        for case, (task, arguments) in get_queries(size).items():
            job = Call(task, size, arguments=arguments)
            yield case, size, job
            if task.startswith("plot_"):
                yield case, size, replace(job, interface="R", required_package="ggplot2")
            elif size == "small" or case in LARGE_TRANSFER_CASES + ALL_INTERFACE_CASES:
                yield case, size, replace(job, interface="R")
        yield "fit", size, Command(size)
        yield "fit-parquet", size, Command(size, ".parquet")
        yield "fit-spss", size, Command(size, ".sav")
        yield "fit-excel", size, Command(size, ".xlsx")
        yield "report", size, Command(size, options={"report": "report.html"})
        yield "write-tables", size, Command(size, figures="none")
        yield "write-figures", size, Command(size, figures="png")
