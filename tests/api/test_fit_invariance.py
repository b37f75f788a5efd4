"""The fit is invariant to units, order and names."""

import numpy as np
import pandas as pd
import pytest
from example_data import fit_trial, get_effects
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import hcgpy


def get_edge_set(result):
    """The selected edges, those of unknown direction as sets."""
    edges = result.edges().query("selected")
    rows = zip(edges["source"], edges["target"], edges["oriented"], strict=True)
    return {(a, b) if oriented else frozenset((a, b)) for a, b, oriented in rows}


@pytest.mark.parametrize("column", ["m1", "m2", "m3", "z"])
@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1, 1e6), (-1e-9, 0), (1e12, 1e17)])
def test_fit_is_invariant_to_mediator_and_covariate_units(trial, column, factor, offset):
    baseline, transformed = (
        fit_trial(trial),
        fit_trial(trial.assign(**{column: trial[column] * factor + offset})),
    )
    assert get_edge_set(transformed) == get_edge_set(baseline)
    assert_allclose(get_effects(transformed), get_effects(baseline), atol=1e-7)


@pytest.mark.parametrize(("factor", "offset"), [(365.25, 0), (-1, 2024), (3.15e7, 1.7e9)])
def test_fit_is_invariant_to_moderator_units(trial, factor, offset):
    baseline, transformed = (
        fit_trial(trial),
        fit_trial(trial.assign(age=trial["age"] * factor + offset)),
    )
    assert get_edge_set(transformed) == get_edge_set(baseline)
    at = {"age": 30 * factor + offset}
    assert_allclose(get_effects(transformed, at), get_effects(baseline, {"age": 30}), atol=1e-9)


@pytest.mark.parametrize("factor", [1e-6, 1e-30, 1e9])
def test_effects_and_summary_scale_with_outcome_units(trial, factor):
    baseline, transformed = fit_trial(trial), fit_trial(trial.assign(y=trial["y"] * factor))
    assert_allclose(get_effects(transformed) / factor, get_effects(baseline), atol=1e-9)
    line = next(line for line in repr(transformed).splitlines() if "HTE (total effect)" in line)
    printed = float(line.split()[3].replace(",", ""))
    assert printed / factor == pytest.approx(get_effects(baseline).iloc[0, 0], rel=1e-3)


@pytest.mark.parametrize("mediators", [["m3", "m2", "m1"], ["m2", "m1", "m3"]])
def test_fit_is_invariant_to_row_column_and_mediator_order(trial, mediators):
    shuffled = trial.sample(frac=1, random_state=0).iloc[:, ::-1].set_axis([7] * len(trial))
    baseline, transformed = fit_trial(trial), fit_trial(shuffled, mediators=mediators)
    assert get_edge_set(transformed) == get_edge_set(baseline)
    assert_allclose(
        get_effects(transformed).sort_index(), get_effects(baseline).sort_index(), atol=1e-9
    )


@pytest.mark.parametrize(
    "names",
    [
        ["IL-6 level", "2nd dose", "a:b", "größe", "import", "estimate", "y ~ x"],
        ["effect", "mediator", "source", "target", "weight", "p_value", "treated"],
        ["a", "b", "b:a", "a:b", "(b:a)", "b[1]", " "],
        ["年齢", "$x$", "{0}", "%s", "NA", "a -> b", "'\"\\"],
    ],
)
def test_fit_is_invariant_to_column_names(trial, names):
    new = dict(zip(["a", "age", "z", "m1", "m2", "m3", "y"], names, strict=True))
    a, age, z, *mediators, y = names
    baseline = fit_trial(trial, n_boot=40)
    named = hcgpy.fit(trial.rename(columns=new), a, y, mediators, age, z, n_boot=40, seed=1)
    actual, expected = named.effects({age: [30, 60]}), baseline.effects({"age": [30, 60]})
    assert actual.columns[0] in (age, f"at_{age}") and actual.columns.is_unique
    assert_array_equal(actual.iloc[:, 0], expected["age"])
    assert list(actual["mediator"].dropna()) == [new[m] for m in expected["mediator"].dropna()]
    assert_frame_equal(actual.iloc[:, 3:], expected.iloc[:, 3:])
    assert_frame_equal(named.edges().iloc[:, 2:], baseline.edges().iloc[:, 2:])
    assert not named.edges().duplicated(["source", "target"]).any()
    assert set(named.edges()["target"]) == {a, *mediators, y}
    assert y in repr(named)


def test_fit_neither_mutates_nor_aliases_its_input(trial):
    trial["w"] = np.linspace(1, 3, len(trial)) ** 2
    trial["site"] = pd.Categorical(trial["site"], ["west", " ", "north", "east", "unused"])
    before, mediators = trial.copy(deep=True), ["m1", "m2"]
    result = fit_trial(
        trial, mediators=mediators, moderators=["age", "site"], weights="w", n_boot=40
    )
    result.effects(trial[:3])
    assert_frame_equal(trial, before)
    trial.loc[:, ["y", "w"]] = 0.0
    mediators.clear()
    refitted = fit_trial(
        before, mediators=["m1", "m2"], moderators=["age", "site"], weights="w", n_boot=40
    )
    assert_frame_equal(result.effects(interval="bca"), refitted.effects(interval="bca"))
