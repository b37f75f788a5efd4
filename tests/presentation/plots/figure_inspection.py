"""Inspect the artists of a matplotlib figure."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text


def get_artists(ax, name):
    """The artists of one layer."""
    return [artist for artist in ax.get_children() if artist.get_label() == f"_{name}"]


def get_texts(ax, name):
    return [text.get_text() for text in get_artists(ax, name)]


def parse_number(text):
    return float(text.replace("−", "-"))


def get_figure(axes):
    return np.ravel(axes)[0].figure


def get_caption(axes):
    return " ".join(get_figure(axes).get_supxlabel().split())


def get_legend_labels(axes):
    return [text.get_text() for box in get_figure(axes).legends for text in box.get_texts()]


def get_visible_texts(figure):
    """Each text that is rendered, with its box in pixels."""
    figure.draw_without_rendering()
    unused = set()
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        low, high = axis.get_view_interval()
        shown = axis.get_major_ticks()
        unused |= {
            t.label1 for t in axis.majorTicks if t not in shown or not low <= t.get_loc() <= high
        }
    texts = [
        t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in unused
    ]
    return [(text, text.get_window_extent()) for text in texts]


def find_overlapping_texts(boxes):
    """The pairs of (text, box) that overlap."""
    return [
        (a.get_text(), b.get_text())
        for (a, first), (b, second) in combinations(boxes, 2)
        if first.padded(-0.5).overlaps(second.padded(-0.5))
    ]


def assert_legible(axes):
    """No text touches another or leaves the figure."""
    figure = get_figure(axes)
    boxes, page = get_visible_texts(figure), figure.bbox.padded(1)
    assert find_overlapping_texts(boxes) == []
    assert [t.get_text() for t, box in boxes if page.count_contains(box.corners()) < 4] == []


def get_node_boxes(ax):
    paths = get_artists(ax, "nodes")[0].get_paths()
    return {name: p.get_extents() for name, p in zip(get_texts(ax, "names"), paths, strict=True)}


def get_edge_lines(ax):
    """Each line, by the nodes at its ends."""
    boxes = get_node_boxes(ax)

    def find_nearest_node(point):
        return min(boxes, key=lambda n: np.hypot(*(point - np.clip(point, *boxes[n].get_points()))))

    return {
        tuple(map(find_nearest_node, line.get_xydata()[[0, -1]])): line
        for line in get_artists(ax, "edges")
    }


def find_nearest_edge(ax, text):
    """The edge that a label lies on."""
    lines = get_edge_lines(ax)
    return min(
        lines, key=lambda e: np.hypot(*(lines[e].get_xydata() - text.get_position()).T).min()
    )
