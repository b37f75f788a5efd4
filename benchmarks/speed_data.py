"""The data sets of the speed benchmark. Each is written to a file once, for processes to read."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
from speed_programs import find_rscript, get_scratch_directory

import hcgpy


@dataclass(frozen=True)
class Dataset:
    """A function that builds a data frame, and the role arguments of `fit` for it."""

    make_frame: Callable[[], pd.DataFrame]
    roles: dict[str, Any]


def make_graph_dataset(graph: hcgpy.Graph, n: int) -> Dataset:
    """Return a data set of `n` rows simulated from `graph`."""
    return Dataset(lambda: graph.simulate(n, seed=1), graph.roles)


def load_nhefs() -> pd.DataFrame:
    """Load the complete rows of NHEFS, with education as text, so every reader infers a factor."""
    data = hcgpy.datasets.nhefs().dropna()
    return data.assign(education="level " + data["education"].astype(str))


def load_framing() -> pd.DataFrame:
    """Load the framing experiment from R's `mediation`, whose license keeps it out of this repository."""
    code = "write.csv(mediation::framing, row.names = FALSE)"
    with subprocess.Popen(
        [find_rscript("mediation"), "-e", code], stdout=subprocess.PIPE
    ) as process:
        return pd.read_csv(process.stdout)


def add_option_columns(source: Dataset) -> Dataset:
    """Add the columns that the options of `fit` need."""

    def make_frame() -> pd.DataFrame:
        data, rng = source.make_frame(), np.random.default_rng(2)
        n, roles = len(data), source.roles

        def add_noise(name: str) -> pd.Series:
            # Discretizing a column without noise would let its parents separate the classes.
            return data[name] + data[name].std() * rng.standard_normal(n)

        return data.assign(
            event=pd.qcut(add_noise(roles["outcome"]), 2, labels=False),
            binary=pd.qcut(add_noise(roles["mediators"][0]), 2, labels=False),
            arm=pd.qcut(add_noise(roles["treatment"]), 3, labels=["a", "b", "c"]),
            incomplete=data[roles["mediators"][0]].mask(rng.random(n) < 0.1),
            weight=rng.uniform(0.5, 2, n),
            site=rng.integers(50, size=n),
            ordinal=pd.qcut(add_noise(roles["outcome"]), 3, labels=False),
            visits=rng.poisson(1 + 3 * add_noise(roles["outcome"]).rank(pct=True)),
            time=rng.exponential(1 / (0.3 + add_noise(roles["outcome"]).rank(pct=True))),
            died=1 * (rng.random(n) < 0.7),
        )

    return Dataset(make_frame, source.roles)


def make_screening_dataset(n: int, count: int) -> Dataset:
    """Return a trial with `count` candidate mediators, of which ten are active."""
    names = [f"g{k}" for k in range(count)]

    def make_frame() -> pd.DataFrame:
        rng = np.random.default_rng(3)
        arm, values = rng.integers(2, size=n), rng.standard_normal((n, count))
        values[:, :30] += 0.8 * arm[:, None]
        outcome = 0.5 * values[:, :10].sum(axis=1) + rng.standard_normal(n)
        return pd.DataFrame(values, columns=names).assign(A=arm, Y=outcome)

    return Dataset(make_frame, {"treatment": "A", "outcome": "Y", "mediators": names})


S3 = hcgpy.scenario("S3")
NHEFS_ROLES = {
    "treatment": "qsmk",
    "outcome": "sbp",
    "mediators": ["wt82_71", "dbp"],
    "moderators": ["age", "sex"],
    "covariates": ["race", "education", "smokeintensity", "smokeyrs", "wt71"],
}
FRAMING_ROLES = {
    "treatment": "treat",
    "outcome": "cong_mesg",
    "mediators": ["emo"],
    "covariates": ["age", "educ", "gender", "income"],
}
DATASETS = {
    "S3": make_graph_dataset(S3, 500),
    "S3-100k": make_graph_dataset(S3, 100_000),
    "S3-million": make_graph_dataset(S3, 1_000_000),
    **{name: make_graph_dataset(hcgpy.scenario(name), 1000) for name in ("S4", "S5", "S6")},
    # A mediator has two others as parents, on average.
    "200-mediators": make_graph_dataset(hcgpy.random_graph(200, 2, 0.1, 0.02, seed=1), 2000),
    "framing": Dataset(load_framing, FRAMING_ROLES),
    "small": add_option_columns(Dataset(load_nhefs, NHEFS_ROLES)),
    "large": add_option_columns(
        make_graph_dataset(hcgpy.random_graph(12, 3, 0.3, 0.2, seed=1), 10_000)
    ),
    "small-screen": make_screening_dataset(300, 500),
    "large-screen": make_screening_dataset(1000, 5000),
}
WRITERS = {
    ".csv": partial(pd.DataFrame.to_csv, index=False),
    ".parquet": partial(pd.DataFrame.to_parquet, index=False),
    ".xlsx": partial(pd.DataFrame.to_excel, index=False),
    ".sav": pyreadstat.write_sav,
}


@cache
def write_data_file(name: str, suffix: str) -> Path:
    """Write the data set `name` once, with one of the `WRITERS`, and return its path."""
    path = get_scratch_directory() / f"{name}{suffix}"
    WRITERS[suffix](DATASETS[name].make_frame(), str(path))
    return path
