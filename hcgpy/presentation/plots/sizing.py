"""Size a figure for the width of a journal's column or page. Lengths are in points."""

import numbers
from dataclasses import replace

from hcgpy.errors import InputError, warn
from hcgpy.messages import format_arg, format_value
from hcgpy.presentation.plots.figure_spec import (
    GUTTER,
    PAGE_WIDTH,
    POINTS_PER_INCH,
    Axis,
    FigureSpec,
)
from hcgpy.presentation.text_layout import (
    FONT_SIZE,
    LINE_SPACING,
    TITLE_SIZE,
    measure_text,
    measure_widest_word,
    wrap_to_width,
)

MIN_DIAGRAM_SCALE = 0.8  # at which a diagram's smallest text has 6 points
_MIN_INCHES, _MAX_INCHES = 2.5, 40
_MIN_PANEL_WIDTH, _MIN_PANEL_HEIGHT = 80.0, 95.0  # below which ticks crowd
# A panel's maximum height over its column's width. It is lower for several rows, to fit a page.
_MAX_ASPECT, _MAX_STACKED_ASPECT = 0.6, 0.4
_MAX_LABEL_LINES = 4
# The y label may extend this far beyond its panel, beside the title and the ticks.
_Y_LABEL_OVERHANG = 20
_ROTATED_TICK_WIDTH, _TICK_PADDING = 110, 3


def get_page_width(inches: float | None) -> float:
    """The validated `width` argument in points; by default that of a page."""
    if inches is None:
        return PAGE_WIDTH
    if not (isinstance(inches, numbers.Real) and _MIN_INCHES <= float(inches) <= _MAX_INCHES):
        raise InputError(
            f"{format_arg('width')} must be from {_MIN_INCHES} to {_MAX_INCHES} inches, not "
            f"{format_value(inches)}.",
            "A journal's column is about 3.5 inches wide, and its page 7.",
            argument="width",
        )
    return POINTS_PER_INCH * float(inches)


def scale_chart(figure: FigureSpec, inches: float | None) -> FigureSpec:
    """Arrange a chart's panels in as many columns as fit, and wrap their text.

    Without `inches`, the panels keep their width unless the figure would be wider than a page.
    """
    page_width = get_page_width(inches)
    min_width = max(
        _MIN_PANEL_WIDTH,
        figure.min_panel_width,
        measure_widest_word(figure.x.label),
        *(measure_widest_word(title, TITLE_SIZE) for title in figure.titles),
    )
    for column_count in _list_column_counts(figure):
        resized = _resize_panels(figure, column_count, page_width, stretch=inches is not None)
        if resized.panel_size[0] >= min_width:
            break
    width, height = resized.panel_size
    if width < min_width:
        if inches is None:
            width = min_width
        else:
            _warn_too_narrow(f"The figure's labels may overlap at {inches:g} inches.")
    return replace(
        resized,
        titles=_wrap_titles(figure, width),
        panel_size=(width, height),
        x=_wrap_x_axis(figure.x, width),
        fixed_width=None if inches is None else page_width,
    )


def scale_diagram(figure: FigureSpec, inches: float | None, limit_to_page: bool) -> FigureSpec:
    """Scale a diagram down to `inches`, or without them to a page if `limit_to_page`."""
    if inches is not None or limit_to_page:
        page_width = get_page_width(inches)
        for column_count in _list_column_counts(figure):
            if (scale := compute_scale(figure, page_width, column_count)) >= MIN_DIAGRAM_SCALE:
                break
        if inches is None:
            scale = max(scale, MIN_DIAGRAM_SCALE)
        elif scale < MIN_DIAGRAM_SCALE:
            _warn_too_narrow(
                f"At {inches:g} inches the figure is scaled to {scale:.0%}, and its text may be "
                "illegible."
            )
        figure = replace(
            figure,
            panel_size=(scale * figure.panel_size[0], scale * figure.panel_size[1]),
            fixed_column_count=column_count,
            fixed_width=None if inches is None else page_width,
        )
    figure = _pad_diagram(figure)
    return replace(figure, titles=_wrap_titles(figure, figure.panel_size[0]))


def compute_scale(figure: FigureSpec, page_width: float, column_count: int = 1) -> float:
    """The scale factor at which a diagram fits `page_width`, up to 1."""
    return min(_compute_panel_width(figure, page_width, column_count) / figure.panel_size[0], 1.0)


def _compute_panel_width(figure: FigureSpec, page_width: float, column_count: int) -> float:
    return max((page_width - figure.margin) / column_count - GUTTER, GUTTER)


def _pad_diagram(figure: FigureSpec) -> FigureSpec:
    """Pad the panels to fill the figure's width, as ggplot2 limits the caption to their width.

    The padding is on both sides, or on the right if there are tick labels on the left.
    """
    assert figure.x.limits is not None
    (low, high), (width, height) = figure.x.limits, figure.panel_size
    padded_width = max(_compute_panel_width(figure, figure.width, figure.column_count), width)
    padding = (high - low) * (padded_width / width - 1)
    left = 0.0 if figure.y.tick_labels else padding / 2
    axis = replace(figure.x, limits=(low - left, high + padding - left))
    return replace(figure, panel_size=(padded_width, height), x=axis)


def _warn_too_narrow(cause: str) -> None:
    warn(f"{cause} Raise {format_arg('width')}, or draw less.")


def _list_column_counts(figure: FigureSpec) -> list[int]:
    """In descending order, down to 1. Three panels form one row or one column."""
    counts = range(figure.column_count, 0, -1)
    return [count for count in counts if (count, len(figure.titles)) != (2, 3)]


def _resize_panels(
    figure: FigureSpec, column_count: int, page_width: float, stretch: bool
) -> FigureSpec:
    """Set the panels' size for `column_count`, and wrap the y label to their height."""
    width, height = figure.panel_size
    if not figure.y.is_categorical:
        aspect = _MAX_STACKED_ASPECT if len(figure.titles) > column_count else _MAX_ASPECT
        height = min(height, max(aspect * page_width / column_count, _MIN_PANEL_HEIGHT))
    label = wrap_to_width(figure.y.label, height + _Y_LABEL_OVERHANG, _MAX_LABEL_LINES)
    figure = replace(figure, y=replace(figure.y, label=label), fixed_column_count=column_count)
    available = _compute_panel_width(figure, page_width, column_count)
    return replace(figure, panel_size=(available if stretch else min(width, available), height))


def _wrap_titles(figure: FigureSpec, panel_width: float) -> list[str]:
    def wrap_line(line: str) -> str:
        return wrap_to_width(line, panel_width + GUTTER / 2, _MAX_LABEL_LINES, TITLE_SIZE)

    return ["\n".join(map(wrap_line, title.splitlines())) for title in figure.titles]


def _wrap_x_axis(axis: Axis, panel_width: float) -> Axis:
    """Wrap the label and the tick labels. Categories that do not fit side by side are rotated."""
    label = wrap_to_width(axis.label, panel_width + GUTTER / 2, _MAX_LABEL_LINES)
    if not axis.is_categorical:
        return replace(axis, label=label)
    width = panel_width / len(axis.tick_labels) - _TICK_PADDING
    texts = [wrap_to_width(text, width, _MAX_LABEL_LINES) for text in axis.tick_labels]
    is_rotated = max(measure_text(text)[0] for text in texts) > width
    if is_rotated:
        max_lines = min(max(int((width + _TICK_PADDING) / (LINE_SPACING * FONT_SIZE + 2)), 1), 3)
        texts = [wrap_to_width(text, _ROTATED_TICK_WIDTH, max_lines) for text in axis.tick_labels]
    return replace(axis, label=label, tick_labels=texts, is_rotated=is_rotated)
