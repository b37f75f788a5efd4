"""Every store of the mediators gives the same screen, and invalid input is rejected."""

import tracemalloc

import dask
import dask.array
import dask.dataframe
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import hcgpy
from hcgpy import limits
from hcgpy.screening import mediators


@pytest.fixture
def blocked_study(make_study, monkeypatch):
    """A study that takes several blocks, with a dropped row and a missing value, and its table."""
    monkeypatch.setattr(mediators, "_VALUES_PER_BLOCK", 10_000)
    monkeypatch.setattr(mediators, "_VALUES_PER_DASK_TASK", 20_000)
    data, genes = make_study(n_rows=200, n_genes=150, batch=1.0)
    genes.columns = [f"M{k + 1}" for k in range(150)]
    genes.iloc[3, 0], data["w"] = np.nan, 1.0 * (data.index != 5)
    return data, genes, get_screen_table(data, genes)


def get_screen_table(data, source):
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 1 of"):
        return hcgpy.screen(data, "A", "Y", source, covariates="W", weights="w").table()


def write_parquet_files(genes, directory):
    genes.iloc[:, :70].to_parquet(directory / "a.parquet", row_group_size=64)
    genes.iloc[:, 70:].to_parquet(directory / "b.parquet")
    return [directory / "a.parquet", str(directory / "b.parquet")]


@pytest.mark.parametrize(
    "kind",
    [
        "names",
        "array",
        "masked",
        "mapped",
        "nullable",
        "polars",
        "file",
        "files",
        "dask array",
        "dask frame",
    ],
)
def test_screen_gives_same_table_for_each_store(blocked_study, kind, tmp_path):
    data, genes, expected = blocked_study
    np.save(tmp_path / "genes.npy", genes)
    data.join(genes)[["A", "Y", *genes]].to_parquet(tmp_path / "all.parquet")
    source = {
        "names": lambda: list(genes),
        "array": genes.to_numpy,
        "masked": lambda: np.ma.masked_equal(genes.fillna(5).to_numpy(), 5),
        "mapped": lambda: np.load(tmp_path / "genes.npy", mmap_mode="r"),
        "nullable": genes.convert_dtypes,
        "polars": lambda: pl.from_pandas(genes),
        "file": lambda: str(tmp_path / "all.parquet"),
        "files": lambda: write_parquet_files(genes, tmp_path),
        "dask array": lambda: dask.array.from_array(genes.to_numpy(), (64, 40)),
        "dask frame": lambda: dask.dataframe.from_pandas(genes, 3),
    }[kind]()
    with dask.config.set(scheduler="synchronous"):
        pd.testing.assert_frame_equal(
            get_screen_table(data.join(genes) if kind == "names" else data, source), expected
        )


def test_screen_distributes_blocks_over_dask_cluster(blocked_study, tmp_path):
    data, genes, expected = blocked_study
    local = {"processes": False, "protocol": "inproc://", "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=quiet, **local) as cluster,
        Client(cluster),
    ):
        for source in (
            write_parquet_files(genes, tmp_path),
            dask.array.from_array(genes.to_numpy(), (200, 40)),
        ):
            before = cluster.scheduler.n_tasks
            with joblib.parallel_config(backend="dask"):
                pd.testing.assert_frame_equal(get_screen_table(data, source), expected)
            assert cluster.scheduler.n_tasks > before + 2


def test_screen_neither_copies_nor_modifies_matrix(monkeypatch):
    monkeypatch.setattr("hcgpy.screening.factors._PANEL_VALUE_COUNT", 2**17)
    rng = np.random.default_rng(0)
    genes = rng.standard_normal((300, 30_000))
    genes.flags.writeable = False
    data = pd.DataFrame({"A": np.arange(300) % 2, "Y": genes[:, 0] + rng.normal(size=300)})
    tracemalloc.start()
    try:
        hcgpy.screen(data, "A", "Y", genes, n_jobs=1)
        assert tracemalloc.get_traced_memory()[1] < genes.nbytes / 3
    finally:
        tracemalloc.stop()


INVALID_INPUTS = {
    "between 0 and 1": lambda d, g: {"fdr": 5},
    "identify at most 20": lambda d, g: {"hidden_factors": 30},
    "must be an integer": lambda d, g: {"hidden_factors": -1},
    "Transpose it": lambda d, g: {"mediators": g.to_numpy().T},
    "has 299 rows": lambda d, g: {"mediators": g[1:]},
    "in another order": lambda d, g: {"mediators": g[::-1]},
    "differently from": lambda d, g: {
        "data": d.rename(index=str),
        "mediators": g.rename(index=hex),
    },
    "'id' is not numeric": lambda d, g: {"mediators": g.assign(id="x")},
    "'g7' holds infinite": lambda d, g: {"mediators": g.assign(g7=np.inf)},
    "exact function of mediators, among them 'copy'": lambda d, g: {
        "mediators": g.assign(copy=2 * d["Y"])
    },
    "too extreme": lambda d, g: {"mediators": g.assign(g7=1e200 * g["g7"])},
    "-999, which looks like a code": lambda d, g: {"mediators": g.mask(g > 2.5, -999)},
    "Several mediators are named 'g0'": lambda d, g: {"mediators": g.rename(columns={"g1": "g0"})},
    "no column 'hiden'. Did you mean": lambda d, g: {"mediators": ["X", "hiden"]},
    "'Y' is listed as a mediator": lambda d, g: {"mediators": ["X", "Y"]},
    "is empty": lambda d, g: {"mediators": []},
    "sparse matrix": lambda d, g: {"mediators": sparse.csr_array(g)},
    "matrix of numbers": lambda d, g: {"mediators": g.to_numpy(str)},
    "No mediator can be tested": lambda d, g: {"mediators": 0 * g},
    "pandas or polars": lambda d, g: {"data": d.to_numpy()},
    "too few to screen": lambda d, g: {"data": d[:10], "mediators": g[:10]},
    "nominal outcome": lambda d, g: {"data": d.assign(Y=["a", "b", "c"] * 100)},
    "exact linear combination": lambda d, g: {
        "data": d.assign(X=2 * d["W"]),
        "covariates": ["W", "X"],
    },
    "'g999', which is not in the model": lambda d, g: {"na": {"g999": -9}},
}


@pytest.mark.parametrize("message", INVALID_INPUTS)
def test_screen_rejects_invalid_input(study, message):
    data, genes = study
    arguments = {"data": data, "treatment": "A", "outcome": "Y", "mediators": genes}
    with pytest.raises(hcgpy.InputError, match=message):
        hcgpy.screen(**arguments | INVALID_INPUTS[message](data, genes))


def test_screen_rejects_invalid_parquet_files(study, tmp_path):
    data, genes = study
    (tmp_path / "text.parquet").write_text("a,b")
    genes[:5].to_parquet(tmp_path / "short.parquet")
    genes.sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    for message, source in {
        "cannot be read as Parquet": tmp_path / "text.parquet",
        "is a directory": tmp_path,
        "from 5 to 300 rows": [tmp_path / "short.parquet", tmp_path / "shuffled.parquet"],
        "in another order": tmp_path / "shuffled.parquet",
    }.items():
        with pytest.raises(hcgpy.InputError, match=message):
            hcgpy.screen(data, "A", "Y", source)


def test_screen_rejects_input_over_limits(study):
    data, genes = study
    with pytest.raises(hcgpy.InputError, match="mediators exceed the limit"):
        hcgpy.screen(data, "A", "Y", np.broadcast_to(0.0, (300, limits.MAX_SCREENED_MEDIATORS + 1)))
    with pytest.raises(hcgpy.InputError, match="rows exceed the limit"):
        hcgpy.screen(data.sample(limits.MAX_SCREENED_ROWS + 1, replace=True), "A", "Y", "X")
    with pytest.raises(hcgpy.InputError, match="interactions exceed the limit"):
        hcgpy.screen(data.join(genes), "A", "Y", "X", list(genes)[:50])


def test_na_codes_are_missing_in_screen_and_fit(study):
    data, genes = study
    is_coded = data.index < 6
    genes["g0"], data.loc[9, "W"] = genes["g0"].mask(is_coded, -999), 999
    expected = hcgpy.screen(
        data, "A", "Y", genes.replace(-999, np.nan), covariates="W", literal="W"
    )
    screen = hcgpy.screen(
        data, "A", "Y", genes, covariates="W", na={"g0": -999, "g50": 7}, literal="W"
    )
    pd.testing.assert_frame_equal(screen.table(), expected.table())
    assert "'g0' 6" in repr(screen.fit(n_boot=0, form="linear", missing="ml"))


@pytest.mark.parametrize(("n_rows", "n_genes"), [(600, 501), (50, 80)])
def test_fit_suggests_screen_for_many_mediators(make_study, n_rows, n_genes):
    data, genes = make_study(n_rows=n_rows, n_genes=n_genes)
    with pytest.raises(hcgpy.InputError, match="`screen`"):
        hcgpy.fit(data.join(genes), "A", "Y", list(genes))
