"""A screen survives a file and a pickle, with all that its fit reads of the data."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy.data.value_labels import COLUMN_LABELS, VALUE_LABELS

FIT_ARGUMENTS = {"n_boot": 39, "seed": 1, "form": "linear"}
SITES = np.arange(300) * 7 % 60


def add_labels(data):
    labeled = data.assign(A=data["A"] + 1, W=SITES % 3 * 2.5)
    labeled.attrs = {
        COLUMN_LABELS: {"Y": "Lung function"},
        VALUE_LABELS: {"A": {1: "usual", 2: "drug"}, "W": {0: "low", 2.5: "mid", 5: "high"}},
    }
    return labeled


# Each gives the data, and further arguments of the screen.
VARIANTS = {
    "numbers": lambda d: (d.assign(W=d["W"].astype("float32")), {"moderators": "X"}),
    "numeric text": lambda d: (d.assign(A=np.where(d["A"], "10", "5")), {}),
    "text with codes": lambda d: (d.assign(W=(SITES % 9).astype(str)), {"na": {"W": "NA"}}),
    "booleans": lambda d: (d.assign(A=d["A"] == 1, Y=d["Y"] > 0), {"control": np.True_}),
    "nullable": lambda d: (d.convert_dtypes(), {}),
    "intervals": lambda d: (
        d.assign(A=pd.cut(d["A"], [-1, 0, 1])),
        {"control": pd.Interval(0, 1)},
    ),
    "unused level": lambda d: (
        d.assign(W=pd.Categorical.from_codes(SITES % 3 * 2, list("edcba"), True)),
        {"families": {"W": "amount"}},
    ),
    "arrow dictionary": lambda d: (
        d.assign(
            A=pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(d["A"], ["z", "a"]))
        ),
        {},
    ),
    "decimals": lambda d: (
        d.assign(W=d["W"].map(Decimal), site=[Decimal(10**20 + int(k)) for k in SITES]),
        {"cluster": "site"},
    ),
    "dates": lambda d: (d.assign(site=pd.to_datetime(SITES, unit="D")), {"cluster": "site"}),
    "labels": lambda d: (add_labels(d), {"control": 2}),
    "row labels": lambda d: (
        d.assign(w=np.where(d.index == 7, 40, 1)).rename(index="id{}".format),
        {"weights": "w"},
    ),
    "multi-index": lambda d: (d.set_index([SITES, "X"]), {}),
}


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_and_pickled_screen_gives_identical_results(make_study, variant, tmp_path):
    data, genes = make_study(batch=1.0)
    data, arguments = VARIANTS[variant](data)
    screen = hcgpy.screen(data, "A", "Y", genes, covariates="W", **arguments)
    screen.save(tmp_path / "first.hcg")
    hcgpy.load(tmp_path / "first.hcg").save(tmp_path / "second.hcg")
    expected = screen.fit(**FIT_ARGUMENTS)
    for copy in (hcgpy.load(tmp_path / "second.hcg"), pickle.loads(pickle.dumps(screen))):
        assert repr(copy) == repr(screen)
        assert_frame_equal(copy.table(), screen.table(), check_exact=True)
        fit = copy.fit(**FIT_ARGUMENTS)
        assert repr(fit) == repr(expected)
        assert_frame_equal(fit.effects(), expected.effects(), check_exact=True)
        assert_frame_equal(fit.diagnostics(), expected.diagnostics())


def test_saved_screen_without_discoveries_loads(study, tmp_path):
    data, genes = study
    screen = hcgpy.screen(data, "A", "X", genes)
    screen.save(tmp_path / "screen.hcg")
    assert_frame_equal(hcgpy.load(tmp_path / "screen.hcg").table(), screen.table())


def test_saved_screen_omits_dropped_rows_and_unused_columns(study, tmp_path):
    data, genes = study
    data.loc[0, "Y"], data.attrs = np.nan, {"note": "confidential"}
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 1 of"):
        hcgpy.screen(data, "A", "Y", genes, covariates="W").save(tmp_path / "screen.hcg")
    content = (tmp_path / "screen.hcg").read_bytes()
    assert data["W"][1].tobytes() in content and genes["g0"][1].tobytes() in content
    omitted = data["W"][0], genes["g0"][0], data["X"][1], genes["g50"][1]
    assert not any(value.tobytes() in content for value in omitted)
    assert b"confidential" not in content


def test_load_rejects_screen_with_inconsistent_arrays(study, tmp_path):
    data, genes = study
    state = hcgpy.screen(data, "A", "Y", genes).__getstate__()
    np.savez(tmp_path / "screen.npz", **state | {"row_scores": state["row_scores"][1:]})
    with pytest.raises(hcgpy.InputError, match="damaged"):
        hcgpy.load(tmp_path / "screen.npz")
