"""The graph and the heat map show the fit's own edges, legibly."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from figure_inspection import (
    assert_legible,
    find_nearest_edge,
    find_overlapping_texts,
    get_artists,
    get_caption,
    get_edge_lines,
    get_legend_labels,
    get_node_boxes,
    get_texts,
    parse_number,
)
from matplotlib.colors import rgb_to_hsv, to_rgb

import hcgpy


def get_weights(graph):
    return graph.edges().set_index(["source", "target"])["weight"].to_dict()


def test_graph_panels_show_edges_signs_and_weights_of_their_profile(s3_plot_fit):
    axes = s3_plot_fit.plot_graph({"X1": [-1, 1], "X2": 0.5})
    assert [ax.get_title() for ax in axes] == ["X1 = -1, X2 = 0.5", "X1 = 1, X2 = 0.5"]
    for ax, x1 in zip(axes, (-1, 1), strict=True):
        expected, lines = get_weights(s3_plot_fit.graph({"X1": x1, "X2": 0.5})), get_edge_lines(ax)
        assert {e: line.is_dashed() for e, line in lines.items()} == {
            e: weight < 0 for e, weight in expected.items()
        }
        for text in get_artists(ax, "weights"):
            edge = find_nearest_edge(ax, text)
            assert parse_number(text.get_text()) == pytest.approx(expected.pop(edge), rel=5e-3)
        assert expected == {}
    first, second = ({n: box.bounds for n, box in get_node_boxes(ax).items()} for ax in axes)
    assert first == second
    assert_legible(axes)


def test_graph_omits_rounding_error_edge_at_moderator_mean(s3_plot_fit):
    assert ("A", "M2") not in get_edge_lines(s3_plot_fit.plot_graph({"X1": 1}, others="sample"))


def test_graph_line_widths_are_invariant_to_units(nhefs):
    def compute_widths(rows):
        fit = hcgpy.fit(rows, "qsmk", "sbp", ["wt82_71", "dbp"], "age", n_boot=0)
        ax = fit.plot_graph(whole=True)
        return {e: line.get_linewidth() for e, line in get_edge_lines(ax).items()}, fit

    plain, fit = compute_widths(nhefs)
    assert compute_widths(nhefs.eval("dbp = dbp * 1000").eval("age = age / 365"))[
        0
    ] == pytest.approx(plain)
    size = {
        (a, b): abs(w) * nhefs[a].std() / nhefs[b].std()
        for (a, b), w in get_weights(fit.graph()).items()
    }
    assert np.corrcoef([plain[e] for e in size], list(size.values()))[0, 1] == pytest.approx(1)


def test_graph_marks_unstable_and_unoriented_edges(fit_nhefs):
    fit = fit_nhefs(mediators=["wt82_71", "dbp", "smkintensity82_71"], covariates="wt71")
    ax, table = fit.plot_graph(covariates=True), fit.edges().query("selected")
    lines = get_edge_lines(ax)
    pale = {e for e, line in lines.items() if rgb_to_hsv(to_rgb(line.get_color()))[1] < 0.6}
    unstable = table.query("frequency < 0.7")
    assert pale == set(zip(unstable["source"], unstable["target"], strict=True)) != set()
    hollow = (get_artists(ax, "edge ends")[0].get_facecolor() == 1).all(axis=1)
    assert hollow.sum() == 2 * (~table["oriented"]).sum() > 0
    assert (~hollow).sum() == table["oriented"].sum()
    assert get_legend_labels(ax)[-1] == "direction unknown"
    assert "do not identify the direction" in get_caption(fit.plot_matrix())
    assert_legible(ax)


def test_graph_draws_factor_as_one_node_with_unsigned_edge(fit_nhefs):
    fit = fit_nhefs(moderators="education", required=[("education", "sbp")], n_boot=0)
    ax = fit.plot_graph(whole=True)
    assert len(set(to_rgb(get_edge_lines(ax)["education", "sbp"].get_color()))) == 1
    assert "several weights" in get_legend_labels(ax)


def test_graph_text_scales_with_given_axes(s3_plot_fit):
    figure, ax = plt.subplots(figsize=(2.5, 2))
    assert s3_plot_fit.plot_graph({"X1": 1, "X2": 1}, ax=ax) is ax
    figure.draw_without_rendering()
    texts = get_artists(ax, "names") + get_artists(ax, "weights")
    assert find_overlapping_texts([(text, text.get_window_extent()) for text in texts]) == []
    for text, box in zip(get_artists(ax, "names"), get_node_boxes(ax).values(), strict=True):
        assert box.transformed(ax.transData).count_contains(text.get_window_extent().corners()) == 4


def test_graph_keeps_largest_mediators_and_notes_omission(s4_plot_fit):
    ax, effects = s4_plot_fit.plot_graph(), s4_plot_fit.effects()
    largest = effects["estimate"].abs().groupby(effects["mediator"]).max().nlargest(12).index
    assert {name for name in get_texts(ax, "names") if name[0] == "M"} == set(largest)
    assert "12 of 38 mediators" in get_caption(ax)
    assert_legible(ax)
    assert set(get_texts(s4_plot_fit.plot_graph({}, mediators="M9"), "names")) == {"A", "M9", "Y"}


def get_cell_texts(ax):
    rows, columns = (
        dict(zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True))
        for axis in (ax.yaxis, ax.xaxis)
    )
    texts = {text.get_position(): text.get_text() for text in get_artists(ax, "weights")}
    return {(rows[y].get_text(), columns[x].get_text()): text for (x, y), text in texts.items()}


def test_matrix_shows_weights_with_sources_in_rows(s3_plot_fit):
    ax = s3_plot_fit.plot_matrix(standardize=False)
    cells = {edge: parse_number(text) for edge, text in get_cell_texts(ax).items()}
    assert cells == pytest.approx(get_weights(s3_plot_fit.graph()), rel=0.05)
    red, _, blue, _ = get_artists(ax, "cells")[0].get_facecolor().T
    assert list(blue > red) == [weight > 0 for weight in cells.values()]
    assert_legible(ax)


def test_matrix_shows_signs_for_many_columns(s4_plot_fit):
    expected = {e: "+" if w > 0 else "−" for e, w in get_weights(s4_plot_fit.graph()).items()}
    assert get_cell_texts(s4_plot_fit.plot_matrix()) == expected


def test_matrix_omits_empty_interaction_rows(fit_nhefs):
    fit = fit_nhefs(moderators=["age", "education"], interactions="moderator:mediator", n_boot=0)
    ax = fit.plot_matrix()
    rows = {label.get_text() for label in ax.get_yticklabels()}
    assert rows == {"qsmk", "wt82_71", "dbp", *fit.graph().edges()["source"]}
    assert "Empty rows" in get_caption(ax)


def test_matrix_standardizes_logit_weight_by_latent_response(fit_nhefs, nhefs):
    fit = fit_nhefs(outcome="death", mediators="dbp", moderators=[], covariates="age", n_boot=0)
    slopes = fit.edges().query("target == 'death'").set_index("source")["weight"]
    latent = np.sqrt((nhefs[slopes.index] @ slopes).var() + np.pi**2 / 3)
    ax = fit.plot_matrix(covariates=True)
    expected = slopes["age"] * nhefs["age"].std() / latent
    assert parse_number(get_cell_texts(ax)["age", "death"]) == pytest.approx(expected, abs=0.006)
    assert "logit scale" in get_caption(ax)
