"""The default graph has the treatment, mediators and outcome, with moderation marked on its edges."""

import numpy as np
import pandas as pd
import pytest
from figure_inspection import (
    assert_legible,
    find_nearest_edge,
    get_artists,
    get_caption,
    get_edge_lines,
    get_legend_labels,
    get_texts,
    parse_number,
)

import hcgpy


@pytest.fixture(scope="module")
def rows():
    """Age strengthens a -> m1. Dose and site change a -> m2, which is zero on average."""
    rng, n = np.random.default_rng(1), 3000
    age, dose, first, second, last = rng.normal(size=(5, n))
    a, site = rng.integers(2, size=n), rng.integers(3, size=n)
    m1 = a * (1 + 0.8 * age) + age + first
    m2 = a * (site - site.mean() - 0.7 * (dose - dose.mean())) + second
    columns = {"a": a, "age": age, "dose": dose, "m1": m1, "m2": m2, "y": m1 - m2 + last}
    return pd.DataFrame(columns).assign(site=np.array(list("pqr"))[site])


def fit_rows(rows, moderators=("age", "dose", "site"), **options):
    return hcgpy.fit(rows, "a", "y", ["m1", "m2"], moderators, form="linear", n_boot=0, **options)


def get_tags(ax):
    return {
        find_nearest_edge(ax, tag): set(tag.get_text().splitlines())
        for tag in get_artists(ax, "moderation")
    }


@pytest.mark.parametrize("center", [True, False])
def test_tag_is_on_the_edge_that_it_moderates(rows, center):
    fit = fit_rows(rows, center=center)
    ax = fit.plot_graph()
    assert set(get_texts(ax, "names")) == {"a", "m1", "m2", "y"}
    assert get_tags(ax) == {("a", "m1"): {"+ age"}, ("a", "m2"): {"− dose", "± site"}}
    weights = fit.graph({}).edges().set_index(["source", "target"])["weight"].to_dict()
    drawn = {
        find_nearest_edge(ax, text): parse_number(text.get_text())
        for text in get_artists(ax, "weights")
    }
    assert drawn == pytest.approx(weights, rel=5e-3)
    assert_legible(ax)


def test_tagged_edge_is_drawn_when_zero_on_average(rows):
    ax = fit_rows(rows).plot_graph()
    assert not get_edge_lines(ax)["a", "m2"].is_dashed()
    assert "zero on average" in get_legend_labels(ax)


def test_whole_graph_has_interaction_nodes_and_no_tags(rows):
    ax = fit_rows(rows).plot_graph(whole=True)
    assert {("age", "m1"), ("age:a", "m1"), ("dose:a", "m2")} <= set(get_edge_lines(ax))
    assert get_tags(ax) == {}


def test_tag_shows_treatment_mediator_interaction(rows):
    fit = fit_rows(rows.eval("y = y + a * m1"), (), interactions="treatment:mediator")
    assert get_tags(fit.plot_graph()) == {("m1", "y"): {"+ a = 1"}}


def test_long_tags_are_abbreviated_to_letters(rows):
    extra = {f"x{k}": np.random.default_rng(k + 2).normal(size=len(rows)) for k in range(3)}
    gain = rows["a"] * sum(extra.values())
    rows = rows.assign(m1=rows["m1"] + gain, y=rows["y"] + gain, **extra)
    ax = fit_rows(rows, ["age", "dose", "site", *extra]).plot_graph()
    key = dict(line.split(": ") for line in ax.figure.get_supxlabel().splitlines()[:2])
    decoded = {edge: set(key[letter].split(", ")) for edge, (letter,) in get_tags(ax).items()}
    assert decoded == {
        ("a", "m1"): {"+ age", "+ x0", "+ x1", "+ x2"},
        ("a", "m2"): {"− dose", "± site"},
    }


def test_moderation_that_resamples_often_drop_is_flagged(fit_nhefs):
    fit = fit_nhefs(mediators="smkintensity82_71", form="linear")
    interactions = fit.edges().query("selected and source.str.endswith(':qsmk')")
    ax = fit.plot_graph()
    flagged = {
        line.split()[1]: line.endswith("(?)") for tag in get_tags(ax).values() for line in tag
    }
    assert flagged == dict(
        zip(interactions["source"].str[:-5], interactions["frequency"] < 0.7, strict=True)
    )
    assert any(flagged.values()) and "under 70% of resamples" in get_caption(ax)


def test_diagrams_draw_only_requested_arm(fit_nhefs):
    fit = fit_nhefs(treatment="arm", n_boot=0)
    assert {"arm[b]", "arm[c]"} <= set(get_texts(fit.plot_graph(), "names"))
    assert set(get_texts(fit.plot_graph(arm="c"), "names")) == {"arm[c]", "wt82_71", "dbp", "sbp"}
    assert not any("[b]" in tick.get_text() for tick in fit.plot_matrix(arm="c").get_yticklabels())
