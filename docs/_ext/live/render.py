"""Render the outputs of examples as docutils nodes."""

import base64

import numpy as np
import pandas as pd
from docutils import nodes

from live.run import DPI, Output

# Text cells longer than this may wrap.
_MAX_UNWRAPPED_LENGTH = 24
# Smaller absolute values are rounding error.
_ZERO_TOLERANCE = 1e-12
# Figures are rendered at DPI, and displayed at their physical size.
_CSS_PIXELS_PER_INCH = 96


def render_output(output: Output, digits: int) -> nodes.Node:
    """Return the node for one output. Tables get `digits` decimals."""
    kind, value = output
    if kind == "table":
        return _render_table(value, digits)
    if kind == "sentence":
        return nodes.block_quote("", nodes.paragraph(text=value), classes=["live-sentence"])
    if kind == "figure":
        pixels = int.from_bytes(value[16:20])  # where a PNG file holds its width
        uri = "data:image/png;base64," + base64.b64encode(value).decode()
        image = nodes.image(uri=uri, alt="The figure that this code draws")
        image["width"] = f"{pixels * _CSS_PIXELS_PER_INCH // DPI}px"
        return nodes.container("", image, classes=["live-figure"])
    text = value.rstrip()
    return nodes.literal_block(text, text, language="text", classes=["live-output", f"live-{kind}"])


def _render_table(frame: pd.DataFrame, digits: int) -> nodes.table:
    """Render `frame`, with its index if that is named or is not of integers."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names])
    columns = []
    for name, column in frame.items():
        title = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        css_class, cells = _format_column(column.infer_objects(), digits)
        columns.append([_render_cell(text, css_class) for text in (title, *cells)])
    head, *body = (nodes.row("", *entries) for entries in zip(*columns, strict=True))
    group = nodes.tgroup(cols=len(columns))
    group += [nodes.colspec(colwidth=1) for _ in columns]
    group += [nodes.thead("", head), nodes.tbody("", *body)]
    return nodes.table("", group, classes=["live-table"])


def _render_cell(text: str, css_class: str) -> nodes.entry:
    """Render a table cell. Text between backquotes becomes a literal."""
    parts = (
        nodes.literal(text=part) if k % 2 else nodes.Text(part)
        for k, part in enumerate(text.split("`"))
    )
    return nodes.entry("", nodes.paragraph("", "", *parts), classes=[css_class])


def _format_column(column: pd.Series, digits: int) -> tuple[str, list[str]]:
    """Return the column's CSS class and the text of its cells."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        is_integer = all(value.is_integer() for value in values[~np.isnan(values)])
        return "live-number", [
            _format_number(value, 0 if is_integer else digits) for value in values
        ]
    cells = ["" if pd.isna(value) else str(value) for value in column]
    return "live-prose" if any(
        len(cell) > _MAX_UNWRAPPED_LENGTH for cell in cells
    ) else "live-label", cells


def _format_number(value: float, digits: int) -> str:
    """Format rounding error as zero, and other small values in scientific notation."""
    if np.isnan(value):
        return ""
    rounds_to_zero = _ZERO_TOLERANCE < abs(value) < 0.5 / 10**digits
    return f"{value:.0e}" if rounds_to_zero else f"{value:z,.{digits}f}"
