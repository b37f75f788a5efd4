"""Format numbers, lists and sectioned summaries as plain text or HTML."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

# Smaller p-values would round to 0.000.
MIN_FIXED_P_VALUE = 0.0005
# Paragraphs wrap at about the width of the widest table.
_LINE_WIDTH = 90
_RIGHT_ALIGNED_COLUMNS = ("estimate", "p")


def format_number(value: float) -> str:
    """Format `value` to four significant digits, or as an integer if it has five to nine digits."""
    if 1e4 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"


def format_p_value(value: float) -> str:
    """Format a p-value to three decimals, or to one significant digit if those would be zero."""
    return f"{value:.3f}" if value >= MIN_FIXED_P_VALUE else f"{value:.1g}"


def join_names(names: Sequence[str], max_count: int = 12) -> str:
    """Join the first `max_count` names with commas, and count the remainder."""
    remainder = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + remainder


def format_level(value: object) -> str:
    """Format a factor level, or a value of a numeric variable."""
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, in the singular or the plural."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


@dataclass(frozen=True)
class Section:
    """A title, paragraphs, a table of formatted cells, and notes below the table."""

    title: str
    lines: list[str]
    table: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Summary:
    """Sections that print as text, and display as HTML in a notebook."""

    sections: list[Section]
    max_paragraph_lines: int | None = None  # In plain text, a longer paragraph is truncated.

    def __repr__(self) -> str:
        return "\n\n".join(_render_text(each, self.max_paragraph_lines) for each in self.sections)

    def _repr_html_(self) -> str:
        # The classes keep a notebook from parsing dollar signs in labels as mathematics.
        body = "".join(map(_render_html, self.sections))
        return f'<div class="hcgpy tex2jax_ignore mathjax_ignore">{body}</div>'


def _render_text(section: Section, max_paragraph_lines: int | None) -> str:
    wrapper = textwrap.TextWrapper(
        _LINE_WIDTH, "  ", "    ", break_long_words=False, break_on_hyphens=False
    )
    wrapper.max_lines = max_paragraph_lines
    columns = []
    for name, column in () if section.table is None else section.table.items():
        cells = [_remove_line_breaks(cell) for cell in [name, *column]]
        justify = str.rjust if name in _RIGHT_ALIGNED_COLUMNS else str.ljust
        width = max(map(len, cells))
        columns.append([justify(cell, width) for cell in cells])
    return "\n".join(
        [
            _remove_line_breaks(section.title),
            *(wrapper.fill(_remove_line_breaks(line)) for line in section.lines),
            *(("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)),
            *(wrapper.fill(_remove_line_breaks(note)) for note in section.notes),
        ]
    )


def _remove_line_breaks(text: str) -> str:
    return " ".join(text.splitlines())


def _render_html(section: Section) -> str:
    above, below = (
        f"<p>{'<br>'.join(map(html.escape, lines))}</p>" if lines else ""
        for lines in (section.lines, section.notes)
    )
    table = "" if section.table is None else section.table.to_html(index=False, border=0)
    return f"<h4>{html.escape(section.title)}</h4>{above}{table}{below}"
