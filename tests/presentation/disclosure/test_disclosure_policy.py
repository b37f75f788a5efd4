"""The rules of the disclosure policy, and the leaks that they close."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from example_fits import fit_study, simulate_study
from pandas.testing import assert_frame_equal
from shared_outputs import collect_shared_outputs, index_numbers

import hcgpy
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.plots.export import export_figure

pytestmark = pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")


def get_policy(fit):
    return DisclosurePolicy(fit._study.design)


def read_table(outputs, name):
    return pd.read_csv(io.StringIO(outputs[name]))


def simulate_sites(cell_sizes):
    """Simulate a study whose sites have the (control, treated) sizes in `cell_sizes`."""
    cells = [
        (site, a) for site, sizes in cell_sizes.items() for a in (0, 1) for _ in range(sizes[a])
    ]
    return simulate_study(len(cells)).assign(**pd.DataFrame(cells, columns=["site", "a"]))


def list_shared_sites(data, **arguments):
    policy = get_policy(fit_study(data, moderators=["site"], n_boot=0, **arguments))
    site = policy.design.spec.variables[0]
    return "".join(site.decode_value(code) for code in policy.list_shared_levels(site))


def test_export_withholds_the_effect_in_a_level_of_two(run_on_sample, tmp_path):
    directory = tmp_path / "results"
    options = "--moderators", "G", "--out", directory, "--figures", "none"
    fit = run_on_sample("two_person_level", *options).fit
    own = fit.effects({"G": ["island", "south"]}, effect="HTE")["estimate"]
    assert own[0] == pytest.approx(3.579)
    written = "".join(path.read_text(encoding="utf-8") for path in directory.iterdir())
    assert "island" not in written and "3.579" not in written
    # With north too, the average would give the effect in island.
    shared = pd.read_csv(directory / "effects-by-G.csv").query("effect == 'HTE'")
    assert shared["G"].tolist() == ["south"] and shared["estimate"].item() == pytest.approx(own[1])
    assert "a cell of G has fewer than 5 rows" in (directory / "summary.txt").read_text()


def test_dask_report_withholds_the_mean_of_a_dominated_covariate():
    data = simulate_study(400).rename(index=lambda row: row + 1000)
    data.loc[1250, "w"], data.loc[[1003, 1240], "y"] = 432_150, np.nan
    fits = [fit_study(rows, moderators=["female"]) for rows in (data, dd.from_pandas(data, 3))]
    (expected,), (outlier,) = (fit._study.design.sample.dominant_rows for fit in fits)
    assert (outlier.position, outlier.label, outlier.column) == (250, "1250", "w")
    assert outlier.share == pytest.approx(expected.share)
    assert_frame_equal(*(fit.diagnostics() for fit in fits))
    outputs = collect_shared_outputs(fits[1])
    assert "One row makes up most of the variance of w" in outputs["report.html"]
    assert set(read_table(outputs, "report/baseline.csv")["variable"]) == {"rows", "female"}
    assert (
        max(abs(x) for numbers in index_numbers(outputs).values() for x in numbers if x % 1) < 100
    )


def test_warnings_name_no_edge_of_a_level_of_three():
    data = simulate_sites({"north": (100, 100), "south": (90, 90), "zzyzx": (1, 2)})
    data.loc[data.index[-2:], "y"] += 3
    fit = fit_study(data, moderators=["site"])
    assert "site[zzyzx]" in " ".join(fit.diagnostics()["finding"])
    outputs = collect_shared_outputs(fit)
    assert [name for name, text in outputs.items() if "zzyzx" in text] == []
    assert "Some value of site occurs in fewer than 10 rows" in outputs["diagnostics.csv"]


@pytest.mark.parametrize("is_dask", [False, True])
def test_cells_are_counted_in_all_rows_of_a_subsampled_fit(is_dask, monkeypatch):
    monkeypatch.setattr("hcgpy.sampling.sample.SUBSAMPLE_SIZE", 500)
    data = simulate_sites({"p": (20_000, 20_000), "q": (10_000, 10_000), "r": (7, 7), "s": (2, 7)})
    fit = fit_study(dd.from_pandas(data, 4) if is_dask else data, moderators=["site"], n_boot=0)
    sample = fit._study.design.sample
    assert not sample.has_all_rows
    assert (
        sample.cell_counts["site"]
        == pd.crosstab(data["site"], data["a"], margins=True).values[:-1].tolist()
    )
    assert get_policy(fit).list_shared_levels(fit._study.design.spec.variables[0]) == [0, 1]
    assert "Where site = s, a = 0 in only 2 rows." in fit.diagnostics()["finding"].tolist()


@pytest.mark.parametrize(
    ("cell_sizes", "expected"),
    [
        ({"p": (50, 50), "q": (5, 5)}, "pq"),
        ({"p": (50, 50), "q": (40, 4)}, ""),
        ({"p": (50, 50), "q": (20, 20), "r": (30, 30), "s": (2, 2)}, "pr"),
        ({"p": (50, 50), "q": (20, 20), "r": (3, 3), "s": (2, 2)}, "pq"),
        ({"p": (50, 50), "q": (20, 20), "r": (9, 2), "s": (2, 2)}, "p"),
        ({"p": (150, 150), "q": (10, 10), "r": (20, 20), "s": (30, 2)}, "p"),
    ],
)
def test_withheld_levels_together_form_no_small_cell(cell_sizes, expected):
    assert list_shared_sites(simulate_sites(cell_sizes)) == expected


def test_nothing_is_shared_if_a_small_cell_stands_for_a_large_level():
    fit = fit_study(simulate_sites({"p": (75, 75), "q": (1, 149)}), moderators=["site"], n_boot=0)
    assert "the average effect depends on a cell of site" in str(get_policy(fit).refusal)


def test_cell_size_counts_clusters_and_no_imputed_row():
    data = simulate_sites({"p": (100, 100), "q": (60, 60), "r": (20, 20)})
    assert list_shared_sites(data) == "pqr"
    assert list_shared_sites(data, cluster="psu") == "p"
    data.loc[data.index[-17:], "y"] = np.nan
    assert list_shared_sites(data, missing="impute") == "p"


def test_small_arm_is_dropped_and_the_others_keep_their_estimates():
    data = simulate_study(300)
    data.loc[:2, "arm"] = "zzyzx"
    fit = fit_study(data, treatment="arm", control="usual", moderators=[])
    outputs, expected = collect_shared_outputs(fit), fit.effects().query("treated != 'zzyzx'")
    columns = ["treated", "effect", "estimate", "conf_low"]
    assert_frame_equal(
        read_table(outputs, "effects.csv")[columns], expected[columns], check_dtype=False
    )
    assert "CDE" not in outputs["decompose.csv"]
    with pytest.raises(hcgpy.InputError, match="no effect to draw"):
        fit.plot_mediators(arm="zzyzx")


def test_figures_and_report_refuse_a_withheld_profile(tmp_path):
    data = simulate_sites({"p": (50, 50), "q": (20, 20), "r": (2, 2)})
    fit = fit_study(data, moderators=["site", "age"], n_boot=0)
    for draw in (fit.plot_graph, fit.plot_matrix, fit.plot_mediators, fit.plot_sensitivity):
        with pytest.raises(hcgpy.InputError, match="by 'site' are withheld, except at p"):
            draw({"site": ["p", "q"]})
    with pytest.raises(hcgpy.InputError, match="by 'site' are withheld, except at p"):
        fit.report(tmp_path / "report.html", {"site": ["r"]})
    assert [text.get_text() for text in fit.plot_effects("site")[-1].get_xticklabels()] == ["p"]
    assert len(fit.effects({"site": ["p", "q", "r"]}, effect="HTE")) == 3


def test_diagrams_keep_an_edge_whose_weight_is_withheld():
    data = simulate_study(400)
    data["grade"] = np.where(data.index < 2, "zzyzx", np.where(data["took"], "top", "low"))
    fit = fit_study(data, mediators=["grade"], moderators=[], n_boot=0)
    outputs = collect_shared_outputs(fit)
    assert (
        "weight withheld" in outputs["graph.svg"] and "? marks a withheld" in outputs["matrix.svg"]
    )
    assert "'weights': 'withheld'" in outputs["report/data"]
    assert "zzyzx" not in str(export_figure(fit._study, "graph", whole=True))
    fit.plot_graph(), fit.plot_matrix()


@pytest.mark.parametrize(
    ("row_count", "values", "is_refused"),
    [(400, [25], False), (400, [70], True), (400, [5000, 5100, -5200], True), (20, [5000], True)],
)
def test_outcome_is_refused_only_if_a_few_rows_dominate_it(row_count, values, is_refused):
    data = simulate_study(row_count)
    data.loc[: len(values) - 1, "y"] = values
    fit = fit_study(data, moderators=[], n_boot=0)
    assert (get_policy(fit).refusal is not None) == is_refused
    assert ("The graph is not drawn" in fit._repr_html_()) == is_refused


def test_survival_is_refused_for_few_events_and_not_for_a_long_time():
    data = simulate_study(200)
    data.loc[0, "time"] = 54_321.0
    arguments = {"outcome": "time", "event": "event", "horizon": 1, "moderators": [], "n_boot": 0}
    assert get_policy(fit_study(data, **arguments)).refusal is None
    data["event"] = 1 * data.index.isin(data.query("time < 1").index[:4])
    with pytest.raises(hcgpy.InputError, match="time has fewer than 5 events"):
        fit_study(data, **arguments).plot_graph()
