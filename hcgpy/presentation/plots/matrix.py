"""The heat map of the weighted adjacency matrix B."""

from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.validation import check_boolean
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.study import Study
from hcgpy.presentation.disclosure.study import apply_disclosure_policy
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.plots.figure_spec import (
    Axis,
    FigureSpec,
    make_layer,
    make_legend_entry,
    repeat_in_panels,
)
from hcgpy.presentation.plots.selection import NameSelection
from hcgpy.presentation.plots.shapes import make_rectangle, tabulate_vertices
from hcgpy.presentation.plots.shared_weights import redact_subgraphs
from hcgpy.presentation.plots.sizing import (
    MIN_DIAGRAM_SCALE,
    compute_scale,
    get_page_width,
    scale_diagram,
)
from hcgpy.presentation.plots.style import BLACK, GRAY, NEGATIVE, POSITIVE, WHITE, tint_color
from hcgpy.presentation.plots.weights import Subgraph, iterate_subgraphs
from hcgpy.presentation.text_layout import (
    MINUS,
    SMALL_SIZE,
    format_significant,
    measure_text,
    wrap_to_width,
)

_MAX_MEDIATORS = 40
# With more columns than this, or fewer in a narrow figure, a cell shows only its sign.
_MAX_NUMBERED_COLUMNS = 14
# With more rows than this, the empty rows of moderators, covariates and interactions are omitted.
_MAX_ROWS = 20
_MAX_LABEL_WIDTH, _NUMBERED_CELL_HEIGHT, _CELL_PADDING, _SIGN_FONT_SIZE = 180, 16.0, 4, 9.5
# The tint of a weight near zero, which must differ from an empty cell. Above this fraction of the
# largest weight, a cell is dark enough for white text.
_MIN_TINT, _DARK_FRACTION = 0.08, 0.75
_WITHHELD_MARK, _WITHHELD_FILL = "?", tint_color(GRAY, 0.2)


@apply_disclosure_policy
def build_matrix_figure(
    study: Study,
    at: ProfileInput,
    mediators: NameSelection,
    covariates: bool,
    standardize: bool,
    others: str = "given",
    arm: Any = None,
    width: float | None = None,
) -> FigureSpec:
    """The heat map, which drops its numbers and then mediators to stay legible at a `width`."""
    page_width, standardize = get_page_width(width), check_boolean("standardize", standardize)
    subgraphs = iterate_subgraphs(study, at, mediators, covariates, _MAX_MEDIATORS, others, arm)
    candidates = (
        _build_heat_map(study, subgraph, at is None, standardize, page_width, allow_numbers)
        for subgraph in redact_subgraphs(study.design, subgraphs)
        for allow_numbers in (True, False)
    )
    for figure in candidates:
        if width is None or compute_scale(figure, page_width) >= MIN_DIAGRAM_SCALE:
            break
    return scale_diagram(figure, width, limit_to_page=len(figure.titles) == 1)


def _build_heat_map(
    study: Study,
    subgraph: Subgraph,
    whole: bool,
    standardize: bool,
    page_width: float,
    allow_numbers: bool,
) -> FigureSpec:
    """Sources in rows and targets in columns, both in causal order."""
    spec, labels = study.design.spec, Labels(study.design)
    value_column = "standardized" if standardize else "weight"
    responses = spec.node_columns if whole else spec.node_columns[: len(spec.endogenous)]
    sources, targets = subgraph.columns[:-1], [k for k in subgraph.columns if k in responses]
    # A nominal node has several equations, of which a cell shows the largest weight.
    edges = (
        subgraph.edges.sort_values(value_column, key=abs)
        .drop_duplicates(["panel", "source", "target"], keep="last")
        .sort_index()
    )
    unit = "standard deviations" if standardize else "the data's units"
    notes = [f"Weights of the selected edges, in {unit}; a blank cell has no edge."]
    notes += subgraph.notes
    required = {*edges["source"], *spec.node_columns}
    if len(sources) > _MAX_ROWS and not required.issuperset(sources):
        sources = [k for k in sources if k in required]
        notes.append("Empty rows of moderators, covariates and interactions are omitted.")
    if _has_unoriented_edge(study, edges):
        notes.append("The data do not identify the direction of every edge between mediators.")
    if (is_withheld := edges["is_withheld"].to_numpy()).any():
        notes.append(f"{_WITHHELD_MARK} marks a withheld weight.")
    values = np.where(is_withheld, 0.0, edges[value_column])
    max_value = np.abs(values).max(initial=0)
    is_numbered = allow_numbers and len(targets) <= _MAX_NUMBERED_COLUMNS
    texts = [format_significant(v, 2) if is_numbered else "+" if v > 0 else MINUS for v in values]
    texts = np.where(is_withheld, _WITHHELD_MARK, texts).tolist()

    x_axis, y_axis, (width, height) = _make_axes(
        list(map(labels.format_term_column, sources)),
        list(map(labels.format_term_column, targets)),
        texts,
        page_width,
        is_numbered,
    )
    size = (width * len(targets), height * len(sources))
    x = np.take(x_axis.ticks or [], [targets.index(k) for k in edges["target"]])
    y = np.take(y_axis.ticks or [], [sources.index(k) for k in edges["source"]])
    cells = edges[["panel"]].assign(x=x, y=y, value=values, label=texts)
    vertices = tabulate_vertices(
        [make_rectangle(center, (width, height)) for center in zip(x, y, strict=True)],
        cells[["panel"]].assign(
            fill=[_get_fill(value / max_value) if value else _WITHHELD_FILL for value in values]
        ),
    )
    lines = [(k * width, 0.0, k * width, size[1]) for k in range(len(targets) + 1)]
    lines += [(0.0, k * height, size[0], k * height) for k in range(len(sources) + 1)]
    grid = pd.DataFrame(lines, columns=["x", "y", "xend", "yend"], dtype=float)
    grid = repeat_in_panels(grid, len(subgraph.titles))
    colors = np.where(np.abs(values) > _DARK_FRACTION * max_value, WHITE, BLACK)
    font_size = SMALL_SIZE if is_numbered else _SIGN_FONT_SIZE
    layers = [
        make_layer("cells", "polygon", vertices, width=0.0),
        make_layer("grid", "segment", grid, color=tint_color(GRAY, 0.3), width=0.5),
        make_layer("weights", "text", cells, color=colors, size=font_size),
    ]
    swatch = {"color": GRAY, "marker": "square", "size": 9.0}
    legend = [
        make_legend_entry(format_significant(ratio * max_value, 2), fill=_get_fill(ratio), **swatch)
        for ratio in ((-1, -0.5, 0.5, 1) if max_value else ())
    ]
    return FigureSpec(subgraph.titles, size, x_axis, y_axis, layers, legend, notes, is_diagram=True)


def _make_axes(
    sources: list[str], targets: list[str], texts: list[str], page_width: float, is_numbered: bool
) -> tuple[Axis, Axis, tuple[float, float]]:
    """The axes with their wrapped tick labels, and a cell size that fits those and the `texts`."""
    # Numbered cells are larger, so their labels take more lines and less width.
    max_lines, page_fraction, target_width = (
        (3, 0.3, 90) if is_numbered else (1, 0.5, _MAX_LABEL_WIDTH)
    )
    source_width = min(page_fraction * page_width, _MAX_LABEL_WIDTH)
    sources = [wrap_to_width(text, source_width, max_lines, SMALL_SIZE) for text in sources]
    targets = [wrap_to_width(text, target_width, max_lines, SMALL_SIZE) for text in targets]
    # Tick labels keep their font size when the diagram is scaled down, so their lines need more space.
    source_height, target_height = (
        max(measure_text(text, SMALL_SIZE)[1] for text in side) / MIN_DIAGRAM_SCALE
        for side in (sources, targets)
    )
    height = max(source_height, _NUMBERED_CELL_HEIGHT if is_numbered else 0.0)
    label_width = max(measure_text(text)[0] for text in targets) + _CELL_PADDING
    width = max(
        [target_height, *(measure_text(text, SMALL_SIZE)[0] + _CELL_PADDING for text in texts)]
    )
    is_rotated = bool(label_width > max(width, page_width / 2 / len(targets)))
    width = width if is_rotated else max(width, label_width)
    x = width * (np.arange(len(targets)) + 0.5)
    y = height * (np.arange(len(sources))[::-1] + 0.5)
    return (
        Axis("Target", (0, width * len(targets)), x.tolist(), targets, is_rotated),
        Axis("Source", (0, height * len(sources)), y.tolist(), sources),
        (width, height),
    )


def _has_unoriented_edge(study: Study, edges: pd.DataFrame) -> bool:
    """Whether some plausible order reverses one of the edges."""
    spec = study.design.spec
    endpoints = edges[["source", "target"]].to_numpy()
    endpoints = endpoints[(spec.roles[endpoints] == "mediator").all(axis=1)]
    source, target = (spec.column_terms[endpoints] - spec.first_mediator_term).T
    return bool(study.orders.may_precede[target, source].any())


def _get_fill(fraction: float) -> str:
    """The color of a weight that is this signed fraction of the largest."""
    strength = _MIN_TINT + (1 - _MIN_TINT) * abs(fraction)
    return tint_color(POSITIVE if fraction > 0 else NEGATIVE, strength)
