"""A figure as plain tables, independent of the plotting library. Lengths are in points."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from hcgpy.presentation.plots.style import BLACK, MARKER_SIZE, WHITE
from hcgpy.presentation.text_layout import (
    CAPTION_SIZE,
    FONT_SIZE,
    SMALL_SIZE,
    TITLE_SIZE,
    measure_text,
    sanitize_text,
    wrap_to_width,
)

POINTS_PER_INCH = 72
# The width of a journal's page and of one of its two columns, and the space between panels.
PAGE_WIDTH, COLUMN_WIDTH, GUTTER = 504.0, 252.0, 10.0
# The space that matplotlib and ggplot2 take for automatic tick labels, for a tick beside its label,
# for a legend entry's symbol, and as padding.
_AUTO_TICKS_WIDTH, _AUTO_TICKS_HEIGHT, _TICK_LENGTH, _LEGEND_SYMBOL_WIDTH = 28.0, 14.0, 6, 34
_TEXT_PADDING, _VERTICAL_PADDING = 4, 26
_MIN_CAPTION_WIDTH = 120
_STROKE = {"color": BLACK, "width": 1.0, "dash": "solid"}
# The style columns of each kind of mark, with their defaults. Every mark also has a `panel`.
# A mark with a `series` takes its style from that series, so R can map it through a scale.
_DEFAULT_STYLES: dict[str, dict[str, Any]] = {
    "band": {"fill": BLACK},  # group, x, low, high
    "path": _STROKE,  # group, x, y
    "segment": _STROKE,  # x, y, xend, yend
    "polygon": {"color": BLACK, "fill": WHITE, "width": 0.8},  # group, x, y
    "point": {"color": BLACK, "fill": BLACK, "marker": "circle", "size": MARKER_SIZE},  # x, y
    "text": {"color": BLACK, "size": FONT_SIZE, "angle": 0.0},  # x, y, label
    "bins": {"fill": BLACK},  # x, xend, and height as a fraction of the panel's
    "hline": _STROKE,  # y
    "vline": _STROKE,  # x
}

type LegendEntry = dict[str, Any]


@dataclass(frozen=True)
class Layer:
    """Marks of one `kind`. `name` says what they represent."""

    name: str
    kind: str
    table: pd.DataFrame


def make_layer(name: str, kind: str, marks: Any, **columns: Any) -> Layer:
    """A layer from a table and further `columns`, with defaults for the missing style columns."""
    table = pd.DataFrame(marks).assign(**columns).reset_index(drop=True)
    defaults = {key: value for key, value in _DEFAULT_STYLES[kind].items() if key not in table}
    return Layer(name, kind, table.assign(**defaults))


def repeat_in_panels(marks: pd.DataFrame, panel_count: int) -> pd.DataFrame:
    """A copy of `marks` for each `panel`."""
    return pd.DataFrame({"panel": range(panel_count)}).merge(marks, how="cross")


def make_legend_entry(label: str, **style: Any) -> LegendEntry:
    """An entry that shows a line if `style` has a `width`, and a marker if it has a `size`."""
    defaults = _STROKE | _DEFAULT_STYLES["point"] | {"width": 0.0, "size": 0.0, "series": False}
    return {"label": label} | defaults | style


@dataclass(frozen=True)
class Axis:
    """An axis that all panels share. `limits` and `ticks` are automatic if None."""

    label: str = ""
    limits: tuple[float, float] | None = None
    ticks: list[float] | None = None
    tick_labels: list[str] = field(default_factory=list)
    is_rotated: bool = False  # whether the tick labels are rotated by 90 degrees
    is_log: bool = False
    is_categorical: bool = False


@dataclass(frozen=True)
class FigureSpec:
    """A grid of panels, a legend and a caption.

    The coordinates of a diagram are themselves points. It keeps its aspect ratio, and its fonts and
    line widths scale with it, so that nothing overlaps at any size.
    """

    titles: list[str]  # one for each panel
    panel_size: tuple[float, float]
    x: Axis
    y: Axis
    layers: list[Layer]  # from back to front
    legend: list[LegendEntry]
    notes: list[str]
    is_diagram: bool = False
    facets: dict[str, list[str]] = field(default_factory=dict)  # each variable's value by panel
    min_panel_width: float = 0.0  # below which marks overlap
    # These are set when the figure is sized. The width is fixed only if the user gave one.
    fixed_column_count: int | None = None
    fixed_width: float | None = None

    @property
    def column_count(self) -> int:
        """The number of panels in a row."""
        return self.fixed_column_count or count_grid_columns(len(self.titles))

    @property
    def margin(self) -> float:
        """The width that the y axis and the figure's padding take."""
        widths = [measure_text(text, SMALL_SIZE)[0] + _TICK_LENGTH for text in self.y.tick_labels]
        ticks = max(widths, default=0.0 if self.is_diagram else _AUTO_TICKS_WIDTH)
        return ticks + measure_text(self.y.label)[1] + _TEXT_PADDING

    @property
    def width(self) -> float:
        """The width at which text has its nominal size."""
        panels = self.column_count * (self.panel_size[0] + GUTTER)
        return self.fixed_width or max(panels + self.margin, COLUMN_WIDTH)

    @property
    def height(self) -> float:
        """The height that corresponds to `width`."""
        title = max(measure_text(title, TITLE_SIZE)[1] for title in self.titles) + GUTTER
        panels = math.ceil(len(self.titles) / self.column_count) * (self.panel_size[1] + title)
        tick_heights = [
            measure_text(text, SMALL_SIZE)[0 if self.x.is_rotated else 1] + _TICK_LENGTH
            for text in self.x.tick_labels
        ]
        ticks = max(tick_heights, default=0.0 if self.is_diagram else _AUTO_TICKS_HEIGHT)
        entry = max((measure_text(entry["label"])[1] for entry in self.legend), default=0)
        legend = math.ceil(len(self.legend) / self.legend_column_count) * (entry + _TEXT_PADDING)
        text = measure_text(self.x.label)[1] + measure_text(self.caption, CAPTION_SIZE)[1]
        return panels + ticks + legend + text + _VERTICAL_PADDING

    @property
    def legend_column_count(self) -> int:
        """The number of legend entries in a row, with the rows evenly filled."""
        widths = sorted(measure_text(entry["label"], SMALL_SIZE)[0] for entry in self.legend)
        for row_count in range(1, len(widths)):
            count = math.ceil(len(widths) / row_count)
            if sum(widths[-count:]) + count * _LEGEND_SYMBOL_WIDTH < self.width:
                return count
        return 1

    @property
    def caption(self) -> str:
        """The notes, wrapped to the figure's width."""
        return self.wrap_caption(self.width)

    def wrap_caption(self, width: float) -> str:
        """The notes, wrapped to about `width`. A line feed in them starts a new line."""
        width, paragraphs = max(width - GUTTER, _MIN_CAPTION_WIDTH), " ".join(self.notes)
        return "\n".join(
            wrap_to_width(text, width, len(text), CAPTION_SIZE) for text in paragraphs.splitlines()
        )

    def sanitize_labels(self) -> FigureSpec:
        """A copy without the control characters that the user's names may contain."""

        def sanitize_all(texts: list[str]) -> list[str]:
            return list(map(sanitize_text, texts))

        def sanitize_axis(axis: Axis) -> Axis:
            tick_labels = sanitize_all(axis.tick_labels)
            return replace(axis, label=sanitize_text(axis.label), tick_labels=tick_labels)

        def sanitize_layer(layer: Layer) -> Layer:
            if "label" not in layer.table:
                return layer
            labels = layer.table["label"].map(sanitize_text)
            return replace(layer, table=layer.table.assign(label=labels))

        return replace(
            self,
            titles=sanitize_all(self.titles),
            x=sanitize_axis(self.x),
            y=sanitize_axis(self.y),
            layers=list(map(sanitize_layer, self.layers)),
            legend=[entry | {"label": sanitize_text(entry["label"])} for entry in self.legend],
            notes=sanitize_all(self.notes),
            facets={name: sanitize_all(values) for name, values in self.facets.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """The figure as dicts, lists and data frames, for R."""
        derived = ("column_count", "width", "height", "legend_column_count", "caption")
        return (
            vars(self)
            | {name: getattr(self, name) for name in derived}
            | {"x": vars(self.x), "y": vars(self.y), "legend": pd.DataFrame(self.legend)}
            | {"layers": [vars(layer) for layer in self.layers if len(layer.table)]}
        )


def count_grid_columns(panel_count: int) -> int:
    """Three panels to a row, but four as a square."""
    return 2 if panel_count == 4 else min(panel_count, 3)
