"""Every kind of fit and label can be drawn, and bad arguments are refused by name."""

import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from figure_inspection import assert_legible, get_figure, get_visible_texts

import hcgpy
from hcgpy.presentation.plots.export import export_figure

KINDS = ("graph", "effects", "mediators", "matrix", "sensitivity")
SPECIAL_NAMES = {
    "qsmk": "Quit smoking between 1971 and 1982, by self-report",
    "sbp": r"$\nonsense^{$ 100%",
    "wt82_71": "<b>größe</b> $a_1$",
    "dbp": "_diastolic",
    "age": "_estimate $x^$",
    "sex": "effect",
}


@pytest.fixture(scope="module")
def special_names_fit(fit_nhefs):
    a, y, m1, m2, x1, x2 = SPECIAL_NAMES.values()
    return fit_nhefs(SPECIAL_NAMES, treatment=a, outcome=y, mediators=[m1, m2], moderators=[x1, x2])


@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_drawn_literally_without_overlap(special_names_fit, kind):
    settings = dict(matplotlib.rcParams)
    options = {"moderator": "effect", "effects": ["HTE", "HDM"]} if kind == "effects" else {}
    axes = getattr(special_names_fit, f"plot_{kind}")(
        at={SPECIAL_NAMES["age"]: [30, 60]}, **options
    )
    assert_legible(axes)
    texts = [text for text, _ in get_visible_texts(get_figure(axes))]
    page = " ".join(" ".join(text.get_text().split()) for text in texts)
    assert [name for name in list(SPECIAL_NAMES.values())[:5] if name not in page] == []
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("name", ["estimate", "effect", "treated", "panel", "rho"])
def test_moderator_may_share_name_of_result_column(fit_nhefs, name):
    def export_tables(fit, moderator):
        at = {moderator: [30, 60]}
        shared = {"at": at, "mediators": None, "level": 0.9, "interval": "normal"}
        figures = (
            export_figure(fit._study, "effects", moderator="sex", effects="HIE", **shared),
            export_figure(fit._study, "sensitivity", effect="HIE", rho=None, **shared),
        )
        return [layer["table"].to_dict() for figure in figures for layer in figure["layers"]]

    renamed = fit_nhefs({"age": name}, moderators=[name, "sex"])
    assert export_tables(renamed, name) == export_tables(fit_nhefs(), "age")


@pytest.mark.parametrize(
    ("changes", "refused"),
    [
        ({"moderators": [], "mediators": "dbp", "n_boot": 0}, {"effects": "needs a moderator"}),
        ({"treatment": "arm", "moderators": "education"}, {}),
        (
            {"treatment": "smokeyrs", "splines": {"smokeyrs": 2, "age": 3, "dbp": 2}, "n_boot": 0},
            {},
        ),
        (
            {"outcome": "death", "mediators": ["wt82_71", "high"], "n_boot": 0},
            {},
        ),
        ({"interactions": ["treatment:mediator", "moderator:mediator"], "n_boot": 0}, {}),
        ({"outcome": "smokeintensity", "families": {"smokeintensity": "count"}, "n_boot": 0}, {}),
        ({"outcome": "smokeyrs", "event": "died", "horizon": 30, "n_boot": 0}, {}),
        ({"outcome": "wt71", "mediators": ["grade", "band"], "n_boot": 0}, {}),
    ],
    ids=["smallest", "arms", "splines", "binary", "interactions", "count", "time", "levels"],
)
def test_plots_support_every_model_type(fit_nhefs, tmp_path, changes, refused):
    fit_nhefs(**changes).save(tmp_path / "fit")
    fit = hcgpy.load(tmp_path / "fit")
    for kind in KINDS:
        if kind in refused:
            with pytest.raises(hcgpy.InputError, match=refused[kind]):
                getattr(fit, f"plot_{kind}")()
        else:
            axes = np.ravel(getattr(fit, f"plot_{kind}")())
            assert all(np.isfinite(ax.dataLim.get_points()).all() for ax in axes)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("effects", {"moderator": "agee"}, "Did you mean 'age'"),
        ("effects", {"at": {"age": 30}}, "moderator along the axis"),
        ("effects", {"effects": "ATE"}, "`effects` must be one of"),
        ("effects", {"effects": []}, "`effects` is empty"),
        ("effects", {"mediators": "dbp"}, "needs 'HDM'"),
        ("mediators", {"effects": "HTE"}, "`effects` must be one of"),
        ("mediators", {"mediators": "dpb"}, "not a mediator"),
        ("mediators", {"mediators": []}, "`mediators` is empty"),
        ("mediators", {"at": {"age": range(30, 39)}}, "9 profiles"),
        ("graph", {"at": {"race": 1}}, "not a moderator"),
        ("graph", {"at": {"age": 30}, "covariates": True}, "no covariates"),
        ("graph", {"ax": "left"}, "must be matplotlib axes"),
        ("matrix", {"standardize": "yes"}, "True or False"),
        ("sensitivity", {"effect": "ATE"}, "`effect` must be one of"),
        ("sensitivity", {"effect": "HTE"}, 'needs confounded="treatment"'),
        ("sensitivity", {"confounded": "treatment", "mediators": "dbp"}, "does not apply"),
        ("sensitivity", {"confounded": "outcome"}, "`confounded` must be one of"),
        ("graph", {"at": {"age": 30}, "whole": True}, "not evaluated at a profile"),
        ("graph", {"width": 89}, "from 2.5 to 40 inches"),
        ("mediators", {"width": "column"}, "from 2.5 to 40 inches"),
        ("mediators", {"arm": []}, "`arm` is empty"),
        ("mediators", {"outcome_level": 1}, "ordinal or nominal"),
        ("effects", {"scale": "hazard"}, "does not suit"),
        ("sensitivity", {"rho": [0, 1]}, "strictly between"),
        ("sensitivity", {"rho": 0.5}, "two different values"),
    ],
)
def test_invalid_arguments_raise_before_figure_is_created(nhefs_fit, kind, arguments, message):
    with pytest.raises(hcgpy.InputError, match=message):
        getattr(nhefs_fit, f"plot_{kind}")(**arguments)
    assert plt.get_fignums() == []


def test_given_axes_are_used_and_must_match_panels(nhefs_fit):
    figure, axes = plt.subplots(2, 2)
    assert list(nhefs_fit.plot_effects(effects=["HTE", "HIE"], ax=axes[0])) == list(axes[0])
    assert [ax.has_data() for ax in figure.axes] == [True, True, False, False]
    assert axes[0, 0].get_ylim() == axes[0, 1].get_ylim()
    assert len(plt.get_fignums()) == 1
    with pytest.raises(hcgpy.InputError, match="3 panels, and `ax` has 2"):
        nhefs_fit.plot_effects(ax=axes[1])


def test_export_module_does_not_import_matplotlib():
    code = "import sys, hcgpy.presentation.plots.export; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
