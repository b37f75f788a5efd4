"""The summary of each kind of fit: its length, the order of its sections, and its estimates."""

import re

import numpy as np
import pandas as pd
import pytest
from example_fits import (
    FIT_ARGUMENTS,
    fit_study,
    get_example_fit,
    simulate_study,
    simulate_wide_study,
)
from oracles import get_effect

import hcgpy
from hcgpy.presentation.summary import summary


def get_unwrapped_summary(fit):
    return " ".join(repr(fit).split())


@pytest.mark.parametrize("kind", [*FIT_ARGUMENTS, "format 1"])
def test_summary_fits_one_page_and_matches_effects(kind):
    fit = get_example_fit(kind)
    text, tables = repr(fit), fit.summary().tables
    assert len(text.splitlines()) <= 60 and not re.search(r"\bnan\b|\[\.\.\.\]", text)
    assert text.index("Effect of") < text.index("\nModel\n")
    effects = fit.effects()
    for name in ("effects", "mediators"):
        keys = [key for key in ("treated", "level", "effect", "mediator") if key in tables[name]]
        merged = tables[name].merge(effects, on=keys)
        assert len(merged) == len(tables[name]) > 0
        for column in ("estimate", "conf_low", "conf_high", "p_value"):
            np.testing.assert_allclose(merged[f"{column}_x"], merged[f"{column}_y"], atol=1e-12)
    for section in fit.summary().sections:
        if section.table is not None:
            cells = " ".join(
                section.table.filter(regex="estimate|interval|orders").to_numpy().ravel()
            )
            assert len({len(digits) for digits in re.findall(r"\.(\d+)", cells)}) == 1


def test_summary_lists_joint_tests_first_and_contrasts_a_binary_moderator():
    fit = get_example_fit("linear")
    text, slopes = repr(fit), fit.summary().tables["slopes"]
    assert text.index("Joint test") < text.index("age, per unit")
    female = slopes.query("moderator == 'female' and effect == 'HTE'")
    expected = fit.contrast({"female": 20}, {"female": 10}, others="sample").iloc[0]
    assert female["change"].item() == "20 versus 10"
    for column in ("estimate", "conf_low", "conf_high"):
        assert female[column].item() == pytest.approx(expected[column])


def test_summary_omits_structural_zeros():
    fit = get_example_fit("forbidden")
    assert "HDE (direct effect)" not in repr(fit) and "no such path: HDE" in repr(fit)
    rows = fit.summary().tables["mediators"]
    assert set(zip(rows["mediator"], rows["effect"], strict=True)) == {("m1", "HTM"), ("m2", "HDM")}
    assert "interaction" not in repr(get_example_fit("binary mediator"))


def test_summary_explains_the_source_of_the_interaction():
    assert "not a fitted term" in get_unwrapped_summary(get_example_fit("binary outcome"))
    assert "the treatment changes the mediators' slopes" in get_unwrapped_summary(
        get_example_fit("interactions")
    )


def test_summary_shows_the_most_significant_mediators():
    data, roles = simulate_wide_study(60, 4, 800)
    fit = fit_study(data, **roles, n_boot=40)
    table = next(s.table for s in fit.summary().sections if s.title.startswith("Mediation"))
    assert set(table["mediator"]) <= {f"m{k}" for k in range(5)}
    assert len(repr(fit).splitlines()) <= 60 and "of 60 mediators" in get_unwrapped_summary(fit)


def test_summary_uses_labels():
    text = get_unwrapped_summary(
        fit_study(simulate_study(), labels={"y": "Fitness", "m2": "Sleep", "age": "Age"})
    )
    for phrase in ("on Fitness (y)", "Sleep HDM", "Age, per unit", "Sleep (m2)", "Fitness <- "):
        assert phrase in text


@pytest.mark.parametrize("name", ["{}", "a long\nname\u2028of {} " + "many phrases " * 40])
def test_summary_with_many_diagnostics_fits_one_page(name):
    data = simulate_study(400).assign(
        arm=np.resize([*"abcdefg"], 400), psu=np.arange(400) // 20, stratum=np.arange(400) // 100
    )
    data.loc[3, ["age", "w", "m2", "weight"]] = 900.5
    data.loc[::9, ["age", "w", "m2", "dose"]] = np.nan
    data.columns = list(map(name.format, data))
    roles = {"treatment": "arm", "outcome": "grade", "weights": "weight", "cluster": "psu"}
    lists = {
        "mediators": ["took", "m2", "event"],
        "moderators": ["age", "female"],
        "covariates": ["w", "dose"],
    }
    fit = fit_study(
        data,
        **{role: name.format(column) for role, column in roles.items()},
        **{role: list(map(name.format, columns)) for role, columns in lists.items()},
        strata=name.format("stratum"),
        n_boot=40,
    )
    text = repr(fit)
    assert len(text.splitlines()) <= 60 and text.startswith("Read with care")
    assert "of 18 rows" in text and "HTE (95% interval)" in text and "Assumptions" in text


def test_summary_at_the_smallest_limits_is_well_under_one_page(monkeypatch):
    monkeypatch.setattr(summary, "MAX_LINES", 0)
    assert (
        len(
            repr(
                fit_study(simulate_study(), **FIT_ARGUMENTS["ordinal outcome and arms"])
            ).splitlines()
        )
        <= 35
    )


def test_summary_tables_are_copies():
    fit = get_example_fit("linear")
    before = fit.summary().tables["effects"]
    changed = fit.summary().tables["effects"]
    changed["estimate"] = 0.0
    pd.testing.assert_frame_equal(fit.summary().tables["effects"], before)


def test_summary_states_the_contrast_sample_size_and_effect_names(nhefs_fit):
    text = str(nhefs_fit)
    phrases = [
        "HTE (total effect)",
        "HDE (direct effect)",
        "HIE (indirect effect)",
        "HDM (direct mediation)",
    ]
    phrases += [
        "HTM (total mediation)",
        "qsmk = 1 versus 0",
        "1,533 of 1,629",
    ]
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert f"{get_effect(nhefs_fit.effects(), 'HIE'):.3f}" in text and "Assumptions" in text


def test_summary_shows_an_interpretable_proportion_mediated(nhefs):
    fit = hcgpy.fit(nhefs, "qsmk", "sbp", "dbp", seed=1)
    table = fit.effects()
    assert (
        f"Proportion mediated: {get_effect(table, 'HIE') / get_effect(table, 'HTE'):.0%} ("
        in str(fit)
    )


def test_summary_escapes_html_in_a_notebook(nhefs):
    name = "<script>alert(1)</script>"
    page = hcgpy.fit(
        nhefs.rename(columns={"dbp": name}), "qsmk", "sbp", [name, "wt71"], n_boot=0
    )._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page and "<table" in page


def test_summary_of_a_large_graph_fits_one_page():
    graph = hcgpy.scenario("S4")
    text = str(hcgpy.fit(graph.simulate(500, 1), **graph.roles, noise="equal", n_boot=0))
    assert len(text.splitlines()) <= 60 and "of 38 mediators" in text
