"""Time the call that a JSON argument describes, and print the times as JSON.

Each function in `PREPARERS` does the untimed setup, and returns the task to time. Any other task is a
method of the fit, or with the prefix ``Graph.`` of its graph. Imports are local, so that the peak
memory is the task's own.
"""

import io
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

type Task = Callable[[], object]


@dataclass(frozen=True)
class Job:
    """A `Call`, with its data read."""

    task: str
    file: str
    data: Any
    options: dict[str, Any]
    arguments: dict[str, Any]

    def fit_data(self) -> Any:
        """Fit the data with hcgpy."""
        import hcgpy

        return hcgpy.fit(self.data, **self.options, progress=False)


def prepare_analysis(job: Job) -> Task:
    """The fit, its resamples and the table of effects."""
    import hcgpy  # noqa: F401

    return lambda: job.fit_data().effects(**job.arguments)


def prepare_polars_frame(job: Job) -> Task:
    """An analysis of a polars data frame."""
    import polars

    return prepare_analysis(replace(job, data=polars.read_parquet(job.file)))


def prepare_dask_frame(job: Job) -> Task:
    """An analysis of a Dask data frame."""
    import dask.dataframe

    return prepare_analysis(replace(job, data=dask.dataframe.from_pandas(job.data, npartitions=4)))


def prepare_dask_cluster(job: Job) -> Task:
    """An analysis whose resamples run on two worker processes."""
    import distributed
    import joblib

    client = distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None)

    def run_task() -> object:
        with joblib.parallel_config("dask", client=client):
            return prepare_analysis(job)()

    # Each worker loads the compiled code on its first block, which may outlast `single_run_seconds`.
    run_task()
    return run_task


def prepare_screen(job: Job) -> Task:
    """A screen, and the fit to its discoveries."""
    import hcgpy

    options = dict(job.options)
    resampling = {name: options.pop(name) for name in ("n_boot", "seed")}
    return lambda: hcgpy.screen(job.data, **options, progress=False).fit(**resampling).effects()


def prepare_load(job: Job) -> Task:
    """Read a saved fit."""
    import hcgpy

    job.fit_data().save(**job.arguments)
    return partial(hcgpy.load, **job.arguments)


def prepare_compare_graphs(job: Job) -> Task:
    """Score the fit's graph against itself."""
    import hcgpy

    graph = job.fit_data().graph()
    return partial(hcgpy.compare_graphs, graph, graph)


def prepare_random_graph(job: Job) -> Task:
    """Draw a graph."""
    import hcgpy

    return partial(hcgpy.random_graph, **job.arguments)


def prepare_plot(job: Job) -> Task:
    """Draw a figure and render it as PNG."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    draw = prepare_method(job)

    def run_task() -> None:
        draw()
        plt.savefig(io.BytesIO(), format="png", dpi=100)
        plt.close("all")

    return run_task


def prepare_method(job: Job) -> Task:
    """A method call on a fit or on its graph. ``at="data"`` stands for every row."""
    owner, _, name = job.task.rpartition(".")
    rows = {"at": job.data} if job.arguments.get("at") == "data" else {}
    fit = job.fit_data()
    return partial(getattr(fit.graph() if owner else fit, name), **job.arguments | rows)


def prepare_process_macro(job: Job) -> Task:
    """PyProcessMacro's model 10, with percentile intervals at the same profiles."""
    from pyprocessmacro import Process

    roles, (w, z) = job.options, job.options["moderators"]
    names = {
        "x": roles["treatment"],
        "y": roles["outcome"],
        "m": roles["mediators"],
        "w": w,
        "z": z,
    }
    settings = {"boot": roles["n_boot"], "modval": job.arguments["at"], "percent": True}

    def run_task() -> object:
        model = Process(job.data, model=10, **names, **settings, suppr_init=True)
        return model.direct_model.coeff_summary(), model.indirect_model.coeff_summary()

    return run_task


def prepare_dagma(job: Job) -> Task:
    """One graph by DAGMA, on one thread: more only slow its small matrices."""
    import dagma.linear  # noqa: F401
    from peers import PEERS, TIMED_PENALTY, build_node_matrix
    from threadpoolctl import threadpool_limits

    import hcgpy

    threadpool_limits(1)
    graph = hcgpy.scenario(job.arguments["scenario"])
    return partial(
        PEERS["DAGMA"].learn_weights, graph, build_node_matrix(graph, job.data), TIMED_PENALTY
    )


PREPARERS = {
    "analysis": prepare_analysis,
    "polars_frame": prepare_polars_frame,
    "dask_frame": prepare_dask_frame,
    "dask_cluster": prepare_dask_cluster,
    "screen": prepare_screen,
    "load": prepare_load,
    "compare_graphs": prepare_compare_graphs,
    "random_graph": prepare_random_graph,
    "process_macro": prepare_process_macro,
    "dagma": prepare_dagma,
}


def time_task(
    prepare: Callable[[], Task],
    budget_seconds: float,
    repeats: int,
    single_run_seconds: float,
    **_: Any,
) -> list[float]:
    """Return the wall time of each run after the first, repeating as `TimingPolicy` specifies."""

    def time_once() -> float:
        task, start = prepare(), time.perf_counter()
        task()
        return time.perf_counter() - start

    if (first := time_once()) >= single_run_seconds:
        return [first]
    seconds = [time_once()]
    while len(seconds) < repeats and sum(seconds) < budget_seconds:
        seconds.append(time_once())
    return seconds


def main() -> None:
    request = json.loads(sys.argv[1])
    data = pd.read_parquet(request["file"])
    job = Job(request["task"], request["file"], data, request["fit"], request["arguments"])
    if job.task in PREPARERS:
        task = PREPARERS[job.task](job)
        seconds = time_task(lambda: task, **request["policy"])
    else:  # A fit caches some results, so each run queries a new fit.
        prepare = prepare_plot if job.task.startswith("plot_") else prepare_method
        seconds = time_task(partial(prepare, job), **request["policy"])
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
