"""Draw a `FigureSpec` with matplotlib. This module is imported on first use."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox

from hcgpy.errors import InputError
from hcgpy.formatting import format_count
from hcgpy.presentation.plots.figure_spec import POINTS_PER_INCH, FigureSpec
from hcgpy.presentation.plots.style import BLACK, GRAY
from hcgpy.presentation.text_layout import (
    CAPTION_SIZE,
    FONT_SIZE,
    LINE_SPACING,
    SMALL_SIZE,
    TITLE_SIZE,
)

# Labels are the user's text, and are never parsed as mathtext or TeX.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D"}


def draw_figure(spec: FigureSpec, ax: Any) -> Any:
    """Draw on `ax`, or on a new figure. Returns the axes: an array, if there are several panels."""
    spec = spec.sanitize_labels()
    panel_count = len(spec.titles)
    axes = _create_axes(spec) if ax is None else _validate_axes(ax, panel_count)
    for panel, panel_ax in enumerate(axes):
        _set_log_scales(panel_ax, spec)
        for index, layer in enumerate(spec.layers):
            marks = layer.table[layer.table["panel"] == panel]
            for artist in _DRAW_FUNCTIONS[layer.kind](panel_ax, marks) if len(marks) else ():
                artist.set(label=f"_{layer.name}", zorder=1 + index / 100)
                if spec.is_diagram:
                    _scale_with_axes(artist, panel_ax)
        # On a new figure, only the outer panels have axis labels.
        bottom, left = panel + spec.column_count >= panel_count, panel % spec.column_count == 0
        _format_axes(panel_ax, spec, panel, bottom or ax is not None, left or ax is not None)
    if ax is not None and not spec.is_diagram:
        _synchronize_limits(axes)
    _add_legend_and_caption(spec, axes, ax is None)
    return axes[0] if panel_count == 1 else axes


def _create_axes(spec: FigureSpec) -> np.ndarray:
    import matplotlib.pyplot as plt

    panel_count = len(spec.titles)
    figure = plt.figure(figsize=(spec.width / POINTS_PER_INCH, spec.height / POINTS_PER_INCH))
    figure.set_layout_engine(
        "compressed" if spec.is_diagram else "constrained", h_pad=0.06, w_pad=0.06
    )
    rows = math.ceil(panel_count / spec.column_count)
    axes = figure.subplots(rows, spec.column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for unused in axes[panel_count:]:
        unused.remove()
    return axes[:panel_count]


def _validate_axes(ax: Any, panel_count: int) -> np.ndarray:
    axes = np.ravel(np.array(ax, object))
    if not all(isinstance(item, Axes) for item in axes):
        raise InputError(f"`ax` must be matplotlib axes, not {type(ax).__name__}.")
    if len(axes) != panel_count:
        raise InputError(
            f"This figure has {format_count(panel_count, 'panel')}, and `ax` has {len(axes)} axes.",
            "Give one for each panel, or omit `ax`.",
            argument="ax",
        )
    return axes


def _set_log_scales(ax: Axes, spec: FigureSpec) -> None:
    """Set logarithmic scales, without minor ticks."""
    for mpl_axis, axis, set_scale in (
        (ax.xaxis, spec.x, ax.set_xscale),
        (ax.yaxis, spec.y, ax.set_yscale),
    ):
        if axis.is_log:
            set_scale("log")
            mpl_axis.set_minor_locator(NullLocator())


def _synchronize_limits(axes: np.ndarray) -> None:
    """Put the user's axes on one scale, so that the panels are comparable."""
    view = Bbox.union([ax.viewLim for ax in axes])
    for ax in axes:
        ax.set(xlim=view.intervalx, ylim=view.intervaly)


def _format_axes(ax: Axes, spec: FigureSpec, panel: int, bottom: bool, left: bool) -> None:
    """Set the title, limits, ticks and axis labels of a panel."""
    ax.set_title(spec.titles[panel], fontsize=TITLE_SIZE, **_LITERAL)
    ax.tick_params(labelsize=SMALL_SIZE, labelbottom=bottom, labelleft=left, color=GRAY)
    for mpl_axis, axis, set_limits, has_label in (
        (ax.xaxis, spec.x, ax.set_xlim, bottom),
        (ax.yaxis, spec.y, ax.set_ylim, left),
    ):
        mpl_axis.set_label_text(axis.label if has_label else "", fontsize=FONT_SIZE, **_LITERAL)
        mpl_axis.get_offset_text().set_fontsize(SMALL_SIZE)
        if axis.ticks is not None:
            mpl_axis.set_ticks(
                axis.ticks, axis.tick_labels, rotation=90 * axis.is_rotated, **_LITERAL
            )
        if axis.limits:
            set_limits(axis.limits)
    ax.spines[:].set(color=GRAY, visible=False)
    if spec.is_diagram:
        ax.set_aspect("equal", anchor="N")
        ax.tick_params(length=0)
        ax.grid(False)
    else:
        ax.spines[["left", "bottom"]].set_visible(True)
        ax.autoscale_view()


def _add_legend_and_caption(spec: FigureSpec, axes: np.ndarray, is_new_figure: bool) -> None:
    """Add them around a new figure, or beside and below the user's axes."""
    figure: Figure = axes[0].figure
    caption_style = {"fontsize": CAPTION_SIZE, "color": BLACK, "ha": "left", **_LITERAL}
    if is_new_figure:
        figure.supxlabel(spec.caption, x=0.01, **caption_style)
    else:
        caption = spec.wrap_caption(axes[0].bbox.width * POINTS_PER_INCH / figure.dpi)
        below = (axes[0], axes[0].xaxis.label)
        axes[0].annotate(
            caption, (0, 0), (0, -6), below, "offset points", va="top", **caption_style
        )
    if not spec.legend:
        return
    handles = [
        Line2D([], [], **_to_line_style(entry), **_to_marker_style(entry), solid_capstyle="butt")
        for entry in spec.legend
    ]
    # The labels are set afterwards, so that those starting with an underscore are kept.
    labels = ["entry"] * len(handles)
    style: dict[str, Any] = {"frameon": False, "fontsize": SMALL_SIZE, "columnspacing": 1.2}
    if is_new_figure:
        style |= {"loc": "outside upper center", "ncols": spec.legend_column_count}
        legend = figure.legend(handles, labels, **style)
    else:
        legend = axes[-1].legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), **style)
    for text, entry in zip(legend.get_texts(), spec.legend, strict=True):
        text.set(text=entry["label"], **_LITERAL)


class _DiagramScaler(Artist):
    """An invisible artist, drawn first, that scales a diagram's fonts and lines with its axes."""

    zorder = 0

    def __init__(self) -> None:
        super().__init__()
        self.base_sizes: list[tuple[Artist, str, Any]] = []
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        points = self.axes.bbox.width / renderer.points_to_pixels(1.0)
        scale = points / np.ptp(self.axes.get_xlim())
        for artist, name, size in self.base_sizes:
            artist.set(**{name: size * scale})


def _scale_with_axes(artist: Any, ax: Axes) -> None:
    scaler = next((child for child in ax.artists if isinstance(child, _DiagramScaler)), None)
    if scaler is None:
        ax.add_artist(scaler := _DiagramScaler())
    name = "fontsize" if hasattr(artist, "get_fontsize") else "linewidth"
    scaler.base_sizes.append((artist, name, np.array(getattr(artist, f"get_{name}")())))
    artist.set(in_layout=False, clip_on=False)


def _parse_dash(dash: str) -> Any:
    return dash if dash == "solid" else (0, tuple(map(int, dash)))


def _to_line_style(style: Any) -> dict[str, Any]:
    dashes = _parse_dash(style["dash"]) if style["width"] else "none"
    return {"color": style["color"], "linewidth": style["width"], "linestyle": dashes}


def _to_marker_style(style: Any) -> dict[str, Any]:
    return {
        "marker": _MARKERS[style["marker"]],
        "markersize": style["size"] * (0.85 if style["marker"] in ("square", "diamond") else 1),
        "markerfacecolor": style["fill"],
        "markeredgecolor": style["color"],
    }


def _split_groups(marks: pd.DataFrame) -> list[tuple[pd.Series, pd.DataFrame]]:
    """The first row of each group, which has its style, and all its rows."""
    return [(rows.iloc[0], rows) for _, rows in marks.groupby("group")]


def _draw_bands(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    return [
        ax.fill_between(rows["x"], rows["low"], rows["high"], fc=style["fill"], alpha=0.18, lw=0)
        for style, rows in _split_groups(marks)
    ]


def _draw_paths(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    return [
        ax.plot(rows["x"], rows["y"], **_to_line_style(style), solid_capstyle="butt")[0]
        for style, rows in _split_groups(marks)
    ]


def _draw_points(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    return [
        ax.plot(rows["x"], rows["y"], linestyle="none", **_to_marker_style(style))[0]
        for style, rows in _split_groups(marks)
    ]


def _draw_segments(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    ends = marks[["x", "y", "xend", "yend"]].to_numpy(float).reshape(-1, 2, 2)
    lines = LineCollection(list(ends), colors=list(marks["color"]), linewidths=list(marks["width"]))
    return [ax.add_collection(lines)]


def _draw_polygons(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    first = ~marks["group"].duplicated()
    shapes = PolyCollection(
        np.split(marks[["x", "y"]].to_numpy(), np.flatnonzero(first)[1:]),
        facecolors=list(marks["fill"][first]),
        edgecolors=list(marks["color"][first]),
        linewidths=list(marks["width"][first]),
    )
    return [ax.add_collection(shapes)]


def _draw_texts(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    style = {"ha": "center", "va": "center", "linespacing": LINE_SPACING, **_LITERAL}
    return [
        ax.text(m.x, m.y, m.label, color=m.color, fontsize=m.size, rotation=m.angle, **style)
        for m in marks.itertuples()
    ]


def _draw_bins(ax: Axes, marks: pd.DataFrame) -> list[Any]:
    return [
        ax.axvspan(bar.x, bar.xend, 0, bar.height, fc=bar.fill, ec="white", lw=0.5, alpha=0.2)
        for bar in marks.itertuples()
    ]


_DRAW_FUNCTIONS: dict[str, Callable[[Axes, pd.DataFrame], list[Any]]] = {
    "band": _draw_bands,
    "path": _draw_paths,
    "point": _draw_points,
    "segment": _draw_segments,
    "polygon": _draw_polygons,
    "text": _draw_texts,
    "bins": _draw_bins,
    "hline": lambda ax, marks: [
        ax.axhline(m["y"], **_to_line_style(m)) for _, m in marks.iterrows()
    ],
    "vline": lambda ax, marks: [
        ax.axvline(m["x"], **_to_line_style(m)) for _, m in marks.iterrows()
    ],
}
