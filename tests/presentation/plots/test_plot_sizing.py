"""Figures of 20 mediators and 15 moderators are legible at the width of a journal's column and page."""

import re

import numpy as np
import pandas as pd
import pytest
from figure_inspection import assert_legible, get_caption, get_figure, get_visible_texts

import hcgpy

MEDIATORS = [f"{stem} marker {k}" for stem in ("Inflammatory", "Lipid") for k in range(10)]
MODERATORS = [f"neighbourhood_score{k}" for k in range(15)]


@pytest.fixture(scope="module")
def wide_fit():
    rng, n = np.random.default_rng(1), 1000
    x, a = rng.normal(size=(n, 15)), rng.integers(2, size=n)
    m = rng.normal(size=(n, 20)) + a[:, None] * rng.choice([-0.6, 0.4, 0.8], 20)
    m[:, :15] += 0.4 * x
    m[:, ::4] += 0.7 * a[:, None] * x[:, :5]
    m[:, 15:] += 0.4 * m[:, :5]
    y = m @ rng.choice([-0.3, 0, 0.5], 20) + a * (1 + x[:, 0]) + rng.normal(size=n)
    rows = pd.DataFrame(np.hstack([x, m]), columns=MODERATORS + MEDIATORS).assign(a=a, y=y)
    labels = {"a": "Exercise programme", "y": "Depression score at twelve months"}
    return hcgpy.fit(
        rows, "a", "y", MEDIATORS, MODERATORS, form="linear", labels=labels, n_boot=40, seed=1
    )


@pytest.mark.parametrize("width", [3.5, 7])
@pytest.mark.parametrize("kind", ["graph", "matrix", "mediators", "effects", "sensitivity"])
def test_figure_is_legible_at_requested_width(wide_fit, kind, width):
    axes = getattr(wide_fit, f"plot_{kind}")(width=width)
    figure = get_figure(axes)
    assert figure.get_figwidth() == pytest.approx(width)
    assert figure.get_figheight() < 10
    assert_legible(axes)
    texts = [text for text, _ in get_visible_texts(figure)]
    assert min(text.get_fontsize() for text in texts) >= 6
    page = " ".join(text.get_text() for text in texts)
    assert set(re.findall(r"Infl\w*|neigh[a-z]*", page)) <= {"Inflammatory", "neighbourhood"}


@pytest.mark.parametrize("width", [3.3, 3.6, 3.8])
def test_matrix_row_labels_do_not_overlap_when_scaled_down(wide_fit, width):
    assert_legible(wide_fit.plot_matrix(width=width))


def test_narrow_forest_keeps_every_mediator_in_one_panel(wide_fit):
    ax = wide_fit.plot_mediators(width=3.5)
    assert {tick.get_text() for tick in ax.get_yticklabels()} == set(MEDIATORS)
    assert len(wide_fit.plot_mediators(width=7)) == 3


def test_narrow_matrix_notes_mediator_count(wide_fit):
    ax = wide_fit.plot_matrix(width=3.5)
    count = sum("marker" in tick.get_text() for tick in ax.get_xticklabels())
    assert 3 < count < 20 and f"Showing {count} of 20" in get_caption(ax)


def test_illegible_width_warns(wide_fit):
    with pytest.warns(hcgpy.HcgWarning, match="Raise `width`, or draw less"):
        wide_fit.plot_matrix(mediators=MEDIATORS, width=3.5)
