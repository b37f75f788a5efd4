"""A fit survives a file and a pickle, and an invalid file is rejected."""

import errno
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy import InputError
from hcgpy.serialization.state import FORMAT

FIXTURES = Path(__file__).with_name("fixtures")
AT = {"x": [-0.5, 0.5]}

MODELS = {
    "linear": {},
    "no resamples": {"n_boot": 0, "center": False, "debias": "lasso"},
    "logistic": {"outcome": "event", "link": "probit"},
    "binary mediator": {"mediators": ["m1", "high"]},
    "splines": {"treatment": "dose", "splines": {"x": 3, "dose": 3, "m1": 3}},
    "several arms": {"treatment": "arm", "control": "süd", "interactions": "moderator:mediator"},
    "clusters": {"cluster": "school", "weights": "w", "forbidden": ("m2", "m1")},
    "maximum likelihood": {"mediators": ["m1", "incomplete"], "missing": "ml"},
}
QUERIES = [
    lambda fit: fit.effects(),
    *(
        lambda fit, method=method: fit.effects(AT, 0.9, method)
        for method in ("normal", "bca", "simultaneous")
    ),
    lambda fit: fit.contrast({"x": 1}, {"x": 0}),
    lambda fit: fit.draws(AT),
    lambda fit: fit.heterogeneity(),
    lambda fit: fit.regions("x"),
    lambda fit: fit.paths(AT),
    lambda fit: fit.sensitivity(rho=[0, 0.3]),
    lambda fit: fit.edges(),
    lambda fit: fit.form(),
    lambda fit: fit.effects(by="band"),
    lambda fit: fit.graph().adjacency(),
    lambda fit: fit.diagnostics(),
    lambda fit: (repr(fit), fit.n_obs, fit.n_boot, fit.seed, fit.converged),
]


def fit_model(name, n=200):
    rng = np.random.default_rng(5)
    x, dose, a = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 2, n)
    m1 = a * (1 + x / 2) + dose / 2 + rng.normal(size=n)
    m2 = m1 / 2 + rng.normal(size=n)
    y = a + m2 + rng.normal(size=n)
    data = pd.DataFrame({"x": x, "dose": dose, "a": a, "m1": m1, "m2": m2, "y": y}).assign(
        event=np.where(y > 1, "yes", "no"),
        high=m2 > 0,
        incomplete=np.where(rng.random(n) < 0.2, np.nan, m2),
        arm=rng.choice(["nord", "süd", "west"], n),
        band=pd.cut(rng.random(n), [0, 0.5, 1]),
        school=np.arange(n) // 5,
        w=rng.uniform(0.5, 2, n),
    )
    roles = {"treatment": "a", "outcome": "y", "mediators": ["m1", "m2"], "moderators": "x"}
    return hcgpy.fit(data, **roles | {"covariates": "band", "n_boot": 40, "seed": 3} | MODELS[name])


def run_query(query, fit):
    """Return a query's result, or the message of its `InputError`."""
    try:
        return query(fit)
    except InputError as error:
        return str(error)


@pytest.fixture
def saved(tmp_path):
    fit_model("linear", 60).save(tmp_path / "fit.hcg")
    return tmp_path / "fit.hcg"


def modify_archive(path, header=None, **arrays):
    with np.load(path) as archive:
        state = dict(archive) | arrays
    text = json.dumps(json.loads(state["header"].tobytes()) | (header or {}))
    with path.open("wb") as file:
        np.savez(file, **state | {"header": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize("model", MODELS)
def test_saved_and_pickled_fit_gives_identical_results(model, tmp_path):
    fit = fit_model(model)
    fit.save(tmp_path / "first")
    hcgpy.load(tmp_path / "first").save(str(tmp_path / "second"))
    copies = hcgpy.load(str(tmp_path / "second")), pickle.loads(pickle.dumps(fit))
    results = [run_query(query, fit) for query in QUERIES]
    assert sum(isinstance(expected, pd.DataFrame) for expected in results) >= 8
    for copy in copies:
        assert isinstance(copy, hcgpy.Fit)
        for query, expected in zip(QUERIES, results, strict=True):
            if isinstance(expected, pd.DataFrame):
                assert_frame_equal(query(copy), expected, check_exact=True)
            else:
                assert run_query(query, copy) == expected


def iterate_recorded_tables(path):
    """Yield each recorded query's method, with its table as loaded now and as released."""
    fit = hcgpy.load(path)
    for line in path.with_suffix(".jsonl").read_text().splitlines():
        old = json.loads(line)
        expected = pd.DataFrame(old["data"], columns=old["columns"])
        table = getattr(fit, old["method"])(**old["arguments"])[list(expected)]
        cells = json.loads(table.to_json(orient="values", double_precision=13))
        yield old["method"], pd.DataFrame(cells, columns=expected.columns), expected


@pytest.mark.filterwarnings("ignore:The proportion mediated")
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-2/*.hcg")), ids=lambda path: path.stem
)
def test_format_2_gives_its_recorded_tables(path):
    for method, actual, expected in iterate_recorded_tables(path):
        if "std_error" in actual:  # The p-value of what is zero but for rounding means nothing.
            is_zero = expected[["estimate", "std_error"]].astype(float).abs().min(axis=1) < 1e-12
            is_zero |= (expected["p_value"] < 1) & (
                expected["conf_low"].astype(float).abs() < 1e-12
            )
            actual.loc[is_zero, "p_value"] = expected.loc[is_zero, "p_value"]
        assert_frame_equal(actual, expected, rtol=0, atol=1e-9, obj=method)


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-1/*.hcg")), ids=lambda path: path.stem
)
def test_format_1_keeps_its_estimates_and_draws(path):
    for method, actual, expected in iterate_recorded_tables(path):
        tolerance = np.full(len(expected), 1e-9)
        if path.stem.startswith("two-valued") and "effect" in expected:
            # With a binary mediator, each order's HIM is now taken against that order's own HDM.
            tolerance[expected["effect"].isin(["HTM", "HIM"])] = 0.01
        # The standard error shows the draws. It is missing where today's rules withhold an interval.
        columns = ["estimate", "weight", "frequency", *["std_error"] * (method == "effects")]
        for column in expected.columns.intersection(columns):
            difference = (actual[column].astype(float) - expected[column].astype(float)).abs()
            assert (difference.fillna(0 if column == "std_error" else 1) <= tolerance).all() or (
                expected[column].isna().all()
            ), (method, column)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-1/*.hcg")), ids=lambda path: path.stem
)
def test_migrated_fit_prints_and_saves_again(path, tmp_path):
    fit = hcgpy.load(path)
    fit.save(tmp_path / "again.hcg")
    again = hcgpy.load(tmp_path / "again.hcg")
    assert_frame_equal(again.effects(effect="HDM"), fit.effects(effect="HDM"), check_exact=True)
    assert repr(again) == repr(fit)


def test_save_writes_only_numeric_arrays(saved):
    with np.load(saved, allow_pickle=False) as archive:
        assert {array.dtype.kind for array in archive.values()} <= set("biuf")
        assert json.loads(archive["header"].tobytes())["format"] == FORMAT


def test_load_never_unpickles(saved, monkeypatch):
    modify_archive(saved, may_precede=np.array([{"some": "object"}]))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("A pickle was read."))
    with pytest.raises(InputError, match="not a saved hcgpy fit"):
        hcgpy.load(saved)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["numpy.savez", "os.fsync", "pathlib.Path.replace"])
def test_failed_save_leaves_existing_file_and_no_temporary(saved, monkeypatch, step, error):
    def raise_error(*_, **__):
        raise error

    before, other = saved.read_bytes(), fit_model("no resamples")
    monkeypatch.setattr(step, raise_error)
    with pytest.raises(type(error), match="fit.hcg" if isinstance(error, OSError) else None):
        other.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_save_preserves_permissions_and_symlink(saved):
    saved.chmod(0o600)
    link = saved.with_name("latest")
    link.symlink_to(saved)
    fit_model("no resamples").save(link)
    assert link.is_symlink() and saved.stat().st_mode & 0o777 == 0o600
    assert hcgpy.load(saved).n_boot == 0


def test_save_and_load_reject_invalid_paths(saved):
    fit = hcgpy.load(saved)
    with pytest.raises(FileNotFoundError, match="absent"):
        fit.save(saved.parent / "absent" / "fit.hcg")
    with pytest.raises(InputError, match="is a directory"):
        fit.save(saved.parent)
    with pytest.raises(FileNotFoundError):
        hcgpy.load(saved.with_name("absent"))


def test_load_rejects_truncated_file(saved):
    content = saved.read_bytes()
    for size in (0, 3, 200, len(content) // 2, len(content) - 1):
        saved.write_bytes(content[:size])
        with pytest.raises(InputError, match="damaged"):
            hcgpy.load(saved)


def test_load_detects_corrupted_bytes(saved):
    content, expected, rejected_count = saved.read_bytes(), hcgpy.load(saved).draws(), 0
    offsets = [*np.linspace(0, len(content) - 1, 150, dtype=int), *range(-1500, 0, 29)]
    for offset in offsets:
        damaged = bytearray(content)
        damaged[offset] ^= 0x55
        saved.write_bytes(damaged)
        actual = run_query(lambda path: hcgpy.load(path).draws(), saved)
        if isinstance(actual, str):
            rejected_count += 1
            assert "damaged" in actual
        else:
            assert actual.equals(expected)
    assert rejected_count > len(offsets) / 2


def test_load_rejects_foreign_files(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "fit.pickle").write_bytes(pickle.dumps(fit_model("no resamples")))
    np.save(tmp_path / "one.npy", np.ones(3))
    np.savez(tmp_path / "other.npz", header=np.ones(3))
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", "<sheet/>")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}.* not a saved hcgpy fit"):
            hcgpy.load(path)


@pytest.mark.parametrize(
    "arrays",
    [
        {"design.sample.units": np.full(60, 60)},
        {"design.sample.weights": np.ones(59)},
        {"tuning.order": np.array([0, 2])},
        {"bootstrap.h1": np.zeros(3)},
    ],
)
def test_load_rejects_inconsistent_arrays(saved, arrays):
    modify_archive(saved, **arrays)
    with pytest.raises(InputError, match="damaged"):
        hcgpy.load(saved)


def test_load_rejects_newer_format(saved):
    modify_archive(saved, {"format": FORMAT + 1, "hcgpy": "99.0", "options": None})
    with pytest.raises(InputError, match=r"hcgpy 99\.0 .* Upgrade"):
        hcgpy.load(saved)


def test_large_linear_fit_saves_subsample_with_identical_effects(monkeypatch):
    graph = hcgpy.scenario("S1")
    data = graph.simulate(200_000, seed=1)
    subsampled = hcgpy.fit(data, **graph.roles, n_boot=39, seed=1)
    monkeypatch.setattr("hcgpy.sampling.sample.SUBSAMPLE_SIZE", len(data))
    whole = hcgpy.fit(data, **graph.roles, n_boot=39, seed=1)
    assert len(subsampled.__getstate__()["design.sample.weights"]) == pytest.approx(
        50_000, rel=0.02
    )
    assert len(whole.__getstate__()["design.sample.weights"]) == subsampled.n_obs == len(data)
    pd.testing.assert_frame_equal(subsampled.effects(interval="bca"), whole.effects(interval="bca"))
