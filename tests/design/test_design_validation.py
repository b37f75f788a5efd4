"""The validation of the data as a whole: type, row count, rank and levels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from example_data import CLEAN_HIE, fit_sample, fit_trial, get_hie, read_sample

from hcgpy import HcgWarning, InputError
from hcgpy.design.partitions import _merge_levels


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda d: d.assign(m3=d.m1 + d.m2), {}, "'m3' is an exact .* of 'm1', 'm2'"),
        (lambda d: d.assign(m3=(d.m1 + d.m2).astype("float32")), {}, "'m3' is an exact"),
        (lambda d: d.assign(z=2024 - d.age), {}, "'z' is an exact .* of 'age'"),
        (lambda d: d.assign(y=d.m2 - d.z), {}, "'y' is an exact .* of 'z', 'm2'"),
        (lambda d: d.assign(m1=d.a * 2), {}, "'m1' is an exact .* of 'a'"),
        (lambda d: d.assign(a=d.a * (d.site != "west")), {"moderators": "site"}, "each treatment"),
        (lambda d: pd.concat([d, d.m1], axis=1), {}, "2 columns named 'm1'"),
        (lambda d: d[:0], {}, "no rows"),
        (lambda d: d[:8], {}, "8 complete rows are too few"),
        (lambda d: d.assign(z=np.nan), {}, "'z' has no value at all"),
        (lambda d: d.assign(z=None), {}, "'z' has no value at all"),
        (lambda d: d.assign(w=0), {"weights": "w"}, "No row is left .*weight of zero"),
        (lambda d: d.assign(m1=np.nan), {"missing": "ml"}, "'m1' has no value"),
        (lambda d: d.assign(m1=d.m1.shift()), {"missing": "raise"}, r"missing \('m1' 1\)"),
        (lambda d: d.assign(g=[[1]] * 400), {"cluster": "g"}, "several values in each cell"),
        (lambda d: d.to_numpy(), {}, "not ndarray"),
        (lambda d: d.to_dict(), {}, "not dict"),
        (lambda d: d.y, {}, "not Series"),
        (lambda d: "study.csv", {}, "not str"),
    ],
)
@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_unusable_data(trial, transform, options, message):
    with pytest.raises(InputError, match=message):
        fit_trial(transform(trial), **options)


@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_column_that_is_constant_in_complete_cases(trial):
    with (
        pytest.warns(HcgWarning, match="Dropped"),
        pytest.raises(InputError, match="'a' is constant"),
    ):
        fit_trial(trial.assign(y=trial["y"].where(trial["a"] == 1)))


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize("ascending", [False, True])
def test_partitions_with_different_categories_are_aligned(clean_sample, is_declared, ascending):
    rows = clean_sample.sort_values("A", ascending=ascending)
    rows["A"] = pd.Categorical.from_codes(rows["A"], ["usual", "drug"])
    parts = [
        rows[k : k + 40].assign(A=lambda d: d["A"].cat.remove_unused_categories())
        for k in range(0, 200, 40)
    ]
    frame = dd.from_map(lambda k: parts[k], range(5), meta=rows[:0], enforce_metadata=False)
    frame = frame if is_declared else frame.assign(A=frame["A"].cat.as_unknown())
    assert [get_hie(fit_sample(frame)), get_hie(fit_sample(rows))] == [CLEAN_HIE, CLEAN_HIE]


@pytest.mark.parametrize(
    ("partition_levels", "expected"),
    [
        ([["z", "b"], ["b", "c"]], ["z", "b", "c"]),
        ([["a", "b"], ["c", "d"]], ["a", "b", "c", "d"]),
        ([["d", "a"], ["c", "b"]], ["c", "b", "d", "a"]),
        ([["z", "b"], ["b", "z"]], ["b", "z"]),
    ],
)
def test_merge_levels_keeps_partition_orders_and_sorts_ties(partition_levels, expected):
    values = pd.Series([level for levels in partition_levels for level in levels], dtype=object)
    factors = list(map(pd.CategoricalDtype, partition_levels))
    assert list(_merge_levels(values, factors, values).categories) == expected


@pytest.mark.parametrize("options", [{"covariates": "WA"}, {"moderators": ["W", "WA"]}])
def test_fit_rejects_precomputed_interaction(options):
    with pytest.raises(
        InputError, match="'WA' is the interaction 'W:A', which the model already includes"
    ):
        fit_sample(read_sample("own_product"), **{"moderators": "W"} | options)


@pytest.mark.filterwarnings("ignore:.*in one row only:hcgpy.HcgWarning")
@pytest.mark.parametrize("invalid_label", ["Femal", "zmale"])
@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize("column", ["A", "W"])
def test_singleton_level_of_treatment_or_moderator_is_rejected(
    clean_sample, invalid_label, dtype, column
):
    labels = np.where(clean_sample[column] > 0, "male", "woman").astype(object)
    labels[5] = invalid_label
    # Reading the columns rejects an arm given as text, and the rank check rejects the rest.
    if column == "A" and dtype is str:
        message = f"'A' has the label '{invalid_label}' in one row only"
    else:
        message = f"Level '{invalid_label}' of '{column}' has 1 observation"
    with pytest.raises(InputError, match=message):
        fit_sample(clean_sample.assign(**{column: labels}).astype({column: dtype}), moderators="W")


@pytest.mark.parametrize(
    "transform",
    [
        lambda t: t,
        lambda t: t.round(2),
        lambda t: (100 * t).round(),
        lambda t: t.round(3).astype("float32"),
        lambda t: t.div(t.sum(axis=1), axis=0),
    ],
)
def test_fit_rejects_compositional_mediators_despite_rounding(transform):
    data, names = read_sample("shares"), [f"t{k}" for k in range(6)]
    data[names] = transform(data[names])
    with pytest.raises(InputError, match="'t5' is an exact linear combination of 't0', 't1'"):
        fit_sample(data, mediators=names)
    assert fit_sample(data, mediators=names[1:]).effects()["estimate"].abs().max() < 10
