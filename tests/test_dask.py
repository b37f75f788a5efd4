"""Fits on Dask data frames and clusters equal in-memory fits on one machine."""

import importlib
import os
import pickle
import tracemalloc
from collections import Counter

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy import InputError
from hcgpy.inference import study
from hcgpy.numerics.arrays import split_range
from hcgpy.numerics.parallel import run_blocks

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")

MODEL = {
    "treatment": "arm",
    "outcome": "y",
    "mediators": ["m1", "m2"],
    "moderators": ["x", "site"],
    "seed": 4,
}
TIMEOUT_SECONDS = 120
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def make_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    x, a = rng.normal(1e4, 2, n), rng.integers(0, 2, n)
    m1 = a * (1 + (x - 1e4) / 4) + rng.normal(size=n)
    m2 = m1 / 2 + rng.normal(size=n)
    columns = {
        "x": x,
        "m1": m1,
        "m2": m2,
        "y": a + m2 + rng.normal(size=n),
        "w": rng.uniform(1, 30, n),
    }
    site = rng.choice(["east", "north", "west"], n)
    return pd.DataFrame(columns).assign(arm=np.where(a, "drug", "usual"), site=site)


def make_sorted_incomplete_rows(n):
    """Return rows sorted so that most partitions lack a level, and the first have no complete row."""
    rows = make_rows(n).sort_values(["site", "arm"], ignore_index=True)
    rows.loc[: n // 9, "m1"] = rows.loc[::17, "site"] = np.nan
    rows.loc[::23, "w"] = 0
    return rows


def fit(data, **changes):
    return hcgpy.fit(data, **MODEL | {"n_boot": 40} | changes)


def assert_fits_equal(actual, expected):
    for query in (
        lambda f: f.effects({"x": [9999, 10_002]}, interval="bca"),
        lambda f: f.draws(),
        lambda f: f.heterogeneity(),
        lambda f: f.sensitivity(rho=0.2),
        lambda f: f.edges(),
    ):
        assert_frame_equal(query(actual), query(expected), rtol=1e-7, atol=1e-9)
    assert repr(actual) == repr(expected)


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (600, {"control": "usual"}),
        (4096, {"treatment": "site", "moderators": "x", "covariates": "arm"}),
        (6000, {"weights": "w", "interactions": "moderator:mediator"}),
        (30_000, {"debias": "refit", "center": False, "noise": "equal"}),
    ],
)
def test_dask_fit_equals_in_memory_fit(n, options, tmp_path):
    rows = make_sorted_incomplete_rows(n)
    parts = [rows[:0], *(rows[k : k + n // 10] for k in range(0, n, n // 10)), rows[:0]]
    actual, expected = (
        fit(dd.from_map(lambda k: parts[k], range(len(parts))), **options),
        fit(rows, **options),
    )
    assert actual.n_obs == expected.n_obs < n
    actual.save(tmp_path / "fit.hcg")
    assert_fits_equal(hcgpy.load(tmp_path / "fit.hcg"), expected)
    assert list(actual.diagnostics()) == list(expected.diagnostics())


@pytest.mark.parametrize("size", [100, 250, 600])
def test_dask_missing_codes_and_dropped_rows_match_in_memory(size):
    rows = make_sorted_incomplete_rows(600).set_axis(range(1000, 1600))
    rows.loc[[1400, 1599], "m2"] = [-99, 999]
    frame = dd.from_pandas(rows, chunksize=size)
    with pytest.raises(InputError, match="'m2' holds -99, 999, which look like codes"):
        fit(frame)
    actual, expected = (fit(data, na={"m2": [-99, 999]}, weights="w") for data in (frame, rows))
    assert_fits_equal(actual, expected)
    assert_frame_equal(actual.dropped(), expected.dropped())
    assert actual.dropped()["label"].iloc[-1] == 1599


def test_dask_dropped_rows_are_truncated(monkeypatch):
    monkeypatch.setattr("hcgpy.data.dropped.MAX_RECORDED_ROWS", 90)
    rows = make_sorted_incomplete_rows(600)
    with pytest.warns(hcgpy.HcgWarning, match="Only the first 90"):
        listed = fit(dd.from_pandas(rows, npartitions=9)).dropped()
    assert_frame_equal(listed, fit(rows).dropped()[:90])


@pytest.mark.parametrize("known", [True, False])
def test_dask_fit_accepts_known_and_unknown_categories(known):
    rows = make_sorted_incomplete_rows(900)
    order = pd.CategoricalDtype(["west", "unused", "east", "north"]) if known else "category"
    dtypes = {"site": order, "arm": "category"}
    frame = dd.from_pandas(rows, npartitions=7).astype(dtypes)
    assert frame["site"].cat.known == known
    assert_fits_equal(fit(frame), fit(rows.astype(dtypes)))


def test_dask_column_binary_within_partitions_stays_continuous():
    rows = make_rows(600).assign(m1=lambda d: (d["m1"] > 0) + np.arange(600) // 300 * 2)
    assert_fits_equal(fit(dd.from_pandas(rows, npartitions=2)), fit(rows))


def test_dask_fit_reads_csv_and_parquet(tmp_path):
    rows = make_sorted_incomplete_rows(5000)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    dd.from_pandas(rows, npartitions=5).to_parquet(tmp_path / "parquet")
    expected = fit(rows, weights="w")
    for frame in (
        dd.read_csv(tmp_path / "rows.csv", blocksize=100_000),
        dd.read_parquet(tmp_path / "parquet"),
        dd.read_parquet(tmp_path / "parquet", dtype_backend="pyarrow"),
    ):
        assert frame.npartitions > 1
        assert_fits_equal(fit(frame, weights="w"), expected)


def test_dask_fit_memory_is_bounded_by_a_few_partitions():
    size, count = 20_000, 60
    options = {"treatment": "a", "outcome": "y", "mediators": "m", "moderators": "x", "n_boot": 0}
    options["form"] = "linear"  # Learning the functional form adds a constant amount of memory.

    def make_partition(seed):
        return pd.DataFrame(
            np.random.default_rng(seed).normal(size=(size, 4)), columns=list("aymx")
        )

    with dask.config.set(scheduler="synchronous"):
        hcgpy.fit(dd.from_map(make_partition, range(2)), **options)
        tracemalloc.start()
        try:
            result = hcgpy.fit(dd.from_map(make_partition, range(count)), **options)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert result.n_obs == size * count
    assert peak < 20 * make_partition(0).memory_usage().sum()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"splines": {"x": 3}}, "Dask data frame cannot be combined with `splines`"),
        ({}, {"cluster": "w"}, "with `cluster`"),
        ({}, {"missing": "ml"}, 'with missing="ml"'),
        ({}, {"noise": "nongaussian"}, 'with noise="nongaussian"'),
        ({"y": lambda d: d["y"] > 0}, {}, "with the binary outcome 'y'"),
        ({"m1": lambda d: d["m1"] > 0}, {}, "with the binary mediator 'm1'"),
        ({}, {"outcome": "Y"}, "no column 'Y'"),
        ({"y": lambda d: d["y"].shift()}, {"missing": "raise"}, r"\('y' 1\)"),
        ({"y": np.nan}, {}, "No row is left"),
        ({"x": 1.0}, {}, "'x' is constant"),
        ({"x": [*range(599), np.inf]}, {}, "infinite"),
        ({"x": [*map(str, range(599)), "n/a"]}, {}, "numbers stored as text"),
        ({"site": [f"P{k}" for k in range(600)]}, {}, "identifier"),
        ({"site": [f"P{k % 70}" for k in range(600)]}, {}, "columns from a Dask data frame"),
        ({"m2": lambda d: d["m1"] + d["x"]}, {}, "exact linear combination"),
    ],
)
def test_dask_fit_rejects_invalid_input(change, options, message):
    with pytest.raises(InputError, match=message):
        fit(dd.from_pandas(make_rows(600).assign(**change), npartitions=3), **options)


def test_dask_fit_rejects_a_frame_that_changes_between_passes():
    sizes = iter(range(300, 400))
    frame = dd.from_map(lambda _: make_rows(next(sizes)), [0], meta=make_rows(5))
    with pytest.raises(InputError, match="different rows on a second pass"):
        fit(frame)


@pytest.mark.parametrize(("n", "max_bytes"), [(1000, 100_000), (200_000, 3_500_000)])
def test_task_holds_the_smaller_of_rows_and_moments(monkeypatch, n, max_bytes):
    sizes, run_blocks = [], study.run_blocks

    def record_task_size(task, *arguments, **options):
        sizes.append(len(pickle.dumps(task)))
        return run_blocks(task, *arguments, **options)

    monkeypatch.setattr(study, "run_blocks", record_task_size)
    fit(make_rows(n))
    assert 0 < sizes[0] < max_bytes


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # On a busy machine a slow worker must neither time out nor have all its tasks stolen.
    config = {
        "distributed.comm.timeouts.connect": TIMEOUT_SECONDS,
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.work-stealing": False,
    }
    with (
        dask.config.set(config),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            memory_limit=0,
            local_directory=str(tmp_path_factory.mktemp("workers")),
            **LOOPBACK,
        ) as running,
    ):
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster, timeout=TIMEOUT_SECONDS) as connected:
        connected.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
        yield connected


def record_tasks(client, directory, task_name, crash_at=None):
    """Record which process finishes each task of a name, and return a function that counts them.

    With `crash_at`, the first worker to start that many such tasks exits immediately.
    """

    class TaskRecorder(WorkerPlugin):
        name, started_count = "recorder", 0

        def transition(self, key, start, finish, **_):
            if task_name not in str(key):
                return
            self.started_count += finish == "executing"
            if finish == "executing" and self.started_count == crash_at:
                try:
                    (directory / "crashed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)
            if start == "executing" and finish == "memory":
                with (directory / f"{os.getpid()}.log").open("a") as log:
                    log.write(f"{key}\n")

    client.register_plugin(TaskRecorder())

    def count_tasks():
        client.unregister_worker_plugin("recorder")
        return Counter(
            {int(p.stem): len(p.read_text().splitlines()) for p in directory.glob("*.log")}
        )

    return count_tasks


@pytest.mark.parametrize("crash_at", [None, 2])
def test_cluster_resamples_equal_local_resamples(client, tmp_path, crash_at):
    rows = make_rows(5000)
    local = fit(rows, n_boot=6000)
    count_tasks = record_tasks(client, tmp_path, "run_batch", crash_at)
    with joblib.parallel_config(backend="dask"):
        distributed = fit(rows, n_boot=6000)
    assert_frame_equal(distributed.draws(), local.draws(), check_exact=True)
    done = count_tasks()
    assert done.total() >= 2 and len(done) >= 2 and os.getpid() not in done
    assert done.total() <= 8, "The 24 blocks must be sent in a few batches."
    assert (tmp_path / "crashed").exists() == bool(crash_at)


def test_cluster_without_workers_times_out(tmp_path):
    with (
        LocalCluster(n_workers=0, local_directory=str(tmp_path), **LOOPBACK) as empty,
        Client(empty, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client, wait_for_workers_timeout=0.2),
        pytest.raises(TimeoutError, match="no worker"),
    ):
        fit(make_rows(200))


def test_cluster_raises_when_a_task_cannot_be_deserialized(client):
    class Unloadable:
        def __reduce__(self):
            return importlib.import_module, ("a_package_that_the_cluster_lacks",)

    with (
        joblib.parallel_config(backend="dask"),
        pytest.raises((RuntimeError, ModuleNotFoundError), match=r"deserialization|cluster_lacks"),
    ):
        list(run_blocks(Unloadable(), split_range(4, 1), None, distribute=True))


def test_cluster_resamples_of_a_binary_outcome_equal_local_resamples(client, tmp_path):
    rows = make_rows(500).assign(y=lambda d: d["y"] > 1)
    count_tasks = record_tasks(client, tmp_path, "run_batch")
    with joblib.parallel_config(backend="dask"):
        distributed = fit(rows, n_boot=300)
    assert count_tasks().total() >= 2
    assert_frame_equal(distributed.draws(), fit(rows, n_boot=300).draws(), check_exact=True)


@pytest.mark.parametrize("crash_at", [None, 4])
def test_cluster_partition_fit_equals_in_memory_fit(client, tmp_path, crash_at):
    rows = make_sorted_incomplete_rows(12_000)
    dd.from_pandas(rows, npartitions=24).to_parquet(tmp_path / "rows")
    count_tasks = record_tasks(client, tmp_path, "reduce", crash_at)
    result = fit(dd.read_parquet(tmp_path / "rows"), weights="w")
    done = count_tasks()
    assert done.total() >= 20 and len(done) >= 2 and os.getpid() not in done
    assert (tmp_path / "crashed").exists() == bool(crash_at)
    assert_fits_equal(result, fit(rows, weights="w"))


def test_cluster_runs_nested_fits_without_submitting_tasks(client, tmp_path):
    def fit_replicate(seed):
        truth = hcgpy.scenario("S3")
        result = hcgpy.fit(truth.simulate(200, seed=seed), **truth.roles, n_boot=300, seed=seed)
        return os.getpid(), result

    count_tasks = record_tasks(client, tmp_path, "run_batch")
    with joblib.parallel_config(backend="dask"):
        distributed = joblib.Parallel()(joblib.delayed(fit_replicate)(seed) for seed in range(6))
    assert not count_tasks(), "A fit inside a task must not queue more tasks and wait for them."
    for seed, (process, result) in enumerate(distributed):
        assert process != os.getpid()
        assert_frame_equal(result.draws(), fit_replicate(seed)[1].draws(), check_exact=True)
